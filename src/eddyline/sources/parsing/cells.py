"""A column of text cells, as the numbers or the words that it holds."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_text, text_buffers
from eddyline.base.jit import jit
from eddyline.sources.inputs import Input, excerpt
from eddyline.sources.parsing.digits import (
    DECIMAL,
    ID,
    INEXACT,
    INTEGER,
    MISSING,
    OTHER,
    byte_at,
    read_naturals,
    scan_cells,
)
from eddyline.sources.parsing.spellings import (
    decimal_mark_of,
    is_ambiguous,
    is_number,
    spelled_number,
)

#: This many cells that aren't missing settle whether a column holds numbers.
_VOTERS = 200
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ([^\W\d]{1,8})")


class CellReader:
    """Reads one column of one text file, a batch at a time.

    The first cells settle whether the column holds numbers, and with which decimal mark. From then
    on each cell is read on its own, so the cells that share its batch can't change its meaning.
    """

    def __init__(self, column: str, source: Input, warn: Callable[[str], None]) -> None:
        self._place = f'Column "{column}" of {source.name}'
        self._usual_mark = source.decimal_mark
        self._warn = warn
        self._mark: str | None = None
        self._numbers = self._words = 0
        self._warned = False

    def read(self, cells: pa.StringArray) -> pa.Array:
        if self._numbers + self._words < _VOTERS:
            self._vote(cells)
        if self._numbers > self._words:
            return self._read_numbers(cells)
        words = tidy(cells)
        return words if words.null_count < len(words) else pa.nulls(len(words))

    def _vote(self, cells: pa.StringArray) -> None:
        kinds, _, _ = _scan(cells, ".")
        voters = np.flatnonzero(kinds != MISSING)[: _VOTERS - self._numbers - self._words]
        odd = _texts(cells, voters[kinds[voters] == OTHER])
        numbers = int(np.count_nonzero(kinds[voters] < MISSING)) + sum(map(is_number, odd))
        self._numbers += numbers
        self._words += len(voters) - numbers
        units = {(found := _WITH_UNIT.fullmatch(cell.strip())) and found[1] for cell in odd}
        if len(odd) == len(voters) > 2 and len(units) == 1 and None not in units:
            self._warn_once(f"is read as text, because of the unit in {excerpt(odd[0])}")

    def _read_numbers(self, cells: pa.StringArray) -> pa.Array:
        (offsets, data), naturals = text_buffers(cells), np.empty(len(cells), np.int64)
        if read_naturals(offsets, np.append(data, np.zeros(8, np.uint8)), naturals):
            return pa.array(naturals)
        kinds, values, seen = _scan(cells, self._mark or ".")
        if self._mark is None and seen & (1 << DECIMAL | 1 << INEXACT | 1 << OTHER):
            self._settle_mark(cells, kinds)
            if self._mark == ",":
                kinds, values, seen = _scan(cells, ",")
        if seen & 1 << INEXACT:
            _make_exact(cells, kinds, values)
        if seen & 1 << OTHER:
            self._respell(cells, kinds, values)
        if seen & (1 << ID | 1 << OTHER) and (kinds > MISSING).any():
            return self._with_words(cells, kinds, values)
        missing = kinds == MISSING if seen & (1 << MISSING | 1 << OTHER) else None
        whole = not seen & ~(1 << INTEGER | 1 << MISSING)
        return pa.array(values.astype(np.int64) if whole else values, mask=missing)

    def _settle_mark(self, cells: pa.StringArray, kinds: NDArray[np.uint8]) -> None:
        marked = _texts(cells, np.flatnonzero((kinds != INTEGER) & (kinds != MISSING))[:_VOTERS])
        self._mark = decimal_mark_of(marked[:20]) or decimal_mark_of(marked)
        if self._mark is None and (unsure := next(filter(is_ambiguous, marked), None)):
            self._mark = self._usual_mark or ("," if "," in unsure else ".")
            if self._usual_mark is None:
                self._warn_once(
                    f"has {excerpt(unsure)}, read as {spelled_number(unsure, self._mark):g}. "
                    "If that mark separates thousands, export the numbers without it"
                )

    def _respell(
        self, cells: pa.StringArray, kinds: NDArray[np.uint8], values: NDArray[np.float64]
    ) -> None:
        """Read what the kernel didn't know, once for each distinct spelling."""
        rows = np.flatnonzero(kinds == OTHER)
        odd = cells.take(rows).dictionary_encode()
        numbers = [spelled_number(text, self._mark or ".") for text in odd.dictionary.to_pylist()]
        found = [OTHER if n is None else DECIMAL if n == n else MISSING for n in numbers]
        which = odd.indices.to_numpy()
        kinds[rows], values[rows] = np.array(found)[which], np.array(numbers, float)[which]

    def _with_words(
        self, cells: pa.StringArray, kinds: NDArray[np.uint8], values: NDArray[np.float64]
    ) -> pa.StringArray:
        """Text in which the numbers are spelled plainly and the words are left as they are."""
        strays = np.flatnonzero(kinds == OTHER)
        if 0 < len(strays) <= max(1, len(cells) // 200):
            stray = excerpt(cells[strays[0]].as_py())
            self._warn_once(f"holds numbers, but also {stray}, which isn't one")
        numbers = as_text(pa.array(values, mask=kinds >= MISSING))
        return pc.if_else(kinds > MISSING, tidy(cells), numbers)

    def _warn_once(self, finding: str) -> None:
        if not self._warned:
            self._warned = True
            self._warn(f"{self._place} {finding}.")


def tidy(cells: pa.StringArray) -> pa.StringArray:
    """Strings that look alike made equal: trimmed, with plain spaces and composed accents.

    >>> tidy(pa.array([" a\\xa0b ", "", "e\\u0301"])).to_pylist()
    ['a b', None, 'é']
    """
    empty, padded, accents, odd_spaces = _survey(*text_buffers(cells))
    if accents:
        cells = pc.utf8_normalize(cells, "NFC")
    if odd_spaces:
        cells = pc.replace_substring(pc.replace_substring(cells, "\xa0", " "), "\0", " ")
    if padded:
        cells = pc.utf8_trim_whitespace(cells)
    if padded or empty > cells.null_count:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    return cells


def plain_numbers(
    cells: pa.StringArray, adjust: Callable[[Floats], Floats] | None = None
) -> pa.StringArray:
    """Text with one spelling for each plain number, and null for each spelling of a missing one.

    >>> plain_numbers(pa.array(["9.90", "NA", "007", "1e3", "other"])).to_pylist()
    ['9.9', None, '007', '1000', 'other']
    """
    kinds, values, _ = _scan(cells, ".")
    _make_exact(cells, kinds, values)
    numbers = pa.array(adjust(values) if adjust else values, mask=kinds >= MISSING)
    return pc.if_else(kinds > MISSING, cells, as_text(numbers))


def _make_exact(cells: pa.StringArray, kinds: NDArray[np.uint8], values: Floats) -> None:
    if len(long := np.flatnonzero(kinds == INEXACT)):
        exact = pc.replace_substring(pc.ascii_trim_whitespace(cells.take(long)), ",", ".")
        values[long] = exact.cast(pa.float64()).to_numpy()


def _scan(cells: pa.StringArray, mark: str) -> tuple[NDArray[np.uint8], NDArray[np.float64], int]:
    kinds, values = np.empty(len(cells), np.uint8), np.empty(len(cells))
    return kinds, values, scan_cells(*text_buffers(cells), ord(mark), kinds, values)


def _texts(cells: pa.StringArray, rows: NDArray[np.intp]) -> list[str]:
    return cells.take(rows).to_pylist() if len(rows) else []


@jit
def _survey(offsets: NDArray[np.int32], data: NDArray[np.uint8]) -> tuple[int, bool, bool, bool]:
    """How many cells are empty, and which of the steps of `tidy` may have anything to do."""
    empty, padded, accents, odd_spaces = 0, False, False, False
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        if start == stop:
            empty += 1
        else:
            # As signed bytes, those of other scripts (which have spaces too) are below zero.
            first, last = np.int8(byte_at(data, start)), np.int8(byte_at(data, stop - 1))
            padded |= bool(min(first, last) <= 32)
    for at in range(offsets[0], offsets[-1] - 1):
        byte, following = byte_at(data, at), byte_at(data, at + 1)
        accents |= byte == 0xCC  # leads the combining marks U+0300 to U+033F
        odd_spaces |= ((byte == 0xC2) & (following == 0xA0)) | (min(byte, following) == 0)
    return empty, padded, accents, odd_spaces
