"""The built-in library: irregular nuclei with chromatin, nucleoli and chromocentres."""

from functools import cache

import numpy as np

from embryosim.agents.table import VIDEO_COUNT
from embryosim.renderers.videos.cubes import (
    EXTENT,
    random_field,
    texel_distances,
    texel_positions,
    with_unit_volume,
)
from embryosim.renderers.videos.library import NucleusLibrary

_SHAPE = (48, 48, 48)


@cache
def procedural_library() -> NucleusLibrary:
    """Return the same 56 nuclei every time."""
    rng = np.random.default_rng(2016)
    distance, bumps = _bumps()
    weights = rng.normal(size=(VIDEO_COUNT, len(bumps))) * rng.uniform(
        0.006, 0.014, (VIDEO_COUNT, 1)
    )
    levels, textures = np.empty((2, VIDEO_COUNT, *_SHAPE), np.float32)
    for level, texture, weight in zip(levels, textures, weights.astype(np.float32), strict=True):
        level[:] = with_unit_volume(distance / (1 + np.einsum("i,i...", weight, bumps)))
        texture[:] = _chromatin(level, rng)
    major, skew = rng.uniform(1.06, 1.26, VIDEO_COUNT), rng.uniform(0.93, 1.07, VIDEO_COUNT)
    aspects = np.column_stack([major, skew / np.sqrt(major), 1 / skew / np.sqrt(major)])
    return NucleusLibrary(levels, textures, aspects)


def _bumps() -> tuple[np.ndarray, np.ndarray]:
    """Return each texel's distance from the centre, and harmonics that keep the centre in place."""
    (z, y, x), distance = texel_positions(_SHAPE), texel_distances(_SHAPE)
    bumps = []
    for pole in np.random.default_rng(1).normal(size=(12, 3)).astype(np.float32):
        cosine = (pole[0] * z + pole[1] * y + pole[2] * x) / (distance * np.linalg.norm(pole))
        square = cosine * cosine
        bumps += [(5 * square - 3) * cosine, (35 * square * square - 30 * square + 3) / 5]
    return distance, np.stack(bumps)


def _chromatin(level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grain = random_field(
        _SHAPE, rng, (0.04, rng.uniform(0.14, 0.24)), (0.11, rng.uniform(0.08, 0.16))
    )
    envelope = np.exp(-np.square((np.minimum(level, 1) - 1) / 0.16))
    texture = np.exp(grain) * (1 + rng.uniform(0.1, 0.45) * envelope)
    for _ in range(rng.integers(1, 4)):  # dark nucleoli in a shell of heterochromatin
        near, distance = _around(rng, within=0.5, size=rng.uniform(0.2, 0.33))
        hollow, shell = np.exp(-np.square(distance**3)), np.exp(-np.square((distance - 1.15) * 4))
        texture[near] *= 1 - 0.7 * hollow + 0.25 * shell
    for _ in range(rng.integers(4, 28)):  # bright chromocentres
        near, distance = _around(rng, within=0.9, size=rng.uniform(0.07, 0.13))
        texture[near] += rng.uniform(0.4, 1.2) * np.exp(-np.square(distance))
    return texture / texture[level < 1].mean()


def _around(
    rng: np.random.Generator, *, within: float, size: float
) -> tuple[tuple[slice, ...], np.ndarray]:
    """Pick a random place; return the box around it and the distances there, in `size`s."""
    direction = rng.normal(size=3)
    centre = direction / np.linalg.norm(direction) * within * rng.random() ** (1 / 3)
    texel = 2 * EXTENT / _SHAPE[0]
    centre, span = (centre + EXTENT) / texel - 0.5, 2 * size / texel
    box = tuple(slice(max(int(c - span), 0), min(int(c + span) + 2, _SHAPE[0])) for c in centre)
    z, y, x = (axis - c for axis, c in zip(np.ogrid[box], centre, strict=True))
    return box, np.sqrt(z**2 + y**2 + x**2) * texel / size
