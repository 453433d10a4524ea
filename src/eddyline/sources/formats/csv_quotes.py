"""The kernel that finds where the rows of delimited text end, when quotes may span lines."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import jit

_QUOTE, _SPACE, _LINE_FEED, _RETURN = b'" \n\r'


@jit
def close_quotes(data: NDArray[np.uint8], delimiter: int) -> tuple[int, bool]:
    """Where the last whole row ends, and whether the next has a quote that swallows other rows.

    Arrow would take the next quote in the file as the partner of a stray one. Such a pair spans
    lines and is followed by more text. An opening quote is also moved ahead of any spaces before
    it, as Arrow needs.
    """
    rows_end = cell = at = 0
    only_spaces = True
    while at < len(data):
        byte = data[at]
        if byte == _QUOTE and only_spaces:
            data[at] = _SPACE
            data[cell] = _QUOTE
            spans_lines = False
            at += 1
            while at < len(data) - 1 and (data[at] != _QUOTE or data[at + 1] == _QUOTE):
                spans_lines |= data[at] == _LINE_FEED
                at += 2 if data[at] == _QUOTE else 1
            if at >= len(data) - 1:
                break
            after = data[at + 1]
            if spans_lines and after != delimiter and after > _SPACE:
                return rows_end, True
            only_spaces = False
        elif byte == delimiter or byte == _LINE_FEED or byte == _RETURN:  # noqa: SIM109
            cell = at + 1
            only_spaces = True
            rows_end = at + 1 if byte == _LINE_FEED else rows_end
        else:
            only_spaces &= byte == _SPACE
        at += 1
    return rows_end, False
