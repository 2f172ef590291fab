"""How fast brightness falls along a path of light.

Deep nuclei can be compared with shallow ones, but each has a brightness of its own, and relatives
lie together. A nucleus that is compared with itself in another frame is free of that.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

_MAD = 1.4826
_KINSHIP = 1.4
"""Relatives are alike and lie together, which widens the error between nuclei by this factor."""
_FLATTENING, _POOR_MAPS = 0.03, 0.1
"""The share of a slope that is usually lost, and how often it may be any share."""
_FEWEST_PAIRS = 30


class Rate(NamedTuple):
    value: float
    error: float


class Dimming:
    """The logarithm of the `brightness` of `nuclei`, which have a `sample` and a `track`."""

    def __init__(self, nuclei: pd.DataFrame) -> None:
        self.rows, self.images = nuclei.index, nuclei["sample"].to_numpy()
        self.logs = np.log(nuclei["brightness"].to_numpy())
        tracks = nuclei["track"].to_numpy()
        self.sightings = len(tracks) / len(np.unique(tracks))
        order = np.argsort(tracks, kind="stable")
        same = np.diff(tracks[order]) == 0
        self.first, self.then = order[:-1][same], order[1:][same]
        steps = self.images[self.first] * (self.images.max() + 1) + self.images[self.then]
        self.steps = pd.factorize(steps)[0]
        # An outline that is drawn 2% too wide lowers the fitted brightness by about 3%.
        self.changes = self._change(self.logs + 1.5 * np.log(nuclei["radius"].to_numpy()))
        self.followed = len(self.first) >= _FEWEST_PAIRS

    def _change(self, values: np.ndarray) -> np.ndarray:
        return values[self.then] - values[self.first]

    def rate(self, paths: pd.Series) -> Rate:
        """Return the fall of the logarithm for each µm of the `paths`."""
        path = paths[self.rows].to_numpy()
        between, error = _robust_slope(-path, self.logs, self.images)
        error *= _KINSHIP * np.sqrt(self.sightings)
        if not self.followed:
            return Rate(between, error)
        own = _robust_slope(-self._change(path), self.changes, self.steps)
        return _combined(Rate(between, error), own, len(self.steps))

    def cost(self, losses: pd.Series) -> float:
        """Return −2 × the log-likelihood, up to a constant, that `losses` explain the nuclei."""
        loss = losses[self.rows].to_numpy()
        cost = _cost(self.logs + loss, self.images) / self.sightings
        if self.followed:
            cost += _cost(self.changes + self._change(loss), self.steps)
        return cost


def _combined(between: Rate, own: Rate, pairs: int) -> Rate:
    """Return the median of the posterior. Either comparison is now and then far off: a large clone
    can lie deep, and errors in the map of tissue flatten the slope of a nucleus's `own` changes."""
    if own.error > 4 * between.error:  # the nuclei hardly move
        return between
    ends = [value + sign * 8 * error for value, error in (between, own) for sign in (-1, 1)]
    rates, step = np.linspace(min(ends), max(ends), 2000, retstep=True)
    noise = pairs * own.error**2  # no more can be lost than the fit leaves unexplained
    lost = np.linspace(0, noise / (noise + own.value**2), 101)
    prior = (1 - _POOR_MAPS) * np.exp(-lost / _FLATTENING) / _FLATTENING + _POOR_MAPS
    misses = (own.value - np.outer(rates, 1 - lost)) / max(own.error, 0.01 * own.value, step)
    chances = np.exp(-0.5 * misses**2) @ prior
    chances /= (1 + ((rates - between.value) / between.error) ** 2 / 3) ** 2  # Student's t
    low, middle, high = np.interp([0.16, 0.5, 0.84], chances.cumsum() / chances.sum(), rates)
    return Rate(middle, (high - low) / 2)


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - pd.Series(values).groupby(groups).transform("median").to_numpy()


def _cost(values: np.ndarray, groups: np.ndarray) -> float:
    misses = np.abs(centred(values, groups))
    return 2 * len(misses) * np.log(np.minimum(misses, 5 * np.median(misses)).mean() + 1e-4)


def _robust_slope(x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Rate:
    """Tukey's biweight, with an intercept and a scatter for each group. Nuclei in mitosis and
    false links are outliers."""
    misses, slope = centred(y, groups), 0.0
    for _ in range(12):
        sizes = pd.Series(np.abs(misses)).groupby(groups)
        few = sizes.transform("size").to_numpy() < _FEWEST_PAIRS
        scatter = np.where(few, np.median(np.abs(misses)), sizes.transform("median")) * _MAD + 1e-6
        weights = np.square((1 - np.minimum(np.square(misses / (4.685 * scatter)), 1)) / scatter)
        totals = np.bincount(groups, weights) + 1e-12
        dx, dy = (v - (np.bincount(groups, weights * v) / totals)[groups] for v in (x, y))
        leverage = (weights * dx) @ dx + 1e-12
        slope = (weights * dx) @ dy / leverage
        misses = dy - slope * dx
    return Rate(float(slope), float(leverage**-0.5))
