"""The random gain of an EMCCD or a photomultiplier.

k photons give Gamma(k / e, e) of them, where 1 + e is the excess noise factor: the mean stays and
the variance of shot noise grows by that factor. Draws follow Marsaglia and Tsang (2000).
"""

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, log
from embryosim.renderers.randomness import normal_quantile, random_bits, uniform_pair

EXCESS_NOISE = {"scmos": 1.0, "emccd": 2.0, "pmt": 1.3}


@inlined
def _try_gamma(shape: float, bits: int) -> float:
    """Return a draw for `shape` ≥ 1, or -1 if this attempt is rejected."""
    first, second = uniform_pair(bits)
    x, d = normal_quantile(first), shape - f32(1 / 3)
    step = x / np.sqrt(f32(9) * d)
    root = max(f32(1) + step, f32(1e-6))
    # For small steps the exact test cancels in float32, and its series does not.
    series = -d * step * step * step * step * (f32(0.75) - step * (f32(0.6) - f32(0.5) * step))
    exact = f32(0.5) * x * x + d * (f32(1) - root * root * root + f32(3) * log(root))
    limit = series if abs(step) < f32(0.05) else exact
    return d * root * root * root if log(second) < limit else f32(-1)


@kernel
def amplify(photons: np.ndarray, bits: np.ndarray, excess: float, n: int) -> None:
    """Amplify the first `n` `photons` in place; `bits` holds each voxel's own stream."""
    for i in range(n):
        draw = _try_gamma(max(photons[i] / excess, f32(1)), random_bits(bits[i], 1))
        amplified = draw * excess if draw >= 0 else -photons[i]
        photons[i] = amplified if photons[i] > 0 else f32(0)
    for i in range(n):
        if photons[i] < 0:
            attempt, draw = 1, f32(-1)
            while draw < 0:
                attempt += 1
                draw = _try_gamma(-photons[i] / excess, random_bits(bits[i], attempt))
            photons[i] = draw * excess
