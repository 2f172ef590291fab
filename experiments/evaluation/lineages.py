"""Links between objects. Each row gets `before`, the row it comes from or -1, and a `track`.

As in the Challenge, a track ends at a division and at a gap, and what follows is its child.
"""

import numpy as np
import pandas as pd

from embryosim.models.tracks.tracks import Tracks, roots


def link_by_label(
    objects: pd.DataFrame,
    track_list: pd.DataFrame | None,
    numbers: np.ndarray | None,
    name: str,
    notes: list[str],
) -> pd.DataFrame:
    """Link equal labels over time, and each label's first object to its parent's last.

    With the `numbers` of all the frames, the list is checked against the objects.
    """
    t, label = objects["t"].to_numpy(), objects["label"].to_numpy()
    order = np.lexsort((t, label))
    same = np.diff(label[order], prepend=-1) == 0
    before, track = np.empty((2, len(t)), np.int64)
    before[order] = np.where(same, np.roll(order, 1), -1)
    track[order] = np.cumsum(~same | (np.diff(t[order], prepend=0) != 1))
    if track_list is not None:
        firsts, lasts = order[~same], order[np.roll(~same, -1)]
        listed = track_list.reindex(label[firsts])
        parents = pd.Index(label[firsts]).get_indexer(listed["parent"])
        children, mothers = firsts[parents >= 0], lasts[parents[parents >= 0]]
        if (early := t[children] <= t[mothers]).any():
            child, mother = children[early][0], mothers[early][0]
            raise ValueError(
                f"{name}: track {label[child]} starts in frame {t[child]}, but its parent "
                f"{label[mother]} lasts until frame {t[mother]}"
            )
        before[children] = mothers
        wrong = len(track_list.index.symmetric_difference(listed.index))
        if "first" in listed and numbers is not None:
            spans = (listed["first"] != numbers[t[firsts]]) | (listed["last"] != numbers[t[lasts]])
            wrong += (spans & listed["first"].notna()).sum()
        if wrong and numbers is not None:
            notes.append(
                f"{name}: the list and the masks differ on {wrong:,} tracks, and the masks count."
            )
    return objects.assign(before=before, track=track)


def link_like(objects: pd.DataFrame, points: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Link objects as their points are linked. `rows` is each point's object, or -1.

    A link passes over points without an object.
    """
    earlier = points["before"].to_numpy(copy=True)
    while (absent := (earlier >= 0) & (rows[earlier] < 0)).any():
        earlier[absent] = earlier[earlier[absent]]
    kept = (rows >= 0) & (earlier >= 0)
    before = np.full(len(objects), -1)
    before[rows[kept]] = rows[earlier[kept]]
    return tracked_by_links(objects.assign(before=before))


def tracked_by_links(objects: pd.DataFrame) -> pd.DataFrame:
    """Number the tracks by the links alone, which cannot tell an only child from its parent."""
    later = np.flatnonzero(objects["before"] >= 0)
    links = np.column_stack([objects["before"].to_numpy()[later], later])
    linked = Tracks(objects["t"].to_numpy(), np.empty((0, 3)), links)
    return objects.assign(track=linked.lineage()[0])


def child_counts(objects: pd.DataFrame) -> np.ndarray:
    """Count the links that leave each object."""
    before = objects["before"].to_numpy()
    return np.bincount(before[before >= 0], minlength=len(before))


def mothers(objects: pd.DataFrame) -> np.ndarray:
    """Tell the objects from which two or more links leave."""
    return child_counts(objects) > 1


def track_table(objects: pd.DataFrame) -> pd.DataFrame:
    """Return each track's `first_row` and `last_row`, its `start`, `end` and `length` in frames,
    its `parent` or -1, and its number of `children`."""
    t, track, before = (objects[name].to_numpy() for name in ("t", "track", "before"))
    order = np.lexsort((t, track))
    opens = np.diff(track[order], prepend=-1) != 0
    first, last = order[opens], order[np.roll(opens, -1)]
    columns = {"first_row": first, "last_row": last, "start": t[first], "end": t[last]}
    return pd.DataFrame(columns, pd.Index(track[first], name="track")).assign(
        length=t[last] - t[first] + 1,
        parent=np.append(track, -1)[before[first]],
        children=child_counts(objects)[last],
    )


def identities(objects: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's identity, which lasts from division to division, and each identity's
    parent or -1. They are numbered from 0 as they appear, so parents come before their children."""
    before = objects["before"].to_numpy()
    start = roots(before, (before >= 0) & ~mothers(objects)[before])
    starts = np.unique(start)
    starts = starts[np.argsort(objects["t"].to_numpy()[starts], kind="stable")]
    number = np.empty(len(objects), np.int64)
    number[starts] = np.arange(len(starts))
    return number[start], np.append(number[start], -1)[before[starts]]
