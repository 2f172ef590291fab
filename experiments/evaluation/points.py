"""Point tracks: lay them on the truth, and match them to nuclei by distance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.settings import Coordinates
from embryosim.experiments.evaluation.sources import Source
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.tracks import Tracks

_CANDIDATES = 4
_CHOICES = {
    "voxels": "voxels (of the images)",
    "image": "image (µm from the first voxel)",
    "table": "table (as in the truth's table)",
}


def points_on_images(
    source: Source,
    truth: Source,
    *,
    coordinates: Coordinates | None,
    voxel_size: np.ndarray,
    calibrated: bool,
    reading: dict[str, Any],
) -> tuple[Tracks, Coordinates]:
    """Read tracks as µm from the first voxel, in frames from 0, and say what they were in."""
    coordinates = coordinates or source.coordinates
    if coordinates == "voxels":
        reading = reading | {"scale": tuple(voxel_size)}
    tracks = read_tracks(source.points, **reading)
    if coordinates is None and "voxel_x" in tracks.attributes and truth.affine is not None:
        coordinates = "table"
    if coordinates is None and tracks.calibrated and truth.affine is None and tracks.nuclei is None:
        coordinates = "image"
    if coordinates is None:
        choices = list(_CHOICES.values())[tracks.calibrated : 2 + (truth.affine is not None)]
        unknown = "where its origin is" if tracks.calibrated else "its unit"
        raise ValueError(
            f"{source.name} does not say {unknown}: give --coordinates {' or '.join(choices)}"
        )
    if coordinates == "image" and not calibrated:
        raise ValueError(
            f"{source.name} is in µm, and the images state no voxel size: give --voxel-size"
        )
    if coordinates == "table":
        if truth.affine is None or truth.frames is None or truth.drift is None:
            raise ValueError(
                "only a generated dataset has a table: use coordinates image or voxels"
            )
        t = tracks.t - truth.frames.start
        positions = tracks.positions + truth.drift.reindex(t).fillna(0).to_numpy(float)
        voxels = positions @ truth.affine[:3, :3].T + truth.affine[:3, 3]
        tracks = replace(tracks, t=t, positions=voxels * voxel_size)
    return tracks, coordinates


def points_beside_points(
    truth: Source, result: Source, *, coordinates: Coordinates | None, reading: dict[str, Any]
) -> tuple[Tracks, Tracks]:
    """Read two sets of tracks that must share their coordinates."""
    true, found = read_tracks(truth.points), read_tracks(result.points, **reading)
    if coordinates not in (None, "table"):
        raise ValueError(
            f"{truth.name} has no images, so {result.name} cannot be in {coordinates!r}: give the "
            "dataset as the truth, or --coordinates table if both are alike"
        )
    if coordinates is None and (
        not (true.calibrated and found.calibrated) or result.coordinates == "image"
    ):
        raise ValueError(
            f"it is not known that {result.name} has the unit and origin of {truth.name}: "
            "give --coordinates table if it does, with --set scale=Z,Y,X if its unit differs"
        )
    return true, found


def check_frames(tracks: Tracks, frames: range, name: str, notes: list[str]) -> None:
    """Refuse points beyond the frames that they are compared with."""
    first, last = tracks.t.min(), tracks.t.max()
    spans = f"frames {first} to {last}, and the other side {frames[0]} to {frames[-1]}"
    if first < frames[0] or last > frames[-1]:
        raise ValueError(f"{name} has {spans}")
    if (first, last) != (frames[0], frames[-1]):
        notes.append(f"{name} has {spans}; the rest count as empty.")


def point_objects(tracks: Tracks) -> pd.DataFrame:
    """Return a row for each point. Its `label` is its track's."""
    ids = tracks.attributes["track_id"] if "track_id" in tracks.attributes else tracks.lineage()[0]
    positions = dict(zip(POSITION, tracks.positions.T, strict=True))
    return pd.DataFrame({"t": tracks.t, "label": np.asarray(ids), **positions})


def nearest_distances(objects: pd.DataFrame) -> np.ndarray:
    """Return each object's distance to the next one in its frame; NaN if it is alone."""
    positions, distances = objects[POSITION].to_numpy(), np.full(len(objects), np.nan)
    for rows in objects.groupby("t").indices.values():
        if len(rows) > 1:
            distances[rows] = KDTree(positions[rows]).query(positions[rows], [2])[0][:, 0]
    return distances


def match_points(
    objects: pd.DataFrame,
    points: pd.DataFrame,
    reach: np.ndarray,
    *,
    centres: Sequence[np.ndarray] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's point, or -1, and the distance to it.

    In each frame, as many as possible are matched one to one within their `reach`, at the least
    total distance. Further `centres` of the objects count as well as their own.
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
