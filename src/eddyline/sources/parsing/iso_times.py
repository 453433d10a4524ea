"""A fast path for ISO 8601 times that are all laid out alike, as a program writes them.

It gives what Arrow's cast would, and leaves to it any column with a cell unlike the first.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.byte_words import WORD_BYTES, Bytes, Offsets, Words, word_at
from eddyline.base.columns import text_buffers
from eddyline.base.jit import inline, jit
from eddyline.base.units import DAY, HOUR, MINUTE, SECOND
from eddyline.sources.parsing.eight_digits import non_digits, pairs_of

_FORM = re.compile(
    r"(?P<clock>\d{4}-\d\d-\d\d(?P<time>[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)"
    r"(?(time)(?P<zone>Z|[+-]([01]\d|2[0-3])(:?[0-5]\d)?)?)",
    re.ASCII,
)
#: The longest form fills this many words: `2024-03-`, `25 11:30`, `:59.1234` and `56+02:00`.
_WORDS = 4
#: The words of this many cells are gathered, and then read side by side, in vectors.
_BLOCK = 496
#: The day since 1970 on which each month begins, of the years that are read here.
_FIRST_YEAR = 1900
_MONTH_STARTS = np.arange(f"{_FIRST_YEAR}", "2200", dtype="M8[M]").astype("M8[D]").astype(np.int32)


class _Layout(NamedTuple):
    """What the cells have in common. Each field but the length has an entry for each word."""

    length: int
    #: A cell with 0 for each digit that may vary.
    zeros: tuple[np.uint64, ...]
    #: All bits of the bytes that hold such digits, and all bits of a cell's other bytes.
    digits: tuple[np.uint64, ...]
    fixed: tuple[np.uint64, ...]


def read_alike(cells: pa.StringArray) -> pa.TimestampArray | None:
    """The times, in UTC if they name a zone; None unless all are times, laid out as the first is.

    >>> read_alike(pa.array(["1970-01-01 00:01", "1970-01-02 00:00"])).cast(pa.int64()).to_pylist()
    [60000000, 86400000000]
    """
    if cells.null_count or not (form := _FORM.fullmatch(cells[0].as_py())):
        return None
    zone = form["zone"] or ""
    times = np.empty(len(cells), np.int64)
    layout = _layout_of(re.sub(r"\d", "0", form["clock"]), zone)
    if not _read(*text_buffers(cells), layout, np.empty((_WORDS, _BLOCK), np.uint64), times):
        return None
    if not zone:
        return pa.array(times, pa.timestamp("us"))
    in_utc = pa.timestamp("us", "UTC")
    return pa.array(times + pa.scalar(f"1970-01-01 00:00{zone}").cast(in_utc).value, in_utc)


@lru_cache
def _layout_of(clock: str, zone: str) -> _Layout:
    def words(cell: bytes) -> tuple[np.uint64, ...]:
        return tuple(np.frombuffer(cell.ljust(_WORDS * WORD_BYTES, b"\0"), np.uint64))

    varies = [letter == "0" for letter in clock] + [False] * len(zone)
    return _Layout(
        length=len(varies),
        zeros=words(f"{clock}{zone}".encode()),
        digits=words(bytes(0xFF * each for each in varies)),
        fixed=words(bytes(0xFF * (not each) for each in varies)),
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
    date, odd_date = _pairs_in(words, row, layout, 0)
    clock, odd_clock = _pairs_in(words, row, layout, 1)
    seconds, odd_seconds = _pairs_in(words, row, layout, 2)
    rest, odd_rest = _pairs_in(words, row, layout, 3)
    year = _byte(date, 0) * 100 + _byte(date, 2)
    month = _byte(date, 5)
    day = _byte(clock, 0)
    hour = _byte(clock, 3)
    minute = _byte(clock, 6)
    second = _byte(seconds, 1)
    fraction = (_byte(seconds, 4) * 100 + _byte(seconds, 6)) * 100 + _byte(rest, 0)

    months = (year - _FIRST_YEAR) * 12 + month - 1
    known = np.uint64(min(max(months, 0), len(_MONTH_STARTS) - 2))
    days = _MONTH_STARTS[known] + day - 1
    in_year = (months == np.int64(known)) & (month >= 1) & (month <= 12)
    in_month = (day >= 1) & (days < _MONTH_STARTS[known + np.uint64(1)])
    in_day = (hour < 24) & (minute < 60) & (second < 60)
    is_time = in_year & in_month & in_day & (not odd_date | odd_clock | odd_seconds | odd_rest)
    return days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + fraction, is_time


@inline
def _pairs_in(words: Words, row: int, layout: _Layout, word: int) -> tuple[np.uint64, np.uint64]:
    """The two-digit number at each byte of a cell's word; and bits for what is out of place."""
    values = words[word, row] ^ layout.zeros[word]
    digits = values & layout.digits[word]
    return pairs_of(digits), non_digits(digits) | (values & layout.fixed[word])


@inline
def _byte(word: np.uint64, place: int) -> int:
    return np.int64(word >> np.uint64(8 * place)) & 0xFF
