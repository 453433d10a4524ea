"""A fast path for well-formed delimited text (Langdale and Lemire's method for JSON, 2019).

It looks at 64 bytes at a time, and copies only the columns in use. It gives what Arrow's parser
would, and leaves to it any block with a ragged row, an empty line or a quote out of place.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.byte_words import (
    COPY_BYTES,
    MASK_BYTES,
    Bytes,
    Offsets,
    copy_bytes,
    count_bits,
    lowest_bit,
    matches,
)
from eddyline.base.jit import inline, jit
from eddyline.base.text_search import count_in

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'
#: Ends are noted this many at a time, needed or not, since a branch on each would be mispredicted.
_ENDS_AT_ONCE = 8
_MALFORMED = -1
_U = np.uint64
_ONE = _U(1)
_LAST_BIT = _U(MASK_BYTES - 1)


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
    most_cells = min(count_in(text, b"\n") * width, len(data))
    ends = np.empty(1 + most_cells + MASK_BYTES, np.int32)
    rows: int = _find_ends(data, ord(delimiter), ends, width)
    if rows == _MALFORMED:
        return None
    has_quotes = _QUOTE in text
    copies = np.empty(len(data) + COPY_BYTES, np.uint8)
    columns = []
    for place in places:
        offsets = np.empty(rows + 1, np.int32)
        trims = has_quotes or place == width - 1
        size: int = _copy_column(data, ends[place:], width, trims, offsets, copies)
        cells = pa.StringArray.from_buffers(rows, *map(pa.py_buffer, (offsets, copies[:size])))
        if has_quotes and _QUOTE in copies[:size]:
            cells = pc.replace_substring(cells, '""', '"')
        columns.append(cells)
        copies = copies[size:]
    return columns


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
            if cells + MASK_BYTES >= len(ends):
                return _MALFORMED
            _note_bits(cell_ends, start, ends, _U(cells + 1))
            cells += count_bits(cell_ends)
    if was_inside or cells != rows * width:
        return _MALFORMED
    if width:
        ends[0] = -1
        for row in range(1, rows + 1):
            if data[_U(ends[_U(row * width)])] != _LINE_FEED:
                return _MALFORMED
    return rows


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
def _copy_column(
    data: Bytes, ends: Offsets, width: int, trims: bool, offsets: Offsets, copies: Bytes
) -> int:
    """Copy the cell after every `width`th end. If it `trims`, cells lose quotes and returns."""
    size = 0
    offsets[0] = 0
    for row in range(len(offsets) - 1):
        start = ends[_U(row * width)] + 1
        stop = np.int64(ends[_U(row * width + 1)])
        if trims and start < stop:
            quoted = data[_U(start)] == _QUOTE
            stop -= quoted + (data[_U(stop - 1)] == _RETURN)
            start += quoted
        copy_bytes(data, start, copies, size)
        if stop - start > COPY_BYTES:
            for done in range(COPY_BYTES, stop - start, COPY_BYTES):
                copy_bytes(data, start + done, copies, size + done)
        size += stop - start
        offsets[row + 1] = size
    return size
