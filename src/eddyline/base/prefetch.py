"""Asking for memory ahead of its use, for kernels whose tables outgrow the processor's cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from eddyline.base.lanes import address_of


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Have `array[index]` brought into the cache meanwhile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, array, arguments[0], arguments[1], types.uint8)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        for_reading, nearest_cache, of_data = word(0), word(3), word(1)
        builder.call(function, [address, for_reading, nearest_cache, of_data])

    return types.none(array, types.intp), emit
