"""The given tracks as unbroken tracks with ids, at any frame rate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, VERSION_COLUMN
from embryosim.models.guidance.reference import MAX_ROWS, output_times, spread
from embryosim.models.tracks.reading.track_links import TrackOrder
from embryosim.models.tracks.tracks import Tracks, roots


@dataclass(frozen=True)
class Resampled:
    """Rows sorted by track, then by time. Tracks are numbered from 0."""

    track: np.ndarray
    t: np.ndarray
    positions: np.ndarray
    points: np.ndarray
    """The source's point that each row is, or last passed."""
    parents: np.ndarray
    """The number of each track's parent, or -1."""

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each track."""
        return self.track.searchsorted(np.arange(len(self.parents)))

    @cached_property
    def ends(self) -> np.ndarray:
        """The last row of each track."""
        return np.r_[self.starts[1:], len(self.t)] - 1

    def table(self) -> pd.DataFrame:
        """Return `track_id, t, z, y, x, parent_track_id`, with ids from 1."""
        columns = {"track_id": self.track + 1, "t": self.t}
        columns |= dict(zip(POSITION, self.positions.T, strict=True))
        return pd.DataFrame(columns | {"parent_track_id": self.parents[self.track] + 1}, copy=False)


def resample(tracks: Tracks, frame_rate: float = 1.0) -> Resampled:
    """Return the tracks in the output frames; between source frames, nuclei move straight."""
    imaged = _imaged_frames(tracks)
    if imaged is None and frame_rate == 1:
        return _unbroken(tracks)
    frames, times = output_times(tracks, frame_rate)
    if imaged is not None:  # count time in imaged frames, so that those between are interpolated
        tracks = replace(tracks, t=imaged.searchsorted(tracks.t))
        times = np.interp(times, imaged, np.arange(len(imaged)))
    source = _unbroken(tracks)
    begins = source.t[source.starts]
    first = times.searchsorted(begins)
    counts = times.searchsorted(source.t[source.ends] + 1) - first
    if counts.sum() > MAX_ROWS:
        raise ValueError(f"`frame_rate` {frame_rate:g} makes over {MAX_ROWS:,} rows")
    track, rank = spread(counts)
    elapsed = times[first[track] + rank] - begins[track]
    rows = source.starts[track] + elapsed.astype(int)
    positions = source.positions[rows] + (elapsed % 1)[:, None] * _steps(source)[rows]

    # A track that falls between two frames is left out, and its children pass to its parent.
    seen, born = counts > 0, source.parents >= 0
    numbers = np.where(seen, np.cumsum(seen) - 1, -1)
    parents = np.where(born, numbers[roots(source.parents, born & ~seen)[source.parents]], -1)
    t = frames[0] + first[track] + rank
    return Resampled(numbers[track], t, positions, source.points[rows], parents[seen])


def _steps(rows: Resampled) -> np.ndarray:
    """Return each row's step to the next frame. A mother's last is to her daughters' midpoint."""
    steps = np.diff(rows.positions, axis=0, append=rows.positions[-1:])
    steps[rows.ends] = 0
    births, mothers = rows.starts, rows.ends[rows.parents]
    prompt = (rows.parents >= 0) & (rows.t[births] == rows.t[mothers] + 1)
    births, mothers = births[prompt], mothers[prompt]
    leaps = rows.positions[births] - rows.positions[mothers]
    np.add.at(steps, mothers, leaps / np.bincount(mothers)[mothers, None])
    return steps


def _imaged_frames(tracks: Tracks) -> np.ndarray | None:
    """Return the frames with points, if the empty ones between them were merely not looked at.

    That is so unless few are empty, and they are gaps in a lone track or in a nuclei table.
    """
    counts = np.bincount(tracks.t - tracks.t.min())
    held = np.flatnonzero(counts) + tracks.t.min()
    exact = counts.max() == 1 or VERSION_COLUMN in tracks.attributes
    return None if counts.all() or (exact and np.median(np.diff(held)) == 1) else held


def _unbroken(tracks: Tracks) -> Resampled:
    """Cut the tracks at divisions, at gaps, and where the source's own `track_id` changes."""
    before, whole, t = tracks.predecessors, tracks, tracks.t.astype(np.int64)
    if "track_id" in tracks.attributes:
        names, later = pd.factorize(tracks.attributes["track_id"])[0], np.flatnonzero(before >= 0)
        earlier = before[later]
        kept = (names[earlier] == names[later]) | (tracks.successor_counts[earlier] > 1)
        if not kept.all():
            whole = Tracks(t, tracks.positions, np.column_stack([earlier, later])[kept])
    numbers = whole.lineage()[0] - 1
    order = TrackOrder(numbers, t)
    points, mothers = order.rows, before[order.rows[~order.same_track]]
    parents = np.where(mothers >= 0, numbers[mothers], -1)
    positions = np.asarray(tracks.positions, float).take(points, axis=0)
    return Resampled(numbers[points], t[points], positions, points, parents)
