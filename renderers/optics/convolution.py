"""Convolution with any PSF, by FFT on one fixed grid of tiles.

Rounding depends on an FFT's size and would flip noise draws, so a region is always cut from whole
tiles.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from embryosim.agents.support.region import Region

_NEGLIGIBLE = 0.0005
"""Fraction of the PSF's light that may be cut from the ends of each axis."""
_TILE = 128


class TiledConvolution:
    """Convolves volumes of `shape` with `psf`, which has odd sides and sum 1."""

    def __init__(self, psf: np.ndarray, shape: tuple[int, ...]) -> None:
        self.psf = _trimmed(psf)
        self.halo = np.array(self.psf.shape) // 2
        self.tile = tuple(_tile_side(side) for side in shape)
        sides = np.add(self.tile, 2 * self.halo).tolist()
        self._fft_shape = tuple(fft.next_fast_len(side, real=True) for side in sides)
        self._spectrum = fft.rfftn(self.psf.astype(np.float32), self._fft_shape)

    def add_to(
        self, light: np.ndarray, region: Region, scene: Callable[[Region], np.ndarray]
    ) -> None:
        """Add the blurred scene to the `light` of `region`; `scene` paints any region."""
        for tile in region.tiles(self.tile):
            source = scene(Region.of(self._fft_shape, tile.start - self.halo))
            rows = source.max(axis=2) > 0
            planes = np.flatnonzero(rows.any(axis=1))
            if not len(planes):
                continue
            # Most rows and some planes are dark, and so are their spectra.
            spectrum = np.zeros_like(self._spectrum)
            spectrum[rows] = fft.rfft(source[rows])
            lit = spectrum[planes[0] : planes[-1] + 1]
            lit[:] = fft.fft(lit, axis=1, overwrite_x=True)
            spectrum = fft.fft(spectrum, axis=0, overwrite_x=True)
            spectrum *= self._spectrum
            # Each inverse pass drops the rows that wrapped around, which spares the next.
            z, y, x = Region.of(self.tile, 2 * self.halo).slices()
            spectrum = fft.ifft(spectrum, axis=0, overwrite_x=True)[z]
            spectrum = fft.ifft(spectrum, axis=1, overwrite_x=True)[:, y]
            blurred = fft.irfft(spectrum, self._fft_shape[2], axis=2, overwrite_x=True)[..., x]
            part = tile.overlap(region)
            blurred = blurred[part.slices(tile.start)]
            light[part.slices(region.start)] += np.maximum(blurred, 0, out=blurred)


def _tile_side(side: int) -> int:
    """Return a multiple of 32 near `_TILE` that covers `side` with the least waste."""
    if side <= _TILE:
        return side
    return min((_TILE, _TILE + 32, _TILE - 32), key=lambda tile: -(-side // tile) * (tile + 24))


def _trimmed(psf: np.ndarray) -> np.ndarray:
    for axis in range(3):
        profile = np.abs(np.moveaxis(psf, axis, 0).sum(axis=(1, 2)))
        outer = np.cumsum(profile + profile[::-1])[: len(profile) // 2]
        cut = int((outer < _NEGLIGIBLE).sum())
        psf = psf.take(range(cut, len(profile) - cut), axis)
    return psf / psf.sum()
