"""Light that varies within a nucleus: the paper's ramp along z, and a sheet's shadow stripes."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from embryosim.agents.support.kernels import inlined
from embryosim.renderers.arithmetic import f32
from embryosim.renderers.randomness import key
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import OpticsSettings

_STRIPE_TILE = (128, 1021)
_STRIPE_SIGMA = (1.5, 2.0)


class Illumination(NamedTuple):
    slices: np.ndarray
    """A factor for each slice; the first and last also hold beyond the field."""
    stripes: np.ndarray
    """Shadow from 0 to 1 for each ray along x, as a tile over z and y."""


EVEN = Illumination(np.ones(1, np.float32), np.zeros((1, 1), np.float32))


def illumination(optics: OpticsSettings, view: View, seed: int) -> Illumination:
    ramp = optics.attenuation == "ramp"
    slices = np.linspace(1, 0 if ramp else 1, view.shape[0], dtype=np.float32)
    if not optics.stripes:
        return EVEN._replace(slices=slices)
    return Illumination(slices, _stripes(key(seed, "stripes", round(view.angle * 1000))))


@cache
def _stripes(stream: int) -> np.ndarray:
    noise = np.random.default_rng(stream).standard_normal(_STRIPE_TILE, np.float32)
    noise = ndimage.gaussian_filter(noise, _STRIPE_SIGMA, mode="wrap")
    return (noise / noise.std() / 1.5).clip(0, 1)


@inlined
def lighting(illumination: Illumination, z: int, y: int, shadow: float) -> float:
    """Return slice factor × (1 − shadow × stripe) for a row of voxels."""
    slices, stripes = illumination
    factor = slices[min(max(z, 0), len(slices) - 1)]
    if shadow > 0:
        factor *= f32(1) - shadow * stripes[z % stripes.shape[0], y % stripes.shape[1]]
    return factor
