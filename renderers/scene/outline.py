"""The specimen's outline: the convex hull of its nuclei, with a skin of cytoplasm."""

from typing import NamedTuple

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.renderers.scene.packing import even_directions
from embryosim.renderers.scene.views import View

_SKIN = 1.7
"""From the outermost nuclei's centres to the outline, in their radii."""


class Outline(NamedTuple):
    """The points p of the specimen, in µm, for which `normals @ p <= distances`."""

    normals: np.ndarray
    distances: np.ndarray
    outermost: np.ndarray
    """(n, 3) points on the outline, one for each normal."""

    @classmethod
    def around(cls, centres: np.ndarray, radii: np.ndarray, *, planar: bool) -> "Outline":
        normals = even_directions(96 if planar else 256, planar=planar)
        rows = _outermost(centres, _SKIN * radii, np.ascontiguousarray(normals.T))
        points = centres[rows] + _SKIN * radii[rows, None] * normals
        return cls(normals, (points * normals).sum(axis=1), points)

    def depths(self, view: View, axes: list[np.ndarray]) -> np.ndarray:
        """Return the µm below the outline of the grid of voxels with the three `axes`."""
        planes = np.column_stack([-self.normals, self.distances]) @ np.linalg.inv(view.affine)
        z, y, x = (axis.astype(np.float32) for axis in axes)
        return _nearest_plane(planes.astype(np.float32), z, y, x)

    def exits(self, directions: np.ndarray) -> np.ndarray:
        """Return the points where rays from the middle along (n, 3) `directions` leave."""
        middle = self.outermost.mean(axis=0)
        nearness = directions @ self.normals.T / (self.distances - self.normals @ middle)
        return middle + directions / nearness.max(axis=1, keepdims=True)


@kernel
def _outermost(centres: np.ndarray, margins: np.ndarray, normals: np.ndarray) -> np.ndarray:
    furthest, rows = np.full(normals.shape[1], -np.inf), np.zeros(normals.shape[1], np.int64)
    for n in range(len(centres)):
        z, y, x, margin = centres[n, 0], centres[n, 1], centres[n, 2], margins[n]
        for i in range(len(rows)):
            distance = z * normals[0, i] + y * normals[1, i] + x * normals[2, i] + margin
            rows[i] = n if distance > furthest[i] else rows[i]
            furthest[i] = max(furthest[i], distance)
    return rows


@kernel
def _nearest_plane(planes: np.ndarray, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    depths = np.full((len(z), len(y) * len(x)), np.inf, np.float32)
    within = np.empty(depths.shape[1], np.float32)
    for p in range(len(planes)):
        for j in range(len(y)):
            for i in range(len(x)):
                within[j * len(x) + i] = planes[p, 1] * y[j] + planes[p, 2] * x[i] + planes[p, 3]
        for k in range(len(z)):
            height = planes[p, 0] * z[k]
            for i in range(len(within)):
                depths[k, i] = min(depths[k, i], within[i] + height)
    return depths.reshape(len(z), len(y), len(x))
