"""What is known of a track only once it has ended: its cycle, and the axis of its division.

In these functions `track` numbers each row's track, and a track's rows are in the order of time.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from embryosim.agents.table import POSITION, ROTATION
from embryosim.models.rules.orientation import major_axes, turned, turns_between

MARGIN = 0.2  # the part of a cycle, at either end, in which a nucleus may look newborn or mitotic
READY = 4  # source frames before her division, by which a mother has turned
ROWS_AT_ONCE = 1 << 18


def first_and_last(track: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last row of each of `count` tracks; 0 for those that have none."""
    (first, last), rows = np.zeros((2, count), int), np.arange(len(track))
    first[track[::-1]], last[track] = rows[::-1], rows
    return first, last


def finished_cycles(
    t: np.ndarray,
    track: np.ndarray,
    born: np.ndarray,
    divides: np.ndarray,
    expected: np.ndarray,
    elapsed: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return each row's `cycle_length` and `cycle_state`, from four values for each track.

    Where a track is not seen to be `born`, or never `divides`, the `expected` length and the frames
    `elapsed` at its start are kept as far as they leave it in interphase there.
    """
    first, last = first_and_last(track, len(born))
    frames, unseen = t[last] - t[first] + 1, 2 - born.astype(int) - divides
    least = np.ceil((frames + 2 * unseen) / (1 - MARGIN * unseen))
    length = np.where(unseen == 0, frames, np.maximum(np.round(expected), least))
    margin = np.ceil(MARGIN * length)
    head = np.clip(np.round(elapsed), margin, length - margin - frames)
    head = np.select([born, divides], [0, length - frames], head).astype(int)
    return {
        "cycle_length": length.astype(np.int32)[track],
        "cycle_state": (t + (head + 1 - t[first])[track]).astype(np.int32),
    }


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

    `parents` has the number of each track's parent, or -1.
    """

    def vectors(names: list[str], rows: np.ndarray | slice) -> np.ndarray:
        return np.column_stack([table[name][rows] for name in names]).astype(float)

    t, (first, last) = table["t"], first_and_last(track, len(parents))
    mothers, apart = division_axes(vectors(POSITION, first), parents)
    turns = np.zeros((len(parents), 3))
    turns[mothers] = turns_between(major_axes(vectors(ROTATION, last[mothers]), None), apart)

    ages = t[last] - t[first]
    turning = np.maximum(ages - READY * frame_rate, ages / 2)
    rotations = np.empty((3, len(track)), np.float32)
    for part in in_parts(len(track)):
        these = track[part]
        done = np.minimum((t[part] - t[first[these]] + 1e-9) / (turning[these] + 1e-9), 1)
        done[parents[these] < 0] = 1  # no birth is seen, from whose axis it would have to turn
        rotations[:, part] = turned(vectors(ROTATION, part), done[:, None] * turns[these]).T
    return dict(zip(ROTATION, rotations, strict=True))


def in_parts(count: int) -> Iterator[slice]:
    """Go through so many rows in parts, which bounds the memory of what is computed for them."""
    return (slice(start, start + ROWS_AT_ONCE) for start in range(0, count, ROWS_AT_ONCE))
