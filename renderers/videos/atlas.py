"""A library and its overlays as the kernels read them."""

from typing import NamedTuple

import numpy as np

from embryosim.renderers.videos.cubes import EXTENT, texel_distances
from embryosim.renderers.videos.overlays import overlays

LEVEL_FLOOR, LEVEL_STEP = 0.5, 1 / 255
_USUAL_TOP, _EXTREME = 4.0, 1e-4
"""Bytes hold the textures from 0 to at least this top, and all but this fraction at either end."""
_COARSEST = 12


class Atlas(NamedTuple):
    """Cubes as bytes, at several resolutions laid end to end. The overlays follow the nuclei."""

    texels: np.ndarray
    """(cubes, texels) words of four bytes: the level of a texel and of the next along own axis 1,
    then their textures."""
    grids: np.ndarray
    """(resolutions, 4): the first texel and the three sides."""
    reaches: np.ndarray
    """(cubes,) how far each outline lies from the centre at most, in semi-axes."""
    texture_step: np.float32
    texture_zero: np.float32
    """The byte of no light. Below it, a nucleus is darker than its surroundings."""


def packed(levels: np.ndarray, textures: np.ndarray, *, profile: np.ndarray | float) -> Atlas:
    """Return the atlas of a library; the overlays' textures are multiplied by `profile`."""
    shape = levels.shape[1:]
    cubes = [*zip(levels, textures, strict=True)]
    cubes += [(level, texture * profile) for level, texture in overlays(shape)]
    shapes = [cube.shape for cube in _pyramid(textures[0])]
    starts = np.cumsum([0, *map(np.prod, shapes[:-1])])
    low, high = np.quantile(textures.ravel()[::7].astype(np.float32), [_EXTREME, 1 - _EXTREME])
    step = (max(high, _USUAL_TOP) - min(low, 0)) / 256
    zero = np.round(-min(low, 0) / step)
    texels = np.zeros((len(cubes), sum(map(np.prod, shapes)), 4), np.uint8)
    for row, (level, texture) in zip(texels, cubes, strict=True):
        row[:, :2] = _as_bytes(level - LEVEL_FLOOR, LEVEL_STEP)
        row[:, 2:] = _as_bytes(texture + zero * step, step)
    reaches = [texel_distances(shape)[level < 1].max(initial=1) for level, _ in cubes]
    grids = np.column_stack([starts, shapes]).astype(np.int64)
    words, margin = texels.view("<i4")[..., 0], EXTENT / max(shape)
    return Atlas(words, grids, np.add(reaches, margin), np.float32(step), np.float32(zero))


def _pyramid(cube: np.ndarray) -> list[np.ndarray]:
    """Halve the cube again and again, so that small nuclei show their texture without aliasing."""
    cubes: list[np.ndarray] = [cube.astype(np.float32)]
    while axes := [
        a for a, side in enumerate(cube.shape) if side >= 2 * _COARSEST and side % 2 == 0
    ]:
        cube = cubes[-1]
        for axis in axes:
            before = (slice(None),) * axis
            cube = (cube[*before, ::2] + cube[*before, 1::2]) / 2
        cubes.append(cube)
    return cubes


def _as_bytes(cube: np.ndarray, step: float) -> np.ndarray:
    """Return (texels, 2): each texel of the pyramid, and the next along own axis 1."""
    parts = [np.rint(part / step).clip(0, 255).astype(np.uint8) for part in _pyramid(cube)]
    pairs = (np.stack([part, np.roll(part, -1, axis=1)], axis=-1) for part in parts)
    return np.concatenate([pair.reshape(-1, 2) for pair in pairs])
