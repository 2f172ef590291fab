"""The wide skirt of light from out of focus: around the nuclei in 2D, and along z in a stack."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from embryosim.experiments.calibration.nuclei import spread_evenly


class _Search(NamedTuple):
    """Lengths are in radii, along z and within a slice."""

    widths: list[tuple[float, float]]
    """Standard deviations that are tried."""
    glows: list[tuple[float, float]]
    """Those of haze and autofluorescence, which must not pass for a halo."""
    clearance: tuple[float, float]
    """From a nucleus, beyond which the sharp part of the blur has ended."""
    faintest: float
    side: float
    """Of the part of an image that is fitted."""
    pixels: int
    """To a radius, which are enough."""


_FLAT = _Search([(0, 0.5), (0, 0.8), (0, 1.3)], [], (0, 0.35), 0.03, 40, 8)
_STACK = _Search(list(product((1.8, 3), (0.4, 0.7))), [(1.2, 1.2), (2, 2)], (0.9, 0.5), 0.1, 20, 3)
_STRONGEST = 0.5
_IMAGES, _VOXELS = 8, 1_000_000


class Halo(NamedTuple):
    share: float = 0.0
    sigma: np.ndarray = np.zeros(3)
    """z, y, x in voxels."""

    def removed_from(self, image: np.ndarray) -> np.ndarray:
        """Return the image as it would be if the halo's light were back in the nuclei."""
        if not self.share:
            return image
        return (image - self.share * _spread(image, self.sigma)) / (1 - self.share)


def fit_halo(images: list[np.ndarray], labels: list[np.ndarray], radius: np.ndarray) -> Halo:
    """Explain the background by a blurred copy of the image. `radius` is z, y, x in voxels."""
    search = _FLAT if len(images[0]) == 1 else _STACK
    step, side = max(round(radius[2] / search.pixels), 1), int(search.side * radius[2])
    widths, glows, (clearance,) = (
        np.reshape(lengths, (-1, 2))[:, [0, 1, 1]] * radius / [1, step, step]
        for lengths in (search.widths, search.glows, search.clearance)
    )
    sums, voxels = np.zeros((len(widths), 3)), len(images[0]) * (side // step) ** 2
    for i in spread_evenly(len(images), np.clip(_VOXELS // voxels, 1, _IMAGES)):
        y, x = (slice(max(n - side, 0) // 2, (n + side) // 2, step) for n in images[i].shape[1:])
        image, inside = images[i][:, y, x], labels[i][:, y, x] > 0
        free = ~ndimage.maximum_filter(inside, 2 * np.ceil(clearance).astype(int) + 1)
        if not 100 < free.sum() < free.size:
            continue
        free &= image <= max(np.quantile(image[free], 0.995), np.median(image[inside]))  # debris
        seen = image[free].astype(float)
        # Only light from the nuclei counts, or an uneven background would explain itself.
        light = (image - np.median(seen)) * inside
        others = np.column_stack([0 * seen + 1, *(_spread(light, glow)[free] for glow in glows)])
        for total, width in zip(sums, widths, strict=True):
            source = _spread(light, width)[free].astype(float)
            source -= others @ np.linalg.lstsq(others, source)[0]
            total += source @ seen, source @ _spread(image, width)[free], source @ source
    best = int(np.argmax(sums[:, 0] * np.abs(sums[:, 0]) / np.maximum(sums[:, 2], 1e-9)))
    share = sums[best, 0] / max(sums[best, 1], 1e-9)
    if share < search.faintest:
        return Halo()
    return Halo(min(share, _STRONGEST), widths[best] * [1, step, step])


def _spread(image: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Three box filters stand for a Gaussian, in a time that does not grow with its width."""
    image, sides = image.astype(np.float32), np.round(np.hypot(2 * sigma, 1)).astype(int)
    # Of an even side, one box leans left and the next right.
    for side, origin in ((sides, 0), (sides, sides % 2 - 1), (sides | 1, 0)):
        image = ndimage.uniform_filter(image, side, origin=origin)
    return image
