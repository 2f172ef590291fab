"""The looks of simulated nuclei, from those of real ones.

A nucleus's shape is the logarithm of the matrix that stretches a ball into it, so effects add up:

    shape = that of its place and time + that of its stage + that of its model

Its model is a real nucleus that was near it. It keeps that one, and its texture, along its track.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION, ROTATION
from embryosim.renderers.appearance.maps import Maps
from embryosim.renderers.appearance.stages import INTERPHASE, Stages
from embryosim.renderers.randomness import key, keyed_draws

SHAPE, BRIGHTNESS, BLUR = slice(0, 9), 9, slice(10, 12)
"""A nucleus's traits, as logarithms: its 3 × 3 stretch, its brightness, its axial and lateral blur.
Each is relative to the table's radius or to the settings."""
FRAMES_APART = 1e6
"""µm that are put between measured frames, so that a search for neighbours stays within one."""
_NEAR = 12
"""The real nuclei among which a model is drawn."""
_ROWS_AT_ONCE = 100_000


class RealNuclei(NamedTuple):
    """The nuclei that can be models."""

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


def draw_looks(
    table: pd.DataFrame,
    real: RealNuclei,
    curves: np.ndarray,
    trends: Maps,
    frames: np.ndarray | None,
    *,
    seed: int,
    frame_rate: float,
) -> dict[str, np.ndarray]:
    """Return the `axes` in radii, the `brightness` of its place and stage, its model's `own`, and
    the `video` of each row.

    `frames` are the rows' places among the measured frames. They are None for another embryo,
    which takes only the `trends`' mean, and models from anywhere, turned at random.
    """
    positions, planar = table[POSITION].to_numpy(float), not np.ptp(table["z"].to_numpy())
    track, ids = pd.factorize(table["track_id"].to_numpy())
    draws, _ = keyed_draws(key(seed, "model"), ids.astype(np.int64))
    images = real.places[:, 0].astype(int)
    chances = np.cumsum(1 / np.bincount(images)[images])  # crowded images do not speak for all
    models, turns = chances.searchsorted(draws * chances[-1]), _twists(table[ROTATION].to_numpy())
    if frames is not None:
        places = pd.DataFrame(np.column_stack([frames, positions])).groupby(track).median()
        models = _draw_near(real.places, places.to_numpy(), draws)
        turns -= pd.Series(turns).groupby(track).transform("first").to_numpy()
    models, stages = models[track], Stages.of(table, frame_rate)
    usual = trends.values.reshape(-1, trends.values.shape[-1]).mean(axis=0, keepdims=True)
    axes, brightness = np.empty((len(table), 3, 3), np.float32), np.empty(len(table), np.float32)
    for first in range(0, len(table), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        at = np.full(1, len(curves) // 2) if frames is None else frames[rows]
        traits = usual if frames is None else trends.at(at, positions[rows])
        shape, light = stages.take(rows).effects(curves, at, planar=planar)
        turn, model = _about_z(turns[rows]), models[rows]
        shape += traits[:, SHAPE].reshape(-1, 3, 3) + turn @ real.shapes[model] @ turn.mT
        axes[rows] = exponential(shape) @ upright_axes(real.headings[model] + turns[rows])
        brightness[rows] = np.exp(light + traits[:, BRIGHTNESS] * (frames is not None))
    videos = real.videos[models, stages.kinds if frames is not None else INTERPHASE]
    return {"axes": axes, "brightness": brightness, "own": real.brightness[models], "video": videos}


def exponential(shapes: np.ndarray) -> np.ndarray:
    """Return the exponentials of (n, 3, 3) matrices, many times faster than SciPy's `expm`."""
    small, unit = shapes / 64, np.eye(3)
    result = unit + small @ (unit + small @ (unit + small / 3) / 2)
    return np.linalg.matrix_power(result, 64)


def upright_axes(headings: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) columns: the axis along each heading, z, and the axis across."""
    return _about_z(headings) @ np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])


def _about_z(angles: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) rotations from x towards y."""
    turns = np.zeros((len(angles), 3, 3))
    turns[:, 0, 0], turns[:, 1, 1], turns[:, 2, 2] = 1, np.cos(angles), np.cos(angles)
    turns[:, 1, 2], turns[:, 2, 1] = np.sin(angles), -np.sin(angles)
    return turns


def _twists(rotations: np.ndarray) -> np.ndarray:
    """Return the part of each rotation vector that turns about z, as an angle."""
    half = np.linalg.norm(rotations, axis=1).astype(float) / 2
    return -2 * np.arctan2(rotations[:, 0] / 2 * np.sinc(half / np.pi), np.cos(half))


def _draw_near(real: np.ndarray, places: np.ndarray, draws: np.ndarray) -> np.ndarray:
    scale, count = np.array([FRAMES_APART, 1, 1, 1]), min(_NEAR, len(real))
    places = np.column_stack([places[:, 0].round(), places[:, 1:]])
    _, near = KDTree(real * scale).query(places * scale, np.arange(count) + 1)
    return near[np.arange(len(near)), (draws * count).astype(int)]
