"""The real embryo at any moment: where its nuclei are and how they move."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from embryosim.agents.support.guards import MAX_FRAMES
from embryosim.models.guidance.flow import estimate_steps, fill_steps, without_leaps
from embryosim.models.rules.neighbours import spatial_order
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
        self._order = np.argsort(self.frames, kind="stable")
        self.counts = np.bincount(self.frames)
        """The number of nuclei at each of `times`."""
        self._starts = np.concatenate([[0], np.cumsum(self.counts)])
        flat = [axis for axis in range(3) if np.ptp(tracks.positions[:, axis]) == 0]
        self.flat_axis = flat[0] if flat else None
        """The axis along which 2D tracks have no extent."""
        self.successors = np.bincount(self.links[:, 0], minlength=len(self.frames))
        self.begins = np.bincount(self.links[:, 1], minlength=len(self.frames)) == 0
        self._last: tuple[int, RealFrame] | None = None

    def rows(self, index: int) -> np.ndarray:
        """Return the rows of the points at `times[index]`; bridging points follow the tracks'."""
        return self._order[self._starts[index] : self._starts[index + 1]]

    def positions(self, index: int) -> np.ndarray:
        """Return the (n, 3) positions at `times[index]`."""
        return self.points.take(self.rows(index), axis=0)

    def at(self, time: float) -> RealFrame:
        """Return the real nuclei at `time`, in source frames."""
        index = int(self.times.searchsorted(time, side="right")) - 1
        last = self._last
        if last is None or last[0] != index:
            last = self._last = index, self._frame(index)
        frame = last[1]
        if time == self.times[index]:
            return frame
        positions = frame.positions + (time - self.times[index]) * frame.velocities
        return RealFrame(**vars(frame) | {"positions": positions})

    def links_from(self, index: int) -> np.ndarray:
        """Return the (m, 2) links from the points at `times[index]` to the next ones."""
        by_frame, starts = self._links_by_frame
        return self.links.take(by_frame[starts[index] : starts[index + 1]], axis=0)

    @cached_property
    def _links_by_frame(self) -> tuple[np.ndarray, np.ndarray]:
        frames = self.frames[self.links[:, 0]]
        counts = np.bincount(frames, minlength=len(self.times))
        return np.argsort(frames, kind="stable"), np.concatenate([[0], np.cumsum(counts)])

    def _frame(self, index: int) -> RealFrame:
        points, arrivals = self.positions(index), np.empty((0, 3))
        steps, successors, interval = np.zeros_like(points), np.ones(len(points)), 1.0
        if index + 1 < len(self.times):
            interval = float(self.times[index + 1] - self.times[index])
            links = self.links_from(index)
            if 4 * len(links) < min(self.counts[index : index + 2]):
                steps = estimate_steps(points, self.positions(index + 1))
            else:
                rows, following = self.rows(index), self.rows(index + 1)
                successors = self.successors[rows].astype(float)
                steps = self._linked_steps(links, rows.searchsorted(links[:, 0]), successors)
                steps = fill_steps(points, without_leaps(points, steps))
                arrivals = self.points[following[self.begins[following]]]
        order = spatial_order(points)
        points, steps, successors = (x.take(order, axis=0) for x in (points, steps, successors))
        return RealFrame(points, steps / interval, successors, arrivals, interval, self.flat_axis)

    def _linked_steps(
        self, links: np.ndarray, owners: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Return the mean step along each point's links, or NaN where it has none."""
        earlier, later = self.points.take(links.T, axis=0)
        sums = [np.bincount(owners, axis, len(counts)) for axis in (later - earlier).T]
        return np.column_stack(sums) / np.where(counts > 0, counts, np.nan)[:, None]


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
