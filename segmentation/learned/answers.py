"""A network's answers for one image at one scale, and the candidates that they describe."""

import numpy as np

from embryosim.agents.support.filters import resampled
from embryosim.agents.support.kernels import fast
from embryosim.agents.support.threads import in_threads
from embryosim.segmentation.geometry import bounds_around, equivalent_radii, length, times
from embryosim.segmentation.learned.inputs import CELL, FAINT, RADIUS, as_voxels, normalised
from embryosim.segmentation.learned.network import (
    FOREGROUND,
    OFFSET,
    QUALITY,
    SHAPE,
    TRIANGLE,
    Network,
)
from embryosim.segmentation.scheduler import Rows
from embryosim.segmentation.volume import Volume

FINEST_SLICES = 0.6
"""Slices are interpolated down to this fraction of their step at most."""
FEWEST_SLICES = 4
"""A thinner stack is stretched to this many of the network's slices."""
CORE, AGREEMENT = 0.4, 0.4
"""In radii: the sigmas of a cell's weight by its distance, and by the miss of its own answer."""


def input_steps(spacing: np.ndarray, ndim: int, radii: np.ndarray) -> np.ndarray:
    """Return the image's voxels in each of a network's, for nuclei of `radii` µm along z, y, x."""
    steps = radii / RADIUS[ndim] / spacing
    steps[0] = max(steps[0], FINEST_SLICES) if ndim == 3 else 1
    return np.where(np.abs(np.log(steps)) < 0.08, 1, steps)


class Answers:
    """What `network` makes of `image`, if nuclei have `radii` µm along z, y, x and `contrast`."""

    def __init__(self, network: Network, image: Volume, radii: np.ndarray, contrast: float) -> None:
        self.ndim = ndim = network.ndim
        self._steps, self._shape = input_steps(image.spacing, ndim, radii), image.values.shape
        depth = len(image.values)
        self._steps[0] = min(self._steps[0], depth / FEWEST_SLICES) if ndim == 3 else depth
        values = normalised(resampled(image.values, self._steps), ndim, FAINT * contrast)
        self._answers = answers = network.predict(values)
        answers[QUALITY] = 0.5 + 0.5 * np.tanh(answers[QUALITY] / 2)
        spacing = image.spacing * self._steps * CELL
        origin = image.origin + (spacing - image.spacing) / 2
        self.quality = Volume(answers[QUALITY], spacing, ndim, origin)
        """For each cell, from 0 to 1: how well it describes a nucleus that it lies in."""
        self._radius_in_cells = RADIUS[ndim] / CELL

    def sizes(self, sites: np.ndarray) -> np.ndarray:
        """Return the size of the nucleus that each cell describes, over the typical size."""
        diagonal = self._answers[SHAPE][3 - self.ndim : 3].reshape(self.ndim, -1)
        return np.exp(diagonal[:, sites].sum(axis=0))

    def candidates(self, sites: np.ndarray) -> Rows:
        """Return the ellipsoid of each cell, averaged with the answers of the cells inside it.

        Its confidence is the mean quality of those cells, as far as they agree on its centre.
        """
        cells, answers, radius = self.quality, self._answers, self._radius_in_cells
        own = answers.reshape(len(answers), -1)[:, sites].T
        travel = radius * cells.spatial
        centers = np.column_stack(np.unravel_index(sites, cells.values.shape))
        centers = centers + own[:, OFFSET] * travel
        reach = np.maximum(2 * CORE * radius * self._axes(own[:, SHAPE]).diagonal(0, 1, 2), 0.6)
        bounds = bounds_around(centers, reach, cells.values.shape)
        inverses, means = (
            self._axes(-own[:, SHAPE]) / radius,
            np.zeros(own[:, : FOREGROUND.start].shape),
        )
        in_threads(_pool, (answers, travel), (centers, inverses, bounds, means), 1024)
        centers, confidence = centers + means[:, OFFSET], means[:, QUALITY]
        axes = self._axes(means[:, SHAPE]) * (radius * cells.spacing)[:, None]
        radius = equivalent_radii(axes, self.ndim)
        if self.ndim == 2:
            axes[:, 0, 0] = radius
        centers = cells.origin + centers * cells.spacing
        return {"center": centers, "axes": axes, "radius": radius, "confidence": confidence}

    def foreground(self) -> np.ndarray:
        """Return, for each voxel of the image, the logit of lying in a nucleus."""
        return resampled(as_voxels(self._answers[FOREGROUND]), 1 / self._steps, self._shape)

    def _axes(self, shapes: np.ndarray) -> np.ndarray:
        """Return the exponentials of symmetric matrices, as (1 + matrix / 256)^256."""
        is_used = np.outer(self.quality.spatial, self.quality.spatial)
        logarithms = shapes.clip(-3, 3)[:, TRIANGLE] * is_used
        return np.linalg.matrix_power(np.eye(3) + logarithms / 256, 256)


@fast
def _pool(
    answers: np.ndarray,
    travel: np.ndarray,
    centers: np.ndarray,
    inverses: np.ndarray,
    bounds: np.ndarray,
    means: np.ndarray,
) -> None:
    """Average the answers of the cells in each ellipsoid's core, with offsets from its centre."""
    for row in range(len(centers)):
        center, inverse, mean = centers[row], inverses[row], means[row]
        support, possible = 1e-12, 1e-6
        for k in range(bounds[row, 0, 0], bounds[row, 1, 0]):
            for j in range(bounds[row, 0, 1], bounds[row, 1, 1]):
                for i in range(bounds[row, 0, 2], bounds[row, 1, 2]):
                    z, y, x = k - center[0], j - center[1], i - center[2]
                    weight = np.exp(-0.5 * (length(times(inverse, z, y, x)) / CORE) ** 2)
                    possible += weight
                    z += answers[1, k, j, i] * travel[0]
                    y += answers[2, k, j, i] * travel[1]
                    x += answers[3, k, j, i] * travel[2]
                    weight *= np.exp(-0.5 * (length(times(inverse, z, y, x)) / AGREEMENT) ** 2)
                    weight *= answers[QUALITY, k, j, i]
                    support += weight
                    mean[1] += weight * z
                    mean[2] += weight * y
                    mean[3] += weight * x
                    for channel in range(4, len(mean)):
                        mean[channel] += weight * answers[channel, k, j, i]
        for channel in range(len(mean)):
            mean[channel] /= support
        mean[QUALITY] = support / possible
