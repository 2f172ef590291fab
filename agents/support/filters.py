"""Blur, bins and local maxima of float32 volumes, several times faster than SciPy's."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.threads import in_slabs

TRUNCATE = 3
"""The reach of a Gaussian, in sigmas."""
_TAPS = 3
"""Weights that are applied in one pass over a line."""


def gaussian(values: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Blur with one sigma for each axis, in voxels. Beyond the border, the border repeats."""
    halves = []
    for sigma in sigmas:
        offsets = np.arange(int(TRUNCATE * sigma + 0.5) + 1)
        half = np.zeros(len(offsets) + -len(offsets) % _TAPS)
        half[offsets] = np.exp(-0.5 * (offsets / max(sigma, 1e-6)) ** 2)
        half[0] /= 2
        halves.append((half / (2 * half.sum())).astype(np.float32))
    blurred = np.empty_like(values)
    in_slabs(_blur, (values.ravel(), len(values), *halves), blurred)
    return blurred


@kernel
def _blur(
    values: np.ndarray,
    depth: int,
    along_z: np.ndarray,
    along_y: np.ndarray,
    along_x: np.ndarray,
    planes: np.ndarray,
    blurred: np.ndarray,
) -> None:
    _, height, width = blurred.shape
    area, reach, result = height * width, len(along_x), blurred.ravel()
    plane = values if depth == 1 else np.empty(area, np.float32)
    line = np.empty(width + 2 * reach, np.float32)
    zero, one = np.int64(0), np.int64(1)  # literals would each compile `_weigh` anew
    for n, k in enumerate(planes):
        for row in range(0, area if depth > 1 else 0, width):
            _weigh(plane, row, width, values, row, area, k, depth, along_z)
        for j in range(height):
            _weigh(line, reach, width, plane, zero, width, j, height, along_y)
            for i in range(reach):
                line[i], line[reach + width + i] = line[reach], line[reach + width - 1]
            _weigh(result, n * area + j * width, width, line, zero, one, reach, 2 * reach, along_x)


@kernel
def _weigh(
    total: np.ndarray,
    to: int,
    count: int,
    values: np.ndarray,
    start: int,
    stride: int,
    middle: int,
    size: int,
    half: np.ndarray,
) -> None:
    """Set `count` values from `to` on to a weighted sum of the lines on both sides of `middle`.

    There are `size` lines, `stride` apart from `start` on. Unsigned indices let loops vectorise.
    """

    def lines(offset: int) -> tuple[np.uint64, np.uint64]:
        before, after = max(middle - offset, 0), min(middle + offset, size - 1)
        return np.uint64(start + before * stride), np.uint64(start + after * stride)

    at = np.uint64(to)
    for tap in range(0, len(half), _TAPS):
        (a, b), (c, d), (e, f) = lines(tap), lines(tap + 1), lines(tap + 2)
        u, v, w = half[tap], half[tap + 1], half[tap + 2]
        for i in range(np.uint64(count)):
            part = u * (values[a + i] + values[b + i]) + v * (values[c + i] + values[d + i])
            part += w * (values[e + i] + values[f + i])
            total[at + i] = total[at + i] + part if tap else part


def bin_means(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Average so many voxels along each axis. The last bins may hold fewer."""
    means = np.empty(-(values.shape // -factors), np.float32)
    in_slabs(_bin, (values, *factors), means)
    return means


@kernel
def _bin(
    values: np.ndarray, deep: int, high: int, wide: int, planes: np.ndarray, means: np.ndarray
) -> None:
    depth, height, width = values.shape
    line = np.empty(width, np.float32)
    for n, k in enumerate(planes):
        for j in range(means.shape[1]):
            line[:], lines = 0, 0
            for z in range(k * deep, min((k + 1) * deep, depth)):
                for y in range(j * high, min((j + 1) * high, height)):
                    lines += 1
                    for x in range(width):
                        line[x] += values[z, y, x]
            for i in range(means.shape[2]):
                total, count = np.float32(0), min(wide, width - i * wide)
                for x in range(np.uint64(i * wide), np.uint64(i * wide + count)):
                    total += line[x]
                means[n, j, i] = total / np.float32(lines * count)


@kernel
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


def resampled(
    values: np.ndarray, steps: np.ndarray, shape: Sequence[int] | np.ndarray | None = None
) -> np.ndarray:
    """Return the volume on voxels that are `steps` times as large, from the same outer corner.

    It is interpolated linearly, through a kernel as wide as the larger of the two voxels.
    """
    sizes = np.maximum(np.rint(values.shape / steps), 1).astype(int) if shape is None else shape
    # The x axis is the slowest to resample, so its turn comes when the volume is smallest.
    for axis in (0, 1, 2) if steps[2] > 1 else (2, 1, 0):
        if steps[axis] != 1 or sizes[axis] != values.shape[axis]:
            before, after = values.shape[:axis], values.shape[axis + 1 :]
            lines = np.ascontiguousarray(values).reshape(math.prod(before), -1, math.prod(after))
            triangles = _triangles(values.shape[axis], steps[axis], sizes[axis])
            values = _resample(lines, *triangles).reshape(*before, -1, *after)
    return values


def nearest_resampled(values: np.ndarray, steps: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Like `resampled`, but each new voxel takes the value at its centre, as labels need."""
    places = (
        np.minimum((np.arange(size) + 0.5) * step, count - 1).astype(int)
        for size, step, count in zip(shape, steps, values.shape, strict=True)
    )
    return values[np.ix_(*places)]


@lru_cache(maxsize=256)
def _triangles(count: int, step: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the places among `count` old voxels, and the weights, of `size` new ones."""
    width, middles = max(step, 1.0), (np.arange(size)[:, None] + 0.5) * step - 0.5
    places = np.floor(middles - width) + 1 + np.arange(math.ceil(2 * width))
    weights = np.maximum(1 - np.abs(places - middles) / width, 0).astype(np.float32)
    return places.clip(0, count - 1).astype(np.uint64), weights / weights.sum(1, keepdims=True)


@kernel
def _resample(lines: np.ndarray, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    (outer, _, inner), (size, taps) = lines.shape, places.shape
    result = np.zeros((outer, size, inner), np.float32)
    for n in range(outer):
        for i in range(size):
            if inner == 1:
                total = np.float32(0)
                for tap in range(taps):
                    total += weights[i, tap] * lines[n, places[i, tap], 0]
                result[n, i, 0] = total
                continue
            for tap in range(taps):
                weight, place = weights[i, tap], places[i, tap]
                for x in range(inner):
                    result[n, i, x] += weight * lines[n, place, x]
    return result
