"""Cubes of texels, which hold a nucleus's outline or texture in its own axes."""

from functools import cache

import numpy as np
from scipy import fft

EXTENT = 1.3
"""Each cube spans ± this many semi-axes."""


def texel_positions(shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Return the texels' coordinates in semi-axes, as three arrays that broadcast."""
    axes = (((np.arange(side, dtype=np.float32) + 0.5) / side * 2 - 1) * EXTENT for side in shape)
    return tuple(np.meshgrid(*axes, indexing="ij", sparse=True))


@cache
def texel_distances(shape: tuple[int, ...]) -> np.ndarray:
    """Return each texel's distance from the centre, in semi-axes."""
    z, y, x = texel_positions(shape)
    return np.sqrt(z**2 + y**2 + x**2)


def with_unit_volume(level: np.ndarray) -> np.ndarray:
    """Scale a `level` that grows in proportion to the distance, to enclose a unit ball's volume."""
    return level * np.float32(np.cbrt((level < 1).mean() * (2 * EXTENT) ** 3 / (4 / 3 * np.pi)))


def random_field(
    shape: tuple[int, ...], rng: np.random.Generator, *octaves: tuple[float, float]
) -> np.ndarray:
    """Return a Gaussian random field; each octave is a grain size and a standard deviation."""
    spectrum = sum(spread * _grain(shape, size) for size, spread in octaves)
    return fft.irfftn(fft.rfftn(rng.standard_normal(shape, np.float32)) * spectrum, shape)


@cache
def _grain(shape: tuple[int, ...], size: float) -> np.ndarray:
    """Return the spectrum of a Gaussian filter that leaves white noise with variance 1."""
    z, y, x = np.meshgrid(
        *(fft.fftfreq(n, 2 * EXTENT / n) for n in shape), indexing="ij", sparse=True
    )
    spectrum = np.exp(-2 * (np.pi * size) ** 2 * (z**2 + y**2 + x**2))
    spectrum /= np.sqrt(np.mean(spectrum**2))
    return spectrum[..., : shape[2] // 2 + 1].astype(np.float32)
