"""Who divides. A rule takes the model and Eq. 1's count, and returns rows of `model.columns`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from embryosim.models.rules.neighbours import neighbour_counts
from embryosim.models.rules.shares import Surroundings

if TYPE_CHECKING:
    from embryosim.models.embryo import EmbryoModel

DivisionRule = Callable[["EmbryoModel", int], ArrayLike]

CHANCE = 0.15  # log-normal scatter of the urge to divide, so that seeds give different lineages


def divisions_needed(fraction: float, real_count: float, count: int) -> int:
    """Eq. 1: max(0, p N_embryo − N_sim), to the nearest whole nucleus."""
    return max(0, wanted_count(fraction, real_count) - count)


def wanted_count(fraction: float, real_count: float) -> int:
    """Return p N_embryo to the nearest whole nucleus, and at least one."""
    return max(1, int(fraction * real_count + 0.5))


def density_difference(around: Surroundings, reach: float) -> np.ndarray:
    """Eq. 2: the share of real nuclei within `reach` of each nucleus, less that of simulated."""
    real = around.tree.query_radius(around.positions, reach, count_only=True)
    simulated = neighbour_counts(around.positions, reach)
    return real / len(around.real.positions) - simulated / len(around.positions)


def largest(scores: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Return the rows of the `count` largest scores among those that are `allowed`."""
    rows = np.flatnonzero(allowed)
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def by_cycle(model: "EmbryoModel", count: int) -> np.ndarray:
    """Each nucleus divides when its cycle ends, whatever the real count."""
    return np.flatnonzero(model.columns["cycle_state"] >= model.columns["cycle_length"] - 1e-6)


def by_age(model: "EmbryoModel", count: int) -> np.ndarray:
    """The nuclei with the largest cycle state divide."""
    return largest(model.columns["cycle_state"], model.columns["seen"], count)


def by_density(model: "EmbryoModel", count: int) -> np.ndarray:
    """Of the nuclei with s ≥ l_min, those with the largest density difference divide."""
    if not count:
        return np.empty(0, int)
    ripe = model.columns["cycle_state"] >= model.cycle_range[0] - 1e-6
    difference = density_difference(model.surroundings, model.learned.density_radius)
    return largest(difference, ripe & model.columns["seen"], count)


def by_share(model: "EmbryoModel", count: int) -> np.ndarray:
    """The most overloaded divide, the old before the young.

    Nuclei younger than the shortest cycles divide only if the count demands it, oldest first.
    """
    if not count:
        return np.empty(0, int)
    age, (shortest, _) = model.columns["cycle_state"], model.cycle_range
    loads = np.log(np.maximum(model.surroundings.loads, 1e-3))
    urge = loads + np.log(age / model.columns["cycle_length"])
    urge += model.rng.normal(0, CHANCE, len(age))
    scores = np.where(age >= shortest, urge, urge + 100 * (age - shortest) / shortest - 100)
    youngest = shortest if model.settings.cycle_min else max(shortest / 4, 2)
    able = age >= youngest - 1e-6
    if model.settings.cycle_min is None:
        able |= model.columns["parent_track_id"] == 0  # their age is only a guess
    return largest(scores, able & model.columns["seen"], count)


RULES: dict[str, DivisionRule] = {
    "cycle": by_cycle,
    "oldest": by_age,
    "density": by_density,
    "share": by_share,
}
