"""Match points to nuclei by distance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION

_CANDIDATES = 4


def nearest_distances(objects: pd.DataFrame) -> np.ndarray:
    """Return each object's distance to the next one in its frame; NaN if it is alone."""
    positions, distances = objects[POSITION].to_numpy(), np.full(len(objects), np.nan)
    for rows in objects.groupby("t").indices.values():
        if len(rows) > 1:
            distances[rows] = KDTree(positions[rows]).query(positions[rows], [2])[0][:, 0]
    return distances


def nearest_rows(objects: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Return the row of the object that is nearest to each of the `others` in its frame, or -1."""
    nearest, ours = np.full(len(others), -1), objects.groupby("t").indices
    positions, theirs = objects[POSITION].to_numpy(), others[POSITION].to_numpy()
    for t, rows in others.groupby("t").indices.items():
        if t in ours:
            nearest[rows] = ours[t][KDTree(positions[ours[t]]).query(theirs[rows])[1]]
    return nearest


def reaches(true: pd.DataFrame, max_distance: float | None, *, radius: bool) -> np.ndarray:
    """Return how far a point may lie from each object: as far as is given, or its `radius` if that
    is a nucleus's, or else half the spacing in its frame."""
    if max_distance or not len(true):
        return np.full(len(true), max_distance, float)
    if radius:
        return true["radius"].to_numpy(float)
    nearest = pd.Series(nearest_distances(true))
    half = nearest.groupby(true["t"]).transform("median").fillna(nearest.median()) / 2
    reach = np.fmax(half, true.get("radius", np.nan)).to_numpy()
    if np.isnan(reach).any():
        raise ValueError("the truth shows no size of its nuclei: give --max-distance")
    return reach


def match_points(
    objects: pd.DataFrame,
    points: pd.DataFrame,
    reach: np.ndarray,
    *,
    centres: Sequence[np.ndarray] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's point, or -1, and the distance to it.

    In each frame, as many as possible are matched one to one, at the least total distance, each to
    one of the four nearest points within its `reach`. Further `centres` of the objects count as
    well as their own.
    """
    matches, distances = np.full(len(objects), -1), np.full(len(objects), np.nan)
    anchors = np.stack([objects[POSITION].to_numpy(), *centres])
    positions, theirs = points[POSITION].to_numpy(), points.groupby("t").indices
    for t, rows in objects.groupby("t").indices.items():
        if t not in theirs:
            continue
        columns = theirs[t]
        apart, near = KDTree(positions[columns]).query(anchors[:, rows], _CANDIDATES)
        close = (apart <= reach[rows, None]) & (near < len(columns))
        order = np.argsort(apart[close], kind="stable")
        pairs = (np.nonzero(close)[1] * len(columns) + near[close])[order]
        pairs, first = np.unique(pairs, return_index=True)
        (i, j), apart = np.divmod(pairs, len(columns)), apart[close][order][first]
        chosen = (np.bincount(i)[i] == 1) & (np.bincount(j)[j] == 1)
        if len(contested := np.flatnonzero(~chosen)):
            chosen[contested[_assignment(i[contested], j[contested], apart[contested])]] = True
        matches[rows[i[chosen]]], distances[rows[i[chosen]]] = columns[j[chosen]], apart[chosen]
    return matches, distances


def _assignment(i: np.ndarray, j: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the places of the best among the sorted pairs `i`, `j`."""
    i, j = (np.unique(ends, return_inverse=True)[1] for ends in (i, j))
    rows, width = np.arange(i.max() + 1), j.max() + 1
    # Each row may also take a costly column of its own, which stands for no match.
    cost = np.r_[1 + distances / (distances.max() or 1), np.full(len(rows), 2.0 + len(rows))]
    graph = coo_array((cost, (np.r_[i, rows], np.r_[j, width + rows]))).tocsr()
    a, b = min_weight_full_bipartite_matching(graph)
    return (i * width + j).searchsorted((a.astype(np.int64) * width + b)[b < width])
