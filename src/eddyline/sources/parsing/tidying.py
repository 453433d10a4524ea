"""One form for strings that look alike."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.byte_words import Bytes, Offsets
from eddyline.base.columns import text_buffers
from eddyline.base.jit import inline, jit
from eddyline.sources.parsing.digits import byte_at

#: In UTF-8: the byte that leads the combining marks U+0300 to U+033F, and those of U+00A0.
_COMBINING_MARK = 0xCC
_NO_BREAK_SPACE = (0xC2, 0xA0)


def tidy(cells: pa.StringArray) -> pa.StringArray:
    """Strings that look alike made equal: trimmed, with plain spaces and composed accents.

    >>> tidy(pa.array([" a\\xa0b ", "", "e\\u0301"])).to_pylist()
    ['a b', None, 'é']
    """
    found: tuple[int, bool, bool, bool] = _survey(*text_buffers(cells))
    empty, padded, accents, odd_spaces = found
    if accents:
        cells = pc.utf8_normalize(cells, "NFC")
    if odd_spaces:
        cells = pc.replace_substring(pc.replace_substring(cells, "\xa0", " "), "\0", " ")
    if padded:
        cells = pc.utf8_trim_whitespace(cells)
    if padded or empty > cells.null_count:
        offsets, data = text_buffers(cells)
        filled = np.packbits(offsets[:-1] != offsets[1:], bitorder="little")
        cells = pa.StringArray.from_buffers(len(cells), *map(pa.py_buffer, (offsets, data, filled)))
    return cells


@jit(_nrt=False)
def _survey(offsets: Offsets, data: Bytes) -> tuple[int, bool, bool, bool]:
    """How many cells are empty, and which of the steps of `tidy` may have anything to do."""
    empty = 0
    for row in range(len(offsets) - 1):
        empty += offsets[row] == offsets[row + 1]
    unusual = padded = accents = odd_spaces = False
    for at in range(np.uint64(offsets[0]), np.uint64(offsets[-1])):
        unusual |= _may_be_space(data[at])
    if not unusual:
        return empty, padded, accents, odd_spaces
    for row in range(len(offsets) - 1):
        start = offsets[row]
        stop = offsets[row + 1]
        if start < stop:
            padded |= _may_be_space(byte_at(data, start)) | _may_be_space(byte_at(data, stop - 1))
    for at in range(offsets[0], offsets[-1] - 1):
        byte = byte_at(data, at)
        following = byte_at(data, at + 1)
        accents |= byte == _COMBINING_MARK
        no_break = (byte == _NO_BREAK_SPACE[0]) & (following == _NO_BREAK_SPACE[1])
        odd_spaces |= no_break | (min(byte, following) == 0)
    return empty, padded, accents, odd_spaces


@inline
def _may_be_space(byte: int) -> bool:
    """As signed bytes, those of other scripts (which have spaces too) are below zero."""
    return bool(np.int8(byte) <= np.int8(ord(" ")))
