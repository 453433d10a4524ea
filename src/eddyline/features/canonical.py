"""The kernels that give a value one form, whatever its letter case or the width of its type."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.jit import inline, jit
from eddyline.base.text_search import Beginnings
from eddyline.sources.parsing.digits import POWERS_OF_TEN

_BEYOND_ASCII = 0x80
#: Letter case is folded below this code point: Latin, Greek, Cyrillic and Armenian. Such a letter
#: takes one or two bytes in UTF-8, and is folded only to one of the same length.
_TWO_BYTES = range(_BEYOND_ASCII, 0x800)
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
#: Quarters below this size have few enough digits to be the decimal that they stand for.
_SHORT_QUARTERS = 10_000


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
    found = _beginnings_of(words).found_in(text)
    if not found.any():
        return text
    rows = np.flatnonzero(found)
    known = pc.is_in(pc.ascii_lower(text.take(rows)), pa.array(words))
    if not known.true_count:
        return text
    found[rows] = known.to_numpy(zero_copy_only=False)
    return pc.if_else(found, None, text)


@lru_cache
def _beginnings_of(words: tuple[str, ...]) -> Beginnings:
    return Beginnings(words)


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
    if not near or (4 * number % 1 == 0 and abs(number) < _SHORT_QUARTERS):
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
    if every_bit < _BEYOND_ASCII:
        return bool(capitals)
    for at in range(len(data) - 1):
        if 0xC2 <= data[at] < 0xE0:  # leads a character of two bytes
            point = lowered[(data[at] & 0x1F) << 6 | data[at + 1] & 0x3F]
            out[at] = 0xC0 | point >> 6
            out[at + 1] = 0x80 | point & 0x3F
    return True


@inline
def _lower(byte: np.uint8) -> np.uint8:
    return np.uint8(byte + (ord("a") - ord("A")) * ((byte >= ord("A")) & (byte <= ord("Z"))))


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
def decimal_of(number: float) -> float:
    """The shortest decimal, of at most 7 digits, that 32 bits would round to `number`."""
    if not _is_narrow(number):
        return number
    places = 0
    while places < len(POWERS_OF_TEN) - 1:
        places += 1
        digits = np.rint(number * POWERS_OF_TEN[places])
        if abs(digits) >= POWERS_OF_TEN[_KEPT_DIGITS]:
            break
        decimal = digits / POWERS_OF_TEN[places]
        if np.float32(decimal) == np.float32(number):
            return decimal
    return number


@jit(_nrt=False)
def _widen(numbers: Floats, out: Floats) -> None:
    for row in range(len(numbers)):
        out[row] = decimal_of(numbers[row])
