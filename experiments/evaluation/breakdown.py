"""Errors against what makes a nucleus hard: depth, noise, crowding, speed, cycle phase and more."""

from typing import Final

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.lineages import track_table
from embryosim.experiments.evaluation.matching import ERRORS, JUDGED_LINKS
from embryosim.experiments.evaluation.points import nearest_distances, nearest_rows

FACTORS: Final = {
    "depth": "depth in tissue (µm)",
    "stack": "position along z (µm)",
    "snr": "signal-to-noise ratio",
    "crowding": "crowding (neighbours)",
    "speed": "speed (µm a frame)",
    "phase": "cycle phase (0 birth, 1 division)",
    "mitosis": "time from a division (frames)",
    "radius": "radius (µm)",
    "edge": "distance to the field's edge (µm)",
}
BINS: Final = 6
_PHASE_EDGES = np.array([0, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1])  # mitosis is brief
_CROWD_SPACINGS = 2


def factors(true: pd.DataFrame, frames: np.ndarray) -> pd.DataFrame:
    """Return those of `FACTORS` that the truth can tell, for each of its objects. `frames` holds
    the number of each frame."""
    table = true.filter(["depth", "snr", "radius", "edge", "speed", "mitosis"]).astype(float)
    table["crowding"] = true["density"] if "density" in true else _neighbours(true)
    if "before" in true and "speed" not in true:
        table = table.join(track_factors(true, frames[true["t"]]))
    if "cycle_state" in true:
        table["phase"] = (true["cycle_state"] - 1) / (true["cycle_length"] - 1).clip(lower=1)
        table = table.drop(columns="mitosis", errors="ignore")
    if "depth" not in true and true["z"].any():
        table["stack"] = true["z"]
    return table.filter(FACTORS)


def track_factors(objects: pd.DataFrame, t: np.ndarray) -> pd.DataFrame:
    """Return the `speed` and `mitosis` of linked objects, whose frames have the numbers `t`."""
    return pd.DataFrame({"speed": _speeds(objects, t), "mitosis": _from_division(objects, t)})


def _from_division(objects: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Return 0 for the frames on both sides of a division, and NaN for a track without one."""
    tracks = track_table(objects)
    tracks["born"] = tracks["parent"].isin(tracks.index[tracks["children"] > 1])
    own = tracks.loc[objects["track"]]
    since = np.where(own["born"], t - t[own["first_row"]], np.nan)
    return np.fmin(since, np.where(own["children"] > 1, t[own["last_row"]] - t, np.nan))


def _speeds(objects: pd.DataFrame, t: np.ndarray) -> np.ndarray:
    """Return the speed of the step that leads to each object, or else of the one that leaves it."""
    names = [f"centre_{axis}" for axis in POSITION] if "centre_z" in objects else POSITION
    positions, before = objects[names].to_numpy(), objects["before"].to_numpy()
    later = np.flatnonzero(before >= 0)
    earlier = before[later]
    steps = np.linalg.norm(positions[later] - positions[earlier], axis=1) / (t[later] - t[earlier])
    speeds = np.full(len(objects), np.nan)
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
    return np.bincount(nearest_rows(true, false) + 1, minlength=len(true) + 1)[1:]


def breakdown(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each factor and bin; a bin holds `low` <= value < `high`, the last `high`
    too. Bins hold about equal numbers of nuclei, but those of the phase are fixed. Nuclei at the
    border are left out."""
    nuclei = nuclei[nuclei["outcome"] != "border"]
    counted = {"nuclei": np.ones(len(nuclei), bool), "matched": nuclei["outcome"] == "matched"}
    counted |= {name: nuclei["outcome"] == name for name in ERRORS}
    counted["false"] = nuclei["false_beside"]
    if "iou" in nuclei:
        counted["iou"] = nuclei["iou"].where(nuclei["outcome"] != "missed", 0)
    if "link" in nuclei:
        counted["links"] = nuclei["link"].isin(JUDGED_LINKS)
        counted["link_recall"] = nuclei["link"] == "right"
        counted["divisions"] = nuclei["division"] != "none"
        counted["division_recall"] = nuclei["division"] == "found"
    counts, parts = pd.DataFrame(counted), []
    for factor in nuclei.filter(FACTORS):
        known = nuclei[factor].notna().to_numpy()
        if known.any():
            values = nuclei[factor].to_numpy(float)[known]
            edges = _PHASE_EDGES if factor == "phase" else quantile_edges(values, BINS)
            sums = counts[known].groupby(edges[1:-1].searchsorted(values, "right")).sum()
            bins = {"factor": factor, "low": edges[sums.index], "high": edges[sums.index + 1]}
            parts.append(pd.DataFrame(bins, sums.index).join(sums))
    if not parts:
        return pd.DataFrame(columns=["factor", "low", "high", "nuclei", "recall"])
    table = pd.concat(parts, ignore_index=True).rename(columns={"matched": "recall"})
    wholes = {
        "recall": table["nuclei"],
        "iou": table["nuclei"] - table["missed"],
        "link_recall": table.get("links"),
        "division_recall": table.get("divisions"),
    }
    for mean in table.filter(wholes):
        table[mean] = table[mean] / wholes[mean]
    return table


def quantile_edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Return the round edges of up to so many bins that hold about equal numbers of `values`."""
    edges = np.quantile(values, np.linspace(0, 1, bins + 1), method="lower")
    inner = np.unique([float(f"{edge:.3g}") for edge in edges[1:-1]])
    return np.r_[edges[0], inner[(inner > edges[0]) & (inner <= edges[-1])], edges[-1]]
