"""Open whatever is given as a truth or as a result."""

import filecmp
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import is_zarr, reading
from embryosim.agents.support.images.reading import TIFF_SUFFIXES, image_files
from embryosim.experiments.evaluation.frames import (
    Frame,
    Spacing,
    file_frame,
    frames_at,
    frames_of,
    paired,
)
from embryosim.experiments.evaluation.lineages import read_track_list
from embryosim.experiments.evaluation.settings import Coordinates
from embryosim.experiments.generation.dataset import CONFIG, TABLE, Dataset, sequence_name
from embryosim.models.tracks.formats.ctc import LIST_NAMES
from embryosim.models.tracks.tracks import Tracks
from embryosim.renderers.scene.specimen import DRIFT

if TYPE_CHECKING:
    from embryosim.experiments.generation.benchmark import Benchmark

_IN_DATASET = re.compile(
    r"\.|nuclei\.parquet|config\.toml|(?P<view>\d\d)(_tracks\.\w+|\.ome\.zarr(/labels(/nuclei)?)?"
    r"|_GT(/SEG|/TRA(/man_track\.txt)?)?)?"
)
_OUTLINE_NAME = re.compile(r"man_seg_?(\d+)(?:_(\d+))?\.tiff?", re.IGNORECASE)
_VIEW_COLUMNS = ("label", "voxel_z", "voxel_y", "voxel_x", "depth", "snr")


@dataclass(frozen=True)
class Outlines:
    """A file of the Challenge's SEG folder."""

    t: int
    frame: Frame
    z: int | None
    """The one slice that it holds, or None for the whole frame."""


@dataclass(kw_only=True)
class Source:
    """Label images, point tracks, or a simulation, which has both."""

    name: str
    labels: Sequence[Frame] = ()
    outlines: Sequence[Outlines] = ()
    """Where these are given, `labels` may be mere markers."""
    track_list: pd.DataFrame | None = None
    """The `parent` of each label, if labels follow nuclei over time."""
    points: Any = None
    """What `read_tracks` reads."""
    coordinates: Coordinates | None = None
    """Of `points`, if it is certain."""
    images: Sequence[Frame] = ()
    table: pd.DataFrame | None = None
    """The simulation's rows of the nuclei in view, with `t` from 0."""
    voxel_size: Spacing = None
    shape: tuple[int, ...] | None = None
    affine: np.ndarray | None = None
    """From the table's µm to voxels."""
    drift: pd.DataFrame | None = None
    """The specimen's offset along z, y, x, by `t` from 0, which adds to the table's µm."""
    frames: range | None = None
    """The table's `t` of each frame."""
    view: int | None = None
    notes: list[str] = field(default_factory=list)


def outlines_all(outlines: Sequence[Outlines], frames: int) -> bool:
    """Tell whether each of so many frames is outlined whole."""
    return [(part.t, part.z) for part in outlines] == [(t, None) for t in range(frames)]


def open_source(given: Any, name: str, *, view: int | None = None, whole: bool = True) -> Source:
    """Open a path, a dataset, a benchmark, tracks, one label image or a sequence of them.

    Unless the `whole` dataset is wanted, a file of tracks that lies in one stands for itself.
    """
    if isinstance(given, Source):
        return given
    if isinstance(given, str | PathLike):
        return _open_path(Path(given).expanduser(), view, whole)
    if isinstance(given, Dataset):
        return _open_dataset(given, view)
    if hasattr(given, "renderer"):
        return open_benchmark(given, view)
    if isinstance(given, pd.DataFrame | Tracks):
        return Source(name=name, points=given)
    if not isinstance(given, Sequence) and not hasattr(given, "shape"):
        raise ValueError(f"{name} is a {type(given).__name__}, not labels, tracks or a path")
    arrays = [given] if getattr(given, "ndim", 4) < 4 else given
    if not len(arrays):
        raise ValueError(f"{name} has no frames")
    return Source(name=name, labels=frames_of(arrays, name))


def named_view(given: Any) -> int | None:
    """Return the view that a result belongs to by its name, as 02_RES or 02_tracks.csv do."""
    name = Path(given).resolve().name if isinstance(given, str | PathLike) else ""
    match = re.fullmatch(r"(?!00)(\d\d)_(RES|GT|tracks\.\w+)", name)
    return int(match[1]) - 1 if match else None


def _open_path(path: Path, view: int | None, whole: bool) -> Source:
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    full = path.resolve()
    for folder in (full, *full.parents[:3]):
        inside = _IN_DATASET.fullmatch(full.relative_to(folder).as_posix())
        if not inside or not all((folder / name).is_file() for name in (CONFIG, TABLE)):
            continue
        named = int(inside["view"]) - 1 if inside["view"] else None
        if None not in (view, named) and view != named:
            raise ValueError(f"{path} is of view {inside['view']}, not {sequence_name(view or 0)}")
        if not whole and re.fullmatch(r"\d\d(\.ome\.zarr)?", full.name) and named is not None:
            raise ValueError(f"{path} holds the dataset's images, not labels or tracks")
        if whole or not (full.name == TABLE or "_tracks." in full.name):
            return _open_dataset(Dataset(folder), view if named is None else named, str(path))
        return Source(
            name=str(path), points=path, coordinates="table" if named is None else "image"
        )
    if path.is_file() and path.name.lower() in LIST_NAMES[:2]:
        full = full.parent
    if full.name in ("TRA", "SEG"):
        full = full.parent
    if not (full / "TRA").is_dir() and not (full / "SEG").is_dir():
        sequence = full / f"{sequence_name(view or 0)}_GT"
        if not sequence.is_dir():
            return _open_plain(full, str(path))
        full = sequence
    return _open_challenge(full, str(path))


def _open_plain(path: Path, name: str) -> Source:
    if is_zarr(path):
        import zarr

        with reading(path):
            is_image = "geff" not in zarr.open(path, mode="r").attrs
    elif path.is_dir():
        is_image = bool(image_files(path)) and not all(
            f.suffix == ".geff" for f in image_files(path)
        )
    else:
        is_image = path.suffix.lower() in (*TIFF_SUFFIXES, ".png")
    if not is_image:
        return Source(name=name, points=path)
    lists = [path / list_name for list_name in LIST_NAMES if (path / list_name).is_file()]
    track_list = read_track_list(lists[0]) if lists else None
    return Source(name=name, labels=frames_at(path), track_list=track_list)


def _open_challenge(folder: Path, name: str) -> Source:
    """Open a folder such as 01_GT, with TRA or SEG in it."""
    source = Source(name=name)
    if (folder / "TRA").is_dir():
        source = _open_plain(folder / "TRA", name)
    outlines = _outlines(folder / "SEG") if (folder / "SEG").is_dir() else []
    files = [part.frame.path for part in outlines]
    if not outlines and not source.labels:
        return _open_plain(folder / ("SEG" if (folder / "SEG").is_dir() else "TRA"), name)
    if not source.labels and outlines_all(outlines, len(outlines)):
        source.labels = [part.frame for part in outlines]
    elif len(files) != len(source.labels) or not all(
        file and frame.path and filecmp.cmp(file, frame.path, shallow=False)
        for file, frame in zip(files, source.labels, strict=True)
    ):
        source.outlines = outlines
    sequence = folder.with_name(folder.name.rpartition("_")[0] or folder.name)
    if (
        sequence != folder
        and sequence.is_dir()
        and len(image_files(sequence)) == len(source.labels)
    ):
        source.images = frames_at(sequence)
    return source


def _outlines(folder: Path) -> list[Outlines]:
    matches = {path: _OUTLINE_NAME.fullmatch(path.name) for path in image_files(folder)}
    outlines = [
        Outlines(int(match[1]), file_frame(path), int(match[2]) if match[2] else None)
        for path, match in matches.items()
        if match
    ]
    return sorted(outlines, key=lambda part: part.t)


def _open_dataset(dataset: Dataset, view: int | None, name: str | None = None) -> Source:
    source = _simulated(name or str(dataset.folder), dataset, view)
    number = source.view or 0
    folder, sequence = dataset.folder, sequence_name(number)
    source.shape = dataset.config.field.shape or tuple(dataset.derived["field"]["shape"])
    if (folder / f"{sequence}_GT").is_dir():
        source.labels = frames_at(folder / f"{sequence}_GT" / "TRA")
        source.track_list = read_track_list(folder / f"{sequence}_GT" / "TRA" / LIST_NAMES[0])
    else:
        source.labels = frames_of(dataset.labels(number), "the truth")
        source.track_list = _track_list_of(dataset.nuclei, number)
    if len(source.labels) != len(dataset.frames):
        raise ValueError(
            f"{folder} was made with {len(dataset.frames)} frames but holds {len(source.labels)}"
        )
    if (folder / sequence).is_dir() or (folder / f"{sequence}.ome.zarr").is_dir():
        images = dataset.images(number)
        source.images = (
            frames_of(images, "the images") if len(images) == len(dataset.frames) else ()
        )
    return source


def open_benchmark(benchmark: "Benchmark", view: int | None = None) -> Source:
    """Open a benchmark, whose frames are rendered when they are read."""
    source = _simulated("a benchmark", benchmark, view)
    renderer, number = benchmark.renderer, source.view or 0

    def render(t: int, part: str) -> tuple[np.ndarray, Spacing]:
        rendering = renderer.frame(t, number).render(image=part == "image", labels=part == "labels")
        array = getattr(rendering, part)
        return (
            (array, renderer.voxel_size) if len(array) > 1 else (array[0], renderer.voxel_size[1:])
        )

    source.labels, source.images = (
        [Frame(f"frame {i}", partial(render, t, part)) for i, t in enumerate(benchmark.frames)]
        for part in ("labels", "image")
    )
    source.track_list, source.shape = benchmark.lineage(number), renderer.shape
    return source


def _simulated(name: str, made: "Dataset | Benchmark", view: int | None) -> Source:
    count, number, notes = len(made.affines), view or 0, []
    if number >= count:
        raise ValueError(f"there is no view {sequence_name(number)}: the last is {count:02d}")
    if view is None and count > 1:
        notes.append(f"The truth is view 01 of {count}; --view chooses another.")
    table = made.nuclei.assign(t=made.nuclei["t"] - made.frames.start)
    if number:
        table = table.assign(**{c: table[f"{c}_{sequence_name(number)}"] for c in _VIEW_COLUMNS})
    return Source(
        name=name,
        table=table[table["label"] > 0],
        voxel_size=made.voxel_size,
        affine=made.affines[number],
        drift=table.reindex(columns=["t", *DRIFT]).groupby("t").first(),
        frames=made.frames,
        view=number,
        notes=notes,
    )


def _track_list_of(nuclei: pd.DataFrame, view: int) -> pd.DataFrame:
    """Return the lineage that man_track.txt would hold."""
    from embryosim.renderers.renderer import view_suffix
    from embryosim.renderers.scene.labels import number_tracks

    labels = nuclei[f"label{view_suffix(view)}"].to_numpy()
    numbers, lineage = number_tracks(nuclei, labels > 0)
    named = np.zeros(len(lineage) + 1, np.int64)
    named[numbers] = labels
    return pd.DataFrame({"parent": named[lineage["parent"]]}, named[lineage.index])


def add_images(source: Source, images: Any) -> None:
    """Give the truth the images that its pictures are cut from."""
    is_path = isinstance(images, str | PathLike)
    frames = frames_at(Path(images)) if is_path else open_source(images, "the images").labels
    source.images = paired(source.labels, frames, "the images") if source.labels else frames
