"""How the light of nuclei falls off along z, and when people draw them wider than they are.

If the light of a nucleus trails off over many slices on a dark ground, people outline the trail
with it. The labels of the mouse embryos of BBBC050 hold about twice the volume that the network
takes to be true. This is a convention and not optics, so no simulated image can teach it.
"""

import numpy as np
from scipy.ndimage import map_coordinates

from embryosim.segmentation.geometry import directions
from embryosim.segmentation.volume import Volume

TALLEST = 1.5
"""Half the light must be gone within this many radii along z."""
LEAST_SLICES = 3
"""That distance, or the radius, must span this many slices."""
TAIL_AT, LEAST_TAIL = 1.75, 0.07
"""At this multiple of that distance, this fraction of the light must be left, and more than the
ground beside the nuclei has."""
DRAWN_LEVEL, DRAWN_HEIGHT = 0.2, 1.55
"""Such outlines lie at this fraction of the contrast, and reach this multiple of that distance,
or of the radius if that is more."""
SHARP_AT, SHARP_LEFT = 1.4, 0.12
"""A nucleus ends sharply if at this multiple of that distance less than this fraction is left."""
_FARTHEST = 5


class AxialLight:
    """The light above and below the nuclei at `centers`, whose radius in a plane is `radius` µm."""

    def __init__(self, image: Volume, centers: np.ndarray, radius: float) -> None:
        def values_at(points: np.ndarray) -> np.ndarray:
            places = np.moveaxis((points - image.origin) / image.spacing, -1, 0)
            return map_coordinates(image.values, places, order=1, cval=np.nan)

        self._radius, self._slice = radius, image.spacing[0]
        self._heights, ring = np.linspace(0, _FARTHEST * radius, 56), radius * directions(2, 12)
        offsets = np.multiply.outer(np.outer([1, -1], self._heights), [1, 0, 0])[:, :, None]
        beside = np.ma.masked_invalid(values_at(centers[:, None] + 2 * ring))
        ground = np.ma.sort(beside, axis=1)[:, 3]
        light = np.ma.masked_invalid(values_at(centers[:, None, None, None] + offsets + 0.4 * ring))
        light = light.mean(axis=3) - ground[:, None, None]
        contrast = np.ma.masked_less_equal(light[:, :, :1], 0)
        left = np.ma.median((light / contrast).reshape(-1, len(self._heights)), axis=0)
        self._left = np.minimum.accumulate(left.filled(0))  # none is assumed beyond the stack
        self._half = float(np.interp(-0.5, -self._left, self._heights))
        dark = np.quantile(image.binned(radius).values, 0.05)
        self._ground = float(
            np.ma.filled((np.ma.median(ground) - dark) / np.ma.median(contrast), 1)
        )

    @property
    def ends_sharply(self) -> bool:
        """Whether the nuclei's height is their own, and not that of a long PSF."""
        return bool(np.interp(SHARP_AT * self._half, self._heights, self._left) < SHARP_LEFT)

    @property
    def trail(self) -> float:
        """How far half the light reaches, in µm, if people would outline its trail; else 0."""
        tail = np.interp(TAIL_AT * self._half, self._heights, self._left)
        is_resolved = LEAST_SLICES * self._slice < max(self._half, self._radius)
        shows = tail > max(LEAST_TAIL, self._ground)
        return self._half if is_resolved and shows and self._half < TALLEST * self._radius else 0.0


def drawn_levels(contrasts: np.ndarray) -> np.ndarray:
    """Return the levels of such outlines, which lie lower for nuclei above the typical contrast."""
    return DRAWN_LEVEL / np.sqrt(contrasts.clip(0.1, 10))
