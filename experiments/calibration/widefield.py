"""Recognise a widefield stack, in which every slice holds the light of all others out of focus.

No nucleus can be measured alone there, so all are fitted at once, in coarse bins.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, signal, sparse
from scipy.optimize import minimize_scalar
from scipy.sparse.linalg import LinearOperator, lsqr

from embryosim.renderers.optics.psf_models import diffraction_psf, gaussian_psf
from embryosim.renderers.settings import OpticsSettings

_BIN = np.array([1.2, 0.55, 0.55])
"""In radii."""
_SECTIONED = 0.65
"""A Gaussian that is shorter than this along z, in radii, comes from no widefield stack."""
_FEWEST_SLICES = 8
_ROUNDS = 10
_BETTER = 0.9
"""The misfit, over that of the best Gaussian, below which a stack is widefield."""
_SIDE = 16
"""Of the part in which the PSF is sought, in radii."""


class Widefield(NamedTuple):
    aperture: float
    psf: np.ndarray
    radius: np.ndarray
    """Of a nucleus, in voxels along z, y, x."""

    def separate(self, image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each label's counts before the blur, and the image without the light that they
        give out of focus."""
        if not labels.any():
            return np.zeros(1), image
        counts = np.append(0, _Bins(image, labels, self.radius).solve(self.psf)[0]).astype("f4")
        away = np.abs(np.arange(len(self.psf)) - len(self.psf) // 2) > max(self.radius[0] / 2, 1)
        skirt = (self.psf * away[:, None, None]).astype(np.float32)
        return counts, image - signal.fftconvolve(counts[labels], skirt, "same")


def fit_widefield(
    image: np.ndarray, labels: np.ndarray, radius: float, voxel_size: tuple[float, ...]
) -> Widefield | None:
    """Return the widefield PSF that explains `image`, unless a Gaussian does about as well."""
    if len(image) < _FEWEST_SLICES:
        return None
    radii = radius / np.array(voxel_size)
    sides = (_SIDE * radii[1:]).astype(int)
    crowd = ndimage.uniform_filter(np.count_nonzero(labels, axis=0) * 1.0, sides, mode="constant")
    starts = (np.unravel_index(crowd.argmax(), crowd.shape) - sides // 2).clip(0)
    part = slice(None), *map(slice, starts, starts + sides)
    bins = _Bins(image[part], labels[part], radii)

    def widefield(aperture: float) -> np.ndarray:
        optics = OpticsSettings(microscope="widefield")
        return diffraction_psf(optics, aperture, voxel_size, np.inf)

    def gaussian(length: float) -> np.ndarray:
        return gaussian_psf(radii * [length, 0.15, 0.15])

    def best(psf: Callable[[float], np.ndarray], *bounds: float) -> tuple[float, float]:
        fit = minimize_scalar(
            lambda log: bins.solve(psf(np.exp(log)))[1],
            bounds=np.log(bounds),
            options={"xatol": 0.05},
        )
        return float(np.exp(fit.x)), fit.fun

    length, plain = best(gaussian, 0.2, 4)
    if length < _SECTIONED:
        return None
    aperture, misfit = best(widefield, 0.15, np.clip(0.55 / voxel_size[2], 0.6, 1.25))
    return Widefield(aperture, widefield(aperture), radii) if misfit < _BETTER * plain else None


class _Bins:
    """An image and its nuclei in bins. Only detail within a slice counts, not any even glow."""

    def __init__(self, image: np.ndarray, labels: np.ndarray, radius: np.ndarray) -> None:
        self.size = np.clip(np.round(_BIN * radius).astype(int), 1, image.shape)
        self.shape = tuple(np.floor_divide(image.shape, self.size))
        whole = tuple(map(slice, self.shape * self.size))
        split = image[whole].reshape(np.column_stack([self.shape, self.size]).ravel())
        self.width = radius / self.size * [0, 1, 1]
        self.detail = self._detail(split.mean(axis=(1, 3, 5), dtype=np.float32)).ravel()
        inside = np.nonzero(labels[whole])
        places = np.ravel_multi_index(tuple(inside // self.size[:, None]), self.shape)
        shares = np.full(len(places), 1 / self.size.prod(), np.float32)
        self.cover = sparse.csr_array(
            (shares, (places, labels[inside] - 1)), shape=(len(self.detail), int(labels.max()))
        )

    def _detail(self, bins: np.ndarray) -> np.ndarray:
        return bins - ndimage.gaussian_filter(bins, self.width, truncate=2.5)

    def solve(self, psf: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each label's counts before the blur, and the mean squared misfit."""
        margins = np.ceil(np.divide(psf.shape, 2 * self.size)).astype(int)
        padded = [fft.next_fast_len(side, real=True) for side in self.shape + margins]
        transfer = psf
        for side, size, width in zip(padded, self.size, psf.shape, strict=True):
            waves = np.outer(np.arange(width) - width // 2, 2 * np.pi * fft.fftfreq(side, size))
            transfer = np.tensordot(transfer, np.cos(waves), (0, 0))
        transfer = transfer[..., : padded[2] // 2 + 1].astype(np.float32)

        def blur(bins: np.ndarray) -> np.ndarray:
            spectrum = fft.rfftn(bins.astype(np.float32), padded) * transfer
            return fft.irfftn(spectrum, padded)[tuple(map(slice, self.shape))]

        scale = 1 / np.sqrt(self.cover.sum(axis=0) + 1e-3)
        model = LinearOperator(
            self.cover.shape,
            lambda x: self._detail(blur((self.cover @ (x * scale)).reshape(self.shape))).ravel(),
            lambda y: self.cover.T @ blur(self._detail(y.reshape(self.shape))).ravel() * scale,
            dtype=np.float32,
        )
        solution, _, _, misfit, *_ = lsqr(model, self.detail, iter_lim=_ROUNDS)
        return solution * scale, misfit**2 / len(self.detail)
