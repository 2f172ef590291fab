"""What Imaris and BigDataViewer share: an HDF5 dataset for each time point and channel."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (it registers LZ4 and other filters)
import numpy as np

from embryosim.agents.support.images.formats.blocks import BlockArray
from embryosim.agents.support.images.stored import StoredArray


def open_hdf5(path: Path) -> h5py.File:
    path.stat()  # for a plain message if it is missing
    return h5py.File(path, "r", locking="best-effort")


def volume_at(file: Any, name: str) -> Any:
    """Return a dataset, which may lie in a linked file."""
    if (dataset := file.get(name)) is None:
        links = [file.get(name.rsplit("/", up)[0], getlink=True) for up in (2, 1, 0)]
        lost = [link.filename for link in links if hasattr(link, "filename")]
        raise ValueError(f"{lost[0] if lost else name} is missing")
    return dataset


def stacked_volumes(
    path: Path, file: Any, names: list[list[str]], shape: tuple[int, ...], dtype: np.dtype
) -> StoredArray:
    """Describe the volumes `names[t][c]` of that `shape` as one array. All of them must exist."""
    homes = dict.fromkeys(volume_at(file, name).file.filename for row in names for name in row)
    others = [path.parent / home.name for home in map(Path, homes) if not home.samefile(path)]
    shape = (len(names), len(names[0]), *shape)
    load = partial(_load, path, names, shape, dtype)
    return StoredArray(load, shape, dtype, "TCZYX", files=(path, *others))


def _load(
    path: Path, names: list[list[str]], shape: tuple[int, ...], dtype: np.dtype
) -> BlockArray:
    file = open_hdf5(path)

    def read(index: tuple[int, ...], box: tuple[slice, ...]) -> np.ndarray:
        return volume_at(file, names[index[0]][index[1]])[box].astype(dtype, copy=False)

    return BlockArray(shape, dtype, 2, read)
