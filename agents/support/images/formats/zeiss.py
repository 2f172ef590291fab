"""Zeiss CZI. Each scene, view or illumination is an image, and its tiles lie where it puts them."""

import math
import threading
import weakref
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import czifile
import imagecodecs
import numpy as np
from defusedxml import ElementTree

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.formats.blocks import BlockArray
from embryosim.agents.support.images.stored import StoredArray

_IS_OLD = not hasattr(czifile, "CziImage")
"""Python 3.11 has only czifile 2019, which names things differently and predates Zstandard."""
_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_NAMES = {"S": "scene", "V": "view", "I": "illumination", "R": "rotation", "H": "phase"}


@dataclass(frozen=True)
class _Tile:
    """A part of one plane, at full resolution."""

    entry: Any
    start: dict[str, int]
    """Along each of the file's dimensions."""
    shape: tuple[int, ...]
    """y, x and colour samples."""
    dtype: np.dtype


def open_arrays(path: Path) -> list[StoredArray]:
    """Open each combination of the dimensions other than time, channel and space."""
    with czifile.CziFile(str(path)) as czi:
        entries, sizes = czi.subblock_directory, _voxel_sizes(czi.metadata())
    if any(entry.file_part for entry in entries):
        raise ValueError("a CZI that is split into several files cannot be read; save it as one")
    images = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.mosaic_index or 0):
        if entry.shape == entry.stored_shape:  # the others are a pyramid's coarser levels
            tile = _tile(entry)
            apart = sorted((axis, at) for axis, at in tile.start.items() if axis not in "TCZYX")
            images[tuple(apart)].append(tile)
    if not images:
        raise ValueError("it holds no image at full resolution; process it in ZEN first")
    shared = set.intersection(*map(set, images))
    arrays = []
    for key in sorted(images):
        words = [f"{_NAMES.get(axis, axis)}{at}" for axis, at in key if (axis, at) not in shared]
        arrays.append(_image(path, images[key], sizes, "_".join(words)))
    return arrays


def _tile(entry: Any) -> _Tile:
    axes = (entry.axes if _IS_OLD else entry.dims)[:-1]
    start, lengths = (
        dict(zip(axes, values, strict=False)) for values in (entry.start, entry.shape)
    )
    if not _IS_OLD:
        start["S"] = entry.scene_index
    shape = (lengths.pop("Y"), lengths.pop("X"), entry.shape[-1])
    if math.prod(lengths.values()) > 1:
        raise ValueError("it holds line scans or spectra, not planes")
    dtype = np.dtype(entry.dtype).base if _IS_OLD else entry.pixel_type.dtype
    return _Tile(entry, dict.fromkeys("TCZ", 0) | start, shape, dtype)


def _voxel_sizes(metadata: str | None) -> dict[str, float]:
    if not metadata:
        return {}
    distances = ElementTree.fromstring(metadata).iterfind("Metadata/Scaling/Items/Distance")
    return {item.get("Id"): float(item.findtext("Value") or 0) * 1e6 for item in distances}


def _image(path: Path, tiles: list[_Tile], sizes: dict[str, float], name: str) -> StoredArray:
    starts = np.array([[tile.start[axis] for axis in "TCZYX"] for tile in tiles], np.int64)
    starts -= starts.min(axis=0)
    ends = starts + [(1, 1, 1, *tile.shape[:2]) for tile in tiles]
    shape = (*ends.max(axis=0).tolist(), max(tile.shape[2] for tile in tiles))
    check_limit(math.prod(shape[3:]), MAX_VOXELS_AT_ONCE, "pixels in one plane")
    dtype = np.result_type(*{tile.dtype for tile in tiles})
    planes = defaultdict(list)
    for tile, (t, c, z, y, x) in zip(tiles, starts.tolist(), strict=True):
        planes[t, c, z].append((tile, y, x))
    notes = ("Its tiles lie where the file puts them, unstitched, with 0 in any gap.",)
    load = partial(_load, path, dict(planes), shape, dtype)
    return StoredArray(
        load, shape, dtype, "TCZYXS", sizes, name=name, notes=notes * (len(tiles) > len(planes))
    )


def _load(path: Path, planes: dict, shape: tuple[int, ...], dtype: np.dtype) -> BlockArray:
    czi, lock = czifile.CziFile(str(path)), threading.Lock()

    def read(index: tuple[int, ...], box: tuple[slice, ...]) -> np.ndarray:
        if index not in planes:
            raise ValueError("time point {}, channel {}, slice {} was not recorded".format(*index))
        plane = np.zeros(shape[3:], dtype)
        for tile, y, x in planes[index]:
            with lock:
                plane[y : y + tile.shape[0], x : x + tile.shape[1]] = _pixels(czi, tile)
        return plane[box]

    array = BlockArray(shape, dtype, 3, read)
    weakref.finalize(array, czi.close)
    return array


def _pixels(czi: Any, tile: _Tile) -> np.ndarray:
    if not _IS_OLD:
        return tile.entry.read_segment_data(czi).data().reshape(tile.shape)
    tile.entry._fh = czi._fh  # the entry was listed through a handle that is closed now
    block = tile.entry.data_segment()
    if block.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return block.data().reshape(tile.shape)
    raw = block.data(raw=True)
    header = raw[: raw[0]] if block.compression == _ZSTD_WITH_HEADER else b""
    data = np.frombuffer(imagecodecs.zstd_decode(raw[len(header) :]), np.uint8)
    if header[1:] == b"\1\1":  # all low bytes come before all high bytes
        data = data.reshape(2, -1).T.ravel()
    return data.view(tile.dtype).reshape(tile.shape)[..., ::-1]  # colours are stored as BGR
