"""Finding a hash among sorted ones, for kernels."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from eddyline.base.jit import Index, inline
from eddyline.base.lanes import shuffled
from eddyline.drift.profiles.keys import Keys

#: So many keys are compared at once, in vector registers.
AT_ONCE = 16


@intrinsic
def count_below(typing: Any, keys: Any, start: Any, key: Any) -> Any:
    """How many of the `AT_ONCE` keys from `start` on are less than `key`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        array, first, bound = arguments
        vector = ir.VectorType(bound.type, AT_ONCE)
        address = builder.gep(context.make_array(keys)(context, builder, array).data, [first])
        held = builder.load(builder.bitcast(address, vector.as_pointer()), align=8)
        lone = builder.insert_element(vector(None), bound, ir.IntType(32)(0))
        is_below = builder.icmp_unsigned("<", held, shuffled(builder, lone, lone, [0] * AT_ONCE))
        count = builder.ctpop(builder.bitcast(is_below, ir.IntType(AT_ONCE)))
        return builder.zext(count, first.type)

    return types.intp(keys, types.intp, types.uint64), emit


@inline
def place_among(hashes: Keys, key: np.uint64) -> int:
    """Where a hash is among sorted ones, or -1.

    They are spread evenly, so interpolating twice nearly always comes within a few places of it.
    """
    count = len(hashes)
    last = count - 2 * AT_ONCE
    place = 0
    if last >= 0:
        height: Index = np.int64(key >> np.uint64(33))
        guess = height * count >> 31
        guess += (height - np.int64(hashes[np.uint64(guess)] >> np.uint64(33))) * count >> 31
        first = min(max(guess - AT_ONCE, 0), last)
        while first and hashes[np.uint64(first)] > key:
            first = max(first - AT_ONCE, 0)
        while first < last and hashes[np.uint64(first + 2 * AT_ONCE)] <= key:
            first = min(first + AT_ONCE, last)
        place = first + count_below(hashes, first, key) + count_below(hashes, first + AT_ONCE, key)
    else:
        for index in range(count):
            place += hashes[index] < key
    return place if place < count and hashes[np.uint64(place)] == key else -1
