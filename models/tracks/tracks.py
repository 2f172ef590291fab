"""The one type in which all track formats meet."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, VERSION_COLUMN


@dataclass(frozen=True, eq=False)
class Tracks:
    """Points and the links between them. Gaps, merges and unlinked points are all legal."""

    t: np.ndarray
    """(n,) frame numbers, as integers."""
    positions: np.ndarray
    """(n, 3) z, y, x in µm; z is 0 for 2D tracks."""
    links: np.ndarray
    """(m, 2) rows of the earlier and of the later point."""
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What else the source says of each point: `radius` in µm, `track_id`, our table's columns."""
    name: str = "tracks"
    notes: tuple[str, ...] = ()
    """What the reader had to assume."""
    calibrated: bool = True
    """Whether the file or `scale` says that positions are in µm. If not, they may be voxels."""
    frame_interval: float | None = None
    """Minutes from one frame to the next, if the file states it."""
    format: str = "memory"
    """The format that was read."""

    def __len__(self) -> int:
        return len(self.t)

    @cached_property
    def successor_counts(self) -> np.ndarray:
        """(n,) the number of links that leave each point."""
        return np.bincount(self.links[:, 0], minlength=len(self))

    @cached_property
    def predecessors(self) -> np.ndarray:
        """(n,) the row that each point comes from, or -1. Of a merge, the first link counts."""
        rows = np.full(len(self), -1)
        rows[self.links[::-1, 1]] = self.links[::-1, 0]
        return rows

    @property
    def divisions(self) -> int:
        """The number of points with two or more successors."""
        return int((self.successor_counts > 1).sum())

    @property
    def nuclei(self) -> pd.DataFrame | None:
        """The nuclei table, if that is what was read."""
        if VERSION_COLUMN not in self.attributes:
            return None
        table = self.attributes.copy(deep=False)
        columns = zip(["t", *POSITION], [self.t, *self.positions.T], strict=True)
        for place, (name, values) in enumerate(columns, 1):
            table.insert(place, name, values)
        return table

    def lineage(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's `track_id`, from 1, and `parent_track_id`, 0 for none.

        A track ends at a division and at a gap; what follows is its child.
        """
        before = self.predecessors
        linked = before >= 0
        children = np.bincount(before[linked], minlength=len(self))
        continues = linked & (children[before] == 1) & (self.t - self.t[before] == 1)
        start = roots(before, continues)
        starts = np.flatnonzero(~continues)
        ids = np.zeros(len(self), np.int64)
        ids[starts[np.argsort(self.t[starts], kind="stable")]] = np.arange(1, len(starts) + 1)
        track_ids = ids[start]
        return track_ids, np.where(linked[start], track_ids[before[start]], 0)


def roots(before: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Return the row at which each one ends up, going to `before` as long as it is `linked`."""
    rows = np.where(linked, before, np.arange(len(before)))
    while not np.array_equal(further := rows[rows], rows):
        rows = further
    return rows
