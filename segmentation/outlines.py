"""Outlines."""

import numpy as np
from numba import njit

from embryosim.segmentation.tune import D
from embryosim.segmentation.geometry import in_voxels, length, times


def outline(image, rows, survey, sigma):
    smooth = image.smoothed(max(0.6 * sigma, D["fine"] * survey.radius)).values
    labels = np.zeros(smooth.shape, np.int32)
    levels = rows["outside"] + D["level"] * rows["contrast"]
    _claim(
        smooth,
        labels,
        np.full(smooth.shape, np.inf, np.float32),
        *in_voxels(image, rows["center"], rows["axes"], D["grow"]),
        rows["radius"],
        levels,
        D["grow"],
        D["core"],
    )
    return labels


@njit(cache=True, nogil=True, fastmath=True)
def _claim(values, labels, nearest, centers, inverses, bounds, radii, levels, grow, core):
    for row in range(len(centers)):
        (z, y, x), inverse = centers[row], inverses[row]
        for k in range(bounds[row, 0, 0], bounds[row, 1, 0]):
            for j in range(bounds[row, 0, 1], bounds[row, 1, 1]):
                for i in range(bounds[row, 0, 2], bounds[row, 1, 2]):
                    rho = length(times(inverse, k - z, j - y, i - x))
                    if rho < grow and (rho - 1) * radii[row] < nearest[k, j, i]:
                        nearest[k, j, i] = (rho - 1) * radii[row]
                        labels[k, j, i] = (
                            row + 1 if rho < core or values[k, j, i] > levels[row] else 0
                        )
