"""A dataset on disk: its names, and a way to open it wherever it has been moved."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.support.images.reading import image_files, read_image
from embryosim.experiments.config.files import read_config, read_toml
from embryosim.experiments.config.settings import Config
from embryosim.renderers.formats.ctc import frame_paths, lineage_path
from embryosim.renderers.formats.ome_zarr import store_names

CONFIG, TABLE, REPORT, BIGSTITCHER = "config.toml", "nuclei.parquet", "report.html", "dataset.xml"
INPUTS, STAGING = "inputs", ".unfinished"
TRACK_FILES = {
    "napari": (".csv", "_graph.txt"),
    "geff": (".geff",),
    "trackmate": (".xml", "_images.tif"),
}
"""What follows `01_tracks` in the names of each export."""


def sequence_name(view: int, channel: str = "nuclei") -> str:
    return f"{view + 1:02d}" + ("" if channel == "nuclei" else "_MEM")


def generated_paths(config: Config, frame_count: int) -> list[Path]:
    """Return the files and stores that a run of `config` writes, beside its config and inputs."""
    names = [TABLE, REPORT, *[BIGSTITCHER] * ("bigstitcher" in config.formats)]
    paths = []
    for view in range(len(config.field.views)):
        endings = (ending for kind in set(config.track_formats) for ending in TRACK_FILES[kind])
        names += [f"{sequence_name(view)}_tracks{ending}" for ending in endings]
        for name in (sequence_name(view, channel) for channel in config.specimen.channels):
            if "ome-zarr" in config.formats:
                names += store_names(name)
            if config.has_tiffs:
                paths.append(lineage_path(name))
                for index in range(frame_count):
                    paths += frame_paths(name, index, frame_count).values()
    return [*map(Path, names), *paths]


class _Frames(Sequence[Any]):
    """One TIFF for each frame, each opened when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self._files = image_files(folder)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        return read_image(self._files[index]).frames[0]


def stored_images(folder: Path, view: int) -> Sequence[Any]:
    name = sequence_name(view)
    return _stored(folder / name, folder / f"{name}.ome.zarr")


def _stored(tiffs: Path, store: Path) -> Sequence[Any]:
    return _Frames(tiffs) if tiffs.is_dir() else read_image(store).frames


class Dataset:
    """What `generate` wrote into `folder`. Views and frames count from 0."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self.derived = read_toml(self.folder / CONFIG).get("derived", {})
        if "views" not in self.derived:
            raise ValueError(f"{self.folder} is not a dataset that embryosim generated")
        if (self.folder / STAGING).exists():
            raise ValueError(f"{self.folder} is unfinished: run the same `generate` again")
        self.config = read_config(self.folder / CONFIG)
        self.frames = range(*self.derived["frames"])
        """The table's `t` of each frame."""
        self.affines = np.array([view["affine"] for view in self.derived["views"]])
        """(views, 4, 4), from z, y, x in µm to voxels."""
        self.voxel_size = tuple(self.config.field.voxel_size or self.derived["field"]["voxel_size"])

    @cached_property
    def nuclei(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / TABLE)

    def images(self, view: int = 0) -> Sequence[Any]:
        """Return the frames of the nuclear channel; a large one is read as it is sliced."""
        return stored_images(self.folder, view)

    def labels(self, view: int = 0) -> Sequence[Any]:
        name = sequence_name(view)
        return _stored(
            self.folder / f"{name}_GT/TRA", self.folder / f"{name}.ome.zarr/labels/nuclei"
        )
