"""Read images as time points of one channel, with axes z, y, x."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.guards import (
    MAX_FRAMES,
    MAX_VOXELS,
    check_limit,
    is_zarr,
    reading,
    visible_files,
)
from embryosim.agents.support.images.sources import (
    IN_MEMORY_BYTES,
    Source,
    png_source,
    tiff_source,
    zarr_source,
)

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".lsm")


@dataclass(frozen=True)
class Image:
    """One channel of an image file."""

    frames: Sequence[Any]
    """A 2D or 3D array for each time point. Those of a large file are `LazyFrame`s."""
    spacing: tuple[float, ...] | None
    """The voxel's size in µm along each axis of a frame, or None if the file states none."""
    notes: tuple[str, ...] = ()
    """What the reader had to assume."""


class LazyFrame:
    """A frame on disk. Integers and slices, or `np.asarray`, give NumPy arrays."""

    def __init__(self, path: Path, source: Source, fixed: dict[str, int]) -> None:
        self._path, self._source, self._fixed = path, source, fixed
        self.axes = [axis for axis in "ZYX" if axis in source.axes and axis not in fixed]
        self.shape = tuple(source.array.shape[source.axes.index(axis)] for axis in self.axes)
        self.dtype = np.dtype(source.array.dtype).newbyteorder("=")
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        np.broadcast_to(0, self.shape)[key]  # raises NumPy's own errors
        parts = list(key) if isinstance(key, tuple) else [key]
        at = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
        before, after = parts[:at], parts[at + 1 :]
        parts = before + [slice(None)] * (self.ndim - len(before) - len(after)) + after
        chosen = self._fixed | dict(zip(self.axes, parts, strict=True))
        with reading(self._path):
            block = self._source.array[tuple(chosen.get(axis, 0) for axis in self._source.axes)]
        kept = [axis for axis in self._source.axes if isinstance(chosen.get(axis), slice)]
        block = np.transpose(block, [kept.index(axis) for axis in self.axes if axis in kept])
        return np.require(block, self.dtype, ["C", "W", "E"])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def read_image(path: str | PathLike[str], *, channel: int | None = None) -> Image:
    """Read a TIFF, a PNG or an OME-Zarr image or label image.

    `channel` counts from 0. It may be left out if the channels are all alike or only one is used.
    """
    path = Path(path)
    path.stat()
    with reading(path):
        source = _open(path, has_channels=channel is not None)
        if source.array.dtype.kind not in "buif":
            raise ValueError(f"values of type {source.array.dtype} are no intensities")
        if 0 in source.array.shape or source.array.ndim < 2:
            raise ValueError(f"an array of shape {source.array.shape} is no image")
        _name_axes(source)
        lengths = dict(zip(source.axes, source.array.shape, strict=True))
        check_limit(lengths.get("T", 1), MAX_FRAMES, "time points")
        check_limit(math.prod(lengths.get(axis, 1) for axis in "ZYX"), MAX_VOXELS, "voxels")
        small = math.prod(source.array.shape) * source.array.dtype.itemsize <= IN_MEMORY_BYTES
        if small:
            source.array = np.asarray(source.array)
        fixed = _choose_channel(source, channel) | ({"Z": 0} if lengths.get("Z") == 1 else {})
    frames = [LazyFrame(path, source, fixed | {"T": t}) for t in range(lengths.get("T", 1))]
    sizes = tuple(source.sizes.get(axis, 0.0) for axis in frames[0].axes)
    stated = [0 < size < math.inf for size in sizes]
    if any(stated) and not all(stated):
        source.notes.append("The file gives the voxel size along some axes only; none was used.")
    return Image(
        [frame[...] for frame in frames] if small else frames,
        sizes if all(stated) else None,
        tuple(source.notes),
    )


def image_files(folder: str | PathLike[str]) -> list[Path]:
    """Return the images in a folder, with t2 before t10. A Zarr store is itself one image."""
    folder = Path(folder)
    if is_zarr(folder):
        return [folder]
    return [
        path
        for path in visible_files(folder)
        if (is_zarr(path) and path.suffix.lower() != ".geff")
        or (path.suffix.lower() in (*TIFF_SUFFIXES, ".png") and path.is_file())
    ]


def _open(path: Path, *, has_channels: bool) -> Source:
    if is_zarr(path):
        return zarr_source(path)
    if path.is_file() and path.suffix.lower() == ".png":
        return png_source(path)
    if path.is_file() and path.suffix.lower() in TIFF_SUFFIXES:
        return tiff_source(path, has_channels=has_channels)
    raise ValueError("not a TIFF, a PNG or an OME-Zarr image")


def _name_axes(source: Source) -> None:
    """Take the axes that the file leaves unnamed for z and, before that, time."""
    shape = source.array.shape
    axes = [
        axis if length > 1 or axis in "ZYX" else "-"
        for axis, length in zip(source.axes, shape, strict=True)
    ]
    for name in "ZT":
        if "Q" in axes and name not in axes:
            axes[len(axes) - 1 - axes[::-1].index("Q")] = name
            if name == "T":
                source.notes.append(f"The shape {shape} was read as t, z, y, x.")
    named = [axis for axis in axes if axis != "-"]
    if "Q" in named or len(set(named)) < len(named) or not {"Y", "X"} <= set(named):
        raise ValueError(
            f"the file does not say what the axes of its shape {shape} are; "
            "save it as an ImageJ hyperstack or as OME-TIFF"
        )
    source.axes = "".join(axes)


def _choose_channel(source: Source, channel: int | None) -> dict[str, int]:
    if "C" in source.axes and "S" in source.axes:
        raise ValueError("each of its channels is in colour; save one of them in grey")
    name = "C" if "C" in source.axes else "S"
    count = source.array.shape[source.axes.index(name)] if name in source.axes else 1
    if count == 1:
        return {}
    if channel is None and isinstance(source.array, np.ndarray):
        planes = np.moveaxis(source.array, source.axes.index(name), 0)
        if name == "S":
            planes = planes[: 1 if count == 2 else 3]  # without opacity
        used = [i for i, plane in enumerate(planes) if plane.any()] or [0]
        if all(np.array_equal(planes[i], planes[used[0]]) for i in used[1:]):
            channel = used[0]
    if channel is None or not 0 <= channel < count:
        raise ValueError(f"it has {count} channels; choose a channel from 0 to {count - 1}")
    return {name: channel}
