"""Run a compiled kernel over rows on every core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

ROWS_AT_ONCE = 256


def in_threads(
    kernel: Callable[..., None], shared: Sequence[object], columns: Sequence[np.ndarray]
) -> None:
    """Call `kernel(*shared, *columns)` on pieces of the columns, which it may write to."""

    def run(start: int) -> None:
        kernel(*shared, *(column[start : start + ROWS_AT_ONCE] for column in columns))

    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        list(pool.map(run, range(0, len(columns[0]), ROWS_AT_ONCE)))
