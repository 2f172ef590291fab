"""Fit each nucleus as a blurred copy of its mask: this gives the blur, brightness and texture."""

from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from embryosim.experiments.calibration.nuclei import Crop, within_budget
from embryosim.renderers.videos.snippets import Snippet

_VOXEL_VARIANCE = 1 / 12
"""A voxel's own blur, in squared voxels: the renderer adds it, and a mask lacks it."""
_TEXTURE_NOISE = 0.05
_ROUNDS = 20
_STEP = 0.1
_GLOW = 22
"""The squared reach of a cell's glow, over its nucleus's variance along an axis."""


def blurred(volumes: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Filter the last three axes with a Gaussian of `sigma` voxels. Small boxes suit matrices."""
    z, y, x = (_gaussian(*pair) for pair in zip(volumes.shape[-3:], sigma.tolist(), strict=True))
    planes = y @ (volumes.reshape(-1, len(x)) @ x.T).reshape(volumes.shape)
    return (z @ planes.reshape(*volumes.shape[:-2], -1)).reshape(volumes.shape)


@lru_cache(maxsize=512)
def _gaussian(side: int, sigma: float) -> np.ndarray:
    steps = (np.arange(side)[:, None] - np.arange(side)) / max(sigma, 1e-3)
    weights = np.exp(-0.5 * steps**2) * (np.abs(steps) < 5)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


class NucleusFit:
    """counts = blur(mask × (a + b × d²) + c × neighbours) + background + e × glow.

    With d from the centre, the term in d² keeps a dim or bright rim from passing for blur. The
    glow, a bump as wide as a cell, does the same for haze and autofluorescence in a stack.
    """

    def __init__(self, crop: Crop) -> None:
        mask, square = crop.mask, np.zeros(1)
        grids: tuple[np.ndarray, ...] = np.indices(mask.shape, sparse=True)
        for places, at in zip(grids, np.nonzero(mask), strict=True):
            square = square + (places - at.mean()) ** 2 / (at.var() + _VOXEL_VARIANCE)
        neighbours = (crop.labels > 0) & ~mask
        self._sources = np.array([mask, mask * (square - square[mask].mean()), neighbours], "f4")
        self._used = np.flatnonzero(~neighbours)
        self._glow = np.exp(-((square / _GLOW) ** 2) * (len(mask) > 1)).ravel()[self._used]
        self._counts = crop.counts.ravel()[self._used].astype(float)

    def _fit(self, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        terms = np.ones((5, len(self._used)))
        terms[4] = self._glow - 1
        terms[:3] = blurred(self._sources, sigma).reshape(3, -1)[:, self._used]
        return _least_squares(terms, self._counts), terms

    def solve(self, sigma: np.ndarray) -> tuple[float, float, float]:
        """Return the mean counts of the nucleus before the blur, the background and the misfit."""
        weights, terms = self._fit(sigma)
        return weights[0], weights[3], np.mean((weights @ terms - self._counts) ** 2)

    def with_glow(self, sigma: np.ndarray) -> tuple[float, float, float]:
        """Return the counts of nucleus and glow, and how fast one falls as the other grows."""
        weights, terms = self._fit(sigma)
        inverse = np.linalg.inv(_normal_matrix(terms))
        return weights[0], weights[4], -inverse[0, 4] / inverse[4, 4]

    def further_blur(self, sigma: np.ndarray) -> np.ndarray:
        """Return the variance along z, and along y and x, that `sigma` lacks, in squared voxels."""
        terms = self._fit(sigma)[1]
        wider = [
            blurred(self._sources[0], np.sqrt(sigma**2 + _STEP * np.array(axes))).ravel()
            for axes in ((1, 0, 0), (0, 1, 1))
        ]
        terms = np.vstack([terms, np.array(wider)[:, self._used] - terms[0]])
        weights = _least_squares(terms, self._counts)
        return _STEP * weights[-2:] / max(weights[0], 1e-9)

    def rays(self, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (z, y) maps of the fitted light along x, and of the light seen over that."""
        (weights, terms), (depth, height, width) = self._fit(sigma), self._sources.shape[1:]
        light, missing = (
            np.bincount(self._used // width, terms[0] * part, depth * height).reshape(depth, -1)
            for part in (weights[:2] @ terms[:2], weights @ terms - self._counts)
        )
        return light, 1 - missing / np.maximum(light, 1e-9)


def _least_squares(terms: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.linalg.solve(_normal_matrix(terms), terms @ counts)


def _normal_matrix(terms: np.ndarray) -> np.ndarray:
    return terms @ terms.T + 1e-6 * np.eye(len(terms))


def fit_blur(crops: list[Crop]) -> np.ndarray:
    """Return the z, y, x standard deviation, in voxels, that blurs the masks into the images."""
    crops = within_budget(crops, 1_000_000, most=50)
    fits, flat = [NucleusFit(crop) for crop in crops], len(crops[0].mask) == 1
    widest = np.log(np.median([crop.mask.shape for crop in crops], axis=0)[flat:2] / 5 + 0.3)

    def sigma(logs: np.ndarray) -> np.ndarray:
        return np.exp(logs)[[0, -1, -1]] * [not flat, 1, 1]

    def misfit(logs: np.ndarray) -> float:
        return float(np.mean([np.log(fit.solve(sigma(logs))[2] + 1e-3) for fit in fits]))

    start = np.maximum(widest - 1.2, np.log(0.5))
    simplex = np.vstack([start, start + 0.3 * np.eye(len(start))])
    options = {"initial_simplex": simplex, "xatol": 0.02, "fatol": np.inf, "maxfev": 50}
    bounds = [(np.log(0.25), max(limit, 0)) for limit in widest]
    return sigma(minimize(misfit, start, method="Nelder-Mead", bounds=bounds, options=options).x)


def optical_sigma(sigma: np.ndarray) -> np.ndarray:
    """Return what is left of a fitted blur, in voxels, for the microscope."""
    return np.sqrt(np.maximum(sigma**2 - _VOXEL_VARIANCE, 0))


def in_focus(crop: Crop, sigma: np.ndarray) -> bool:
    """Tell if the blur `sigma` explains a nucleus about as well as a much wider one does."""
    fit = NucleusFit(crop)
    return fit.solve(sigma)[2] < 1.1 * fit.solve(1.7 * sigma)[2]


def restored(crop: Crop, sigma: np.ndarray, noise: float) -> Snippet:
    """Return a nucleus without the blur and most of the `noise`, which filming will add again.

    Richardson–Lucy rounds keep the light within the masks. Their corrections are smoothed over as
    many voxels as bring the noise, a standard deviation in counts, down to a few per cent.
    """
    brightness, background, _ = NucleusFit(crop).solve(sigma)
    brightness, spatial = max(brightness, noise / 10, 1e-3), np.array(crop.mask.shape) > 1
    voxels = (noise / brightness / _TEXTURE_NOISE) ** 2
    smoothing = np.maximum(sigma, voxels ** (1 / spatial.sum()) / np.sqrt(4 * np.pi)) * spatial
    floor = np.float32(0.1 * brightness)
    seen = (crop.counts - np.float32(background) + floor).astype(np.float32)
    light = (crop.labels > 0) * np.float32(brightness)
    for _ in range(_ROUNDS):
        expected = blurred(light, sigma) + floor
        ratio, weight = blurred(np.stack([seen, expected]), smoothing)
        light *= (ratio / weight).clip(0.2, 5)
    return Snippet(light, crop.mask)
