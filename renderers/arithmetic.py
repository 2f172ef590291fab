"""The arithmetic of the renderer's kernels.

Kernels never use `fastmath`. Each voxel goes through the same float32 operations whether it falls
in a vector lane or in a loop's remainder, so its value cannot depend on the block around it.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from embryosim.agents.support.kernels import inlined

f32: Any = np.float32
u64: Any = np.uint64
"""Indexing with it spares the test for a negative index, which stops loops from vectorising."""


@intrinsic
def _fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float32(types.float32, types.float32, types.float32), build


@intrinsic
def _lowest_bit(context: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(*arguments, context.get_constant(types.boolean, False))

    return types.int64(types.uint64), build


lowest_bit: Any = _lowest_bit
"""The place of the lowest bit that is set."""
fma: Any = _fma
"""a × b + c in float32, rounded once."""


@inlined
def between(low: float, high: float, weight: float) -> float:
    """Interpolate float32 values."""
    return fma(high - low, weight, low)


@inlined
def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Evaluate by Horner's rule, highest power first."""
    value = f32(coefficients[0])
    for coefficient in coefficients[1:]:
        value = fma(value, x, f32(coefficient))
    return value


@inlined
def log(x: float) -> float:
    """Return the logarithm of a positive float32, in a form that vectorises."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)  # from √½ to √2
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    series = polynomial(s * s, (2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0))
    return fma(f32(exponent), f32(0.6931471805599453), s * series)
