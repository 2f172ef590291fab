"""From what a file gives to tracks in frames and micrometres."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from embryosim.agents.support.guards import MAX_FRAMES, MAX_POINTS, check_limit
from embryosim.agents.table import COLUMNS, FORMAT_VERSION, POSITION, VERSION_COLUMN
from embryosim.models.tracks.plausibility import without_strays
from embryosim.models.tracks.reading.cells import integers, numbers, refuse, whole_numbers
from embryosim.models.tracks.reading.frames import check_times_are_frames, find_frames
from embryosim.models.tracks.reading.linking import find_links
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.track_links import table_links
from embryosim.models.tracks.tracks import Tracks

MAX_COORDINATE = 1e12
"""In µm. Far beyond any stage position, and safe to square."""


def assemble(raw: RawTracks, settings: ReadingSettings, *, name: str) -> Tracks:
    """Check the points, and work out their frames, positions and links."""
    if not len(raw.points):
        raise ValueError("it holds no points")
    check_limit(len(raw.points), MAX_POINTS, "points")
    if ours := VERSION_COLUMN in raw.points:
        _check_version(raw.points[VERSION_COLUMN])
        raw.lengths, t, stated = (1.0, 1.0, 1.0), integers(raw.points["t"]), None
    else:
        _tidy(raw)
        t, stated = find_frames(raw, settings.time_step)
    check_limit(np.ptp(t) + 1, MAX_FRAMES, "frames from the first to the last")
    points, (scale, calibrated) = raw.points, _scale(raw, settings)
    positions = _positions(raw, scale)
    links = table_links(points, t) if ours and raw.edges is None else find_links(raw, t, positions)
    if not ours and "frame" not in points and settings.time_step is None:
        check_times_are_frames(raw, t, links)
    if ours and raw.edges is not None and not _agrees(points, t, links):
        raw.notes.append("The links were edited, so this is no longer a nuclei table.")
        ours = False
    attributes = _own_attributes(points) if ours else _attributes(raw)
    if "radius" in attributes:
        attributes["radius"] *= raw.radius_unit or float(scale[2])
    if not len(links):
        raw.notes.append(
            "No point is linked to another. Links need the columns id and parent_id, or track_id; "
            "the setting `columns` maps other names."
        )
    tracks = Tracks(
        *(t, positions, links, attributes),
        name=name,
        notes=tuple(raw.notes),
        calibrated=calibrated,
        frame_interval=raw.frame_interval,
        format=raw.format,
        stated_frames=stated,
        point_ids=None if raw.ids is None else whole_numbers(raw.ids),
        strays_allowed=ours or settings.stray_points != "refuse",
    )
    return without_strays(tracks) if settings.stray_points == "drop" else tracks


def _tidy(raw: RawTracks) -> None:
    """Leave out the candidates that a tracker has rejected, and a z that is empty."""
    if "solution" in raw.points:
        flags = raw.points["solution"].astype("string").str.strip().str.lower()
        rejected = flags.isin(["false", "0", "0.0"]).to_numpy()
        raw.leave_out(rejected, 'marked as no solution (columns.solution="" reads them)')
    if "z" in raw.points and not raw.points["z"].count():
        del raw.points["z"]


def _agrees(table: pd.DataFrame, t: np.ndarray, links: np.ndarray) -> bool:
    """Tell whether a graph's links are still those that its columns describe."""
    if table[VERSION_COLUMN].hasnans:
        return False
    given, implied = (np.sort(pairs @ [len(t), 1]) for pairs in (links, table_links(table, t)))
    return np.array_equal(given, implied)


def _check_version(column: pd.Series) -> None:
    if (version := numbers(column.dropna()).max(initial=0)) > FORMAT_VERSION:
        raise ValueError(
            f"this nuclei table has format version {version:g}, and this embryosim reads up to "
            f"version {FORMAT_VERSION}; upgrade embryosim"
        )


def _scale(raw: RawTracks, settings: ReadingSettings) -> tuple[np.ndarray, bool]:
    """Return µm for each unit of z, y and x, and whether that is known."""
    stated = [length for length in raw.lengths if length is not None]
    if settings.scale is not None:
        scale = np.array(settings.scale)
        if stated and raw.lengths != settings.scale:
            raw.notes.append("`scale` replaces the unit that the file states.")
        if raw.radius_unit and raw.lengths[2]:
            raw.radius_unit *= settings.scale[2] / raw.lengths[2]
        return (scale if np.ptp(scale) else scale * raw.stretch), True
    if stated:
        for axis, length in zip(POSITION, raw.lengths, strict=True):
            if not length and axis in raw.points and np.ptp(numbers(raw.points[axis])):
                raise ValueError(
                    f"no unit of length is stated for {axis}, unlike the other axes, so it may be "
                    "in voxels; give `scale` (z,y,x), which is 1 for an axis in µm"
                )
        return np.array([length or stated[-1] for length in raw.lengths]), True
    raw.notes.append(
        "The file states no unit of length, so positions count as µm. "
        "If they are voxels, give their size as `scale` (z,y,x)."
    )
    return np.array(raw.stretch), False


def _positions(raw: RawTracks, scale: np.ndarray) -> np.ndarray:
    if "z" not in raw.points:
        raw.notes.append("There is no z, so the tracks lie in the plane z = 0; see `columns`.")
    positions = np.zeros((len(raw.points), 3))
    for i, axis in enumerate(POSITION):
        if axis in raw.points:
            values, limit = numbers(raw.points[axis]), MAX_COORDINATE / scale[i]
            too_far = (values < -limit) | (values > limit)
            refuse(too_far, raw.points[axis], f"beyond the limit of {MAX_COORDINATE:g} µm")
            np.multiply(values, scale[i], out=positions[:, i])
    return positions


def _attributes(raw: RawTracks) -> pd.DataFrame:
    attributes = pd.DataFrame(index=pd.RangeIndex(len(raw.points)))
    column = raw.points.get("track_id")
    if column is not None and not column.hasnans and (ids := whole_numbers(column)) is not None:
        attributes = pd.DataFrame({"track_id": ids}, copy=False)
    if "radius" in raw.points:
        radius = numbers(raw.points["radius"], required=False).astype(float)
        if (valid := (radius > 0) & (radius < MAX_COORDINATE)).any():
            attributes["radius"] = np.where(valid, radius, np.median(radius[valid]))
            if not valid.all():
                raw.notes.append(f"{(~valid).sum():,} points have no radius: the median is used.")
    return attributes


def _own_attributes(points: pd.DataFrame) -> pd.DataFrame:
    known = {
        name: (integers if "int" in dtype else numbers)(points[name]).astype(dtype, copy=False)
        for name, dtype in COLUMNS.items()
        if name in points and name not in ("t", *POSITION)
    }
    others = {name: _plain(points[name]) for name in points if name not in COLUMNS}
    return pd.DataFrame(known | others, copy=False)


def _plain(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "iuf":
        return pa.array(column).to_numpy(zero_copy_only=False)
    return column.array
