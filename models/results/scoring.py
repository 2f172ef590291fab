"""How closely a simulated embryo matches the real one."""

from collections.abc import Iterator
from os import PathLike

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import POSITION
from embryosim.models.guidance.resampling import resample
from embryosim.models.guidance.spacing import median_spacing
from embryosim.models.results.analysis import cycle_lengths, track_summary
from embryosim.models.results.linking import linking_figures
from embryosim.models.rules.neighbours import close_pairs, distances, lengths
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

    rng = np.random.default_rng(0)
    axes = rng.normal(size=(64, 3))
    axes /= lengths(axes)[:, None]
    totals = dict.fromkeys(["distance", "chance", "overlapping", "nuclei"], 0.0)
    radii: list[float] = []
    speeds: tuple[list, list] = ([], [])
    flows: tuple[list, list] = ([], [])
    for t, truth, frame in zip(times, _frames(real, times), _frames(nuclei, times), strict=True):
        (cloud, real_steps, _), (points, steps, radius) = truth, frame
        speeds[0].append(lengths(steps))
        speeds[1].append(lengths(real_steps))
        if t not in judged.index:
            continue
        profile = _profile(cloud, axes)
        draws = [cloud[rng.integers(len(cloud), size=len(points))] for _ in range(4)]
        totals["distance"] += abs(_profile(points, axes) - profile).mean()
        totals["chance"] += np.mean([abs(_profile(draw, axes) - profile).mean() for draw in draws])
        totals["overlapping"] += _overlapping(points, radius)
        totals["nuclei"] += len(points)
        radii.append(np.median(radius) / median_spacing(cloud, sample=5000))
        flows[0].append(_agreement(points, steps, cloud, real_steps, skip=0))
        flows[1].append(_agreement(cloud, real_steps, cloud, real_steps, skip=1))

    summary = track_summary(nuclei)
    speed, flow = ([pd.Series(np.concatenate([[], *x])) for x in xs] for xs in (speeds, flows))
    cycles = [cycle_lengths(table)["cycle_length"].median() for table in (nuclei, real)]
    figures = {
        "frames": len(counts) / real["t"].nunique(),
        "count_error": ((abs(judged["simulated"] - wanted) - 1).clip(0) / wanted).mean(),
        "overlap": _ratio(totals["overlapping"], totals["nuclei"]),
        "radius": pd.Series(radii, dtype=float).dropna().median(),
        "shape": _ratio(totals["distance"], totals["chance"]),
        "speed": _ratio(*(values.dropna().median() for values in speed)),
        "flow": flow[0].mean() / flow[1].mean() if flow[1].mean() > LEAST_FLOW else np.nan,
        "cycle": _ratio(*cycles),
        "exits": ((summary["children"] == 0) & (summary["last"] < summary["last"].max())).mean(),
    }
    ours, theirs = (linking_figures(table, times) for table in (nuclei, real))
    for name in ours:
        figures |= {name: ours[name], f"real_{name}": theirs[name]}
    return {name: round(float(value), 3) for name, value in figures.items() if np.isfinite(value)}


def _frames(table: pd.DataFrame, times: pd.Index) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield positions, steps to the next frame (NaN at a track's end) and radii at each time."""
    part = table[table["t"].isin(times.union(times + 1))]
    rows, ids = part.groupby("t").indices, part["track_id"].to_numpy()
    positions = part[POSITION].to_numpy(float)
    radii = part["radius"].to_numpy(float) if "radius" in part else np.ones(len(part))
    for t in times:
        now, later = rows[t], rows.get(t + 1, np.empty(0, int))
        reached = np.vstack([positions[later], np.full(3, np.nan)])
        steps = reached[pd.Index(ids[later]).get_indexer(ids[now])] - positions[now]
        yield positions[now], steps, radii[now]


def _profile(points: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the cloud's percentiles along each axis, which the sliced distance compares."""
    ranks = np.ceil((np.arange(100) + 0.5) / 100 * len(points)).astype(int) - 1
    return np.sort(axes @ points.T)[:, ranks]


def _overlapping(points: np.ndarray, radii: np.ndarray) -> int:
    pairs = close_pairs(points, 2 * radii.max())
    return len(np.unique(pairs[distances(points, pairs) < 0.95 * radii[pairs].sum(axis=1)]))


def _agreement(
    points: np.ndarray, steps: np.ndarray, cloud: np.ndarray, real_steps: np.ndarray, *, skip: int
) -> np.ndarray:
    """Return the cosine between each step and the mean step of five real neighbours."""
    moving, known = ~np.isnan(steps[:, 0]), ~np.isnan(real_steps[:, 0])
    if known.sum() < 7:
        return np.empty(0)
    near = KDTree(cloud[known]).query(points[moving], np.arange(1, 6) + skip)[1]
    flow, steps = real_steps[known][near].mean(axis=1), steps[moving]
    return (flow * steps).sum(axis=1) / np.maximum(lengths(flow) * lengths(steps), 1e-12)


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan
