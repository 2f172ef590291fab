"""A nuclei table in front of a microscope. Any block of any frame renders alone."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.exposure import Exposure
from embryosim.renderers.optics.illumination import illumination
from embryosim.renderers.optics.microscope import Microscope
from embryosim.renderers.optics.tissue import Tissue
from embryosim.renderers.scene.bodies import place
from embryosim.renderers.scene.field import fit_views
from embryosim.renderers.scene.labels import number_tracks, seen_rows, set_anchors
from embryosim.renderers.scene.specimen import DRIFT, Specimen
from embryosim.renderers.settings import Channel, RenderSettings
from embryosim.renderers.videos.library import NucleusLibrary
from embryosim.renderers.videos.procedural import procedural_library

VIEW_COLUMNS = r"^(label|voxel_[zyx]|depth|transmission|snr)(_\d\d)?$"


class Renderer:
    """Renders a nuclei table: any region of any frame, in any view, on its own.

    Parameters
    ----------
    table
        A complete nuclei table, with positions and radii in µm.
    settings
        A `RenderSettings` or a `Config`; the defaults if unset.
    seed
        Decides the looks of the nuclei and the noise.
    most_voxels
        The voxels of all frames and views together that `crop` and `coarsen` keep within.
    frame_rate
        The table's frames for each frame of the source, in which mitosis is timed.

    Attributes
    ----------
    frames : range
        The table's `t`.
    shape, voxel_size : tuple
        The field along z, y and x, in voxels, and one voxel in µm.

    Examples
    --------
    >>> from embryosim.models import EmbryoModel
    >>> from embryosim.renderers import Renderer, RenderSettings
    >>> table = EmbryoModel(fraction=0.1, random_seed=0).nuclei
    >>> renderer = Renderer(table, RenderSettings(field={"voxel_size": (8, 4, 4)}))
    >>> image, _, labels = renderer.frame(0, 0).render(labels=True)
    >>> image.shape == labels.shape == renderer.shape
    True
    """

    def __init__(
        self,
        table: pd.DataFrame,
        settings: RenderSettings | None = None,
        *,
        seed: int = 0,
        most_voxels: float = 3e9,
        frame_rate: float = 1.0,
    ) -> None:
        self.settings = settings = settings or RenderSettings()
        self.seed, self.frame_rate = seed, frame_rate
        table = table.drop(columns=table.filter(regex=VIEW_COLUMNS).columns)
        self.specimen = specimen = Specimen(table, settings.specimen, seed)
        self.frames = specimen.frames
        if settings.specimen.library:
            self.library = NucleusLibrary.load(settings.specimen.library)
        self.views = fit_views(
            settings.field,
            specimen.nuclei["position"],
            specimen.nuclei["radius"],
            small_radius=specimen.small_radius,
            most_voxels=most_voxels / len(self.frames),
        )
        self.shape, self.voxel_size = self.views[0].shape, self.views[0].voxel_size
        self.camera = Camera(settings.camera, self.shape, seed)
        sampled = np.unique(specimen.t[np.linspace(0, len(specimen.t) - 1, 4).astype(int)])
        samples = [
            place(specimen.select(specimen.rows_in(t, t + 1)), self.views[0], self.library)
            for t in sampled
        ]
        self.microscope = Microscope(settings.optics, self.views[0], specimen.small_radius, samples)
        numbered = [
            number_tracks(specimen.table, seen_rows(specimen, view, self.library))
            for view in self.views
        ]
        self.row_labels = [labels for labels, _ in numbered]
        self.lineages = [lineage for _, lineage in numbered]
        self.label_type: type = np.uint16 if max(map(len, self.lineages)) < 2**16 else np.uint32

    @cached_property
    def library(self) -> NucleusLibrary:
        return procedural_library()

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.settings.specimen.channels

    @property
    def derived(self) -> dict[str, Any]:
        """What the settings left open, by section."""
        field = {"voxel_size": list(self.voxel_size), "shape": list(self.shape)}
        chosen = self.settings.field.model_dump(exclude_none=True)
        field = {name: value for name, value in field.items() if name not in chosen}
        return {"field": field, "optics": self.microscope.derived}

    @cached_property
    def frame(self) -> Callable[[int, int], Exposure]:
        """`frame(t, view)`; the last few stay ready."""
        return lru_cache(maxsize=16)(self._prepare)

    def _prepare(self, t: int, view_number: int) -> Exposure:
        if t not in self.frames:
            raise IndexError(f"frame {t} is not among {self.frames.start}:{self.frames.stop}")
        view, specimen, settings = self.views[view_number], self.specimen, self.settings.specimen
        bodies, nuclei, _ = self._bodies(t, view_number)
        set_anchors(nuclei[nuclei["label"].searchsorted(1) :], self.library.atlas, view.shape)
        glow = None
        if len(nuclei):
            glow = self.microscope.image(
                bodies,
                nuclei,
                Tissue(nuclei, view),
                settings.autofluorescence,
                specimen.unbleached(t),
            )
        return Exposure(
            view=view,
            bodies=bodies,
            nuclei=nuclei,
            membrane_photons=settings.membrane_photons,
            glows=(glow,) if glow else (),
            atlas=self.library.atlas,
            illumination=illumination(self.settings.optics, view, self.seed),
            convolution=self.microscope.convolution,
            camera=self.camera,
            label_type=self.label_type,
            identity=(t, view_number),
        )

    def _bodies(self, t: int, view_number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return all bodies in the order of their labels, the nuclei among them, and their rows."""
        view, specimen, settings = self.views[view_number], self.specimen, self.settings.specimen
        span = specimen.rows_in(t, t + 1)
        rows = span.start + np.argsort(self.row_labels[view_number][span], kind="stable")
        groups = [specimen.select(rows)]
        if settings.debris:
            groups.insert(0, specimen.debris(t))
        if settings.beads:
            groups.insert(0, specimen.beads(t, min(view.voxel_size)))
        columns = {name: np.concatenate([group[name] for group in groups]) for name in groups[-1]}
        bodies = place(columns, view, self.library, photons=settings.photons)
        nuclei = bodies[len(bodies) - len(rows) :]
        nuclei["label"] = self.row_labels[view_number][rows]
        return bodies, nuclei, rows

    def table(self, frames: range) -> pd.DataFrame:
        """Return the rows of `frames`, with each view's `label`, voxel position, `depth` of tissue
        towards the objective in µm, `transmission` and signal-to-noise ratio `snr`."""
        specimen = self.specimen
        span = specimen.rows_in(frames.start, frames.stop)
        columns: dict[str, np.ndarray] = {}
        if specimen.drift.any():
            drift = specimen.drift[specimen.t[span] - self.frames.start]
            columns |= dict(zip(DRIFT, drift.T, strict=True))
        for number, view in enumerate(self.views):
            voxels = view.to_voxels(specimen.nuclei["position"][span])
            light = np.zeros((3, len(voxels)), np.float32)
            for t in np.unique(specimen.t[span]).tolist():
                rows, values = self._light_of_nuclei(t, number)
                light[:, rows - span.start] = values
            own = {"label": self.row_labels[number][span].astype(np.int64)}
            own |= {f"voxel_{axis}": voxels[:, i] for i, axis in enumerate(POSITION)}
            own |= dict(zip(("depth", "transmission", "snr"), light, strict=True))
            columns |= {name + view_suffix(number): values for name, values in own.items()}
        return specimen.table.iloc[span].reset_index(drop=True).assign(**columns)

    def _light_of_nuclei(self, t: int, view_number: int) -> tuple[np.ndarray, list[np.ndarray]]:
        view, settings = self.views[view_number], self.settings
        bodies, nuclei, rows = self._bodies(t, view_number)
        tissue, centres = Tissue(nuclei, view), nuclei["centre"]
        glow = self.microscope.image(
            bodies, nuclei, tissue, settings.specimen.autofluorescence, self.specimen.unbleached(t)
        )
        slices = illumination(settings.optics, view, self.seed).slices
        ramp = np.interp(centres[:, 0], np.arange(len(slices)), slices)
        background = glow.sample(centres) if glow else 0
        transmission = nuclei["transmission"] * ramp
        snr = self.camera.signal_to_noise(nuclei["photons"] * transmission, background * ramp)
        return rows, [tissue.lattice.sample(tissue.towards_objective, centres), transmission, snr]

    def __getstate__(self) -> dict[str, Any]:
        """Leave behind what another process makes faster than it receives."""
        remade = {"frame"} if self.settings.specimen.library else {"frame", "library"}
        return {name: value for name, value in vars(self).items() if name not in remade}


def view_suffix(view_number: int) -> str:
    """Return what the table's columns end in for a view: "" for the first, then "_02" and so on."""
    return f"_{view_number + 1:02d}" if view_number else ""
