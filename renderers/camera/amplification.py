"""The random gain of an EMCCD or a photomultiplier.

k photons give Gamma(k / e, e) of them, where 1 + e is the excess noise factor: the mean stays and
the variance of shot noise grows by that factor. Draws follow Marsaglia and Tsang (2000).
"""

import numpy as np

from embryosim.agents.support.kernels import inlined
from embryosim.renderers.arithmetic import absolute, f32, fma, maximum, polynomial, sqrt
from embryosim.renderers.lanes import Lanes, lanes, true_lanes, viewed, where
from embryosim.renderers.randomness import normal_quantile, random_bits, uniforms

EXCESS_NOISE = {"scmos": 1.0, "emccd": 2.0, "pmt": 1.3}


@inlined
def amplified(photons: Lanes, stream: int, first: int, excess: float) -> Lanes:
    """Return what the `photons` become, in the pixels of a row from `first` on."""
    d, waiting, attempt = maximum(photons / excess, 1) - 1 / 3, photons > 0, 0
    while true_lanes(waiting):
        x = normal_quantile(uniforms(random_bits(stream, attempt), first))
        step = x / sqrt(9 * d)
        root = maximum(1 + step, 1e-6)
        # For small steps the exact test cancels in float32, and its series does not.
        limit = d * step * step * step * step * (step * (0.6 - 0.5 * step) - 0.75)
        if true_lanes(absolute(step) >= 0.05):
            exact = 0.5 * x * x + d * (1 - root * root * root + 3 * _log(root))
            limit = where(absolute(step) < 0.05, limit, exact)
        photons = where(waiting, d * root * root * root * excess, photons)
        waiting &= _log(uniforms(random_bits(stream, attempt + 1), first)) >= limit
        attempt += 2
    return photons


@inlined
def _log(x: Lanes) -> Lanes:
    shifted = viewed(x, np.int32) + (0x3F800000 - 0x3F3504F3)
    mantissa = viewed((shifted & 0x7FFFFF) + 0x3F3504F3, f32)  # from √½ to √2
    s = (mantissa - 1) / (mantissa + 1)
    series = polynomial(s * s, (2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0))
    return fma(lanes((shifted >> 23) - 127, f32), 0.6931471805599453, s * series)
