"""The entries of eight features at once, turned so that each column fills a register.

An entry's move is a long chain of steps that each wait for the last. Side by side, eight take
hardly longer than one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from eddyline.base.lanes import LanesType, muladd, shuffled

#: The features in a block, as a number and as the `Width` of a column.
BLOCK = 8
COLUMN = (0,) * BLOCK
#: A column of weights for each of the table's lanes, in a tuple.
Block = Any

_COLUMN = LanesType(types.float32, BLOCK)
_PLACES = types.UniTuple(types.uint32, BLOCK)
#: Entries are turned in squares of this side, two to a register, as processors can shuffle them.
_SIDE = 4


@intrinsic
def places_from(typing: Any, places: Any, first: Any, step: Any) -> Any:
    """`places[first::step][:BLOCK]`, as a tuple. With a step of 0 they are all the same."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, stride = arguments
        address = builder.gep(context.make_array(places)(context, builder, array).data, [start])
        found = []
        for _ in range(BLOCK):
            found.append(builder.load(address))
            address = builder.gep(address, [stride])
        return context.make_tuple(builder, _PLACES, found)

    return _PLACES(places, types.intp, types.intp), emit


@intrinsic
def are_distinct(typing: Any, places: Any) -> Any:
    """Of a block's places, as `Lanes`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (own,) = arguments
        clashes = ir.IntType(BLOCK)(0)
        for turn in range(1, BLOCK // 2 + 1):
            others = shuffled(builder, own, own, range(turn, turn + BLOCK))
            equal = builder.bitcast(builder.icmp_unsigned("==", own, others), clashes.type)
            clashes = builder.or_(clashes, equal)
        return builder.icmp_unsigned("==", clashes, clashes.type(0))

    return types.boolean(places), emit


@intrinsic
def gather(typing: Any, entries: Any, places: Any, lanes: Any) -> Any:
    """The block of weights in the rows of `entries` at `places`, and the column after them."""
    block = types.UniTuple(_COLUMN, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        columns = []
        for strip in _strips(context, builder, entries, arguments, lanes.count + 1):
            rows = [builder.load(address, align=4) for address in strip]
            width = rows[0].type.count
            halves = [at % width + half * width for half in range(2) for at in range(_SIDE)]
            pairs = [shuffled(builder, rows[at], rows[at + _SIDE], halves) for at in range(_SIDE)]
            columns += _turned(builder, pairs)[:width]
        weights = context.make_tuple(builder, block, columns[:-1])
        return context.make_tuple(builder, signature.return_type, [weights, columns[-1]])

    return types.Tuple([block, _COLUMN])(entries, _PLACES, lanes), emit


@intrinsic
def scatter(typing: Any, entries: Any, places: Any, block: Any, last: Any) -> Any:
    """The inverse of `gather`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns = [*_items(builder, arguments[2]), *[arguments[3]] * _SIDE]
        for strip in _strips(context, builder, entries, arguments, block.count + 1):
            pairs = _turned(builder, columns[:_SIDE])
            del columns[:_SIDE]
            for row, address in enumerate(strip):
                half, at = divmod(row, _SIDE)
                own = range(half * _SIDE, half * _SIDE + address.type.pointee.count)
                builder.store(shuffled(builder, pairs[at], pairs[at], own), address, align=4)

    return types.none(entries, _PLACES, block, last), emit


@intrinsic
def add_outer(typing: Any, block: Any, by_lane: Any, by_feature: Any) -> Any:
    """`block[lane][feature] + by_lane[lane] * by_feature[feature]`"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = [
            muladd(builder, factor, arguments[2], column)
            for column, factor in _with_factors(builder, *arguments[:2])
        ]
        return context.make_tuple(builder, block, sums)

    return block(block, by_lane, by_feature), emit


@intrinsic
def inner(typing: Any, block: Any, by_lane: Any) -> Any:
    """For each feature, the sum of its weights times `by_lane`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = context.get_constant_null(_COLUMN)
        for column, factor in _with_factors(builder, *arguments):
            sums = muladd(builder, factor, column, sums)
        return sums

    return _COLUMN(block, by_lane), emit


def _strips(context: Any, builder: Any, kind: Any, arguments: Any, width: int) -> list[list[Any]]:
    """For each `_SIDE` columns of the entries, their address at each place."""
    entries, places, *_ = arguments
    data = context.make_array(kind)(context, builder, entries).data
    size = ir.IntType(64)
    starts = [builder.mul(builder.zext(at, size), size(width)) for at in _items(builder, places)]
    rows = [builder.gep(data, [start]) for start in starts]
    strips = []
    for first in range(0, width, _SIDE):
        pointer = ir.VectorType(ir.FloatType(), min(width - first, _SIDE)).as_pointer()
        strips.append([builder.bitcast(builder.gep(row, [size(first)]), pointer) for row in rows])
    return strips


def _turned(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose the two squares that four vectors hold."""
    singly = ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
    in_pairs = ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])
    woven = [
        shuffled(builder, vectors[at], vectors[at + 1], picks) for at in (0, 2) for picks in singly
    ]
    return [
        shuffled(builder, woven[at], woven[at + 2], picks) for at in (0, 1) for picks in in_pairs
    ]


def _items(builder: Any, values: Any) -> list[Any]:
    return [builder.extract_value(values, index) for index in range(values.type.count)]


def _with_factors(builder: Any, block: Any, by_lane: Any) -> list[tuple[Any, Any]]:
    return [
        (column, shuffled(builder, by_lane, by_lane, [lane] * BLOCK))
        for lane, column in enumerate(_items(builder, block))
    ]
