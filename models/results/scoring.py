"""How closely a simulated embryo matches the real one."""

from collections.abc import Mapping
from os import PathLike

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import POSITION
from embryosim.models.guidance.resampling import resample
from embryosim.models.guidance.spacing import median_spacing
from embryosim.models.results.analysis import cycle_lengths, track_summary
from embryosim.models.results.linking import LAGS, Frame, cosines, linking_figures, pooled
from embryosim.models.rules.neighbours import close_pairs, distances, lengths, nearest
from embryosim.models.rules.orientation import directions
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.tracks import Tracks

SAMPLED_POINTS = 150_000
FEWEST = 20  # real nuclei that a frame needs to be judged, if any frame has as many
LEAST_FLOW = 0.05  # mean cosine of real steps with their neighbours', below which there is no flow


def fidelity(
    tracks: str | PathLike[str] | pd.DataFrame | Tracks,
    nuclei: pd.DataFrame,
    *,
    fraction: float = 1.0,
    frame_rate: float = 1.0,
) -> dict[str, float]:
    """Measure how closely a simulated embryo matches the real one.

    Of a large embryo, evenly spread frames stand for all.

    Parameters
    ----------
    tracks : path, DataFrame or Tracks
        The real tracks.
    nuclei : DataFrame
        The simulated nuclei table.
    fraction, frame_rate : float
        The settings with which it was simulated.

    Returns
    -------
    dict of str to float
        The figures that docs/dynamics.md explains, without those that have no data. Each figure of
        linking, such as `wrong_mother`, comes with the real embryo's, as `real_wrong_mother`.

    Examples
    --------
    >>> from embryosim.models import EmbryoModel, fidelity
    >>> model = EmbryoModel(fraction=0.1, random_seed=1)
    >>> model.run_model()
    >>> fidelity(model.tracks, model.nuclei, fraction=0.1)["count_error"]
    0.0
    """
    real = resample(read_tracks(tracks), frame_rate).table()
    counts = pd.concat([real["t"].value_counts(), nuclei["t"].value_counts()], axis=1).dropna()
    counts = counts.sort_index().set_axis(["real", "simulated"], axis=1)
    if counts.empty:
        raise ValueError("the tracks and the nuclei table have no frame in common")
    judged = counts[counts["real"] >= min(FEWEST, counts["real"].max())]
    wanted = fraction * judged["real"]
    budget = max(8, int(SAMPLED_POINTS / counts.max(axis=1).mean()))
    times = counts.index[evenly(len(counts), budget)]
    ours, theirs = _frames(nuclei, times), _frames(real, times)
    summary = track_summary(nuclei)
    cycles = [cycle_lengths(table)["cycle_length"].median() for table in (nuclei, real)]
    figures = {
        "frames": len(counts) / real["t"].nunique(),
        "count_error": ((abs(judged["simulated"] - wanted) - 1).clip(0) / wanted).mean(),
        **_of_places([(ours[t], theirs[t]) for t in times if t in judged.index]),
        **_of_steps(ours, theirs, times, judged.index),
        "cycle": _ratio(*cycles),
        "exits": ((summary["children"] == 0) & (summary["last"] < summary["last"].max())).mean(),
    }
    real_linking = linking_figures(theirs, times)
    for name, value in linking_figures(ours, times).items():
        figures |= {name: value, f"real_{name}": real_linking[name]}
    return {name: round(float(value), 3) for name, value in figures.items() if np.isfinite(value)}


def _frames(table: pd.DataFrame, times: pd.Index) -> dict[int, Frame]:
    """Return the frames at `times`, and those before and after that the figures need."""
    part = table[table["t"].isin([t - lag for t in times for lag in (-1, 0, *LAGS.values())])]
    ids, parents = part[["track_id", "parent_track_id"]].to_numpy().T
    positions = part[POSITION].to_numpy(float)
    radii = part["radius"].to_numpy(float) if "radius" in part else np.ones(len(part))
    return {
        t: Frame(ids[rows], parents[rows], positions[rows], radii[rows])
        for t, rows in part.groupby("t").indices.items()
    }


def _of_places(frames: list[tuple[Frame, Frame]]) -> dict[str, float]:
    """Return `overlap`, `radius` and `shape`, from pairs of a simulated and a real frame."""
    rng = np.random.default_rng(0)
    axes = directions(64, None, rng)
    overlaps, radii, distance, chance = [], [], 0.0, 0.0
    for (_, _, points, radius), (_, _, cloud, _) in frames:
        pairs = close_pairs(points, 2 * radius.max())
        overlapping = pairs[distances(points, pairs) < 0.95 * radius[pairs].sum(axis=1)]
        overlaps.append(np.isin(np.arange(len(points)), overlapping))
        radii.append([np.median(radius) / median_spacing(cloud, sample=5000)])
        profile, draws = _profile(cloud, axes), rng.choice(cloud, (4, len(points)))
        distance += abs(_profile(points, axes) - profile).mean()
        chance += np.mean([abs(_profile(draw, axes) - profile).mean() for draw in draws])
    shape = _ratio(distance, chance)
    return {"overlap": pooled(overlaps).mean(), "radius": pooled(radii).median(), "shape": shape}


def _of_steps(
    ours: Mapping[int, Frame], theirs: Mapping[int, Frame], times: pd.Index, judged: pd.Index
) -> dict[str, float]:
    """Return `speed` at `times`, and `flow` at those of them that are `judged`."""
    speeds, real_speeds, flows, real_flows = [], [], [], []
    for t in times:
        (points, steps), (cloud, real_steps) = _steps(ours, t), _steps(theirs, t)
        speeds.append(lengths(steps))
        real_speeds.append(lengths(real_steps))
        if t in judged and len(cloud) > 6:  # each step against the mean of five real neighbours'
            tree = KDTree(cloud)
            near, real_near = nearest(tree, points, 5), nearest(tree, cloud, 6)[:, 1:]
            flows.append(cosines(steps, real_steps[near].mean(axis=1)))
            real_flows.append(cosines(real_steps, real_steps[real_near].mean(axis=1)))
    real_flow = pooled(real_flows).mean()
    return {
        "speed": _ratio(pooled(speeds).median(), pooled(real_speeds).median()),
        "flow": pooled(flows).mean() / real_flow if real_flow > LEAST_FLOW else np.nan,
    }


def _steps(frames: Mapping[int, Frame], t: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and the steps of the nuclei whose tracks go on to the next frame."""
    now, later = frames[t], frames.get(t + 1)
    if later is None:
        return np.empty((0, 3)), np.empty((0, 3))
    _, here, there = np.intersect1d(now.ids, later.ids, return_indices=True)
    return now.positions[here], later.positions[there] - now.positions[here]


def _profile(points: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the cloud's percentiles along each axis, which the sliced distance compares."""
    ranks = np.ceil((np.arange(100) + 0.5) / 100 * len(points)).astype(int) - 1
    return np.sort(axes @ points.T)[:, ranks]


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan
