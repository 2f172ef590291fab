"""Run a kernel on every core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import numpy as np

ROWS_AT_ONCE = 128
VOXELS_AT_ONCE = 2**19
_Result = TypeVar("_Result")


def in_threads(
    job: Callable[..., None],
    shared: Sequence[object],
    columns: Sequence[np.ndarray],
    rows: int = ROWS_AT_ONCE,
) -> None:
    """Call `job(*shared, *columns)` on pieces of the columns, which it may write to."""

    def run(start: int) -> None:
        job(*shared, *(column[start : start + rows] for column in columns))

    each_in_threads(run, range(0, len(columns[0]), rows))


def each_in_threads(job: Callable[..., _Result], *arguments: Sequence[Any]) -> list[_Result]:
    """Return `job`'s result for each set of the `arguments`, as `map` pairs them."""
    threads = min(numba.config.NUMBA_NUM_THREADS, len(arguments[0]))  # type: ignore[attr-defined]
    if threads < 2:
        return list(map(job, *arguments))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(job, *arguments))


def in_slabs(job: Callable[..., None], shared: Sequence[object], *volumes: np.ndarray) -> None:
    """Call `job(*shared, planes, *volumes)` on a few planes of the volumes, with their indices."""
    depth, height, width = volumes[0].shape
    in_threads(job, shared, (np.arange(depth), *volumes), 1 + VOXELS_AT_ONCE // (height * width))
