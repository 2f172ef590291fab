"""The Cell Tracking Challenge's scores, from py-ctcmetrics.

The library gets our matching instead of images, which spares its pass over the voxels and its
overflow of 16-bit labels. Its work grows with the square of its input, so it gets small pieces
whose counts add up. `cover` is the found row that holds each true object, or -1.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd
from ctc_metrics import metrics
from ctc_metrics.metrics.biological.bc import is_matching
from ctc_metrics.utils.representations import count_acyclic_graph_correction_operations
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from embryosim.experiments.evaluation.lineages import mothers

TOLERANCES = range(4)
"""Frames by which a division may be early or late: the i of BC(i)."""
_OF_OBJECTS, _OF_LINKS = ("NS", "FN", "FP", "num_vertices"), ("ED", "EA", "EC", "num_edges")
_PIECE = 500


def seg(true_count: int, ious: np.ndarray) -> float:
    """Return SEG from the IoUs of the true objects that are held by a found one."""
    return metrics.seg([range(true_count)], [ious]) if true_count else np.nan


def graph_scores(
    true: pd.DataFrame, found: pd.DataFrame, cover: np.ndarray, *, tracked: bool
) -> dict[str, float]:
    """Return DET and, of a tracking, TRA and LNK, with the operations that they weigh."""
    counts = _operations(true, found, cover, tracked)
    scores = {"DET": metrics.det(**counts) if len(true) else np.nan}
    if tracked:
        scores["TRA"] = metrics.tra(**counts)[0] if len(true) else np.nan
        scores["LNK"] = metrics.lnk(**counts) if counts["num_edges"] else np.nan
    names = _OF_OBJECTS[:3] + (_OF_LINKS[:3] if tracked else ())
    return scores | {f"AOGM_{name}": counts[name] for name in names}


def _operations(
    true: pd.DataFrame, found: pd.DataFrame, cover: np.ndarray, tracked: bool
) -> dict[str, int]:
    """Fold the film into two frames: each object is in both, and each link leads from the first to
    the second. That keeps the operations on links, doubles those on objects, and falls apart into
    small groups. Groups of one object for each side and frame are counted once for each kind."""
    offset, count = len(true), len(true) + len(found)
    partner = np.concatenate([np.where(cover >= 0, cover + offset, -1), np.full(len(found), -1)])
    before, continues = np.full(count, -1), np.zeros(count, bool)
    for start, objects in ((0, true), (offset, found)) if tracked else ():
        earlier, track = objects["before"].to_numpy(), objects["track"].to_numpy()
        before[start : start + len(objects)] = np.where(earlier >= 0, earlier + start, -1)
        continues[start : start + len(objects)] = (earlier >= 0) & (track[earlier] == track)
    nodes = np.arange(2 * count)
    part = 2 * (nodes % max(count, 1) >= offset) + (nodes >= count)
    partner = np.concatenate([partner, np.where(partner >= 0, partner + count, -1)])
    before, continues = np.r_[np.full(count, -1), before], np.r_[np.zeros(count, bool), continues]
    ends = np.concatenate([partner, before])
    edges = np.tile(nodes, 2)[ends >= 0], ends[ends >= 0]
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(len(nodes),) * 2)
    groups, group = connected_components(graph, directed=False)

    state = 1 + (partner >= 0) + 2 * (before >= 0) + 4 * continues
    kind = np.bincount(group, state * 16**part, groups).astype(int)
    simple = np.bincount(4 * group + part, minlength=4 * groups).reshape(-1, 4).max(axis=1) <= 1
    _, examples, weights = np.unique(kind[simple], return_index=True, return_counts=True)
    piece = np.full(groups, -1)
    piece[np.flatnonzero(simple)[examples]] = np.arange(len(examples))
    piece[~simple] = len(examples) + np.cumsum(np.bincount(group)[~simple]) // _PIECE
    kept = np.flatnonzero(piece[group] >= 0)
    totals: Counter[str] = Counter()
    for number, rows in pd.Series(kept).groupby(piece[group[kept]]).indices.items():
        counts = _count_piece(kept[rows], part, partner, before, continues)
        weight = weights[number] if number < len(weights) else 1
        totals.update({name: int(weight * counts[name]) for name in _OF_OBJECTS + _OF_LINKS})
    return {name: totals[name] // (1 + (name in _OF_OBJECTS)) for name in _OF_OBJECTS + _OF_LINKS}


def _count_piece(
    nodes: np.ndarray,
    part: np.ndarray,
    partner: np.ndarray,
    before: np.ndarray,
    continues: np.ndarray,
) -> dict[str, int]:
    """Hand sorted `nodes` to the library, with a flawless track 1, as it fails on empty frames."""
    part, partner, before, continues = (a[nodes] for a in (part, partner, before, continues))
    parent = np.where(before >= 0, nodes.searchsorted(before) + 2, 0)
    label = np.where(continues, parent, np.arange(len(nodes)) + 2)
    frame = part % 2
    last = frame | np.isin(label, label[continues])
    rows = np.column_stack([label, frame, last, parent])
    tracks = [np.vstack([[1, 0, 1, 0], rows[~continues & (part // 2 == side)]]) for side in (0, 1)]
    labels = [np.sort(np.r_[1, label[part == i]]) for i in range(4)]
    matched = [(part == i) & (partner >= 0) for i in (0, 1)]
    counts = count_acyclic_graph_correction_operations(
        *tracks,
        labels[:2],
        labels[2:],
        [np.r_[1, label[rows]] for rows in matched],
        [np.r_[1, label[nodes.searchsorted(partner[rows])]] for rows in matched],
    )
    counts["num_vertices"] -= 2
    counts["num_edges"] -= 1
    return counts


def division_scores(
    true: pd.DataFrame, found: pd.DataFrame, cover: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """Return BC(i), and the true rows whose division was found within one frame."""
    ours, theirs = _divisions(true), _divisions(found)
    held = np.flatnonzero(cover >= 0)
    t, track = true["t"].to_numpy()[held], true["track"].to_numpy()[held]
    other = found["track"].to_numpy()[cover[held]]
    family = [i for mother, d in theirs.items() for i in (mother, *d["children"])]
    wanted = np.isin(other, family)
    holds, candidates = defaultdict(list), []
    for frame, a, b in np.column_stack([t, track, other])[wanted].tolist():
        holds[frame, b].append(a)
        if a in ours and b in theirs and frame == min(ours[a]["end"], theirs[b]["end"]):
            candidates.append((a, b))
    hits: dict[int, list[int]] = {i: [] for i in TOLERANCES}
    for a, b in candidates:
        ref, comp = ours[a], theirs[b]
        frames = {min(ref["end"], comp["end"]), *ref["starts"], *comp["starts"]}
        pairs = {
            frame: [(i, j) for j in (b, *comp["children"]) for i in holds.get((frame, j), ())]
            for frame in frames
        }
        mapped = [{f: [pair[side] for pair in pairs[f]] for f in frames} for side in (0, 1)]
        facts = [d[name] for name in ("children", "end", "starts") for d in (ref, comp)]
        for i in TOLERANCES:
            if is_matching(np.int64(b), np.int64(a), *mapped, *facts, i):
                hits[i].append(ref["row"])
    scores: dict[str, float] = {}
    for i, rows in hits.items():
        score = metrics.bc(len(rows), len(theirs) - len(rows), len(ours) - len(rows))
        scores[f"BC({i})"] = np.nan if score is None else score
    scores |= {
        "division_recall": len(hits[1]) / len(ours) if ours else np.nan,
        "division_precision": len(hits[1]) / len(theirs) if theirs else np.nan,
        "true_divisions": len(ours),
        "found_divisions": len(theirs),
    }
    return scores, np.array(hits[1], int)


def _divisions(objects: pd.DataFrame) -> dict[int, dict[str, Any]]:
    """Return, for each track that divides, its last `row` and frame and its children's tracks."""
    t, track, before = (objects[name].to_numpy() for name in ("t", "track", "before"))
    divisions: dict[int, dict[str, Any]] = {}
    for child in np.flatnonzero((before >= 0) & mothers(objects)[before]).tolist():
        row = before[child]
        new = {"row": row, "end": int(t[row]), "children": [], "starts": []}
        division = divisions.setdefault(int(track[row]), new)
        division["children"].append(int(track[child]))
        division["starts"].append(int(t[child]))
    return divisions
