"""Plain numbers, read straight from UTF-8 bytes."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.byte_words import WORD_BYTES, Bytes, Offsets, Words, first_words
from eddyline.base.columns import MISSING_WORDS
from eddyline.base.jit import inline, jit
from eddyline.sources.parsing.eight_digits import ZEROS, leading_digits, non_digits, number_of

#: What a cell holds. An INEXACT decimal may be off in its last bits; an ID is digits to be kept.
INTEGER, DECIMAL, INEXACT, MISSING, ID, OTHER = range(6)

#: The powers of ten that a float holds exactly, and the size below which it holds every integer.
POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
EXACT_BELOW = 2.0**53

_PLUS, _MINUS, _ZERO, _SPACE, _E = b"+-0 e"
_LOWER_CASE = 0x20
_U = np.uint64
_BYTE = _U(0xFF)
#: Any larger exponent gives infinity or 0 just the same.
_LARGEST_EXPONENT = 9999.0
_MISSING_CODES = np.array([int.from_bytes(word.encode()) for word in MISSING_WORDS])
_LONGEST_MISSING = max(map(len, MISSING_WORDS))


@jit(_nrt=False)  # counting references to `data` would cost more than reading it
def scan_cells(
    offsets: Offsets, data: Bytes, mark: int, words: Words, kinds: Bytes, values: Floats
) -> int:
    """Fill in each cell's kind and value. Returns a bit for each kind that occurs.

    Short numbers are read side by side, in vectors, and then the other cells one at a time.
    `words` is room for a word of each.
    """
    first_words(offsets, data, words)
    seen = 0
    for row in range(len(kinds)):
        kind, values[row] = _short_number(words[row], offsets[row + 1] - offsets[row], mark)
        kinds[row] = kind
        seen |= 1 << kind
    if not seen & 1 << OTHER:
        return seen
    seen ^= 1 << OTHER
    for row in range(len(kinds)):
        if kinds[row] == OTHER:
            kind, values[row] = _read_cell(data, int(offsets[row]), int(offsets[row + 1]), mark)
            kinds[row] = kind
            seen |= 1 << kind
    return seen


@inline
def _read_cell(data: Bytes, start: int, stop: int, mark: int) -> tuple[int, float]:
    while start < stop and byte_at(data, start) == _SPACE:
        start += 1
    while start < stop and byte_at(data, stop - 1) == _SPACE:
        stop -= 1
    end, kind, value = read_number(data, start, stop, mark)
    if end < stop or kind == OTHER:
        kind = MISSING if _is_missing(data, start, stop) else OTHER
    return kind, value


@inline
def _short_number(word: np.uint64, length: int, mark: int) -> tuple[int, float]:
    """What `read_number` makes of a cell such as `-12.5` that fits in a word; or else OTHER."""
    negative = word & _BYTE == _U(_MINUS)
    size = length - negative
    unsigned = (word >> _U(8 * negative)) ^ ZEROS
    values = unsigned << _U(-8 * size & 63)  # to the word's end, so that zeros lead
    # A 1 in the place of the mark, so that it spells the power of ten to divide by.
    unit = non_digits(values) >> _U(7)
    marked = unit != _U(0)
    one_mark = (unit & unit - _U(1) == _U(0)) & (values & unit * _BYTE == unit * _U(mark ^ _ZERO))
    before = unit - _U(marked)
    digits = (values & before) << _U(8) | values & ~(before | unit * _BYTE)
    value = np.float64(np.int32(number_of(digits))) / max(np.int32(number_of(unit)), np.int32(1))
    padded = (unsigned & _BYTE == _U(0)) & (size > 1) & (not marked)
    plain = one_mark & (length <= WORD_BYTES) & (size > marked) & (not padded)
    kind = (DECIMAL if marked else INTEGER) if plain else OTHER
    return kind, -value if negative else value


@inline
def read_number(data: Bytes, start: int, stop: int, mark: int) -> tuple[int, int, float]:
    """The end, kind and value of the number at `start`.

    Digits below 2^53, scaled once by an exact power of ten, are rounded right (Clinger, 1990).
    """
    sign, first = _read_sign(data, start, stop)
    at, digits = read_digits(data, first, stop, 0.0)
    count = at - first
    power = 0
    kind = INTEGER
    if at < stop and byte_at(data, at) == mark:
        end, digits = read_digits(data, at + 1, stop, digits)
        power = at + 1 - end
        count -= power
        at = end
        kind = DECIMAL
    if count == 0:
        return start, OTHER, 0.0
    if at < stop and byte_at(data, at) | _LOWER_CASE == _E:
        direction, after = _read_sign(data, at + 1, stop)
        end, exponent = read_digits(data, after, stop, 0.0)
        if end > after:
            power += direction * int(min(exponent, _LARGEST_EXPONENT))
            at = end
            kind = DECIMAL
    if kind == INTEGER:
        padded = count > 1 and byte_at(data, first) == _ZERO
        return at, ID if padded or digits >= EXACT_BELOW else INTEGER, sign * digits
    if abs(power) >= len(POWERS_OF_TEN):
        value = digits * 10.0 ** float(power) if digits else 0.0
        return at, INEXACT if value < np.inf else OTHER, sign * value
    scale = POWERS_OF_TEN[abs(power)]
    value = digits / scale if power < 0 else digits * scale
    return at, DECIMAL if digits < EXACT_BELOW else INEXACT, sign * value


@inline
def byte_at(data: Bytes, at: int) -> int:
    return data[np.uint64(at)]  # unsigned, so that Numba needn't check for a negative index


@inline
def _read_sign(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    byte = byte_at(data, at) if at < stop else _SPACE
    return -1 if byte == _MINUS else 1, at + ((byte == _MINUS) | (byte == _PLUS))


@inline
def read_digits(data: Bytes, at: int, stop: int, total: float) -> tuple[int, float]:
    """Where the digits at `at` end, and the number that they make behind those of `total`."""
    while at < stop and is_digit(data, at):
        count, number = leading_digits(data, at, min(stop - at, WORD_BYTES))
        total = total * POWERS_OF_TEN[np.uint64(count)] + number
        at += count
    return at, total


@inline
def is_digit(data: Bytes, at: int) -> bool:
    return bool(np.uint8(byte_at(data, at) - _ZERO) < np.uint8(10))


@inline
def _is_missing(data: Bytes, start: int, stop: int) -> bool:
    if stop - start > _LONGEST_MISSING:
        return False
    code = 0
    for at in range(start, stop):
        byte = byte_at(data, at)
        code = code << 8 | (byte | _LOWER_CASE if ord("A") <= byte <= ord("Z") else byte)
    found = False
    for missing in _MISSING_CODES:
        found |= code == missing
    return found
