"""The hours around a change of the clocks, in which a count of events proves nothing.

Times written without an offset fill one hour twice in autumn, and leave one empty in spring.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.units import DAY, HOUR
from eddyline.sources.zones import wall_clock

#: Local times read as UTC may be from anywhere. These zones have the dates and the hours at which
#: nearly all others change.
_COMMON_ZONES = (
    "America/New_York",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "Australia/Sydney",
    "Pacific/Auckland",
)
#: They all do so on a Sunday, before four in the morning. The first began in this hour of 1970.
_SUNDAY = 3 * 24
_HOURS_A_WEEK = 7 * 24
_LATEST_HOUR = 4

_MICROSECOND = timedelta(microseconds=1)
#: Python's dates run from the year 1 to 9999, which some systems use for "never".
_EARLIEST = -719_000 * DAY
_LATEST = 2_932_000 * DAY


def utc_offset(time: int, timezone: str) -> int:
    """How far the clocks of a time zone are ahead of UTC at one time."""
    if timezone == "UTC":
        return 0
    local = _naive(time).replace(tzinfo=UTC).astimezone(ZoneInfo(timezone))
    return (local.utcoffset() or timedelta()) // _MICROSECOND


def instant(reading: int, timezone: str) -> int:
    """The time at which the clocks of a time zone first read so."""
    if timezone == "UTC":
        return reading
    return reading - ZoneInfo(timezone).utcoffset(_naive(reading)) // _MICROSECOND  # type: ignore[operator]


def clocks_may_change(starts: Integers, ends: Integers, timezone: str) -> NDArray[np.bool_]:
    """Whether the events from each start to its end may have been put in the wrong hour.

    >>> starts = int(datetime(2024, 3, 10, 2, tzinfo=UTC).timestamp()) * 10**6 + np.array([0, DAY])
    >>> clocks_may_change(starts, starts + HOUR, "UTC")
    array([ True, False])
    """
    if timezone != "UTC":
        before = starts - HOUR
        after = ends + HOUR - 1
        return wall_clock(before, timezone) - before != wall_clock(after, timezone) - after
    firsts = starts // HOUR
    lasts = (ends - 1) // HOUR
    sundays = (lasts - _SUNDAY) // _HOURS_A_WEEK * _HOURS_A_WEEK + _SUNDAY
    firsts = np.maximum(firsts, sundays)
    stops = np.minimum(lasts + 1, sundays + _LATEST_HOUR)
    may_change = firsts < stops
    for index in np.flatnonzero(may_change).tolist():
        may_change[index] = any(map(_is_skipped_or_repeated, range(firsts[index], stops[index])))
    return may_change


def _is_skipped_or_repeated(hour: int) -> bool:
    first = _naive(hour * HOUR)
    second = first.replace(fold=1)
    zones = map(ZoneInfo, _COMMON_ZONES)
    return any(zone.utcoffset(first) != zone.utcoffset(second) for zone in zones)


def _naive(time: int) -> datetime:
    return datetime(1970, 1, 1) + min(max(time, _EARLIEST), _LATEST) * _MICROSECOND
