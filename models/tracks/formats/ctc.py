"""The Cell Tracking Challenge: a mask for each frame, and a list of tracks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit, reading, visible_files
from embryosim.models.tracks.formats.frame_files import numbered, read_frames
from embryosim.models.tracks.reading.cells import integers
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.text_table import TextTable

LIST_NAMES = ("man_track.txt", "res_track.txt", "tracks.txt")
MASK_NAME = r"(?:[^.].*?)??(\d+)\.tiff?"
_LIST_COLUMNS = {"label": 0, "first": 1, "last": 2, "parent": 3}


def read_ctc(track_list: Path) -> RawTracks:
    """Read the centroid of each label in the masks beside `track_list`."""
    masks = numbered(visible_files(track_list.parent), MASK_NAME)
    if not masks:
        raise ValueError("there are no masks beside the list of tracks, which has no positions")
    tracks = read_track_list(track_list).rename_axis("child").reset_index()
    raw = RawTracks("ctc", points := read_frames(masks, _labels))
    if len(points):
        sides, calibrated = points.pop("voxel").iloc[0]
        raw = replace(raw, lengths=sides) if calibrated else replace(raw, stretch=sides)
    # A reference's markers are often mere dots, and a volume needs the voxel's proportions.
    if track_list.name.lower() != "res_track.txt" or not points["radius"].any():
        del points["radius"]
    else:
        raw.drop_placeholder_radius()

    seen = tracks["child"].isin(points["track_id"])
    if not seen.all():
        raw.notes.append(f"{(~seen).sum():,} of the listed tracks are in no mask.")
    if unlisted := points["track_id"].nunique() - seen.sum():
        raw.notes.append(f"{unlisted:,} labels are not listed; they are tracks with no parent.")
    raw.graph = tracks[seen & ~tracks["parent"].isin(tracks["child"][~seen])]
    return raw


def read_track_list(path: Path) -> pd.DataFrame:
    """Read the `first` and `last` frame and the `parent` of each label from a res_track.txt."""
    with reading(path):
        table = pd.DataFrame(columns=list(_LIST_COLUMNS), dtype=np.int64)
        if path.read_bytes().strip():
            cells = TextTable(path).read(0, _LIST_COLUMNS, width=4)
            table = pd.DataFrame({name: integers(cells[name]) for name in cells})
        if (twice := table["label"].duplicated()).any():
            raise ValueError(f"track {table['label'][twice].iloc[0]} is listed twice")
    return table.set_index("label")


def _labels(path: Path) -> pd.DataFrame:
    """Return each label's centre and radius in voxels, and the size of the `voxel`."""
    from embryosim.agents.support.centroids import label_centroids  # these are slow to import
    from embryosim.agents.support.images.reading import StoredImage, open_image

    image = open_image(StoredImage(path, path.stem), labels=True)
    if len(image.frames) != 1:
        raise ValueError(f"it holds {len(image.frames)} time points, and a mask must hold one")
    check_limit((mask := image.frames[0]).size, MAX_VOXELS_AT_ONCE, "voxels")
    table = label_centroids(mask).rename(columns={"label": "track_id"})
    voxels, (z, y, x) = table.pop("voxels"), (1.0, 1.0, 1.0, *(image.spacing or ()))[-3:]
    if mask.ndim == 2:
        table = table.drop(columns="z").assign(radius=np.sqrt(voxels * y / x / np.pi))
    else:
        table["radius"] = np.cbrt(voxels * z * y / x**2 * 3 / (4 * np.pi)) if image.spacing else 0
    return table.assign(voxel=[((z, y, x), image.calibrated)] * len(table))
