"""A few floats that a kernel keeps in one register, and computes on at once.

`Lanes` have the operators `+ - * /`, with one another and with numbers, and `len` and indexing.
Their number is known to the compiler, which turns each operation into the processor's own vector
instructions. They exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any
#: How Python tells a kernel the number of lanes: by a tuple's length, which is part of its type.
Width = tuple[int, ...]

_LANE = ir.IntType(32)
#: Beyond this, an exponential would not be a normal 32-bit number.
_LARGEST_POWER = 87.0
#: Adding this rounds a float32 to a whole number, and leaves that in its lowest bits.
_ROUNDER = 1.5 * 2**23
_MANTISSA_BITS = 23


class LanesType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


@intrinsic
def load(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """As many numbers as `like` has, from `array[index]` on. Of a matrix, from that row's start."""
    result = LanesType(array.dtype, like.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_of(context, builder, array, arguments[0], arguments[1], result)
        return builder.load(address, align=4)

    return result(array, types.intp, like), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`."""
    held = LanesType(array.dtype, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, array, arguments[0], arguments[1], held)
        builder.store(converted(context, builder, arguments[2], lanes, held), address, align=4)

    return types.none(array, types.intp, lanes), emit


@intrinsic
def filled(typing: Any, like: Any, number: Any) -> Any:
    """As many 32-bit lanes as `like` has, each of them `number`."""
    result = LanesType(types.float32, like.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return converted(context, builder, arguments[1], number, result)

    return result(like, number), emit


@intrinsic
def precise(typing: Any, lanes: Any) -> Any:
    """The same numbers, in double precision."""
    result = LanesType(types.float64, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return converted(context, builder, arguments[0], lanes, result)

    return result(lanes), emit


@intrinsic
def with_lane(typing: Any, lanes: Any, lane: Any, number: Any) -> Any:
    """The lanes, with one of them replaced."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_element(arguments[0], arguments[2], arguments[1])

    return lanes(lanes, types.intp, lanes.dtype), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum, from the first lane to the last."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        found = builder.extract_element(arguments[0], _LANE(0))
        for lane in range(1, lanes.count):
            found = builder.fadd(found, builder.extract_element(arguments[0], _LANE(lane)))
        return found

    return lanes.dtype(lanes), emit


@intrinsic
def exp(typing: Any, lanes: Any) -> Any:
    """Of 32-bit lanes, about as closely as their own rounding allows, up to `_LARGEST_POWER`.

    exp(x) = 2ⁿ exp(r), where r is so small that a short series will do. One lane gains little by
    that, and gets the C library's answer.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if lanes.count == 1:
            return _call(builder, "exp", *arguments)
        vector = arguments[0].type
        integers = ir.VectorType(_LANE, lanes.count)
        power = select_greater(builder, arguments[0], vector(-_LARGEST_POWER))
        power = select_lesser(builder, power, vector(_LARGEST_POWER))
        rounded = muladd(builder, power, 1 / math.log(2), _ROUNDER)
        twos = builder.fsub(rounded, vector(_ROUNDER))
        power = muladd(builder, twos, -math.log(2), power)
        # Estrin's scheme sums the series in pairs, so that each step needn't wait for the last.
        terms: list[Any] = [1 / math.factorial(degree) for degree in range(8)]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=True)
            terms = [muladd(builder, power, odd, even) for even, odd in pairs]
            power = builder.fmul(power, power)
        exponent = builder.shl(builder.bitcast(rounded, integers), integers(_MANTISSA_BITS))
        return builder.bitcast(builder.add(builder.bitcast(terms[0], integers), exponent), vector)

    return lanes(lanes), emit


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", *arguments)

    return lanes(lanes), emit


def lesser(first: Any, second: Any) -> Lanes:
    """`min`, lane by lane."""


def greater(first: Any, second: Any) -> Lanes:
    """`max`, lane by lane."""


def muladd(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    """For intrinsics: `first * second + addend`, in one instruction where there is one."""
    others = (first.type(term) if type(term) is float else term for term in (second, addend))
    return _call(builder, "fmuladd", first, *others)


def shuffled(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    """For intrinsics: these lanes of two vectors laid end to end."""
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.VectorType(_LANE, len(picks))(picks))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    vector = vectors[0].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    shape = ir.FunctionType(vector, [vector] * len(vectors))
    function = builder.module.globals.get(name) or ir.Function(builder.module, shape, name)
    return builder.call(function, vectors)


def select_lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def select_greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def address_of(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    for axis in range(1, kind.ndim):
        index = builder.mul(index, builder.extract_value(array.shape, axis))
    first = builder.gep(array.data, [index])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def converted(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    """A number, or lanes of any precision, as lanes of the `wanted` type."""
    vector = context.get_value_type(wanted)
    if given == wanted:
        return value
    if isinstance(given, LanesType):
        resize = builder.fpext if wanted.dtype == types.float64 else builder.fptrunc
        return resize(value, vector)
    number = context.cast(builder, value, given, wanted.dtype)
    lone = builder.insert_element(vector(ir.Undefined), number, _LANE(0))
    return shuffled(builder, lone, lone, [0] * wanted.count)


def define(function: Any, operate: Callable[..., Any]) -> None:
    """Give lanes a function of two. A number takes their precision, and lanes the wider one."""

    def typer(first: Any, second: Any) -> Any:
        lanes = [side for side in (first, second) if isinstance(side, LanesType)]
        return max(lanes, key=lambda side: side.dtype.bitwidth, default=None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sides = zip(arguments, signature.args, strict=True)
        result = signature.return_type
        return operate(builder, *(converted(context, builder, *side, result) for side in sides))

    type_callable(function)(lambda context: typer)
    lower_builtin(function, LanesType, types.Any)(emit)
    lower_builtin(function, types.Number, LanesType)(emit)


for _function, _operate in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.isub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.imul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    lesser: select_lesser,
    greater: select_greater,
}.items():
    define(_function, _operate)


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda lanes: types.intp if isinstance(lanes, LanesType) else None


@lower_builtin(len, LanesType)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_constant(types.intp, signature.args[0].count)


@type_callable(operator.getitem)
def _type_item(context: Any) -> Any:
    return lambda lanes, lane: lanes.dtype if isinstance(lanes, LanesType) else None


@lower_builtin(operator.getitem, LanesType, types.Integer)
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)
