"""The real count of nuclei, without its detection noise."""

import numpy as np
from scipy.ndimage import median_filter

from embryosim.models.guidance.crossings import Crossings
from embryosim.models.guidance.reference import ReferenceTracks

MAX_TOLERANCE = 0.09
LOST_FOR = 4  # frames for which a nucleus that a tracker loses typically stays lost


def count_noise(reference: ReferenceTracks, crossings: Crossings) -> float:
    """Return the proportion of the real count that is probably noise: about 0 in curated tracks.

    Two things betray noise: tracks that break and begin anew, and a count that zigzags. Without
    links, a count that both rises and falls stands in for the first. The nuclei that enter
    and leave the field are no noise.
    """
    counts, total = reference.counts, reference.counts.sum()
    begun = reference.begins.sum() - counts[0] - crossings.entered[-1]
    ended = (reference.successors == 0).sum() - counts[-1] - crossings.left[-1]
    if reference.successors.max() < 2:  # without parents, each division ends a track
        ended = max(ended - max(counts[-1] - counts[0], 0), 0)
    linked = begun < total / 2 - counts[0] / 2
    lost = LOST_FOR * min(begun, ended) / total if linked else _swing(counts)
    change = np.diff(counts - crossings.influx)
    zigzag = np.minimum(abs(change[1:]), abs(change[:-1]))[change[1:] * change[:-1] < 0]
    return float(min(max(lost, LOST_FOR * 2 * zigzag.sum() / total), MAX_TOLERANCE))


def _swing(counts: np.ndarray) -> float:
    """Return half of the largest fall or of the largest rise, whichever is less, in proportion."""
    level = median_filter(counts, 5, mode="nearest")
    return min(1 - (x / np.maximum.accumulate(x)).min() for x in (level, level[::-1])) / 2


def steady_counts(reference: ReferenceTracks, influx: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the counts that change least, `influx` aside, within `tolerance` of the real ones.

    Spikes of one or two frames go first; a count that only rises or only falls has none.
    """
    if tolerance == 0:
        return reference.counts.astype(float)
    level = median_filter((reference.counts - influx).astype(float), 5, mode="nearest")
    slack = tolerance * abs(level + influx)
    steady = taut_string(reference.times.astype(float), level - slack, level + slack)
    return np.maximum(steady + influx, 1)


def taut_string(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the shortest path between `low` and `high`, pinned half way at both ends."""
    low, high = low.copy(), high.copy()
    low[[0, -1]] = high[[0, -1]] = (low[[0, -1]] + high[[0, -1]]) / 2
    knots, heights, ahead = [0], [low[0]], 64
    while (at := knots[-1]) < len(x) - 1:
        view = slice(at + 1, at + 1 + ahead)
        floor, ceiling = ((edge[view] - heights[-1]) / (x[view] - x[at]) for edge in (low, high))
        blocked = np.maximum.accumulate(floor) > np.minimum.accumulate(ceiling)
        if blocked.any():
            first = int(blocked.argmax())
            falls = ceiling[first] < floor[:first].max()
            slopes, edge = (floor, low) if falls else (-ceiling, high)
            knot = at + first - int(slopes[:first][::-1].argmax())
        elif view.stop >= len(x):
            knot, edge = len(x) - 1, low
        else:
            ahead *= 2
            continue
        knots.append(knot)
        heights.append(edge[knot])
        ahead = 64
    return np.interp(x, x[knots], heights)
