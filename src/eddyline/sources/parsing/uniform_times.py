"""A fast path for times that are all laid out alike, as a program writes them.

It reads such as `2024-03-25T11:30:59.25+01:00`, `2024/03/25` and `25.03.2024 11:30`. It gives what
the general rules would, and leaves to them any batch with a cell unlike the first.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.byte_words import WORD_BYTES, Bytes, Offsets, Words, word_at
from eddyline.base.columns import text_buffers
from eddyline.base.jit import Index, inline, jit
from eddyline.base.units import DAY, HOUR, MINUTE, SECOND
from eddyline.sources.parsing.eight_digits import non_digits, pairs_of

_FORM = re.compile(
    r"(?P<clock>((?P<year_first>\d{4}[-/.]\d\d[-/.]\d\d)|\d\d[-/.]\d\d[-/.]\d{4})"
    r"(?P<time>[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)"
    r"(?(time)(?P<zone>Z|[+-]([01]\d|2[0-3])(:?[0-5]\d)?)?)",
    re.ASCII,
)
#: Where the fields lie, by the order of the date. C is the century.
_DATES = {"ymd": "CCYY-MM-DD", "dmy": "DD-MM-CCYY", "mdy": "MM-DD-CCYY"}
_LONGEST = "CCYY-MM-DD hh:mm:ss.ffffff+hh:mm"
_HOUR_AT, _MINUTE_AT, _SECOND_AT, _FRACTION_AT = map(_LONGEST.index, "hmsf")
_WORDS = len(_LONGEST) // WORD_BYTES
#: The words of this many cells are gathered, and then read side by side, in vectors.
_BLOCK = 496

#: The day since 1970 on which each month begins, of the years that are read here.
_FIRST_YEAR = 1900
_MONTH_STARTS = np.arange(f"{_FIRST_YEAR}", "2200", dtype="M8[M]").astype("M8[D]").astype(np.int32)
_MONTHS = 12
_BYTE = 0xFF

#: An integer for each word of a cell.
_Cell = tuple[np.uint64, ...]


class _Layout(NamedTuple):
    """What the cells have in common."""

    length: int
    #: A cell with 0 for each digit that may vary.
    zeros: _Cell
    #: All bits of the bytes that hold such digits, and all bits of the cell's other bytes.
    digits: _Cell
    fixed: _Cell
    century_at: int
    month_at: int
    day_at: int


def read_uniform(cells: pa.StringArray, order: str | None = None) -> pa.TimestampArray | None:
    """The times, in UTC if they name a zone; None unless all are times, laid out as the first is.

    A date that ends with its year needs an `order`: "dmy" or "mdy".

    >>> read_uniform(pa.array(["01/01/1970 00:01", "02/01/1970 00:00"]), "dmy").to_numpy().tolist()
    [datetime.datetime(1970, 1, 1, 0, 1), datetime.datetime(1970, 1, 2, 0, 0)]
    """
    form = _FORM.fullmatch(cells[0].as_py()) if len(cells) and not cells.null_count else None
    if not form or not (order := "ymd" if form["year_first"] else order):
        return None
    zone = form["zone"] or ""
    layout = _layout_of(re.sub(r"\d", "0", form["clock"]), zone, order)
    times = np.empty(len(cells), np.int64)
    if not _read(*text_buffers(cells), layout, np.empty((_WORDS, _BLOCK), np.uint64), times):
        return None
    if not zone:
        return pa.array(times, pa.timestamp("us"))
    in_utc = pa.timestamp("us", "UTC")
    return pa.array(times + pa.scalar(f"1970-01-01 00:00{zone}").cast(in_utc).value, in_utc)


@lru_cache
def _layout_of(clock: str, zone: str, order: str) -> _Layout:
    def words(cell: bytes) -> _Cell:
        return tuple(np.frombuffer(cell.ljust(len(_LONGEST), b"\0"), np.uint64))

    varies = [letter == "0" for letter in clock] + [False] * len(zone)
    return _Layout(
        length=len(varies),
        zeros=words(f"{clock}{zone}".encode()),
        digits=words(bytes(_BYTE * each for each in varies)),
        fixed=words(bytes(_BYTE * (not each) for each in varies)),
        century_at=_DATES[order].index("C"),
        month_at=_DATES[order].index("M"),
        day_at=_DATES[order].index("D"),
    )


@jit(_nrt=False)
def _read(offsets: Offsets, data: Bytes, layout: _Layout, words: Words, times: Integers) -> bool:
    """Returns whether all were read. `words` is room for those of a block of cells."""
    sound = True
    for row in range(len(times)):
        sound &= offsets[row + 1] - offsets[row] == layout.length
    for first in range(0, len(times) if sound else 0, _BLOCK):
        size = min(_BLOCK, len(times) - first)
        for word in range(_WORDS):
            start = offsets[first] + word * WORD_BYTES
            for row in range(size if word * WORD_BYTES < layout.length else 0):
                words[word, row] = word_at(data, start + row * layout.length)
        for row in range(size):
            times[np.uint64(first + row)], is_time = _time_of(words, row, layout)
            sound &= is_time
    return sound


@inline
def _time_of(words: Words, row: int, layout: _Layout) -> tuple[int, bool]:
    """Microseconds since 1970, and whether the cell is a time. What the layout lacks is 0."""
    first, odd_first = _pairs_in(words, row, layout, 0)
    second, odd_second = _pairs_in(words, row, layout, 1)
    third, odd_third = _pairs_in(words, row, layout, 2)
    last, odd_last = _pairs_in(words, row, layout, 3)
    pairs = first, second, third, last

    year = _pair_at(pairs, layout.century_at) * 100 + _pair_at(pairs, layout.century_at + 2)
    month = _pair_at(pairs, layout.month_at)
    day = _pair_at(pairs, layout.day_at)
    months = (year - _FIRST_YEAR) * _MONTHS + month - 1
    known = np.uint64(min(max(months, 0), len(_MONTH_STARTS) - 2))
    days = _MONTH_STARTS[known] + day - 1
    in_year = (months == np.int64(known)) & (month >= 1) & (month <= _MONTHS)
    in_month = (day >= 1) & (days < _MONTH_STARTS[known + np.uint64(1)])

    hours = _pair_at(pairs, _HOUR_AT) * HOUR
    minutes = _pair_at(pairs, _MINUTE_AT) * MINUTE
    seconds = _pair_at(pairs, _SECOND_AT) * SECOND
    fraction = _pair_at(pairs, _FRACTION_AT) * 100 + _pair_at(pairs, _FRACTION_AT + 2)
    fraction = fraction * 100 + _pair_at(pairs, _FRACTION_AT + 4)
    in_day = (hours < DAY) & (minutes < HOUR) & (seconds < MINUTE)

    is_time = in_year & in_month & in_day & (not odd_first | odd_second | odd_third | odd_last)
    return days * DAY + hours + minutes + seconds + fraction, is_time


@inline
def _pairs_in(words: Words, row: int, layout: _Layout, word: int) -> tuple[np.uint64, np.uint64]:
    """The two-digit number at each byte of a cell's word; and bits for what is out of place."""
    values = words[word, row] ^ layout.zeros[word]
    digits = values & layout.digits[word]
    return pairs_of(digits), non_digits(digits) | (values & layout.fixed[word])


@inline
def _pair_at(pairs: _Cell, place: int) -> Index:
    """The word is chosen without an index, whose check would keep a loop from being vectorised."""
    first, second, third, last = pairs
    earlier = first if place < WORD_BYTES else second
    later = third if place < 3 * WORD_BYTES else last
    word = earlier if place < 2 * WORD_BYTES else later
    return np.int64(word >> np.uint64(8 * place % 64)) & _BYTE
