"""How hard a set of tracks is to link: by its steps, its divisions and its closest pairs."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.models.rules.neighbours import lengths, quick_tree


def linking_figures(table: pd.DataFrame, times: Iterable[int]) -> dict[str, float]:
    """Return the figures that docs/dynamics.md explains, over the frames `times` of a table."""
    times = np.array(list(times))
    table = table[table["t"].isin(np.concatenate([times, times - 1, times - 4]))]
    frames, positions = table.groupby("t").indices, table[POSITION].to_numpy(float)
    ids, parents = table["track_id"].to_numpy(), table["parent_track_id"].to_numpy()
    found: dict[str, list[np.ndarray]] = defaultdict(list)
    for t in times:
        now = frames[t]
        nearest = quick_tree(positions[now]).query(positions[now], [2])[0][:, 0]
        spacing = np.median(nearest) if len(now) > 1 and np.median(nearest) else np.nan
        found["closest"].append(nearest / spacing)
        for back in (lag for lag in (4, 1) if t - lag in frames):
            before = frames[t - back]
            guesses = ids[before][quick_tree(positions[before]).query(positions[now])[1]]
            known = np.isin(ids[now], ids[before])
            found[f"wrong_{back}"].append((guesses != ids[now])[known])
            if back == 1:
                born = _sisters(parents[now], ~known & np.isin(parents[now], ids[before]))
                found["wrong_mother"].append((guesses != parents[now])[born.ravel()])
                one, other = positions[now[born.T]] - positions[now].mean(axis=0)
                apart, outward = lengths(one - other), one + other
                found["sisters"].append(apart / spacing)
                along = abs(((one - other) * outward).sum(axis=1))
                found["tilt"].append(along / (apart * lengths(outward) + 1e-12))

    def pooled(name: str) -> pd.Series:
        return pd.Series(np.concatenate([[], *found[name]])).dropna()

    return {
        "wrong_link": 100 * pooled("wrong_1").mean(),
        "wrong_link_4": 100 * pooled("wrong_4").mean(),
        "wrong_mother": 100 * pooled("wrong_mother").mean(),
        **{f"sisters_{level}": pooled("sisters").quantile(level / 100) for level in (5, 50, 95)},
        "tilt": pooled("tilt").median(),
        "closest_5": pooled("closest").quantile(0.05),
    }


def _sisters(parents: np.ndarray, newborn: np.ndarray) -> np.ndarray:
    """Return the (n, 2) rows of the newborn that have exactly one sister."""
    rows = np.flatnonzero(newborn)
    rows = rows[np.argsort(parents[rows], kind="stable")]
    _, litter, sizes = np.unique(parents[rows], return_inverse=True, return_counts=True)
    return rows[sizes[litter] == 2].reshape(-1, 2)
