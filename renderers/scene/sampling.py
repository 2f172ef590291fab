"""Sample a nucleus's video at voxels.

The voxels of a slice that lie within the body's reach are listed row after row, so that no lanes
are wasted on the ends of short rows. Each step is then a short loop over a batch of that list.
"""

import math
from typing import Any

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import between, f32, floor, fma, maximum, minimum, sqrt, u64
from embryosim.renderers.lanes import (
    LANES,
    Lanes,
    gather_pairs,
    lane_numbers,
    lanes,
    load,
    store,
    store_within,
    where,
)
from embryosim.renderers.scene.packing import rounded_maximum
from embryosim.renderers.videos.atlas import LEVEL_FLOOR, LEVEL_STEP, Atlas
from embryosim.renderers.videos.cubes import EXTENT

Triple = tuple[Any, Any, Any]
_BATCH = 256
# Where each quantity of a batch starts in the scratch array.
_A, _B, _C, _SHARPNESS, _BEYOND, _TEXTURE, _LEVEL, _TOTAL, _OVERALL, _SCRATCH = range(
    0, 10 * _BATCH, _BATCH
)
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
    (depth, height, width), centre = values.shape, body["centre"]
    scratch, texels = np.empty(_SCRATCH, f32), np.empty(_BATCH, np.uint32)
    ys, xs = np.zeros(height * width + LANES, f32), np.zeros(height * width + LANES, f32)
    firsts, counts = np.empty(height, np.int64), np.empty(height, np.int64)
    left, beyond = start[2] - math.floor(centre[2]), f32(centre[2] % 1)
    for i in range(0, values.size, LANES):
        store_within(values, i, 0)
        store_within(levels, i, 2)
    texels[0] = _into_cache(body, atlas, values.size)  # or the compiler would drop the reads
    for k in range(depth):
        z, listed = start[0] + k - centre[0], 0
        for j in range(height):
            y = start[1] + j - centre[1]
            low, high = _chord(body, z, y)
            firsts[j] = max(math.ceil(centre[2] + low) - start[2], 0)
            counts[j] = max(min(math.floor(centre[2] + high) + 1 - start[2], width) - firsts[j], 0)
            for i in range(0, counts[j], LANES):
                store(ys, listed + i, y)
                store(xs, listed + i, lanes(lane_numbers(), f32) + (left + firsts[j] + i) - beyond)
            listed += counts[j]
        for i in range(0, listed, _BATCH):
            voxels = f32(z), ys[i:], xs[i:]
            _sample_batch(body, atlas, voxels, min(listed - i, _BATCH), scratch, texels)
        listed = 0
        for j in range(height):
            at = (k * height + j) * width + firsts[j]
            for i in range(0, counts[j], LANES):
                in_row = lane_numbers() < counts[j] - i
                store_within(values, at + i, where(in_row, load(ys, listed + i), 0))
                store_within(levels, at + i, where(in_row, load(xs, listed + i), 2))
            listed += counts[j]


@inlined
def _into_cache(body: Any, atlas: Atlas, voxels: int) -> int:
    """Read through the cubes that many `voxels` will sample, as memory is faster read in order."""
    grid, total = atlas.grids[body["resolution"]], 0
    size = grid[1] * grid[2] * grid[3]
    for layer in range(3):
        if _is_blended(body, layer) and voxels > size // (2 * LANES):
            for i in range(grid[0], grid[0] + size, LANES):
                total ^= atlas.texels[body["cubes"][layer], u64(i)]
    return total


@inlined
def _is_blended(body: Any, layer: int) -> bool:
    return body["level_weights"][layer] > 0 or body["texture_weights"][layer] > 0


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
        if wall[2] > 0:
            high = min(high, room / wall[2])
        elif wall[2] < 0:
            low = max(low, room / wall[2])
        if low > high or (wall[2] == 0 and room < 0):
            return 1.0, -1.0
    return low, high


@inlined
def _sample_batch(
    body: Any, atlas: Atlas, voxels: Triple, count: int, scratch: np.ndarray, texels: np.ndarray
) -> None:
    """Average the samples within `count` voxels, which lie at offsets z, ys, xs from the centre.

    Their values replace the ys, and their levels the xs.
    """
    (z, ys, xs), samples, grid = voxels, body["samples"], atlas.grids[body["resolution"]]
    steps = f32(1) / f32(samples[0]), f32(1) / f32(samples[1]), f32(1) / f32(samples[2])
    weight, rim = steps[0] * steps[1] * steps[2], body["rim"] * f32(1.4)
    rim_mean, is_thin = _RIM_MEAN[int(body["half"][0] > 0)], samples[0] > _THIN
    for i in range(0, count, LANES):
        store(scratch, _TOTAL + i, 0)
        store(scratch, _OVERALL + i, 2 * is_thin)
    for sample in range(samples[0] * samples[1] * samples[2]):
        p, rest = divmod(sample, samples[1] * samples[2])
        q, r = divmod(rest, samples[2])
        shift = _middle(p, steps[0]), _middle(q, steps[1]), _middle(r, steps[2])
        _locate(body, grid, voxels, count, shift, steps, scratch, texels)
        _blend(body, atlas, count, scratch, texels)
        for w in range(body["wall_count"]):
            normal = body["walls"][w, 0], body["walls"][w, 1], body["walls"][w, 2]
            rest_of_level = body["walls"][w, 3] + _dot(normal, shift)
            for i in range(0, count, LANES):
                level = _dot(normal, (z, load(ys, i), load(xs, i))) + rest_of_level
                store(scratch, _LEVEL + i, rounded_maximum(load(scratch, _LEVEL + i), level))
        for i in range(0, count, LANES):
            level, held = load(scratch, _LEVEL + i), load(scratch, _OVERALL + i)
            overall = minimum(held, level) if is_thin else fma(level, weight, held)
            store(scratch, _OVERALL + i, overall)
            cover = minimum(maximum(0.5 + (1 - level) * load(scratch, _SHARPNESS + i), 0), 1)
            outer = minimum(maximum(fma(level, 2.5, -1.25), 0), 1)
            cover *= fma(rim, outer * outer - rim_mean, 1)
            texture = load(scratch, _TEXTURE + i) - atlas.texture_zero
            store(scratch, _TOTAL + i, fma(texture, cover, load(scratch, _TOTAL + i)))
    scale = body["photons"] * weight * atlas.texture_step
    for i in range(0, count, LANES):
        store(ys, i, load(scratch, _TOTAL + i) * scale)
        store(xs, i, load(scratch, _OVERALL + i))


@inlined
def _locate(
    body: Any,
    grid: np.ndarray,
    voxels: Triple,
    count: int,
    shift: Triple,
    steps: Triple,
    scratch: np.ndarray,
    texels: np.ndarray,
) -> None:
    """Find each sample among the texels, and the width over which the outline is softened there.

    That width is the distance between samples, measured across the outline, and the body's own.
    """
    m, bend = body["to_own"], body["bend"]
    row_u, row_v = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2])
    row_w, bend_u, bend_v, bend_w = (m[2, 0], m[2, 1], m[2, 2]), bend[0], bend[1], bend[2]
    slice_step = steps[0] if body["half"][0] > 0 else f32(0)
    shrink, soft = f32(1) / body["outline"], body["softness"] * body["softness"]
    (z, ys, xs), side_a, side_b, side_c = voxels, f32(grid[1]), f32(grid[2]), f32(grid[3])
    for i in range(0, count, LANES):
        offset = z + shift[0], load(ys, i) + shift[1], load(xs, i) + shift[2]
        u, v, w = _dot(row_u, offset), _dot(row_v, offset), _dot(row_w, offset)
        a = _place(fma(bend_u, v * v - w * w, u), side_a)
        b = _place(fma(bend_v, u * u - 0.2, v), side_b)
        c = _place(fma(bend_w, u * v, w), side_c)
        store(texels, i, fma(fma(floor(a), side_b, floor(b)), side_c, floor(c)))
        store(scratch, _A + i, a - floor(a))
        store(scratch, _B + i, b - floor(b))
        store(scratch, _C + i, c - floor(c))
        along_z = _dot((row_u[0], row_v[0], row_w[0]), (u, v, w)) * slice_step
        along_y = _dot((row_u[1], row_v[1], row_w[1]), (u, v, w)) * steps[1]
        along_x = _dot((row_u[2], row_v[2], row_w[2]), (u, v, w)) * steps[2]
        across = fma(along_x, along_x, fma(along_y, along_y, along_z * along_z))
        distance = sqrt(fma(w, w, fma(v, v, u * u))) + 1e-6
        store(
            scratch, _SHARPNESS + i, distance / sqrt(across + fma(soft, distance * distance, 1e-18))
        )
        store(scratch, _BEYOND + i, distance * shrink)  # a level for samples beyond the cube


@inlined
def _blend(body: Any, atlas: Atlas, count: int, scratch: np.ndarray, texels: np.ndarray) -> None:
    """Read each sample's level and texture from the body's video, and mix in its overlays."""
    cubes, grid = atlas.texels, atlas.grids[body["resolution"]]
    plane, contrast = grid[2] * grid[3], body["contrast"]
    even = atlas.texture_zero + f32(1) / atlas.texture_step
    for layer in range(3):
        outline, pattern = body["level_weights"][layer], body["texture_weights"][layer]
        first = body["cubes"][layer] * cubes.shape[1] + grid[0]
        for i in range(0, count if _is_blended(body, layer) else 0, LANES):
            a, b, c = load(scratch, _A + i), load(scratch, _B + i), load(scratch, _C + i)
            near = _square(gather_pairs(cubes, first, texels, i), b, c)
            far = _square(gather_pairs(cubes, first + plane, texels, i), b, c)
            level, texture = between(near[0], far[0], a), between(near[1], far[1], a)
            if layer > 0:
                level = between(load(scratch, _LEVEL + i), level, outline)
                texture = between(load(scratch, _TEXTURE + i), texture, pattern)
            store(scratch, _LEVEL + i, level)
            store(scratch, _TEXTURE + i, texture)
        # Chromosomes and fragments, which are the last layer, keep their own contrast.
        for i in range(0, count if layer == 1 and contrast != 1 else 0, LANES):
            texture = between(even, load(scratch, _TEXTURE + i), contrast)
            store(scratch, _TEXTURE + i, maximum(texture, 0))
    for i in range(0, count, LANES):
        level = fma(load(scratch, _LEVEL + i), LEVEL_STEP, LEVEL_FLOOR)
        store(scratch, _LEVEL + i, maximum(level, load(scratch, _BEYOND + i)))


@inlined
def _square(words: tuple[Lanes, Lanes], b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    """Interpolate the level and the texture of four texels, of which each word holds two."""
    low, high = words
    levels = between(low & 255, high & 255, c), between(low >> 8 & 255, high >> 8 & 255, c)
    textures = between(low >> 16 & 255, high >> 16 & 255, c), between(low >> 24, high >> 24, c)
    return between(levels[0], levels[1], b), between(textures[0], textures[1], b)


@inlined
def _middle(sample: int, step: float) -> float:
    """Return the offset of a sample from its voxel's centre."""
    return fma(sample + 0.5, step, -0.5)


@inlined
def _place(coordinate: Lanes, side: float) -> Lanes:
    """Return where `coordinate` lies among `side` texels."""
    place = fma(coordinate, side * f32(0.5 / EXTENT), f32(0.5) * (side - f32(1)))
    return minimum(maximum(place, 0), side - f32(1.001))


@inlined
def _dot(a: Triple, b: Triple) -> Any:
    return fma(a[2], b[2], fma(a[1], b[1], a[0] * b[0]))
