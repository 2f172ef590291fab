"""Bright spots of a given size, and the noise that could be taken for them."""

import numpy as np

from embryosim.segmentation.volume import Volume

SIGNIFICANT = 4.5
"""Standard deviations of the noise by which a blob must stand out."""
_QUIET_SHARE, _QUIET_MEAN = 0.8, 0.558
"""The mean size of the smallest 80% of standard normal values."""


def noise_level(grid: Volume) -> float:
    """Return the standard deviation of a voxel's noise, from second differences along x."""
    rows = grid.values.reshape(-1, grid.values.shape[-1])
    steps = np.abs(np.diff(rows[:: max(1, rows.size // 300_000)], 2, axis=1)).ravel()
    if not steps.size:
        return 0.0
    quiet = np.partition(steps, count := int(_QUIET_SHARE * steps.size))[: count + 1]
    # With few photons most voxels are alike, and the rest are the noise.
    spread = quiet.mean() / _QUIET_MEAN or np.sqrt(np.mean(np.square(steps, dtype=float)))
    rounding = np.finfo(np.float32).eps * np.abs(rows[:: max(1, len(rows) // 64)]).max()
    return float(max(spread / 6**0.5, 8 * rounding))


def blob_response(grid: Volume, radius: float) -> np.ndarray:
    """Return the difference of Gaussians that peaks on a disc or ball of `radius` µm."""
    first, second = _sigmas(radius, grid.ndim)
    near = grid.smoothed(first)
    far = near.smoothed(second).values
    return np.subtract(near.values, far, out=far)


def blob_floor(image: Volume, radius: float, noise: float) -> float:
    """Return the `blob_response` that white noise in the voxels of `image` hardly ever reaches."""
    first, second = _sigmas(radius, image.ndim)
    variances = np.array([first**2, first**2 + second**2, first**2 + second**2 / 2])
    power = (4 * np.pi * variances) ** (-image.ndim / 2) @ [1, 1, -2]
    return float(SIGNIFICANT * noise * np.sqrt(image.voxel_volume * power))


def _sigmas(radius: float, ndim: int) -> tuple[float, float]:
    return 0.8 * radius / ndim**0.5, radius / ndim**0.5
