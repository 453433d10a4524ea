"""What a stream's first times say about how often its events come."""

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.units import DAY, HOUR, MONTH, WEEK

#: The fewest events that make an hour, or failing that a day, worth a window of its own.
_BUSY_HOUR = 100
_BUSY_DAY = 10

#: Snapshots are monthly if they are at least so many days apart: February, less a long weekend.
_SHORTEST_MONTH = 25
#: A date is a snapshot's if it has this share of the rows of the largest. Such dates must hold
#: nearly all rows; the rest may be corrections.
_SNAPSHOT_SHARE = 0.05
_NEARLY_ALL = 0.9

#: A time is a stray if it lies this far outside the bulk, and over three times the bulk's length.
_STRAY_DISTANCE = 30 * DAY
#: The share of times at either end that isn't counted among the bulk.
_TAIL = 0.05


def default_window(wall: Integers) -> int:
    """An hour if most hours are busy, else a day if days are, else a week.

    `wall` holds what the clocks read at the first events, in order.
    """
    hours = int(wall[-1] // HOUR - wall[0] // HOUR) + 1
    _, events_by_hour = np.unique(wall // HOUR, return_counts=True)
    mostly_busy = 2 * np.sum(events_by_hour >= _BUSY_HOUR) > hours
    has_time_of_day = np.ptp(wall % DAY) > 0
    if mostly_busy and has_time_of_day:
        return HOUR
    return DAY if len(wall) >= _BUSY_DAY * hours / 24 else WEEK


def snapshot_interval(wall: Integers) -> int | None:
    """The months, or the weeks if more than one, from each snapshot to the next. None for others.

    >>> dates = np.array(["2024-03-31", "2024-06-30", "2024-09-30"], "M8[us]")
    >>> snapshot_interval(dates.astype(np.int64).repeat(100)) // MONTH
    3
    """
    days, rows = np.unique(wall // DAY, return_counts=True)
    large = rows >= _SNAPSHOT_SHARE * rows.max()
    days = days[large]
    # Two busy days with times may be one day and a wrong clock.
    fewest = 3 if np.ptp(wall % DAY) > HOUR else 2
    if len(days) < fewest or rows[large].sum() < _NEARLY_ALL * len(wall):
        return None
    gaps = np.diff(days) * DAY
    months = np.diff(days.astype("M8[D]").astype("M8[M]").astype(np.int64))
    shortest = int(gaps.min())
    in_weeks = shortest > WEEK and shortest % WEEK == 0 and not np.any(gaps % shortest)
    # February may be four weeks long, but no two months in a row are.
    four_weekly = in_weeks and shortest == 4 * WEEK and len(gaps) > 1
    if shortest >= _SHORTEST_MONTH * DAY and 1 <= months.min() <= 12 and not four_weekly:
        return int(np.gcd.reduce([12, *months])) * MONTH
    return shortest if in_weeks else None


def without_strays(times: Integers) -> Integers:
    """Sorted times, less a few at either end that lie far from the rest."""
    tail = max(int(_TAIL * len(times)), int(len(times) > 2))
    earliest = times[tail]
    latest = times[-1 - tail]
    reach = max(3 * (latest - earliest), _STRAY_DISTANCE)
    return times[(times >= earliest - reach) & (times <= latest + reach)]
