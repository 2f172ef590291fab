"""The background's fine detail: bright or dark spots of a few sizes, at random places."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from embryosim.renderers.optics.cytoplasm import SIDE, Granules
from embryosim.renderers.scene.views import View

_WIDEST = 8
"""The largest σ that a repeating pattern holds, in texels."""
_DENSITY_RANGE = (30 / SIDE**3, 100)
"""In spots a texel."""


class Spots(NamedTuple):
    """Gaussian spots, as they were seen through the microscope. Together they have variance 1."""

    sigmas: np.ndarray
    """(sizes,) within a slice, in µm and in rising order."""
    variances: np.ndarray
    """(sizes,) of the pattern that each size makes."""
    skews: np.ndarray
    """(sizes,) of those patterns: large where spots are few, and negative where they are dark."""
    stretch: np.ndarray
    """How much longer they are along z."""

    def granules(self, view: View, longest_stride: int) -> Granules:
        """Return a repeating pattern of them, to be sampled at most so many pixels apart."""
        texel, pixel = max(self.sigmas[0], self.sigmas[-1] / _WIDEST), min(view.voxel_size[1:])
        stride = int(2 ** np.floor(np.log2(np.clip(1.5 * texel / pixel, 1, longest_stride))))
        # Linear interpolation widens the spots, between texels and again between samples.
        widening = (1 + (stride**2 - 1) * (pixel / texel) ** 2) / 6
        rng, spectrum = np.random.default_rng(0), np.zeros((SIDE, SIDE, SIDE // 2 + 1), "c8")
        for sigma, variance, skew in zip(self.sigmas / texel, *self[1:3], strict=True):
            squares, cubes = (2 * np.pi * sigma**2 / np.array([2, 3])) ** 1.5  # of a spot, summed
            density = np.clip(cubes**2 / squares**3 / (skew**2 + 1e-9), *_DENSITY_RANGE)
            seeds = rng.poisson(density, (SIDE,) * 3).astype(np.float32)
            waves = fft.rfftn((seeds - seeds.mean()) * np.float32(np.copysign(1, skew)))
            spread = fft.irfftn(ndimage.fourier_gaussian(waves, sigma, SIDE)).std()
            narrower = np.sqrt(max(sigma**2 - widening, 0))
            spectrum += ndimage.fourier_gaussian(waves, narrower, SIDE) * np.sqrt(variance) / spread
        sides = texel * np.array([self.stretch, 1, 1])
        return Granules.repeating(fft.irfftn(spectrum), sides, stride, view)
