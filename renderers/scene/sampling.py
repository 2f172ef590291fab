"""Sample a nucleus's video at voxels.

Voxels within the body's reach are gathered in batches of one size. Each step is then a plain loop
over a batch, which the compiler turns into vector instructions.
"""

from typing import Any

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import between, f32, fma, u64
from embryosim.renderers.scene.packing import rounded_maximum
from embryosim.renderers.videos.atlas import LEVEL_FLOOR, LEVEL_STEP, TEXTURE_STEP, Atlas
from embryosim.renderers.videos.cubes import EXTENT

_BATCH = 64
# Where each quantity of a batch starts in the float scratch array, and in the integer one.
_Z, _Y, _X, _A, _B, _C, _WIDTH, _LEAST, _TEXTURE, _LEVEL, _TOTAL, _MEAN, _LOWEST, _FLOATS = range(
    0, 14 * _BATCH, _BATCH
)
_VOXEL, _TEXEL, _CORNERS = range(0, 3 * _BATCH, _BATCH)
_INTEGERS = _CORNERS + 4 * _BATCH
_RIM_MEAN = (0.4, 0.53)
"""The mean of a rim's profile over a disc and over a ball."""
_THIN = 3
"""A body that needs more samples than this along z owns every voxel that one of them falls in."""


@kernel
def sample_nucleus(
    body: Any, atlas: Atlas, start: tuple[int, ...], values: np.ndarray, levels: np.ndarray
) -> None:
    """Give the fluorescence and the level of the voxels from `start`.

    A voxel belongs to the body where its level is below 1.
    """
    floats, integers = np.zeros(_FLOATS, np.float32), np.zeros(_INTEGERS, np.int32)
    flat_values, flat_levels = values.reshape(-1), levels.reshape(-1)
    for i in range(len(flat_values)):
        flat_values[i], flat_levels[i] = 0, 2
    depth, height, width = values.shape
    count, centre = 0, body["centre"]
    for k in range(depth):
        for j in range(height):
            z, y, x = start[0] + k - centre[0], start[1] + j - centre[1], centre[2]
            low, high = _chord(body, z, y)
            first = max(int(np.ceil(x + low)) - start[2], 0)
            for i in range(first, min(int(np.floor(x + high)) + 1 - start[2], width)):
                floats[u64(_Z + count)], floats[u64(_Y + count)] = z, y
                floats[u64(_X + count)] = start[2] + i - x
                integers[u64(_VOXEL + count)] = (k * height + j) * width + i
                count += 1
                if count == _BATCH:
                    _sample_batch(body, atlas, floats, integers, count, flat_values, flat_levels)
                    count = 0
    _sample_batch(body, atlas, floats, integers, count, flat_values, flat_levels)


@inlined
def _chord(body: Any, z: float, y: float) -> tuple[float, float]:
    """Return the span of x, from the centre, in which a row may touch the body."""
    a = b = c = 0.0
    for i in range(3):
        along, rest = body["to_own"][i, 2], body["to_own"][i, 0] * z + body["to_own"][i, 1] * y
        a, b, c = a + along * along, b + along * rest, c + rest * rest
    discriminant = b * b - a * (c - body["reach"] ** 2)
    if discriminant < 0:
        return 1.0, -1.0
    low, high = (-b - np.sqrt(discriminant)) / a, (-b + np.sqrt(discriminant)) / a
    for w in range(body["wall_count"]):
        wall = body["walls"][w]
        voxel = abs(wall[0]) * (body["half"][0] > 0) + abs(wall[1]) + abs(wall[2])
        room = 1 + 0.6 * voxel + body["softness"] / 2 - wall[0] * z - wall[1] * y - wall[3]
        if wall[2] * high > room:
            high = room / wall[2] if wall[2] > 0 else high
        if wall[2] * low > room:
            if wall[2] >= 0 or wall[2] * high > room:
                return 1.0, -1.0
            low = room / wall[2]
    return low, high


@kernel
def _sample_batch(
    body: Any,
    atlas: Atlas,
    floats: np.ndarray,
    integers: np.ndarray,
    count: int,
    values: np.ndarray,
    levels: np.ndarray,
) -> None:
    """Average the samples within each of the batch's voxels, and store the first `count`."""
    samples, grid = body["samples"], atlas.grids[body["resolution"]]
    steps = f32(1 / samples[0]), f32(1 / samples[1]), f32(1 / samples[2])
    weight, rim = steps[0] * steps[1] * steps[2], body["rim"]
    rim_mean = f32(_RIM_MEAN[int(body["half"][0] > 0)])
    for i in range(_BATCH):
        floats[_TOTAL + i], floats[_MEAN + i], floats[_LOWEST + i] = 0, 0, 2
    for p, q, r in np.ndindex(samples[0], samples[1], samples[2]):
        shift = (
            fma(f32(p + 0.5), steps[0], f32(-0.5)),
            fma(f32(q + 0.5), steps[1], f32(-0.5)),
            fma(f32(r + 0.5), steps[2], f32(-0.5)),
        )
        _locate(body, grid, shift, steps, floats, integers)
        _blend(body, atlas.texels, grid, floats, integers)
        _press(body, shift, floats)
        for i in range(_BATCH):
            level = floats[_LEVEL + i]
            floats[_MEAN + i] = fma(level, weight, floats[_MEAN + i])
            floats[_LOWEST + i] = min(floats[_LOWEST + i], level)
            cover = min(max(f32(0.5) + (f32(1) - level) / floats[_WIDTH + i], f32(0)), f32(1))
            outer = min(max(fma(level, f32(2.5), f32(-1.25)), f32(0)), f32(1))
            cover *= fma(rim * f32(1.4), outer * outer - rim_mean, f32(1))
            floats[_TOTAL + i] = fma(floats[_TEXTURE + i], cover, floats[_TOTAL + i])
    scale = body["photons"] * weight * f32(TEXTURE_STEP)
    chosen = _LOWEST if samples[0] > _THIN else _MEAN
    for i in range(count):
        voxel = u64(integers[_VOXEL + i])
        values[voxel], levels[voxel] = floats[_TOTAL + i] * scale, floats[u64(chosen + i)]


@inlined
def _blend(
    body: Any, texels: np.ndarray, grid: np.ndarray, floats: np.ndarray, integers: np.ndarray
) -> None:
    """Read each sample's level and texture from the body's video, and mix in its overlays."""
    _fetch(texels, body["video"], grid, integers)
    for i in range(_BATCH):
        floats[_LEVEL + i] = _interpolate(floats, integers, i, 0)
        floats[_TEXTURE + i] = _interpolate(floats, integers, i, 16)
    for overlay in range(2):
        outline, pattern = body["overlay_levels"][overlay], body["overlay_textures"][overlay]
        if outline > 0 or pattern > 0:
            _fetch(texels, body["overlays"][overlay], grid, integers)
            for i in range(_BATCH):
                level = _interpolate(floats, integers, i, 0)
                floats[_LEVEL + i] = between(floats[_LEVEL + i], level, outline)
                texture = _interpolate(floats, integers, i, 16)
                floats[_TEXTURE + i] = between(floats[_TEXTURE + i], texture, pattern)
        if overlay == 0 and body["contrast"] != 1:  # chromosomes and fragments keep their own
            for i in range(_BATCH):
                texture = between(f32(1 / TEXTURE_STEP), floats[_TEXTURE + i], body["contrast"])
                floats[_TEXTURE + i] = max(texture, f32(0))
    for i in range(_BATCH):
        level = fma(floats[_LEVEL + i], f32(LEVEL_STEP), f32(LEVEL_FLOOR))
        floats[_LEVEL + i] = max(level, floats[_LEAST + i])


@inlined
def _press(body: Any, shift: tuple[float, ...], floats: np.ndarray) -> None:
    """Raise each sample's level to that of the body's walls."""
    for w in range(body["wall_count"]):
        wall = body["walls"][w]
        normal = wall[0], wall[1], wall[2]
        rest = wall[3] + _dot(normal, shift)
        for i in range(_BATCH):
            level = _dot(normal, (floats[_Z + i], floats[_Y + i], floats[_X + i])) + rest
            floats[_LEVEL + i] = rounded_maximum(floats[_LEVEL + i], level)


@inlined
def _locate(
    body: Any,
    grid: np.ndarray,
    shift: tuple[float, ...],
    steps: tuple[float, ...],
    floats: np.ndarray,
    integers: np.ndarray,
) -> None:
    """Find each sample among the texels, and the width over which the outline is softened there.

    That width is the distance between samples, measured across the outline, and the body's own.
    """
    m, bend = body["to_own"], body["bend"]
    row_u, row_v = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2])
    row_w, bend_u, bend_v, bend_w = (m[2, 0], m[2, 1], m[2, 2]), bend[0], bend[1], bend[2]
    slice_step = steps[0] if body["half"][0] > 0 else f32(0)
    shrink, soft = f32(1) / body["outline"], body["softness"] * body["softness"]
    side_a, side_b, side_c = f32(grid[1]), f32(grid[2]), f32(grid[3])
    for i in range(_BATCH):
        offset = floats[_Z + i] + shift[0], floats[_Y + i] + shift[1], floats[_X + i] + shift[2]
        own = u, v, w = _dot(row_u, offset), _dot(row_v, offset), _dot(row_w, offset)
        a, floats[_A + i] = _texel(fma(bend_u, v * v - w * w, u), side_a)
        b, floats[_B + i] = _texel(fma(bend_v, u * u - f32(0.2), v), side_b)
        c, floats[_C + i] = _texel(fma(bend_w, u * v, w), side_c)
        integers[_TEXEL + i] = np.int32(fma(fma(a, side_b, b), side_c, c))
        across = (
            _dot((row_u[0], row_v[0], row_w[0]), own) * slice_step,
            _dot((row_u[1], row_v[1], row_w[1]), own) * steps[1],
            _dot((row_u[2], row_v[2], row_w[2]), own) * steps[2],
        )
        distance = np.sqrt(_dot(own, own)) + f32(1e-6)
        floats[_WIDTH + i] = (
            np.sqrt(_dot(across, across) + fma(soft, distance * distance, f32(1e-18))) / distance
        )
        floats[_LEAST + i] = distance * shrink  # a level for samples beyond the library's cube


@inlined
def _fetch(texels: np.ndarray, video: int, grid: np.ndarray, integers: np.ndarray) -> None:
    """Read four words for each sample; each holds two of the eight texels around it."""
    first, line, plane = grid[0], grid[3], grid[2] * grid[3]
    for i in range(_BATCH):
        at = first + integers[_TEXEL + i]
        integers[_CORNERS + i] = texels[u64(video), u64(at)]
        integers[_CORNERS + _BATCH + i] = texels[u64(video), u64(at + line)]
        integers[_CORNERS + 2 * _BATCH + i] = texels[u64(video), u64(at + plane)]
        integers[_CORNERS + 3 * _BATCH + i] = texels[u64(video), u64(at + plane + line)]


@inlined
def _interpolate(floats: np.ndarray, integers: np.ndarray, i: int, bit: int) -> float:
    """Return sample `i` of the quantity whose two bytes start at `bit` of each word."""
    a, b, c, at = floats[_A + i], floats[_B + i], floats[_C + i], _CORNERS + i
    near = between(_pair(integers[at], bit, c), _pair(integers[at + _BATCH], bit, c), b)
    at += 2 * _BATCH
    far = between(_pair(integers[at], bit, c), _pair(integers[at + _BATCH], bit, c), b)
    return between(near, far, a)


@inlined
def _pair(word: int, bit: int, weight: float) -> float:
    return between(f32(np.int32(word >> bit & 255)), f32(np.int32(word >> bit + 8 & 255)), weight)


@inlined
def _texel(coordinate: float, side: float) -> tuple[float, float]:
    """Return the texel before `coordinate`, and how far that lies towards the next."""
    place = fma(coordinate, side * f32(0.5 / EXTENT), f32(0.5) * (side - f32(1)))
    place = place if place > 0 else f32(0)
    place = min(place, side - f32(1.001))
    return np.floor(place), place - np.floor(place)


@inlined
def _dot(a: tuple[float, ...], b: tuple[float, ...]) -> float:
    return fma(a[2], b[2], fma(a[1], b[1], a[0] * b[0]))
