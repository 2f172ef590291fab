"""A lazy array over a file that stores each plane or volume by itself."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np


@dataclass(frozen=True)
class BlockArray:
    """Takes an integer or a slice for each axis, and reads only the blocks that these touch."""

    shape: tuple[int, ...]
    dtype: np.dtype
    outer: int
    """How many of the first axes choose a block."""
    read: Callable[[tuple[int, ...], tuple[slice, ...]], np.ndarray]
    """Takes a block's index and a rising slice for each of its own axes."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: tuple[int | slice, ...]) -> np.ndarray:
        picked = [range(length)[part] for length, part in zip(self.shape, key, strict=True)]
        spans = [span if isinstance(span, range) else range(span, span + 1) for span in picked]
        rising = [span if span.step > 0 else span[::-1] for span in spans]
        box = tuple(slice(span.start, span.stop, span.step) for span in rising[self.outer :])
        array = np.empty([len(span) for span in spans], self.dtype)
        places = np.ndindex(array.shape[: self.outer]) if array.size else ()
        for place, block in zip(places, product(*rising[: self.outer]), strict=False):
            array[place] = self.read(block, box)
        steps = [np.sign(span.step) if isinstance(span, range) else None for span in picked]
        return array[tuple(slice(None, None, step) if step else 0 for step in steps)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[(slice(None),) * self.ndim], dtype)
