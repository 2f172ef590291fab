"""Random numbers as pure functions of a key and a position, so that any block can be redrawn."""

import zlib

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.arithmetic import f32, fma, polynomial, sqrt, u64
from embryosim.renderers.lanes import Lanes, lane_numbers, lanes

_NUMERATOR = (1.29415564e15, 2.85615287e16, 1.5144964e16, 1.53603868e15, 3.93707427e13,
              2.72651446e11, 4.96901109e8, 207446.102, 12.6143402)  # fmt: skip
_DENOMINATOR = (1.1433593e16, 1.26499252e16, 3.44452216e15, 2.5403668e14, 5.32294415e12,
                3.17458285e10, 5.11003348e7, 18972.4117, 1.0)  # fmt: skip


def key(seed: int, purpose: str, *numbers: int) -> np.uint64:
    """Return the key of an independent stream, such as that of one frame's noise in one view."""
    words = [zlib.crc32(purpose.encode()), *(int(number) % 2**32 for number in numbers)]
    return np.random.SeedSequence(seed, spawn_key=words).generate_state(1, np.uint64)[0]


@inlined
def random_bits(stream: int, index: int) -> int:
    """Return the element `index` of a SplitMix64 sequence, which may key a further stream."""
    bits = u64(stream) + u64(index) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@inlined
def uniforms(stream: int, first: int) -> Lanes:
    """Return 16 numbers of 23 bits between 0 and 1, from the element `first` of a short stream.

    It has a mixer of 32 bits, which vector units multiply quickly. Half of the key enters between
    the rounds, so that no stream is a shifted copy of another.
    """
    bits = (lane_numbers() + first) * 0x9E3779B9 + stream
    bits = (bits ^ (bits >> 16)) * 0x21F0AAAD
    bits = (bits ^ (bits >> 15) ^ (stream >> u64(32))) * 0x735A2D97
    return fma(lanes(bits >> 9, f32), 2.0**-23, 2.0**-24)


@inlined
def normal_quantile(u: Lanes) -> Lanes:
    """Return the inverse of the standard normal distribution function, for `u` of 23 bits.

    The quotient is a minimax fit, which errs no more than float32 rounds.
    """
    root = sqrt(u * (f32(1) - u))
    return polynomial(root, _NUMERATOR) * (u - f32(0.5)) / polynomial(root, _DENOMINATOR)


@kernel
def keyed_draws(stream: int, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a uniform and a standard normal number for each of the 1D int64 `indices`."""
    uniform, normal = np.empty(len(indices), f32), np.empty(len(indices), f32)
    for i in range(len(indices)):
        bits = random_bits(stream, indices[i])
        uniform[i] = fma(np.int32(bits >> u64(41)), 2.0**-23, 2.0**-24)
        normal[i] = normal_quantile(fma(np.int32(bits & u64(0x7FFFFF)), 2.0**-23, 2.0**-24))
    return uniform, normal
