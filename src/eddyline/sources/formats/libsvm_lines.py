"""The kernel that reads libsvm's lines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.jit import inline, jit
from eddyline.sources.parsing.digits import ID, INTEGER, OTHER, byte_at, read_number
from eddyline.sources.parsing.eight_digits import leading_digits

#: What a line holds. A comment counts as blank.
ROW_LINE, BLANK_LINE, BAD_LINE = range(3)

_SPACE, _LINE_FEED, _HASH, _COLON, _POINT, _Q, _I, _D = b" \n#:.qid"
_ZERO, _E, _MINUS = b"0e-"
#: As many digits as one 64-bit word holds are read at once.
_WORD_DIGITS = 8
_FRACTION_WORDS = 3
#: The powers of ten that a float holds exactly.
_TENS = np.array([float(10**power) for power in range(23)])
#: How far reading a pair may look: the index, the units, the fraction and the exponent, each in
#: whole words and with the marks between them.
_LONGEST_PAIR = (_FRACTION_WORDS + 3) * _WORD_DIGITS + len(" :.e-")
_LARGEST_VALUE = float(np.finfo(np.float32).max)


class LibsvmRows(NamedTuple):
    """Rows in compressed sparse row form, and the kind of each line that they came from."""

    labels: Floats
    offsets: NDArray[np.int32]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]
    line_kinds: NDArray[np.uint8]


@jit(_nrt=False)  # counting references to `data` would cost more than reading it
def parse_lines(data: NDArray[np.uint8], rows: LibsvmRows) -> int:
    """Fill `rows` and return their number. `data` ends in a line feed, which stops every loop."""
    labels, offsets, indices, values, line_kinds = rows
    at = count = 0
    for line in range(len(line_kinds)):
        label = np.nan
        filled = np.int64(offsets[count])
        first = True
        good = True
        while good:
            end, number, value = _plain_pair(data, at)
            if end > at:
                indices[filled] = number
                values[filled] = value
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
                good = (kind == INTEGER or kind == ID) and 0 <= number < 2.0**32  # noqa: SIM109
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
def _plain_pair(data: NDArray[np.uint8], at: int) -> tuple[int, float, float]:
    """Read a pair in a usual form, such as ` 17:0.25` or ` 17:2.5e-01`, and say where it ends.

    That is at `at` if it isn't one.
    """
    if byte_at(data, at) != _SPACE or at + _LONGEST_PAIR > len(data):
        return at, 0.0, 0.0
    places, index = leading_digits(data, at + 1, _WORD_DIGITS)
    colon = at + 1 + places
    units = 1
    whole = np.int64(byte_at(data, colon + 1) - _ZERO)
    if not _is_digit(data, colon + 1) or _is_digit(data, colon + 2):  # most values are below 10
        units, whole = leading_digits(data, colon + 1, _WORD_DIGITS)
    end = colon + 1 + units
    digits = float(whole)
    decimals = 0
    if byte_at(data, end) == _POINT:
        end += 1
        for _ in range(_FRACTION_WORDS):
            count, fraction = leading_digits(data, end, _WORD_DIGITS)
            digits = digits * _TENS[count] + fraction
            decimals += count
            end += count
            if not _is_digit(data, end):
                break
    if byte_at(data, end) == _E and byte_at(data, end + 1) == _MINUS:
        count, exponent = leading_digits(data, end + 2, 2)
        decimals += exponent
        end += 2 + count if count else 0
    ends_well = byte_at(data, colon) == _COLON and byte_at(data, end) <= _SPACE
    if not (ends_well and places and units and decimals < len(_TENS)):
        return at, 0.0, 0.0
    return end, float(index), digits / _TENS[decimals]


@inline
def _is_digit(data: NDArray[np.uint8], at: int) -> bool:
    return np.uint8(byte_at(data, at) - _ZERO) < np.uint8(10)


@inline
def _is_query_id(data: NDArray[np.uint8], at: int) -> bool:
    return (
        byte_at(data, at) == _Q
        and byte_at(data, at + 1) == _I
        and byte_at(data, at + 2) == _D
        and byte_at(data, at + 3) == _COLON
    )
