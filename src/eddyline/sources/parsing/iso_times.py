"""A fast path for ISO 8601 times that are all laid out alike, as a program writes them.

It gives what Arrow's cast would, and leaves to it any column with a cell unlike the first.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.byte_words import WORD_BYTES, Bytes, Offsets, word_at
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
#: The day since 1970 on which each month begins, of the years that are read here.
_FIRST_YEAR = 1900
_MONTH_STARTS = np.arange(f"{_FIRST_YEAR}", "2200", dtype="M8[M]").astype("M8[D]").view(np.int64)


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
    if not _read(*text_buffers(cells), layout, _MONTH_STARTS, times):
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
def _read(
    offsets: Offsets, data: Bytes, layout: _Layout, month_starts: Integers, times: Integers
) -> bool:
    """Returns whether all were read. Fields that the layout lacks are 0."""
    for row in range(len(times)):
        start = offsets[row]
        date, odd_date = _pairs_in(data, start, layout, 0)
        clock, odd_clock = _pairs_in(data, start, layout, 1)
        seconds, odd_seconds = _pairs_in(data, start, layout, 2)
        rest, odd_rest = _pairs_in(data, start, layout, 3)
        if odd_date | odd_clock | odd_seconds | odd_rest:
            return False
        year = _byte(date, 0) * 100 + _byte(date, 2)
        month = _byte(date, 5)
        day = _byte(clock, 0)
        hour = _byte(clock, 3)
        minute = _byte(clock, 6)
        second = _byte(seconds, 1)
        fraction = (_byte(seconds, 4) * 100 + _byte(seconds, 6)) * 100 + _byte(rest, 0)
        months = (year - _FIRST_YEAR) * 12 + month - 1
        in_calendar = (
            (month >= 1) & (month <= 12) & (months >= 0) & (months < len(month_starts) - 1)
        )
        on_clock = (hour < 24) & (minute < 60) & (second < 60)
        if not (in_calendar & on_clock & (offsets[row + 1] - start == layout.length)):
            return False
        days = month_starts[months] + day - 1
        if day < 1 or days >= month_starts[months + 1]:
            return False
        times[row] = days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + fraction
    return True


@inline
def _pairs_in(data: Bytes, start: int, layout: _Layout, word: int) -> tuple[np.uint64, np.uint64]:
    """The two-digit number at each byte of a cell's word; and bits for what is out of place."""
    values = word_at(data, start + word * WORD_BYTES) ^ layout.zeros[word]
    digits = values & layout.digits[word]
    return pairs_of(digits), non_digits(digits) | (values & layout.fixed[word])


@inline
def _byte(word: np.uint64, place: int) -> int:
    return np.int64(word >> np.uint64(8 * place)) & 0xFF
