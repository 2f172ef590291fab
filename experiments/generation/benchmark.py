"""A simulated embryo in front of a simulated microscope, with nothing rendered until asked for."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from embryosim.agents.support.progress import Progress
from embryosim.agents.table import FORMAT_VERSION, VERSION_COLUMN
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import simulate
from embryosim.experiments.generation.sizes import voxel_budget
from embryosim.experiments.training.patches import Patch, random_patches
from embryosim.models import EmbryoModel
from embryosim.renderers.renderer import Renderer
from embryosim.renderers.settings import Channel

if TYPE_CHECKING:
    import dask.array as da

    from embryosim.experiments.generation.lazy import Part


def _as_our_own(table: pd.DataFrame) -> pd.DataFrame:
    """Mark a table with our columns as a nuclei table, so that its ids, radii and all else stay."""
    keys = table.reindex(columns=["track_id", "t"])
    if VERSION_COLUMN in table or not all(map(pd.api.types.is_integer_dtype, keys.dtypes)):
        return table
    if "parent_id" in table or not (keys["track_id"] > 0).all():
        return table
    mothers = table.get("parent_track_id", pd.Series(0, table.index)).fillna(0)
    return table.assign(parent_track_id=mothers.clip(lower=0), **{VERSION_COLUMN: FORMAT_VERSION})


class Benchmark:
    """The dataset that `config` describes. Its arrays equal the files of `generate` exactly.

    `nuclei` is any table of tracks, to be filmed as it is in place of the config's embryo. A
    benchmark can be pickled, and so sent to worker processes.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        nuclei: pd.DataFrame | None = None,
        progress: Progress | None = None,
    ) -> None:
        config = config or Config()
        if nuclei is not None:
            config = config.updated(tracks=None, mode="replay", fraction=1, initial_count=None)
            config = config.updated(flatten=False, neighbour_distance=None)
            nuclei = _as_our_own(nuclei)
        self.config = config
        self._model: EmbryoModel | None = simulate(config, tracks=nuclei, progress=progress)
        table = self._model.nuclei
        built_in = nuclei is None and config.tracks in (None, "zebrafish")
        budget = voxel_budget(config, len(table), built_in=built_in)
        self.renderer = Renderer(table, config, seed=config.seed, most_voxels=budget)
        self.frames = config.kept_frames(self.renderer.frames)
        """The table's `t` of each frame along the arrays' first axis."""
        self.derived = {"embryo": self._model.derived, **self.renderer.derived}
        """What the settings left open, by section."""

    def __repr__(self) -> str:
        return (
            f"<Benchmark of {len(self.frames)} frames × {len(self.renderer.views)} views × "
            f"{self.renderer.shape} voxels of {self.voxel_size} µm>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    @property
    def model(self) -> EmbryoModel:
        """The finished model, which stays behind when a benchmark is pickled."""
        if self._model is None:
            raise ValueError("A benchmark that was pickled has its table, but not its model")
        return self._model

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """z, y, x in µm."""
        return self.renderer.voxel_size

    @property
    def affines(self) -> np.ndarray:
        """(views, 4, 4), from z, y, x in µm to voxels."""
        return np.stack([view.affine for view in self.renderer.views])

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
        return self._lazy("nuclei", "labels")

    @cached_property
    def raw(self) -> "da.Array":
        """The scene before the microscope, in photons: the truth for fusion and deconvolution."""
        return self._lazy("nuclei", "raw")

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

        return aligned_table(
            self.nuclei, self.lineage(view), self.renderer, view, self.frames.start
        )

    def patches(self, shape: tuple[int, ...], *, rng: Any = None) -> Iterator[Patch]:
        """Yield endless image and label patches of `shape`, each around a random seen nucleus.

        A 2D `shape` gives single slices. Without `rng`, each process draws patches of its own.
        """
        return random_patches(self.renderer, self.frames, shape, np.random.default_rng(rng))

    def _lazy(self, channel: Channel, part: "Part") -> "da.Array":
        from embryosim.experiments.generation.lazy import lazy_array

        if channel not in self.renderer.channels:
            raise ValueError("There are no membranes or cells unless membrane_photons is above 0")
        return lazy_array(self.renderer, self.frames, channel, part)
