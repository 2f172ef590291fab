"""Where nuclei without a mother appear. Each function returns (n, 3) places in µm."""

import math

import numpy as np
from scipy.spatial import KDTree

from embryosim.models.rules.control import Control
from embryosim.models.rules.forces import bulk_offsets
from embryosim.models.rules.neighbours import lengths, quick_tree
from embryosim.models.rules.orientation import directions

START_DRAWS = 8
REMOTE = 4  # spacings from every nucleus, beyond which a new real track is no one's daughter
NOWHERE = np.empty((0, 3))


def at_the_start(control: Control, count: int) -> np.ndarray:
    """At real nuclei of the first frame."""
    real = control.learned.reference.positions(0)
    if control.settings.start == "random":
        return _beside(control, real, np.resize(control.rng.permutation(len(real)), count))
    return _spread_over(control, real, count)


def at_the_edge(control: Control, count: int) -> np.ndarray:
    """Where the latest real nuclei have entered the field."""
    if count <= 0:
        return NOWHERE
    learned = control.learned
    last = math.ceil(control.now(learned.crossings.entered))
    rows = learned.crossings.entries[max(last - math.ceil(count / learned.fraction), 0) : last]
    return _spread_over(control, learned.reference.points[rows], count)


def at_remote_arrivals(control: Control, limit: int, duration: float) -> np.ndarray:
    """Where real tracks begin far from every simulated nucleus."""
    around = control.surroundings
    if limit <= 0 or not len(control) or not len(places := around.real.arrivals):
        return NOWHERE
    places = places[_distances(control, places) > REMOTE * around.spacing]
    chance = control.learned.fraction * duration / around.real.interval
    return places[control.rng.random(len(places)) < chance][:limit]


def at_vacancies(control: Control, count: int) -> np.ndarray:
    """At the real nuclei that are furthest from any simulated one."""
    if count <= 0:
        return NOWHERE
    real = control.learned.reference.at(control.time).positions
    furthest = np.argsort(-_distances(control, real), kind="stable")
    return _spread_over(
        control, real[furthest[: math.ceil(count / control.learned.fraction)]], count
    )


def _distances(control: Control, places: np.ndarray) -> np.ndarray:
    return quick_tree(control["position"]).query(places)[0]


def _spread_over(control: Control, real: np.ndarray, count: int) -> np.ndarray:
    """Return one of the `real` places from each small region: of a few draws, the best in shape."""
    order = KDTree(real, leafsize=1).indices  # neighbours in it are neighbours in space
    edges = np.arange(count + 1) * len(real) // count
    low, high = edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)
    draws = order[control.rng.integers(low, high, (START_DRAWS, count))]
    best = min(draws, key=lambda rows: lengths(bulk_offsets(real[rows], real)).sum())
    return _beside(control, real, best)


def _beside(control: Control, real: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `real[rows]`, with a second nucleus at one place set beside the first."""
    places, repeated = real[rows], np.ones(len(rows), bool)
    repeated[np.unique(rows, return_index=True)[1]] = False
    reach = control.spacing * control.rng.uniform(0.4, 0.7, (repeated.sum(), 1))
    places[repeated] += reach * directions(len(reach), control.flat_axis, control.rng)
    return places
