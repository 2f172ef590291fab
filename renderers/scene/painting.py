"""Paint bodies into a region: the raw scene, the labels and the light that leaves the specimen.

Each body is sampled on its own small patch, dimmed, blurred and added. The work follows the number
of nuclei and not the empty space between them, and each can have a blur of its own.
"""

from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import f32, maximum, minimum, rint
from embryosim.renderers.lanes import (
    LANES,
    lane_numbers,
    lanes,
    load_within,
    lowest_bit,
    prefetch,
    store_within,
    true_lanes,
    where,
)
from embryosim.renderers.optics.blur import add_blurred, blur_radius, halve
from embryosim.renderers.optics.glow import Glow, nodes_around
from embryosim.renderers.optics.illumination import Illumination, lighting
from embryosim.renderers.scene.membranes import Cells, sample_cell
from embryosim.renderers.scene.sampling import sample_nucleus
from embryosim.renderers.videos.atlas import Atlas

_WIDE, _STRIDES = 3, np.array([1, 2, 2])
"""From this sigma in pixels on, a cell is blurred on a coarser grid, and reaches 4 further."""


class Canvas(NamedTuple):
    """The arrays to paint into. One that is not wanted is empty."""

    raw: np.ndarray
    labels: np.ndarray
    origin: tuple[int, ...]
    """Their first voxel."""
    part: Region
    """The part of them to paint."""
    light: np.ndarray
    around: Region
    """The region of the light, which holds that part."""


def paint(
    bodies: np.ndarray, atlas: Atlas, cells: Cells | None, canvas: Canvas, lit: Illumination
) -> int:
    """Paint the `bodies` that reach the canvas, or their `cells`, and return how many those are.

    The bodies are sorted by their labels.
    """
    order = np.argsort(bodies["cubes"][:, 0].astype(np.uint16), kind="stable")  # for the cache
    if cells is None:
        return _paint(bodies, order, atlas, None, canvas, None, lit)
    nodes = nodes_around(canvas.around, middle := (_STRIDES - 1) / 2, _STRIDES)
    coarse = Glow(middle + nodes.start * _STRIDES, 1 / _STRIDES, np.zeros(nodes.shape, f32))
    painted = _paint(bodies, order, None, cells, canvas, coarse.photons, lit)
    if canvas.light.size:
        coarse.add_to(canvas.light, canvas.around)
    return painted


@kernel
def _paint(
    bodies: np.ndarray,
    order: np.ndarray,
    atlas: Atlas | None,
    cells: Cells | None,
    canvas: Canvas,
    coarse: np.ndarray | None,
    illumination: Illumination,
) -> int:
    painted, origin = 0, canvas.around.start
    for n in order:
        body = bodies[n]
        (z, depth), (y, height) = _span(body, canvas, 0), _span(body, canvas, 1)
        x, width = _span(body, canvas, 2)
        if depth <= 0 or height <= 0 or width <= 0:
            continue
        shape, sigma = (depth, height, width), body["sigma"][:]  # [:] gives a plain array
        values, levels = np.empty(shape, f32), np.empty(shape, f32)
        if atlas is not None:  # a branch for an argument that is None is not even compiled
            sample_nucleus(body, atlas, (z, y, x), values, levels)
        if cells is not None:
            sample_cell(body, cells, n, (z, y, x), values, levels)
        if canvas.raw.size or canvas.labels.size:
            _deposit(bodies, n, (z, y, x), values, levels, canvas)
        if canvas.light.size:
            for k in range(depth):
                for j in range(height):
                    factor = lighting(illumination, z + k, y + j, body["shadow"])
                    factor *= body["transmission"]
                    for i in range(width):
                        values[k, j, i] *= factor
            light, top, left = canvas.light, y - origin[1], x - origin[2]
            if coarse is not None and minimum(sigma[1], sigma[2]) >= _WIDE:
                light, (values, sigma) = coarse, halve(values, y, x, sigma)
                top, left = (y - 1) // 2 - (origin[1] - 1) // 2, (x - 1) // 2 - (origin[2] - 1) // 2
            add_blurred(values, (z - origin[0], top, left), sigma, light)
        painted += 1
    _reserve_anchors(bodies, canvas)
    return painted


@inlined
def _span(body: Any, canvas: Canvas, axis: int) -> tuple[int, int]:
    """Return the first of the body's voxels that matter to the canvas, and their number."""
    centre, half, sigma = body["centre"][axis], body["half"][axis], body["sigma"][axis]
    radius = blur_radius(sigma) + 4 * (axis > 0 and sigma >= _WIDE) if canvas.light.size else 0
    first = max(ceil(centre - half), canvas.around.start[axis] - radius)
    return first, min(floor(centre + half) + 1, canvas.around.stop[axis] + radius) - first


@inlined
def _distance(body: Any, voxel: tuple[int, ...]) -> float:
    """Return the squared distance from the body's centre, in its semi-axes."""
    (z, y, x), total, m, centre = voxel, 0.0, body["to_own"], body["centre"]
    for i in range(3):
        along = m[i, 0] * (z - centre[0]) + m[i, 1] * (y - centre[1]) + m[i, 2] * (x - centre[2])
        total += along * along
    return total


@inlined
def _owner(bodies: np.ndarray, claimant: int, label: int, voxel: tuple[int, ...]) -> int:
    """Give a voxel that two bodies share to the one that it lies deeper in."""
    rival, last = 0, len(bodies) - 1
    while rival < last:
        middle = (rival + last) // 2
        rival, last = (middle + 1, last) if bodies[middle]["label"] < label else (rival, middle)
    own, other = _distance(bodies[claimant], voxel), _distance(bodies[rival], voxel)
    return bodies[claimant]["label"] if (own, claimant) < (other, rival) else label


@inlined
def _deposit(
    bodies: np.ndarray,
    n: int,
    start: tuple[int, ...],
    values: np.ndarray,
    levels: np.ndarray,
    canvas: Canvas,
) -> None:
    """Put the patch of body `n`, whose first voxel lies at `start`, in the raw scene and labels."""
    raw, labels, label = canvas.raw, canvas.labels, bodies[n]["label"]
    (z0, y0, x0), (z1, y1, x1), origin = canvas.part.start, canvas.part.stop, canvas.origin
    _, height, width = raw.shape if raw.size else labels.shape
    low, high = max(x0, start[2]), min(x1, start[2] + values.shape[2])
    for z in range(max(z0, start[0]), min(z1, start[0] + values.shape[0])):
        for y in range(max(y0, start[1]), min(y1, start[1] + values.shape[1])):
            row = ((z - start[0]) * values.shape[1] + y - start[1]) * values.shape[2] - start[2]
            target = ((z - origin[0]) * height + y - origin[1]) * width - origin[2]
            for x in range(low, high, LANES):
                at, to = row + x, target + x
                prefetch(raw, to + height * width)
                prefetch(labels, to + height * width)
                in_row = lane_numbers() < high - x
                value = where(in_row, maximum(load_within(values, at), 0), 0)
                if raw.size and true_lanes(value > 0):
                    total = lanes(load_within(raw, to), f32) + rint(value)
                    store_within(raw, to, minimum(total, 65_535))
                inside = in_row & (load_within(levels, at) < 1)
                if labels.size and label and true_lanes(inside):
                    held = load_within(labels, to)
                    store_within(labels, to, where(inside & (held == 0), label, held))
                    shared = true_lanes(inside) & ~true_lanes(held == 0)
                    while shared:
                        i, shared = x + lowest_bit(shared), shared & (shared - 1)
                        voxel = z - origin[0], y - origin[1], i - origin[2]
                        labels[voxel] = _owner(bodies, n, labels[voxel], (z, y, i))


@inlined
def _reserve_anchors(bodies: np.ndarray, canvas: Canvas) -> None:
    """Give each labelled body its reserved voxel, whatever else covers it."""
    (low, high), origin = canvas.part, canvas.origin
    for n in range(len(bodies) if canvas.labels.size else 0):
        z, y, x = bodies[n]["anchor"][0], bodies[n]["anchor"][1], bodies[n]["anchor"][2]
        inside = low[0] <= z < high[0] and low[1] <= y < high[1] and low[2] <= x < high[2]
        if inside and bodies[n]["label"]:
            canvas.labels[z - origin[0], y - origin[1], x - origin[2]] = bodies[n]["label"]
