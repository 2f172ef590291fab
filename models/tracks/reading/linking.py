"""Turn the ways in which files name parents into links between rows."""

import numpy as np
import pandas as pd

from embryosim.models.tracks.reading.cells import identifiers, refuse_id
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.track_links import Lookup, TrackOrder, pairs, track_links


def find_links(raw: RawTracks, t: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (m, 2) rows of the earlier and the later point, from the best that the file offers."""
    points = raw.points
    if raw.edges is not None:
        return _edge_links(raw, raw.edges, t)
    if "id" in points and "parent_id" in points and not _parents_are_tracks(points, t):
        links = _point_links(points["id"], points["parent_id"], t)
        if links is not None:
            return _with_track_links(links, points, t)
    track = points.get("track_id", points.get("id"))
    parent = points.get("parent_track_id", points.get("parent_id"))
    if track is None:
        if parent is not None or raw.graph is not None:
            raise ValueError("it names parents but has no column id or track_id; see `columns`")
        return np.empty((0, 2), np.int64)
    if raw.graph is not None:
        return track_links(track, t, raw.graph["parent"], raw.graph["child"])
    if parent is not None:
        return track_links(track, t, parent)
    return _links_without_parents(raw, track, t, positions)


def _edge_links(raw: RawTracks, edges: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Edges may point either way, and may be listed twice."""
    if raw.ids is None:
        raise ValueError("the links name points, but the points have no column id")
    ids, *ends = identifiers(raw.ids, edges["source"], edges["target"])
    rows = Lookup(ids)
    refuse_id(rows.repeated, raw.ids, "occurs twice")
    source, target = map(rows, ends)
    refuse_id(source < 0, edges["source"], "of the links is not among the points")
    refuse_id(target < 0, edges["target"], "of the links is not among the points")
    step = t[target] - t[source]
    links = pairs(np.where(step < 0, target, source), np.where(step < 0, source, target))
    if not step.all():
        raw.notes.append(f"{(step == 0).sum():,} links within one frame were left out.")
        links = links[step != 0]
    if np.bincount(links[:, 1], minlength=1).max() > 1:
        links = links[~pd.DataFrame(links).duplicated()]
    return links


def _parents_are_tracks(points: pd.DataFrame, t: np.ndarray) -> bool:
    """Beside both ids, a parent that stays the same along a track can only be a track."""
    if "track_id" not in points or "parent_track_id" in points:
        return False
    tracks, parents = identifiers(points["track_id"], points["parent_id"])
    sample = np.flatnonzero((parents > 0) & (tracks >= 0))[-100_000:]
    rows = pd.DataFrame({"track": tracks[sample], "parent": parents[sample], "t": t[sample]})
    return len(rows.drop_duplicates()) > 1.5 * len(rows.drop_duplicates(["track", "parent"]))


def _with_track_links(links: np.ndarray, points: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Where parents are given only at births, the rest of each track follows from its id."""
    if "track_id" not in points or 2 * len(links) > len(t):
        return links
    order = TrackOrder(identifiers(points["track_id"])[0], t)
    if order.same_frame.any():
        return links
    within = order.links()
    return np.concatenate([links, within[~np.isin(within[:, 1], links[:, 1])]])


def _point_links(column: pd.Series, parent_column: pd.Series, t: np.ndarray) -> np.ndarray | None:
    """Link each point to its parent. Return None if the ids turn out to name tracks."""
    ids, parents = identifiers(column, parent_column)
    refuse_id(ids < 0, column, "is no id")
    rows, named = Lookup(ids), parents != ids  # a point that is its own parent has none
    if not rows.repeated.any():
        before = rows(parents)
    else:  # then a parent is looked for in the frame before
        codes = pd.factorize(np.concatenate([ids, parents]))[0].reshape(2, -1)
        own, wanted = codes * (np.ptp(t) + 2) + (t - t.min())
        rows = Lookup(own + 1)
        refuse_id(rows.repeated, column, "occurs twice in one frame")
        before, namesake = rows(wanted), rows(own)
        # A track keeps its parent. An id that starts again in each frame changes it.
        changed = (namesake >= 0) & (parents != parents[namesake]) & named
        ended = (parents < 0) & (parents[namesake] == ids)
        if not (changed & ((before >= 0) | ended)).any():
            return None
    refuse_id(named & (before < 0) & (parents > 0), parent_column, "does not exist")
    linked = (before >= 0) & (t.take(before) < t)
    refuse_id(named & (before >= 0) & ~linked, parent_column, "is not in an earlier frame")
    return pairs(before[linked], np.flatnonzero(linked))


def _links_without_parents(
    raw: RawTracks, column: pd.Series, t: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Link each point to the nearest one of its track in that track's previous frame."""
    order = TrackOrder(identifiers(column)[0], t)
    if not order.same_frame.any():
        if order.same_track.any():
            raw.notes.append("No parents are given, so the tracks have no divisions.")
        return order.links()
    from scipy.spatial import KDTree  # slow to import

    raw.notes.append(
        "Track ids repeat within a frame and no links are given, so links and divisions are "
        "guessed: each point follows the nearest point of its track in the frame before."
    )
    # A group is a track in one frame. Most points follow a group of one, and have no choice.
    starts, group = np.flatnonzero(~order.same_frame), np.cumsum(~order.same_frame) - 1
    later, crowded = np.flatnonzero(order.same_track[starts][group]), np.bincount(group) > 1
    earlier, choosing = starts[group[later] - 1], crowded[group[later] - 1]
    # A fourth coordinate keeps the groups apart, so that one query serves all.
    apart = 2 * np.ptp(positions, axis=0).sum() + 1
    places = np.column_stack([positions[order.rows], group * apart])
    choices = pd.DataFrame(places)[crowded[group]].drop_duplicates()
    nearest = KDTree(choices).query(places[later[choosing]] - [0, 0, 0, apart])[1]
    earlier[choosing] = choices.index[nearest]
    return pairs(order.rows[earlier], order.rows[later])
