"""Outlines and textures that blend into any library's nuclei: in mitosis, in death, or for life."""

from functools import cache

import numpy as np
from scipy.special import expit

from embryosim.renderers.videos.cubes import (
    random_field,
    texel_distances,
    texel_positions,
    with_unit_volume,
)

COMPACT, LOOSE, FRAGMENTS, STYLES = range(1), range(1, 5), range(5, 8), range(8, 18)
"""The overlays of fine chromosomes within the outline; of coarse ones, whose arms stick out; of a
dying nucleus; and of lobed outlines with speckled chromatin."""

Overlay = tuple[np.ndarray, np.ndarray]
"""The cubes of a level and of a texture."""


@cache
def overlays(shape: tuple[int, ...]) -> list[Overlay]:
    """Return the same overlays every time, in cubes of `shape`."""
    rng = np.random.default_rng(1879)
    threads = 0.2 + _threads(shape, rng, 0.085)
    made = [(texel_distances(shape), threads / threads.mean())]
    for kind, make in ((LOOSE, _loose), (FRAGMENTS, _fragments), (STYLES, _style)):
        for level, texture in (make(shape, rng) for _ in kind):
            made.append((level, texture / texture[level < 1].mean()))
    return made


def _threads(shape: tuple[int, ...], rng: np.random.Generator, grain: float) -> np.ndarray:
    """Return winding threads, along the lines where two random fields both vanish."""
    first, second = (random_field(shape, rng, (grain, 1.0)) for _ in range(2))
    return np.exp(-(first**2 + second**2) / 0.6)


def _bumpy(shape: tuple[int, ...], poles: np.ndarray, height: float, width: float) -> np.ndarray:
    """Return the level of a ball with a bump `width` radians wide towards each of the `poles`."""
    (z, y, x), distance = texel_positions(shape), texel_distances(shape)
    poles = (poles / np.linalg.norm(poles, axis=1, keepdims=True)).astype(np.float32)
    nearest = np.maximum.reduce([a * z + b * y + c * x for a, b, c in poles])
    bumps = np.exp((nearest / np.maximum(distance, 1e-6) - 1) / width**2)
    return with_unit_volume(distance / (1 + height * bumps))


def _loose(shape: tuple[int, ...], rng: np.random.Generator) -> Overlay:
    level = _bumpy(shape, rng.normal(size=(26, 3)) * [1, 0.7, 1], 0.55, 0.17)
    return level, 0.1 + _threads(shape, rng, 0.16) ** 1.2


def _fragments(shape: tuple[int, ...], rng: np.random.Generator) -> Overlay:
    blebs = rng.normal(size=(7, 3)) * [1, 0.5, 1]
    blebs *= rng.uniform(0.3, 0.8, (7, 1)) / np.linalg.norm(blebs, axis=1, keepdims=True)
    z, y, x = texel_positions(shape)
    balls = [
        expit((size - np.sqrt((z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2)) / 0.04)
        for (a, b, c), size in zip(blebs.tolist(), rng.uniform(0.18, 0.5, 7).tolist(), strict=True)
    ]
    return _bumpy(shape, blebs, 0.5, 0.4), 0.2 + np.maximum.reduce(balls)


def _style(shape: tuple[int, ...], rng: np.random.Generator) -> Overlay:
    """One cleft makes a kidney, and several make lobes. All lie where 2D images see them."""
    clefts = rng.choice([1, 1, 1, 1, 2, 2, 3])
    angles = 2 * np.pi * (np.arange(clefts) + rng.normal(0, 0.1, clefts)) / clefts
    poles = np.array([[np.sin(angle), y, np.cos(angle)] for angle in angles for y in (-0.25, 0.25)])
    level = _bumpy(shape, poles, -0.58, 0.42 / clefts**0.4)
    size = rng.uniform(0.08, 0.16)
    count = round(0.6 / size**2)  # a section through the nucleus meets about four
    z, y, x = (
        np.exp(-0.5 * ((axis.ravel() - rng.uniform(-1, 1, (count, 1))) / size) ** 2)
        for axis in texel_positions(shape)
    )
    speckles = np.einsum("n,nz,ny,nx->zyx", rng.uniform(5, 12, count), z, y, x, optimize=True)
    return level, 1 + speckles.clip(0, 7).astype(np.float32)
