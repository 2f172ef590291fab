"""One time point of one channel, read when it is sliced."""

import math
import mmap
from collections.abc import Callable
from typing import Any

import numpy as np

from embryosim.agents.support.guards import reading


class LazyFrame:
    """A frame on disk. Integers and slices, or `np.asarray`, give NumPy arrays."""

    def __init__(
        self,
        source: object,
        array: Any,
        axes: str,
        fixed: dict[int, int],
        to_light: Callable | None,
    ) -> None:
        self._source, self._array, self._fixed, self._to_light = source, array, fixed, to_light
        self._free = [axes.index(axis) for axis in "ZYX" if axis in axes]
        self.shape = tuple(array.shape[i] for i in self._free)
        self.dtype = np.dtype(array.dtype).newbyteorder("=")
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
        chosen = self._fixed | dict(zip(self._free, parts, strict=True))
        index = tuple(chosen.get(i, 0) for i in range(self._array.ndim))
        with reading(self._source):
            block = np.asarray(self._array[index])
        if self._to_light:
            block = np.asarray(self._to_light(block))
        order = np.argsort(np.argsort([i for i in self._free if isinstance(chosen[i], slice)]))
        block = np.require(block.transpose(order), self.dtype, ["C", "W", "E"])
        _release_pages(self._array)
        return block

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def _release_pages(array: Any) -> None:
    """Or all that was ever read of a mapped file counts as memory. Written pages would be lost."""
    is_mapped = isinstance(array, np.memmap) and array.mode == "r"
    if is_mapped and isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)
