"""How far apart nuclei lie, measured on an even sample."""

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.support.sampling import evenly
from embryosim.models.rules.neighbours import quick_tree

SAMPLED_POINTS = 1000


def median_spacing(points: np.ndarray, *, sample: int = SAMPLED_POINTS) -> float:
    """Return the median distance to the nearest other point; NaN if there is none."""
    tree = quick_tree(points)
    distances = tree.query(points[evenly(len(points), sample)], [2])[0]
    distances = distances[(distances > 0) & np.isfinite(distances)]
    return float(np.median(distances)) if len(distances) else np.nan


def neighbour_distances(points: np.ndarray) -> np.ndarray:
    """Return the mean distance to the three nearest others, for a sample of the `points`.

    Unlike the nearest alone, it tells the density of scattered points as well as of packed ones.
    """
    if len(points) < 2:
        return np.empty(0)
    ranks = list(range(2, min(len(points), 4) + 1))
    distances = KDTree(points).query(points[evenly(len(points), SAMPLED_POINTS)], ranks)[0]
    return distances.mean(axis=1)
