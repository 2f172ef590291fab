"""Nuclei among their neighbours: each stays within its cell, and aligns with its tissue.

The wall between two cells is a plane that divides the way between their nuclei as their radii do.
Both nuclei stop at that plane, so neither needs to know the shape of the other.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import absolute, f32, fma, maximum

NEIGHBOURS = 20
MOST_SWELLING = 1.5
ROUNDING = 0.2
"""The width, in radii, over which the edge of a flattened face is rounded."""


class Walls(NamedTuple):
    """The walls of n cells towards their k nearest neighbours, the nearest first."""

    offsets: np.ndarray
    """(n, k, 3) from the nucleus to each neighbour in µm, or 0 for none."""
    normals: np.ndarray
    """The same as unit vectors."""
    distances: np.ndarray
    """(n, k) from the nucleus to each wall in µm, or infinite for none."""


def cell_walls(
    centres: np.ndarray, radii: np.ndarray, chosen: np.ndarray, neighbours: int = NEIGHBOURS
) -> Walls:
    """Return the walls of the rows `chosen`, among all the (n, 3) `centres` of a frame, in µm."""
    _, others = KDTree(centres, balanced_tree=False).query(centres[chosen], neighbours + 1)
    others = np.where(others[:, 1:] < len(centres), others[:, 1:], chosen[:, None])
    offsets = (centres[others] - centres[chosen, None]).astype(np.float32)
    apart = np.sqrt(np.einsum("nki,nki->nk", offsets, offsets))
    own = radii[chosen, None]
    distances = np.where(apart > 0, apart * own / (own + radii[others]), np.inf)
    normals = offsets / np.maximum(apart, 1e-12)[..., None]
    return Walls(offsets, normals, distances.astype(np.float32))


def tissue_strain(offsets: np.ndarray, aspects: np.ndarray, *, planar: bool) -> np.ndarray:
    """Return the (n, 3, 3) maps that stretch nuclei by `aspects` along their tissue's normal.

    With the covariance C of the neighbours' `offsets`, N = C⁻² / trace C⁻² projects on the normal
    of a sheet or a surface, and prefers no direction deep in tissue. The map is I + (aspect − 1) N,
    scaled to keep the volume.
    """
    used, strain = slice(int(planar), 3), np.tile(np.eye(3), (len(offsets), 1, 1))
    points, identity = offsets[..., used], np.eye(3 - planar)
    squares = np.einsum("nki,nki->nk", points, points)
    reach = squares.max(axis=1, keepdims=True) + 1e-12
    weights = (1 - squares / reach) * (squares > 0)  # so that neighbours come and go smoothly
    total = weights.sum(axis=1)[:, None, None] + 1  # the nucleus itself counts too
    weighted = (points * weights[..., None]).swapaxes(1, 2)
    mean = weighted.sum(axis=2, keepdims=True) / total
    covariance = weighted @ points / total - mean * mean.swapaxes(1, 2)
    inverse = np.linalg.inv(covariance / reach[..., None] + 0.01 * identity)
    normal = inverse @ inverse
    known = (squares > 0).mean(axis=1) ** 2  # a few nuclei make no tissue
    strength = (aspects - 1) * known / np.trace(normal, axis1=1, axis2=2)
    stretch = identity + strength[:, None, None] * normal
    strain[:, used, used] = stretch / np.linalg.det(stretch)[:, None, None] ** (1 / len(identity))
    return strain


@cache
def even_directions(count: int, *, planar: bool) -> np.ndarray:
    """Return (count, 3) unit vectors spread evenly over the sphere, or over the circle z = 0."""
    steps = np.arange(count) + 0.5
    z = 0 * steps if planar else 1 - 2 * steps / count
    angle = steps * np.pi * (2 / count if planar else 3 - np.sqrt(5))
    return np.column_stack([z, *np.sqrt(1 - z**2) * np.array([np.sin(angle), np.cos(angle)])])


@inlined
def rounded_maximum(a: float, b: float) -> float:
    """Return the larger of two levels, or a little more where they are within `ROUNDING`."""
    nearness = maximum(f32(ROUNDING) - absolute(a - b), 0)
    return fma(nearness * nearness, 0.25 / ROUNDING, maximum(a, b))


def swelling(axes: np.ndarray, walls: Walls, *, planar: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the factor that gives each ellipsoid its volume back when the `walls` cut it, and the
    (n, k) mask of the walls that no others hide."""
    rays = even_directions(48, planar=planar).T[[1, 0, 2]]  # own axis 1 is z in 2D
    planes = walls.normals @ axes / walls.distances[..., None]
    return _swelling(planes.astype(np.float32), np.ascontiguousarray(rays, np.float32), planar)


@kernel
def _swelling(planes: np.ndarray, rays: np.ndarray, planar: bool) -> tuple[np.ndarray, np.ndarray]:
    """A ball ends where `plane · point` is 1, and its volume is the mean cube of its rays."""
    factors, levels = np.ones(len(planes)), np.empty(rays.shape[1], np.float32)
    exposed = np.zeros(planes.shape[:2], np.bool_)
    each = np.empty((planes.shape[1], len(levels)), f32)
    for n in range(len(planes)):
        levels[:] = 0
        for w in range(planes.shape[1]):
            a, b, c = planes[n, w, 0], planes[n, w, 1], planes[n, w, 2]
            for i in range(len(levels)):
                each[w, i] = a * rays[0, i] + b * rays[1, i] + c * rays[2, i]
                levels[i] = rounded_maximum(levels[i], each[w, i])
        for w in range(planes.shape[1]):
            close = 0
            for i in range(len(levels)):
                close += each[w, i] > levels[i] - f32(ROUNDING)
            exposed[n, w] = close > 0
        for _ in range(10):
            volume, own = 0.0, f32(1 / factors[n])
            for i in range(len(levels)):
                ray = f32(1) / rounded_maximum(own, levels[i])
                volume += ray * ray * (f32(1) if planar else ray) / len(levels)
            if volume > 0.998:
                break
            factors[n] = min(factors[n] / volume ** (0.65 if planar else 0.45), MOST_SWELLING)
    return factors, exposed
