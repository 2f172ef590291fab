"""PSNR and SSIM, as scikit-image defines them, of frames that need not fit into memory."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from embryosim.agents.support.kernels import fast
from embryosim.agents.support.region import Region
from embryosim.agents.support.threads import in_threads
from embryosim.experiments.evaluation.fusion.volumes import Volume

HIGHEST_PSNR = 100.0
"""In dB. Equal images would have an infinite one."""
_WINDOW, _K1, _K2 = 7, 0.01, 0.03
_TILE, _FEWEST_TILES_ACROSS = 64, 4
_TILES_IN_A_BLOCK = (1, 4, 32)


class Fit(NamedTuple):
    """`scale * result + offset` is as close to the truth as any gain and offset bring it."""

    scale: float
    offset: float
    data_range: float
    """The truth's highest value minus its lowest."""

    def applied(self, result: np.ndarray) -> np.ndarray:
        return (np.multiply(result, self.scale, dtype=float) + self.offset).astype(np.float32)

    def sums(self, truth: np.ndarray, result: np.ndarray, own: Region, window: tuple) -> np.ndarray:
        """Return the number of `own` voxels and their summed squared error, in data ranges, and
        the number of whole windows and their summed SSIM."""
        truth, fitted = np.ascontiguousarray(truth, np.float32), self.applied(result)
        errors = (truth[own.slices()] - fitted[own.slices()]) / self.data_range
        windows = np.subtract(truth.shape, np.subtract(window, 1)).clip(0).prod()
        ssim = _summed_ssim(truth, fitted, window, self.data_range) if windows else 0
        return np.array([errors.size, np.square(errors).sum(dtype=float), windows, ssim])


def psnr_and_ssim(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both scores of the (..., 4) totals of `Fit.sums`."""
    voxels, errors, windows, ssim = np.moveaxis(sums, -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.minimum(-10 * np.log10(errors / voxels), HIGHEST_PSNR), ssim / windows


def window_for(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the sides of SSIM's window, which shrinks only along an axis that is too short."""
    return tuple(min(_WINDOW, side - 1 + side % 2) for side in shape)


def fitted(truth: Volume, result: Volume) -> Fit:
    """Return the least-squares fit. An inverted result is not turned over: its scale is 0."""

    def moments(true: np.ndarray, found: np.ndarray, own: Region) -> list[float]:
        t, r = (part[own.slices()].astype(float).ravel() for part in (true, found))
        r -= (mean := r.mean())
        squares, products = (np.einsum("i,i", r, other) for other in (r, t))
        return [t.size, t.mean(), mean, squares, products, t.min(), t.max()]

    sizes, true, found, squares, products, lows, highs = _by_tile(moments, truth, result, 0).T
    true_mean, found_mean = (np.average(means, weights=sizes) for means in (true, found))
    variance = np.sum(squares + sizes * (found - found_mean) ** 2)
    covariance = np.sum(products + sizes * (found - found_mean) * (true - true_mean))
    scale = float(covariance / variance) if covariance > 0 and variance > 0 else 0.0
    return Fit(scale, float(true_mean - scale * found_mean), float(highs.max() - lows.min()))


def tile_sums(truth: Volume, result: Volume, fit: Fit) -> np.ndarray:
    """Return the `Fit.sums` of each tile. A window belongs to the tile of its first voxel."""
    window = window_for(truth.shape)
    return _by_tile(partial(fit.sums, window=window), truth, result, np.subtract(window, 1))


def _by_tile(
    measure: Callable, truth: Volume, result: Volume, beyond: np.ndarray | int
) -> np.ndarray:
    """Return the rows of `measure(truth, result, own)` for tiles that reach `beyond` their own."""
    field = Region.of(truth.shape)
    shape = np.minimum(-(-np.array(truth.shape) // _FEWEST_TILES_ACROSS), _TILE)
    if truth.shape[0] == 1:  # or a tile would be too little work
        shape = np.maximum(shape, -(-np.array(truth.shape) // _TILE))

    def widened(region: Region) -> Region:
        return Region.of(np.add(region.shape, beyond), region.start).overlap(field)

    def of_block(block: Region) -> list:
        true, found = truth.read(widened(block)), result.read(widened(block))
        tiles = [tile.overlap(field) for tile in block.tiles(shape)]
        rows: list = [None] * len(tiles)

        def run(numbers: np.ndarray) -> None:
            for n in numbers:
                box = widened(tiles[n]).slices(block.start)
                rows[n] = measure(true[box], found[box], Region.of(tiles[n].shape))

        in_threads(run, (), [np.arange(len(tiles))], rows=4)
        return rows

    blocks = field.tiles(shape * _TILES_IN_A_BLOCK)
    return np.array([row for block in blocks for row in of_block(block.overlap(field))], float)


@fast
def _summed_ssim(a: np.ndarray, b: np.ndarray, window: tuple[int, ...], data_range: float) -> float:
    """Keep running sums of a, b, a² + b² and ab along z and y, and add them up along x."""
    (depth, height, width), (deep, high, wide) = a.shape, window
    count, size, total = width - wide + 1, deep * high * wide, 0.0
    c1, c2 = (_K1 * data_range * size) ** 2, (_K2 * data_range) ** 2 * size * max(size - 1, 1)
    planes, lines, sums = np.zeros((height, 4, width)), np.empty((4, width)), np.empty((4, count))
    for k in range(depth):
        for z, sign in ((k, 1.0), (k - deep, -1.0)):
            for j in range(height if z >= 0 else 0):
                for i in range(width):
                    p, q = np.float64(a[z, j, i]), np.float64(b[z, j, i])
                    planes[j, 0, i] += sign * p
                    planes[j, 1, i] += sign * q
                    planes[j, 2, i] += sign * (p * p + q * q)
                    planes[j, 3, i] += sign * p * q
        lines[:] = 0
        for j in range(height if k >= deep - 1 else 0):
            leaving, gone = planes[max(j - high, 0)], 1.0 if j >= high else 0.0
            for n in range(4):
                for i in range(width):
                    lines[n, i] += planes[j, n, i] - gone * leaving[n, i]
            if j < high - 1:
                continue
            sums[:] = 0
            for n in range(4):
                for step in range(wide):
                    for i in range(count):
                        sums[n, i] += lines[n, np.uint64(i + step)]
            for i in range(count):
                across, squares = 2 * sums[0, i] * sums[1, i], sums[0, i] ** 2 + sums[1, i] ** 2
                alike = (across + c1) * (2 * size * sums[3, i] - across + c2)
                total += alike / ((squares + c1) * (size * sums[2, i] - squares + c2))
    return total
