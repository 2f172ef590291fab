"""Turn one noiseless scene into many images, as different samples and cameras would show it."""

from functools import cache

import numpy as np

from embryosim.agents.support.filters import gaussian, resampled
from embryosim.experiments.training.batches import contrast_of
from embryosim.experiments.training.patches import Patch
from embryosim.experiments.training.scenes import log_uniform
from embryosim.segmentation.learned.inputs import RADIUS

_GRAINS = (0.6, 0.9, 1.3, 2, 3, 5, 8, 14, 25)
"""The sigmas, in voxels, of the random fields."""


def degraded(patch: Patch, ndim: int, rng: np.random.Generator) -> tuple[Patch, float]:
    """Return the patch as a camera might record it, and the contrast of its nuclei."""
    light, labels = patch
    fields = _Fields(light.shape, ndim, rng)
    light = light.astype(np.float32)
    if rng.random() < 0.02:
        light, labels = np.zeros_like(light), np.zeros_like(labels)
    light = _domed(light, labels, fields, rng) if rng.random() < 0.55 else light
    inside = fields.blurred((labels > 0).astype(np.float32), 0.7)
    is_clear = ndim == 2 and rng.random() < 0.3
    if is_clear:
        light += rng.uniform(0.1, 1) * fields.blurred(light, log_uniform(rng, 1.5, 7))
    else:
        light = _with_surroundings(_with_texture(light, inside, fields, rng), inside, fields, rng)
    if rng.random() < 0.25:
        light = fields.blurred(light, rng.uniform(0.4, 1.1))
    if rng.random() < 0.4:
        light *= np.exp(rng.uniform(0, 0.45) * fields.draw(14, 25))
    contrast = contrast_of(Patch(light, labels))
    image = _recorded(light, contrast, fields, rng, is_clear=is_clear)
    if ndim == 3 and rng.random() < 0.4:  # interpolated between slices that lie far apart
        steps = np.array([rng.uniform(1.2, 2.4), 1, 1])
        image = resampled(resampled(image.astype(np.float32), steps), 1 / steps, image.shape)
    if rng.random() < 0.1:  # masked outside the specimen
        near = fields.blurred(inside, rng.uniform(1.5, 6)) > log_uniform(rng, 0.003, 0.1)
        image = np.where(near | (labels > 0), image, image.min() - rng.uniform(0, 0.5) * contrast)
    if rng.random() < 0.03:  # the gaps between dark nuclei are no nuclei
        image, labels = -image, np.zeros_like(labels)
    return Patch(image.astype(np.float32), labels), float(contrast)


class _Fields:
    """Smooth random fields with mean 0 and deviation 1, cut from a few large ones."""

    def __init__(self, shape: tuple[int, ...], ndim: int, rng: np.random.Generator) -> None:
        self.shape, self.ndim, self.rng = shape, ndim, rng

    def draw(self, finest: float, coarsest: float) -> np.ndarray:
        grains = [grain for grain in _GRAINS if finest <= grain <= coarsest]
        field = _field(self.ndim, grains[self.rng.integers(len(grains))])
        start = self.rng.integers(np.subtract(field.shape, self.shape) + 1)
        return field[tuple(map(slice, start, start + self.shape))]

    def spots(self, finest: float, coarsest: float, level: float) -> np.ndarray:
        """Return from 0 to 1 where a field rises above `level`."""
        return np.clip((self.draw(finest, coarsest) - np.float32(level)) * 1.5, 0, 1)

    def blurred(self, values: np.ndarray, sigma: float) -> np.ndarray:
        return gaussian(np.ascontiguousarray(values, np.float32), _sigmas(self.ndim, sigma))


def _sigmas(ndim: int, sigma: float) -> np.ndarray:
    return sigma * RADIUS[ndim] / RADIUS[ndim][2] * [ndim == 3, 1, 1]


@cache
def _field(ndim: int, grain: float) -> np.ndarray:
    step = np.maximum(_sigmas(ndim, grain) / 3, 1)
    shape = np.array((1, 1024, 1024) if ndim == 2 else (64, 192, 192))
    margin = np.array([10 * (ndim == 3), 10, 10])
    sides = np.ceil(shape / step).astype(int)
    white = np.random.default_rng(round(10 * grain)).standard_normal(sides + 2 * margin, np.float32)
    smooth = gaussian(white, _sigmas(ndim, grain) / step)[tuple(map(slice, margin, margin + sides))]
    field = resampled(smooth, 1 / step, shape)
    return (field - field.mean()) / field.std()


def _domed(
    light: np.ndarray, labels: np.ndarray, fields: _Fields, rng: np.random.Generator
) -> np.ndarray:
    """Dim nuclei towards their rims, as where they thin out or their chromatin has withdrawn."""
    is_inner = labels > 0
    if is_inner.all() or not is_inner.any():
        return light
    ground = np.float32(np.median(light[~is_inner][::7]))
    for axis in (1, 2):
        along, inner = np.moveaxis(labels, axis, 0), np.moveaxis(is_inner, axis, 0)
        inner[1:] &= (is_same := along[1:] == along[:-1])
        inner[:-1] &= is_same
    depth = fields.blurred(is_inner, rng.uniform(0.1, 0.28) * RADIUS[fields.ndim][2])
    loss = min(rng.uniform(0.2, 1.1), 0.95) * (1 - depth) * (light > ground)
    return (light - loss * (light - ground)) / (1 - loss[labels > 0].mean())


def _with_texture(
    light: np.ndarray, inside: np.ndarray, fields: _Fields, rng: np.random.Generator
) -> np.ndarray:
    """Vary the chromatin beyond what the library holds: mottle, bright specks and dark holes."""
    if rng.random() < 0.4:
        light *= np.exp(log_uniform(rng, 0.05, 0.35) * inside * fields.draw(0.6, 3))
    if rng.random() < (0.3 if fields.ndim == 2 else 0.22):
        gain = log_uniform(rng, 0.4, 5)
        specks = gain * fields.spots(0.6, 1.3, rng.uniform(0.5, 2))
        light *= 1 + fields.blurred(inside, 1.3) ** 3 * (
            (1 + specks) / (1 + 0.5 * specks.mean()) - 1
        )
    if rng.random() < 0.08:
        core = fields.blurred(inside, 1.5) ** 4
        light *= 1 - rng.uniform(0.3, 0.9) * core * fields.spots(0.9, 2, rng.uniform(-0.5, 1))
    return light


def _with_surroundings(
    light: np.ndarray, inside: np.ndarray, fields: _Fields, rng: np.random.Generator
) -> np.ndarray:
    """Add what is not a nucleus: stray light, cytoplasm, specks and smudges."""
    if rng.random() < 0.5:
        light += rng.uniform(0.1, 1) * fields.blurred(light, log_uniform(rng, 1.5, 7))
    if fields.ndim == 3 and rng.random() < 0.35:  # the long tail of a real PSF
        sigmas = np.array([rng.uniform(2, 6), *[rng.uniform(0.7, 3)] * 2])
        light += log_uniform(rng, 0.2, 1.2) * gaussian(light, sigmas)
    if rng.random() < (0.4 if fields.ndim == 2 else 0.25):
        glow = np.exp(rng.uniform(0.03, 0.25) * fields.draw(0.6, 5))
        if rng.random() < 0.6:
            glow *= 1 - rng.uniform(0.2, 0.7) * fields.spots(1.3, 5, rng.uniform(-0.3, 1))
        if rng.random() < 0.4:
            near = fields.blurred(inside, rng.uniform(2, 6))
            glow *= np.clip(near * log_uniform(rng, 3, 40) - 0.5, rng.choice([0, 0.7]), 1)
        level = log_uniform(rng, 0.1, 1.6)
        light += level * glow * (1 - min(rng.uniform(0, 1), 0.6 / level) * inside)
    if rng.random() < 0.1:
        light += log_uniform(rng, 0.2, 2) * fields.spots(0.6, 0.9, rng.uniform(2.4, 3.3))
    if rng.random() < 0.3:
        light += log_uniform(rng, 0.02, 0.3) * np.maximum(fields.draw(3, 14), 0) ** 2 / 2
    return light


def _recorded(
    light: np.ndarray, contrast: float, fields: _Fields, rng: np.random.Generator, *, is_clear: bool
) -> np.ndarray:
    """Add noise, and the curve, saturation, clipping and rounding of a stored image."""
    shot = rng.random()
    noise = rng.standard_normal(light.shape, np.float32)
    if rng.random() < 0.3:  # as after enlarging, denoising or deconvolving
        noise = fields.draw(0.6, 1.3) * 0.6
    spread = np.sqrt(shot * np.maximum(light, 0) / (light.mean() + contrast / 2) + 1 - shot)
    strength = log_uniform(rng, 0.004, 0.1) if rng.random() < 0.62 else rng.uniform(0.08, 0.45)
    strength *= 0.2 if is_clear else 1
    image = light + contrast * strength * spread * noise
    if rng.random() < 0.15:
        image = np.maximum(image, np.quantile(light.ravel()[::7], rng.uniform(0.05, 0.4)))
    if rng.random() < 0.12:
        image = np.minimum(image, light.min() + contrast * rng.uniform(1, 2.5))
    if rng.random() < 0.2:
        image = contrast * ((image - image.min()) / contrast) ** rng.uniform(0.7, 1.3)
    if rng.random() < 0.1:
        step = contrast / rng.uniform(6, 30)
        image = np.rint(image / step) * step
    return image
