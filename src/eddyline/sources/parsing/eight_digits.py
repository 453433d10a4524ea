"""Up to eight digits at a time, in one 64-bit word, with no branch on how many there are."""

import numpy as np

from eddyline.base.byte_words import EACH_BYTE, TOP_BITS, Bytes, lowest_bit, word_at
from eddyline.base.jit import Index, inline

_U = np.uint64

#: Exclusive-or with this turns each digit of a word into its value.
ZEROS = _U(ord("0")) * EACH_BYTE
#: Added to a value above 9, this sets the top bit of its byte.
_PAST_NINE = _U(0x80 - 10) * EACH_BYTE


@inline
def leading_digits(data: Bytes, at: Index, most: Index) -> tuple[Index, Index]:
    """How many digits begin at `at`, up to `most`, and their number."""
    values = word_at(data, at) ^ ZEROS
    count = min(lowest_bit(non_digits(values)) >> 3, most)
    unused = _U(32 - 4 * count)  # shifted twice, since a shift by 64 is undefined
    return count, np.int64(number_of(values << unused << unused))


@inline
def non_digits(values: np.uint64) -> np.uint64:
    """The top bit of each byte that is above 9, and perhaps of some bytes after such a one."""
    return ((values + _PAST_NINE) | values) & TOP_BITS


@inline
def pairs_of(values: np.uint64) -> np.uint64:
    """In each byte, the number that its digit makes with the next."""
    return values * _U(10) + (values >> _U(8))


@inline
def number_of(values: np.uint64) -> np.uint64:
    """Eight digits, joined into twos, then fours, and then one number."""
    twos = pairs_of(values) & _U(0x00FF00FF00FF00FF)
    fours = (twos * _U(100 << 16 | 1)) >> _U(16) & _U(0x0000FFFF0000FFFF)
    return (fours * _U(10_000 << 32 | 1)) >> _U(32)
