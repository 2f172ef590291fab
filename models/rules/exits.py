"""Which nuclei leave or die. Each rule returns rows of the control embryo."""

import math

import numpy as np
from scipy.spatial import KDTree

from embryosim.models.rules.control import Control
from embryosim.models.rules.division import largest
from embryosim.models.rules.entries import REMOTE
from embryosim.models.rules.neighbours import lengths

NEAR_AN_EXIT = 2  # spacings


def through_the_edge(control: Control, count: int, allowed: np.ndarray) -> np.ndarray:
    """The least needed of those near which real nuclei have lately left the field."""
    if count <= 0:
        return np.empty(0, int)
    learned, around = control.learned, control.surroundings
    last = math.ceil(control.now(learned.crossings.left))
    lately = max(4 * math.ceil(count / learned.fraction), len(around.real.positions) // 4)
    exits = learned.reference.points[learned.crossings.exits[max(last - lately, 0) : last]]
    near = KDTree(exits).query(around.positions)[0] < NEAR_AN_EXIT * around.spacing
    return largest(-around.loads, allowed & near, count)


def strays(control: Control, allowed: np.ndarray) -> np.ndarray:
    """Those that are far from every real nucleus."""
    around = control.surroundings
    nearest = around.real.positions.take(around.nearest[:, 0], axis=0)
    return np.flatnonzero(allowed & (lengths(nearest - around.positions) > REMOTE * around.spacing))


def least_needed(control: Control, count: int, allowed: np.ndarray) -> np.ndarray:
    """Those that stand for the fewest real nuclei."""
    return largest(-control.surroundings.loads, allowed, count)


def at_the_surface(control: Control, rows: np.ndarray) -> np.ndarray:
    """Tell for each of `rows` whether its real neighbours lie mostly to one side."""
    around = control.surroundings
    offsets = around.real.positions[around.nearest[rows]] - around.positions[rows, None]
    return lengths(offsets.mean(axis=1)) > 0.5 * lengths(offsets).mean(axis=1)
