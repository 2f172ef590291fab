"""Paint bodies into a region: the raw scene, the labels and the light that leaves the specimen.

Each body is sampled on its own small patch, dimmed, blurred and added. The work follows the number
of nuclei and not the empty space between them, and each can have a blur of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, minimum, rint
from embryosim.renderers.lanes import (
    LANES,
    lane_numbers,
    lanes,
    load_within,
    lowest_bit,
    store_within,
    true_lanes,
    where,
)
from embryosim.renderers.optics.blur import add_blurred, blur_radii
from embryosim.renderers.optics.illumination import Illumination, illuminated
from embryosim.renderers.scene.bodies import clipped_box
from embryosim.renderers.scene.sampling import sample_nucleus
from embryosim.renderers.videos.atlas import Atlas


class Canvas(NamedTuple):
    """A region's arrays. One that is not wanted is empty."""

    start: tuple[int, ...]
    stop: tuple[int, ...]
    raw: np.ndarray
    labels: np.ndarray
    light: np.ndarray


@inlined
def patch_box(body: Any, canvas: Canvas) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the start and shape of the part of the body that matters to the canvas."""
    z, y, x = blur_radii(body["sigma"]) if canvas.light.size else (0, 0, 0)
    start, stop = canvas.start, canvas.stop
    return clipped_box(
        body["centre"],
        body["half"],
        (start[0] - z, start[1] - y, start[2] - x),
        (stop[0] + z, stop[1] + y, stop[2] + x),
    )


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
def deposit(
    bodies: np.ndarray,
    n: int,
    start: tuple[int, ...],
    values: np.ndarray,
    levels: np.ndarray,
    canvas: Canvas,
) -> None:
    """Put the patch of body `n`, whose first voxel lies at `start`, in the raw scene and labels."""
    raw, labels, label = canvas.raw, canvas.labels, bodies[n]["label"]
    dz, dy, dx = start[0] - canvas.start[0], start[1] - canvas.start[1], start[2] - canvas.start[2]
    height, width = canvas.stop[1] - canvas.start[1], canvas.stop[2] - canvas.start[2]
    low, high = max(0, -dx), min(values.shape[2], width - dx)
    for k in range(max(0, -dz), min(values.shape[0], canvas.stop[0] - start[0])):
        for j in range(max(0, -dy), min(values.shape[1], height - dy)):
            for i in range(low, high, LANES):
                at = (k * values.shape[1] + j) * values.shape[2] + i
                to = ((k + dz) * height + j + dy) * width + i + dx
                in_row = lane_numbers() < high - i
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
                        x, shared = i + lowest_bit(shared), shared & (shared - 1)
                        voxel = k + dz, j + dy, x + dx
                        place = start[0] + k, start[1] + j, start[2] + x
                        labels[voxel] = _owner(bodies, n, labels[voxel], place)


@inlined
def add_light(
    body: Any,
    start: tuple[int, ...],
    values: np.ndarray,
    canvas: Canvas,
    illumination: Illumination,
) -> None:
    """Add the light of a body's patch, whose first voxel lies at `start`, to the canvas."""
    if canvas.light.size:
        place = start[0] - canvas.start[0], start[1] - canvas.start[1], start[2] - canvas.start[2]
        sigma = body["sigma"][:]  # as a plain array, which the blur is compiled for
        add_blurred(illuminated(values, start, body, illumination), place, sigma, canvas.light)


@inlined
def reserve_anchors(bodies: np.ndarray, canvas: Canvas) -> None:
    """Give each labelled body its reserved voxel, whatever else covers it."""
    labels, start = canvas.labels, canvas.start
    for n in range(len(bodies) if labels.size else 0):
        anchor = bodies[n]["anchor"]
        z, y, x = anchor[0] - start[0], anchor[1] - start[1], anchor[2] - start[2]
        inside = 0 <= z < labels.shape[0] and 0 <= y < labels.shape[1] and 0 <= x < labels.shape[2]
        if inside and bodies[n]["label"]:
            labels[z, y, x] = bodies[n]["label"]


def paint_nuclei(
    bodies: np.ndarray, atlas: Atlas, canvas: Canvas, illumination: Illumination
) -> None:
    """Paint all that reach the canvas. `bodies` are in the order of their labels."""
    order = np.argsort(bodies["video"].astype(np.uint16), kind="stable")  # keeps a video in cache
    _paint_in_order(bodies, order, atlas, canvas, illumination)


@kernel
def _paint_in_order(
    bodies: np.ndarray, order: np.ndarray, atlas: Atlas, canvas: Canvas, illumination: Illumination
) -> None:
    for n in order:
        start, shape = patch_box(bodies[n], canvas)
        if min(shape) > 0:
            values, levels = np.empty(shape, np.float32), np.empty(shape, np.float32)
            sample_nucleus(bodies[n], atlas, start, values, levels)
            deposit(bodies, n, start, values, levels, canvas)
            add_light(bodies[n], start, values, canvas, illumination)
    reserve_anchors(bodies, canvas)
