"""The arithmetic of the renderer's kernels, on float32 or on `Lanes` of them.

Kernels never use `fastmath`. Each voxel goes through the same float32 operations whichever lane it
falls in, so its value cannot depend on the block around it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from embryosim.renderers.lanes import FLOATS, LANES, LanesType, builtin, common_type

f32: Any = np.float32
u64: Any = np.uint64
"""Indexing with it spares the test for a negative index, which stops loops from vectorising."""


def _floats(*operands: Any) -> Any:
    return FLOATS if isinstance(common_type(*operands), LanesType) else types.float32


def _call(builder: Any, name: str, *operands: Any) -> Any:
    """Call one of LLVM's functions of floats."""
    kind = operands[0].type
    name = f"llvm.{name}.v{LANES}f32" if isinstance(kind, ir.VectorType) else f"llvm.{name}.f32"
    signature = ir.FunctionType(kind, [kind] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _of_one(name: str) -> Any:
    def function(typing: Any, x: Any) -> Any:
        kind = _floats(x)
        return kind(kind), lambda context, builder, signature, x: _call(builder, name, *x)

    return builtin(function)


def _choice(symbol: str) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(symbol, *given), *given)

    def function(typing: Any, a: Any, b: Any) -> Any:
        kind = _floats(a, b)
        return kind(kind, kind), build

    return builtin(function)


sqrt, floor, rint, absolute = map(_of_one, ("sqrt", "floor", "rint", "fabs"))
minimum, maximum = map(_choice, "<>")
"""Of two values. If the first is not a number, they give the second."""


@builtin
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a × b + c, rounded once."""
    kind = _floats(a, b, c)
    return kind(*[kind] * 3), lambda context, builder, _, given: _call(builder, "fma", *given)


@builtin
def between(typing: Any, low: Any, high: Any, weight: Any) -> Any:
    """Interpolate."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _call(builder, "fma", builder.fsub(given[1], given[0]), given[2], given[0])

    kind = _floats(low, high, weight)
    return kind(*[kind] * 3), build


@builtin
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """Evaluate a tuple of coefficients by Horner's rule, highest power first."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        each = zip(cgutils.unpack_tuple(builder, given[1]), coefficients, strict=True)
        value, *others = (context.cast(builder, *coefficient, x) for coefficient in each)
        for coefficient in others:
            value = _call(builder, "fma", value, given[0], coefficient)
        return value

    return x(x, coefficients), build
