"""What happened to the truth around one nucleus, by a least-squares fit of

result = gain × (truth, blurred by a Gaussian and shifted) + offset + noise.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, optimize

from embryosim.agents.support.region import Region
from embryosim.experiments.evaluation.fusion.volumes import Volume, around

FWHM = 2.3548
"""Of a Gaussian, in standard deviations."""
_MOST_VOXELS_ACROSS, _MOST_STEPS = 25, 25
_WIDEST_MARGIN = 64


class Degradation(NamedTuple):
    sigma: np.ndarray
    """Of the blur along z, y, x, in voxels; NaN along an axis of one voxel."""
    shift: np.ndarray
    """Of the result from the truth, in voxels."""
    gain: float = np.nan
    offset: float = np.nan
    noise: float = np.nan
    """The root mean square of what the fit leaves, in the result's units."""


def degradation(
    truth: Volume, found: np.ndarray, region: Region, radius: np.ndarray
) -> Degradation:
    """Fit the `region` of a result, which is `found` around a nucleus of `radius` voxels."""
    is_deep = np.array(truth.shape) > 1
    for margin in (radius + 4, 4 * radius + 8):
        margin = np.minimum(margin, _WIDEST_MARGIN).astype(int) * is_deep
        fit = _fit(_with_margin(truth, region, margin), found, margin, (radius / 2) ** 2)
        if not (3 * fit.sigma + np.abs(fit.shift) > margin)[is_deep].any():
            break
    return fit._replace(
        sigma=np.where(is_deep, fit.sigma, np.nan), shift=np.where(is_deep, fit.shift, np.nan)
    )


def neighbourhood(voxel: np.ndarray, radius: np.ndarray, shape: tuple[int, ...]) -> Region:
    """Return the region that holds a nucleus of `radius` voxels and its blurred rim."""
    return around(voxel, np.minimum(1.5 * radius + 3, _WIDEST_MARGIN).astype(int), shape)


def _with_margin(truth: Volume, region: Region, margin: np.ndarray) -> np.ndarray:
    """Read all that a blur carries into the region. Beyond the field, the truth is mirrored."""
    wanted = Region.of(region.shape + 2 * margin, region.start - margin)
    held = wanted.overlap(Region.of(truth.shape))
    missing = np.abs(np.subtract(wanted, held)).T
    return np.pad(truth.read(held).astype(np.float32), missing, mode="symmetric")


def _fit(true: np.ndarray, found: np.ndarray, margin: np.ndarray, guess: np.ndarray) -> Degradation:
    places = [np.arange(0, side, -(-side // _MOST_VOXELS_ACROSS)) for side in found.shape]
    values = found[np.ix_(*places)].astype(float).ravel()
    level, spread, unit = values.mean(), values.std(), float(true.std())
    if not (spread and unit) or len(values) < 8:
        return Degradation(np.full(3, np.nan), np.full(3, np.nan))
    values, true = (values - level) / spread, true / np.float32(unit)

    @lru_cache(maxsize=1)
    def blurred(*shape: float) -> np.ndarray:
        """Return the blurred truth, and its derivatives by three variances and three shifts."""
        z, y, x = (
            _blurs(true.shape[i], places[i] + margin[i], shape[i], shape[3 + i]) for i in range(3)
        )
        along_z = (z @ true.reshape(len(true), -1)).reshape(3, -1, *true.shape[1:])
        orders = np.vstack([np.zeros(3, int), np.eye(3, dtype=int), 2 * np.eye(3, dtype=int)])
        return np.array([(y[j] @ along_z[k] @ x[i].T).ravel() for k, j, i in orders], float)

    def residuals(p: np.ndarray) -> np.ndarray:
        return p[6] * blurred(*p[:6])[0] + p[7] - values

    def jacobian(p: np.ndarray) -> np.ndarray:
        images = blurred(*p[:6])
        return np.vstack([p[6] * images[1:], images[0], np.ones_like(values)]).T

    first = blurred(*guess, 0, 0, 0)[0]
    gain = 1 / max(first.std(), 1e-3)
    start = [*guess, 0, 0, 0, gain, -gain * first.mean()]
    best = optimize.least_squares(
        residuals,
        start,
        jacobian,
        method="lm",
        ftol=1e-4,
        xtol=1e-6,
        x_scale=1,
        max_nfev=_MOST_STEPS,
    )
    p, noise = best.x, spread * np.sqrt(np.mean(best.fun**2))
    gain, offset = p[6] * spread / unit, p[7] * spread + level
    return Degradation(np.sqrt(p[:3].clip(0)), p[3:6], gain, offset, noise)


def _blurs(side: int, places: np.ndarray, variance: float, shift: float) -> np.ndarray:
    """Return the (3, places, side) matrices that blur and shift a line, and give the derivatives.

    The transfer function is smooth in the variance even below zero, where it sharpens.
    """
    omega = 2 * np.pi * fft.rfftfreq(side)
    damping = variance * omega**2 / 2
    slope = np.exp(-damping.clip(0) - 1j * omega * shift)
    transfer = slope * (1 - damping.clip(max=0))
    kernels = fft.irfft([transfer, -(omega**2) / 2 * slope, -1j * omega * transfer], side)
    return kernels.astype(np.float32)[:, (places[:, None] - np.arange(side)) % side]
