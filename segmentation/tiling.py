"""Cut a volume into regions that are worked on one at a time, each with a margin."""

from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.support.region import Region


def split(
    shape: tuple[int, ...], spacing: np.ndarray, voxels: float, *, multiple: ArrayLike = 1
) -> list[Region]:
    """Tile a shape with like regions of about `voxels` at most, as nearly cubic in µm as can be.

    The cuts fall on multiples of `multiple` voxels.
    """
    steps = np.broadcast_to(multiple, 3)
    counts, units = np.ones(3, int), -(shape // -steps)
    while ((sides := np.ceil(units / counts)) * steps).prod() > voxels and sides.max() > 1:
        counts[np.argmax((sides - 1) * steps * spacing)] += 1
    cuts = (
        np.minimum(np.arange(count + 1) * unit // count * step, size).tolist()
        for size, unit, step, count in zip(shape, units, steps, counts, strict=True)
    )
    return [Region(*zip(*spans, strict=True)) for spans in product(*map(pairwise, cuts))]


def grown(region: Region, margin: np.ndarray, shape: tuple[int, ...]) -> Region:
    """Return the region with `margin` more voxels on each side, as far as `shape` has them."""
    reach = np.ceil(margin).astype(int)
    wide = Region.of(region.shape + 2 * reach, region.start - reach)
    return wide.overlap(Region.of(shape))
