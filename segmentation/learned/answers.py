"""A network's answers for one image at one scale, and the candidates that they describe."""

from dataclasses import replace

import numpy as np

from embryosim.agents.support.filters import resampled
from embryosim.agents.support.kernels import fast
from embryosim.agents.support.threads import in_threads
from embryosim.segmentation.geometry import equivalent_radii, length, times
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

FINEST_SLICES = 0.45
"""Slices are interpolated down to this fraction of their step at most."""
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
        values = normalised(resampled(image.values, self._steps), ndim, FAINT * contrast)
        self._answers = answers = network.predict(values)
        answers[QUALITY] = 0.5 + 0.5 * np.tanh(answers[QUALITY] / 2)
        spacing = image.spacing * self._steps * CELL
        origin = image.origin + (spacing - image.spacing) / 2
        self.quality = replace(image, values=answers[QUALITY], spacing=spacing, origin=origin)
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
        count, cells, answers = len(sites), self.quality, self._answers
        centers = np.column_stack(np.unravel_index(sites, cells.values.shape)).astype(float)
        axes, confidence = np.empty((count, 3, 3)), np.empty(count)
        shared = answers[QUALITY], answers[OFFSET], answers[SHAPE], self._radius_in_cells, self.ndim
        in_threads(_pool, shared, (centers, axes, confidence), 1024)
        axes *= (self._radius_in_cells * cells.spacing)[:, None]
        radius = equivalent_radii(axes, self.ndim)
        if self.ndim == 2:
            axes[:, 0, 0] = radius
        centers = cells.origin + centers * cells.spacing
        return {"center": centers, "axes": axes, "radius": radius, "confidence": confidence}

    def foreground(self) -> np.ndarray:
        """Return, for each voxel of the image, the logit of lying in a nucleus."""
        return resampled(as_voxels(self._answers[FOREGROUND]), 1 / self._steps, self._shape)


@fast
def _pool(
    quality: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    radius: np.ndarray,
    ndim: int,
    centers: np.ndarray,
    axes: np.ndarray,
    confidence: np.ndarray,
) -> None:
    """Turn each cell in `centers` into a centre in cells, and `axes` in typical radii."""
    scale, inverse, shape, total = radius.copy(), np.empty((3, 3)), np.empty(6), np.empty(9)
    scale[0] *= ndim == 3
    first, last = np.empty(3, np.int64), np.empty(3, np.int64)
    for row in range(len(centers)):
        center = centers[row]
        k, j, i = int(center[0]), int(center[1]), int(center[2])
        shape[:] = shapes[:, k, j, i]
        _exponential(shape, 1.0, ndim, axes[row])
        _exponential(shape, -1.0, ndim, inverse)
        for axis in range(3):
            inverse[:, axis] /= radius[axis]
            center[axis] += offsets[axis, k, j, i] * scale[axis]
            reach = max(2 * CORE * axes[row, axis, axis] * radius[axis], 0.6)
            first[axis] = max(np.ceil(center[axis] - reach), 0)
            last[axis] = min(np.floor(center[axis] + reach) + 1, quality.shape[axis])
        total[:], support, possible = 0.0, 1e-12, 1e-6
        for k in range(first[0], last[0]):
            for j in range(first[1], last[1]):
                for i in range(first[2], last[2]):
                    z, y, x = k - center[0], j - center[1], i - center[2]
                    weight = np.exp(-0.5 * (length(times(inverse, z, y, x)) / CORE) ** 2)
                    possible += weight
                    z += offsets[0, k, j, i] * scale[0]
                    y += offsets[1, k, j, i] * scale[1]
                    x += offsets[2, k, j, i] * scale[2]
                    weight *= np.exp(-0.5 * (length(times(inverse, z, y, x)) / AGREEMENT) ** 2)
                    weight *= quality[k, j, i]
                    support += weight
                    total[6] += weight * z
                    total[7] += weight * y
                    total[8] += weight * x
                    for entry in range(6):
                        total[entry] += weight * shapes[entry, k, j, i]
        total /= support
        center += total[6:]
        confidence[row] = support / possible
        _exponential(total[:6], 1.0, ndim, axes[row])


@fast
def _exponential(entries: np.ndarray, sign: float, ndim: int, result: np.ndarray) -> None:
    """Set `result` to the exponential of a symmetric matrix, as (1 + matrix / 256)^256."""
    for a in range(3):
        for b in range(3):
            is_used = ndim == 3 or min(a, b) > 0
            entry = min(max(entries[TRIANGLE[a, b]], -3.0), 3.0)
            result[a, b] = (a == b) + is_used * sign * entry / 256
    for _ in range(8):
        first = times(result, result[0, 0], result[1, 0], result[2, 0])
        second = times(result, result[0, 1], result[1, 1], result[2, 1])
        third = times(result, result[0, 2], result[1, 2], result[2, 2])
        for a in range(3):
            result[a, 0], result[a, 1], result[a, 2] = first[a], second[a], third[a]
