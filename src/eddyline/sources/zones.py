"""Time zones for whole arrays, by the rules that `zoneinfo` has.

Arrow's own functions need the host's database, even for UTC, and know no summer time after 2037.
So nothing in Eddyline gives Arrow a zone to look up.
"""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.base.units import DAY, SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
#: A zone's changes are looked up, and cached, for a span of about a year at a time.
_SPAN = 365 * DAY
#: The spans that lie, with their neighbours, within Python's years 1 to 9999.
_FIRST_SPAN = -1960
_LAST_SPAN = 8020


def require_zone(zone: str) -> None:
    try:
        if zone != "UTC":
            ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f'No time zone "{zone}". Give a name such as UTC, Europe/Berlin or America/New_York.'
        ) from error


def wall_clock(times: Integers, zone: str) -> Integers:
    """What the clocks of `zone` read at these times. Both are microseconds since 1970.

    >>> wall_clock(np.array([0]), "Asia/Tokyo") // (3600 * SECOND)
    array([9])
    """
    if zone == "UTC" or not len(times):
        return times
    starts, offsets = _offsets_around(times, zone)
    return times + offsets[np.searchsorted(starts[1:], times, "right")]


def from_wall_clock(readings: Integers, zone: str) -> Integers:
    """The times at which the clocks of `zone` read so.

    An hour that the clocks repeat is taken as its first; one that they skip, as the change itself.
    """
    if zone == "UTC" or not len(readings):
        return readings
    starts, offsets = _offsets_around(readings, zone)
    period = np.searchsorted(starts[1:] + offsets[:-1], readings, "right")
    starts[0] = np.iinfo(np.int64).min
    return np.maximum(readings - offsets[period], starts[period])


def iso_text(times: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Timestamps as text in UTC, to the precision of their type.

    >>> iso_text(pa.array([90, None], pa.timestamp("s", "UTC"))).to_pylist()
    ['1970-01-01T00:01:30Z', None]
    """
    text = times.cast(pa.timestamp(times.type.unit)).cast(pa.string())
    return pc.binary_join_element_wise(pc.replace_substring(text, " ", "T"), "Z", "")


def _offsets_around(times: Integers, zone: str) -> tuple[Integers, Integers]:
    """When each period of one offset starts, and that offset, within a year of any of `times`."""
    spans = np.clip(times // _SPAN, _FIRST_SPAN, _LAST_SPAN)
    present = (np.flatnonzero(np.bincount(spans - _FIRST_SPAN)) + _FIRST_SPAN).tolist()
    needed = sorted({span + step for span in present for step in (-1, 0, 1)})
    periods = np.array([period for span in needed for period in _periods(zone, span)])
    return periods[:, 0], periods[:, 1]


@lru_cache(maxsize=1 << 14)
def _periods(zone: str, span: int) -> list[tuple[int, int]]:
    """The start and the offset of each period in a span. No zone has changed twice in a day."""
    rules = ZoneInfo(zone)

    def offset(time: int) -> int:
        local = (_EPOCH + time * _MICROSECOND).astimezone(rules)
        return (local.utcoffset() or timedelta()) // _MICROSECOND

    def differs(earlier_offset: int, time: int) -> bool:
        return offset(time) != earlier_offset

    days = [(day, offset(day)) for day in range(span * _SPAN, (span + 1) * _SPAN + DAY, DAY)]
    periods = days[:1]
    for (day, before), (_, after) in pairwise(days):
        if after != before:
            seconds = range(day, day + DAY + SECOND, SECOND)
            change = bisect_left(seconds, True, key=partial(differs, before))
            periods.append((seconds[change], after))
    return periods
