"""The innermost loop of a search: a few queries against a panel of points, held in registers.

Both distances are two terms of one row each, less twice an *overlap* of the two rows:

    Σ (q - p)²  =  Σ q² + Σ p² - 2 Σ q·p
    Σ |q - p|   =  Σ q  + Σ p  - 2 Σ min(q, p)

So Manhattan distance is a matrix product with `min` in place of `×`, and one blocked kernel serves
every metric. It is written in LLVM's vector types, which compile to any processor's SIMD registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

# The tile's shape is compiled into cached kernels, so it must follow the features that Numba files
# them under. Those are none at all, and not the host's, under NUMBA_CPU_NAME=generic.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_AVX512 = "+avx512f" in _FEATURES
#: A tile's sums take 24 of AVX-512's 32 registers, or 10 of AVX2's 16. A spill halves the speed.
ROWS, PANEL = (6, 64) if _AVX512 else (5, 16)

#: Values in a cache line, and how many values ahead of the sums a panel is fetched.
LINE, _AHEAD = 16, 512

_VECTOR = ir.VectorType(ir.FloatType(), PANEL)


def _tile(accumulate: Any) -> Any:
    """An intrinsic `tile(panel, queries, rows, limits, scores, passed)`.

    `panel` holds a point in each of its `PANEL` columns, with the points' own terms in its last
    row. For each `i` below `ROWS`, `scores[i]` becomes the overlap of `queries[rows[i]]` with each
    point less that point's term, and `passed[i]` has a bit for each score above the query's limit.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        panel, queries, rows, limits, scores, passed = (
            context.make_array(kind)(context, builder, argument)
            for kind, argument in zip(signature.args, arguments, strict=True)
        )

        def at(start: ir.Value, index: Any) -> ir.Value:
            return builder.gep(start, [cgutils.intp_t(index) if type(index) is int else index])

        def vectors(array: Any) -> ir.Value:
            return builder.bitcast(array.data, _VECTOR.as_pointer())

        def spread(number: ir.Value) -> ir.Value:
            first = builder.insert_element(_VECTOR(None), builder.load(number), cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, PANEL)(None))

        stride = builder.extract_value(queries.shape, 1)
        width = builder.sub(stride, cgutils.intp_t(1))
        chosen = [builder.load(at(rows.data, i)) for i in range(ROWS)]
        starts = [at(queries.data, builder.mul(row, stride)) for row in chosen]
        terms = builder.load(at(vectors(panel), width), align=4)
        sums = [cgutils.alloca_once_value(builder, builder.fneg(terms)) for _ in chosen]
        with cgutils.for_range(builder, width) as column:
            points = builder.load(at(vectors(panel), column.index), align=4)
            offset = builder.mul(column.index, cgutils.intp_t(PANEL))
            for lane in range(0, PANEL, LINE):
                _emit_prefetch(builder, at(at(panel.data, _AHEAD + lane), offset))
            for start, total in zip(starts, sums, strict=True):
                query = spread(at(start, column.index))
                builder.store(accumulate(builder, builder.load(total), query, points), total)
        for i, (row, total) in enumerate(zip(chosen, sums, strict=True)):
            score = builder.load(total)
            above = builder.fcmp_ordered(">", score, spread(at(limits.data, row)))
            bits = builder.zext(builder.bitcast(above, ir.IntType(PANEL)), ir.IntType(64))
            builder.store(score, at(vectors(scores), i), align=4)
            builder.store(bits, at(passed.data, i))

    def tile(typing, panel, queries, rows, limits, scores, passed):  # type: ignore[no-untyped-def]
        return types.void(panel, queries, rows, limits, scores, passed), emit

    return intrinsic(tile)


@_tile
def product_tile(builder: ir.IRBuilder, total: ir.Value, query: ir.Value, points: ir.Value) -> Any:
    fused = ("contract",)
    return builder.fadd(total, builder.fmul(query, points, flags=fused), flags=fused)


@_tile
def minimum_tile(builder: ir.IRBuilder, total: ir.Value, query: ir.Value, points: ir.Value) -> Any:
    lower = builder.fcmp_ordered("<", query, points)
    return builder.fadd(total, builder.select(lower, query, points))


@intrinsic
def prefetch(typing, row, column):  # type: ignore[no-untyped-def]
    """Start loading the cache line of `row[column]`, without waiting for it."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        start = context.make_array(row)(context, builder, arguments[0]).data
        _emit_prefetch(builder, builder.gep(start, [arguments[1]]))

    return types.void(row, column), emit


def _emit_prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    hints = map(cgutils.int32_t, (0, 3, 1))  # to read, to keep near, as data
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *hints])
