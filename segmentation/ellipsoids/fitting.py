"""Pull ellipsoids onto the edges around them.

Each ray from the centre finds the steepest fall near the rim. In the frame in which the ellipsoid
is the unit ball, moving it by `d` and stretching it by `I + S` moves the rim along `u` by
`u·d + u·Su`. A robust regression of the edges on that gives the next ellipsoid.
"""

from functools import cache

import numpy as np

from embryosim.agents.support.kernels import fast
from embryosim.agents.support.threads import in_threads
from embryosim.segmentation.ellipsoids.rays import (
    RAYS,
    edge_prior,
    falls_at,
    find_edges,
    in_view,
    placed,
)
from embryosim.segmentation.geometry import directions, equivalent_radii
from embryosim.segmentation.scheduler import Rows
from embryosim.segmentation.volume import Volume

SEARCH = 0.3
"""How far from the rim edges are looked for, in radii."""
OUTLIER = 0.1
"""An edge this many radii off the regression counts half."""
DAMPING = 0.02
"""Keeps the ellipsoid where it is wherever the image says nothing, as beyond its border."""
LONGEST_MOVE, SETTLED = 0.4, 0.02
"""The most that one iteration moves or stretches, and the least that is worth another."""
ITERATIONS = 8


def fit_ellipsoids(grid: Volume, centers: np.ndarray, axes: np.ndarray) -> Rows:
    """Return the `center`, `axes` and `radius` that each start converges to."""
    centers, axes = grid.in_voxels(centers, axes)
    shared = grid.values, edge_prior(SEARCH), *_regression(grid.ndim)
    in_threads(_fit, shared, (centers, axes))
    axes *= grid.spacing[:, None]
    return {
        "center": centers * grid.spacing + grid.origin,
        "axes": axes,
        "radius": equivalent_radii(axes, grid.ndim),
    }


@cache
def _regression(ndim: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rays, each term's value on each ray, and each term's matrix [S | d]."""
    spatial = range(3 - ndim, 3)
    terms = [(i, 3) for i in spatial] + [(i, j) for i in spatial for j in spatial if i <= j]
    moves = np.zeros((len(terms), 3, 4))
    for move, (i, j) in zip(moves, terms, strict=True):
        if j in (i, 3):
            move[i, j] = 1
        else:
            move[i, j] = move[j, i] = 0.5**0.5
    rays = directions(ndim, RAYS[ndim])
    basis = np.einsum("ki,tij,kj->tk", rays, moves, np.column_stack([rays, np.ones(len(rays))]))
    return rays.T.copy(), np.ascontiguousarray(basis), moves


@fast
def _fit(
    values: np.ndarray,
    prior: np.ndarray,
    rays: np.ndarray,
    basis: np.ndarray,
    moves: np.ndarray,
    centers: np.ndarray,
    all_axes: np.ndarray,
) -> None:
    terms, count = basis.shape
    trust = np.zeros(count)
    system, change, weights = np.zeros((terms, terms + 1)), np.zeros(terms), np.zeros(count)
    for row in range(len(centers)):
        center, axes = centers[row], all_axes[row]
        for _ in range(ITERATIONS):
            edges, offsets, falls = find_edges(values, center, placed(center, axes, rays), prior)
            along, steepest = falls_at(values, axes, edges, rays)
            total, seen = 0.0, 0
            for k in range(count):
                offsets[k], trust[k] = offsets[k] - 1, 0.0
                if falls[k] > 0 and in_view(values, edges, k):
                    trust[k] = (along[k] / steepest[k]) ** 4
                    total, seen = total + falls[k], seen + 1
            if seen < 5:
                break
            for k in range(count):
                trust[k] *= min(falls[k] * seen / total, 1.0)
            largest = _regress(basis, offsets, trust, system, weights, change)
            _move(center, axes, moves, change, LONGEST_MOVE / max(largest, LONGEST_MOVE))
            if largest < SETTLED:
                break


@fast
def _regress(
    basis: np.ndarray,
    offsets: np.ndarray,
    trust: np.ndarray,
    system: np.ndarray,
    weights: np.ndarray,
    change: np.ndarray,
) -> float:
    """Fill `change` by reweighted least squares with Cauchy's loss, and return its largest term."""
    terms, count = basis.shape
    change[:] = 0
    for scale in (SEARCH, OUTLIER, OUTLIER):
        for k in range(count):
            weights[k] = offsets[k]
        for a in range(terms):
            for k in range(count):
                weights[k] -= basis[a, k] * change[a]
        for k in range(count):
            weights[k] = trust[k] / (1 + (weights[k] / scale) ** 2)
        for a in range(terms):
            for b in range(a + 1):
                total = DAMPING * count / terms if a == b else 0.0
                for k in range(count):
                    total += weights[k] * basis[a, k] * basis[b, k]
                system[a, b] = system[b, a] = total
            total = 0.0
            for k in range(count):
                total += weights[k] * basis[a, k] * offsets[k]
            system[a, terms] = total
        for pivot in range(terms):
            for a in range(terms):
                factor = system[a, pivot] / system[pivot, pivot] if a != pivot else 0.0
                for b in range(pivot, terms + 1):
                    system[a, b] -= factor * system[pivot, b]
        largest = 0.0
        for a in range(terms):
            change[a] = system[a, terms] / system[a, a]
            largest = max(largest, abs(change[a]))
    return largest


@fast
def _move(
    center: np.ndarray, axes: np.ndarray, moves: np.ndarray, change: np.ndarray, share: float
) -> None:
    for i in range(3):
        z, y, x = axes[i, 0], axes[i, 1], axes[i, 2]
        for term in range(len(change)):
            for j in range(4):
                step = z * moves[term, 0, j] + y * moves[term, 1, j] + x * moves[term, 2, j]
                if j == 3:
                    center[i] += share * change[term] * step
                else:
                    axes[i, j] += share * change[term] * step
