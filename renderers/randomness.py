"""Random numbers as pure functions of a key and a position, so that any block can be redrawn."""

import zlib

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, fma, log, polynomial, sqrt, u64
from embryosim.renderers.lanes import (
    LANES,
    Lanes,
    lanes,
    load_within,
    store_within,
    true_lanes,
    where,
)

# Giles, "Approximating the erfinv function" (2010), single precision.
_CENTRE = (2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
           -0.00125372503, -0.00417768164, 0.246640727, 1.50140941)  # fmt: skip
_TAIL = (-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
         -0.0076224613, 0.00943887047, 1.00167406, 2.83297682)  # fmt: skip


def key(seed: int, purpose: str, *numbers: int) -> np.uint64:
    """Return the key of an independent stream, such as that of one frame's noise in one view."""
    words = [zlib.crc32(purpose.encode()), *(int(number) % 2**32 for number in numbers)]
    return np.random.SeedSequence(seed, spawn_key=words).generate_state(1, np.uint64)[0]


@inlined
def random_bits(stream: Lanes, index: Lanes) -> Lanes:
    """Return the elements `index` of a SplitMix64 sequence. Either may be a single uint64."""
    bits = stream + index * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


@inlined
def uniform_pair(bits: Lanes) -> tuple[Lanes, Lanes]:
    """Return two independent numbers strictly between 0 and 1, of 23 bits each."""
    high, low = lanes(bits >> 32, np.int32) >> 9, lanes(bits, np.int32) & 0x7FFFFF
    return fma(lanes(high, f32), 2.0**-23, 2.0**-24), fma(lanes(low, f32), 2.0**-23, 2.0**-24)


@inlined
def normal_quantile(u: Lanes) -> Lanes:
    """Return the inverse of the standard normal distribution function."""
    w = log(4 * u * (1 - u))
    ratio = polynomial(-2.5 - w, _CENTRE)
    if true_lanes(w <= -5):
        ratio = where(w <= -5, polynomial(sqrt(0 - w) - 3, _TAIL), ratio)
    return ratio * (u - 0.5) * 2.8284271247461903


@kernel
def keyed_draws(stream: int, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a uniform and a standard normal number for each of the 1D int64 `indices`."""
    count = len(indices)
    uniform, normal = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(0, count, LANES):
        index = lanes(load_within(indices, i), u64)
        first, second = uniform_pair(random_bits(u64(stream), index))
        store_within(uniform, i, first)
        store_within(normal, i, normal_quantile(second))
    return uniform, normal
