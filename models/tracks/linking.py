"""Turn the ways in which files name parents into links between rows."""

import numpy as np
import pandas as pd

from embryosim.models.tracks.records import Records, identifiers, place, shown


def find_links(records: Records, t: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (m, 2) rows of the earlier and the later point, from the best that the file offers."""
    points = records.points
    if records.edges is not None:
        return _edge_links(records, records.edges, t)
    if "id" in points and "parent_id" in points and not _parents_are_tracks(points, t):
        links = _point_links(points["id"], points["parent_id"], t)
        if links is not None:
            return links
    track = next((points[name] for name in ("track_id", "id") if name in points), None)
    parent = next(
        (points[name] for name in ("parent_track_id", "parent_id") if name in points), None
    )
    if track is None:
        if parent is not None:
            raise ValueError("it names parents but has no column id or track_id; see `columns`")
        return _pairs(np.empty(0, int), np.empty(0, int))
    if records.graph is not None:
        return track_links(track, t, records.graph["child"], records.graph["parent"])
    if parent is not None:
        return track_links(track, t, track, parent)
    return _links_without_parents(records, track, t, positions)


class Lookup:
    """The row of each id."""

    def __init__(self, ids: np.ndarray) -> None:
        self.low, self.high = int(ids.min()), int(ids.max())
        self._rows = None
        if self.high - self.low < 8 * len(ids):
            # One more entry at each end answers for all ids out of range.
            self._rows = np.full(self.high - self.low + 3, -1, np.int32)
            self._rows[ids - (self.low - 1)] = np.arange(len(ids), dtype=np.int32)
            self.unique = np.count_nonzero(self._rows >= 0) == len(ids)
        else:
            self._index = pd.Index(ids)
            self.unique = self._index.is_unique

    def __call__(self, wanted: np.ndarray) -> np.ndarray:
        """Return the rows of `wanted`, and -1 for those that are absent."""
        if self._rows is None:
            return self._index.get_indexer(wanted)
        return self._rows.take(wanted - (self.low - 1), mode="clip")


def _pairs(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    return np.stack([earlier, later], axis=1, dtype=np.int64)


def _refuse(wrong: np.ndarray, column: pd.Series, problem: str) -> None:
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(f"{column.name} {shown(column, row)} in {place(column, row)} {problem}")


def _edge_links(records: Records, edges: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Edges may point either way, and may be listed twice."""
    if (column := records.ids) is None:
        raise ValueError("the links name points, but the points have no column id")
    ids, *ends = identifiers(column, edges["source"], edges["target"])
    rows = Lookup(ids)
    if not rows.unique:
        _refuse(pd.Index(ids).duplicated(), column, "occurs twice")
    source, target = map(rows, ends)
    _refuse(source < 0, edges["source"], "of the links is not among the points")
    _refuse(target < 0, edges["target"], "of the links is not among the points")
    step = t[target] - t[source]
    links = _pairs(np.where(step < 0, target, source), np.where(step < 0, source, target))
    if not step.all():
        records.notes.append(f"{(step == 0).sum():,} links within one frame were left out.")
        links = links[step != 0]
    if np.bincount(links[:, 1], minlength=1).max() > 1:
        links = links[~pd.Index(links[:, 0] * len(t) + links[:, 1]).duplicated()]
    return links


def _parents_are_tracks(points: pd.DataFrame, t: np.ndarray) -> bool:
    """Beside both ids, a parent that stays the same along a track can only be a track."""
    if "track_id" not in points or "parent_track_id" in points:
        return False
    tracks, parents = identifiers(points["track_id"], points["parent_id"])
    sample = np.flatnonzero((parents > 0) & (tracks >= 0))[-100_000:]
    rows = pd.DataFrame({"track": tracks[sample], "parent": parents[sample], "t": t[sample]})
    rows = rows.drop_duplicates()
    return len(rows) > 1.5 * len(rows[["track", "parent"]].drop_duplicates())


def _point_links(column: pd.Series, parent_column: pd.Series, t: np.ndarray) -> np.ndarray | None:
    """Link each point to its parent. Return None if the ids turn out to name tracks."""
    ids, parents = identifiers(column, parent_column)
    rows = Lookup(ids)
    if rows.low < 0:
        _refuse(ids < 0, column, "is no id")
    if rows.unique:
        before = rows(parents)
    else:
        frame = t - t.min()
        codes = pd.factorize(np.concatenate([ids, parents]))[0] * (frame.max() + 2)
        rows = Lookup(keys := codes[: len(t)] + frame + 1)
        if not rows.unique:
            _refuse(pd.Index(keys).duplicated(), column, "occurs twice in one frame")
        before = rows(codes[len(t) :] + frame)
        continued = rows(keys - 1) >= 0
        found = before[continued] >= 0
        if not found.any() or found.sum() < (parents[continued] > 0).sum() / 2:
            return None  # ids that start again in each frame would name points of the last one
    later = np.flatnonzero(before >= 0)
    lost = np.flatnonzero(before < 0)
    lost = lost[(parents[lost] > 0) & (parents[lost] != ids[lost])]
    _refuse(np.ones(len(lost), bool), parent_column.iloc[lost], "does not exist")
    links = _pairs(before[later], later)
    if (wrong := t[links[:, 0]] >= t[later]).any():
        own = links[:, 0] == later  # its own parent: none
        _refuse((wrong & ~own), parent_column.iloc[later], "is not in an earlier frame")
        links = links[~own]
    return links


def _track_order(tracks: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return the rows that have a track, sorted by track and then by time."""
    rows = np.arange(len(t))
    if tracks.min() < 0:
        rows = rows[tracks >= 0]
        tracks, t = tracks[rows], t[rows]
    if not len(rows):
        return rows
    if tracks.max() >= 2**31:
        tracks = pd.factorize(tracks)[0]
    keys = tracks * (np.ptp(t) + 1) + (t - t.min())
    bits = len(rows).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return rows[np.argsort(keys, kind="stable")]
    keys <<= bits  # sorting values is several times faster than sorting indices
    keys |= np.arange(len(rows))
    keys.sort()
    keys &= (1 << bits) - 1
    return rows[keys]


def track_links(
    column: pd.Series,
    t: np.ndarray,
    child_column: pd.Series,
    parent_column: pd.Series,
    *,
    whole: bool = True,
) -> np.ndarray:
    """Link the points of each track, and its first point to the last one of each parent before it.

    Unless the table is `whole`, parents may be absent.
    """
    tracks, children, parents = identifiers(column, child_column, parent_column)
    order = _track_order(tracks, t)
    if not len(order):
        return _pairs(order, order)
    sorted_tracks, sorted_t = tracks[order], t[order]
    same = sorted_tracks[1:] == sorted_tracks[:-1]
    if (twice := same & (sorted_t[1:] == sorted_t[:-1])).any():
        _refuse(twice, column.iloc[order[1:]], "occurs twice in one frame")
    starts = np.flatnonzero(np.r_[True, ~same])
    ends = np.r_[starts[1:], len(order)] - 1
    number = Lookup(sorted_tracks[starts])

    if child_column is column:  # one row of each run of equal parents will do
        sorted_parents = parents[order]
        named = order[np.r_[True, ~same | (sorted_parents[1:] != sorted_parents[:-1])]]
    else:
        named = np.arange(len(children))
    named = named[(parents[named] >= 0) & (parents[named] != children[named])]
    child, parent = number(children[named]), number(parents[named])
    _refuse(child < 0, child_column.iloc[named], "is not among the tracks")
    if whole:
        _refuse((parent < 0) & (parents[named] != 0), parent_column.iloc[named], "does not exist")
    keep = (parent >= 0) & ~pd.Index(child.astype(np.int64) * len(starts) + parent).duplicated()
    # Beside a track 0, a parent of 0 still means none if it is given to the very first tracks.
    zero = parents[named] == 0
    if (zero & (sorted_t[starts[child]] == sorted_t.min())).any():
        keep &= ~zero
    named, child, parent = named[keep], child[keep], parent[keep]

    birth, last = sorted_t[starts[child]], ends[parent]
    late = sorted_t[starts[parent]] >= birth
    _refuse(late, parent_column.iloc[named], "does not begin before its child")
    if (sorted_t[last] >= birth).any():  # a mother that carries on after budding
        span, low = np.ptp(t) + 1, t.min()
        keys = np.r_[0, np.cumsum(~same)] * span + sorted_t - low
        last = np.searchsorted(keys, parent.astype(np.int64) * span + birth - low) - 1
    return _pairs(
        np.r_[order[:-1][same], order[last]], np.r_[order[1:][same], order[starts[child]]]
    )


def _links_without_parents(
    records: Records, column: pd.Series, t: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Link each point to the nearest one of its track in that track's previous frame."""
    (tracks,) = identifiers(column)
    order = _track_order(tracks, t)
    if not len(order):
        return _pairs(order, order)
    same = np.r_[False, np.diff(tracks[order]) == 0]
    new_frame = ~same | np.r_[True, np.diff(t[order]) != 0]
    starts, group = np.flatnonzero(new_frame), np.cumsum(new_frame) - 1
    later = np.flatnonzero(same[starts][group])
    earlier = starts[group[later] - 1]
    sizes = np.diff(starts, append=len(order))
    if (choice := sizes[group[later] - 1] > 1).any():
        from scipy.spatial import KDTree

        # A fourth coordinate keeps each track's frames apart, so that one query serves all.
        apart = 2 * np.ptp(positions, axis=0).sum() + 1
        places = np.column_stack([positions[order], group * apart])
        crowded = np.flatnonzero(sizes[group] > 1)
        crowded = crowded[~pd.DataFrame(places[crowded]).duplicated().to_numpy()]
        wanted = places[later[choice]] - [0, 0, 0, apart]
        earlier[choice] = crowded[KDTree(places[crowded]).query(wanted)[1]]
    if sizes.max() > 1:
        records.notes.append(
            "Track ids repeat within a frame and no links are given, so links and divisions are "
            "guessed: each point follows the nearest point of its track in the frame before."
        )
    elif len(later):
        records.notes.append("No parents are given, so the tracks have no divisions.")
    return _pairs(order[earlier], order[later])
