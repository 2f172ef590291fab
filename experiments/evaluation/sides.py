"""Open whatever is given as one side of an evaluation: the truth or a result."""

import filecmp
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import is_zarr, reading, visible_files
from embryosim.agents.support.images.frames import ImageFrame, array_frames, list_frames
from embryosim.agents.support.images.listing import has_labels, image_files
from embryosim.agents.support.images.masks import instance_labels
from embryosim.agents.support.images.opening import FORMATS, UNREAD_SUFFIXES, is_image_file
from embryosim.agents.support.images.reading import Image
from embryosim.experiments.evaluation.settings import Coordinates
from embryosim.experiments.generation.dataset import sequence_name
from embryosim.models.tracks.formats.ctc import LIST_NAMES, read_track_list

_OUTLINE_NAME = re.compile(r"man_seg_?(\d+)(?:_(\d+))?\.tiff?", re.IGNORECASE)
_ARRAY_SUFFIXES = (".npy", ".npz")


class Outlines(NamedTuple):
    """A file of the Challenge's SEG folder."""

    frame: ImageFrame
    z: int | None
    """The one slice that it holds, or None for the whole frame."""


@dataclass(kw_only=True, eq=False)
class Side:
    """Label images, point tracks, or a simulation, which has both."""

    name: str
    labels: Sequence[ImageFrame] = ()
    """Frames that are read as instance labels."""
    outlines: Sequence[Outlines] = ()
    """Where these are given, `labels` may be mere markers."""
    track_list: pd.DataFrame | None = None
    """The `parent` of each label, if labels follow nuclei over time."""
    points: Any = None
    """What `read_tracks` reads."""
    coordinates: Coordinates | None = None
    """Of `points`, if it is certain."""
    images: Sequence[ImageFrame] = ()
    table: pd.DataFrame | None = None
    """The simulation's rows of the nuclei in view, with `t` from 0."""
    voxel_size: tuple[float, ...] | None = None
    shape: tuple[int, ...] | None = None
    fused_shape: tuple[int, ...] | None = None
    """Of the fused truth, if the simulation has one."""
    affine: np.ndarray | None = None
    """From the table's µm to voxels."""
    drift: pd.DataFrame | None = None
    """The specimen's offset along z, y, x, by `t` from 0, which adds to the table's µm."""
    frames: range | None = None
    """The table's `t` of each frame."""
    view: int | None = None
    notes: list[str] = field(default_factory=list)


def open_frames(given: Any, name: str, **options: Any) -> list[ImageFrame]:
    """Open a path, one 2D or 3D array or a sequence of them. `options` go to `list_frames`."""
    if isinstance(given, str | PathLike):
        return list_frames(Path(given).expanduser(), **options)
    if not isinstance(given, Sequence) and not hasattr(given, "shape"):
        raise ValueError(f"{name} is a {type(given).__name__}, not labels, tracks or a path")
    movie = getattr(given, "ndim", 4) > 3 or (options.get("axes") or "").upper() == "TYX"
    if movie and not len(given):
        raise ValueError(f"{name} has no frames")
    return array_frames(given if movie else [given], name)


def checked(frames: Sequence[ImageFrame], *, listed: bool = False) -> list[ImageFrame]:
    """Return frames that refuse to be read unless they are labels. A binary mask is split into its
    pieces, unless its label is `listed` as a track."""
    return [
        replace(frame, read=partial(_read_listed, frame) if listed else frame.read_labels)
        for frame in frames
    ]


def _read_listed(frame: ImageFrame) -> Image:
    image = frame.read()
    labels = np.asarray(image.frames[0])
    instance_labels(labels, frame.name)
    return replace(image, frames=[labels])


def open_files(path: Path, *, view: int | None, axes: str | None, channel: int | None) -> Side:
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
    side.labels = checked(side.labels, listed=bool(lists))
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
    if inner := [file.name for file in files if file.is_dir() and image_files(file)]:
        raise ValueError(f"{name} holds no images itself; give a folder in it, such as {inner[0]}")
    if not files:
        raise ValueError(f"{name} is empty")
    return False


def _open_challenge(folder: Path, name: str, axes: str | None, channel: int | None) -> Side:
    """Open a folder such as 01_GT, with TRA or SEG in it."""
    markers = folder / "TRA"
    side = _open_plain(markers, name, axes, channel) if markers.is_dir() else Side(name=name)
    outlines = _outlines(folder / "SEG") if (folder / "SEG").is_dir() else []
    if not outlines and not side.labels:
        return _open_plain(
            folder / "SEG" if (folder / "SEG").is_dir() else markers, name, axes, None
        )
    if len(outlines) != len(side.labels) or not all(
        a.image and b.image and filecmp.cmp(a.image.path, b.image.path, shallow=False)
        for (a, _), b in zip(outlines, side.labels, strict=True)
    ):
        side.outlines = outlines
    sequence = folder.with_name(folder.name.rpartition("_")[0] or folder.name)
    if sequence != folder and sequence.is_dir() and image_files(sequence):
        side.images = list_frames(sequence, axes=axes, channel=channel)
    return side


def _outlines(folder: Path) -> list[Outlines]:
    outlines = []
    for frame in checked(list_frames(folder, labels=True)) if image_files(folder) else ():
        if match := _OUTLINE_NAME.fullmatch(frame.name):
            t, z = int(match[1]), int(match[2]) if match[2] else None
            outlines.append(Outlines(replace(frame, number=t, key=f"man_seg{t}"), z))
    return sorted(outlines, key=lambda part: part.frame.number or 0)
