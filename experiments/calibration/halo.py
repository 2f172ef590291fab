"""The wide skirt of light around the nuclei of 2D images, which comes from out of focus."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from embryosim.experiments.calibration.nuclei import spread_evenly

_WIDTHS = (0.5, 0.8, 1.3)
"""Standard deviations that are tried, in radii."""
_CLEARANCE = 0.35
"""Radii from a nucleus, beyond which the sharp part of the blur has ended."""
_FAINTEST, _STRONGEST = 0.03, 0.5
_IMAGES, _SIDE = 8, 40
"""Of this many images, a part this many radii wide is fitted."""


class Halo(NamedTuple):
    share: float = 0.0
    sigma: float = 1.0
    """In pixels."""

    def removed_from(self, image: np.ndarray) -> np.ndarray:
        """Return the image as it would be if the halo's light were back in the nuclei."""
        if not self.share:
            return image
        return (image - self.share * _spread(image, self.sigma)) / (1 - self.share)


def fit_halo(images: list[np.ndarray], labels: list[np.ndarray], radius: float) -> Halo:
    """Explain the background by a blurred copy of the image. `radius` is in pixels."""
    sums, side = np.zeros((len(_WIDTHS), 3)), int(_SIDE * radius)
    for i in spread_evenly(len(images), _IMAGES):
        y, x = (slice(max(n - side, 0) // 2, (n + side) // 2) for n in images[i].shape[1:])
        image, inside = images[i][0, y, x], labels[i][0, y, x] > 0
        free = ~ndimage.maximum_filter(inside, 2 * int(_CLEARANCE * radius + 1) + 1)
        if not 100 < free.sum() < free.size:
            continue
        free &= image <= np.quantile(image[free], 0.995)  # such as debris
        seen = image[free].astype(float)
        for total, width in zip(sums, _WIDTHS, strict=True):
            spread = _spread(image, width * radius)[free] - seen.mean()
            # Only light from the nuclei counts, or an uneven background would explain itself.
            source = _spread((image - np.median(seen)) * inside, width * radius)[free].astype(float)
            source -= source.mean()
            total += source @ seen, source @ spread, source @ source
    best = int(np.argmax(sums[:, 0] ** 2 / np.maximum(sums[:, 2], 1e-9)))
    share = sums[best, 0] / max(sums[best, 1], 1e-9)
    return Halo(min(share, _STRONGEST), _WIDTHS[best] * radius) if share > _FAINTEST else Halo()


def _spread(image: np.ndarray, sigma: float) -> np.ndarray:
    """Three box filters stand for a Gaussian, in a time that does not grow with its width."""
    image, side = image.astype(np.float32), 2 * max(round(sigma - 0.5), 1) + 1
    for _ in range(3):
        image = ndimage.uniform_filter(image, side, axes=(-2, -1))
    return image
