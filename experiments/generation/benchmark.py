"""A simulated embryo in front of a simulated microscope, with nothing rendered until asked for."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from embryosim.agents.support.progress import Progress
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation import sizes
from embryosim.experiments.generation.fiducials import bead_table, central_psf
from embryosim.experiments.generation.finished_table import as_our_own, finished, stored_table
from embryosim.experiments.training.patches import Patch, random_patches
from embryosim.renderers.renderer import Renderer
from embryosim.renderers.scene.views import FUSED
from embryosim.renderers.settings import Channel

if TYPE_CHECKING:
    import dask.array as da

    from embryosim.experiments.generation.lazy import Part
    from embryosim.models import EmbryoModel


class Benchmark:
    """A dataset as dask arrays that render only what is sliced, and equal the files of `generate`.

    A benchmark can be pickled, and so sent to worker processes.

    Parameters
    ----------
    config : Config, optional
        The embryo and the microscope. By default, the built-in zebrafish in a light sheet.
    nuclei : DataFrame, optional
        Any table of tracks, to be rendered as it is in place of the config's embryo. It needs `t`,
        `y`, `x` and ids, with lengths in µm. What else the renderer needs is filled in.
    model : EmbryoModel, optional
        The finished run of the config's embryo, if you have it. It is then not simulated again.
    progress : callable, optional
        Is called with the number of frames that are simulated, and their total.

    Attributes
    ----------
    images, labels, raw : (t, view, z, y, x) dask arrays
        The camera's counts, the true labels, and the scene before the microscope in photons.
    fused_raw, fused_labels : (t, z, y, x) dask arrays
        The scene and the first view's labels on the isotropic grid of the fused truth.
    frames : range
        The table's `t` of each frame along the arrays' first axis.
    model : EmbryoModel or None
        The finished model. There is none if a finished table was given, or after pickling.
    derived : dict
        What the settings left open, by section.

    Examples
    --------
    >>> from embryosim.experiments import Benchmark, Config
    >>> benchmark = Benchmark(Config(fraction=0.1, views=(0, 180), shape=(64, 128, 128)))
    >>> benchmark.images[10, 1, 32].compute().shape
    (128, 128)
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        nuclei: pd.DataFrame | None = None,
        model: "EmbryoModel | None" = None,
        progress: Progress | None = None,
    ) -> None:
        if model is not None and (nuclei is not None or model.t != model.frames[-1]):
            raise ValueError("Give either `nuclei`, or a `model` that has run to its last frame")
        self.config = config = config or Config()
        if nuclei is not None:
            config = config.updated(tracks=None, mode="replay", fraction=1, initial_count=None)
            self.config = config.updated(flatten=False, neighbour_distance=None)
            config, nuclei = self.config.updated(tracks="table"), as_our_own(nuclei)
            table = finished(nuclei)
        else:
            table = stored_table(config) if model is None else model.nuclei
        if table is None:
            from embryosim.experiments.generation.simulation import simulate

            model = simulate(config, tracks=nuclei, progress=progress)
            table = model.nuclei
        self.model = model
        self.name = model.tracks.name if model else Path(config.tracks or "").name
        budget = sizes.voxel_budget(config, len(table))
        self.renderer = Renderer(
            table, config, seed=config.seed, most_voxels=budget, frame_rate=config.embryo.frame_rate
        )
        self.frames = config.kept_frames(self.renderer.frames)
        embryo = model.derived if model else {"mode": "replay"}
        self.derived: dict[str, Any] = {"embryo": embryo, **self.renderer.derived}

    def __repr__(self) -> str:
        return (
            f"<Benchmark of {len(self.frames)} frames × {len(self.renderer.views)} views × "
            f"{self.renderer.shape} voxels of {self.voxel_size} µm>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"model": None}

    def within_size(self) -> tuple["Benchmark", str]:
        """Return the part that `generate` writes, and a sentence on it if that is not the whole."""
        frames = sizes.affordable_frames(self.config, self.renderer, self.frames)
        if frames == self.frames:
            return self, ""
        part = object.__new__(Benchmark)
        uncached = {key: value for key, value in vars(self).items() if key not in vars(Benchmark)}
        vars(part).update(uncached, frames=frames)
        part.config = self.config.updated(frames=f"{frames.start}:{frames.stop}")
        size = sizes.readable(sizes.dataset_bytes(self.config, self.renderer, self.frames))
        return part, (
            f"All {len(self.frames):,} frames would take {size} at a voxel size that resolves the "
            f"nuclei, so only the frames {part.config.frames} are rendered."
        )

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """z, y, x in µm."""
        return self.renderer.voxel_size

    @property
    def shape(self) -> tuple[int, ...]:
        """The z, y, x voxels of a view."""
        return self.renderer.shape

    @property
    def fused_shape(self) -> tuple[int, ...]:
        """The z, y, x voxels of the fused truth."""
        return self.renderer.grid(FUSED).shape

    @property
    def affines(self) -> np.ndarray:
        """(views, 4, 4), from z, y, x in µm to voxels."""
        return np.stack([view.affine for view in self.renderer.views])

    @property
    def nominal_affines(self) -> np.ndarray:
        """The `affines` without the stage's errors, from which a registration starts."""
        return np.stack([view.nominal.affine for view in self.renderer.views])

    @property
    def fused_affine(self) -> np.ndarray:
        """(4, 4), from z, y, x in µm to the voxels of the fused truth."""
        return self.renderer.grid(FUSED).affine

    @cached_property
    def beads(self) -> pd.DataFrame:
        """Each `bead` in each frame `t`, in µm as in the table and in each view's voxels."""
        return bead_table(self.renderer, self.frames)

    def psf(self, view: int = 0) -> np.ndarray:
        """Return the (z, y, x) PSF in the middle of a view's field, on its voxels, with sum 1."""
        return central_psf(self.renderer.microscope, self.renderer.views[view])

    @cached_property
    def nuclei(self) -> pd.DataFrame:
        """The table, with each view's labels, voxel positions, depths and signal-to-noise."""
        return self.renderer.table(self.frames)

    @cached_property
    def images(self) -> "da.Array":
        """The camera's counts, as (t, view, z, y, x)."""
        return self._lazy("nuclei", "image")

    @cached_property
    def labels(self) -> "da.Array":
        """The true labels, as (t, view, z, y, x). 0 is the background."""
        return self._lazy("nuclei", "labels")

    @cached_property
    def raw(self) -> "da.Array":
        """The scene before the microscope, in photons: nuclei and clutter, without glow."""
        return self._lazy("nuclei", "raw")

    @cached_property
    def fused_raw(self) -> "da.Array":
        """The scene with its glow on one isotropic grid, as (t, z, y, x): the truth for fusion."""
        return self._lazy("nuclei", "raw", fused=True)

    @cached_property
    def fused_labels(self) -> "da.Array":
        """The first view's labels on that grid."""
        return self._lazy("nuclei", "labels", fused=True)

    @cached_property
    def membranes(self) -> "da.Array":
        """The membrane channel, if `membrane_photons` is set."""
        return self._lazy("membranes", "image")

    @cached_property
    def cells(self) -> "da.Array":
        """Whole cells, under their nuclei's labels."""
        return self._lazy("membranes", "labels")

    def lineage(self, view: int = 0) -> pd.DataFrame:
        """Return each label's `first` and `last` frame, counted from 0, and its `parent` or 0."""
        lineage, frames = self.renderer.lineages[view], self.frames
        kept = lineage[(lineage["first"] < frames.stop) & (lineage["last"] >= frames.start)]
        spans = kept[["first", "last"]].clip(frames[0], frames[-1]) - frames.start
        return spans.assign(parent=kept["parent"].where(kept["parent"].isin(kept.index), 0))

    def tracks(self, view: int = 0) -> pd.DataFrame:
        """Return the seen nuclei as they lie on a view's images: ids are labels, `t` counts from
        0, and positions are µm from the first voxel's centre."""
        from embryosim.experiments.generation.exports import aligned_table

        return aligned_table(self, view)

    def patches(
        self, shape: tuple[int, ...], *, rng: int | np.random.Generator | None = None
    ) -> Iterator[Patch]:
        """Yield endless image and label patches of `shape`, each around a random seen nucleus.

        A 2D `shape` gives single slices. Without `rng`, each process draws patches of its own.
        """
        return random_patches(self.renderer, self.frames, shape, np.random.default_rng(rng))

    def _lazy(self, channel: Channel, part: "Part", *, fused: bool = False) -> "da.Array":
        from embryosim.experiments.generation.lazy import lazy_array

        if channel not in self.renderer.channels:
            raise ValueError("There are no membranes or cells unless membrane_photons is above 0")
        return lazy_array(self.renderer, self.frames, channel, part, fused=fused)
