"""Separable Gaussian blur of one body's patch.

The patch is laid out flat with zeros between its rows, so that each pass is one long loop.
"""

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, fma, u64

_TRUNCATE = 3.3


@inlined
def blur_radii(sigma: np.ndarray) -> tuple[int, int, int]:
    """Return how many voxels the blur reaches along z, y and x."""
    z, y, x = _TRUNCATE * sigma[0], _TRUNCATE * sigma[1], _TRUNCATE * sigma[2]
    return int(z + 0.5), int(y + 0.5), int(x + 0.5)


@kernel
def _gaussian(sigma: float, radius: int) -> np.ndarray:
    weights, total = np.empty(2 * radius + 1, np.float32), 0.0
    for i in range(len(weights)):
        weights[i] = np.exp(-0.5 * ((i - radius) / sigma) ** 2) if radius else 1.0
        total += weights[i]
    for i in range(len(weights)):
        weights[i] /= total
    return weights


@inlined
def _correlate(
    source: np.ndarray,
    at: int,
    stride: int,
    weights: np.ndarray,
    taps: tuple[int, int],
    target: np.ndarray,
    to: int,
    count: int,
) -> None:
    """target[to + i] = Σ weights[tap] × source[at + i + tap × stride], over the range `taps`."""
    for i in range(count):
        target[u64(to + i)] = 0
    tap, last = taps
    while tap + 3 <= last:
        a, b, c, here = weights[tap], weights[tap + 1], weights[tap + 2], at + tap * stride
        for i in range(count):
            total = fma(a, source[u64(here + i)], target[u64(to + i)])
            total = fma(b, source[u64(here + stride + i)], total)
            target[u64(to + i)] = fma(c, source[u64(here + 2 * stride + i)], total)
        tap += 3
    while tap < last:
        a, here = weights[tap], at + tap * stride
        for i in range(count):
            target[u64(to + i)] = fma(a, source[u64(here + i)], target[u64(to + i)])
        tap += 1


@kernel
def add_blurred(
    patch: np.ndarray, start: tuple[int, ...], sigma: np.ndarray, light: np.ndarray
) -> None:
    """Blur `patch`, whose first voxel lies at `start` in `light`, and add it there."""
    rz, ry, rx = blur_radii(sigma)
    along_z, along_y = _gaussian(sigma[0], rz), _gaussian(sigma[1], ry)
    along_x = _gaussian(sigma[2], rx)
    depth, height, width = patch.shape
    top, bottom = max(start[1] - ry, 0), min(start[1] + height + ry, light.shape[1])
    left, right = max(start[2] - rx, 0), min(start[2] + width + rx, light.shape[2])
    if top >= bottom or left >= right:
        return
    pitch = width + 2 * rx
    area = (bottom - top) * pitch
    rows = np.zeros(height * pitch + 2 * rx, np.float32)
    padded = np.zeros((height + 4 * ry) * pitch, np.float32)
    planes, plane = np.empty(depth * area, np.float32), np.empty(area, np.float32)
    for k in range(depth):
        for j in range(height):
            for i in range(width):
                rows[u64(j * pitch + 2 * rx + i)] = patch[k, j, i]
        _correlate(rows, 0, 1, along_x, (0, 2 * rx + 1), padded, 2 * ry * pitch, height * pitch)
        first = (top - start[1] + ry) * pitch
        _correlate(padded, first, pitch, along_y, (0, 2 * ry + 1), planes, k * area, area)
    for z in range(max(start[0] - rz, 0), min(start[0] + depth + rz, light.shape[0])):
        lowest = z - start[0] - rz
        taps = max(0, -lowest), min(2 * rz + 1, depth - lowest)
        _correlate(planes, lowest * area, area, along_z, taps, plane, 0, area)
        for y in range(top, bottom):
            at = (y - top) * pitch + left - start[2] + rx
            for i in range(right - left):
                light[u64(z), u64(y), u64(left + i)] += f32(plane[u64(at + i)])
