"""Finding a key among the slots of one set, with one vector comparison."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

#: The slots in a set. Their keys fill one cache line.
WAYS = 16


@intrinsic
def way_of(typing: Any, keys: Any, first: Any, key: Any) -> Any:
    """The first `way` for which `keys[first + way] == key`, or `WAYS` if there is none."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, wanted = arguments
        vector, mask = ir.VectorType(ir.IntType(32), WAYS), ir.IntType(WAYS)
        data = context.make_array(keys)(context, builder, array).data
        held = builder.load(
            builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), align=4
        )
        lone = builder.insert_element(vector(ir.Undefined), wanted, ir.IntType(32)(0))
        equal = builder.icmp_unsigned("==", held, builder.shuffle_vector(lone, lone, vector(None)))
        way = builder.cttz(builder.bitcast(equal, mask), ir.IntType(1)(0))
        return builder.zext(way, ir.IntType(64))

    return types.uint64(keys, types.uint64, types.uint32), emit
