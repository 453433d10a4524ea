"""Every watched value as one 64-bit key, so that a few kernels serve all columns.

A category's key is its hash. A number's key sorts as the number does. Zero is missing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import MISSING
from eddyline.base.jit import inline, jit

Keys = NDArray[np.uint64]
#: One element of an array of records. A kernel reads its fields as attributes.
Record = Any

#: The first two rows of a block of keys hold a model's output. The columns' come after them.
SCORE = 0
PREDICTED = 1

#: A key that no value's exceeds.
LAST_KEY = np.uint64(2**64 - 1)

_SIGN = np.uint64(1 << 63)
#: Larger numbers are clipped, so that sums of squares stay finite.
_LARGEST = 1e100

#: So many of a row's distinct words count, so that no one text weighs much.
WORDS_A_ROW = 256
#: Slots that remember where a word was kept: enough that a row's words seldom share one.
_WORD_SLOTS = 4096

#: Two numbers are the same if they differ by under this share of both their size and their
#: column's spread, or by a rounding error.
_NEGLIGIBLE = 0.01
_ROUNDING = 1e-6


class Words(NamedTuple):
    """The distinct words of each row, end to end."""

    offsets: Integers
    keys: Keys


@inline
def key_of(number: float) -> np.uint64:
    if number - number != 0:  # infinite, or NaN
        return MISSING
    bits = np.float64(min(max(number, -_LARGEST), _LARGEST) + 0.0).view(np.uint64)  # -0 + 0 is 0
    return ~bits if bits & _SIGN else bits | _SIGN


@inline
def number_of(key: np.uint64) -> float:
    return np.uint64(key ^ _SIGN if key & _SIGN else ~key).view(np.float64)


@jit(_nrt=False)
def tolerance(number: float, spread: float) -> float:
    """How far a number may move and still be the same, in a column with this spread.

    >>> round(tolerance(9.99, 15.0), 2), tolerance(0.0, 0.0)
    (0.1, 1e-06)
    """
    if spread == 0:
        return _ROUNDING * max(abs(number), 1.0)
    return max(_NEGLIGIBLE * min(spread, abs(number)), _ROUNDING * spread)


def keys_of(numbers: Floats) -> Keys:
    keys = np.empty(len(numbers), np.uint64)
    _write_keys(np.require(numbers, np.float64, ["C", "W"]), keys)
    return keys


@jit(_nrt=False)
def _write_keys(numbers: Floats, keys: Keys) -> None:
    for index in range(len(numbers)):
        keys[index] = key_of(numbers[index])


def numbers_of(keys: Keys) -> Floats:
    """
    >>> keys = keys_of(np.array([2.5, -1, np.nan, -7, 0]))
    >>> numbers_of(np.sort(keys))
    array([ nan, -7. , -1. ,  0. ,  2.5])
    """
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


@jit(_nrt=False)
def write_scores(scores: Floats, block: Keys) -> None:
    """Write each row's score and predicted class into a block of keys.

    With two classes the score is the probability of the second; with more, that of the likeliest.
    """
    outputs = scores.shape[1]
    for row in range(len(scores)):
        likeliest = 0
        is_binary = outputs > 1
        for index in range(1, outputs):
            likeliest = index if scores[row, index] > scores[row, likeliest] else likeliest
            is_binary &= not (index > 1 and scores[row, index] > 0)
        key = key_of(scores[row, 1 if is_binary else likeliest])
        block[SCORE, row] = key
        block[PREDICTED, row] = likeliest + 1 if key != MISSING and outputs > 1 else 0


@jit
def distinct_in_rows(offsets: Integers, words: Keys) -> Words:
    """The first few hundred distinct words of each row."""
    kept_offsets = np.zeros(len(offsets), np.int64)
    kept = np.empty(len(words), np.uint64)
    places = np.full(_WORD_SLOTS, -1)  # where the word last hashed to each slot was kept
    count = 0
    for row in range(len(offsets) - 1):
        first = count
        for word in words[offsets[row] : offsets[row + 1]]:
            slot = word % np.uint64(_WORD_SLOTS)
            is_repeat = places[slot] >= first and kept[places[slot]] == word
            if count - first < WORDS_A_ROW and not is_repeat:
                places[slot] = count
                kept[count] = word
                count += 1
        kept_offsets[row + 1] = count
    return Words(kept_offsets, kept[:count])
