"""The looks of simulated nuclei, from those of real ones.

A nucleus's shape is the logarithm of the matrix that stretches a ball into it, so effects add up:

    shape = that of its place and time + that of its stage + that of its model

Its model is a real nucleus that was near it. It follows that one along its track.
"""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from embryosim.agents.support.sampling import evenly
from embryosim.agents.table import POSITION, ROTATION
from embryosim.renderers.appearance.appearance import Appearance
from embryosim.renderers.appearance.stages import INTERPHASE, Stages

SHAPE, BRIGHTNESS, BLUR = slice(0, 9), 9, slice(10, 12)
"""A nucleus's traits, as logarithms: its 3 × 3 stretch, its brightness, its axial and lateral blur.
Each is relative to the table's radius or to the settings."""
_ROWS_AT_ONCE = 100_000


def draw_looks(
    table: pd.DataFrame, appearance: Appearance, *, twin: bool, seed: int, frame_rate: float
) -> dict[str, np.ndarray]:
    """Return the `axes` in radii, the `brightness` of its place and stage, the `video`, and
    its model's `own` brightness, now and `own_at_first`, for each row.

    An embryo that is no `twin` takes the mean of all places, and turns its models at random.
    """
    real, trends, turns = appearance.real, appearance.trends, _twists(table[ROTATION].to_numpy())
    positions, planar = table[POSITION].to_numpy(float), not np.ptp(table["z"].to_numpy())
    stages, axes = Stages.of(table, frame_rate), np.empty((len(table), 3, 3), np.float32)
    if twin:
        models = real.paired(table, appearance.times * frame_rate, seed)
        frames = appearance.frames_at(table["t"].to_numpy() / frame_rate)
        turns -= pd.Series(turns).groupby(table["track_id"].to_numpy()).transform("first").array
    else:
        models = real.drawn(table, seed)
        frames = real.places[models, 0]
        trends = trends._replace(values=trends.values.mean(axis=(0, 1, 2, 3), keepdims=True))
        trends.values[..., BRIGHTNESS] = 0
        if np.isnan(appearance.bounds).any():  # still images gave the mean of all stages
            some = evenly(len(table), _ROWS_AT_ONCE)
            shape, light = stages.take(some).effects(appearance.curves, frames[some], planar=planar)
            trends.values[..., SHAPE] -= shape.mean(axis=0).ravel()
            trends.values[..., BRIGHTNESS] = -light.mean()
    brightness, own = np.empty((2, len(table)), np.float32)
    for first in range(0, len(table), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        traits, turn = trends.at(frames[rows], positions[rows]), _about_z(turns[rows])
        shape, light = stages.take(rows).effects(appearance.curves, frames[rows], planar=planar)
        own_shape, own[rows] = real.followed(models[rows], frames[rows])
        shape += traits[:, SHAPE].reshape(-1, 3, 3) + turn @ own_shape @ turn.mT
        axes[rows] = exponential(shape) @ upright_axes(real.headings[models[rows]] + turns[rows])
        brightness[rows] = np.exp(light + traits[:, BRIGHTNESS])
    videos = real.videos[models, stages.kinds if twin else INTERPHASE]
    looks = {"axes": axes, "brightness": brightness, "video": videos}
    return looks | {"own": own, "own_at_first": real.brightness[models]}


def exponential(shapes: np.ndarray) -> np.ndarray:
    """Return the exponentials of (n, 3, 3) matrices, many times faster than SciPy's `expm`."""
    small, unit = shapes / 64, np.eye(3)
    result = unit + small @ (unit + small @ (unit + small / 3) / 2)
    return np.linalg.matrix_power(result, 64)


def sizes(shapes: np.ndarray) -> np.ndarray:
    """Return the logarithms of the radii."""
    return np.trace(shapes, axis1=1, axis2=2) / 3


def upright_axes(headings: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) columns: the axis along each heading, z, and the axis across."""
    return _about_z(headings) @ np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])


def _about_z(angles: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) rotations from x towards y."""
    return Rotation.from_rotvec(np.outer(angles, [-1, 0, 0])).as_matrix()


def _twists(rotations: np.ndarray) -> np.ndarray:
    """Return the part of each rotation vector that turns about z, as an angle."""
    half = np.linalg.norm(rotations, axis=1).astype(float) / 2
    return -2 * np.arctan2(rotations[:, 0] / 2 * np.sinc(half / np.pi), np.cos(half))
