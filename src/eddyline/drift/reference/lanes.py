"""Eight numbers at once, for kernels: a row of a histogram's cells, in SIMD registers.

Lanes take `+`, `-`, `*` and `/`, with one another or with a number. A comparison gives 1 or 0 in
each lane. They are LLVM's vectors, which compile for any processor.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 8
#: A value that only kernels hold.
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_PLACES = ir.VectorType(ir.IntType(32), LANES)

_MANTISSA_BITS = 52
_ROOT_OF_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
#: So many terms of the series for a logarithm reach a double's precision.
_LOG_TERMS = 10


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _spread(context: Any, builder: ir.IRBuilder, value: ir.Value, kind: Any) -> ir.Value:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _PLACES(None))


def _define(function: Any, emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> None:
    """Give a function of two numbers its meaning for lanes."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        sides = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *side) for side in sides))

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            return _LANES(*kinds) if _LANES in kinds else None

    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(lower)


def _comparison(sign: str) -> Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]:
    return lambda builder, *sides: builder.uitofp(builder.fcmp_ordered(sign, *sides), _VECTOR)


def _greater(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", right, left), right, left)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.iadd, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.gt, _comparison(">"))
_define(operator.ge, _comparison(">="))
_define(max, _greater)


def _address(context: Any, builder: ir.IRBuilder, kind: Any, array: ir.Value, start: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(first, vector.as_pointer())


@intrinsic
def spread(typing, number):  # type: ignore[no-untyped-def]
    """One number in every lane."""
    return _LANES(number), lambda context, builder, _, held: _spread(
        context, builder, *held, number
    )


@intrinsic
def load(typing, array, start):  # type: ignore[no-untyped-def]
    """The floats of a contiguous array, from `start` on."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        held = builder.load(_address(context, builder, array, *arguments), align=1)
        return held if array.dtype == types.float64 else builder.fpext(held, _VECTOR)

    return _LANES(array, types.intp), emit


@intrinsic
def store(typing, array, start, lanes):  # type: ignore[no-untyped-def]
    """The inverse of `load`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        *place, held = arguments
        if array.dtype == types.float32:
            held = builder.fptrunc(held, ir.VectorType(ir.FloatType(), LANES))
        builder.store(held, _address(context, builder, array, *place), align=1)

    return types.void(array, types.intp, lanes), emit


def _reduction(join: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        (held,) = arguments
        for step in (4, 2, 1):
            partners = _PLACES([lane ^ step for lane in range(LANES)])
            held = join(builder, held, builder.shuffle_vector(held, held, partners))
        return builder.extract_element(held, ir.IntType(32)(0))

    return intrinsic(lambda typing, lanes: (types.float64(lanes), emit))


sum_of = _reduction(ir.IRBuilder.fadd)
max_of = _reduction(_greater)


@intrinsic
def log(typing, positive):  # type: ignore[no-untyped-def]
    """The natural logarithm of a number or of lanes. Of zero or NaN, it is some finite number.

    With x = 2^e m, where m lies from √½ to √2, it is e ln 2 + 2 artanh((m - 1) / (m + 1)).
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        (x,) = arguments
        real = x.type
        whole = ir.VectorType(ir.IntType(64), LANES) if positive == _LANES else ir.IntType(64)
        fused = ("contract",)
        bits = builder.bitcast(x, whole)
        exponent = builder.ashr(builder.sub(bits, whole(_ROOT_OF_HALF)), whole(_MANTISSA_BITS))
        m = builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(_MANTISSA_BITS))), real)
        ratio = builder.fdiv(builder.fsub(m, real(1.0)), builder.fadd(m, real(1.0)))
        square = builder.fmul(ratio, ratio)
        series = real(2 / (2 * _LOG_TERMS - 1))
        for power in range(2 * _LOG_TERMS - 3, 0, -2):
            series = builder.fadd(
                builder.fmul(series, square, flags=fused), real(2 / power), flags=fused
            )
        octaves = builder.fmul(builder.sitofp(exponent, real), real(math.log(2)))
        return builder.fadd(octaves, builder.fmul(series, ratio))

    kind = _LANES if positive == _LANES else types.float64
    return kind(kind), emit
