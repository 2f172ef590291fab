"""How well an image bears out an ellipsoid, by its own contrast and with no threshold.

Gradients are taken in the frame in which the ellipsoid is the unit ball, and measured against the
mean fall across its own rim. So the result is the same at any size, elongation and brightness.
"""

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
    quantiles,
    values_around,
)
from embryosim.segmentation.geometry import ball_points, ball_volume, directions
from embryosim.segmentation.scheduler import Rows
from embryosim.segmentation.volume import Volume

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


def weigh(grid: Volume, rows: Rows) -> Rows:
    """Add the evidence for each candidate.

    `confidence` is the share of the rim that lies on an outward edge, times the share of the core
    that is free of other edges. `seen` and `rim_seen` are the shares of its body and rim within
    the image, and `volume` that of the body in µm. `inside` and `outside` are intensities.
    """
    ndim, centers, axes = grid.ndim, rows["center"], rows["axes"]
    rays, points = directions(ndim, RAYS[ndim]), ball_points(ndim, 48)
    outward = points / np.linalg.norm(points, axis=1, keepdims=True)
    scores = np.zeros((len(centers), 3))
    in_threads(
        _weigh,
        (grid.values, edge_prior(TOLERANCE), rays.T.copy(), outward.T.copy(), points.T.copy()),
        (*grid.in_voxels(centers, axes), scores),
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
    outward: np.ndarray,
    points: np.ndarray,
    centers: np.ndarray,
    all_axes: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(len(centers)):
        center, axes = centers[row], all_axes[row]
        ends = placed(center, axes, rays)
        edges, reaches, _ = find_edges(values, center, ends, prior)
        falls, steepest = falls_at(values, axes, edges, rays)
        total, count = 0.0, 0
        for k in range(len(falls)):
            if in_view(values, ends, k):
                total, count = total + falls[k], count + 1
        if count < len(falls) / 5:
            continue
        typical, rim = total / count + 1e-30, 0.0
        for k in range(len(falls)):
            if in_view(values, ends, k):
                nearness = np.exp(-0.5 * ((reaches[k] - 1) / TOLERANCE) ** 2)
                strength = min(falls[k] / (FULL_FALL * typical), 1.0)
                rim += nearness * (falls[k] / steepest[k]) ** 4 * strength / count
        body, core = placed(center, axes, points), placed(center, CORE * axes, points)
        along, steepest = falls_at(values, axes, core, outward)
        rough, read, seen = 0.0, 0, 0
        for k in range(len(along)):
            seen += in_view(values, body, k)
            if in_view(values, core, k):
                rough += min(np.sqrt(max(steepest[k] ** 2 - along[k] ** 2, 0.0)) / typical, 1.0)
                read += 1
        scores[row, 0] = rim * (1 - rough / max(read, 1))
        scores[row, 1], scores[row, 2] = seen / len(along), count / len(falls)
