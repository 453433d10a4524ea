"""Looking through much text for what is seldom there."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.byte_words import MASK_BYTES, Bytes, Offsets, count_bits, matches, word_at
from eddyline.base.columns import text_buffers
from eddyline.base.jit import jit

_TWO_BYTES = np.uint64(0xFFFF)


def count_in(text: bytes, part: bytes) -> int:
    """How many places of the text begin with `part`, several times sooner than `bytes.count`.

    >>> count_in(b"a Total, b Total", b" Total")
    2
    """
    return _count(np.frombuffer(text, np.uint8), np.frombuffer(part, np.uint8))


class Beginnings:
    """Tells by their first two bytes which strings may begin with some words, in any letter case.

    The empty word stands for the empty string, and for null.

    >>> Beginnings(["nan"]).found_in(pa.array(["NaN", "no", "Nancy", ""])).tolist()
    [True, False, True, False]
    """

    def __init__(self, words: Iterable[str]) -> None:
        table = np.zeros((256, 256), bool)  # by second byte and first
        for word in words:
            for letters in product(*({letter.lower(), letter.upper()} for letter in word[:2])):
                first, *others = "".join(letters).encode() or bytes(2)
                table[others[0] if others else slice(None), first] = True
        self._table = table.ravel()

    def found_in(self, strings: pa.StringArray) -> NDArray[np.bool_]:
        found = np.empty(len(strings), bool)
        _look_up(*text_buffers(strings), self._table, found)
        return found


@jit(_nrt=False)
def _count(text: Bytes, part: Bytes) -> int:
    count = 0
    for start in range(0, len(text), MASK_BYTES):
        found = matches(text, start, part[0])
        for place in range(1, len(part)):
            found &= matches(text, start + place, part[place])
            if not found:
                break
        count += count_bits(found)
    return count


@jit(_nrt=False)
def _look_up(
    offsets: Offsets, data: Bytes, table: NDArray[np.bool_], found: NDArray[np.bool_]
) -> None:
    for row in range(len(found)):
        beginning = word_at(data, offsets[row]) & _TWO_BYTES
        found[row] = table[beginning * np.uint64(offsets[row + 1] > offsets[row])]
