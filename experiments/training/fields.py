"""Smooth random fields on a network's voxels, from which training images are varied."""

from functools import cache

import numpy as np

from embryosim.agents.support.filters import gaussian, resampled
from embryosim.segmentation.learned.inputs import RADIUS

_GRAINS = (0.6, 0.9, 1.3, 2, 3, 5, 8, 14, 25)
"""The sigmas of the fields, in pixels."""


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


class Fields:
    """Fields of one `shape`, with mean 0 and deviation 1, cut from a few large ones."""

    def __init__(self, shape: tuple[int, ...], ndim: int, rng: np.random.Generator) -> None:
        self.shape, self.ndim, self.rng = shape, ndim, rng

    def draw(self, finest: float, coarsest: float) -> np.ndarray:
        """Return a field whose grain lies between two sigmas."""
        grains = [grain for grain in _GRAINS if finest <= grain <= coarsest]
        field = _field(self.ndim, grains[self.rng.integers(len(grains))])
        start = self.rng.integers(np.subtract(field.shape, self.shape) + 1)
        return field[tuple(map(slice, start, start + self.shape))]

    def spots(self, finest: float, coarsest: float, level: float) -> np.ndarray:
        """Return from 0 to 1 where a field rises above `level`."""
        return np.clip((self.draw(finest, coarsest) - np.float32(level)) * 1.5, 0, 1)

    def blurred(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """Blur by `sigma` pixels, and by as many radii along z."""
        return gaussian(np.ascontiguousarray(values, np.float32), _sigmas(self.ndim, sigma))


def _sigmas(ndim: int, sigma: float) -> np.ndarray:
    return sigma * RADIUS[ndim] / RADIUS[ndim][2] * [ndim == 3, 1, 1]


@cache
def _field(ndim: int, grain: float) -> np.ndarray:
    step = np.maximum(_sigmas(ndim, grain) / 3, 1)
    shape = np.array((1, 1024, 1024) if ndim == 2 else (64, 192, 192))
    margin = np.array([10 * (ndim == 3), 10, 10])
    sides = np.ceil(shape / step).astype(int)
    white = np.random.default_rng(round(10 * grain)).standard_normal(sides + 2 * margin, np.float32)
    smooth = gaussian(white, _sigmas(ndim, grain) / step)[tuple(map(slice, margin, margin + sides))]
    field = resampled(smooth, 1 / step, shape)
    return (field - field.mean()) / field.std()
