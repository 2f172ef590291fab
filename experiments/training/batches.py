"""Cut batches for a network from a pool of rendered images."""

from collections.abc import Callable, Sequence
from typing import Final

import numpy as np

from embryosim.experiments.training.fields import log_uniform
from embryosim.experiments.training.patches import Patch
from embryosim.segmentation.learned.inputs import ALIGNMENT, FAINT, normalised, padded

PATCH: Final = {2: np.array([1, 96, 96]), 3: np.array([32, 40, 40])}
BATCH: Final = {2: 8, 3: 3}

Finish = Callable[[Patch, int, np.random.Generator], tuple[Patch, float]]
"""Makes the final image of a patch of `ndim` dimensions, and gives the contrast of its nuclei."""


def random_batch(
    pool: Sequence[Patch], ndim: int, finish: Finish, rng: np.random.Generator
) -> list[Patch]:
    """Return patches as the network takes them: cut, mirrored, finished, normalised and padded."""
    patches = []
    for index in rng.integers(len(pool), size=BATCH[ndim]):
        (image, labels), contrast = finish(_cut(pool[index], ndim, rng), ndim, rng)
        image = normalised(image, ndim, FAINT * contrast * log_uniform(rng, 0.3, 2.5))
        patches.append(Patch(padded(image, PATCH[ndim]), padded(labels, PATCH[ndim])))
    return patches


def contrast_of(patch: Patch) -> float:
    """Return how much brighter the nuclei are than the clearer part of their surroundings."""
    image, inside = patch.image, patch.labels > 0
    if inside.all() or not inside.any():
        return float(max(np.ptp(image), 1))
    contrast = image[inside].mean() - np.quantile(image[~inside][::7], 0.3)
    return float(max(contrast, 0.1 * np.ptp(image[inside]), 1e-3))


def _cut(whole: Patch, ndim: int, rng: np.random.Generator) -> Patch:
    """Some patches are cut short, as images are that must be padded, and some stacks are thin."""
    sides = PATCH[ndim] - rng.integers(ALIGNMENT[ndim]) * (rng.random(3) < 0.3)
    if ndim == 3 and rng.random() < 0.14:
        sides[0] = log_uniform(rng, 1, 20)
    if rng.random() < 0.5:
        whole = Patch(*(part.swapaxes(1, 2) for part in whole))
    sides = np.minimum(sides, whole.image.shape)
    start = rng.integers(whole.image.shape - sides + 1)
    box, flips = tuple(map(slice, start, start + sides)), np.flatnonzero(rng.random(3) < 0.5)
    return Patch(*(np.ascontiguousarray(np.flip(part[box], tuple(flips))) for part in whole))
