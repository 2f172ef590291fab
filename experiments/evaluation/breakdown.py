"""Errors against what makes a nucleus hard: depth, noise, crowding, speed, cycle phase and more."""

from typing import Final

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.points import nearest_distances

FACTORS: Final = {
    "depth": "depth in tissue (µm)",
    "snr": "signal-to-noise ratio",
    "crowding": "crowding (neighbours)",
    "speed": "speed (µm a frame)",
    "phase": "cycle phase (0 birth, 1 division)",
    "radius": "radius (µm)",
    "edge": "distance to the field's edge (µm)",
}
ERRORS: Final = ("missed", "merged", "split", "misshapen")
BINS: Final = 6
_CROWD_SPACINGS = 2


def factors(true: pd.DataFrame) -> pd.DataFrame:
    """Return those of `FACTORS` that the truth can tell, for each of its objects."""
    table = true.filter(["depth", "snr", "radius", "edge"]).astype(float)
    table["crowding"] = true["density"] if "density" in true else _neighbours(true)
    if "before" in true:
        table["speed"] = _speeds(true)
    if "cycle_state" in true:
        table["phase"] = (true["cycle_state"] - 1) / (true["cycle_length"] - 1).clip(lower=1)
    return table.filter(FACTORS)


def _speeds(true: pd.DataFrame) -> np.ndarray:
    """Return the speed of the step that leads to each object, or else of the one that leaves it."""
    names = [f"centre_{axis}" for axis in POSITION] if "centre_z" in true else POSITION
    positions, t, before = true[names].to_numpy(), true["t"].to_numpy(), true["before"].to_numpy()
    later = np.flatnonzero(before >= 0)
    earlier = before[later]
    steps = np.linalg.norm(positions[later] - positions[earlier], axis=1) / (t[later] - t[earlier])
    speeds = np.full(len(true), np.nan)
    speeds[earlier] = steps
    speeds[later] = steps
    return speeds


def _neighbours(true: pd.DataFrame) -> np.ndarray:
    """Count the neighbours within twice the usual distance to the nearest."""
    reach = _CROWD_SPACINGS * pd.Series(nearest_distances(true)).dropna().median()
    positions, counts = true[POSITION].to_numpy(), np.zeros(len(true), int)
    for rows in true.groupby("t").indices.values() if reach > 0 else ():
        tree = KDTree(positions[rows])
        counts[rows] = tree.query_ball_point(tree.data, reach, return_length=True) - 1
    return counts


def false_beside(true: pd.DataFrame, false: pd.DataFrame) -> np.ndarray:
    """Count for each true object the `false` ones to which it is the nearest."""
    counts, ours = np.zeros(len(true), int), true.groupby("t").indices
    positions, theirs = true[POSITION].to_numpy(), false[POSITION].to_numpy()
    for t, rows in false.groupby("t").indices.items():
        if t in ours:
            np.add.at(counts, ours[t][KDTree(positions[ours[t]]).query(theirs[rows])[1]], 1)
    return counts


def breakdown(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each factor and bin; a bin holds `low` <= value < `high`, the last `high`
    too. Bins hold about equal numbers of nuclei, but those of the phase are equally wide."""
    counted = {"nuclei": np.ones(len(nuclei), bool), "matched": nuclei["outcome"] == "matched"}
    counted |= {name: nuclei["outcome"] == name for name in ERRORS}
    counted["false"] = nuclei["false_beside"]
    if "iou" in nuclei:
        counted["iou"] = nuclei["iou"]
    if "link" in nuclei:
        counted["links"] = nuclei["link"].isin(["right", "wrong", "missing"])
        counted["link_recall"] = nuclei["link"] == "right"
        counted["divisions"] = nuclei["division"] != "none"
        counted["division_recall"] = nuclei["division"] == "found"
    counts, parts = pd.DataFrame(counted), []
    for factor in nuclei.filter(FACTORS):
        known = nuclei[factor].notna().to_numpy()
        if known.any():
            values = nuclei[factor].to_numpy(float)[known]
            edges = np.linspace(0, 1, BINS + 1) if factor == "phase" else _edges(values)
            sums = counts[known].groupby(edges[1:-1].searchsorted(values, "right")).sum()
            bins = {"factor": factor, "low": edges[sums.index], "high": edges[sums.index + 1]}
            parts.append(pd.DataFrame(bins, sums.index).join(sums))
    if not parts:
        return pd.DataFrame(columns=["factor", "low", "high", "nuclei", "recall"])
    table = pd.concat(parts, ignore_index=True).rename(columns={"matched": "recall"})
    wholes = {"recall": "nuclei", "iou": "nuclei", "link_recall": "links"}
    for share, whole in (wholes | {"division_recall": "divisions"}).items():
        if share in table:
            table[share] = table[share] / table[whole]
    return table


def _edges(values: np.ndarray) -> np.ndarray:
    edges = np.quantile(values, np.linspace(0, 1, BINS + 1), method="lower")
    inner = np.unique([float(f"{edge:.3g}") for edge in edges[1:-1]])
    return np.r_[edges[0], inner[(inner > edges[0]) & (inner <= edges[-1])], edges[-1]]


def findings(table: pd.DataFrame) -> list[str]:
    """Say for which bins the scores fall furthest, as long as chance does not explain it."""
    lines = []
    if "iou" in table and table["misshapen"].sum() > table["missed"].sum():
        table = table.assign(noticed=1 - table["missed"] / table["nuclei"])
    for share, whole, what in (
        ("recall", "nuclei", "Nuclei matched"),
        ("noticed", "nuclei", "Nuclei found in any shape"),
        ("link_recall", "links", "Links right"),
    ):
        gaps = []
        for factor, bins in table.dropna(subset=share).groupby("factor") if share in table else ():
            worst, best = bins.loc[bins[share].idxmin()], bins.loc[bins[share].idxmax()]
            gap, mean = best[share] - worst[share], np.average(bins[share], weights=bins[whole])
            error = np.sqrt(mean * (1 - mean) * (1 / worst[whole] + 1 / best[whole]))
            if gap > max(4 * error, 0.01):
                spans = [f"{b[share]:.1%} at {b['low']:.3g}–{b['high']:.3g}" for b in (worst, best)]
                gaps.append((gap, f"{what}, by {FACTORS[factor]}: {spans[0]}, against {spans[1]}."))
        lines += [line for _, line in sorted(gaps, reverse=True)[:3]]
    return lines
