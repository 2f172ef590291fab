"""The Cell Tracking Challenge: a mask for each frame, and a list of tracks."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import (
    MAX_POINTS,
    MAX_VOXELS_AT_ONCE,
    check_limit,
    reading,
    visible_files,
)
from embryosim.agents.support.images.tiff import open_tiff
from embryosim.agents.table import POSITION
from embryosim.models.tracks.formats.frame_files import numbered
from embryosim.models.tracks.reading.records import Records, numbers
from embryosim.models.tracks.reading.sheet import Sheet

LIST_NAMES = ("man_track.txt", "res_track.txt", "tracks.txt")
MASK_NAME = r"(?:[^.].*?)??(\d+)\.tiff?"
_FRAMES_AT_ONCE = 2


def read_ctc(track_list: Path) -> Records:
    """Read the centroid of each label in the masks beside `track_list`."""
    masks = numbered(visible_files(track_list.parent), MASK_NAME)
    if not masks:
        raise ValueError("there are no masks beside the list of tracks, which has no positions")
    with reading(track_list.name):
        tracks = _track_list(track_list)
    frames, count = {}, 0
    with ThreadPoolExecutor(_FRAMES_AT_ONCE) as pool:
        for frame, labels in zip(masks, pool.map(_labels, masks.values()), strict=True):
            frames[frame], lengths = labels
            check_limit(count := count + len(frames[frame]), MAX_POINTS, "points")
    points = pd.concat(frames, names=["frame"]).reset_index(level="frame").reset_index(drop=True)
    records = Records("ctc", points, lengths=lengths)
    if track_list.name.lower() != "res_track.txt":  # a reference's markers are often mere dots
        del points["radius"]

    seen = tracks["child"].isin(points["track_id"])
    if not seen.all():
        records.notes.append(f"{(~seen).sum():,} of the listed tracks are in no mask.")
    if unlisted := points["track_id"].nunique() - tracks["child"][seen].nunique():
        records.notes.append(f"{unlisted:,} labels are not listed; they are tracks with no parent.")
    records.graph = tracks[seen & ~tracks["parent"].isin(tracks["child"][~seen])]
    return records


def _track_list(path: Path) -> pd.DataFrame:
    table = Sheet(path).read(0, {"child": 0, "parent": 3}, width=4)
    return pd.DataFrame({name: numbers(table[name]) for name in table}, table.index)


def _labels(path: Path) -> tuple[pd.DataFrame, tuple[float | None, ...]]:
    """Return the centre and the radius of each label, in voxels, and the voxel's size."""
    with reading(path.name), open_tiff(path) as (tiff, sizes):
        check_limit(tiff.series[0].size, MAX_VOXELS_AT_ONCE, "voxels")
        mask = tiff.asarray()
        mask = mask.reshape(*(n for n in mask.shape[:-2] if n > 1), *mask.shape[-2:])
        if mask.ndim not in (2, 3) or mask.dtype.kind not in "biuf":
            raise ValueError(f"a mask of shape {mask.shape} and type {mask.dtype} holds no labels")
    # Runs of one label along x are far fewer than its voxels.
    sums = []
    for z, plane in enumerate(mask.reshape(-1, *mask.shape[-2:])):
        y = np.flatnonzero(plane.any(axis=1))
        padded = np.pad(plane[y], ((0, 0), (1, 1)))
        row, x = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), plane.shape[1] + 1)
        runs = np.flatnonzero(padded[row, x + 1] > 0)
        row, x, length = row[runs], x[runs], x[runs + 1] - x[runs]
        centres = [np.full(len(x), z), y[row], x + (length - 1) / 2]
        sums.append(np.stack([padded[row, x + 1], length, *(c * length for c in centres)]))
    label, *moments = np.concatenate(sums, axis=1)
    codes, labels = pd.factorize(label, sort=True)
    size, *totals = (np.bincount(codes, values, len(labels)) for values in moments)
    table = pd.DataFrame({axis: total / size for axis, total in zip(POSITION, totals, strict=True)})
    lengths = tuple(sizes.get(axis) for axis in "ZYX")
    if mask.ndim == 2:
        table = table.drop(columns="z").assign(radius=np.sqrt(size / np.pi))
    elif None in lengths:
        table, lengths = table.assign(radius=np.nan), (None,) * 3
    else:
        volume = size * sizes["Z"] * sizes["Y"] / sizes["X"] ** 2
        table["radius"] = np.cbrt(volume * 3 / (4 * np.pi))
    return table.assign(track_id=labels), lengths
