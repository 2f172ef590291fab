"""What the formats with one file for each frame share."""

import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar
from zipfile import Path as ZipPath

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import MAX_FRAMES, MAX_POINTS, check_limit, reading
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


def read_frames(files: Mapping[int, File], read: Callable[[File], pd.DataFrame]) -> pd.DataFrame:
    """Read the points in each file, two files at a time, and add their `frame`."""

    def read_named(file: File) -> pd.DataFrame:
        with reading(file.name):
            return read(file)

    tables, count = [], 0
    with ThreadPoolExecutor(2) as pool:
        for frame, table in zip(files, pool.map(read_named, files.values()), strict=True):
            check_limit(count := count + len(table), MAX_POINTS, "points")
            tables.append(table.assign(frame=frame))
    return pd.concat(tables, ignore_index=True).rename_axis("point")


def join_frames(
    format: str, frames: Mapping[int, File], read: Callable[[File], pd.DataFrame]
) -> RawTracks:
    """Join files whose `id` starts again in each frame and whose `parent` is in the frame before.

    Rows that are not `valid` are dropped with their links.
    """
    points = read_frames(frames, read)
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
