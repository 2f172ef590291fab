"""Searches among points, on a grid of cells, in time that grows with the number of points.

SciPy's k-d tree takes several times as long; see `tests/benchmarks/dynamics.py libraries`.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.sampling import evenly

MAX_PAIRS = 200_000_000
_MANY = 1000  # places from which the grid finds the nearest points faster than the tree
_CROWD = 256  # points around a place, beyond which the tree is faster again
_SIDE = 1 << 16  # cells along each axis: NumPy sorts 16 bits at a time in linear time
_RUNS = tuple(_SIDE * (_SIDE * z + y) for z in (-1, 0, 1) for y in (-1, 0, 1))
"""The 27 cells around a cell lie in nine runs along x. This far from its number are theirs."""


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Return the length of each vector along the last axis."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the distance within each of (m, 2) pairs of rows."""
    return lengths(points.take(pairs[:, 0], axis=0) - points.take(pairs[:, 1], axis=0))


def quick_tree(points: np.ndarray) -> KDTree:
    """Return a search tree that is quick to build, for points that are searched once or twice."""
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def nearest(tree: KDTree, places: np.ndarray, count: int) -> np.ndarray:
    """Return the rows of up to `count` points of the tree for each of `places`, nearest first.

    Of many places, the grid settles those whose points lie within the usual reach.
    """
    ranks = np.arange(min(count, tree.n)) + 1
    rows = np.full((len(places), len(ranks)), -1)
    if len(places) > _MANY and count < _CROWD / 8:
        furthest = tree.query(places[evenly(len(places), 200)], ranks[-1:])[0]
        reach = np.quantile(furthest, 0.98) or 1.0
        grids = (_grid(points, tree.mins, reach) for points in (tree.data, places))
        _rank_nearest(*grids, reach**2, rows)
    unsettled = np.unique(np.flatnonzero(rows < 0) // len(ranks))
    rows[unsettled] = tree.query(places[unsettled], ranks)[1]
    return rows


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


class _Grid(NamedTuple):
    """Points in the order of their cells, with the cells' numbers and the rows that they had."""

    points: np.ndarray
    cells: np.ndarray
    rows: np.ndarray


def _grid(points: np.ndarray, corner: np.ndarray, side: float) -> _Grid:
    cells = _cell_numbers(np.ascontiguousarray(points), corner, float(side))
    rows = np.lexsort([(cells >> bits).astype(np.uint16) for bits in (0, 16, 32)])
    return _Grid(points.take(rows, axis=0), cells[rows], rows)


@kernel
def _cell_numbers(points: np.ndarray, corner: np.ndarray, side: float) -> np.ndarray:
    cells = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        for axis in range(3):
            place = min(max((points[i, axis] - corner[axis]) / side, 0), _SIDE - 3)
            cells[i] = cells[i] * _SIDE + int(place) + 1
    return cells


def _search(points: np.ndarray, reach: float, room: int) -> tuple[np.ndarray, np.ndarray]:
    counts, pairs = np.zeros(len(points), np.int32), np.empty((room, 2), np.int32)
    if len(points) > 1:
        grid = _grid(points, np.array([axis.min() for axis in points.T]), reach)
        counts[grid.rows] = _sweep(grid, float(reach) ** 2, pairs)
    return counts, pairs


@kernel
def _sweep(grid: _Grid, squared_reach: float, pairs: np.ndarray) -> np.ndarray:
    """Count each point's neighbours, and list the pairs while there is room for them."""
    points, cells, rows = grid
    n, found, counts = len(cells), 0, np.zeros(len(cells), np.int32)
    for run in _RUNS[4:]:  # the other half meets the same pairs from their other end
        start = stop = 0
        for i in range(n):
            while start < n and (start <= i or cells[start] < cells[i] + run - 1):
                start += 1
            while stop < n and cells[stop] <= cells[i] + run + 1:
                stop += 1
            z, y, x = points[i, 0], points[i, 1], points[i, 2]
            total = 0
            for j in range(np.uint64(start), np.uint64(stop)):  # unsigned indices are faster
                a, b, c = points[j, 0] - z, points[j, 1] - y, points[j, 2] - x
                near = a * a + b * b + c * c <= squared_reach
                counts[j] += near
                total += near
                if found < len(pairs):
                    pairs[found, 0], pairs[found, 1] = rows[i], rows[j]
                    found += near
            counts[i] += total
    return counts


@kernel
def _rank_nearest(grid: _Grid, asked: _Grid, squared_reach: float, result: np.ndarray) -> None:
    """Fill in each place's nearest points within reach. Ties and crowds leave gaps."""
    points, cells, rows = grid
    starts, stops = np.zeros(len(_RUNS), np.int64), np.zeros(len(_RUNS), np.int64)
    squares, found, ranked = np.empty(_CROWD), np.empty(_CROWD, np.int64), np.full(_CROWD, -1)
    for i, cell in enumerate(asked.cells):
        z, y, x = asked.points[i, 0], asked.points[i, 1], asked.points[i, 2]
        size = 0
        for r, run in enumerate(_RUNS):
            start, stop = starts[r], stops[r]
            while start < len(cells) and cells[start] < cell + run - 1:
                start += 1
            while stop < len(cells) and cells[stop] <= cell + run + 1:
                stop += 1
            starts[r], stops[r] = start, stop
            if size + stop - start > _CROWD:
                size = 0
                break
            for j in range(np.uint64(start), np.uint64(stop)):
                a, b, c = points[j, 0] - z, points[j, 1] - y, points[j, 2] - x
                squares[size] = squared = a * a + b * b + c * c
                found[size] = rows[j]
                size += squared <= squared_reach
        for one in range(size):  # counting the nearer ones is faster than sorting so few
            rank = 0
            for other in range(size):
                rank += squares[other] < squares[one]
            ranked[rank] = found[one]
        for rank in range(result.shape[1]):
            result[asked.rows[i], rank], ranked[rank] = ranked[rank], -1
