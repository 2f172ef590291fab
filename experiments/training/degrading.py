"""Turn one noiseless scene into many images, as different samples and microscopes would show it."""

import numpy as np

from embryosim.experiments.training.batches import contrast_of
from embryosim.experiments.training.fields import Fields, log_uniform
from embryosim.experiments.training.patches import Patch
from embryosim.experiments.training.recording import recorded, through_long_psf
from embryosim.segmentation.learned.inputs import RADIUS


def degraded(patch: Patch, ndim: int, rng: np.random.Generator) -> tuple[Patch, float]:
    """Return the patch as a camera might record it, and the contrast of its nuclei."""
    light, labels = patch
    fields = Fields(light.shape, ndim, rng)
    light = light.astype(np.float32)
    if rng.random() < (0.05 if ndim == 2 else 0.02):
        light, labels = np.zeros_like(light), np.zeros_like(labels)
    is_clear = ndim == 2 and rng.random() < 0.3
    is_speckled = not is_clear and rng.random() < (0.35 if ndim == 2 else 0.2)
    has_cytoplasm = not is_clear and rng.random() < (0.45 if ndim == 2 else 0.2)
    if rng.random() < (0.15 if ndim == 3 or has_cytoplasm else 0.9 if is_speckled else 0.45):
        light = _domed(light, labels, fields, least=0.6 if is_speckled else 0.2)
    inside = fields.blurred(labels > 0, 0.7)
    if not is_clear:
        light = _with_texture(light, inside, fields, is_speckled=is_speckled)
        light += _cytoplasm(inside, fields) if has_cytoplasm else 0
        light = _with_dirt(light, fields)
    if is_clear or rng.random() < 0.5:  # stray light
        light += rng.uniform(0.1, 1) * fields.blurred(light, log_uniform(rng, 1.5, 7))
    if ndim == 3 and rng.random() < 0.6:
        light = through_long_psf(light, rng)
    elif rng.random() < 0.2:
        light = fields.blurred(light, rng.uniform(0.4, 1.1))
    if rng.random() < 0.4:
        light *= np.exp(rng.uniform(0, 0.45) * fields.draw(14, 25))
    contrast = contrast_of(Patch(light, labels))
    image = recorded(light, contrast, ndim, rng, is_clear=is_clear)
    if rng.random() < 0.05 * ndim:
        image = _masked(image, light if rng.random() < 0.6 else inside, labels, fields)
    if rng.random() < 0.03:  # the gaps between dark nuclei are no nuclei
        image, labels = -image, np.zeros_like(labels)
    return Patch(image, labels), contrast


def _domed(light: np.ndarray, labels: np.ndarray, fields: Fields, *, least: float) -> np.ndarray:
    """Dim nuclei towards their rims, as where they thin out or their chromatin has withdrawn."""
    is_inner, rng = labels > 0, fields.rng
    if is_inner.all() or not is_inner.any():
        return light
    ground = np.float32(np.median(light[~is_inner][::7]))
    for axis in (1, 2):
        along, inner = np.moveaxis(labels, axis, 0), np.moveaxis(is_inner, axis, 0)
        inner[1:] &= (is_same := along[1:] == along[:-1])
        inner[:-1] &= is_same
    depth = fields.blurred(is_inner, rng.uniform(0.1, 0.28) * RADIUS[fields.ndim][2])
    kept = 1 - min(rng.uniform(least, 1.1), 0.95) * (1 - depth ** rng.uniform(1, 2))
    return (
        np.where(light > ground, ground + (light - ground) * kept, light) / kept[labels > 0].mean()
    )


def _with_texture(
    light: np.ndarray, inside: np.ndarray, fields: Fields, *, is_speckled: bool
) -> np.ndarray:
    """Vary the chromatin beyond what the library holds: mottle, bright specks and dark holes."""
    rng = fields.rng
    if rng.random() < 0.4:
        light *= np.exp(log_uniform(rng, 0.05, 0.35) * inside * fields.draw(0.6, 3))
    if is_speckled:
        specks = np.exp(rng.uniform(0.1, 0.6) * fields.draw(0.6, 0.9))
        specks += log_uniform(rng, 0.4, 5) * fields.spots(0.6, 1.3, rng.uniform(0.8, 2.2))
        core = fields.blurred(inside, rng.uniform(0.5, 1.3)) ** 3
        light *= 1 + core * (specks / specks.mean() ** rng.uniform(0.5, 1.2) - 1)
    if rng.random() < 0.08:
        core = fields.blurred(inside, 1.5) ** 4
        light *= 1 - rng.uniform(0.3, 0.9) * core * fields.spots(0.9, 2, rng.uniform(-0.5, 1))
    return light


def _cytoplasm(inside: np.ndarray, fields: Fields) -> np.ndarray:
    """Return a mottled glow, which may be brighter in an island around each nucleus."""
    rng = fields.rng
    glow = np.exp(rng.uniform(0.03, 0.25) * fields.draw(0.6, 5))
    if rng.random() < 0.15:  # bright granules of yolk
        glow *= 0.3 * np.exp(rng.uniform(0.4, 0.8) * fields.draw(0.6, 1.3) * (1 - inside))
    elif rng.random() < 0.6:
        glow *= 1 - rng.uniform(0.2, 0.7) * fields.spots(1.3, 5, rng.uniform(-0.3, 1))
    if rng.random() < 0.65:
        near = fields.blurred(inside, rng.uniform(2, 8)) * log_uniform(rng, 2, 30)
        near *= np.exp(rng.uniform(0, 0.5) * fields.draw(3, 8))
        ground = rng.uniform(0.3, 0.85) * (rng.random() < 0.7)
        glow *= ground + (1 - ground) * (near - rng.uniform(0, 0.5)).clip(0, 1)
    level = log_uniform(rng, 0.15, 2.2 if fields.ndim == 2 else 1)
    return glow * (level - min(rng.uniform(0, level), 0.7) * inside)


def _with_dirt(light: np.ndarray, fields: Fields) -> np.ndarray:
    """Add specks and smudges that are no nuclei."""
    rng = fields.rng
    if rng.random() < 0.12:
        light += log_uniform(rng, 0.2, 2) * fields.spots(0.6, 0.9, rng.uniform(2.4, 3.3))
    if rng.random() < 0.3:
        light += (
            log_uniform(rng, 0.02, 0.3)
            * np.maximum(fields.draw(3 if fields.ndim == 2 else 8, 14), 0) ** 2
            / 2
        )
    return light


def _masked(
    image: np.ndarray, specimen: np.ndarray, labels: np.ndarray, fields: Fields
) -> np.ndarray:
    """Blank out where `specimen` is low, as programs do that cut a specimen out of its haze."""
    rng = fields.rng
    smooth = fields.blurred(specimen, log_uniform(rng, 0.7, 4))
    is_kept = (smooth > np.quantile(smooth.ravel()[::7], rng.uniform(0.2, 0.85))) | (labels > 0)
    return np.where(is_kept, image, image.min() - np.float32(rng.uniform(0, 1)) * image.std())
