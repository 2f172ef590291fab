"""The real nuclei as a table of unbroken tracks: the user's, or our own detections, linked."""

import re
from dataclasses import replace
from itertools import pairwise
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.support.partners import partners
from embryosim.agents.table import POSITION
from embryosim.experiments.calibration.recording import Recording
from embryosim.models import Tracks, read_tracks
from embryosim.models.guidance.resampling import resample
from embryosim.models.guidance.spacing import median_spacing

Coordinates = Literal["image", "voxels"]
_NEEDLESS = re.compile("`scale`|`columns`")
"""Notes on settings of the tracks' reader, which calibration does not take."""
_FASTEST, _SHORTEST_REACH = 6, 0.4
"""A link is at most so many typical steps long, but may always have this part of the longest."""
_LOST = 0.4
"""A nucleus may go undetected until the typical steps add up to so many spacings."""
_UNLIKE = np.log(2)
"""Sisters' volumes and contrasts differ by less, beyond what changes along a typical link."""
_CLOSEST = 0.9
"""In spacings."""
_LIKELY = 0.85
"""The last part of a gap between frames, in which its divisions are put."""
_LATEST_START = 2000


def given_lineage(
    source: str | PathLike[str] | pd.DataFrame | Tracks,
    recording: Recording,
    coordinates: Coordinates | None,
) -> pd.DataFrame:
    """Read tracks as µm from the first voxel's centre, with the frame numbers that they state."""
    if coordinates not in (None, "image", "voxels"):
        raise ValueError(f"The coordinates can be image or voxels, not {coordinates!r}")
    tracks = read_tracks(source)
    if coordinates == "voxels" and tracks.calibrated:
        raise ValueError(f"{tracks.name} states its unit, so its coordinates are not voxels")
    if coordinates == "voxels" or (tracks.format == "ctc" and not tracks.calibrated):
        tracks = replace(tracks, positions=tracks.positions * recording.voxel_size)
    if tracks.stated_frames is not None and np.isin(recording.times, tracks.stated_frames).any():
        tracks = replace(tracks, t=tracks.stated_frames)
    if recording.shape[0] == 1:
        tracks = replace(tracks, positions=tracks.positions * [0, 1, 1])
    elif not np.ptp(tracks.positions[:, 0]) and not tracks.positions[0, 0]:
        raise ValueError(f"{tracks.name} has no z, but the images are volumes; see --axes")
    recording.notes += [note for note in tracks.notes if not _NEEDLESS.search(note)]
    return resample(tracks).table()


def linked(found: dict[int, np.ndarray], *, video: bool) -> pd.DataFrame:
    """Link each frame's (n, 5) centres, volumes and contrasts to those before, and fill in the
    frames between.

    Centres pair so that the squared steps add up to the least. One that is left over is a sister
    of its nearest neighbour's partner if the two are alike, or else new. It is a false detection
    if it is not seen again.
    """
    found = {t: nuclei for t, nuclei in found.items() if len(nuclei)}
    if not found:
        raise ValueError("No nucleus was found in the images")
    t = np.repeat(list(found), [len(nuclei) for nuclei in found.values()])
    places, looks = np.hsplit(np.concatenate(list(found.values())), [3])
    volumes, looks = looks[:, 0], np.log(looks)
    before, strayed = np.full(len(t), -1), np.zeros(len(t))
    is_extra, waiting = np.zeros(len(t), bool), np.empty(0, int)
    for last, now in pairwise(found if video else ()):
        seen, new = np.flatnonzero(t == last), np.flatnonzero(t == now)
        spacing = spacing_of(places[seen])
        reach = spacing * (now - last) ** 0.3
        step = np.median(KDTree(places[new]).query(places[seen])[0])
        reach = np.clip(_FASTEST * step, reach * _SHORTEST_REACH, reach)
        strayed[waiting] += step / spacing
        old = np.concatenate([seen, waiting[strayed[waiting] < _LOST]])
        before[new] = np.append(old, -1)[partners(places[new], places[old], reach)]
        waiting, extra = np.setdiff1d(old, before[new]), new[before[new] < 0]
        distances, nearest = KDTree(places[seen]).query(places[extra])
        partner, paired = np.arange(len(t)), new[before[new] >= 0]
        partner[before[paired]] = paired
        change = np.median(np.abs(looks[paired] - looks[before[paired]]), 0) if len(paired) else 0
        unlike = np.abs(looks[extra] - looks[partner[seen[nearest]]]) > _UNLIKE + 3 * change
        is_sister = (distances < reach) & ~unlike.any(axis=1)
        before[extra], is_extra[extra] = np.where(is_sister, seen[nearest], -1), True
    is_false = is_extra & ~np.isin(np.arange(len(t)), before) & np.isin(t + 1, t)
    # Sisters that are still small were born late, and the others in turn before them.
    sisters = pd.Series(volumes).groupby(before).transform("mean").where(is_extra)
    litters = sisters.groupby(t)
    births = 1 - _LIKELY * (litters.rank("first") - 0.5) / litters.transform("count")
    table = resample(_filled(t, places, before, births.to_numpy(), ~is_false)).table()
    return _spaced(table, list(found)) if video else table


def spacing_of(points: np.ndarray) -> float:
    """Return the median distance to the nearest neighbour, or a huge one for a lone point."""
    return float(np.nan_to_num(median_spacing(points), nan=1e6))


def _filled(
    t: np.ndarray, places: np.ndarray, before: np.ndarray, births: np.ndarray, kept: np.ndarray
) -> Tracks:
    """Put points on the links that skip frames. A second sister parts from the first at the share
    `births` of her link, which is NaN for all others."""
    times, points, parents = t.tolist(), list(places), before.tolist()
    paths, is_extra = dict[int, list[int]](), births > 0
    skipping = np.flatnonzero((before >= 0) & (t - t[before] > 1) & kept)
    for row in skipping[np.argsort(is_extra[skipping], kind="stable")].tolist():
        path = paths.setdefault(parents[row], [parents[row]])
        if len(path) > 1:
            path = [path[int(np.nan_to_num(births[row]) * min(len(path), t[row] - t[path[0]]))]]
        start = path[0]
        for time in range(times[start] + 1, times[row]):
            share = (time - times[start]) / (times[row] - times[start])
            share = max(share, 0.6) if is_extra[row] else share
            points.append(points[start] + share * (points[row] - points[start]))
            times.append(time)
            parents.append(path[-1])
            path.append(len(times) - 1)
        parents[row] = path[-1]
    kept, earlier = np.append(kept, np.ones(len(times) - len(t), bool)), np.array(parents)
    later = np.flatnonzero(kept & (earlier >= 0))
    links = (kept.cumsum() - 1)[np.column_stack([earlier[later], later])]
    return Tracks(np.array(times)[kept], np.array(points)[kept], links)


def _spaced(table: pd.DataFrame, seen: list[int]) -> pd.DataFrame:
    """Push apart the nuclei of frames that were filled in, as straight paths pass too close."""
    places, power = table[POSITION].to_numpy(copy=True), 1 / (2 + bool(np.ptp(table["z"])))
    frames = table.groupby("t").indices
    if min(len(frames[t]) for t in seen) < 2:
        return table
    rooms = [spacing_of(places[frames[t]]) * len(frames[t]) ** power for t in seen]
    for t in frames.keys() - seen:
        rows = frames[t]
        least = _CLOSEST * np.interp(t, seen, rooms) / len(rows) ** power
        for _ in range(8):
            a, b = rows[KDTree(places[rows]).query_pairs(least, output_type="ndarray").T]
            apart = places[a] - places[b]
            push = apart * (least / (np.linalg.norm(apart, axis=1, keepdims=True) + 1e-9) - 1) / 3
            np.add.at(places, np.concatenate([a, b]), np.concatenate([push, -push]))
    return table.assign(**dict(zip(POSITION, places.T, strict=True)))


def from_frame_zero(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Datasets count from 0, so the first nuclei step to and fro until the video begins."""
    first = int(table["t"].min())
    if not 0 < first <= _LATEST_START:
        notes += [f"The twin's frame 0 is the video's frame {first}."] * (first != 0)
        return table
    notes.append(f"The twin has the video's frame numbers, so it marks time until frame {first}.")
    here = table[table["t"] == first].set_index("track_id")
    there = here.copy()
    there.update(table[table["t"] == first + 1].set_index("track_id")[POSITION])
    early = [(there if (first - t) % 2 else here).assign(t=t).reset_index() for t in range(first)]
    return pd.concat([*early, table], ignore_index=True)
