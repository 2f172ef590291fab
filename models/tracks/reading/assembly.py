"""From a file's records to tracks in frames and micrometres."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from embryosim.agents.support.guards import MAX_FRAMES, MAX_POINTS, check_limit
from embryosim.agents.table import COLUMNS, FORMAT_VERSION, POSITION, VERSION_COLUMN
from embryosim.models.tracks.reading.linking import find_links, track_links
from embryosim.models.tracks.reading.records import (
    Records,
    in_blocks,
    numbers,
    place,
    shown,
    whole_numbers,
)
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.tracks import Tracks

MAX_COORDINATE = 1e12
"""In µm. Far beyond any stage position, and safe to square."""


def assemble(records: Records, settings: ReadingSettings, *, name: str) -> Tracks:
    """Check the records, and work out their frames, positions and links."""
    points = records.points
    if not len(points):
        raise ValueError("it holds no points")
    check_limit(len(points), MAX_POINTS, "points")
    if ours := VERSION_COLUMN in points:
        _check_version(points[VERSION_COLUMN])
        records.lengths = (1.0, 1.0, 1.0)
    t = _whole(points["t"]) if ours else _frames(records, settings.time_step)
    check_limit(np.ptp(t) + 1, MAX_FRAMES, "frames from the first to the last")
    if "z" in points and not ours and not points["z"].count():
        del points["z"]
    scale, calibrated = _scale(records, settings)
    positions = _positions(records, scale)
    if ours and records.edges is None:
        links = own_links(points, t)
    else:
        links = find_links(records, t, positions)
        if ours and not (ours := _agrees(points, t, links)):
            records.notes.append("The links were edited, so this is no longer a nuclei table.")
    attributes = _own_attributes(points) if ours else _attributes(records)
    if "radius" in attributes and scale[2] != 1:
        attributes["radius"] *= float(scale[2])
    if not len(links):
        records.notes.append(
            "No point is linked to another. Links need the columns id and parent_id, or track_id; "
            "the setting `columns` maps other names."
        )
    notes, interval = tuple(records.notes), records.frame_interval
    return Tracks(
        t, positions, links, attributes, name, notes, calibrated, interval, records.format
    )


def own_links(table: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Return the links of a nuclei table, which may have been cut to some frames."""
    track = table["track_id"]
    return track_links(track, t, track, table["parent_track_id"], whole=False)


def _agrees(table: pd.DataFrame, t: np.ndarray, links: np.ndarray) -> bool:
    """Tell whether a graph's links are still those that its columns describe."""
    if table[VERSION_COLUMN].hasnans:
        return False
    given, implied = (np.sort(pairs @ [len(t), 1]) for pairs in (links, own_links(table, t)))
    return np.array_equal(given, implied)


def _check_version(column: pd.Series) -> None:
    if (version := numbers(column.dropna()).max(initial=0)) > FORMAT_VERSION:
        raise ValueError(
            f"this nuclei table has format version {version:g}, and this embryosim reads up to "
            f"version {FORMAT_VERSION}; upgrade embryosim"
        )


def _whole(column: pd.Series) -> np.ndarray:
    values = numbers(column)
    if values.dtype.kind == "f" and (wrong := (values % 1 != 0) | (abs(values) > 2**53)).any():
        row = wrong.argmax()
        raise ValueError(
            f"{column.name} in {place(column, row)} is {shown(column, row)}, not a whole number"
        )
    if values.min() < -(2**53) or values.max() > 2**53:
        raise ValueError(f"{column.name} holds numbers that are too large")
    return values.astype(np.int64, copy=False)


def _frames(records: Records, step: float | None) -> np.ndarray:
    """Return the frame numbers that the file gives, or else those that its times imply."""
    points, unit = records.points, records.time_unit
    if "frame" in points:
        t = _whole(points["frame"])
        if unit and "t" in points and records.frame_interval is None and np.ptp(t):
            first, last = numbers(points["t"], required=False)[[t.argmin(), t.argmax()]]
            if last > first:
                records.frame_interval = float(unit * (last - first) / np.ptp(t))
        return t
    times = numbers(points["t"])
    if times.dtype.kind != "f" and step is None and unit is None:
        head = np.unique(times[:: max(len(times) // 10_000, 1)])
        if (np.diff(head) == 1).any():  # plainly frames
            return _whole(points["t"])
    codes, values = pd.factorize(times, sort=True)
    values = values.astype(float)
    if abs(values).max() > 2**53:
        raise ValueError("t holds numbers that are too large")
    if step is not None:
        frames = np.round((values - values[0]) / step)
    else:
        frames, step = _even_steps(values, records)
    check_limit(frames[-1] + 1, MAX_FRAMES, "frames from the first to the last")
    if step != 1 and len(values) > 1:
        records.notes.append(f"Times were turned into frames, with one frame every {step:g}.")
    if unit and len(values) > 1:
        records.frame_interval = step * unit
    first = round(values[0] / step)
    return (frames + (first if abs(first) <= MAX_FRAMES else 0)).astype(np.int64)[codes]


def _even_steps(times: np.ndarray, records: Records) -> tuple[np.ndarray, float]:
    """Return the frame, from 0, of each of the sorted distinct `times`, and the step."""
    gaps = np.diff(times)
    if not len(gaps):
        return np.zeros(1), 1.0
    if records.time_unit is None and not (times % 1).any():
        whole = gaps.astype(np.int64)
        # Small irregular gaps are missing frames, and two times alone show no rhythm.
        if len(gaps) == 1 or (np.gcd.reduce(whole) == 1 and whole.min() < 10):
            return times - times[0], 1.0
    step = float(np.median(gaps[gaps < 1.5 * gaps.min()]))
    steps = np.round(gaps / step)
    if abs(gaps / step - steps).max() < 0.25 and steps.mean() < 10:
        return np.r_[0, np.cumsum(steps)], float(f"{np.ptp(times) / steps.sum():.9g}")
    if gaps.max() < 10 * gaps.min():
        records.notes.append("The times are unevenly spaced; each became the next frame.")
        return np.arange(len(times), dtype=float), float(np.median(gaps))
    raise ValueError(
        f"the times are from {gaps.min():g} to {gaps.max():g} apart, which gives no frames; "
        "set `time_step` or add a column frame"
    )


def _scale(records: Records, settings: ReadingSettings) -> tuple[np.ndarray, bool]:
    """Return µm for each unit of z, y and x, and whether that is known."""
    stated = [length for length in records.lengths if length is not None]
    if settings.scale is not None:
        scale = np.array(settings.scale)
        if stated and records.lengths != settings.scale:
            records.notes.append("`scale` replaces the unit that the file states.")
        return (scale if np.ptp(scale) else scale * records.stretch), True
    if stated:
        lengths = zip(POSITION, records.lengths, strict=True)
        if bare := [axis for axis, length in lengths if not length and axis in records.points]:
            records.notes.append(
                f"No unit of length is stated for {' and '.join(bare)}, so the same is assumed for "
                "all axes. If some are in voxels, give `scale` (z,y,x)."
            )
        return np.array([length or stated[-1] for length in records.lengths]), True
    records.notes.append(
        "The file states no unit of length, so positions count as µm. "
        "If they are voxels, give their size as `scale` (z,y,x)."
    )
    return np.array(records.stretch), False


def _positions(records: Records, scale: np.ndarray) -> np.ndarray:
    points = records.points
    if "z" not in points:
        records.notes.append("There is no z, so the tracks lie in the plane z = 0; see `columns`.")
    axes = {i: points[axis] for i, axis in enumerate(POSITION) if axis in points}
    for i, column in axes.items():
        if not pd.api.types.is_numeric_dtype(column) or column.hasnans:
            axes[i] = pd.Series(numbers(column), column.index, name=column.name)
    positions = np.zeros((len(points), 3))

    def fill(rows: slice) -> None:
        for i, column in axes.items():
            values = np.asarray(column.array[rows], float)
            if (
                not float(np.maximum(-values.min(), values.max())) * float(scale[i])
                <= MAX_COORDINATE
            ):
                row = abs(numbers(column)).argmax()  # `numbers` refuses NaN
                raise ValueError(
                    f"{column.name} in {place(column, row)} is {shown(column, row)}, "
                    f"beyond the limit of {MAX_COORDINATE:g} µm"
                )
            np.multiply(values, scale[i], out=positions[rows, i])

    in_blocks(fill, len(points))
    return positions


def _attributes(records: Records) -> pd.DataFrame:
    attributes = pd.DataFrame(index=pd.RangeIndex(len(records.points)))
    column = records.points.get("track_id")
    if column is not None and not column.hasnans and (ids := whole_numbers(column)) is not None:
        attributes = pd.DataFrame({"track_id": ids}, copy=False)
    if "radius" in records.points:
        radius = numbers(records.points["radius"], required=False).astype(float)
        if (valid := (radius > 0) & (radius < MAX_COORDINATE)).any():
            attributes["radius"] = np.where(valid, radius, np.median(radius[valid]))
            if not valid.all():
                records.notes.append(
                    f"{(~valid).sum():,} points have no radius: the median is used."
                )
    return attributes


def _own_attributes(points: pd.DataFrame) -> pd.DataFrame:
    known = {
        name: (_whole if "int" in dtype else numbers)(points[name]).astype(dtype, copy=False)
        for name, dtype in COLUMNS.items()
        if name in points and name not in ("t", *POSITION)
    }
    others = {name: _plain(points[name]) for name in points if name not in COLUMNS}
    return pd.DataFrame(known | others, copy=False)


def _plain(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "iuf":
        return pa.array(column).to_numpy(zero_copy_only=False)
    return column.array
