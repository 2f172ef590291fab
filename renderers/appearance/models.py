"""The real nuclei that simulated ones take for their models.

In a twin no two nuclei share a model while another is free. The few bright or large nuclei, which
can decide a threshold, are then as few as in the real frames.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.support.partners import partners
from embryosim.agents.table import POSITION
from embryosim.renderers.randomness import key, keyed_draws

FAR_APART = 1e6
"""µm that are put between frames or tracks, so that a search for neighbours stays within one."""
_STRAYING, _REACH = 0.5, 10
"""In spacings: how far from its own place a nucleus looks for a model, and how far at most."""
_LIFE = 2
"""The spacings that it goes further for a model that lasts as long, not e times more or less."""


class RealNuclei(NamedTuple):
    """Each as it was in each measured frame, in the order of `tracks` and then of the frames."""

    tracks: np.ndarray
    places: np.ndarray
    """(n, 4): the number of the measured frame, and z, y, x in µm."""
    shapes: np.ndarray
    """(n, 3, 3): what place and stage leave unexplained."""
    brightness: np.ndarray
    """(n,) the same of the logarithm of the brightness, over the setting `brightness_spread`."""
    headings: np.ndarray
    """(n,) the angle of the major axis within a slice, from x towards y."""
    videos: np.ndarray
    """(n, 3): the library's nucleus that is most like it, for each kind of stage."""

    def drawn(self, table: pd.DataFrame, seed: int) -> np.ndarray:
        """Return a model from anywhere for each row."""
        return (_draws(table, seed, "model")[0] * len(self.places)).astype(int)

    def paired(self, table: pd.DataFrame, times: np.ndarray, seed: int) -> np.ndarray:
        """Return a model near each row's track. The measured frames lie at the table's `times`."""
        t, positions = table["t"].to_numpy(), table[POSITION].to_numpy(float)
        _, firsts, track = np.unique(table["track_id"], return_index=True, return_inverse=True)
        frames = np.interp(t[firsts], times, np.arange(len(times))).round()
        tree = KDTree(self.places * [FAR_APART, 1, 1, 1])
        _, models = tree.query(np.c_[frames * FAR_APART, positions[firsts]])  # unless one is free
        is_paired = np.zeros(len(models), bool)
        ends = times.searchsorted(pd.Series(t).groupby(track).max() + 0.5) - 1
        real_ends = self.places[self.tracks.searchsorted(self.tracks, "right") - 1, 0]
        for frame, time in enumerate(times):
            now = np.flatnonzero(t == round(time))
            there = np.flatnonzero(self.places[:, 0] == frame)
            old, new = now[is_paired[track[now]]], now[~is_paired[track[now]]]
            free = there[~np.isin(self.tracks[there], self.tracks[models[track[old]]])]
            distances, _ = tree.query(tree.data[there], 2)
            spacing = np.median(distances[:, 1]).clip(1e-3, FAR_APART)
            offsets = np.transpose([_draws(table.iloc[new], seed, axis)[1] for axis in POSITION])
            places = positions[new] + _STRAYING * spacing * offsets
            own, real = (np.log1p(last - frame) for last in (ends[track[new]], real_ends[free]))
            seekers = np.c_[places, _LIFE * spacing * own]
            sought = np.c_[self.places[free, 1:], _LIFE * spacing * real]
            chosen = partners(seekers, sought, _REACH * spacing)
            lucky = track[new[chosen >= 0]]
            models[lucky], is_paired[lucky] = free[chosen[chosen >= 0]], True
        return models[track]

    def followed(self, models: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shapes and brightness of the `models` in other `frames` of their tracks."""
        tracks, order = self.tracks[models], np.arange(len(self.tracks))
        first, stop = (self.tracks.searchsorted(tracks, side) for side in ("left", "right"))
        along = self.tracks * FAR_APART + self.places[:, 0]
        rows = np.interp(tracks * FAR_APART + frames, along, order).clip(first, stop - 1)
        before, after = self.shapes[rows.astype(int)], self.shapes[np.ceil(rows).astype(int)]
        shapes = before + rows[:, None, None] % 1 * (after - before)
        return shapes, np.interp(rows, order, self.brightness)


def _draws(table: pd.DataFrame, seed: int, purpose: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a uniform and a normal number for each row, which depend on its track alone."""
    return keyed_draws(key(seed, purpose), table["track_id"].to_numpy(np.int64, copy=True))
