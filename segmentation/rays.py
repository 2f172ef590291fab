"""Read an image along rays. Positions are z, y, x in voxels."""

from typing import Final

import numpy as np

from embryosim.segmentation.geometry import Vector
from embryosim.segmentation.grid import Grid
from embryosim.segmentation.kernels import inlined, kernel

RAYS: Final = {2: 32, 3: 40}
"""Rays from the centre of an ellipse, and of an ellipsoid."""
NEAREST, STEP, STEPS = 0.5, 0.1, 11
"""The samples along a ray, in units of the distance from the centre to the rim."""


def edge_prior(width: float) -> np.ndarray:
    """Return a Gaussian weight, 1 at the rim, for the fall up to each sample of a ray."""
    return np.exp(-0.5 * ((NEAREST + STEP * (np.arange(STEPS) - 0.5) - 1) / width) ** 2)


def values_around(
    grid: Grid, centers: np.ndarray, axes: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Return the image at `center + axes @ point`, as (ellipsoids, points); NaN outside it."""
    positions = centers[:, None] + points @ axes.transpose(0, 2, 1)
    voxels = ((positions - grid.origin) / grid.spacing).reshape(-1, 3)
    return _values_at(grid.values, voxels).reshape(len(centers), len(points))


def quantiles(samples: np.ndarray, share: float) -> np.ndarray:
    """Return a quantile of each row, without its NaNs; NaN for a row that has nothing else."""
    place = (share * np.isfinite(samples).sum(axis=1, keepdims=True)).astype(int)
    return np.take_along_axis(np.sort(samples, axis=1), place, axis=1)[:, 0]


@inlined
def value_at(values: np.ndarray, z: float, y: float, x: float) -> float:
    """Interpolate linearly. Beyond the border, the border repeats."""
    depth, height, width = values.shape
    j, j1, dy = _neighbors(y, height)
    i, i1, dx = _neighbors(x, width)
    k, k1, dz = (np.uint32(0), np.uint32(0), np.float32(0)) if depth == 1 else _neighbors(z, depth)
    top = values[k, j, i] + dx * (values[k, j, i1] - values[k, j, i])
    near = top + dy * (values[k, j1, i] + dx * (values[k, j1, i1] - values[k, j1, i]) - top)
    if depth == 1:
        return near
    top = values[k1, j, i] + dx * (values[k1, j, i1] - values[k1, j, i])
    far = top + dy * (values[k1, j1, i] + dx * (values[k1, j1, i1] - values[k1, j1, i]) - top)
    return near + dz * (far - near)


@inlined
def _neighbors(at: float, size: int) -> tuple[np.uint32, np.uint32, np.float32]:
    at = min(max(at, 0.0), size - 1.0)
    low = int(at)
    return np.uint32(low), np.uint32(min(low + 1, size - 1)), np.float32(at - low)


@inlined
def in_view(values: np.ndarray, z: float, y: float, x: float) -> bool:
    """Tell whether a point lies among the voxel centres."""
    depth, height, width = values.shape
    return 0 <= z <= depth - 1 and 0 <= y <= height - 1 and 0 <= x <= width - 1


@inlined
def fall_at(values: np.ndarray, axes: np.ndarray, z: float, y: float, x: float) -> Vector:
    """Return minus the gradient, in the frame in which the ellipsoid `axes` is the unit ball."""
    dz = 0.0
    if len(values) > 1:
        dz = value_at(values, z - 0.5, y, x) - value_at(values, z + 0.5, y, x)
    dy = value_at(values, z, y - 0.5, x) - value_at(values, z, y + 0.5, x)
    dx = value_at(values, z, y, x - 0.5) - value_at(values, z, y, x + 0.5)
    return (
        axes[0, 0] * dz + axes[1, 0] * dy + axes[2, 0] * dx,
        axes[0, 1] * dz + axes[1, 1] * dy + axes[2, 1] * dx,
        axes[0, 2] * dz + axes[1, 2] * dy + axes[2, 2] * dx,
    )


@inlined
def find_edge(
    values: np.ndarray, center: Vector, ray: Vector, prior: np.ndarray
) -> tuple[float, float]:
    """Return where the image falls fastest near the end of `ray`, in rays, and by how much."""
    (z, y, x), (dz, dy, dx) = center, ray
    last = value_at(values, z + NEAREST * dz, y + NEAREST * dy, x + NEAREST * dx)
    best, highest, peak, before, after, previous = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for step in range(1, STEPS):
        reach = NEAREST + STEP * step
        value = value_at(values, z + reach * dz, y + reach * dy, x + reach * dx)
        fall, last = last - value, value
        if fall * prior[step] > highest:
            best, highest, peak, before, after = step, fall * prior[step], fall, previous, fall
        elif step == best + 1:
            after = fall
        previous = fall
    if best == 0:
        return 1.0, 0.0
    vertex = (after - before) / (2 * max(2 * peak - before - after, 1e-6 * peak))
    return NEAREST + STEP * (best - 0.5 + min(max(vertex, -0.5), 0.5)), peak


@kernel
def _values_at(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    found = np.empty(len(points))
    for row in range(len(points)):
        z, y, x = points[row, 0], points[row, 1], points[row, 2]
        found[row] = value_at(values, z, y, x) if in_view(values, z, y, x) else np.nan
    return found
