"""Frame numbers from a file's times, which may be rounded, jittered or irregular."""

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import MAX_FRAMES, check_limit
from embryosim.models.tracks.reading.cells import integers, numbers
from embryosim.models.tracks.reading.raw_tracks import RawTracks

_JITTER = 0.25  # by how many steps a time may be off


def find_frames(raw: RawTracks, step: float | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each point's frame, and the file's own numbers if they may have been frames too."""
    points, unit = raw.points, raw.time_unit
    if "frame" in points:
        t = integers(points["frame"])
        if unit and "t" in points and raw.frame_interval is None and np.ptp(t):
            first, last = numbers(points["t"], required=False)[[t.argmin(), t.argmax()]]
            if last > first:
                raw.frame_interval = float(unit * (last - first) / np.ptp(t))
        return t, None
    stated = numbers(points["t"])
    if stated.dtype.kind != "f" and step is None and unit is None:
        seen = np.unique(stated[:: len(stated) // 10_000 + 1])
        if (np.diff(seen) == 1).all() and len(seen) > 1:  # plainly frames
            return integers(points["t"]), None
    codes, times = pd.factorize(stated, sort=True)
    if abs(times := times.astype(float)).max() > 2**53:
        raise ValueError("t holds numbers that are too large")
    countable = unit is None and step is None and not (times % 1).any()
    if step is None:
        frames = _frames_of(times, countable=countable)
        step = float(f"{np.ptp(times) / frames[-1]:.9g}") if frames[-1] else 1.0
    else:  # the times of one frame may be spread out, so frames part where no times fall
        steps = (times - times[0]) / step
        phases = np.unique(np.r_[(steps % 1).round(6), 1])[::-1]
        lull = np.argmax(np.diff(phases) < np.diff(phases).min() / 2)  # the last wide one
        frames = np.ceil(steps - phases[lull : lull + 2].mean())
    check_limit(frames[-1] + 1, MAX_FRAMES, "frames from the first to the last")
    if step != 1 and len(times) > 1:
        raw.notes.append(f"Times were turned into frames, with one every {step:g} on average.")
    if unit and len(times) > 1:
        raw.frame_interval = step * unit
    first = round(times[0] / step)
    t = (frames + (first if abs(first) <= MAX_FRAMES else 0)).astype(np.int64)[codes]
    return t, stated.astype(np.int64) if countable and step != 1 else None


def _frames_of(times: np.ndarray, *, countable: bool) -> np.ndarray:
    """Return the frame, from 0, of each of the sorted distinct `times`.

    They are `countable` if they are whole and have no unit, and so may be frames themselves.
    """
    gaps, one_each = np.diff(times), np.arange(len(times), dtype=float)
    if not len(gaps) or (countable and len(gaps) == 1):  # two numbers show no rhythm
        return times - times[0]
    step = gaps[gaps <= 1.5 * gaps.min()].mean()
    steps = np.round(gaps / step)
    if abs(gaps / step - steps).max() < _JITTER and steps.mean() < 10:
        # Rounding makes 0, 1, 3, 4, 6 of a step of 1.5. Frames do not go missing so evenly.
        doubles = np.flatnonzero(steps == 2)
        if steps.max() == 2 and len(doubles) > 3:
            between = np.diff(doubles, prepend=-1, append=len(steps))
            if between.max() <= between[1:-1].min() + 2:
                return one_each
        return np.r_[0, np.cumsum(steps)]
    if countable and gaps.min() < 5 and np.gcd.reduce(gaps.astype(np.int64)) == 1:
        return times - times[0]
    if gaps.max() < 10 * gaps.min():
        return one_each
    raise ValueError(
        f"the times are from {gaps.min():g} to {gaps.max():g} apart, which gives no frames; "
        "set `time_step` or add a column frame"
    )


def check_times_are_frames(raw: RawTracks, t: np.ndarray, links: np.ndarray) -> None:
    """Refuse times that differ between the points of one frame: most links then pass over some."""
    links = links[:: len(links) // 1000 + 1]
    ranks = np.unique(t[:: len(t) // 10_000 + 1]).searchsorted(t[links], side="right")
    if len(links) > 3 and np.median(np.diff(ranks)) > 1:
        usual = np.median(np.diff(numbers(raw.points["t"])[links]))
        raise ValueError(
            f"most links last about {usual:g} and pass over other points' times, so the points of "
            "one frame seem to differ in time; set `time_step` to the time from one frame to the "
            "next, or to 1 if t does hold frames"
        )
