"""Who divides. A rule takes the control embryo and Eq. 1's count, and returns rows of it."""

import numpy as np

from embryosim.agents.columns import Arrays
from embryosim.models.rules.control import Control
from embryosim.models.rules.neighbours import neighbour_counts
from embryosim.models.rules.shares import Surroundings

CHANCE = 0.15  # log-normal scatter of the urge to divide, so that seeds give different lineages


def divisions_needed(fraction: float, real_count: float, count: int) -> int:
    """Eq. 1: max(0, p N_embryo − N_sim), to the nearest whole nucleus."""
    return max(0, wanted_count(fraction, real_count) - count)


def wanted_count(fraction: float, real_count: float) -> int:
    """Return p N_embryo to the nearest whole nucleus, and at least one."""
    return max(1, int(fraction * real_count + 0.5))


def density_difference(around: Surroundings, reach: float) -> np.ndarray:
    """Eq. 2: the proportion of real nuclei within `reach` of each, less that of simulated ones."""
    from sklearn.neighbors import KDTree  # slow to import, and the default rule needs none

    real = KDTree(around.real.positions).query_radius(around.positions, reach, count_only=True)
    simulated = neighbour_counts(around.positions, reach)
    return real / len(around.real.positions) - simulated / len(around.positions)


def largest(scores: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Return the rows of the `count` largest scores among those that are `allowed`."""
    rows = np.flatnonzero(allowed)
    if 0 < count < len(rows):  # sorting only the best is faster
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def is_due(nuclei: Arrays) -> np.ndarray:
    """Tell whose cycle has ended."""
    return nuclei["cycle_state"] >= nuclei["cycle_length"] - 1e-6


def by_cycle(nuclei: Control, count: int) -> np.ndarray:
    """Each nucleus divides when its cycle ends, whatever the real count."""
    return np.flatnonzero(is_due(nuclei))


def by_age(nuclei: Control, count: int) -> np.ndarray:
    """The nuclei with the largest cycle state divide."""
    return largest(nuclei["cycle_state"], nuclei["seen"], count)


def by_density(nuclei: Control, count: int) -> np.ndarray:
    """Of the nuclei with s ≥ l_min, those with the largest density difference divide."""
    if not count:
        return np.empty(0, int)
    ripe = nuclei["cycle_state"] >= nuclei.cycle_range[0] - 1e-6
    difference = density_difference(nuclei.surroundings, nuclei.learned.density_radius)
    return largest(difference, ripe & nuclei["seen"], count)


def by_share(nuclei: Control, count: int) -> np.ndarray:
    """The most overloaded divide, the old before the young.

    Nuclei younger than the shortest cycles divide only if the count demands it, oldest first.
    """
    if not count:
        return np.empty(0, int)
    age, (shortest, _) = nuclei["cycle_state"], nuclei.cycle_range
    loads = np.log(np.maximum(nuclei.surroundings.loads, 1e-3))
    urge = loads + np.log(age / nuclei["cycle_length"])
    urge += nuclei.rng.normal(0, CHANCE, len(age))
    scores = np.where(age >= shortest, urge, urge + 100 * (age - shortest) / shortest - 100)
    youngest = shortest if nuclei.settings.cycle_min else max(shortest / 4, 2)
    able = age >= youngest - 1e-6
    if nuclei.settings.cycle_min is None:
        able |= nuclei["parent_track_id"] == 0  # their age is only a guess
    return largest(scores, able & nuclei["seen"], count)


RULES = {"cycle": by_cycle, "oldest": by_age, "density": by_density, "share": by_share}
