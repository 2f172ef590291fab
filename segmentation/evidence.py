"""How well an image bears out an ellipsoid, by its own contrast and with no threshold.

Gradients are taken in the frame in which the ellipsoid is the unit ball, and measured against the
mean fall across its own rim. So the result is the same at any size, elongation and brightness.
"""

import numpy as np

from embryosim.segmentation.geometry import ball_points, ball_volume, directions, length, times
from embryosim.segmentation.grid import Grid
from embryosim.segmentation.kernels import fast, in_threads
from embryosim.segmentation.rays import (
    RAYS,
    edge_prior,
    fall_at,
    find_edge,
    in_view,
    quantiles,
    values_around,
)
from embryosim.segmentation.scheduler import Rows

TOLERANCE = 0.15
"""How far an edge may lie from the rim, in radii."""
FULL_FALL = 0.7
"""An edge counts fully from this share of the rim's mean fall."""
CORE = 0.75
"""The part of the radius in which edges speak against a candidate."""
INSIDE, OUTSIDE = 0.65, 1.35
"""Where contrast is measured, in radii."""
CLEAR_SHARE = 0.3
"""The quantile of the surroundings that counts as background; the rest may be neighbours."""


def weigh(grid: Grid, rows: Rows) -> Rows:
    """Add the evidence for each candidate.

    `confidence` is the share of the rim that lies on an outward edge, times the share of the core
    that is free of other edges. `seen` and `rim_seen` are the shares of its body and rim within
    the image, and `volume` that of the body in µm. `inside` and `outside` are intensities.
    """
    ndim, centers, axes = grid.ndim, rows["center"], rows["axes"]
    rays, points = directions(ndim, RAYS[ndim]), ball_points(ndim, 48)
    scores = np.zeros((len(centers), 3))
    in_threads(
        _weigh,
        (grid.values, edge_prior(TOLERANCE), rays, points),
        ((centers - grid.origin) / grid.spacing, axes / grid.spacing[:, None], scores),
    )
    confidence, seen, rim_seen = scores.T
    inside = quantiles(values_around(grid, centers, axes, INSIDE * rays), 0.5)
    outside = quantiles(values_around(grid, centers, axes, OUTSIDE * rays), CLEAR_SHARE)
    return rows | {
        "confidence": confidence * (inside > outside),
        "seen": seen,
        "rim_seen": rim_seen,
        "volume": ball_volume(ndim) * rows["radius"] ** ndim * seen,
        "inside": np.nan_to_num(inside),
        "outside": np.nan_to_num(outside),
    }


@fast
def _weigh(
    values: np.ndarray,
    prior: np.ndarray,
    rays: np.ndarray,
    points: np.ndarray,
    centers: np.ndarray,
    all_axes: np.ndarray,
    scores: np.ndarray,
) -> None:
    agreement, falls = np.zeros(len(rays)), np.zeros(len(rays))
    for row in range(len(centers)):
        z, y, x, axes = centers[row, 0], centers[row, 1], centers[row, 2], all_axes[row]
        count = 0
        for k in range(len(rays)):
            dz, dy, dx = times(axes, rays[k, 0], rays[k, 1], rays[k, 2])
            if in_view(values, z + dz, y + dy, x + dx):
                reach, _ = find_edge(values, (z, y, x), (dz, dy, dx), prior)
                g = fall_at(values, axes, z + reach * dz, y + reach * dy, x + reach * dx)
                falls[count] = max(g[0] * rays[k, 0] + g[1] * rays[k, 1] + g[2] * rays[k, 2], 0.0)
                nearness = np.exp(-0.5 * ((reach - 1) / TOLERANCE) ** 2)
                agreement[count] = nearness * (falls[count] / (length(g) + 1e-30)) ** 4
                count += 1
        if count < len(rays) / 5:
            continue
        typical, rim = falls[:count].mean() + 1e-30, 0.0
        for k in range(count):
            rim += agreement[k] * min(falls[k] / (FULL_FALL * typical), 1.0) / count
        rough, core, seen = 0.0, 0, 0
        for k in range(len(points)):
            u = points[k, 0], points[k, 1], points[k, 2]
            dz, dy, dx = times(axes, *u)
            seen += in_view(values, z + dz, y + dy, x + dx)
            if in_view(values, z + CORE * dz, y + CORE * dy, x + CORE * dx):
                g = fall_at(values, axes, z + CORE * dz, y + CORE * dy, x + CORE * dx)
                outward = max(g[0] * u[0] + g[1] * u[1] + g[2] * u[2], 0.0) / length(u)
                rough += min(np.sqrt(max(length(g) ** 2 - outward**2, 0.0)) / typical, 1.0)
                core += 1
        scores[row, 0] = rim * (1 - rough / max(core, 1))
        scores[row, 1], scores[row, 2] = seen / len(points), count / len(rays)
