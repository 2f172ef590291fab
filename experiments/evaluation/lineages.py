"""Links between objects. Each row gets `before`, the row it comes from or -1, and a `track`.

As in the Challenge, a track ends at a division and at a gap, and what follows is its child.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import reading
from embryosim.models.tracks.reading.records import numbers
from embryosim.models.tracks.reading.sheet import Sheet
from embryosim.models.tracks.tracks import Tracks

_LIST_COLUMNS = {"label": 0, "first": 1, "last": 2, "parent": 3}


def read_track_list(path: Path) -> pd.DataFrame:
    """Read the `first` and `last` frame and the `parent` of each label from a res_track.txt."""
    with reading(path):
        table = pd.DataFrame({name: np.empty(0, int) for name in _LIST_COLUMNS})
        if path.read_bytes().strip():
            cells = Sheet(path).read(0, _LIST_COLUMNS, width=4)
            table = pd.DataFrame({name: numbers(cells[name]).astype(np.int64) for name in cells})
        if (twice := table["label"].duplicated()).any():
            raise ValueError(f"track {table['label'][twice].iloc[0]} is listed twice")
    return table.set_index("label")


def link_by_label(
    objects: pd.DataFrame, track_list: pd.DataFrame | None, name: str, notes: list[str]
) -> pd.DataFrame:
    """Link equal labels over time, and each label's first object to its parent's last."""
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
        if "first" in listed:
            spans = (listed["first"] != t[firsts]) | (listed["last"] != t[lasts])
            wrong += (spans & listed["first"].notna()).sum()
        if wrong:
            notes.append(f"{name}: the list and the masks differ on {wrong:,} tracks; masks count.")
    return objects.assign(before=before, track=track)


def link_like(
    objects: pd.DataFrame, tracks: Tracks, rows: np.ndarray, notes: list[str]
) -> pd.DataFrame:
    """Link objects as `tracks` link their points. `rows` is each point's object, or -1.

    A link passes over points without an object.
    """
    if merges := len(tracks.links) - np.count_nonzero(tracks.predecessors >= 0):
        notes.append(f"{merges:,} links that merge tracks were left out; the first link counts.")
    earlier = tracks.predecessors.copy()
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


def mothers(objects: pd.DataFrame) -> np.ndarray:
    """Tell the rows from which two or more links leave."""
    before = objects["before"].to_numpy()
    return np.bincount(before[before >= 0], minlength=len(before)) > 1


def link_outcomes(true: pd.DataFrame, found: pd.DataFrame, cover: np.ndarray) -> np.ndarray:
    """Say what became of the link that leads to each true object.

    It is `right`; `wrong` (it comes from another object); `missing`; `undetected` (one of its ends
    was not found, or not alone); or there is `none`.
    """
    before = true["before"].to_numpy()
    alone = np.where(np.bincount(cover + 1, minlength=1)[cover + 1] == 1, cover, -1)
    chosen = np.append(found["before"].to_numpy(), -1)[alone]
    outcomes = {
        "none": before < 0,
        "undetected": (alone < 0) | (alone[before] < 0),
        "missing": chosen < 0,
        "right": chosen == alone[before],
    }
    return np.select(list(outcomes.values()), list(outcomes), "wrong")
