"""A nuclei table in front of a microscope. Any block of any frame renders alone."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.renderers.appearance.imitation import Imitation
from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.exposure import Exposure
from embryosim.renderers.optics.cytoplasm import Cytoplasm, Granules
from embryosim.renderers.optics.glow import Glow
from embryosim.renderers.optics.illumination import illumination
from embryosim.renderers.optics.microscope import Microscope
from embryosim.renderers.optics.tissue import Tissue
from embryosim.renderers.optics.transport import Transport
from embryosim.renderers.scene.bodies import place
from embryosim.renderers.scene.clutter import Clutter
from embryosim.renderers.scene.field import fit_views
from embryosim.renderers.scene.labels import number_tracks, seen_rows, set_anchors
from embryosim.renderers.scene.specimen import DRIFT, Specimen
from embryosim.renderers.scene.stage import with_stage_errors
from embryosim.renderers.scene.views import FUSED, View
from embryosim.renderers.settings import Channel, OpticsSettings, RenderSettings
from embryosim.renderers.videos.library import NucleusLibrary
from embryosim.renderers.videos.procedural import procedural_library

VIEW_COLUMNS = r"^(label|voxel_[zyx]|depth|transmission|snr)(_\d\d)?$"
_IDEAL_OPTICS = OpticsSettings(psf_sigma=(0, 0, 0), attenuation="none")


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

    ready_frames = 16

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
        self.specimen = specimen = Specimen(table, settings.specimen, seed, frame_rate)
        self.frames, self.imitation = specimen.frames, None
        if settings.specimen.appearance:
            self.imitation = Imitation(settings.specimen.appearance, specimen, settings, frame_rate)
            specimen.nuclei |= self.imitation.looks(specimen)
            settings = self.imitation.remaining_settings
        self._unmeasured = settings
        path = settings.specimen.library
        self._own_library = _library_in(path, path.read_bytes()) if path else None
        self.light_columns: dict[tuple[int, int], np.ndarray] = {}
        """The table's columns of light for each frame and view that has been lit."""
        views = fit_views(
            settings.field,
            specimen.nuclei["position"],
            specimen.nuclei["radius"],
            small_radius=specimen.small_radius,
            most_voxels=most_voxels / len(self.frames),
        )
        views = self.imitation.centred(views) if self.imitation else views
        self.views = with_stage_errors(views, settings.field, seed)
        self._lagged = specimen.later(settings.field.lags)
        self.shape, self.voxel_size = self.views[0].shape, self.views[0].voxel_size
        self.camera = Camera(settings.camera, self.shape, seed)
        sampled = np.unique(specimen.t[np.linspace(0, len(specimen.t) - 1, 4).astype(int)])
        samples = (self._tissue(t, self.views[0], specimen) for t in sampled)
        self.microscope = Microscope(settings.optics, self.views[0], specimen.small_radius, samples)
        self.clutter = Clutter(specimen, min(self.voxel_size))
        numbered = [
            number_tracks(specimen.table, seen_rows(lagged, view, self.library))
            for view, lagged in zip(self.views, self._lagged, strict=True)
        ]
        self.row_labels = [labels for labels, _ in numbered]
        self.lineages = [lineage for _, lineage in numbered]
        self.label_type: type = np.uint16 if max(map(len, self.lineages)) < 2**16 else np.uint32

    @property
    def library(self) -> NucleusLibrary:
        return self._own_library or procedural_library()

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

    def grid(self, view_number: int) -> View:
        """Return a view, or for `FUSED` the grid of the fused truth."""
        return self.views[0].isotropic if view_number == FUSED else self.views[view_number]

    @cached_property
    def frame(self) -> Callable[..., Exposure]:
        """`frame(t, view, ideal=False)`; the last `ready_frames` stay ready.

        An `ideal` frame has a raw scene with the tissue's glow, as a perfect microscope would show
        it. `FUSED` is always ideal, and has no image.
        """
        return lru_cache(self.ready_frames)(self._prepare)

    @cached_property
    def _granules(self) -> Callable[[float, View, Microscope], Granules]:
        return lru_cache(maxsize=16)(Granules.of)

    @cached_property
    def _perfect_microscope(self) -> Callable[[View], Microscope]:
        return cache(lambda view: Microscope(_IDEAL_OPTICS, view, self.specimen.small_radius, ()))

    def _prepare(
        self, t: int, view_number: int, *, shaped: bool = True, ideal: bool = False
    ) -> Exposure:
        """Light a frame. Unless its nuclei are `shaped`, it serves only the table."""
        if t not in self.frames:
            raise IndexError(f"frame {t} is not among {self.frames.start}:{self.frames.stop}")
        view, settings, library = self.grid(view_number), self._unmeasured.specimen, self.library
        number = 0 if view_number == FUSED else view_number  # which has the first view's labels
        ideal = ideal or view_number == FUSED
        microscope = self._perfect_microscope(view) if ideal else self.microscope
        specimen, labels = self._lagged[number], self.row_labels[number]
        span = specimen.rows_in(t, t + 1)
        order = np.argsort(labels[span], kind="stable")
        rows = span.start + order
        clutter = self.clutter.rows(t) if shaped else []
        bodies = np.concatenate(
            [place(kind, view, library, photons=settings.photons) for kind in clutter]
            + [specimen.bodies(rows, view, library, shaped=shaped)]
        )
        nuclei = bodies[len(bodies) - len(rows) :]
        nuclei["label"] = labels[rows]
        if shaped:
            set_anchors(nuclei[nuclei["label"].searchsorted(1) :], library.atlas, view.shape)
        glows: tuple[Glow | Cytoplasm, ...] = ()
        if len(nuclei):
            unbleached = 1.0 if ideal else specimen.unbleached(t)
            light = Transport(microscope, self._tissue(t, view, specimen), nuclei, unbleached)
            light.dim_and_blur(bodies)
            glows = (glow,) if (glow := light.glow(settings)).photons.any() else ()
            if settings.cytoplasm or settings.yolk_glow:
                size = settings.granule_size * specimen.small_radius
                time, drift = t / self.frame_rate, specimen.drift[t - self.frames.start]
                granules = self._granules(size, view, microscope).moved(self.seed, time, drift)
                glows += (light.cytoplasm(settings, granules),)
        exposure = Exposure(
            view=view,
            bodies=bodies,
            nuclei=nuclei,
            membrane_photons=settings.membrane_photons,
            glows=glows,
            atlas=library.atlas,
            illumination=illumination(microscope.settings, view, self.seed),
            convolution=microscope.convolution,
            halo=microscope.halo,
            camera=self.camera,
            label_type=self.label_type,
            identity=(t, view_number),
            ideal=ideal,
        )
        if self.imitation:
            exposure = self.imitation.applied(exposure)
        if not ideal:
            self.light_columns[t, view_number] = exposure.light_of_nuclei()[:, np.argsort(order)]
        return exposure

    def _tissue(self, t: int, view: View, specimen: Specimen) -> Tissue:
        settings, rows = self.settings.specimen, specimen.rows_in(t, t + 1)
        centres = view.to_voxels(specimen.nuclei["position"][rows])
        filled = settings.cytoplasm or settings.yolk_glow or self.settings.optics.yolk
        nuclei = {"centre": centres, "radius": specimen.nuclei["radius"][rows]}
        return Tissue(nuclei, view, specimen.outline(t) if filled else None)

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
            voxels = view.to_voxels(self._lagged[number].nuclei["position"][span])
            filled = np.unique(specimen.t[span]).tolist()
            for t in filled:
                if (t, number) not in self.light_columns:
                    self._prepare(t, number, shaped=False)
            light = np.hstack(
                [np.empty((3, 0), "f4"), *(self.light_columns[t, number] for t in filled)]
            )
            own = {"label": self.row_labels[number][span].astype(np.int64)}
            own |= {f"voxel_{axis}": voxels[:, i] for i, axis in enumerate(POSITION)}
            own |= dict(zip(("depth", "transmission", "snr"), light, strict=True))
            columns |= {name + view_suffix(number): values for name, values in own.items()}
        return specimen.table.iloc[span].reset_index(drop=True).assign(**columns)

    def __getstate__(self) -> dict[str, Any]:
        """Leave behind what another process makes faster than it receives."""
        remade = {"frame", "_granules", "_perfect_microscope"}
        kept = {name: value for name, value in vars(self).items() if name not in remade}
        return kept | {"light_columns": {}}


@lru_cache(maxsize=1)
def _library_in(path: Path, content: bytes) -> NucleusLibrary:
    """Packing a library takes a second, so renderers share it while the file has this `content`."""
    return NucleusLibrary.load(path)


def view_suffix(view_number: int) -> str:
    """Return what the table's columns end in for a view: "" for the first, then "_02" and so on."""
    return f"_{view_number + 1:02d}" if view_number else ""
