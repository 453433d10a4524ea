"""Text, many bytes at a time: what kernels need of LLVM to work without a branch for each byte.

A *word* is eight bytes as one integer, the first of them lowest. A *mask* has a bit for each of 64
bytes. Whatever lies beyond the end of an array reads as zero.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from eddyline.base.jit import inline

Bytes = NDArray[np.uint8]
#: Where each of Arrow's strings begins, and where the last ends.
Offsets = NDArray[np.int32]
Words = NDArray[np.uint64]

WORD_BYTES = 8
MASK_BYTES = 64
#: `copy_bytes` moves this many.
COPY_BYTES = 16

#: Times a byte, this is a word of that byte.
EACH_BYTE = np.uint64(0x0101010101010101)
TOP_BITS = np.uint64(0x80) * EACH_BYTE


@inline
def first_words(offsets: Offsets, data: Bytes, words: Words) -> None:
    """The word at the start of each string. A later loop over these can be vectorised."""
    for row in range(len(words)):
        words[row] = word_at(data, offsets[row])


@intrinsic
def word_at(typing: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _load(context, builder, data, arguments, WORD_BYTES)
        return builder.bitcast(vector, ir.IntType(64))

    return types.uint64(data, types.int64), emit


@intrinsic
def matches(typing: Any, data: Any, at: Any, byte: Any) -> Any:
    """The mask of the bytes from `at` that equal `byte`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _load(context, builder, data, arguments[:2], MASK_BYTES)
        first = builder.insert_element(vector.type(None), arguments[2], ir.IntType(32)(0))
        all_first = ir.VectorType(ir.IntType(32), MASK_BYTES)(None)
        equal = builder.icmp_unsigned("==", vector, builder.shuffle_vector(first, first, all_first))
        return builder.bitcast(equal, ir.IntType(MASK_BYTES))

    return types.uint64(data, types.int64, types.uint8), emit


@intrinsic
def copy_bytes(typing: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """The target must have room for all `COPY_BYTES`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _load(context, builder, source, arguments[:2], COPY_BYTES)
        first = context.make_array(target)(context, builder, arguments[2]).data
        place = builder.bitcast(builder.gep(first, [arguments[3]]), vector.type.as_pointer())
        builder.store(vector, place, align=1)

    return types.void(source, types.int64, target, types.int64), emit


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set; 64 if none is."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


def _load(context: Any, builder: Any, kind: Any, place: Any, count: int) -> Any:
    """A vector of `count` bytes at a `place`: an array and an index."""
    array = context.make_array(kind)(context, builder, place[0])
    vector = ir.VectorType(ir.IntType(8), count)
    first = builder.gep(array.data, [place[1]])
    left = builder.sub(array.nitems, place[1])
    with builder.goto_entry_block():
        loaded = builder.alloca(vector)
        last_bytes = builder.alloca(vector)
    fits = builder.icmp_signed(">=", left, left.type(count))
    with builder.if_else(fits, likely=True) as (inside, at_end):
        with inside:
            builder.store(builder.load(builder.bitcast(first, loaded.type), align=1), loaded)
        with at_end:
            builder.store(vector(None), last_bytes)
            size = builder.select(cgutils.is_neg_int(builder, left), left.type(0), left)
            cgutils.raw_memcpy(builder, last_bytes, first, size, 1)
            builder.store(builder.load(last_bytes), loaded)
    return builder.load(loaded)
