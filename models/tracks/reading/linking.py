"""Turn the ways in which files name parents into links between rows."""

import numpy as np
import pandas as pd

from embryosim.models.tracks.reading.cells import identifiers, in_blocks, place, shown
from embryosim.models.tracks.reading.raw_tracks import RawTracks


def find_links(raw: RawTracks, t: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (m, 2) rows of the earlier and the later point, from the best that the file offers."""
    points = raw.points
    if raw.edges is not None:
        return _edge_links(raw, raw.edges, t)
    if "id" in points and "parent_id" in points and not _parents_are_tracks(points, t):
        links = _point_links(points["id"], points["parent_id"], t)
        if links is not None:
            return _with_track_links(links, points, t)
    track = next((points[name] for name in ("track_id", "id") if name in points), None)
    parent = next(
        (points[name] for name in ("parent_track_id", "parent_id") if name in points), None
    )
    if track is None:
        if parent is not None or raw.graph is not None:
            raise ValueError("it names parents but has no column id or track_id; see `columns`")
        return _pairs(np.empty(0, int), np.empty(0, int))
    if raw.graph is not None:
        return _track_links(track, t, raw.graph["child"], raw.graph["parent"])
    if parent is not None:
        return _track_links(track, t, track, parent)
    return _links_without_parents(raw, track, t, positions)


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
            if self.unique:
                self(ids[:1])  # builds the hash table, which threads must not do at once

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


def _edge_links(raw: RawTracks, edges: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Edges may point either way, and may be listed twice."""
    if (column := raw.ids) is None:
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
        raw.notes.append(f"{(step == 0).sum():,} links within one frame were left out.")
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


def _with_track_links(links: np.ndarray, points: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Where parents are given only at births, the rest of each track follows from its id."""
    if "track_id" not in points or 2 * len(links) > len(t):
        return links
    order, same, twice = _track_order(identifiers(points["track_id"])[0], t)
    missing = same & ~np.isin(order[1:], links[:, 1]) & ~twice.any()
    return np.concatenate([links, _pairs(order[:-1][missing], order[1:][missing])])


def _point_links(column: pd.Series, parent_column: pd.Series, t: np.ndarray) -> np.ndarray | None:
    """Link each point to its parent. Return None if the ids turn out to name tracks."""
    ids, parents = identifiers(column, parent_column)
    rows = Lookup(ids)
    if rows.low < 0:
        _refuse(ids < 0, column, "is no id")
    wanted = parents
    if not rows.unique:
        frame = t - t.min()
        codes = pd.factorize(np.concatenate([ids, parents]))[0] * (frame.max() + 2)
        rows = Lookup(keys := codes[: len(t)] + frame + 1)
        if not rows.unique:
            _refuse(pd.Index(keys).duplicated(), column, "occurs twice in one frame")
        wanted = codes[len(t) :] + frame
        # A track keeps its parent. An id that starts again in each frame changes it.
        namesake = rows(keys - 1)
        changed = (namesake >= 0) & (parents != parents[namesake]) & (parents != ids)
        ended = (parents < 0) & (parents[namesake] == ids)
        if not (changed & ((rows(wanted) >= 0) | ended)).any():
            return None
    # Few bytes suit the cache. Frames may wrap around, but their differences stay exact.
    narrow: np.ndarray = t.astype(np.int16 if np.ptp(t) < 2**15 else np.int32)

    def linked_in(block: slice) -> np.ndarray:
        before, cells = rows(wanted[block]), parent_column.iloc[block]
        named = parents[block] != ids[block]  # a point that is its own parent has none
        _refuse((before < 0) & named & (parents[block] > 0), cells, "does not exist")
        linked = (before >= 0) & (narrow.take(before) - narrow[block] < 0)
        _refuse((before >= 0) & named & ~linked, cells, "is not in an earlier frame")
        return _pairs(before[linked], np.flatnonzero(linked) + block.start)

    return np.concatenate(in_blocks(linked_in, len(t)))


def _track_order(tracks: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the rows that have a track by track and time.

    Also return, for each but the first, whether its track is that of the row before, and whether
    its frame is too.
    """
    if tracks.min(initial=0) < 0:
        rows = np.flatnonzero(tracks >= 0)
        order, same, twice = _track_order(tracks[rows], t[rows])
        return rows[order], same, twice
    if not len(t):
        return tracks, tracks > 0, tracks > 0
    first, time_bits, row_bits = t.min(), int(np.ptp(t)).bit_length(), len(t).bit_length()
    if int(tracks.max()).bit_length() + time_bits + row_bits > 63:
        keys = pd.factorize(tracks)[0] << time_bits | (t - first)
        keys = keys[order := np.argsort(keys, kind="stable")]
    else:  # sorting values that carry their row is several times faster than sorting indices
        keys, order = np.empty(len(t), np.int64), np.empty(len(t), np.int32)

        def pack(block: slice) -> None:
            key = tracks[block] << time_bits | (t[block] - first)
            keys[block] = key << row_bits | np.arange(block.start, block.stop)

        in_blocks(pack, len(t))
        keys.sort()
        np.bitwise_and(keys, (1 << row_bits) - 1, out=order, casting="unsafe")
        keys >>= row_bits
    same_frame = keys[1:] == keys[:-1]
    keys >>= time_bits
    return order, keys[1:] == keys[:-1], same_frame


def table_links(table: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Return the links of a nuclei table, which may have been cut to some frames."""
    track = table["track_id"]
    return _track_links(track, t, track, table["parent_track_id"], whole=False)


def _track_links(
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
    order, same, twice = _track_order(tracks, t)
    if not len(order):
        return _pairs(order, order)
    if twice.any():
        _refuse(twice, column.iloc[order[1:]], "occurs twice in one frame")
    starts = np.r_[0, np.flatnonzero(~same) + 1]
    firsts, ends = order[starts], np.r_[starts[1:], len(order)] - 1
    number = Lookup(tracks[firsts])

    if child_column is column:  # each track's first row, and the rows that differ from it
        usual = parents[firsts]
        differ = in_blocks(
            lambda b: np.flatnonzero(usual.take(number(tracks[b])) != parents[b]) + b.start, len(t)
        )
        named = np.concatenate([firsts, *differ])
        named = named[tracks[named] >= 0]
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
    if (zero & (t[firsts[child]] == t.min())).any():
        keep &= ~zero
    named, child, parent = named[keep], child[keep], parent[keep]

    birth, last = t[firsts[child]], ends[parent]
    _refuse(
        t[firsts[parent]] >= birth, parent_column.iloc[named], "does not begin before its child"
    )
    if (t[order[last]] >= birth).any():  # a mother that carries on after budding
        span, low = np.ptp(t) + 1, t.min()
        keys = np.r_[0, np.cumsum(~same)] * span + t[order] - low
        last = np.searchsorted(keys, parent.astype(np.int64) * span + birth - low) - 1
    within = in_blocks(lambda b: _pairs(order[b][same[b]], order[1:][b][same[b]]), len(same))
    return np.concatenate([*within, _pairs(order[last], firsts[child])])


def _links_without_parents(
    raw: RawTracks, column: pd.Series, t: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Link each point to the nearest one of its track in that track's previous frame."""
    (tracks,) = identifiers(column)
    order, same, twice = _track_order(tracks, t)
    if not len(order):
        return _pairs(order, order)
    if not twice.any():
        if same.any():
            raw.notes.append("No parents are given, so the tracks have no divisions.")
        return _pairs(order[:-1][same], order[1:][same])
    same, new_frame = np.r_[False, same], np.r_[True, ~twice]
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
    raw.notes.append(
        "Track ids repeat within a frame and no links are given, so links and divisions are "
        "guessed: each point follows the nearest point of its track in the frame before."
    )
    return _pairs(order[earlier], order[later])
