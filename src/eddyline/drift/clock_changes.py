"""The hours around a change of the clocks, in which a count of events proves nothing.

Times written without an offset fill one hour twice in autumn, and leave one empty in spring.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from eddyline.base.units import DAY, HOUR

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
#: They all do so on a Sunday, before four in the morning. The first Sunday was day 3 of 1970.
_SUNDAY = 3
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


def clocks_may_change(start: int, end: int, timezone: str) -> bool:
    """Whether events from `start` to `end` may have been put in the wrong hour.

    >>> two_in_the_morning = int(datetime(2024, 3, 10, 2, tzinfo=UTC).timestamp()) * 10**6
    >>> clocks_may_change(two_in_the_morning, two_in_the_morning + HOUR, "UTC")
    True
    """
    if timezone != "UTC":
        return utc_offset(start - HOUR, timezone) != utc_offset(end + HOUR - 1, timezone)
    for hour in range(start // HOUR, (end - 1) // HOUR + 1):
        day, hour_of_day = divmod(hour, 24)
        if day % 7 == _SUNDAY and hour_of_day < _LATEST_HOUR and _is_skipped_or_repeated(hour):
            return True
    return False


def _is_skipped_or_repeated(hour: int) -> bool:
    first = _naive(hour * HOUR)
    second = first.replace(fold=1)
    zones = map(ZoneInfo, _COMMON_ZONES)
    return any(zone.utcoffset(first) != zone.utcoffset(second) for zone in zones)


def _naive(time: int) -> datetime:
    return datetime(1970, 1, 1) + min(max(time, _EARLIEST), _LATEST) * _MICROSECOND
