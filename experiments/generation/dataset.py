"""A dataset on disk: its names, and a way to open it wherever it has been moved."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from embryosim.agents.support.images.reading import read_image
from embryosim.agents.support.output.folder import UNFINISHED
from embryosim.experiments.config.files import read_config, read_toml
from embryosim.experiments.config.settings import Config
from embryosim.renderers.formats.names import frame_paths, series_paths, store_names
from embryosim.renderers.scene.views import FUSED

CONFIG, TABLE, REPORT, BIGSTITCHER = "config.toml", "nuclei.parquet", "report.html", "dataset.xml"
INPUTS, BEADS, TRUE_BIGSTITCHER = "inputs", "beads.csv", "dataset_true.xml"
_TRACK_FILES = {
    "napari": (".csv", "_graph.txt"),
    "geff": (".geff",),
    "trackmate": (".xml", "_images.tif"),
}
"""What follows `01_tracks` in the names of each export."""


def sequence_name(view: int, channel: str = "nuclei") -> str:
    name = "FUSED" if view == FUSED else f"{view + 1:02d}"
    return name + ("" if channel == "nuclei" else "_MEM")


def view_number(name: str) -> int:
    """Return the view whose `sequence_name` is given."""
    return FUSED if name == "FUSED" else int(name) - 1


def voxel_size_of(affine: np.ndarray) -> tuple[float, ...]:
    """Return z, y, x in µm of the voxels that `affine` maps to."""
    return tuple(float(f"{side:.14g}") for side in 1 / np.linalg.norm(affine[:3, :3], axis=1))


def psf_path(view: int) -> Path:
    """The folder is the one in which BigStitcher looks."""
    return Path("psf", f"{sequence_name(view)}.tif")


def track_files(view: int, kind: str) -> list[Path]:
    """Return the file of a view's exported tracks, and the one that goes with it, if any."""
    return [Path(f"{sequence_name(view)}_tracks{ending}") for ending in _TRACK_FILES[kind]]


def generated_paths(config: Config, frame_count: int) -> list[Path]:
    """Return the files and stores that a run of `config` writes, beside its config and inputs."""
    names = [TABLE, REPORT, *[BEADS] * bool(config.specimen.beads)]
    names += [BIGSTITCHER, TRUE_BIGSTITCHER] * ("bigstitcher" in config.formats)
    paths = []
    for channel in config.specimen.channels if config.field.fused_truth else ():
        paths += series_paths(sequence_name(FUSED, channel), frame_count, images=False)
    for view in range(len(config.field.views)):
        paths.append(psf_path(view))
        paths += [path for kind in config.track_formats for path in track_files(view, kind)]
        for name in (sequence_name(view, channel) for channel in config.specimen.channels):
            if "ome-zarr" in config.formats:
                names += store_names(name)
            if config.has_tiffs:
                paths += series_paths(name, frame_count)
    return [*map(Path, names), *paths]


class _Frames(Sequence[Any]):
    """One TIFF for each frame, each opened when it is asked for."""

    def __init__(self, files: list[Path]) -> None:
        self._files = files

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        return read_image(self._files[index]).frames[0]


def stored_frames(folder: Path, view: int, part: str, count: int) -> Sequence[Any]:
    """Return a view's "image", "raw" or "labels" frames. Files added beside them are left out."""
    name = sequence_name(view)
    raw, image = (folder / store for store in store_names(name))
    store = {"image": image, "raw": raw, "labels": image / "labels/nuclei"}[part]
    files = [folder / frame_paths(name, index, count)[part] for index in range(count)]
    return read_image(store).frames if store.exists() and not files[0].exists() else _Frames(files)


class Dataset:
    """What `generate` wrote, wherever the folder has been moved. Views and frames count from 0.

    Parameters
    ----------
    folder : str or path
        A finished dataset, of this or an earlier version of embryosim.

    Attributes
    ----------
    frames : range
        The table's `t` of each frame.
    voxel_size : tuple of float
        z, y, x in µm.
    affines : (views, 4, 4) array
        Each view's map from z, y, x in µm to voxels.
    nominal_affines : (views, 4, 4) array
        The same without the stage's errors, from which a registration starts.

    Examples
    --------
    >>> from embryosim.experiments import Config, Dataset, generate
    >>> _ = generate(Config(frames="0:1", fraction=0.1, shape=(8, 32, 32)), "out")
    >>> Dataset("out").images()[0].shape
    (8, 32, 32)
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self.derived = read_toml(self.folder / CONFIG).get("derived", {})
        if "views" not in self.derived:
            raise ValueError(f"{self.folder} is not a dataset that embryosim generated")
        if (self.folder / UNFINISHED).exists():
            raise ValueError(f"{self.folder} is unfinished: run the same `generate` again")
        self.frames = range(*self.derived["frames"])
        self.affines = np.array([view["affine"] for view in self.derived["views"]])
        self.nominal_affines = np.array(
            [view.get("nominal_affine", view["affine"]) for view in self.derived["views"]]
        )
        self.voxel_size = voxel_size_of(self.affines[0])  # the settings may be edited

    @cached_property
    def config(self) -> Config:
        """The settings in its `config.toml`."""
        return read_config(self.folder / CONFIG)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The z, y, x voxels of a view."""
        return (1, *self.labels()[0].shape)[-3:]  # the settings may be edited

    @cached_property
    def nuclei(self) -> pd.DataFrame:
        """The table, with a row for each nucleus in each frame."""
        return pd.read_parquet(self.folder / TABLE)

    def images(self, view: int = 0) -> Sequence[Any]:
        """Return the frames of the nuclear channel; a large one is read as it is sliced."""
        return stored_frames(self.folder, view, "image", len(self.frames))

    def labels(self, view: int = 0) -> Sequence[Any]:
        """Return the true labels of each frame, in which 0 is the background."""
        return stored_frames(self.folder, view, "labels", len(self.frames))

    def raw(self, view: int = 0) -> Sequence[Any]:
        """Return the frames of the scene before the microscope, in photons."""
        return stored_frames(self.folder, view, "raw", len(self.frames))

    def psf(self, view: int = 0) -> np.ndarray:
        """Return the (z, y, x) PSF in the middle of a view's field, on its voxels, with sum 1."""
        return np.array(tifffile.imread(self.folder / psf_path(view)), ndmin=3)

    @cached_property
    def beads(self) -> pd.DataFrame:
        """Each `bead` in each frame `t`, in µm as in the table and in each view's voxels."""
        return pd.read_csv(self.folder / BEADS)

    @property
    def fused_shape(self) -> tuple[int, ...] | None:
        """The z, y, x voxels of the fused truth, or None if it was not written."""
        return tuple(self.derived["fused"]["shape"]) if "fused" in self.derived else None

    @property
    def fused_affine(self) -> np.ndarray:
        """(4, 4), from z, y, x in µm to the voxels of the fused truth."""
        self._check_fused()
        return np.array(self.derived["fused"]["affine"])

    @property
    def fused_raw(self) -> Sequence[Any]:
        """The frames of the scene on one isotropic grid: the truth for fusion."""
        self._check_fused()
        return self.raw(FUSED)

    @property
    def fused_labels(self) -> Sequence[Any]:
        """The first view's labels on that grid."""
        self._check_fused()
        return self.labels(FUSED)

    def _check_fused(self) -> None:
        if not self.fused_shape:
            raise ValueError(
                f"{self.folder} has no fused truth: generate it with `--set fused_truth=true`"
            )
