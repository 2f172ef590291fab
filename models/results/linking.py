"""How hard a set of tracks is to link: by its steps, its divisions and its closest pairs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.models.rules.neighbours import lengths, quick_tree

LAGS = {"wrong_link": 1, "wrong_link_4": 4}


class Frame(NamedTuple):
    """The nuclei of one frame of a table."""

    ids: np.ndarray
    parents: np.ndarray
    positions: np.ndarray
    radii: np.ndarray


def pooled(parts: Iterable[ArrayLike]) -> pd.Series:
    """Join the values of several frames. Their mean or median skips NaN, and is NaN for none."""
    return pd.Series(np.concatenate([[], *parts])).dropna()


def linking_figures(frames: Mapping[int, Frame], times: Iterable[int]) -> dict[str, float]:
    """Return the figures that docs/dynamics.md explains, over the frames at `times`."""
    found: dict[str, list[np.ndarray]] = defaultdict(list)
    for t in times:
        ids, parents, positions, _ = frames[t]
        nearest = quick_tree(positions).query(positions, [2])[0][:, 0]
        spacing = np.median(nearest) if len(ids) > 1 and np.median(nearest) else np.nan
        found["closest"].append(nearest / spacing)
        for name, lag in LAGS.items():
            if (before := frames.get(t - lag)) is None:
                continue
            guesses = before.ids[quick_tree(before.positions).query(positions)[1]]
            known = np.isin(ids, before.ids)
            found[name].append((guesses != ids)[known])
            if lag == 1:
                born = _sisters(parents, ~known & np.isin(parents, before.ids))
                found["wrong_mother"].append((guesses != parents)[born.ravel()])
                one, other = positions[born.T] - positions.mean(axis=0)
                axes, outward = one - other, one + other
                found["sisters"].append(lengths(axes) / spacing)
                found["tilt"].append(abs(cosines(axes, outward)))
    return {
        **{name: 100 * pooled(found[name]).mean() for name in (*LAGS, "wrong_mother")},
        **{f"sisters_{q}": pooled(found["sisters"]).quantile(q / 100) for q in (5, 50, 95)},
        "tilt": pooled(found["tilt"]).median(),
        "closest_5": pooled(found["closest"]).quantile(0.05),
    }


def cosines(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the cosine between each two of (n, 3) vectors; 0 if either has no length."""
    return (ones * others).sum(axis=1) / np.maximum(lengths(ones) * lengths(others), 1e-12)


def _sisters(parents: np.ndarray, newborn: np.ndarray) -> np.ndarray:
    """Return the (n, 2) rows of the newborn that have exactly one sister."""
    rows = np.flatnonzero(newborn)
    rows = rows[np.argsort(parents[rows], kind="stable")]
    _, litter, sizes = np.unique(parents[rows], return_inverse=True, return_counts=True)
    return rows[sizes[litter] == 2].reshape(-1, 2)
