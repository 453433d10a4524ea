"""Sizes (`64KB`) and durations (`6h`), as people type them. Times are held in microseconds."""

import re
from datetime import timedelta
from typing import NamedTuple

from eddyline.base.errors import InputError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
#: The Gregorian calendar's mean month. A window of so many follows the calendar's own months.
MONTH = 2_629_746 * SECOND

MAX_BYTES = 64 << 30
MAX_SPAN = 100 * 365 * DAY

_NUMBER = r"(\d{1,18}(?:\.\d{1,18})?|\.\d{1,18})"
_SIZES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_DURATIONS = {
    name: length
    for length, names in {
        1_000: "ms",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        WEEK: "w week weeks",
        MONTH: "mo month months",
        3 * MONTH: "q quarter quarters",
        12 * MONTH: "y yr year years",
    }.items()
    for name in names.split()
}


class Span(NamedTuple):
    """A stretch of a stream: microseconds if `timed`, else a count of rows."""

    length: int
    timed: bool

    def __str__(self) -> str:
        return format_duration(self.length) if self.timed else f"{self.length:,} rows"


def parse_bytes(size: str | int) -> int:
    """
    >>> parse_bytes("64KB"), parse_bytes("1.5 mb"), parse_bytes(100)
    (65536, 1572864, 100)
    """
    match = re.fullmatch(rf"{_NUMBER} *([kmg]?)(?:i?b)?", str(size).strip().lower())
    count = int(float(match[1]) * _SIZES[match[2]]) if match else 0
    if not 0 < count <= MAX_BYTES:
        raise InputError(f'"{size}" is not a size from 1 byte to 64GB. Write it like 64KB or 2MB.')
    return count


def format_bytes(count: int) -> str:
    """
    >>> format_bytes(262_100), format_bytes(900)
    ('256 KB', '900 bytes')
    """
    for unit, size in (("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)):
        if count >= size:
            return f"{round(count / size, 0 if count >= 100 * size else 1):g} {unit}"
    return f"{count} bytes"


def parse_span(span: str | int | timedelta) -> Span:
    """A duration, or a bare count of rows.

    >>> print(parse_span("1h30m"), parse_span("28 days"), parse_span("5,000"), sep="; ")
    90m; 28d; 5,000 rows
    >>> print(parse_span("1 quarter"))
    3mo
    """
    if lone := re.fullmatch(rf"{_NUMBER} *M", str(span).strip()):
        raise InputError(
            f'"{span}" could be months, minutes or millions. Write it like {lone[1]}mo or '
            f"{lone[1]}min, or give a count of rows in full."
        )
    text = str(span).strip().lower()
    parsed = Span(-1, timed=False)
    if isinstance(span, timedelta):
        parsed = Span(span // timedelta(microseconds=1), timed=True)
    elif rows := re.fullmatch(r"(\d{1,18}|\d{1,3}(?:[,_]\d{3}){1,5})(?: *rows?)?", text):
        parsed = Span(int(re.sub("[,_]", "", rows[1])), timed=False)
    elif re.fullmatch(rf"(?:{_NUMBER} *[a-z]+ *){{1,6}}", text):
        parts = re.findall(rf"{_NUMBER} *([a-z]+)", text)
        if all(unit in _DURATIONS for _, unit in parts):
            parsed = Span(round(sum(float(n) * _DURATIONS[unit] for n, unit in parts)), timed=True)
    if not 0 <= parsed.length <= MAX_SPAN:
        raise InputError(
            f'"{span}" is not a duration (such as 30m, 6h, 28d or 1mo, up to 100 years) '
            "or a count of rows (such as 5000)."
        )
    return parsed


def parse_stream_span(option: str, span: str | int | timedelta, *, timed: bool) -> int:
    """The length that `option` gives, on a stream's own clock: microseconds or rows."""
    parsed = parse_span(span)
    if parsed.length and timed and not parsed.timed:
        raise InputError(f"With --time, {option} is a duration, such as 6h or 7d, not {span}.")
    if parsed.length and parsed.timed and not timed:
        raise InputError(
            f"{option} {span} is a duration, so it needs --time COLUMN. "
            "Without a time column, give a count of rows."
        )
    return parsed.length


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_duration(length: int) -> str:
    """
    >>> format_duration(36 * HOUR), format_duration(MONTH), format_duration(500_000)
    ('36h', '1mo', '0.5s')
    """
    for unit in ("mo", "d", "h", "m", "s"):
        if length and length % _DURATIONS[unit] == 0:
            return f"{length // _DURATIONS[unit]}{unit}"
    return f"{length / SECOND:g}s"
