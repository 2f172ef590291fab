"""One view of a dataset or a benchmark, which also knows what makes each of its nuclei hard."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from embryosim.agents.support.images.frames import ImageFrame, array_frames, list_frames
from embryosim.agents.support.images.reading import Image
from embryosim.agents.table import POSITION
from embryosim.experiments.generation.dataset import (
    CONFIG,
    TABLE,
    Dataset,
    sequence_name,
    voxel_size_of,
)
from embryosim.models.tracks.formats.ctc import LIST_NAMES, read_track_list
from embryosim.renderers.renderer import view_suffix
from embryosim.renderers.scene.labels import number_tracks
from embryosim.renderers.scene.specimen import DRIFT
from embryosim.renderers.scene.views import FUSED

if TYPE_CHECKING:
    from embryosim.experiments.generation.benchmark import Benchmark

Simulation: TypeAlias = "Dataset | Benchmark"
VOXEL_POSITION = [f"voxel_{axis}" for axis in POSITION]


def simulation_at(given: Any) -> "Simulation | None":
    """Return the dataset or benchmark that is given, itself or by its folder."""
    if isinstance(given, str | PathLike):
        folder = Path(given).expanduser()
        return Dataset(folder) if is_dataset(folder) else None
    return given if hasattr(given, "nominal_affines") else None


def is_dataset(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and (folder / TABLE).is_file()


def name_of(simulation: Simulation) -> str:
    return str(simulation.folder) if isinstance(simulation, Dataset) else "a benchmark"


class SimulatedView:
    """A view by its `number`, or the `FUSED` grid, which has the first view's labels.

    Its `table` holds the nuclei that it shows, with `t` from 0 and its own `label`, `depth`, `snr`
    and position in voxels.
    """

    def __init__(self, simulation: Simulation, number: int) -> None:
        if number >= (count := len(simulation.affines)):
            raise ValueError(f"there is no view {sequence_name(number)}: the last is {count:02d}")
        self.simulation, self.number, self.frames = simulation, number, simulation.frames
        self.is_fused = number == FUSED
        self._labelled = 0 if self.is_fused else number
        self.affine = simulation.fused_affine if self.is_fused else simulation.affines[number]
        self.shape = simulation.fused_shape if self.is_fused else simulation.shape
        self.voxel_size = voxel_size_of(self.affine)

        nuclei, suffix = simulation.nuclei, view_suffix(self._labelled)
        own = {name: nuclei[name + suffix] for name in ("label", "depth", "snr", *VOXEL_POSITION)}
        table = nuclei.assign(t=nuclei["t"] - self.frames.start, **own)
        if self.is_fused:  # it begins at the first view's first voxel
            table[VOXEL_POSITION] *= np.divide(simulation.voxel_size, self.voxel_size)
        self.table = table[table["label"] > 0]

    def voxels_of(self, t: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return the voxels of `positions` in the frames `t`, both as the table has them."""
        drift = self.simulation.nuclei.reindex(columns=["t", *DRIFT]).groupby("t").first()
        drifted = positions + drift.reindex(t).fillna(0).to_numpy(float)
        return drifted @ self.affine[:3, :3].T + self.affine[:3, 3]

    def labels(self) -> tuple[Sequence[ImageFrame], pd.DataFrame]:
        """Return the frames of true labels, and the `parent` of each label."""
        if not isinstance(dataset := self.simulation, Dataset):
            return self._rendered("labels"), dataset.lineage(self._labelled)
        if (markers := dataset.folder / f"{sequence_name(self.number)}_GT" / "TRA").is_dir():
            frames = list_frames(markers, labels=True)
            track_list = read_track_list(markers / LIST_NAMES[0])
        else:
            frames = array_frames(dataset.labels(self.number), "the truth")
            track_list = self._track_list()
        if len(frames) != len(self.frames):
            raise ValueError(
                f"{dataset.folder} was made with {len(self.frames)} frames but holds {len(frames)}"
            )
        return frames, track_list

    def images(self) -> Sequence[ImageFrame]:
        """Return the camera's frames, or none if they are not all there."""
        if not isinstance(dataset := self.simulation, Dataset):
            return () if self.is_fused else self._rendered("image")
        folder = dataset.folder / sequence_name(self.number)
        if not folder.is_dir() and not folder.with_suffix(".ome.zarr").is_dir():
            return ()
        images = dataset.images(self.number)
        return array_frames(images, "the images") if len(images) == len(self.frames) else ()

    def _rendered(self, part: str) -> list[ImageFrame]:
        """Return a benchmark's frames, which are rendered when they are read."""
        benchmark: Any = self.simulation

        def render(t: int) -> Image:
            exposure = benchmark.renderer.frame(t, self.number)
            array = getattr(exposure.render(image=part == "image", labels=part == "labels"), part)
            array = array if len(array) > 1 else array[0]
            return Image([array], self.voxel_size[-array.ndim :], calibrated=True)

        return [
            ImageFrame(f"frame {i} of the benchmark", partial(render, t), i)
            for i, t in enumerate(self.frames)
        ]

    def _track_list(self) -> pd.DataFrame:
        """Return the lineage that man_track.txt would hold."""
        nuclei = self.simulation.nuclei
        labels = nuclei[f"label{view_suffix(self._labelled)}"].to_numpy()
        numbers, lineage = number_tracks(nuclei, labels > 0)
        named = np.zeros(len(lineage) + 1, np.int64)
        named[numbers] = labels
        return pd.DataFrame({"parent": named[lineage["parent"]]}, named[lineage.index])
