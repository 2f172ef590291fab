"""What the formats with one file for each frame share."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar
from zipfile import Path as ZipPath

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import MAX_FRAMES, check_limit
from embryosim.models.tracks.reading.raw_tracks import RawTracks

File = TypeVar("File", Path, ZipPath)


def numbered(files: Iterable[File], pattern: str) -> dict[int, File]:
    """Return the files whose names match, in the order of the number that `pattern` captures."""
    found: dict[int, File] = {}
    for file in files:
        if match := re.fullmatch(pattern, file.name, re.IGNORECASE):
            if (number := int(match[1])) in found:
                raise ValueError(f"{found[number].name} and {file.name} are both frame {number}")
            found[number] = file
    check_limit(max(found, default=0), MAX_FRAMES, "frames")
    return dict(sorted(found.items()))


def join_frames(format: str, frames: Mapping[int, pd.DataFrame]) -> RawTracks:
    """Join tables whose `id` starts again in each frame and whose `parent` is in the frame before.

    Rows that are not `valid` are dropped with their links.
    """
    points = pd.concat(frames, names=["frame", "point"]).reset_index(level="frame")
    points = points.reset_index(drop=True).rename_axis("point")
    frame, own, parent = (points[name].to_numpy(np.int64) for name in ("frame", "id", "parent"))
    keys = pd.MultiIndex.from_arrays([frame, own])
    valid = points["valid"].to_numpy()
    if (twice := keys.duplicated()).any():
        raise ValueError(f"id {own[twice][0]} occurs twice in frame {frame[twice][0]}")
    before = keys.get_indexer(pd.MultiIndex.from_arrays([frame - 1, parent]))
    linked = valid & (parent >= 0) & np.isin(frame - 1, list(frames))
    if (lost := linked & (before < 0)).any():
        raise ValueError(f"parent {parent[lost][0]} in frame {frame[lost][0]} does not exist")
    edges = pd.DataFrame({"source": before[linked], "target": np.flatnonzero(linked)})
    raw = RawTracks(format, points, edges, points.index.to_series(name="id"))
    raw.leave_out(~valid, "marked invalid")
    if absent := sorted(set(range(min(frames), max(frames))) - set(frames)):
        raw.notes.append(f"There is no file for frame {absent[0]}, so all tracks break there.")
    return raw
