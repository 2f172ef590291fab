"""Paint bodies into a region: the raw scene, the labels and the light that leaves the specimen.

Each body is sampled on its own small patch, dimmed, blurred and added. The work follows the number
of nuclei and not the empty space between them, and each can have a blur of its own.
"""

from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import f32, minimum, rint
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
from embryosim.renderers.optics.blur import add_blurred, blur_radii
from embryosim.renderers.optics.illumination import Illumination, lighting
from embryosim.renderers.scene.sampling import sample_nucleus
from embryosim.renderers.videos.atlas import Atlas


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


@inlined
def patch_box(body: Any, canvas: Canvas) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the start and shape of the part of the body that matters to the canvas."""
    radii = blur_radii(body["sigma"]) if canvas.light.size else (0, 0, 0)
    (z, depth), (y, height) = _span(body, canvas, radii, 0), _span(body, canvas, radii, 1)
    x, width = _span(body, canvas, radii, 2)
    return (z, y, x), (depth, height, width)


@inlined
def _span(body: Any, canvas: Canvas, radii: tuple[int, ...], axis: int) -> tuple[int, int]:
    centre, half = body["centre"][axis], body["half"][axis]
    first = max(ceil(centre - half), canvas.around.start[axis] - radii[axis])
    return first, min(floor(centre + half) + 1, canvas.around.stop[axis] + radii[axis]) - first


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
    rival, last = 0, len(bodies) - 1  # bodies come in the order of their labels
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
                value = where(in_row, load_within(values, at), 0)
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
def add_patch(
    bodies: np.ndarray,
    n: int,
    start: tuple[int, ...],
    values: np.ndarray,
    levels: np.ndarray,
    canvas: Canvas,
    illumination: Illumination,
) -> None:
    """Add the patch of body `n`, whose first voxel lies at `start`: dimmed and blurred as light."""
    body, origin = bodies[n], canvas.around.start
    if canvas.raw.size or canvas.labels.size:
        _deposit(bodies, n, start, values, levels, canvas)
    if canvas.light.size:
        for k in range(values.shape[0]):
            for j in range(values.shape[1]):
                factor = lighting(illumination, start[0] + k, start[1] + j, body["shadow"])
                factor *= body["transmission"]
                for i in range(values.shape[2]):
                    values[k, j, i] *= factor
        place = start[0] - origin[0], start[1] - origin[1], start[2] - origin[2]
        add_blurred(values, place, body["sigma"][:], canvas.light)  # [:] gives a plain array


@inlined
def reserve_anchors(bodies: np.ndarray, canvas: Canvas) -> None:
    """Give each labelled body its reserved voxel, whatever else covers it."""
    (low, high), origin = canvas.part, canvas.origin
    for n in range(len(bodies) if canvas.labels.size else 0):
        z, y, x = bodies[n]["anchor"][0], bodies[n]["anchor"][1], bodies[n]["anchor"][2]
        inside = low[0] <= z < high[0] and low[1] <= y < high[1] and low[2] <= x < high[2]
        if inside and bodies[n]["label"]:
            canvas.labels[z - origin[0], y - origin[1], x - origin[2]] = bodies[n]["label"]


def paint_nuclei(
    bodies: np.ndarray, atlas: Atlas, canvas: Canvas, illumination: Illumination
) -> int:
    """Paint all that reach the canvas, and count them. `bodies` are sorted by label."""
    order = np.argsort(bodies["cubes"][:, 0].astype(np.uint16), kind="stable")  # for the cache
    return _paint_in_order(bodies, order, atlas, canvas, illumination)


@kernel
def _paint_in_order(
    bodies: np.ndarray, order: np.ndarray, atlas: Atlas, canvas: Canvas, illumination: Illumination
) -> int:
    painted = 0
    for n in order:
        start, shape = patch_box(bodies[n], canvas)
        if min(shape) > 0:
            values, levels = np.empty(shape, f32), np.empty(shape, f32)
            sample_nucleus(bodies[n], atlas, start, values, levels)
            add_patch(bodies, n, start, values, levels, canvas, illumination)
            painted += 1
    reserve_anchors(bodies, canvas)
    return painted
