"""All pairs of points within a fixed reach, in time that grows with the number of points.

SciPy's k-d tree takes several times as long; see `tests/benchmarks/dynamics.py libraries`.
"""

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.support.kernels import kernel

MAX_PAIRS = 200_000_000
_SIDE = 1 << 20  # cells along each axis, so that a cell's number fits 60 bits


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Return the length of each vector along the last axis."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def capped(vectors: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    """Return (n, 3) vectors, shortened where they are longer than `limit`."""
    return vectors * np.minimum(1, limit / np.maximum(lengths(vectors), 1e-300))[:, None]


def quick_tree(points: np.ndarray) -> KDTree:
    """Return a search tree that is quick to build, for points that are searched once or twice."""
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def spatial_order(points: np.ndarray) -> np.ndarray:
    """Return rows in which near points follow each other, which suits the processor's cache."""
    keys = np.zeros(len(points), np.uint16)
    for axis in points.T:
        cells = (axis - axis.min()) / (np.ptp(axis) or 1) * 39.9
        keys = 40 * keys + cells.astype(np.uint16)
    return np.argsort(keys, kind="stable")


def neighbour_counts(points: np.ndarray, reach: float) -> np.ndarray:
    """Return how many other points lie within `reach` of each of (n, 3) points."""
    return _search(points, reach, 0)[0]


def close_pairs(points: np.ndarray, reach: float) -> np.ndarray:
    """Return the (m, 2) rows of the points that lie within `reach` of each other."""
    counts, pairs = _search(points, reach, 2 * len(points))
    total = int(counts.sum(dtype=np.int64)) // 2
    if total > MAX_PAIRS:
        raise ValueError(f"{total:,} pairs of nuclei lie within {reach:.3g} µm: lower `radius`")
    return pairs[:total] if total <= len(pairs) else _search(points, reach, total)[1]


def _search(points: np.ndarray, reach: float, room: int) -> tuple[np.ndarray, np.ndarray]:
    counts, pairs = np.zeros(len(points), np.int32), np.empty((room, 2), np.int32)
    if len(points) > 1:
        low = np.array([axis.min() for axis in points.T])
        cells = np.minimum((points - low) / reach, _SIDE - 3).astype(np.int64) + 1
        keys = (cells[:, 0] * _SIDE + cells[:, 1]) * _SIDE + cells[:, 2]
        order = np.argsort(keys, kind="stable")
        ordered = np.empty_like(counts)
        _sweep(points.take(order, axis=0), keys[order], order, reach**2, ordered, pairs)
        counts[order] = ordered
    return counts, pairs


@kernel
def _sweep(
    points: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
    squared_reach: float,
    counts: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Count and list pairs among points sorted by cell. Half of the 27 cells lie in five runs."""
    n, found = len(keys), 0
    for i in range(n):
        counts[i] = 0
    for run in (0, _SIDE, _SIDE * (_SIDE - 1), _SIDE * _SIDE, _SIDE * (_SIDE + 1)):
        start = stop = 0
        for i in range(n):
            while start < n and (start <= i or keys[start] < keys[i] + run - 1):
                start += 1
            while stop < n and keys[stop] <= keys[i] + run + 1:
                stop += 1
            z, y, x = points[i, 0], points[i, 1], points[i, 2]
            total = 0
            for j in range(start, stop):
                squared = (
                    (points[j, 0] - z) ** 2 + (points[j, 1] - y) ** 2 + (points[j, 2] - x) ** 2
                )
                near = squared <= squared_reach
                counts[j] += near
                total += near
                if found < len(pairs) and near:
                    pairs[found, 0], pairs[found, 1] = rows[i], rows[j]
                    found += 1
            counts[i] += total
