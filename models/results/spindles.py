"""Turn each mother to the axis of her division, which is known only once she has divided."""

from collections.abc import Mapping

import numpy as np

from embryosim.agents.table import POSITION, ROTATION
from embryosim.models.rules.orientation import major_axes, turned, turns_between

READY = 4  # source frames before her division, by which a mother has turned
ROWS_AT_ONCE = 1 << 18


def division_axes(births: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the tracks that divide, and the vector between the `births` of two daughters each."""
    children = np.flatnonzero(parents >= 0)
    children = children[np.argsort(parents[children], kind="stable")]
    mothers, eldest, litters = np.unique(parents[children], return_index=True, return_counts=True)
    eldest = eldest[litters > 1]
    return mothers[litters > 1], births[children[eldest]] - births[children[eldest + 1]]


def turn_to_divisions(
    table: Mapping[str, np.ndarray], track: np.ndarray, parents: np.ndarray, frame_rate: float
) -> dict[str, np.ndarray]:
    """Return the table's rotations, turned steadily until each major axis joins the daughters.

    `track` numbers each row's track, and `parents` has the number of each track's parent, or -1.
    The rows of a track are in the order of time.
    """
    t, rows = table["t"], np.arange(len(track))
    first, last = np.zeros((2, len(parents)), int)
    first[track[::-1]], last[track] = rows[::-1], rows

    def vectors(names: list[str], chosen: np.ndarray | slice) -> np.ndarray:
        return np.column_stack([table[name][chosen] for name in names]).astype(float)

    mothers, apart = division_axes(vectors(POSITION, first), parents)
    turns = np.zeros((len(parents), 3))
    turns[mothers] = turns_between(major_axes(vectors(ROTATION, last[mothers]), None), apart)

    ages = t[last] - t[first]
    turning = np.maximum(ages - READY * frame_rate, ages / 2)
    rotations = np.empty((3, len(track)), np.float32)
    for start in range(0, len(track), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        these = track[part]
        done = np.minimum((t[part] - t[first[these]] + 1e-9) / (turning[these] + 1e-9), 1)
        done[parents[these] < 0] = 1  # no birth is seen, from whose axis it would have to turn
        rotations[:, part] = turned(vectors(ROTATION, part), done[:, None] * turns[these]).T
    return dict(zip(ROTATION, rotations, strict=True))
