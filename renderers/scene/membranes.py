"""Cells around the nuclei: a ball about each, cut halfway to each neighbour."""

from typing import Any, NamedTuple

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.renderers.arithmetic import f32, fma
from embryosim.renderers.optics.illumination import Illumination
from embryosim.renderers.scene.packing import cell_walls
from embryosim.renderers.scene.painting import Canvas, deposit, patch_box, reserve_anchors
from embryosim.renderers.scene.views import View

CELL_RADIUS = 2.2
"""Of a cell with no neighbour, in nuclear radii."""
_NEIGHBOURS = 24
_FAR = 1e9


class Cells(NamedTuple):
    bodies: np.ndarray
    walls: np.ndarray
    """(n, k, 4): a point at an offset in µm lies wall · (offset, 1) voxels inside each."""
    voxel_size: np.ndarray


def surround(nuclei: np.ndarray, view: View, *, photons: float) -> Cells:
    """Return the cells of the bodies `nuclei`; they have the same labels, dimming and blur."""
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
    return Cells(bodies, walls.astype(np.float32), voxel_size)


@kernel
def _sample_cell(
    cells: Cells, n: int, start: tuple[int, ...], values: np.ndarray, levels: np.ndarray
) -> None:
    """Give each voxel its part of the cell's membrane, and a level below 1 inside the cell."""
    body: Any = cells.bodies[n]
    size, count = cells.voxel_size, values.shape[1] * values.shape[2]
    slice_size = f32(size[0]) if body["half"][0] > 0 else f32(0)
    ys, xs = np.empty(count, np.float32), np.empty(count, np.float32)
    for j in range(values.shape[1]):
        for i in range(values.shape[2]):
            ys[j * values.shape[2] + i] = (start[1] + j - body["centre"][1]) * size[1]
            xs[j * values.shape[2] + i] = (start[2] + i - body["centre"][2]) * size[2]
    walls = cells.walls[n][np.isfinite(cells.walls[n, :, 3])]
    radius, photons = f32(CELL_RADIUS * body["radius"]), body["photons"]
    row_size, column_size = f32(size[1]), f32(size[2])
    depths, membrane = levels.reshape(len(levels), count), values.reshape(len(levels), count)
    for k in range(len(levels)):
        z = f32((start[0] + k - body["centre"][0]) * size[0])
        for i in range(count):
            distance = np.sqrt(z * z + ys[i] * ys[i] + xs[i] * xs[i])
            a, b, c = z * slice_size, ys[i] * row_size, xs[i] * column_size
            step = np.sqrt(a * a + b * b + c * c)
            depths[k, i] = (radius - distance) * distance / step if step > 0 else f32(_FAR)
        for w in range(len(walls)):
            along_y, along_x, rest = walls[w, 1], walls[w, 2], fma(walls[w, 0], f32(z), walls[w, 3])
            for i in range(count):
                depths[k, i] = min(depths[k, i], fma(along_y, ys[i], fma(along_x, xs[i], rest)))
        for i in range(count):  # two cells that touch each give half of the wall
            membrane[k, i] = photons * max(f32(0.5) - f32(0.4) * abs(depths[k, i]), f32(0))
            depths[k, i] = f32(1) - depths[k, i]


@kernel
def paint_cells(cells: Cells, canvas: Canvas, illumination: Illumination) -> None:
    """Paint the membranes and labels of all cells that reach the canvas."""
    for n in range(len(cells.bodies)):
        start, shape = patch_box(cells.bodies[n], canvas)
        if min(shape) > 0:
            values, levels = np.empty(shape, np.float32), np.empty(shape, np.float32)
            _sample_cell(cells, n, start, values, levels)
            deposit(cells.bodies, n, start, values, levels, canvas, illumination)
    reserve_anchors(cells.bodies, canvas)
