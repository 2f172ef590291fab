"""Steps for the real nuclei whose links are missing or false."""

import numpy as np
from scipy.spatial import KDTree

from embryosim.models.guidance.spacing import median_spacing
from embryosim.models.rules.neighbours import lengths, nearest, quick_tree

NEIGHBOURS = 8
LEAP_OVER_USUAL, LEAP_IN_SPACINGS = 8, 3


def without_leaps(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return (n, 3) `steps`, with NaN for those of false links, which would fling nuclei away.

    They depart from the common step by far more than the others do, and by several spacings.
    """
    known = steps[~np.isnan(steps[:, 0])]
    sample = known[:: 1 + len(known) // 1000]
    common = np.median(sample, axis=0)
    departures = lengths(steps - common)
    leaps = departures > LEAP_OVER_USUAL * np.quantile(lengths(sample - common), 0.75)
    if leaps.any():
        leaps &= departures > LEAP_IN_SPACINGS * median_spacing(points, sample=200)
    return np.where(leaps[:, None], np.nan, steps)


def fill_steps(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return (n, 3) `steps`, with each NaN replaced by the mean of the nearest known steps."""
    unknown = np.isnan(steps[:, 0])
    if not unknown.any():
        return steps
    filled = steps.copy()
    filled[unknown] = _mean_near(points[~unknown], steps[~unknown], points[unknown])
    return filled


def estimate_steps(points: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return the (n, 3) steps that carry `points` to the cloud `later`, without any links.

    Mutual nearest neighbours are matched, their steps smoothed into a flow, and the matching
    repeated from where that flow leads.
    """
    tree = KDTree(later)
    guesses = (np.zeros(3), later.mean(axis=0) - points.mean(axis=0))
    sample = points[:: 1 + len(points) // 500]
    drift = min(guesses, key=lambda guess: np.median(tree.query(sample + guess)[0]))
    flow = np.tile(drift, (len(points), 1))
    for _ in range(3):
        moved = points + flow
        match = tree.query(moved)[1]
        mutual = KDTree(moved).query(later[match])[1] == np.arange(len(points))
        steps = later[match] - points
        miss = lengths(steps - flow)
        mutual &= miss <= 4 * np.quantile(miss[mutual], 0.75)
        flow = _mean_near(points[mutual], steps[mutual], points)
    return np.where(mutual[:, None], steps, flow)


def _mean_near(points: np.ndarray, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return values[nearest(quick_tree(points), places, NEIGHBOURS)].mean(axis=1)
