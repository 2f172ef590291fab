"""Ever smaller copies of a block, for viewers that zoom out."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.renderers.arithmetic import u64

_SMALL_ENOUGH = 256
_LARGEST_FACTOR = 32


def pyramid_factors(shape: tuple[int, ...], voxel_size: tuple[float, ...]) -> list[np.ndarray]:
    """Return each level's z, y, x shrinkage. z is halved only once the pixels have caught up."""
    factors = [np.ones(3, int)]
    while max(shape[1:]) / factors[-1][1] > _SMALL_ENOUGH and factors[-1][1] < _LARGEST_FACTOR:
        size = factors[-1] * voxel_size
        factors.append(factors[-1] * [1 + (shape[0] > 1 and size[0] < np.sqrt(2) * size[1]), 2, 2])
    return factors


def mean_levels(block: np.ndarray, factors: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the uint16 block at each level, by averaging."""
    yield block
    for finer, coarser in pairwise(factors):
        block = _halved(block, coarser[0] // finer[0])
        yield block


def nearest_levels(block: np.ndarray, factors: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the labels at each level: those nearest to the middle of each coarse voxel."""
    yield block
    for factor in factors[1:]:
        coarse = block
        for axis, (side, step) in enumerate(zip(block.shape, factor, strict=True)):
            if step > 1:
                coarse = coarse.take(
                    np.minimum(np.arange(0, side, step) + step // 2, side - 1), axis
                )
        yield coarse


@kernel
def _halved(block: np.ndarray, z_step: int) -> np.ndarray:
    depth, height, width = block.shape
    half = np.empty((-(-depth // z_step), (height + 1) // 2, (width + 1) // 2), np.uint16)
    sums = np.empty(width + 1, np.uint32)
    for z in range(half.shape[0]):
        near, far = z * z_step, min(z * z_step + z_step - 1, depth - 1)
        for y in range(half.shape[1]):
            top, bottom = 2 * y, min(2 * y + 1, height - 1)
            for x in range(width):
                sums[x] = block[near, top, x] + block[near, bottom, x]
                sums[x] += block[far, top, x] + block[far, bottom, x]
            sums[width] = sums[width - 1]
            for x in range(half.shape[2]):
                half[z, y, x] = (sums[u64(2 * x)] + sums[u64(2 * x + 1)] + u64(4)) >> u64(3)
    return half
