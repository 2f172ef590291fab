"""Mistakes in tracks that are legal to read and to score, but would ruin a simulation."""

from dataclasses import replace

import numpy as np

from embryosim.models.tracks.tracks import Tracks, roots

_SMALLEST_EMBRYO = 50.0  # µm
_LONGEST_STEP = 100  # output frames that may lie between two frames with points, as a rule
_LONG_PAUSE = 20  # frames


def check_plausible(tracks: Tracks, frame_rate: float) -> None:
    """Refuse stray points, and frame numbers that leave nearly every frame to be made up."""
    if not len(tracks):
        return
    frames = np.flatnonzero(np.bincount(tracks.t - tracks.t.min())) + tracks.t.min()
    if len(gaps := np.diff(frames)):
        usual, longest = np.median(gaps), gaps.argmax()
        pauses = gaps[gaps > max(10 * usual, _LONG_PAUSE)]
        if usual * min(frame_rate, 1) > _LONGEST_STEP or 2 * pauses.sum() > gaps.sum():
            raise ValueError(
                f"{tracks.name} has no points between frames {frames[longest]:,} and "
                f"{frames[longest + 1]:,}, and has some in only {len(frames):,} of its "
                f"{gaps.sum() + 1:,} frames: correct the frame numbers, or count them in steps of 1"
            )
    if tracks.strays_allowed or not (strays := find_strays(tracks.positions)).any():
        return
    others, row = tracks.positions[~strays], strays.argmax()
    place = ", ".join(f"{value:g}" for value in tracks.positions[row])
    raise ValueError(
        f"{tracks.name} has {strays.sum():,} of {len(tracks):,} points far outside the embryo, "
        f"which is {np.ptp(others, axis=0).max():.3g} µm long. The first is in frame "
        f"{tracks.t[row]} at z, y, x = {place} µm: correct it, or set stray_points to drop or keep"
    )


def find_strays(positions: np.ndarray) -> np.ndarray:
    """Tell the points that lie beyond an empty stretch at least twice as long as the embryo.

    The more points lie out there, the longer it must be, as they may be a lineage of their own.
    """
    sample = positions[:: len(positions) // 100_000 + 1]
    low, high = (np.quantile(sample, q, axis=0, method="closest_observation") for q in (0.1, 0.9))
    size, outside = max((high - low).max(), _SMALLEST_EMBRYO), np.zeros(len(positions))
    for axis, values in enumerate(positions.T):
        if values.min() < low[axis] - size or values.max() > high[axis] + size:
            outside = np.maximum(outside, np.maximum(low[axis] - values, values - high[axis]))
    far = np.r_[size / 2, np.sort(outside[outside > size / 2])]
    percent = 100 * np.arange(len(far) - 1, 0, -1) / len(positions)
    cuts = np.diff(far) > (2 + percent) * (size + far[:-1])
    return outside > (far[cuts.argmax()] if cuts.any() else np.inf)


def without_strays(tracks: Tracks) -> Tracks:
    """Leave out the stray points. A link then passes over each one."""
    if not (strays := find_strays(tracks.positions)).any():
        return tracks
    before, kept = tracks.predecessors, ~strays
    earlier, later = tracks.links.T
    links = np.column_stack([roots(before, strays & (before >= 0))[earlier], later])
    return replace(
        tracks,
        links=(np.cumsum(kept) - 1)[links[kept[links].all(axis=1)]],
        attributes=tracks.attributes[kept].reset_index(drop=True),
        notes=(*tracks.notes, f"{strays.sum():,} stray points were left out."),
        **{
            name: values[kept]
            for name in ("t", "positions", "stated_frames", "point_ids")
            if (values := getattr(tracks, name)) is not None
        },
    )
