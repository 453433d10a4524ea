"""Every watched value as one 64-bit key, so that a few kernels serve all columns.

A category's key is its hash. A number's key sorts as the number does. Zero is missing.
"""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import MISSING
from eddyline.base.jit import inline, jit

Keys = NDArray[np.uint64]

_SIGN = np.uint64(1 << 63)
#: Larger numbers are clipped, so that sums of squares stay finite.
_LARGEST = 1e100


@inline
def key_of(number: float) -> np.uint64:
    if not np.isfinite(number):
        return MISSING
    bits = np.float64(min(max(number, -_LARGEST), _LARGEST) + 0.0).view(np.uint64)  # -0 + 0 is 0
    return ~bits if bits & _SIGN else bits | _SIGN


@inline
def number_of(key: np.uint64) -> float:
    return np.uint64(key ^ _SIGN if key & _SIGN else ~key).view(np.float64)


@jit
def keys_of(numbers: Floats) -> Keys:
    keys = np.empty(len(numbers), np.uint64)
    for index, number in enumerate(numbers):
        keys[index] = key_of(number)
    return keys


def numbers_of(keys: Keys) -> Floats:
    """
    >>> keys = keys_of(np.array([2.5, -1, np.nan, -7, 0]))
    >>> numbers_of(np.sort(keys))
    array([ nan, -7. , -1. ,  0. ,  2.5])
    """
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


@jit
def write_scores(scores: Floats, keys: Keys, start: int) -> None:
    """Fill the first two rows of `keys`, from `start` on, with each score and predicted class.

    With two classes the score is the probability of the second; with more, that of the likeliest.
    """
    for row in range(len(scores)):
        likeliest, many = 0, False
        for index in range(1, scores.shape[1]):
            likeliest = index if scores[row, index] > scores[row, likeliest] else likeliest
            many |= index > 1 and scores[row, index] > 0
        key = key_of(scores[row, likeliest if many or scores.shape[1] == 1 else 1])
        keys[0, start + row] = key
        keys[1, start + row] = likeliest + 1 if key != MISSING and scores.shape[1] > 1 else 0


@jit
def distinct_in_rows(offsets: Integers, words: Keys) -> tuple[Integers, Keys]:
    """The first 256 or so distinct words of each row, so that no one text weighs much."""
    kept_offsets, kept = np.zeros(len(offsets), np.int64), np.empty(len(words), np.uint64)
    places, count = np.full(4096, -1), 0  # where the word last hashed to each slot was kept
    for row in range(len(offsets) - 1):
        first = count
        for word in words[offsets[row] : offsets[row + 1]]:
            slot = word % np.uint64(4096)
            if count - first < 256 and not (places[slot] >= first and kept[places[slot]] == word):
                places[slot], kept[count] = count, word
                count += 1
        kept_offsets[row + 1] = count
    return kept_offsets, kept[:count]
