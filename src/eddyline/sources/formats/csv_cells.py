"""A fast path for well-formed delimited text (Langdale and Lemire's method for JSON, 2019).

It looks at 64 bytes at a time, and copies only the columns in use. It gives what Arrow's parser
would, and leaves to it any block with a ragged row, an empty line or a quote out of place.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.byte_words import (
    COPY_BYTES,
    MASK_BYTES,
    Bytes,
    Offsets,
    Words,
    copy_bytes,
    count_bits,
    lowest_bit,
    matches,
)
from eddyline.base.jit import inline, jit

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'
#: Ends are noted this many at a time, needed or not, since a branch on each would be mispredicted.
_ENDS_AT_ONCE = 8
_MALFORMED = -1
_U = np.uint64
_ONE = _U(1)
_LAST_BIT = _U(MASK_BYTES - 1)


class _Columns(NamedTuple):
    """Arrow's buffers for some columns."""

    #: Each one's place in a row, and where its text starts in `copies`.
    places: Words
    starts: Words
    offsets: Offsets
    copies: Bytes


def is_well_quoted(text: bytes, delimiter: str) -> bool:
    """Whether each quote in these whole lines opens a cell, closes one, or is doubled in one."""
    data = np.frombuffer(text, np.uint8)
    return _find_ends(data, ord(delimiter), np.empty(0, np.int32), 0) != _MALFORMED


def split_cells(
    text: bytes, delimiter: str, width: int, places: list[int]
) -> list[pa.StringArray] | None:
    """The columns at these places, or None unless the text is well formed.

    >>> [cells.to_pylist() for cells in split_cells(b'1,"a,""b"" "\\r\\n2,\\n', ",", 2, [1])]
    [['a,"b" ', '']]
    """
    data = np.frombuffer(text, np.uint8)
    ends = np.empty(len(data) + _ENDS_AT_ONCE + 1, np.int32)
    rows: int = _find_ends(data, ord(delimiter), ends, width)
    if rows == _MALFORMED:
        return None
    columns = _Columns(
        places=np.array(places, np.uint64),
        starts=np.zeros(len(places) + 1, np.uint64),
        offsets=np.empty((len(places), rows + 1), np.int32),
        copies=np.empty(len(data) + COPY_BYTES * len(places), np.uint8),
    )
    has_quotes = _QUOTE in text
    if not _copy_cells(data, ends, width, has_quotes or _RETURN in text, columns):
        return None
    return [
        _as_strings(offsets, columns.copies[start : start + int(offsets[-1])], has_quotes)
        for start, offsets in zip(columns.starts.tolist(), columns.offsets, strict=False)
    ]


def _as_strings(offsets: Offsets, copies: Bytes, has_quotes: bool) -> pa.StringArray:
    buffers = pa.py_buffer(offsets), pa.py_buffer(copies)
    cells = pa.StringArray.from_buffers(len(offsets) - 1, *buffers)
    return pc.replace_substring(cells, '""', '"') if has_quotes and _QUOTE in copies else cells


@jit(_nrt=False)
def _find_ends(data: Bytes, delimiter: int, ends: Offsets, width: int) -> int:
    """Note where each cell ends, after a first entry of -1, and count the rows.

    With a `width` of 0, only check the quotes.
    """
    # Of the bytes before these 64: whether the last was inside quotes, and what it was.
    was_inside = was_closing = was_return = _U(0)
    was_end = _ONE
    cells = rows = 0
    for start in range(0, len(data), MASK_BYTES):
        quotes = matches(data, start, _QUOTE)
        returns = matches(data, start, _RETURN)
        line_ends = matches(data, start, _LINE_FEED)
        cell_ends = matches(data, start, delimiter) | line_ends
        if quotes | returns | was_inside | was_closing | was_return:
            inside = _running_parity(quotes) ^ (_U(0) - was_inside)
            opening = quotes & inside
            closing = quotes & ~inside
            returns &= ~inside
            line_ends &= ~inside
            cell_ends &= ~inside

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
        rows += count_bits(line_ends)
        if width:
            _note_bits(cell_ends, start, ends, _U(cells + 1))
            cells += count_bits(cell_ends)
    if width:
        ends[0] = -1
    return _MALFORMED if was_inside or cells != rows * width else rows


@inline
def _running_parity(bits: np.uint64) -> np.uint64:
    """Each bit, exclusive-or all of those below it."""
    for shift in (1, 2, 4, 8, 16, 32):
        bits ^= bits << _U(shift)
    return bits


@inline
def _note_bits(bits: np.uint64, start: int, ends: Offsets, noted: np.uint64) -> None:
    while bits:
        for _ in range(_ENDS_AT_ONCE):
            ends[noted] = start + lowest_bit(bits)
            bits &= bits - _ONE
            noted += _ONE


@jit(_nrt=False)
def _copy_cells(data: Bytes, ends: Offsets, width: int, trims: bool, columns: _Columns) -> bool:
    """Fill in the columns, unless a row is ragged. If it `trims`, cells lose quotes and returns."""
    places, starts, offsets, copies = columns
    rows = offsets.shape[1] - 1
    for row in range(rows):
        for column in range(len(places)):
            cell = _U(row * width) + places[column]
            starts[column + 1] += _U(ends[cell + _ONE] - ends[cell])
    for column in range(len(places)):
        starts[column + 1] += starts[column] + _U(COPY_BYTES)
        offsets[column, 0] = 0

    for row in range(rows):
        if data[_U(ends[_U((row + 1) * width)])] != _LINE_FEED:
            return False
        for column in range(len(places)):
            cell = _U(row * width) + places[column]
            start = ends[cell] + 1
            stop = np.int64(ends[cell + _ONE])
            if trims and start < stop:
                quoted = data[_U(start)] == _QUOTE
                stop -= quoted + (data[_U(stop - 1)] == _RETURN)
                start += quoted
            size = offsets[column, row]
            offsets[column, row + 1] = size + stop - start
            to = np.int64(starts[column]) + size
            copy_bytes(data, start, copies, to)
            while stop - start > COPY_BYTES:
                start += COPY_BYTES
                to += COPY_BYTES
                copy_bytes(data, start, copies, to)
    return True
