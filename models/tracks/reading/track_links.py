"""The links of points that have the id of a track, and of tracks that have parents."""

import numpy as np
import pandas as pd

from embryosim.models.tracks.reading.cells import identifiers, refuse_id


class Lookup:
    """Finds the rows of ids: in a table if they lie close together, which is faster than a hash."""

    def __init__(self, ids: np.ndarray) -> None:
        self._index, self._table, self._before = pd.Index(ids, copy=False), None, int(ids.min()) - 1
        if (span := int(ids.max()) - self._before) <= 8 * len(ids):
            self._table = np.full(span + 2, -1, np.int32)  # each end answers for all ids beyond it
            self._table[ids - self._before] = np.arange(len(ids), dtype=np.int32)
            unique = np.count_nonzero(self._table >= 0) == len(ids)
        else:
            unique = self._index.is_unique
        self.repeated = np.zeros(len(ids), bool) if unique else self._index.duplicated()
        """Which ids have occurred before. If any has, none can be looked up."""

    def __call__(self, wanted: np.ndarray) -> np.ndarray:
        """Return the rows of `wanted`, and -1 for those that are absent."""
        if self._table is None:
            return self._index.get_indexer(wanted)
        return self._table.take(wanted - self._before, mode="clip")


class TrackOrder:
    """The `rows` that have a track, sorted by track and time.

    `same_track` tells whether each continues the track of the one before, and `same_frame` whether
    it lies in its frame too.
    """

    def __init__(self, tracks: np.ndarray, t: np.ndarray) -> None:
        first = t.min() if len(t) else 0
        time_bits, row_bits = int((t - first).max(initial=0)).bit_length(), len(t).bit_length()
        if int(tracks.max(initial=0)).bit_length() + time_bits + row_bits > 63:
            keys = np.where(tracks < 0, -1, pd.factorize(tracks)[0]) << time_bits | (t - first)
            keys = keys[rows := np.argsort(keys, kind="stable")]
        else:  # sorting values that carry their row is several times faster than sorting indices
            keys = (tracks.clip(-1) << time_bits | (t - first)) << row_bits | np.arange(len(t))
            keys.sort()
            keys, rows = keys >> row_bits, keys & (1 << row_bits) - 1
        untracked = keys.searchsorted(0)
        self.rows, keys = rows[untracked:], keys[untracked:]
        self.same_frame, self.same_track = _repeats(keys), _repeats(keys >> time_bits)

    def links(self) -> np.ndarray:
        """Return the links within the tracks."""
        linked = self.same_track[1:]
        return pairs(self.rows[:-1][linked], self.rows[1:][linked])


def pairs(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return the (m, 2) links between these rows."""
    return np.stack([earlier, later], axis=1, dtype=np.int64)


def table_links(table: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Return the links of a nuclei table, which may have been cut to some frames."""
    return track_links(table["track_id"], t, table["parent_track_id"], whole=False)


def track_links(
    column: pd.Series,
    t: np.ndarray,
    parent_column: pd.Series,
    child_column: pd.Series | None = None,
    *,
    whole: bool = True,
) -> np.ndarray:
    """Link the points of each track, and its first point to the last one of each parent before it.

    Parents are given for each point, or else for each track in `child_column`. Unless the table is
    `whole`, they may be absent.
    """
    listed = column if child_column is None else child_column
    tracks, children, parents = identifiers(column, listed, parent_column)
    order = TrackOrder(tracks, t)
    if not len(rows := order.rows):
        return order.links()
    if order.same_frame.any():
        refuse_id(order.same_frame, column.iloc[rows], "occurs twice in one frame")
    starts = np.flatnonzero(~order.same_track)
    number, births = Lookup(tracks[rows[starts]]), t[rows[starts]]

    if child_column is None:  # each track's first row, and the rows in which its parent changes
        named = rows[~(order.same_track & _repeats(parents[rows]))]
    else:
        named = np.arange(len(children))
    named = named[(parents[named] >= 0) & (parents[named] != children[named])]
    child, parent, zero = number(children[named]), number(parents[named]), parents[named] == 0
    refuse_id(child < 0, listed.iloc[named], "is not among the tracks")
    refuse_id((parent < 0) & ~zero & whole, parent_column.iloc[named], "does not exist")
    keep = (parent >= 0) & ~pd.MultiIndex.from_arrays([child, parent]).duplicated()
    # Beside a track 0, a parent of 0 still means none if it is given to the very first tracks.
    if (zero & (births[child] == t.min())).any():
        keep &= ~zero
    child, parent, cells = child[keep], parent[keep], parent_column.iloc[named[keep]]
    refuse_id(births[parent] >= births[child], cells, "does not begin before its child")

    last = np.r_[starts[1:], len(rows)][parent] - 1
    if (t[rows[last]] >= births[child]).any():  # a mother that carries on after budding
        span = np.ptp(t) + 1
        keys = (np.cumsum(~order.same_track) - 1) * span + t[rows]
        last = keys.searchsorted(parent.astype(np.int64) * span + births[child]) - 1
    return np.concatenate([order.links(), pairs(rows[last], rows[starts[child]])])


def _repeats(values: np.ndarray) -> np.ndarray:
    """Tell whether each value equals the one before."""
    return np.r_[False, values[1:] == values[:-1]][: len(values)]
