"""The kernel that reads libsvm's lines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.byte_words import WORD_BYTES, Bytes
from eddyline.base.jit import inline, jit
from eddyline.sources.parsing.digits import (
    ID,
    INTEGER,
    OTHER,
    POWERS_OF_TEN,
    byte_at,
    is_digit,
    read_digits,
    read_number,
)
from eddyline.sources.parsing.eight_digits import leading_digits

#: What a line holds. A comment counts as blank.
ROW_LINE, BLANK_LINE, BAD_LINE = range(3)

_SPACE, _LINE_FEED, _HASH, _COLON, _POINT, _Q, _I, _D = b" \n#:.qid"
_ZERO, _E, _MINUS = b"0e-"
_EXPONENT_DIGITS = 2
_INDEXES = 2.0**32
_LARGEST_VALUE = float(np.finfo(np.float32).max)


class LibsvmRows(NamedTuple):
    """Rows in compressed sparse row form, and the kind of each line that they came from."""

    labels: Floats
    offsets: NDArray[np.int32]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]
    line_kinds: Bytes


@jit(_nrt=False)  # counting references to `data` would cost more than reading it
def parse_lines(data: Bytes, rows: LibsvmRows) -> int:
    """Fill `rows` and return their number. `data` ends in a line feed, which stops every loop."""
    labels, offsets, indices, values, line_kinds = rows
    at = count = 0
    for line in range(len(line_kinds)):
        label = np.nan
        filled = np.int64(offsets[count])
        first = True
        good = True
        while good:
            end, index, value = _plain_pair(data, at)
            if end > at:
                indices[np.uint64(filled)] = index
                values[np.uint64(filled)] = value
                filled += 1
                at = end
                first = False
                continue
            while byte_at(data, at) <= _SPACE and byte_at(data, at) != _LINE_FEED:
                at += 1
            if byte_at(data, at) == _LINE_FEED or byte_at(data, at) == _HASH:
                break
            if _is_query_id(data, at):
                while byte_at(data, at) > _SPACE and byte_at(data, at) != _HASH:
                    at += 1
                continue
            at, kind, number = read_number(data, at, len(data), _POINT)
            if byte_at(data, at) == _COLON:
                good = (kind == INTEGER or kind == ID) and 0 <= number < _INDEXES  # noqa: SIM109
                at, kind, value = read_number(data, at + 1, len(data), _POINT)
                good &= abs(value) <= _LARGEST_VALUE
                if good:
                    indices[filled] = number
                    values[filled] = value
                    filled += 1
            else:
                label = number
                good = first
            good &= kind != OTHER and (byte_at(data, at) <= _SPACE or byte_at(data, at) == _HASH)
            first = False
        line_kinds[line] = BAD_LINE if not good else BLANK_LINE if first else ROW_LINE
        if line_kinds[line] == ROW_LINE:
            labels[count] = label
            offsets[count + 1] = filled
            count += 1
        while byte_at(data, at) != _LINE_FEED:
            at += 1
        at += 1
    return count


@inline
def _plain_pair(data: Bytes, at: int) -> tuple[int, int, float]:
    """Read a pair in a usual form, such as ` 17:0.25` or ` 17:2.5e-01`, and say where it ends.

    That is at `at` if it isn't one.
    """
    if byte_at(data, at) != _SPACE:
        return at, 0, 0.0
    places, index = leading_digits(data, at + 1, WORD_BYTES)
    colon = at + 1 + places
    if not (places and byte_at(data, colon) == _COLON and is_digit(data, colon + 1)):
        return at, 0, 0.0
    # The first digit is read apart, since most values have no other before their point.
    end, digits = read_digits(data, colon + 2, len(data), float(byte_at(data, colon + 1) - _ZERO))
    decimals = 0
    if byte_at(data, end) == _POINT:
        point = end
        end, digits = read_digits(data, point + 1, len(data), digits)
        decimals = end - point - 1
    if byte_at(data, end) == _E and byte_at(data, end + 1) == _MINUS:
        count, exponent = leading_digits(data, end + 2, _EXPONENT_DIGITS)
        decimals += exponent
        end += 2 + count if count else 0
    if byte_at(data, end) > _SPACE or decimals >= len(POWERS_OF_TEN) or digits > _LARGEST_VALUE:
        return at, 0, 0.0
    return end, index, digits / POWERS_OF_TEN[np.uint64(decimals)]


@inline
def _is_query_id(data: Bytes, at: int) -> bool:
    return (
        byte_at(data, at) == _Q
        and byte_at(data, at + 1) == _I
        and byte_at(data, at + 2) == _D
        and byte_at(data, at + 3) == _COLON
    )
