"""The hour, weekday and date of the time column, as levels."""

from datetime import date, timedelta
from typing import Literal

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.hashing import MISSING, Hashes
from eddyline.base.units import DAY, HOUR
from eddyline.sources.zones import wall_clock

CalendarPart = Literal["hour", "weekday", "date"]

#: Stands for a missing time, as it does in NumPy.
NO_TIME = np.iinfo(np.int64).min

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_EPOCH_DAY = date(1970, 1, 1).toordinal()


def microseconds_of(times: pa.Array) -> Integers:
    """Microseconds since 1970, in UTC, or `NO_TIME`."""
    if not pa.types.is_timestamp(times.type):
        return np.full(len(times), NO_TIME)
    clock = times.view(pa.int64())
    return (clock.fill_null(NO_TIME) if clock.null_count else clock).to_numpy()


def calendar_levels(times: Integers, timezone: str, part: CalendarPart) -> Hashes:
    """The hour, weekday or date of each time, on the clock of `timezone`."""
    unknown = np.flatnonzero(times == NO_TIME)
    if len(unknown):
        times = np.where(times == NO_TIME, 0, times)
    local = wall_clock(times, timezone)
    if part == "hour":
        levels = _remainder(local // HOUR, DAY // HOUR) + 1
    else:
        levels = np.clip(local // DAY + _EPOCH_DAY, 1, date.max.toordinal())
    if part == "weekday":  # day 1, 1 January of the year 1, was a Monday
        levels = _remainder(levels - 1, len(_WEEKDAYS)) + 1
    levels[unknown] = MISSING
    return levels.view(np.uint64)


def _remainder(numbers: Integers, divisor: int) -> Integers:
    return numbers - numbers // divisor * divisor  # NumPy vectorises `//`, and not `%`


def calendar_name(column: str, part: CalendarPart, level: int) -> str:
    if level == MISSING:
        return f"{column}.{part} is missing"
    if part == "date":
        return f"{column}.date={date.min + timedelta(level - 1)}"
    return f"{column}.{part}={level - 1 if part == 'hour' else _WEEKDAYS[level - 1]}"
