"""Sums over objects, for the data as they are and for any number of resamples at once.

Every score is a function of such sums, so one formula gives its value and its confidence interval.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

Scores = dict[str, np.ndarray]
"""The (samples,) values of each score. The first is that of the data as they are."""


@dataclass(frozen=True)
class Tally:
    """Adds up a value of each object. An object's `group`, if it has one, is drawn as a whole."""

    weights: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))
    """(samples, groups) how often each sample holds each group."""

    def __call__(self, objects: pd.DataFrame, values: Any = 1) -> np.ndarray:
        """Return the (samples,) sums of `values`, which holds one number or one for each object."""
        return self.by(objects, np.zeros(len(objects), int), 1, values)[:, 0]

    def by(self, objects: pd.DataFrame, keys: Any, count: int, values: Any = 1) -> np.ndarray:
        """Return the (samples, count) sums over the objects whose `keys` are 0, 1 and so on."""
        values = np.broadcast_to(values, len(objects))
        groups = np.broadcast_to(objects.get("group", 0), len(objects))
        shape = (count, self.weights.shape[1])
        sums = coo_array((values.astype(float), (np.asarray(keys), groups)), shape).tocsr()
        totals = (sums @ self.weights.T).T
        return totals if values.dtype.kind == "f" else totals.astype(np.int64)


def ratio(part: Any, whole: Any) -> np.ndarray:
    """Divide, and return NaN for a part of nothing."""
    return part / np.where(whole > 0, whole, np.nan)
