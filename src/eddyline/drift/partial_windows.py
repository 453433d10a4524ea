"""Windows that may lack rows for a good reason: a stream's first, the open one, a closed day's."""

import math

import numpy as np

from eddyline.base.units import DAY, HOUR, WEEK
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.keys import Record
from eddyline.drift.reference.expectation import RATE_TARGET, Reference
from eddyline.drift.reference.recent_windows import RecentWindows

#: A window whose last event lies this far into it is as good as over.
_AS_GOOD_AS_OVER = 0.95
#: In longer windows than this, the morning's rows may differ from the evening's by design.
_NO_TIME_OF_DAY = HOUR
#: A weekday that hasn't been seen is open once it has had this share of the usual events.
_MAY_BE_CLOSED = 0.5


def is_partial(calendar: Calendar, window: int, until: int | None) -> bool:
    """Whether a window lacks some of its time, so that its count of events isn't tested.

    `until` is the time of its last event, if more may come.
    """
    if not calendar.timed or (until is None and window != calendar.first_window):
        return False
    start, end = calendar.bounds(window)
    ends_early = until is not None and until - start < _AS_GOOD_AS_OVER * (end - start)
    return ends_early or window < calendar.first_whole_window


def allowance(place: Record, until: int | None, reference: Reference) -> float:
    """What is added to the thresholds of a partial window.

    If it lacks a share s of both its hours and its usual rows, it is allowed a PSI of s² more,
    since the rows of other hours may differ.
    """
    calendar = reference.calendar
    start, end = calendar.bounds(int(place["window"]))
    usual = reference.usual_events(place["phase"])
    has_times = until is None or until > max(start, calendar.origin)  # and not only dates
    covered = ((end if until is None else until) - max(start, calendar.origin)) / (end - start)
    lacking = max(0.0, 1 - max(int(place["rows"]) / usual, covered)) if usual else 0.0
    return lacking**2 if has_times and calendar.window > _NO_TIME_OF_DAY else 0.0


def lacks_weekdays(recent: RecentWindows, reference: Reference) -> bool:
    """Whether the event rate's reference is growing, and has yet to see a whole week."""
    calendar = reference.calendar
    period = reference.period(RATE_TARGET) if RATE_TARGET in recent.pending else None
    if not (period and period.windows) or calendar.cycle_within(calendar.full_windows) != WEEK:
        return False
    first, last = period.windows
    return last - first + 1 < calendar.cycle


def may_be_closed(place: Record, recent: RecentWindows, reference: Reference) -> bool:
    """Whether a window's day has so far had few events. Ask only if `lacks_weekdays`."""
    a_day = reference.calendar.phases // 7
    today = [place]
    two_days = 2 * DAY // reference.calendar.window
    earlier = recent.between(-math.inf, place["window"], np.empty(0, np.int64), most=two_days)
    for held in earlier.places[::-1] if earlier else ():
        if held["phase"] // a_day != place["phase"] // a_day:
            break
        today.append(held)
    usual = sum(reference.usual_events(held["phase"]) for held in today)
    return bool(sum(held["rows"] for held in today) < _MAY_BE_CLOSED * usual)
