"""Windows that may lack rows for a good reason: a stream's first, the open one, a closed day's."""

from itertools import takewhile

from eddyline.base.units import HOUR, WEEK
from eddyline.drift.profiles.profile import ClosedWindow
from eddyline.drift.reference.expectation import RATE_TARGET, Reference
from eddyline.drift.reference.recent_windows import RecentWindows

#: A window whose last event lies this far into it is as good as over.
_AS_GOOD_AS_OVER = 0.95
#: In longer windows than this, the morning's rows may differ from the evening's by design.
_NO_TIME_OF_DAY = HOUR
#: A weekday that hasn't been seen is open once it has had this share of the usual events.
_MAY_BE_CLOSED = 0.5


def on_its_rows(
    now: ClosedWindow, until: int | None, reference: Reference
) -> tuple[ClosedWindow, float]:
    """The window as it is to be tested, and an allowance to add to its thresholds.

    `until` is the time of its last event, if more may come. A partial window's count of events
    isn't tested. If it lacks a share s of both its hours and its usual rows, it is allowed a PSI
    of s² more, since the rows of other hours may differ.
    """
    calendar = reference.calendar
    start, end = calendar.bounds(now.window)
    ends_early = until is not None and until - start < _AS_GOOD_AS_OVER * (end - start)
    if not calendar.timed or not (ends_early or now.window < calendar.first_whole_window):
        return now, 0.0
    usual = reference.usual_events(now.phase)
    has_times = until is None or until > max(start, calendar.origin)  # and not only dates
    covered = ((end if until is None else until) - max(start, calendar.origin)) / (end - start)
    lacking = max(0.0, 1 - max(now.profile.rows / usual, covered)) if usual else 0.0
    allowance = lacking**2 if has_times and calendar.window > _NO_TIME_OF_DAY else 0.0
    return now._replace(exposure=0.0), allowance


def may_be_closed(now: ClosedWindow, recent: RecentWindows, reference: Reference) -> bool:
    """Whether this weekday is new to a growing reference, and has so far had few events."""
    calendar = reference.calendar
    period = reference.period(RATE_TARGET) if RATE_TARGET in recent.pending else None
    if not (period and period.windows) or calendar.cycle_within(calendar.full_windows) != WEEK:
        return False
    first, last = period.windows
    if last - first + 1 >= calendar.cycle:
        return False
    a_day = calendar.phases // 7
    earlier = takewhile(
        lambda held: held.phase // a_day == now.phase // a_day, recent.windows[::-1]
    )
    today = [now, *earlier]
    usual = sum(reference.usual_events(held.phase) for held in today)
    return sum(held.profile.rows for held in today) < _MAY_BE_CLOSED * usual
