"""Sixteen numbers at once, as a type for kernels.

Numba vectorises only long and plain loops. The rows of a nucleus are short, and noise has rare slow
cases, so those kernels say themselves what goes side by side. LLVM maps `Lanes` onto whatever
vector registers the processor has, and every lane rounds as a single number would.

Lanes have the operators + - * / & ^ >> < <= > >= ==, and a single number beside them takes their
type. Arrays are C-contiguous, and are indexed as if they were flat.
"""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion

LANES = 16
Lanes = Any
"""For annotations."""
builtin: Any = extending.intrinsic
"""Decorates a function that, given Numba's types, returns a signature and a builder of LLVM."""


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")

    def can_convert_from(self, typing: Any, other: Any) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number) else None


@extending.register_model(LanesType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


FLOATS, INTEGERS, MASK = map(LanesType, (types.float32, types.int32, types.boolean))
_NUMBERS = ir.VectorType(ir.IntType(32), LANES)(list(range(LANES)))


def common_type(*operands: Any) -> Any:
    """Return the type of the first lanes among the operands, or else float32."""
    return next((kind for kind in operands if isinstance(kind, LanesType)), types.float32)


@extending.lower_cast(types.Number, LanesType)
def _spread(context: Any, builder: Any, given: Any, lanes: LanesType, value: Any) -> Any:
    vector = context.get_value_type(lanes)(ir.Undefined)
    value = context.cast(builder, value, given, lanes.dtype)
    vector = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _NUMBERS.type(None))


@extending.lower_cast(LanesType, LanesType)
def _convert(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    """Integers must fit int32 on their way to or from float32."""
    target = context.get_value_type(wanted)
    if wanted == FLOATS:
        return builder.sitofp(context.cast(builder, value, given, INTEGERS), target)
    if given == FLOATS:
        return context.cast(builder, builder.fptosi(value, _NUMBERS.type), INTEGERS, wanted)
    widths = given.dtype.bitwidth, wanted.dtype.bitwidth
    if widths[0] == widths[1]:
        return value
    return builder.trunc(value, target) if widths[0] > widths[1] else builder.zext(value, target)


def _define(name: str, for_floats: str, for_integers: str, *symbol: str) -> None:
    """Give lanes an operator, as one of LLVM's instructions. Comparisons have a `symbol`."""

    def typer(left: Any, right: Any) -> Any:
        kind = common_type(left, right)
        return (MASK if symbol else kind)(kind, kind) if isinstance(kind, LanesType) else None

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        instruction = for_floats if signature.args[0] == FLOATS else for_integers
        return getattr(builder, instruction)(*symbol, *operands)

    for form in (name,) if symbol else (name, f"i{name}"):
        function = getattr(operator, f"__{form}__")
        extending.type_callable(function)(lambda context: typer)
        extending.lower_builtin(function, LanesType, LanesType)(lower)


for _name in ("add", "sub", "mul"):
    _define(_name, f"f{_name}", _name)
_define("truediv", "fdiv", "")
for _name, _instruction in {"and": "and_", "xor": "xor", "rshift": "lshr"}.items():
    _define(_name, "", _instruction)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(_name, "fcmp_ordered", "icmp_signed", _symbol)


@builtin
def lanes(typing: Any, values: Any, dtype: Any) -> Any:
    """Return lanes of `dtype`, from other lanes or from one number for all."""
    kind = LanesType(dtype.instance_type)
    return kind(kind, dtype), lambda context, builder, signature, given: given[0]


@builtin
def viewed(typing: Any, values: Any, dtype: Any) -> Any:
    """Return the same bits as lanes of `dtype`."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.bitcast(given[0], context.get_value_type(signature.return_type))

    return LanesType(dtype.instance_type)(values, dtype), build


@builtin
def lane_numbers(typing: Any) -> Any:
    """Return 0 to 15, as int32."""
    return INTEGERS(), lambda *_: _NUMBERS


@builtin
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = common_type(chosen, other, FLOATS)
    return kind(MASK, kind, kind), lambda context, builder, signature, given: builder.select(*given)


@builtin
def true_lanes(typing: Any, mask: Any) -> Any:
    """Return an integer with a bit for each lane of the mask, which is 0 if none is true."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.zext(builder.bitcast(given[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(MASK), build


@builtin
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.cttz(*given, cgutils.false_bit)

    return types.int64(types.int64), build


def _lanes_of(array: Any) -> LanesType:
    if array.layout != "C":
        raise TypeError("Lanes need a C-contiguous array")
    return LanesType(array.dtype)


@contextmanager
def _place(
    context: Any, builder: Any, signature: Any, given: Any, *, within: bool, writes: bool
) -> Iterator[Any]:
    """Yield a pointer to 16 elements of an array or, to stay `within` it, to a copy of its end."""
    array = context.make_array(signature.args[0])(context, builder, given[0])
    vector = context.get_value_type(_lanes_of(signature.args[0]))
    first, left = builder.gep(array.data, [given[1]]), builder.sub(array.nitems, given[1])
    if not within:
        yield builder.bitcast(first, vector.as_pointer())
        return
    spare = builder.bitcast(cgutils.alloca_once(builder, vector), first.type)
    short = builder.icmp_signed("<", left, left.type(LANES))
    if not writes:
        with cgutils.if_unlikely(builder, short):
            builder.store(vector(None), builder.bitcast(spare, vector.as_pointer()))
            cgutils.raw_memcpy(builder, spare, first, left, array.itemsize)
    yield builder.bitcast(builder.select(short, spare, first), vector.as_pointer())
    if writes:
        with cgutils.if_unlikely(builder, short):
            cgutils.raw_memcpy(builder, first, spare, left, array.itemsize)


def _accessors(*, within: bool) -> tuple[Any, Any]:
    def read(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        with _place(context, builder, signature, given, within=within, writes=False) as place:
            return builder.load(place, align=1)

    def write(context: Any, builder: Any, signature: Any, given: Any) -> None:
        with _place(context, builder, signature, given, within=within, writes=True) as place:
            builder.store(given[2], place, align=1)

    def load(typing: Any, array: Any, at: Any) -> Any:
        return _lanes_of(array)(array, types.int64), read

    def store(typing: Any, array: Any, at: Any, values: Any) -> Any:
        return types.void(array, types.int64, _lanes_of(array)), write

    return builtin(load), builtin(store)


load, store = _accessors(within=False)
"""`load(array, at)` and `store(array, at, values)`, for an array that holds all 16 elements."""
load_within, store_within = _accessors(within=True)
"""The same for any index in the array: lanes past its end read 0, and are not stored."""


@builtin
def gather_pairs(typing: Any, array: Any, first: Any, indices: Any, at: Any) -> Any:
    """Return the 4-byte elements at `first` + each of the 16 uint32 `indices` from `at` on, and
    those that follow them."""
    kind, pairs = _lanes_of(array), ir.VectorType(ir.DoubleType(), LANES // 2)

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data = _address(context, builder, array, *given[:2])
        places = _address(context, builder, indices, *given[2:])
        # Pairs go to the two halves in turn, two by two, as processors shuffle them fastest.
        halves = [pairs(ir.Undefined), pairs(ir.Undefined)]
        for lane, number in enumerate(_NUMBERS.constant):
            index = builder.zext(builder.load(builder.gep(places, [number])), given[1].type)
            pair = builder.bitcast(builder.gep(data, [index]), pairs.element.as_pointer())
            half, slot = lane // 2 % 2, number.type(lane // 4 * 2 + lane % 2)
            halves[half] = builder.insert_element(halves[half], builder.load(pair, align=4), slot)
        halves = [builder.bitcast(half, context.get_value_type(kind)) for half in halves]
        order = [lane // 2 % 2 * LANES + lane // 4 * 4 + lane % 2 * 2 for lane in range(LANES)]
        orders = (_NUMBERS.type([place + second for place in order]) for second in (0, 1))
        both = [builder.shuffle_vector(*halves, order) for order in orders]
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(kind, 2)(array, types.int64, indices, types.int64), build


@builtin
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for an element that will soon be needed. It may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        place = builder.bitcast(_address(context, builder, array, *given), cgutils.voidptr_t)
        operands = [place, *map(cgutils.int32_t, (0, 3, 1))]  # data, to read and keep
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands
        )

    return types.void(array, types.int64), build


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])
