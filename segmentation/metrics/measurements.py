"""A row of measurements for each nucleus, from sums that can be gathered block by block."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from embryosim.agents.support.centroids import centres_and_spreads
from embryosim.agents.support.kernels import kernel
from embryosim.segmentation.geometry import ball_volume


def label_type(highest: int) -> type[np.unsignedinteger]:
    """Return the smallest usual type that holds a label."""
    return np.uint16 if highest < 2**16 else np.uint32


class Measurements:
    """The moments of labels 1 to `len(confidence)` in a volume of `shape` (z, y, x)."""

    def __init__(self, confidence: np.ndarray, shape: Sequence[int], spacing: np.ndarray) -> None:
        self.confidence = confidence
        self.shape = np.array(shape)
        self.spacing = spacing
        self.ndim = 2 if shape[0] == 1 else 3
        self._moments = np.zeros((len(confidence) + 1, 4, 4))
        self._intensity = np.zeros(len(confidence) + 1)
        self._on_border = np.zeros(len(confidence) + 1, bool)

    def add(self, labels: np.ndarray, values: np.ndarray, start: Sequence[int] = (0, 0, 0)) -> None:
        """Count the block whose first voxel is `start`."""
        _accumulate(labels, values, np.array(start), self._moments, self._intensity)
        for axis in range(3 - self.ndim, 3):
            if start[axis] == 0:
                self._on_border[labels.take(0, axis)] = True
            if start[axis] + labels.shape[axis] == self.shape[axis]:
                self._on_border[labels.take(-1, axis)] = True

    def consecutive_labels(self) -> np.ndarray:
        """Return each label's number among those that hold a voxel."""
        return np.cumsum(self._moments[:, 3, 3] > 0)

    def table(self) -> pd.DataFrame:
        """Return a row for each label that holds a voxel, numbered consecutively. Lengths in µm."""
        held = np.flatnonzero(self._moments[:, 3, 3])
        voxels = self._moments[held, 3, 3]
        center, spread = centres_and_spreads(self._moments[held])
        axes = slice(3 - self.ndim, 3)
        spacing, center, spread = self.spacing[axes], center[:, axes], spread[:, axes, axes]
        variances = np.linalg.eigvalsh(spread * np.outer(spacing, spacing))
        semi_axes = np.sqrt((self.ndim + 2) * np.maximum(variances, 0))
        size = voxels * spacing.prod()
        return pd.DataFrame(
            {
                "label": np.arange(1, len(held) + 1),
                **dict(zip("zyx"[axes], (center * spacing).T, strict=True)),
                "voxels": voxels.astype(np.int64),
                "area" if self.ndim == 2 else "volume": size,
                "radius": (size / ball_volume(self.ndim)) ** (1 / self.ndim),
                "major_radius": semi_axes[:, -1],
                "minor_radius": semi_axes[:, 0],
                "mean_intensity": self._intensity[held] / voxels,
                "on_border": self._on_border[held],
                "confidence": self.confidence[held - 1],
            }
        )


@kernel
def _accumulate(
    labels: np.ndarray,
    values: np.ndarray,
    start: np.ndarray,
    moments: np.ndarray,
    intensity: np.ndarray,
) -> None:
    for k in range(labels.shape[0]):
        for j in range(labels.shape[1]):
            for i in range(labels.shape[2]):
                label = labels[k, j, i]
                if label:
                    intensity[label] += values[k, j, i]
                    point = (start[0] + k, start[1] + j, start[2] + i, 1)
                    for row in range(4):
                        for column in range(4):
                            moments[label, row, column] += point[row] * point[column]
