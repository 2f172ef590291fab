"""The real embryo at any moment: where its nuclei are and how they move."""

from dataclasses import dataclass, field, replace

import numpy as np

from embryosim.agents.support.guards import MAX_FRAMES
from embryosim.models.guidance.flow import estimate_steps, fill_steps, without_leaps
from embryosim.models.tracks.tracks import Tracks

MAX_ROWS = 1_000_000_000


@dataclass(frozen=True)
class RealFrame:
    """The real nuclei at one moment."""

    positions: np.ndarray
    """(n, 3) z, y, x in µm."""
    velocities: np.ndarray
    """(n, 3) µm per source frame; at a division, of the daughters' midpoint."""
    successors: np.ndarray
    """(n,) how many nuclei each becomes in the next frame."""
    arrivals: np.ndarray
    """(m, 3) where tracks begin in the next frame."""
    interval: float
    """Source frames between the two frames with points that enclose this moment."""
    flat_axis: int | None = None
    """The axis along which 2D tracks have no extent."""
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """(n,) each one's row among the points of the reference tracks."""


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each index repeated `counts` times, and the number of each repeat from 0."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def output_times(tracks: Tracks, frame_rate: float) -> tuple[range, np.ndarray]:
    """Return the `t` of each output frame, and its time in source frames."""
    first, last = int(tracks.t.min()), int(tracks.t.max())
    count = int((last - first) * frame_rate + 1e-6) + 1
    if count > MAX_FRAMES:
        raise ValueError(
            f"frames {first} to {last} at `frame_rate` {frame_rate:g} make {count:,} frames; "
            f"the limit is {MAX_FRAMES:,}"
        )
    elapsed = np.minimum(np.round(np.arange(count) / frame_rate, 6), last - first)
    start = round(first * frame_rate)
    return range(start, start + count), first + elapsed


class ReferenceTracks:
    """Tracks sorted into frames. Links that skip frames are bridged, empty frames skipped."""

    def __init__(self, tracks: Tracks) -> None:
        if not len(tracks):
            raise ValueError(f"{tracks.name} holds no points")
        self.times = np.unique(tracks.t)
        """The source frames that hold points."""
        self.frames, self.points, self.links = _bridged(tracks, self.times)
        """Each point's index into `times` and its position, and the links between points."""
        self.counts = np.bincount(self.frames)
        """The number of nuclei at each of `times`."""
        self._rows = _by_frame(self.frames, len(self.times))
        self._links = _by_frame(self.frames[self.links[:, 0]], len(self.times))
        flat = [axis for axis in range(3) if np.ptp(tracks.positions[:, axis]) == 0]
        self.flat_axis = flat[0] if flat else None
        """The axis along which 2D tracks have no extent."""
        self.successors = np.bincount(self.links[:, 0], minlength=len(self.frames))
        self.begins = np.bincount(self.links[:, 1], minlength=len(self.frames)) == 0
        self._last: tuple[int, RealFrame] | None = None

    def rows(self, index: int) -> np.ndarray:
        """Return the rows of the points at `times[index]`; bridging points follow the tracks'."""
        return self._rows[index]

    def positions(self, index: int) -> np.ndarray:
        """Return the (n, 3) positions at `times[index]`."""
        return self.points.take(self.rows(index), axis=0)

    def at(self, time: float) -> RealFrame:
        """Return the real nuclei at `time`, in source frames."""
        index = int(self.times.searchsorted(time, side="right")) - 1
        if self._last is None or self._last[0] != index:
            self._last = index, self._frame(index)
        frame, elapsed = self._last[1], time - self.times[index]
        if not elapsed:
            return frame
        return replace(frame, positions=frame.positions + elapsed * frame.velocities)

    def links_from(self, index: int) -> np.ndarray:
        """Return the (m, 2) links from the points at `times[index]` to the next ones."""
        return self.links.take(self._links[index], axis=0)

    def _frame(self, index: int) -> RealFrame:
        rows, points, arrivals = self.rows(index), self.positions(index), np.empty((0, 3))
        steps, successors, interval = np.zeros_like(points), np.ones(len(points)), 1.0
        if index + 1 < len(self.times):
            interval = float(self.times[index + 1] - self.times[index])
            links, following = self.links_from(index), self.rows(index + 1)
            if 4 * len(links) < min(len(rows), len(following)):
                steps = estimate_steps(points, self.positions(index + 1))
            else:
                successors, owners = self.successors[rows], rows.searchsorted(links[:, 0])
                earlier, later = self.points.take(links.T, axis=0)
                sums = [np.bincount(owners, axis, len(rows)) for axis in (later - earlier).T]
                means = np.column_stack(sums) / np.where(successors, successors, np.nan)[:, None]
                steps = fill_steps(points, without_leaps(points, means))
                arrivals = self.points[following[self.begins[following]]]
        order = _spatial_order(points)
        points, steps = points.take(order, axis=0), steps.take(order, axis=0) / interval
        successors = successors[order].astype(float)
        return RealFrame(points, steps, successors, arrivals, interval, self.flat_axis, rows[order])


def _by_frame(frames: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the rows that lie in each of `count` frames."""
    ends = np.bincount(frames, minlength=count).cumsum()
    return np.split(np.argsort(frames, kind="stable"), ends[:-1])


def _spatial_order(points: np.ndarray) -> np.ndarray:
    """Return rows in which near points follow each other, which suits the processor's cache."""
    keys = np.zeros(len(points), np.uint16)
    for axis in points.T:
        cells = (axis - axis.min()) / (np.ptp(axis) or 1) * 39.9
        keys = 40 * keys + cells.astype(np.uint16)
    return np.argsort(keys, kind="stable")


def _bridged(tracks: Tracks, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return frame indices, positions and links, with a point in each frame that a link skips."""
    frames, positions = times.searchsorted(tracks.t), np.asarray(tracks.positions, float)
    links = np.asarray(tracks.links, np.int64).reshape(-1, 2)
    skipped = frames[links[:, 1]] - frames[links[:, 0]] - 1
    if not skipped.any():
        return frames, positions, links
    direct, long, skipped = links[skipped == 0], links[skipped > 0], skipped[skipped > 0]
    if skipped.sum() > MAX_ROWS // 10:
        raise ValueError(f"the links of {tracks.name} skip {skipped.sum():,} points in all")
    link, rank = spread(skipped)
    earlier, later = long[link].T
    new_frames, new_rows = frames[earlier] + rank + 1, len(frames) + np.arange(len(link))
    part = (times[new_frames] - tracks.t[earlier]) / (tracks.t[later] - tracks.t[earlier])
    points = positions[earlier] + part[:, None] * (positions[later] - positions[earlier])
    into = np.column_stack([np.where(rank == 0, earlier, new_rows - 1), new_rows])
    out = np.column_stack([new_rows, later])[rank == skipped[link] - 1]
    return (
        np.concatenate([frames, new_frames]),
        np.concatenate([positions, points]),
        np.concatenate([direct, into, out]),
    )
