"""Convolution with any PSF, by FFT on one fixed grid of tiles.

Rounding depends on an FFT's size and would flip noise draws, so a region is always cut from whole
tiles.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from embryosim.agents.support.region import Region
from embryosim.renderers.optics.fourier import Filter, convolve, fast_side

_NEGLIGIBLE = 0.0005
"""Fraction of the PSF's light that may be cut from the ends of each axis."""
_TILE = 128

Scene = Callable[[Region, Region], np.ndarray | None]
"""`scene(around, part)` paints the truth of a `part` of a region. It returns the light `around`
that part, or None if all is dark there."""


class TiledConvolution:
    """Convolves volumes of `shape` with `psf`, which has odd sides and sum 1."""

    def __init__(self, psf: np.ndarray, shape: tuple[int, ...]) -> None:
        self.psf = _trimmed(psf)
        self._margin = np.array(self.psf.shape) // 2
        margins = self._margin.tolist()
        self.tile = tuple(map(_tile_side, shape, margins, range(3)))
        self._padded = tuple(map(fast_side, np.add(self.tile, 2 * self._margin).tolist(), range(3)))

    @cached_property
    def _filter(self) -> Filter:
        return Filter.of(self.psf, self._padded)

    def add_to(self, light: np.ndarray, region: Region, scene: Scene) -> None:
        """Add the blurred scene to the `light` of `region`."""
        for tile in region.tiles(self.tile):
            part = tile.overlap(region)
            around = Region.of(np.add(self._padded, (0, 1, 0)), tile.start - self._margin)
            if (volume := scene(around, part)) is not None:
                convolve(volume, self._filter)
                blurred = volume[part.slices(tile.start - 2 * self._margin)]
                light[part.slices(region.start)] += blurred


def _tile_side(side: int, margin: int, axis: int) -> int:
    """Return the largest side near `_TILE` that covers the field's `side` with the least work.

    Along z and y it is a multiple of 32, as writers need.
    """
    if side <= _TILE:
        return side
    tiles = range(_TILE + 32, _TILE - 33, -32) if axis < 2 else range(2 * _TILE, _TILE - 33, -1)
    return min(tiles, key=lambda tile: -(-side // tile) * fast_side(tile + 2 * margin, axis))


def _trimmed(psf: np.ndarray) -> np.ndarray:
    for axis in range(3):
        profile = np.abs(np.moveaxis(psf, axis, 0).sum(axis=(1, 2)))
        outer = np.cumsum(profile + profile[::-1])[: len(profile) // 2]
        cut = int((outer < _NEGLIGIBLE).sum())
        psf = psf.take(range(cut, len(profile) - cut), axis)
    return psf / psf.sum()
