"""A fast path for well-formed delimited text (Langdale and Lemire's method for JSON, 2019).

It looks at 64 bytes at a time, and copies only the columns in use. It gives what Arrow's parser
would, and leaves to it any block with a ragged row, an empty line or a quote out of place.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from eddyline.base.jit import Index, inline, jit

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'
#: A mask has a bit for each of this many bytes.
_MASK_BYTES = 64
#: Cells are copied this many bytes at a time, whatever lies beyond their ends.
_COPY_BYTES = 16
_MALFORMED = -1
_U = np.uint64
_ONE = _U(1)
_LAST_BIT = _U(_MASK_BYTES - 1)


def is_well_quoted(text: bytes, delimiter: str) -> bool:
    """Whether each quote in these whole lines opens a cell, closes one, or is doubled in one."""
    return _find_ends(_padded(text), ord(delimiter), np.empty(0, np.int32), 0) != _MALFORMED


def split_cells(
    text: bytes, delimiter: str, width: int, places: list[int]
) -> list[pa.StringArray] | None:
    """The columns at these places, or None unless the text is well formed.

    >>> [cells.to_pylist() for cells in split_cells(b'1,"a,""b"" "\\r\\n2,\\n', ",", 2, [1])]
    [['a,"b" ', '']]
    """
    data = _padded(text)
    ends = np.empty(len(data), np.int32)
    rows: int = _find_ends(data, ord(delimiter), ends, width)
    if rows == _MALFORMED:
        return None
    offsets = np.empty((len(places), rows + 1), np.int32)
    copies = np.empty(len(data), np.uint8)
    columns = []
    for place, own in zip(places, offsets, strict=True):
        _copy_column(data, ends, width, place, own, copies)
        buffers = pa.py_buffer(own), pa.py_buffer(copies[: own[-1]])
        columns.append(pa.StringArray.from_buffers(rows, *buffers))
        copies = copies[own[-1] :]
    return columns


def _padded(text: bytes) -> Bytes:
    return np.frombuffer(text + bytes(_MASK_BYTES), np.uint8)


@jit(_nrt=False)
def _find_ends(data: Bytes, delimiter: int, ends: Offsets, width: int) -> int:
    """Note where each cell ends, after a first entry of -1, and count the rows.

    With a `width` of 0, only check the quotes.
    """
    # Of the bytes before these 64: whether the last was inside quotes, and what it was.
    was_inside = was_closing = was_return = _U(0)
    was_end = _ONE
    cells = rows = 0
    for start in range(0, len(data) - _MASK_BYTES, _MASK_BYTES):
        quotes = _matches(data, start, _QUOTE)
        inside = _running_parity(quotes) ^ (_U(0) - was_inside)
        opening = quotes & inside
        closing = quotes & ~inside
        line_ends = _matches(data, start, _LINE_FEED) & ~inside
        returns = _matches(data, start, _RETURN) & ~inside
        cell_ends = (_matches(data, start, delimiter) & ~inside) | line_ends

        after_closing = closing << _ONE | was_closing
        opens_midway = opening & ~(cell_ends << _ONE | was_end | after_closing)
        closes_midway = after_closing & ~(cell_ends | returns | opening)
        lone_return = (returns << _ONE | was_return) & ~line_ends
        if opens_midway | closes_midway | lone_return:
            return _MALFORMED
        was_inside = inside >> _LAST_BIT
        was_closing = closing >> _LAST_BIT
        was_return = returns >> _LAST_BIT
        was_end = cell_ends >> _LAST_BIT

        rows += _count_bits(line_ends)
        while width and cell_ends:
            cells += 1
            ends[_U(cells)] = start + np.int64(trailing_zeros(cell_ends))
            cell_ends &= cell_ends - _ONE
    if was_inside or cells != rows * width:
        return _MALFORMED
    if width:
        ends[0] = -1
        for row in range(1, rows + 1):
            if data[_U(ends[_U(row * width)])] != _LINE_FEED:
                return _MALFORMED
    return rows


@jit(_nrt=False)
def _copy_column(
    data: Bytes, ends: Offsets, width: int, place: int, offsets: Offsets, copies: Bytes
) -> None:
    size: Index = 0
    offsets[0] = 0
    for row in range(len(offsets) - 1):
        cell = row * width + place
        start = np.int64(ends[_U(cell)]) + 1
        stop = np.int64(ends[_U(cell + 1)])
        if place == width - 1 and data[_U(stop - 1)] == _RETURN:
            stop -= 1
        if data[_U(start)] == _QUOTE:
            size = _copy_quoted(data, start + 1, stop - 1, copies, size)
        else:
            _copy_bytes(data, start, copies, size)
            for done in range(_COPY_BYTES, stop - start, _COPY_BYTES):
                _copy_bytes(data, start + done, copies, size + done)
            size += stop - start
        offsets[_U(row + 1)] = size


@inline
def _copy_quoted(data: Bytes, start: Index, stop: Index, copies: Bytes, size: Index) -> Index:
    """Append what lies between a cell's quotes, with one of each doubled quote."""
    while start < stop:
        quotes = _matches(data, start, _QUOTE)
        before_quote = np.int64(trailing_zeros(quotes | _ONE << _U(_COPY_BYTES)))
        _copy_bytes(data, start, copies, size)
        is_doubled = before_quote < min(_COPY_BYTES, stop - start)
        size += before_quote + is_doubled
        start += before_quote + 2 * is_doubled
    return size


@inline
def _running_parity(bits: np.uint64) -> np.uint64:
    """Each bit, exclusive-or all of those below it."""
    for shift in (1, 2, 4, 8, 16, 32):
        bits ^= bits << _U(shift)
    return bits


def _bytes_at(context: Any, builder: Any, kind: Any, place: Any, count: int) -> Any:
    """A pointer to a vector of `count` bytes at a `place`: an array and an index."""
    array, at = place
    start = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(ir.IntType(8), count)
    return builder.bitcast(builder.gep(start, [at]), vector.as_pointer())


@intrinsic
def _matches(typing: Any, data: Any, at: Any, byte: Any) -> Any:
    """The mask of those of the 64 bytes from `at` that equal `byte`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _bytes_at(context, builder, data, arguments[:2], _MASK_BYTES)
        vector = builder.load(place, align=1)
        first = builder.insert_element(vector.type(None), arguments[2], ir.IntType(32)(0))
        all_first = ir.VectorType(ir.IntType(32), _MASK_BYTES)(None)
        equal = builder.icmp_unsigned("==", vector, builder.shuffle_vector(first, first, all_first))
        return builder.bitcast(equal, ir.IntType(_MASK_BYTES))

    return types.uint64(data, types.int64, types.uint8), emit


@intrinsic
def _copy_bytes(typing: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        origin = _bytes_at(context, builder, source, arguments[:2], _COPY_BYTES)
        destination = _bytes_at(context, builder, target, arguments[2:], _COPY_BYTES)
        builder.store(builder.load(origin, align=1), destination, align=1)

    return types.void(source, types.int64, target, types.int64), emit


@intrinsic
def _count_bits(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit
