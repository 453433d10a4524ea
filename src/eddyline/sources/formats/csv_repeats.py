"""Rows of delimited text that hold no event: blank ones, and the header where files were joined."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_array
from eddyline.base.text_search import Beginnings

#: With fewer columns, a row of data could well hold their names the other way round.
_FEWEST_TO_REORDER = 3


class NonEvents(NamedTuple):
    """Row numbers."""

    blank: Integers
    headers: Integers
    #: Headers whose columns are in another order, below which every row would be misread.
    reordered: Integers


class HeaderRepeats:
    def __init__(self, header: list[str]) -> None:
        # A header of one word, or of numbers, could as well be a row of data.
        worded = len(header) > 1 and any(letter.isalpha() for cell in header for letter in cell)
        self._header: list[str] = _folded(pa.array(header)).to_pylist() if worded else []
        self._cells = pa.array(["", *self._header])
        self._beginnings = Beginnings(["", " ", "\t", *self._header])

    def suspects(self, table: pa.Table) -> Integers:
        """The rows whose every cell is blank or a name. Most tables clear on their first column."""
        possible = np.ones(len(table), bool)
        for column in table.itercolumns():
            possible &= self._beginnings.found_in(as_array(column))
            if not possible.any():
                return np.arange(0)
        return self._confirmed(table, np.flatnonzero(possible))

    def among(self, table: pa.Table, suspects: Integers) -> NonEvents:
        """Which of the suspects hold no event. `table` has all of the columns."""
        rows = self._confirmed(table, suspects)
        cells = [_folded(as_array(column).take(rows)) for column in table.itercolumns()]
        filled = sum(pc.binary_length(column).to_numpy() for column in cells) > 0
        worded = zip(*(column.filter(filled).to_pylist() for column in cells), strict=True)
        headers = []
        reordered = []
        for row, words in zip(rows[filled], map(list, worded), strict=True):
            if words == self._header:
                headers.append(row)
            elif len(words) >= _FEWEST_TO_REORDER and sorted(words) == sorted(self._header):
                reordered.append(row)
        return NonEvents(rows[~filled], np.array(headers, np.int64), np.array(reordered, np.int64))

    def _confirmed(self, table: pa.Table, rows: Integers) -> Integers:
        for column in table.itercolumns():
            if len(rows):
                known = pc.is_in(_folded(as_array(column).take(rows)), self._cells)
                rows = rows[known.to_numpy(zero_copy_only=False)]
        return rows


def _folded(cells: pa.StringArray) -> pa.StringArray:
    return pc.utf8_lower(pc.utf8_trim_whitespace(cells))
