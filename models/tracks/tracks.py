"""The one type in which all track formats meet."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, VERSION_COLUMN


@dataclass(frozen=True, eq=False)
class Tracks:
    """Points and the links between them. Gaps, merges and unlinked points are all legal.

    `read_tracks` makes them from any file, and `EmbryoModel` takes them as its reference tracks.

    Parameters
    ----------
    t : (n,) array of int
        Each point's frame.
    positions : (n, 3) array of float
        z, y, x in µm; z is 0 for 2D tracks.
    links : (m, 2) array of int
        The rows of the earlier and of the later point.
    attributes : DataFrame, optional
        What else is known of each point: `radius` in µm, `track_id`, a nuclei table's columns.
    name, format : str, optional
        What messages call the tracks, and the format that was read.
    notes : tuple of str, optional
        What the reader had to assume.
    calibrated : bool, default True
        Whether the file or `scale` says that positions are in µm. If not, they may be voxels.
    frame_interval : float, optional
        Minutes from one frame to the next, if the file states it.
    stated_frames : (n,) array of int, optional
        The file's own numbers, where times such as 6, 12, 18 became consecutive frames but may
        themselves be the numbers of images.
    point_ids : (n,) array of int, optional
        The ids of the points, where the file links them by edges.
    strays_allowed : bool, default False
        Whether a model accepts points that lie far outside the embryo.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.models import Tracks
    >>> tracks = Tracks(np.array([0, 1, 1]), np.eye(3), np.array([[0, 1], [0, 2]]))
    >>> tracks.divisions, tracks.lineage()[1].tolist()
    (1, [0, 1, 1])
    """

    t: np.ndarray
    positions: np.ndarray
    links: np.ndarray
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    name: str = "tracks"
    notes: tuple[str, ...] = ()
    calibrated: bool = True
    frame_interval: float | None = None
    format: str = "memory"
    stated_frames: np.ndarray | None = None
    point_ids: np.ndarray | None = None
    strays_allowed: bool = False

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


def components(links: np.ndarray, count: int) -> np.ndarray:
    """Number, from 0, the groups of `count` points that `links` connect."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def roots(before: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Return the row at which each one ends up, going to `before` as long as it is `linked`."""
    rows = np.where(linked, before, np.arange(len(before)))
    while not np.array_equal(further := rows[rows], rows):
        rows = further
    return rows
