"""Open whatever is given as the truth or as a result."""

import filecmp
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from embryosim.agents.support.guards import is_zarr, reading, visible_files
from embryosim.agents.support.images.frames import ImageFrame, array_frames, list_frames
from embryosim.agents.support.images.listing import has_labels, image_files
from embryosim.agents.support.images.opening import FORMATS, UNREAD_SUFFIXES, is_image_file
from embryosim.experiments.evaluation.sides import Outlines, Side
from embryosim.experiments.evaluation.simulations import (
    SimulatedView,
    Simulation,
    is_dataset,
    name_of,
    simulation_at,
)
from embryosim.experiments.generation.dataset import TABLE, Dataset, sequence_name, view_number
from embryosim.models.tracks.formats.ctc import LIST_NAMES, read_track_list
from embryosim.models.tracks.tracks import Tracks

_IN_DATASET = re.compile(
    r"\.|nuclei\.parquet|config\.toml|(?P<view>\d\d|FUSED)(_tracks\.\w+|\.ome\.zarr(/labels(/nuclei)?)?"
    r"|_GT(/SEG|/TRA(/man_track\.txt)?)?)?"
)
_OUTLINE_NAME = re.compile(r"man_seg_?(\d+)(?:_(\d+))?\.tiff?", re.IGNORECASE)
_ARRAY_SUFFIXES = (".npy", ".npz")


def open_side(
    given: Any,
    name: str,
    *,
    view: int | None = None,
    whole: bool = True,
    axes: str | None = None,
    channel: int | None = None,
) -> Side:
    """Open a path, a dataset, a benchmark, tracks, one label image or a sequence of them.

    Unless the `whole` dataset is wanted, a file of tracks that lies in one stands for itself.
    """
    if isinstance(given, Side):
        return given
    if isinstance(given, pd.DataFrame | Tracks):
        return Side(name=name, points=given)
    if isinstance(given, str | PathLike):
        path = Path(given).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"{path}: no such file or folder")
        return _open_part_of_dataset(path, view, whole) or _open_files(path, view, axes, channel)
    if simulation := simulation_at(given):
        return open_view(simulation, view, name_of(simulation))
    return Side(name=name, labels=_checked(open_frames(given, name, axes=axes)))


def open_view(simulation: Simulation, number: int | None, name: str) -> Side:
    """Open one view of a simulation, by default the first, or its fused grid."""
    view = SimulatedView(simulation, number or 0)
    side = Side(name=name, view=view, voxel_size=view.voxel_size, images=view.images())
    side.labels, side.track_list = view.labels()
    if number is None and (count := len(simulation.affines)) > 1:
        side.notes = [f"The truth is view 01 of {count}; --view chooses another."]
    return side


def open_frames(given: Any, name: str, **options: Any) -> list[ImageFrame]:
    """Open a path, one 2D or 3D array or a sequence of them. `options` go to `list_frames`."""
    if isinstance(given, str | PathLike):
        return list_frames(Path(given).expanduser(), **options)
    if not isinstance(given, Sequence) and not hasattr(given, "shape"):
        raise ValueError(f"{name} must be labels, tracks or a path, not {type(given).__name__}")
    movie = getattr(given, "ndim", 4) > 3 or (options.get("axes") or "").upper() == "TYX"
    if movie and not len(given):
        raise ValueError(f"{name} has no frames")
    return array_frames(given if movie else [given], name)


def _checked(frames: Sequence[ImageFrame], *, split: bool = True) -> list[ImageFrame]:
    """Return frames that refuse to be read unless they are labels."""
    return [replace(frame, read=partial(frame.read_labels, split=split)) for frame in frames]


def _open_part_of_dataset(path: Path, view: int | None, whole: bool) -> Side | None:
    full = path.resolve()
    for folder in (full, *full.parents[:3]):
        inside = _IN_DATASET.fullmatch(full.relative_to(folder).as_posix())
        if not inside or not is_dataset(folder):
            continue
        named = view_number(inside["view"]) if inside["view"] else None
        if None not in (view, named) and view != named:
            raise ValueError(f"{path} is of view {inside['view']}, not {sequence_name(view or 0)}")
        if not whole and full.name == inside["view"]:
            raise ValueError(f"{path} holds the dataset's images, not labels or tracks")
        if whole or not (full.name == TABLE or "_tracks." in full.name):
            return open_view(Dataset(folder), view if named is None else named, str(path))
        return Side(name=str(path), points=path, coordinates="table" if named is None else "image")
    return None


def _open_files(path: Path, view: int | None, axes: str | None, channel: int | None) -> Side:
    """Open labels or tracks that are no part of a generated dataset."""
    full = path.resolve()
    if full.is_file() and full.name.lower() in LIST_NAMES[:2]:
        full = full.parent
    if full.name in ("TRA", "SEG"):
        full = full.parent
    for folder in (full, full / f"{sequence_name(view or 0)}_GT"):
        if (folder / "TRA").is_dir() or (folder / "SEG").is_dir():
            return _open_challenge(folder, str(path), axes, channel)
    return _open_plain(full, str(path), axes, channel)


def _open_plain(path: Path, name: str, axes: str | None, channel: int | None) -> Side:
    if not _holds_images(path, name):
        return Side(name=name, points=path)
    side = Side(name=name, labels=list_frames(path, labels=True, axes=axes))
    if lists := [path / list_name for list_name in LIST_NAMES if (path / list_name).is_file()]:
        side.track_list = read_track_list(lists[0])
    side.labels = _checked(side.labels, split=not lists)  # a listed label is one track
    files = image_files(path) if path.is_dir() else []  # a quick test spares opening them again
    if (len(files) > len(side.labels) or any(map(is_zarr, files))) and has_labels(path):
        side.images = list_frames(path, axes=axes, channel=channel)
    return side


def _holds_images(path: Path, name: str) -> bool:
    """Tell images, even in a format that is not read, from what may be tracks."""
    if is_zarr(path):
        import zarr

        with reading(path):
            return "geff" not in zarr.open(path, mode="r").attrs
    files = visible_files(path) if path.is_dir() else [path]
    if any(is_image_file(file) or file.name.lower().endswith(UNREAD_SUFFIXES) for file in files):
        return True
    if arrays := [file.name for file in files if file.suffix.lower() in _ARRAY_SUFFIXES]:
        raise ValueError(f"{arrays[0]} is a NumPy array: save the labels as a {FORMATS} image")
    if not files:
        raise ValueError(f"{name} is empty")
    return any(file.is_dir() and image_files(file) for file in files)


def _open_challenge(folder: Path, name: str, axes: str | None, channel: int | None) -> Side:
    """Open a folder such as 01_GT, with TRA or SEG in it, and the images in 01 beside it."""
    tra, seg = folder / "TRA", folder / "SEG"
    side = _open_plain(tra, name, axes, channel) if tra.is_dir() else Side(name=name)
    outlines = _outlines(seg) if seg.is_dir() and image_files(seg) else []
    if not outlines and not side.labels:
        return _open_plain(seg if seg.is_dir() else tra, name, axes, None)
    are_copies = len(outlines) == len(side.labels) and all(
        a.image and b.image and filecmp.cmp(a.image.path, b.image.path, shallow=False)
        for (a, _), b in zip(outlines, side.labels, strict=True)
    )
    side.outlines = () if are_copies else outlines
    sequence = folder.with_name(folder.name.rpartition("_")[0] or folder.name)
    if sequence != folder and sequence.is_dir() and image_files(sequence):
        side.images = list_frames(sequence, axes=axes, channel=channel)
    return side


def _outlines(folder: Path) -> list[Outlines]:
    outlines = []
    for frame in _checked(list_frames(folder, labels=True)):
        if match := _OUTLINE_NAME.fullmatch(frame.name):
            t, z = int(match[1]), int(match[2]) if match[2] else None
            outlines.append(Outlines(replace(frame, number=t, key=f"man_seg{t}"), z))
    return sorted(outlines, key=lambda part: part.frame.number or 0)
