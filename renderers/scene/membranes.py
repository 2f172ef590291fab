"""Cells around the nuclei: a ball about each, cut halfway to each neighbour."""

from typing import Any, NamedTuple

import numpy as np

from embryosim.agents.support.kernels import subroutine
from embryosim.renderers.arithmetic import absolute, f32, fma, maximum, minimum, sqrt
from embryosim.renderers.lanes import LANES, lanes, load, store_within, true_lanes
from embryosim.renderers.scene.packing import cell_walls
from embryosim.renderers.scene.views import View

CELL_RADIUS = 2.2
"""Of a cell with no neighbour, in nuclear radii."""
_NEIGHBOURS = 24
_FAR = 1e9
_HALF_WIDTH = 1.25
"""Of a membrane, in voxels."""


class Cells(NamedTuple):
    walls: np.ndarray
    """(n, k, 4): a point at an offset in µm lies wall · (offset, 1) voxels inside each."""
    wall_counts: np.ndarray
    """How many of each cell's first walls count."""
    voxel_size: np.ndarray


def surround(nuclei: np.ndarray, view: View, *, photons: float) -> tuple[np.ndarray, Cells]:
    """Return the bodies and walls of cells with the labels, dimming and blur of the `nuclei`."""
    bodies, voxel_size = nuclei.copy(), np.array(view.voxel_size)
    bodies["photons"] = photons
    bodies["half"] = CELL_RADIUS * nuclei["radius"][:, None] / voxel_size + 1.5
    bodies["half"][:, 0] *= not view.planar
    _, normals, distances = cell_walls(
        nuclei["centre"] * voxel_size, nuclei["radius"], np.arange(len(nuclei)), _NEIGHBOURS
    )
    distances[distances > CELL_RADIUS * nuclei["radius"][:, None]] = np.inf
    # Depths are in voxels measured across the wall, so that no wall falls between two slices.
    across = np.linalg.norm(normals * voxel_size, axis=2, keepdims=True) + 1e-12
    walls = np.concatenate([-normals, distances[..., None]], axis=2) / across
    walls = np.take_along_axis(walls, distances.argsort(axis=1)[..., None], axis=1)
    return bodies, Cells(walls.astype(f32), np.isfinite(distances).sum(axis=1), voxel_size)


@subroutine
def sample_cell(
    body: Any, cells: Cells, n: int, start: tuple[int, ...], values: np.ndarray, levels: np.ndarray
) -> None:
    """Give each voxel its part of the cell's membrane, and a level below 1 inside the cell."""
    size, count = cells.voxel_size, values.shape[1] * values.shape[2]
    slice_size = f32(size[0]) if body["half"][0] > 0 else f32(0)
    ys, xs = np.zeros(count + LANES, f32), np.zeros(count + LANES, f32)
    for j in range(values.shape[1]):
        for i in range(values.shape[2]):
            ys[j * values.shape[2] + i] = (start[1] + j - body["centre"][1]) * size[1]
            xs[j * values.shape[2] + i] = (start[2] + i - body["centre"][2]) * size[2]
    walls, wall_count = cells.walls[n], cells.wall_counts[n]
    radius, photons = f32(CELL_RADIUS * body["radius"]), body["photons"]
    row_size, column_size = f32(size[1]), f32(size[2])
    beyond = radius + 1.01 * _HALF_WIDTH * maximum(slice_size, maximum(row_size, column_size))
    for k in range(len(levels)):
        z = f32((start[0] + k - body["centre"][0]) * size[0])
        for i in range(0, count, LANES):
            y, x, depth = load(ys, i), load(xs, i), lanes(_FAR, f32)
            squared = z * z + y * y + x * x
            for w in range(wall_count if true_lanes(squared < beyond * beyond) else 0):
                rest = fma(walls[w, 0], z, walls[w, 3])
                depth = minimum(depth, fma(walls[w, 1], y, fma(walls[w, 2], x, rest)))
            if true_lanes((squared < beyond * beyond) & (depth > -_HALF_WIDTH)):
                a, b, c, distance = z * slice_size, y * row_size, x * column_size, sqrt(squared)
                depth = minimum((radius - distance) * distance / sqrt(a * a + b * b + c * c), depth)
            else:
                depth = lanes(-_FAR, f32)
            # Two cells that touch each give half of the wall.
            membrane = photons * maximum(0.5 - 0.5 / _HALF_WIDTH * absolute(depth), 0)
            store_within(values, k * count + i, membrane)
            store_within(levels, k * count + i, 1 - depth)
