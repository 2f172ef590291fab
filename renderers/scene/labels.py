"""Who is seen, and under which label: decided from the table, before anything is painted.

A nucleus is seen when its body reaches into the field. It then owns at least one voxel, its anchor,
so masks and lineage agree although every block is rendered alone.
"""

from collections.abc import Iterator
from itertools import count, product

import numpy as np
import pandas as pd

from embryosim.renderers.scene.sampling import sample_nucleus
from embryosim.renderers.scene.specimen import Specimen
from embryosim.renderers.scene.views import View
from embryosim.renderers.videos.atlas import Atlas
from embryosim.renderers.videos.library import NucleusLibrary

_ROWS_AT_ONCE = 200_000


def seen_rows(specimen: Specimen, view: View, library: NucleusLibrary) -> np.ndarray:
    """Return, for each row of the table, whether that nucleus reaches into the field."""
    seen, near = np.empty((2, len(specimen.table)), bool)
    for first in range(0, len(seen), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        outside = view.distance_outside(specimen.nuclei["position"][rows])
        seen[rows], near[rows] = outside < 0, outside < specimen.reaches(rows, library)
    border = np.flatnonzero(near & ~seen)
    for rows_of_frame in np.split(border, np.flatnonzero(np.diff(specimen.t[border])) + 1):
        if len(rows_of_frame):
            bodies = specimen.bodies(rows_of_frame, view, library)
            seen[rows_of_frame] = _find_anchors(bodies, library.atlas, view.shape)
    crowd = np.bincount(specimen.t[seen] - specimen.t[0]).max(initial=0)
    if crowd > np.prod(view.shape, dtype=float):
        raise ValueError(f"{crowd} nuclei cannot each have a voxel of a field of {view.shape}")
    return seen


def number_tracks(table: pd.DataFrame, seen: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's label, 0 if unseen, and the lineage: `first`, `last`, `parent` by label.

    Labels count from 1 in the order of appearance. Each covers an unbroken run of frames, so a
    track that leaves and returns becomes its own child.
    """
    rows = np.flatnonzero(seen)
    rows = rows[np.argsort(table["track_id"].to_numpy()[rows], kind="stable")]
    track, t = (table[name].to_numpy()[rows] for name in ("track_id", "t"))
    opens = np.ones(len(rows), bool)
    opens[1:] = (track[1:] != track[:-1]) | (t[1:] != t[:-1] + 1)
    starts = np.flatnonzero(opens)
    runs = pd.DataFrame(
        {"track": track[starts], "first": t[starts], "last": t[np.roll(opens, -1)]},
    )
    runs["label"] = runs["first"].rank(method="first").astype(np.int64)
    labels = np.zeros(len(table), np.uint32)
    labels[rows] = runs["label"].to_numpy()[opens.cumsum() - 1]

    endings = runs.drop_duplicates("track", keep="last").set_index("track")
    mothers = endings.reindex(table["parent_track_id"].to_numpy()[rows[starts]], fill_value=0)
    mother = np.where(mothers["last"].to_numpy() < runs["first"], mothers["label"].to_numpy(), 0)
    runs["parent"] = np.where(runs["track"].duplicated(), np.roll(runs["label"], 1), mother)
    return labels, runs.set_index("label").sort_index()[["first", "last", "parent"]]


def set_anchors(bodies: np.ndarray, atlas: Atlas, shape: tuple[int, ...]) -> None:
    """Reserve a different voxel for each of the seen `bodies`, at or near its centre."""
    _find_anchors(bodies, atlas, shape)
    voxels = np.ravel_multi_index(bodies["anchor"].T, shape)
    if np.diff(np.sort(voxels)).all():
        return
    taken = set(map(tuple, bodies["anchor"].tolist()))
    for n in np.flatnonzero(pd.Index(voxels).duplicated()):
        free = next(voxel for voxel in _outwards(bodies["anchor"][n], shape) if voxel not in taken)
        taken.add(free)
        bodies["anchor"][n] = free


def _outwards(centre: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for reach in count(1):
        sides = [
            range(max(at - reach, 0), min(at + reach + 1, side))
            for at, side in zip(centre.tolist(), shape, strict=True)
        ]
        yield from sorted(product(*sides), key=lambda voxel: np.square(voxel - centre).sum())


def _find_anchors(bodies: np.ndarray, atlas: Atlas, shape: tuple[int, ...]) -> np.ndarray:
    """Anchor each body at its centre's voxel, or else at its deepest one in the field, if any."""
    centres, last = bodies["centre"], np.subtract(shape, 1)
    nearest = np.floor(centres + 0.5)
    bodies["anchor"] = nearest.clip(0, last)
    seen = (bodies["anchor"] == nearest).all(axis=1)
    starts = np.ceil(centres - bodies["half"]).clip(0, shape).astype(int)
    boxes = np.floor(centres + bodies["half"]).clip(-1, last).astype(int) + 1 - starts
    for n in np.flatnonzero(~seen & (boxes > 0).all(axis=1)):
        values, levels = np.empty((2, *boxes[n]), np.float32)
        sample_nucleus(bodies[n], atlas, tuple(starts[n].tolist()), values, levels)
        deepest = np.unravel_index(levels.argmin(), levels.shape)
        if levels[deepest] < 1:
            bodies["anchor"][n], seen[n] = starts[n] + deepest, True
    return seen
