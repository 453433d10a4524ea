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
    return times.cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def calendar_levels(times: Integers, timezone: str, part: CalendarPart) -> Hashes:
    """The hour, weekday or date of each time, on the clock of `timezone`."""
    known = times != NO_TIME
    local = wall_clock(times * known, timezone)
    if part == "hour":
        counted = local % DAY // HOUR
    else:  # days since 1 January of the year 1, which was a Monday
        days = np.clip(local // DAY + _EPOCH_DAY, 1, date.max.toordinal()) - 1
        counted = days % 7 if part == "weekday" else days
    return ((counted + 1) * known).view(np.uint64)


def calendar_name(column: str, part: CalendarPart, level: int) -> str:
    if level == MISSING:
        return f"{column}.{part} is missing"
    if part == "date":
        return f"{column}.date={date.min + timedelta(level - 1)}"
    return f"{column}.{part}={level - 1 if part == 'hour' else _WEEKDAYS[level - 1]}"
