"""Read an image along rays. Kernels take points as (3, n): z, y, x in voxels."""

from typing import Final

import numpy as np

from embryosim.agents.support.kernels import fast, fast_inlined, kernel
from embryosim.segmentation.volume import Volume

RAYS: Final = {2: 32, 3: 40}
"""Rays from the centre of an ellipse, and of an ellipsoid."""
NEAREST, STEP, STEPS = 0.5, 0.1, 11
"""The samples along a ray, in units of the distance from the centre to the rim."""


def edge_prior(width: float) -> np.ndarray:
    """Return a Gaussian weight, 1 at the rim, for the fall up to each sample of a ray."""
    return np.exp(-0.5 * ((NEAREST + STEP * (np.arange(STEPS) - 0.5) - 1) / width) ** 2)


def values_around(
    grid: Volume, centers: np.ndarray, axes: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Return the image at `center + axes @ point`, as (ellipsoids, points); NaN outside it."""
    found = np.empty((len(centers), len(points)))
    _read_around(grid.values, points.T.copy(), *grid.in_voxels(centers, axes), found)
    return found


@kernel
def _read_around(
    values: np.ndarray, points: np.ndarray, centers: np.ndarray, axes: np.ndarray, found: np.ndarray
) -> None:
    for row in range(len(centers)):
        places = placed(centers[row], axes[row], points)
        for n, value in enumerate(values_at(values, places)):
            found[row, n] = value if in_view(values, places, n) else np.nan


def quantiles(samples: np.ndarray, share: float) -> np.ndarray:
    """Return a quantile of each row, without its NaNs; NaN for a row that has nothing else."""
    place = (share * np.isfinite(samples).sum(axis=1, keepdims=True)).astype(int)
    return np.take_along_axis(np.sort(samples, axis=1), place, axis=1)[:, 0]


@fast
def values_at(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate linearly. Beyond the border, the border repeats.

    Places are worked out in a loop of their own, which vectorises.
    """
    (depth, height, width), count = values.shape, points.shape[1]
    places, rests = np.zeros(count, np.uint64), np.empty((3, count), np.float32)
    for axis, size in enumerate((depth, height, width)):
        for n in range(count):
            at = min(max(points[axis, n], 0.0), size - 1.0)
            low = min(np.int32(at), np.int32(max(size - 2, 0)))
            places[n], rests[axis, n] = places[n] * np.uint64(size) + np.uint64(low), at - low
    flat, found = values.ravel(), np.empty(count, np.float32)
    right, down = np.uint64(width > 1), np.uint64(width * (height > 1))

    def in_plane(place: np.uint64, dy: np.float32, dx: np.float32) -> np.float32:
        top, bottom = flat[place], flat[place + down]
        top += dx * (flat[place + right] - top)
        return top + dy * (bottom + dx * (flat[place + down + right] - bottom) - top)

    for n in range(count):
        value = in_plane(places[n], rests[1, n], rests[2, n])
        if depth > 1:
            beyond = in_plane(places[n] + np.uint64(height * width), rests[1, n], rests[2, n])
            value += rests[0, n] * (beyond - value)
        found[n] = value
    return found


@fast_inlined
def in_view(values: np.ndarray, points: np.ndarray, n: int) -> bool:
    """Tell whether point `n` lies among the voxel centres."""
    (depth, height, width), z, y, x = values.shape, points[0, n], points[1, n], points[2, n]
    return 0 <= z <= depth - 1 and 0 <= y <= height - 1 and 0 <= x <= width - 1


@fast
def placed(center: np.ndarray, axes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return `center + axes @ points`."""
    moved = np.empty_like(points)
    for axis in range(3):
        start, z, y, x = center[axis], axes[axis, 0], axes[axis, 1], axes[axis, 2]
        for n in range(points.shape[1]):
            moved[axis, n] = start + z * points[0, n] + y * points[1, n] + x * points[2, n]
    return moved


@fast
def falls_at(
    values: np.ndarray, axes: np.ndarray, points: np.ndarray, outward: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how fast the image falls along the unit vectors `outward`, or 0, and at the most.

    Both are in the frame in which the ellipsoid `axes` is the unit ball.
    """
    count, first = points.shape[1], int(len(values) == 1)
    sides = np.empty((3, 3 - first, 2, count))
    for axis in range(3):
        for across in range(first, 3):
            step = 0.5 * (axis == across)
            for n in range(count):
                sides[axis, across - first, 0, n] = points[axis, n] - step
                sides[axis, across - first, 1, n] = points[axis, n] + step
    found = values_at(values, sides.reshape(3, -1)).reshape(-1, 2, count)
    along, steepest = np.empty(count), np.empty(count)
    for n in range(count):
        z = y = x = 0.0
        for across in range(first, 3):
            fall = found[across - first, 0, n] - found[across - first, 1, n]
            z, y, x = (
                z + axes[across, 0] * fall,
                y + axes[across, 1] * fall,
                x + axes[across, 2] * fall,
            )
        along[n] = max(z * outward[0, n] + y * outward[1, n] + x * outward[2, n], 0.0)
        steepest[n] = np.sqrt(z * z + y * y + x * x) + 1e-30
    return along, steepest


@fast
def find_edges(
    values: np.ndarray, center: np.ndarray, ends: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where the image falls fastest near the `ends` of rays from `center`.

    That is the points, their distances in rays, and the size of each fall.
    """
    count = ends.shape[1]
    samples = np.empty((3, STEPS, count))
    for axis in range(3):
        start = center[axis]
        for step in range(STEPS):
            for n in range(count):
                samples[axis, step, n] = start + (NEAREST + STEP * step) * (ends[axis, n] - start)
    found = values_at(values, samples.reshape(3, -1)).reshape(STEPS, count)
    highest, steps = np.zeros(count, np.float32), np.zeros(count, np.int32)
    for step in range(1, STEPS):
        weight = np.float32(prior[step])
        for n in range(count):
            fall = (found[step - 1, n] - found[step, n]) * weight
            steps[n] = step if fall > highest[n] else steps[n]
            highest[n] = max(fall, highest[n])
    edges, reaches, falls = np.empty_like(ends), np.ones(count), np.zeros(count)
    for n in range(count):
        step = int(steps[n])
        if step:
            falls[n] = peak = found[step - 1, n] - found[step, n]
            before = found[step - 2, n] - found[step - 1, n] if step > 1 else 0.0
            after = found[step, n] - found[step + 1, n] if step < STEPS - 1 else peak
            vertex = (after - before) / (2 * max(2 * peak - before - after, 1e-6 * peak))
            reaches[n] = NEAREST + STEP * (step - 0.5 + min(max(vertex, -0.5), 0.5))
        for axis in range(3):
            edges[axis, n] = center[axis] + reaches[n] * (ends[axis, n] - center[axis])
    return edges, reaches, falls
