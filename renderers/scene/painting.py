"""Paint bodies into a region: the raw scene, the labels and the light that leaves the specimen.

Each body is sampled on its own small patch, dimmed, blurred and added. The work follows the number
of nuclei and not the empty space between them, and each can have a blur of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, u64
from embryosim.renderers.optics.blur import add_blurred, blur_radii
from embryosim.renderers.optics.illumination import Illumination, illuminate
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
def _distance(body: Any, z: int, y: int, x: int) -> float:
    """Return the squared distance from the body's centre, in its semi-axes."""
    total, m, centre = 0.0, body["to_own"], body["centre"]
    for i in range(3):
        along = m[i, 0] * (z - centre[0]) + m[i, 1] * (y - centre[1]) + m[i, 2] * (x - centre[2])
        total += along * along
    return total


@kernel
def _owner(bodies: np.ndarray, claimant: int, label: int, z: int, y: int, x: int) -> int:
    """Give a voxel that two bodies share to the one that it lies deeper in."""
    rival, last = 0, claimant  # bodies come in the order of their labels
    while rival < last:
        middle = (rival + last) // 2
        rival, last = (middle + 1, last) if bodies[middle]["label"] < label else (rival, middle)
    deeper = _distance(bodies[claimant], z, y, x) < _distance(bodies[rival], z, y, x)
    return bodies[claimant]["label"] if deeper else label


@kernel
def deposit(
    bodies: np.ndarray,
    n: int,
    start: tuple[int, ...],
    values: np.ndarray,
    levels: np.ndarray,
    canvas: Canvas,
    illumination: Illumination,
) -> None:
    """Put the patch of body `n`, whose first voxel lies at `start`, on the canvas."""
    raw, labels, label = canvas.raw, canvas.labels, bodies[n]["label"]
    dz, dy, dx = start[0] - canvas.start[0], start[1] - canvas.start[1], start[2] - canvas.start[2]
    low, high = max(0, -dx), min(values.shape[2], canvas.stop[2] - start[2])
    for k in range(max(0, -dz), min(values.shape[0], canvas.stop[0] - start[0])):
        for j in range(max(0, -dy), min(values.shape[1], canvas.stop[1] - start[1])):
            z, y = u64(k + dz), u64(j + dy)
            for i in range(low, high if raw.size else low):
                total = f32(raw[z, y, u64(i + dx)]) + np.rint(values[u64(k), u64(j), u64(i)])
                raw[z, y, u64(i + dx)] = np.int32(min(total, f32(65_535)))
            for i in range(low, high if labels.size and label else low):
                if levels[u64(k), u64(j), u64(i)] < 1:
                    owner, held = label, labels[z, y, u64(i + dx)]
                    if held:
                        owner = _owner(bodies, n, held, start[0] + k, start[1] + j, start[2] + i)
                    labels[z, y, u64(i + dx)] = owner
    if canvas.light.size:
        illuminate(values, start, bodies[n], illumination)
        add_blurred(values, (dz, dy, dx), bodies[n]["sigma"], canvas.light)


@kernel
def reserve_anchors(bodies: np.ndarray, canvas: Canvas) -> None:
    """Give each labelled body its reserved voxel, whatever else covers it."""
    labels, start = canvas.labels, canvas.start
    for n in range(len(bodies) if labels.size else 0):
        anchor = bodies[n]["anchor"]
        z, y, x = anchor[0] - start[0], anchor[1] - start[1], anchor[2] - start[2]
        inside = 0 <= z < labels.shape[0] and 0 <= y < labels.shape[1] and 0 <= x < labels.shape[2]
        if inside and bodies[n]["label"]:
            labels[z, y, x] = bodies[n]["label"]


@kernel
def paint_nuclei(
    bodies: np.ndarray, atlas: Atlas, canvas: Canvas, illumination: Illumination
) -> None:
    """Paint all that reach the canvas. `bodies` are in the order of their labels."""
    for n in range(len(bodies)):
        start, shape = patch_box(bodies[n], canvas)
        if min(shape) > 0:
            values, levels = np.empty(shape, np.float32), np.empty(shape, np.float32)
            sample_nucleus(bodies[n], atlas, start, values, levels)
            deposit(bodies, n, start, values, levels, canvas, illumination)
    reserve_anchors(bodies, canvas)
