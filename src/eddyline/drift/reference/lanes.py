"""`Lanes` of eight doubles: a row of a histogram's cells.

Here they also get `max`, and comparisons that give 1 or 0 in each lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from eddyline.base.lanes import LanesType, address_of, converted, define, select_greater, shuffled

LANES = 8

_LANES = LanesType(types.float64, LANES)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)

_MANTISSA_BITS = 52
_ROOT_OF_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
#: So many terms of the series for a logarithm reach a double's precision.
_LOG_TERMS = 10


def _comparison(sign: str) -> Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]:
    return lambda builder, *sides: builder.uitofp(builder.fcmp_ordered(sign, *sides), sides[0].type)


define(operator.gt, _comparison(">"))
define(operator.ge, _comparison(">="))
define(max, select_greater)


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return converted(context, builder, arguments[0], number, _LANES)

    return _LANES(number), emit


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """The floats of a contiguous array, of either precision, from `start` on."""
    held = LanesType(array.dtype, LANES)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        address = address_of(context, builder, array, arguments[0], arguments[1], held)
        return builder.fpext(builder.load(address, align=4), _VECTOR)

    return _LANES(array, types.intp), emit


def _reduction(join: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        (held,) = arguments
        for step in (4, 2, 1):
            partners = (lane ^ step for lane in range(LANES))
            held = join(builder, held, shuffled(builder, held, held, partners))
        return builder.extract_element(held, ir.IntType(32)(0))

    return intrinsic(lambda typing, lanes: (types.float64(lanes), emit))


sum_of = _reduction(ir.IRBuilder.fadd)
max_of = _reduction(select_greater)


@intrinsic
def log(typing: Any, positive: Any) -> Any:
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
