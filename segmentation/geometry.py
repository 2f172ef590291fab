"""Ellipsoids `center + axes @ u`, `|u| <= 1`, along z, y, x. An ellipse has its u in z = 0."""

from collections.abc import Mapping
from functools import cache
from itertools import chain

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from embryosim.agents.support.kernels import fast, fast_inlined
from embryosim.segmentation.solver import Interactions
from embryosim.segmentation.volume import Volume

MAX_OVERLAP = 0.4
"""The fraction of a candidate that may lie in a larger one."""

Vector = tuple[float, float, float]


def ball_volume(ndim: int) -> float:
    """Return the size of the unit disc or ball."""
    return np.pi if ndim == 2 else 4 * np.pi / 3


def equivalent_radii(axes: np.ndarray, ndim: int) -> np.ndarray:
    """Return the radii of discs or balls of the same sizes."""
    return np.abs(np.linalg.det(axes[:, -ndim:, -ndim:])) ** (1 / ndim)


def semi_axes(axes: np.ndarray) -> np.ndarray:
    """Return the lengths of each ellipsoid's half axes, shortest first."""
    return np.sqrt(np.maximum(np.linalg.eigvalsh(axes @ axes.transpose(0, 2, 1)), 0))


@cache
def directions(ndim: int, count: int) -> np.ndarray:
    """Return (count, 3) unit vectors, spread evenly over the circle or the sphere."""
    index = np.arange(count) + 0.5
    z = np.zeros(count) if ndim == 2 else 1 - 2 * index / count
    angle = index * (2 * np.pi / count if ndim == 2 else np.pi * (3 - 5**0.5))
    across = np.sqrt(1 - z**2)
    return np.column_stack([z, across * np.sin(angle), across * np.cos(angle)])


@cache
def ball_points(ndim: int, count: int) -> np.ndarray:
    """Return (count, 3) points, spread evenly through the unit disc or ball."""
    shells = (np.arange(count) * 2**0.5 % 1).argsort().argsort()
    return directions(ndim, count) * (((shells + 0.5) / count) ** (1 / ndim))[:, None]


def sections(axes: np.ndarray) -> np.ndarray:
    """Return the (n, 2, 2) axes of the ellipses that the planes through the centres cut."""
    spread = axes @ axes.transpose(0, 2, 1)
    return np.linalg.cholesky(
        spread[:, 1:, 1:] - spread[:, 1:, :1] * spread[:, :1, 1:] / spread[:, :1, :1]
    )


def rims(centers: np.ndarray, axes: np.ndarray, z: float, points: int) -> np.ndarray:
    """Return (n, points, 2) outlines in the plane at `z`; NaN for ellipsoids that miss it."""
    spread = axes @ axes.transpose(0, 2, 1)
    height, slope = z - centers[:, 0], spread[:, 1:, 0] / spread[:, :1, 0]
    left = 1 - height**2 / spread[:, 0, 0]
    section = sections(axes) * np.sqrt(np.where(left > 0, left, np.nan))[:, None, None]
    middle = centers[:, 1:] + slope * height[:, None]
    return middle[:, None] + directions(2, points)[:, 1:] @ section.transpose(0, 2, 1)


def shared_volumes(
    centers: np.ndarray, axes: np.ndarray, ndim: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the overlapping pairs, and the share of the smaller, the first, inside the second."""
    reach = semi_axes(axes[:, -ndim:, -ndim:])[:, -1]
    near = KDTree(centers).query_ball_point(centers, 1.8 * reach, return_sorted=False)
    first = np.repeat(np.arange(len(centers)), np.fromiter(map(len, near), int, len(near)))
    second = np.fromiter(chain.from_iterable(near), int, len(first))
    rank = reach.argsort().argsort()
    once = rank[first] > rank[second]
    first, second = first[once], second[once]
    radii = equivalent_radii(axes, ndim)
    first, second = np.where(radii[first] < radii[second], (first, second), (second, first))
    shares = _shares_inside(
        centers, axes, np.linalg.inv(axes), reach, first, second, ball_points(ndim, 64)
    )
    return first[shares > 0], second[shares > 0], shares[shares > 0]


def overlapping_ellipsoids(rows: Mapping[str, np.ndarray], ndim: int) -> Interactions:
    """What lies under two candidates gains only once, and a large overlap is forbidden."""
    smaller, larger, fraction = shared_volumes(rows["center"], rows["axes"], ndim)
    penalty = np.where(fraction > MAX_OVERLAP, np.inf, -fraction * rows["cost"][smaller])
    return Interactions(smaller, larger, penalty)


def distinct(rows: Mapping[str, np.ndarray], within: float) -> np.ndarray:
    """Return the most confident row of each group whose places and sizes agree `within` radii."""
    order = np.argsort(-rows["confidence"], kind="stable")
    size = np.rint(np.log(rows["radius"][order]) / within)[:, None]
    place = np.rint(rows["center"][order] / (2 * within * np.exp(size * within)))
    return order[np.unique(np.hstack([size, place]), axis=0, return_index=True)[1]]


def inside_and_outside(
    image: Volume, centers: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each ellipsoid's median value, and that of the clearer half of its surroundings."""
    points = np.vstack([0.8 * ball_points(image.ndim, 32), 1.4 * directions(image.ndim, 32)])
    values = np.sort(values_around(image, centers, axes, points).reshape(-1, 2, 32))
    return values[:, 0, 16].astype(float), values[:, 1, 8].astype(float)


def values_around(
    image: Volume, centers: np.ndarray, axes: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Return (ellipsoids, points): the nearest voxel's value at each `center + axes @ point`."""
    centers, axes = image.in_voxels(centers, axes)
    places = np.moveaxis(centers[:, :, None] + axes @ points.T, 1, 0)
    return map_coordinates(image.values, places, order=0, mode="nearest")


def covered(
    grid: Volume, centers: np.ndarray, axes: np.ndarray, amounts: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return, for each voxel, the highest amount among the ellipsoids over it, or 0."""
    canvas = np.zeros(grid.values.shape, np.float32)
    _paint(canvas, *bounded(grid, centers, axes), np.full(len(centers), amounts, float))
    return canvas


def bounded(
    grid: Volume, centers: np.ndarray, axes: np.ndarray, scale: float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return centres, inverse axes and (n, 2, 3) bounds at `scale` times the size, in voxels."""
    centers, axes = grid.in_voxels(centers, axes)
    reach = scale * np.linalg.norm(axes, axis=2)
    return centers, np.linalg.inv(axes), bounds_around(centers, reach, grid.values.shape)


def bounds_around(centers: np.ndarray, reach: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return (n, 2, 3): the start and stop of the voxels within `reach` of each centre."""
    bounds = np.stack([np.ceil(centers - reach), np.floor(centers + reach) + 1], axis=1)
    return np.clip(bounds, 0, shape).astype(np.int64)


@fast_inlined
def times(matrix: np.ndarray, z: float, y: float, x: float) -> Vector:
    """Multiply a 3 × 3 matrix and a vector."""
    return (
        matrix[0, 0] * z + matrix[0, 1] * y + matrix[0, 2] * x,
        matrix[1, 0] * z + matrix[1, 1] * y + matrix[1, 2] * x,
        matrix[2, 0] * z + matrix[2, 1] * y + matrix[2, 2] * x,
    )


@fast_inlined
def length(vector: Vector) -> float:
    """Return a vector's length."""
    return np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)


@fast
def _shares_inside(
    centers: np.ndarray,
    axes: np.ndarray,
    inverses: np.ndarray,
    reach: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    shares = np.zeros(len(first))
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        dz = centers[a, 0] - centers[b, 0]
        dy = centers[a, 1] - centers[b, 1]
        dx = centers[a, 2] - centers[b, 2]
        if length((dz, dy, dx)) < reach[a] + reach[b]:
            own, other, inside = axes[a], inverses[b], 0
            for point in range(len(points)):
                z, y, x = times(own, points[point, 0], points[point, 1], points[point, 2])
                z, y, x = times(other, z + dz, y + dy, x + dx)
                inside += z * z + y * y + x * x < 1
            shares[pair] = inside / len(points)
    return shares


@fast
def _paint(
    canvas: np.ndarray,
    centers: np.ndarray,
    inverses: np.ndarray,
    bounds: np.ndarray,
    amounts: np.ndarray,
) -> None:
    for row in range(len(centers)):
        (z, y, x), inverse = centers[row], inverses[row]
        for k in range(bounds[row, 0, 0], bounds[row, 1, 0]):
            for j in range(bounds[row, 0, 1], bounds[row, 1, 1]):
                for i in range(bounds[row, 0, 2], bounds[row, 1, 2]):
                    if length(times(inverse, k - z, j - y, i - x)) <= 1:
                        canvas[k, j, i] = max(canvas[k, j, i], amounts[row])
