"""Starts near the last optimum, which random ones seldom hit: halves, and pairs as one."""

import numpy as np

from embryosim.segmentation.geometry import shared_volumes
from embryosim.segmentation.scheduler import Rows, joined, select

TOUCHING = 1.2
"""Ellipsoids touch if they overlap at this many times their size."""


def variations(rows: Rows, chances: np.ndarray, ndim: int, rng: np.random.Generator) -> Rows:
    """Return the `center` and `axes` of starts. Each row is varied with its chance."""
    rows = select(rows, rng.random(len(chances)) < chances)
    first, second, _ = shared_volumes(rows["center"], TOUCHING * rows["axes"], ndim)
    halves = _halves(rows["center"], rows["axes"], ndim, rng)
    return joined([halves, _unions(rows, first, second, ndim)])


def _halves(centers: np.ndarray, axes: np.ndarray, ndim: int, rng: np.random.Generator) -> Rows:
    """Cut each ellipsoid across a random direction, most likely its longest."""
    along = rng.standard_normal((len(axes), 3, 1)) * (np.arange(3) >= 3 - ndim)[:, None]
    along = np.linalg.matrix_power(axes.transpose(0, 2, 1) @ axes, 2) @ along
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    shifts = axes @ along / 2
    halves = axes - shifts @ along.transpose(0, 2, 1)
    return joined([{"center": centers + side * shifts[..., 0], "axes": halves} for side in (-1, 1)])


def _unions(rows: Rows, first: np.ndarray, second: np.ndarray, ndim: int) -> Rows:
    """Return the ellipsoids that have the first and second moments of each pair."""
    sizes, spreads = rows["radius"] ** ndim, rows["axes"] @ rows["axes"].transpose(0, 2, 1)
    share = (sizes[first] / (sizes[first] + sizes[second]))[:, None, None]
    apart = (rows["center"][first] - rows["center"][second])[:, None]
    spread = share * spreads[first] + (1 - share) * spreads[second]
    spread += (ndim + 2) * share * (1 - share) * apart * apart.transpose(0, 2, 1)
    center = rows["center"][second] + (share * apart)[:, 0]
    return {"center": center, "axes": np.linalg.cholesky(spread)}
