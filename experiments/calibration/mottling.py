"""The background's spots, from how the misses between nuclei go together over short distances.

Gaussian spots of size σ at random places give voxels d apart the covariance exp(−d² / 4σ²), and
three in a row the mean product exp(−d² / σ²). Sizes add up, and the noise adds its own grain.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.optimize import lsq_linear, minimize_scalar, nnls

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.region import Region
from embryosim.experiments.calibration.noise import correlations
from embryosim.experiments.calibration.scene import Painting, Scene
from embryosim.renderers.appearance.spots import Spots

_LAGS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])
_SIGMAS = 0.7 * 2.0 ** np.arange(6)
"""Both in pixels."""
_WIDEST = 0.6
"""In radii. What is wider is in the smooth background."""
_VISIBLE = 0.5
"""The least power that spots of a size have in their own band, over the noise's."""
_SKEW_RANGE, _STRETCH_RANGE, _STRONGEST = (-2, 10), (1, 8), 1.0
_CLEAR_ENOUGH = 0.02
"""Where less of a slice than this is clear of nuclei, its spots count for little: they are more
likely the nuclei's own."""
_MOST_ROWS = 64
"""Of a slice in a stack, or the voxels would be far more than are needed."""


class Products(NamedTuple):
    """Weighted sums over each slice of an image, of the misses and then of the background."""

    pairs: np.ndarray
    """(2, slices, lags)."""
    triples: np.ndarray
    """The same for three voxels in a row."""
    stacked: np.ndarray
    """(2,) for neighbours along z."""

    @classmethod
    def of(cls, scene: Scene, painting: Painting, glow: np.ndarray) -> "Products":
        """`glow` is the background, in counts at the scene's nodes, that the spots are part of."""
        image, background = scene.sample.image, np.zeros_like(painting.misses)
        scene.bins.glow(glow).add_to(background, Region.of(image.shape))
        weights = np.square(scene.clearness(painting.light))
        values = np.array([painting.misses, background]) * weights
        pairs, triples = np.zeros((2, 2, len(image), len(_LAGS)))
        step = 1 if len(image) == 1 else image.shape[1] // _MOST_ROWS + 1
        for own, two, three in zip(values, pairs, triples, strict=True):
            _add_products(own, _LAGS, step, two, three)
        rows = (background * ~scene.sample.blank)[:, ::step]
        pairs[1] += 2 * _CLEAR_ENOUGH * np.square(rows).sum(axis=(1, 2))[:, None]
        stacked = [np.vdot(own[1:], own[:-1]) / step for own in values]
        return cls(pairs / scene.counts**2, triples / scene.counts**3, stacked / np.square(scene.counts))


@kernel
def _add_products(
    values: np.ndarray, lags: np.ndarray, step: int, pairs: np.ndarray, triples: np.ndarray
) -> None:
    """Add those along x and along y, from every `step`th row."""
    depth, height, width = values.shape
    for z in range(depth):
        for y in range(0, height, step):
            for n, lag in enumerate(lags):
                row = values[z, y]
                if 2 * lag < width:
                    two = row[: width - 2 * lag] * row[lag : width - lag]
                    pairs[z, n] += two.sum()
                    triples[z, n] += (two * row[2 * lag :]).sum()
                if y + 2 * lag < height:
                    two = row * values[z, y + lag]
                    pairs[z, n] += two.sum()
                    triples[z, n] += (two * values[z, y + 2 * lag]).sum()


def fit_spots(
    images: list[Products], grain: np.ndarray, radius: float, voxel_size: np.ndarray
) -> tuple[Spots, list[np.ndarray]]:
    """Return the spots that all `images` share, and their contrast in each slice of each one."""
    pixel, (pairs, triples, stacked) = voxel_size[1:].mean(), zip(*images, strict=True)
    sigmas = _SIGMAS[: max(_SIGMAS.searchsorted(_WIDEST * radius / pixel), 1)]
    near = _LAGS <= 4 * sigmas[-1]
    seen, cubed = (_ratio(np.concatenate(sums, axis=1).sum(axis=1))[near] for sums in (pairs, triples))
    noise, apart = np.pad(correlations(grain), (0, len(_LAGS)))[: near.sum()], _LAGS[near, None]
    band = (2 * correlations(grain).sum() - 1) ** 2 / (4 * np.pi)
    while len(sigmas):
        shapes = np.exp(-np.square(apart / sigmas) / 4)
        *variances, noisy = nnls(np.column_stack([shapes, noise]), seen)[0]
        if variances[0] * sigmas[0] ** 2 > _VISIBLE * noisy * band:
            break
        sigmas = sigmas[1:]
    else:
        return Spots(np.ones(1), np.ones(1), np.zeros(1), np.ones(())), [0 * p[0, :, 0] for p in pairs]
    variances = np.array(variances)
    terms = np.exp(-np.square(apart[1:] / sigmas)) * variances**1.5 / variances.sum() ** 1.5
    terms = np.vstack([terms, 0.01 * np.eye(len(sigmas))])
    target = np.append(cubed[1:] / variances.sum() ** 1.5, 0 * sigmas)
    skews = lsq_linear(terms, target, _SKEW_RANGE).x

    def miss_along_z(stretch: float) -> float:
        alike = np.exp(-np.square(voxel_size[0] / pixel / stretch / sigmas) / 4)
        return abs(alike @ variances - _ratio(np.sum(stacked, axis=0)))

    stretch = minimize_scalar(miss_along_z, bounds=_STRETCH_RANGE).x
    shares = variances / variances.sum()
    weights = np.linalg.pinv(np.column_stack([shapes @ shares, noise]))[0]
    slices = (_ratio(ndimage.gaussian_filter1d(sums[..., near], 2, axis=1)) for sums in pairs)
    contrasts = [np.sqrt((each @ weights).clip(0, _STRONGEST**2)) for each in slices]
    used = shares > 0
    return Spots(sigmas[used] * pixel, shares[used], skews[used], np.array(stretch)), contrasts


def _ratio(sums: np.ndarray) -> np.ndarray:
    return sums[0] / (sums[1] + 1e-9)
