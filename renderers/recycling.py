"""Large arrays whose memory is used again, as fresh pages cost up to a third of a block's time."""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

_SMALLEST, _LARGEST = 2**20, 2**27
"""Bytes. Other arrays are NumPy's own."""
_CACHE_LINE = 64
_spare: deque[memoryview] = deque(maxlen=10)


def recycled(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Like `np.empty`. The memory is spare again once the array and all its views are gone."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not _SMALLEST <= size <= _LARGEST:
        return np.empty(shape, dtype)
    memory = _memory(size)
    owner: np.ndarray = np.frombuffer(memory, dtype, math.prod(shape))
    weakref.finalize(owner, _spare.append, memory)
    return owner.reshape(shape)


def recycled_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    array = recycled(shape, dtype)
    array.view(np.uint8).fill(0)
    return array


def _memory(size: int) -> memoryview:
    with suppress(IndexError):  # another thread has taken the last
        for _ in range(len(_spare)):
            memory = _spare.popleft()
            if size <= len(memory) <= 1.5 * size:
                return memory
            _spare.append(memory)
    fresh = np.empty(size + _CACHE_LINE, np.uint8)
    return fresh[-fresh.ctypes.data % _CACHE_LINE :].data
