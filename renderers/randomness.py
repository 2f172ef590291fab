"""Random numbers as pure functions of a key and a position, so that any block can be redrawn."""

import zlib

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, log, polynomial, u64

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
def random_bits(stream: int, index: int) -> int:
    """Return element `index` of a SplitMix64 sequence."""
    bits = u64(stream) + u64(index) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@inlined
def uniform_pair(bits: int) -> tuple[float, float]:
    """Return two independent numbers strictly between 0 and 1, of 23 bits each."""
    high, low = np.int32(bits >> u64(41)), np.int32(bits & u64(0x7FFFFF))
    return (f32(high) + f32(0.5)) * f32(2.0**-23), (f32(low) + f32(0.5)) * f32(2.0**-23)


@inlined
def normal_quantile(u: float) -> float:
    """Return the inverse of the standard normal distribution function."""
    w = -log(f32(4) * u * (f32(1) - u))
    centre = polynomial(w - f32(2.5), _CENTRE)
    tail = polynomial(np.sqrt(abs(w)) - f32(3), _TAIL)
    return (centre if w < f32(5) else tail) * (u - f32(0.5)) * f32(2.8284271247461903)


@kernel
def keyed_draws(stream: int, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a uniform and a standard normal number for each of the 1D `indices`."""
    uniform, normal = np.empty(len(indices), np.float32), np.empty(len(indices), np.float32)
    for i in range(len(indices)):
        uniform[i], other = uniform_pair(random_bits(stream, indices[i]))
        normal[i] = normal_quantile(other)
    return uniform, normal
