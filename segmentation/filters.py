"""Gaussian blur and local maxima of float32 volumes, several times faster than SciPy's."""

import numpy as np
from numba import njit

TRUNCATE = 3
"""The reach of a Gaussian, in sigmas."""


def gaussian(values: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Blur with one sigma for each axis, in voxels. Beyond the border, the border repeats."""
    kernels = []
    for sigma in sigmas:
        offsets = np.arange(int(TRUNCATE * sigma + 0.5) + 1)
        half = np.exp(-0.5 * (offsets / max(sigma, 1e-6)) ** 2)
        kernels.append((half / (2 * half.sum() - 1)).astype(np.float32))
    blurred = np.empty_like(values)
    _blur(values, kernels[0], kernels[1], kernels[2], blurred)
    return blurred


@njit(cache=True, nogil=True)
def _blur(
    values: np.ndarray,
    along_z: np.ndarray,
    along_y: np.ndarray,
    along_x: np.ndarray,
    blurred: np.ndarray,
) -> None:
    depth, height, width = values.shape
    reach = len(along_x) - 1
    plane = np.empty((height, width), np.float32)
    padded = np.empty(width + 2 * reach, np.float32)
    line = padded[reach : reach + width]
    for k in range(depth):
        for j in range(height):
            for n in range(len(along_z)):
                _tap(
                    plane[j], values[max(k - n, 0), j], values[min(k + n, depth - 1), j], along_z, n
                )
        for j in range(height):
            for n in range(len(along_y)):
                _tap(line, plane[max(j - n, 0)], plane[min(j + n, height - 1)], along_y, n)
            for n in range(reach):
                padded[n], padded[reach + width + n] = line[0], line[width - 1]
            for n in range(reach + 1):
                _tap(blurred[k, j], padded[reach - n :], padded[reach + n :], along_x, n)


@njit(cache=True, nogil=True, inline="always")
def _tap(
    total: np.ndarray, before: np.ndarray, after: np.ndarray, kernel: np.ndarray, offset: int
) -> None:
    weight = kernel[offset]
    if offset == 0:
        for i in range(len(total)):
            total[i] = weight * before[i]
    else:
        for i in range(len(total)):
            total[i] += weight * (before[i] + after[i])


@njit(cache=True, nogil=True)
def peaks(values: np.ndarray, floor: float) -> np.ndarray:
    """Return the flat indices of the voxels above `floor` that no neighbour exceeds."""
    depth, height, width = values.shape
    found = []
    for k in range(depth):
        for j in range(height):
            for i in range(width):
                value = values[k, j, i]
                if value <= floor or values[k, j, min(i + 1, width - 1)] > value:
                    continue
                highest = values[k, j, max(i - 1, 0)] <= value
                for z in range(max(k - 1, 0), min(k + 2, depth)):
                    for y in range(max(j - 1, 0), min(j + 2, height) if highest else 0):
                        for x in range(max(i - 1, 0), min(i + 2, width)):
                            highest &= values[z, y, x] <= value
                if highest:
                    found.append((k * height + j) * width + i)
    return np.array(found, np.int64)
