"""Separable Gaussian blur of one body's patch.

The patch is laid out flat with zeros between its rows, so that each pass is one long loop. Rows and
columns without light are left out, which changes no sum.
"""

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel, subroutine
from embryosim.renderers.arithmetic import absolute, f32, fma, sqrt, u64
from embryosim.renderers.lanes import (
    LANES,
    lane_numbers,
    lanes,
    load,
    load_within,
    prefetch,
    store,
    store_within,
    true_lanes,
    where,
)

_TRUNCATE = 3.3
_TENT = np.array([1, 3, 3, 1], f32) / 8
_RUN = 4 * LANES
"""Sums that are kept in registers together. Scratch arrays have as many elements to spare."""


@inlined
def blur_radius(sigma: float) -> int:
    """Return how many voxels the blur reaches."""
    return int(_TRUNCATE * sigma + 0.5)


@subroutine
def _gaussian(sigma: float) -> np.ndarray:
    radius = blur_radius(sigma)
    weights, total = np.empty(2 * radius + 1, f32), 0.0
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
    target: np.ndarray,
    to: int,
    count: int,
) -> None:
    """target[to + i] = Σ weights[tap] × source[at + i + tap × stride]."""
    for i in range(0, count, _RUN):
        a = b = c = d = lanes(0, f32)
        for tap in range(len(weights)):
            weight, here = weights[u64(tap)], at + i + tap * stride
            a = fma(weight, load(source, here), a)
            b = fma(weight, load(source, here + LANES), b)
            c = fma(weight, load(source, here + 2 * LANES), c)
            d = fma(weight, load(source, here + 3 * LANES), d)
        store(target, to + i, a)
        store(target, to + i + LANES, b)
        store(target, to + i + 2 * LANES, c)
        store(target, to + i + 3 * LANES, d)


@inlined
def _lit_columns(patch: np.ndarray) -> tuple[int, int]:
    """Return the first column that holds light, and how many follow up to the last."""
    width = patch.shape[2]
    first, stop = width, 0
    for i in range(0, width, LANES):
        total = lanes(0, f32)
        for at in range(i, patch.size, width):
            total += absolute(load_within(patch, at))
        lit = true_lanes((total > 0) & (lane_numbers() < width - i))
        for lane in range(LANES):
            if lit >> lane & 1:
                first, stop = min(first, i + lane), i + lane + 1
    return first, stop - first


@kernel
def add_blurred(
    patch: np.ndarray, start: tuple[int, ...], sigma: np.ndarray, light: np.ndarray
) -> None:
    """Blur `patch`, whose first voxel lies at `start` in `light`, and add it there."""
    along_z, along_y, along_x = _gaussian(sigma[0]), _gaussian(sigma[1]), _gaussian(sigma[2])
    rz, ry, rx = len(along_z) // 2, len(along_y) // 2, len(along_x) // 2
    (depth, height, stride), (skipped, width) = patch.shape, _lit_columns(patch)
    x = start[2] + skipped - rx
    # Rows of the blurred patch count from `ry` above the patch, and these fall on `light`.
    top, bottom = max(ry - start[1], 0), min(light.shape[1] + ry - start[1], height + 2 * ry)
    left, right = max(x, 0), min(x + width + 2 * rx, light.shape[2])
    if top >= bottom or left >= right or width <= 0:
        return
    pitch = (width + 2 * rx + 7) // 8 * 8  # aligned rows load faster
    area = (bottom - top) * pitch + _RUN
    rows = np.zeros(height * pitch + 2 * rx + _RUN, f32)
    padded, planes = np.zeros((height + 4 * ry) * pitch + _RUN, f32), np.zeros(depth * area, f32)
    firsts, stops, plane = np.empty(depth, np.int64), np.empty(depth, np.int64), np.empty(area, f32)
    low, high = 0, 0
    for k in range(depth):
        for i in range((2 * ry + low) * pitch, (2 * ry + high) * pitch):
            padded[u64(i)] = 0
        low, high = height, 0
        for j in range(height):
            lit = 0
            for i in range(0, width, LANES):
                values = load_within(patch, (k * height + j) * stride + skipped + i)
                values = where(lane_numbers() < width - i, values, 0)
                store(rows, j * pitch + 2 * rx + i, values)
                lit |= true_lanes(absolute(values) > 0)
            if lit:
                low, high = min(low, j), j + 1
        first, stop = max(low, top), min(high + 2 * ry, bottom)
        firsts[k], stops[k] = (first, stop) if high else (bottom, top)
        if high:
            at, count = low * pitch, (high - low) * pitch
            _correlate(rows, at, 1, along_x, padded, at + 2 * ry * pitch, count)
            to, count = k * area + (first - top) * pitch, (stop - first) * pitch
            _correlate(padded, first * pitch, pitch, along_y, planes, to, count)
    for z in range(max(start[0] - rz, 0), min(start[0] + depth + rz, light.shape[0])):
        lowest, first, stop = z - start[0] - rz, bottom, top
        low, high = max(lowest, 0), min(lowest + 2 * rz + 1, depth)
        for k in range(low, high):
            first, stop = min(first, firsts[k]), max(stop, stops[k])
        at, weights = low * area + (first - top) * pitch, along_z[low - lowest : high - lowest]
        _correlate(planes, at, area, weights, plane, 0, (stop - first) * pitch)
        for j in range(first, stop):
            at = (j - first) * pitch + left - x
            to = (z * light.shape[1] + start[1] - ry + j) * light.shape[2] + left
            for i in range(0, right - left, LANES):
                prefetch(light, to + i + light.shape[1] * light.shape[2])
                values = where(lane_numbers() < right - left - i, load(plane, at + i), 0)
                store_within(light, to + i, load_within(light, to + i) + values)


@subroutine
def halve(patch: np.ndarray, y: int, x: int, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a patch from pixel y, x on nodes amid each 2 × 2 pixels, and the blur that is left."""
    (depth, height, width), top, left = patch.shape, (y - 1) // 2, (x - 1) // 2
    nodes = np.empty((depth, (y + height) // 2 + 1 - top, (x + width) // 2 + 1 - left), f32)
    row, rest = np.zeros(width + _RUN, f32), np.empty(3, f32)
    for axis in range(3):  # the ways to the nodes and back each blur by a variance of 3/4
        rest[axis] = sqrt(sigma[axis] * sigma[axis] - 1.5) / 2 if axis else sigma[0]
    for k in range(depth):
        for j in range(nodes.shape[1]):
            first = 2 * (top + j) - 1 - y
            for i in range(0, width, LANES):
                total, at = lanes(0, f32), (k * height + first) * width + i
                for tap in range(max(-first, 0), min(height - first, 4)):
                    total = fma(_TENT[tap], load_within(patch, at + tap * width), total)
                store(row, x + 1 - 2 * left + i, where(lane_numbers() < width - i, total, 0))
            for i in range(nodes.shape[2]):
                middle = _TENT[1] * (row[u64(2 * i + 1)] + row[u64(2 * i + 2)])
                nodes[k, j, i] = middle + _TENT[0] * (row[u64(2 * i)] + row[u64(2 * i + 3)])
    return nodes, rest
