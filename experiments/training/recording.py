"""Record a patch's light through a random microscope: its PSF, its grid and its camera."""

import numpy as np
from scipy import fft

from embryosim.agents.support.filters import resampled
from embryosim.experiments.training.fields import Fields, log_uniform
from embryosim.segmentation.learned.inputs import RADIUS

_MARGIN = np.array([12, 4, 4])


def through_long_psf(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Convolve a volume with a double cone that may be tilted and lopsided.

    Its light falls off along z as Student's t does, from a confocal's tail to a widefield's none.
    """
    widths = np.column_stack([_MARGIN, _MARGIN])
    widths[:, 1] += [fft.next_fast_len(n, True) - n for n in light.shape + 2 * _MARGIN]
    padded = np.pad(light, widths, "reflect")
    if rng.random() < 0.5:  # the specimen ends with the stack
        padded[: _MARGIN[0]] = padded[-widths[0, 1] :] = np.quantile(light.ravel()[::7], 0.3)
    z = fft.fftfreq(len(padded), 1 / len(padded))
    is_widefield = rng.random() < 0.2
    reach = RADIUS[3][0] * (log_uniform(rng, 2, 12) if is_widefield else log_uniform(rng, 0.3, 3.2))
    tail, lopsided = log_uniform(rng, 0.7, 8), rng.lognormal(0, 0.2)
    weights = (1 + (z / reach * lopsided ** np.sign(z)) ** 2 / tail) ** (-(tail + 1) / 2)
    opening = rng.uniform(0.2, 0.9) if is_widefield else log_uniform(rng, 0.05, 0.5)
    sigmas = np.hypot(rng.uniform(0.2, 1), opening * z)[:, None]
    tilts = rng.normal(0, 0.2, 2) * (rng.random() < 0.6)
    waves = fft.fftfreq(padded.shape[1]), fft.rfftfreq(padded.shape[2])
    along_y, along_x = (
        np.exp(-2 * (np.pi * sigmas * k) ** 2 - 2j * np.pi * tilt * z[:, None] * k).astype("c8")
        for k, tilt in zip(waves, tilts, strict=True)
    )
    along_y *= (weights / weights.sum())[:, None]
    transfer = fft.fft(along_y[:, :, None] * along_x[:, None], axis=0)
    blurred = fft.irfftn(fft.rfftn(padded) * transfer, padded.shape)
    return blurred[tuple(map(slice, _MARGIN, _MARGIN + light.shape))].clip(0)


def recorded(
    light: np.ndarray, contrast: float, ndim: int, rng: np.random.Generator, *, is_clear: bool
) -> np.ndarray:
    """Return a camera's image. If its grid is coarser than the network's, it is interpolated."""
    steps = np.ones(3)
    if ndim == 3 and rng.random() < 0.4:
        steps[0] = rng.uniform(1.2, 2.3)
    if rng.random() < (0.3 if ndim == 2 else 0.2):
        steps[1:] = log_uniform(rng, 1.15, 2.8)
    coarse = resampled(light, steps)
    image = _stored(_noisy(coarse, contrast, ndim, rng, is_clear=is_clear), coarse, contrast, rng)
    return resampled(image.astype(np.float32), 1 / steps, light.shape)


def _noisy(
    light: np.ndarray, contrast: float, ndim: int, rng: np.random.Generator, *, is_clear: bool
) -> np.ndarray:
    if rng.random() < (0.08 if light.any() else 0.3) and not is_clear:  # few enough to count
        photon = contrast / log_uniform(rng, 1, 15)
        return photon * rng.poisson(light.clip(0) / photon + log_uniform(rng, 0.01, 1))
    if rng.random() < 0.15:  # as after denoising or deconvolving
        noise = Fields(light.shape, ndim, rng).draw(0.6, 1.3) * 0.6
    else:
        noise = rng.standard_normal(light.shape, np.float32)
    shot = rng.random()
    spread = np.sqrt(shot * np.maximum(light, 0) / (light.mean() + contrast / 2) + 1 - shot)
    strength = log_uniform(rng, 0.004, 0.1) if rng.random() < 0.6 else rng.uniform(0.08, 0.45)
    return light + contrast * strength * (0.2 if is_clear else 1) * spread * noise


def _stored(
    image: np.ndarray, light: np.ndarray, contrast: float, rng: np.random.Generator
) -> np.ndarray:
    """Add the clipping, saturation, curve and rounding of a stored image."""
    if rng.random() < 0.15:
        image = np.maximum(image, np.quantile(light.ravel()[::7], rng.uniform(0.05, 0.4)))
    if rng.random() < 0.12:
        image = np.minimum(image, np.median(light.ravel()[::7]) + contrast * rng.uniform(1, 2.5))
    if rng.random() < 0.2:
        image = contrast * ((image - image.min()) / contrast) ** rng.uniform(0.7, 1.3)
    if rng.random() < 0.15:
        step = contrast / log_uniform(rng, 6, 60)
        image = np.rint(image / step + rng.random()) * step
    return image
