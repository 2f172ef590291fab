"""Sample a nucleus's video at a voxel."""

from typing import Any

import numpy as np

from embryosim.renderers.kernels import f32, fma, inlined, kernel, u64
from embryosim.renderers.videos.library import (
    EXTENT,
    LEVEL_FLOOR,
    LEVEL_STEP,
    TEXTURE_STEP,
    Atlas,
)


@inlined
def _between(low: float, high: float, share: float) -> float:
    return fma(f32(high) - f32(low), share, f32(low))


@inlined
def _trilinear(
    cubes: np.ndarray, row: int, at: int, plane: int, line: int, a: float, b: float, c: float
) -> float:
    near = _between(
        _between(cubes[u64(row), u64(at)], cubes[u64(row), u64(at + 1)], c),
        _between(cubes[u64(row), u64(at + line)], cubes[u64(row), u64(at + line + 1)], c),
        b,
    )
    at += plane
    far = _between(
        _between(cubes[u64(row), u64(at)], cubes[u64(row), u64(at + 1)], c),
        _between(cubes[u64(row), u64(at + line)], cubes[u64(row), u64(at + line + 1)], c),
        b,
    )
    return _between(near, far, a)


@inlined
def _texel(coordinate: float, side: int) -> tuple[int, float]:
    """Return the texel before `coordinate`, and how far that lies towards the next."""
    place = fma(coordinate, f32(side) * f32(0.5 / EXTENT), f32(0.5) * f32(side - 1))
    place = min(max(place, f32(0)), f32(side) - f32(1.001))
    return int(place), place - f32(int(place))


@inlined
def _product(row: tuple[float, ...], z: float, y: float, x: float) -> float:
    return fma(row[2], x, fma(row[1], y, row[0] * z))


@kernel
def sample_nucleus(
    body: Any, atlas: Atlas, start: tuple[int, ...], values: np.ndarray, levels: np.ndarray
) -> None:
    """Give the fluorescence and the level of the voxels from `start`.

    A voxel belongs to the body where its level is below 1.
    """
    m, bend, video = body["to_own"], body["bend"], body["video"]
    row_a, row_b = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2])
    row_c = (m[2, 0], m[2, 1], m[2, 2])
    bend_a, bend_b, bend_c, condensation = bend[0], bend[1], bend[2], body["condensation"]
    outlines, textures, grid = atlas.levels, atlas.textures, atlas.grids[body["resolution"]]
    first, sides, plane = grid[0], (grid[1], grid[2], grid[3]), grid[2] * grid[3]
    counts = body["samples"][0], body["samples"][1], body["samples"][2]
    steps = f32(1 / counts[0]), f32(1 / counts[1]), f32(1 / counts[2])
    weight = steps[0] * steps[1] * steps[2]
    # The outline is softened over the distance between samples, measured across it.
    slice_step = steps[0] if body["half"][0] > 0 else f32(0)
    across_z = m[0, 0] * slice_step, m[1, 0] * slice_step, m[2, 0] * slice_step
    across_y = m[0, 1] * steps[1], m[1, 1] * steps[1], m[2, 1] * steps[1]
    across_x = m[0, 2] * steps[2], m[1, 2] * steps[2], m[2, 2] * steps[2]
    scale, reach = body["photons"] * weight * f32(TEXTURE_STEP), body["reach"] * body["reach"]
    thin = counts[0] > 3  # such a body owns the voxels that any of its samples falls in
    centre = body["centre"][0], body["centre"][1], body["centre"][2]
    for k in range(values.shape[0]):
        for j in range(values.shape[1]):
            for i in range(values.shape[2]):
                z, y = f32(start[0] + k - centre[0]), f32(start[1] + j - centre[1])
                x = f32(start[2] + i - centre[2])
                u, v, w = (
                    _product(row_a, z, y, x),
                    _product(row_b, z, y, x),
                    _product(row_c, z, y, x),
                )
                if _product((u, v, w), u, v, w) > reach:
                    values[k, j, i], levels[k, j, i] = 0, 2
                    continue
                total, mean, lowest = f32(0), f32(0), f32(2)
                for p in range(counts[0]):
                    dz = z + fma(f32(p) + f32(0.5), steps[0], f32(-0.5))
                    for q in range(counts[1]):
                        dy = y + fma(f32(q) + f32(0.5), steps[1], f32(-0.5))
                        for r in range(counts[2]):
                            dx = x + fma(f32(r) + f32(0.5), steps[2], f32(-0.5))
                            u, v = _product(row_a, dz, dy, dx), _product(row_b, dz, dy, dx)
                            w = _product(row_c, dz, dy, dx)
                            a, share_a = _texel(fma(bend_a, v * v - w * w, u), sides[0])
                            b, share_b = _texel(fma(bend_b, u * u - f32(0.2), v), sides[1])
                            c, share_c = _texel(fma(bend_c, u * v, w), sides[2])
                            at = first + a * plane + b * sides[2] + c
                            where = at, plane, sides[2], share_a, share_b, share_c
                            level = _trilinear(outlines, video, *where)
                            level = fma(level, f32(LEVEL_STEP), f32(LEVEL_FLOOR))
                            mean, lowest = fma(level, weight, mean), min(lowest, level)
                            gz, gy = _product(across_z, u, v, w), _product(across_y, u, v, w)
                            gx = _product(across_x, u, v, w)
                            width = np.sqrt(_product((gz, gy, gx), gz, gy, gx) + f32(1e-12))
                            cover = f32(0.5) + (f32(1) - level) * level / width
                            if cover > 0:
                                texture = _trilinear(textures, video, *where)
                                if condensation > 0:
                                    threads = _trilinear(textures, len(outlines), *where)
                                    texture = _between(texture, threads, condensation)
                                total = fma(texture, min(cover, f32(1)), total)
                values[k, j, i] = total * scale
                levels[k, j, i] = lowest if thin else mean
