"""Up to eight digits at a time, in one 64-bit word, with no branch on how many there are."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from eddyline.base.jit import Index, inline

_U = np.uint64
_ZEROS, _PAST_NINE, _TOPS = (_U(byte * 0x0101010101010101) for byte in (0x30, 0x76, 0x80))


@inline
def leading_digits(data: NDArray[np.uint8], at: Index, most: Index) -> tuple[Index, Index]:
    """How many digits begin at `at`, up to `most`, and their number. It reads eight bytes."""
    word = _word_at(data, np.int64(at)) ^ _ZEROS
    count = min(_trailing_zeros(((word + _PAST_NINE) | word) & _TOPS) >> _U(3), _U(most))
    unused = _U(32) - _U(4) * count  # shifted twice, since a shift by 64 is undefined
    word = word << unused << unused
    word = (word * _U(10 << 8 | 1)) >> _U(8) & _U(0x00FF00FF00FF00FF)
    word = (word * _U(100 << 16 | 1)) >> _U(16) & _U(0x0000FFFF0000FFFF)
    return np.int64(count), np.int64((word * _U(10_000 << 32 | 1)) >> _U(32))


@intrinsic
def _word_at(typing: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(data)(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(place, align=1)

    return types.uint64(data, types.int64), emit


@intrinsic
def _trailing_zeros(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), emit
