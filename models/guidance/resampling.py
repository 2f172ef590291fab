"""The given tracks as unbroken tracks with ids, at any frame rate."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, VERSION_COLUMN
from embryosim.models.guidance.reference import MAX_ROWS, output_times, spread
from embryosim.models.tracks.tracks import Tracks


@dataclass(frozen=True)
class Resampled:
    """Rows sorted by track, then by time. Tracks are numbered from 0."""

    track: np.ndarray
    t: np.ndarray
    positions: np.ndarray
    points: np.ndarray
    """The source's point that each row is, or last passed."""
    starts: np.ndarray
    """The first row of each track."""
    frames: np.ndarray
    """The number of rows of each track."""
    parents: np.ndarray
    """The number of each track's parent, or -1."""

    def table(self) -> pd.DataFrame:
        """Return `track_id, t, z, y, x, parent_track_id`, with ids from 1."""
        return pd.DataFrame(
            {
                "track_id": self.track + 1,
                "t": self.t,
                **dict(zip(POSITION, self.positions.T, strict=True)),
                "parent_track_id": self.parents[self.track] + 1,
            },
            copy=False,
        )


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
    children = np.flatnonzero(source.parents >= 0)
    mothers, count = source.parents[children], len(source.starts)
    begins, lasts = source.t[source.starts], source.starts + source.frames - 1
    # A mother stays until her daughters' first frame, and moves to their midpoint.
    prompt = begins[children] == source.t[lasts[mothers]] + 1
    children, mothers = children[prompt], mothers[prompt]
    litters = np.bincount(mothers, minlength=count)
    steps = np.diff(source.positions, axis=0, append=source.positions[-1:])
    steps[lasts] = 0
    leaps = source.positions[source.starts[children]] - source.positions[lasts[mothers]]
    np.add.at(steps, lasts[mothers], leaps / litters[mothers, None])

    first = times.searchsorted(begins)
    counts = times.searchsorted(source.t[lasts] + 1) - first
    if counts.sum() > MAX_ROWS:
        raise ValueError(f"`frame_rate` {frame_rate:g} makes over {MAX_ROWS:,} rows")
    seen, parents = counts > 0, source.parents.copy()
    while (hidden := (parents >= 0) & ~seen[parents]).any():
        parents[hidden] = parents[parents[hidden]]
    parents = np.where(parents >= 0, (np.cumsum(seen) - 1)[parents], -1)[seen]
    counts = counts[seen]
    track, rank = spread(counts)
    index = first[seen][track] + rank
    elapsed = times[index] - begins[seen][track]
    rows = source.starts[seen][track] + elapsed.astype(int)
    positions = source.positions[rows] + (elapsed % 1)[:, None] * steps[rows]
    starts = np.cumsum(counts) - counts
    points = source.points[rows]
    return Resampled(track, frames[0] + index, positions, points, starts, counts, parents)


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
    before, whole = tracks.predecessors, tracks
    if "track_id" in tracks.attributes:
        names, later = pd.factorize(tracks.attributes["track_id"])[0], np.flatnonzero(before >= 0)
        earlier = before[later]
        kept = (names[earlier] == names[later]) | (tracks.successor_counts[earlier] > 1)
        if not kept.all():
            whole = Tracks(tracks.t, tracks.positions, np.column_stack([earlier, later])[kept])
    numbers = whole.lineage()[0] - 1
    frames = np.bincount(numbers)
    starts, t = np.cumsum(frames) - frames, tracks.t.astype(np.int64)
    begins = np.full(len(frames), t.max())
    np.minimum.at(begins, numbers, t)
    points = np.empty(len(t), np.int64)
    points[(starts - begins)[numbers] + t] = np.arange(len(t))
    mothers = before[points[starts]]
    parents = np.where(mothers >= 0, numbers[mothers], -1)
    positions = np.asarray(tracks.positions, float).take(points, axis=0)
    return Resampled(numbers[points], t[points], positions, points, starts, frames, parents)
