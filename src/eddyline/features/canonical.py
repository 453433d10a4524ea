"""The kernels that give a value one form, whatever its letter case or the width of its type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import text_buffers
from eddyline.base.hashing import MISSING, Hashes, absorb, canonical_end, finish, seed_state
from eddyline.base.jit import inline, jit

#: Letter case is folded below this code point: Latin, Greek, Cyrillic and Armenian. Such a letter
#: takes one or two bytes in UTF-8, and is folded only to one of the same length.
_TWO_BYTES = range(0x80, 0x800)
LOWER_CASE = {
    point: ord(lower)
    for point in (*range(ord("A"), ord("Z") + 1), *_TWO_BYTES)
    if len(lower := chr(point).casefold()) == 1
    and ord(lower) != point
    and (ord(lower) in _TWO_BYTES) == (point in _TWO_BYTES)
    and ord(lower) < _TWO_BYTES.stop
}
_LOWERED = np.array([LOWER_CASE.get(point, point) for point in range(_TWO_BYTES.stop)], np.uint16)

#: A 32-bit float keeps any decimal of 6 digits, and most of 7.
_KEPT_DIGITS = 7
#: A spreadsheet writes it with 15 digits, and so may be off by this share.
NARROW_ERROR = 1e-14
#: Rounds a float to 24 bits (Veltkamp's splitting).
_SPLITTER = 2.0**29 + 1
#: The powers of ten that 64 bits hold exactly.
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


def fold_case(text: pa.StringArray) -> pa.StringArray:
    """
    >>> fold_case(pa.array(["SÃO Paulo", None, "ΟΔΟΣ"])).to_pylist()
    ['são paulo', None, 'οδοσ']
    """
    validity, offsets, data = text.buffers()
    if not len(text) or not data:
        return text
    bounds = np.frombuffer(offsets, np.int32)
    first = int(bounds[text.offset])
    last = int(bounds[text.offset + len(text)])
    folded = np.empty(last, np.uint8)  # the pages before a slice's first byte stay untouched
    given = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    if not _fold(given[first:last], _LOWERED, folded[first:]):
        return text
    buffers = [validity, offsets, pa.py_buffer(folded)]
    return pa.Array.from_buffers(pa.string(), len(text), buffers, text.null_count, text.offset)


def without_words(text: pa.StringArray, words: tuple[str, ...]) -> pa.StringArray:
    """The text, with null for some short ASCII words in any letter case.

    >>> without_words(pa.array(["N/A", "n/a.", "Na"]), ("n/a",)).to_pylist()
    [None, 'n/a.', 'Na']
    """
    codes = np.array([int.from_bytes(word.encode()) for word in words], np.int64)
    found = np.empty(len(text), bool)
    if not _find_words(*text_buffers(text), codes, max(map(len, words)), found):
        return text
    return pc.if_else(found, None, text)


def folded_hashes(text: pa.StringArray, seed: int, missing: Hashes) -> Hashes | None:
    """`hash_values` of ASCII text in lower case, in one pass over its bytes; None for other text.

    A value whose hash is among `missing` is missing.
    """
    hashes = np.empty(len(text), np.uint64)
    return hashes if _hash_folded(*text_buffers(text), seed_state(seed), missing, hashes) else None


def widened(numbers: Floats) -> Floats:
    """The numbers, with each fraction that came through 32 bits as the decimal that it stood for.

    >>> widened(np.array([np.float32(0.1), 0.25, 1 / 3], float)).tolist()
    [0.1, 0.25, 0.3333333333333333]
    """
    numbers = np.require(numbers, requirements=["C", "W"])
    if not _any_narrow(numbers):
        return numbers
    decimals = np.empty_like(numbers)
    _widen(numbers, decimals)
    return decimals


def widened_one(number: float) -> float:
    """What `widened` makes of one number. Most have too many bits, or too few, to ask it."""
    split = number * _SPLITTER
    near = abs(split - (split - number) - number) <= NARROW_ERROR * abs(number)
    if not near or (4 * number % 1 == 0 and abs(number) < 10_000):  # such quarters are short
        return number
    return float(widened(np.array([number]))[0])


@jit(_nrt=False)
def _fold(data: NDArray[np.uint8], lowered: NDArray[np.uint16], out: NDArray[np.uint8]) -> bool:
    """Returns whether any letter may have changed."""
    capitals = np.uint8(0)
    every_bit = np.uint8(0)
    for at in range(len(data)):
        byte = data[at]
        out[at] = _lower(byte)
        capitals |= byte ^ _lower(byte)
        every_bit |= byte
    if every_bit < 0x80:
        return bool(capitals)
    for at in range(len(data) - 1):
        if 0xC2 <= data[at] < 0xE0:  # leads a character of two bytes
            point = lowered[(data[at] & 0x1F) << 6 | data[at + 1] & 0x3F]
            out[at] = 0xC0 | point >> 6
            out[at + 1] = 0x80 | point & 0x3F
    return True


@inline
def _lower(byte: np.uint8) -> np.uint8:
    return np.uint8(byte + 32 * ((byte >= ord("A")) & (byte <= ord("Z"))))


@jit(_nrt=False)
def _hash_folded(
    offsets: NDArray[np.int32],
    data: NDArray[np.uint8],
    start: np.uint64,
    missing: Hashes,
    out: Hashes,
) -> bool:
    every_bit = np.uint8(0)
    for at in range(np.uint64(offsets[0]), np.uint64(offsets[-1])):
        every_bit |= data[at]
    if every_bit >= 0x80:
        return False
    for row in range(len(out)):
        first, end = offsets[row], offsets[row + 1]
        state = start
        for at in range(np.uint64(first), np.uint64(canonical_end(data, first, end))):
            state = absorb(state, _LOWERED[data[at]])
        out[row] = finish(state) if end > first else MISSING
    for blank in missing:
        for row in range(len(out)):
            out[row] = MISSING if out[row] == blank else out[row]
    return True


@jit(_nrt=False)
def _find_words(
    offsets: NDArray[np.int32],
    data: NDArray[np.uint8],
    codes: Integers,
    longest: int,
    out: NDArray[np.bool_],
) -> bool:
    """A word's code is its bytes as one integer. Returns whether any was found."""
    any_found = False
    for row in range(len(out)):
        found = False
        if offsets[row + 1] - offsets[row] <= longest:
            code = 0
            for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                code = code << 8 | int(_lower(data[at]))
            for known in codes:
                found |= code == known
        out[row] = found
        any_found |= found
    return any_found


@inline
def _is_narrow(number: float) -> bool:
    near = abs(np.float64(np.float32(number)) - number) <= NARROW_ERROR * abs(number)
    return near & (np.floor(number) != number)


@jit(_nrt=False)
def _any_narrow(numbers: Floats) -> bool:
    found = False
    for row in range(len(numbers)):
        found |= _is_narrow(numbers[row])
    return found


@inline
def _decimal_of(number: float) -> float:
    """The shortest decimal, of at most 7 digits, that 32 bits would round to `number`."""
    if not _is_narrow(number):
        return number
    places = 0
    while places < len(_POWERS_OF_TEN) - 1:
        places += 1
        digits = np.rint(number * _POWERS_OF_TEN[places])
        if abs(digits) >= _POWERS_OF_TEN[_KEPT_DIGITS]:
            break
        decimal = digits / _POWERS_OF_TEN[places]
        if np.float32(decimal) == np.float32(number):
            return decimal
    return number


@jit(_nrt=False)
def _widen(numbers: Floats, out: Floats) -> None:
    for row in range(len(numbers)):
        out[row] = _decimal_of(numbers[row])
