"""Which windows a rehearsal tries, and on how much history."""

from dataclasses import dataclass, replace

import numpy as np

from eddyline.base.errors import InputError
from eddyline.base.options import Watching
from eddyline.base.units import DAY, HOUR, MINUTE, WEEK, Span
from eddyline.drift.calendar import Calendar
from eddyline.features.roles import SETTLE_ROWS
from eddyline.insights.rehearsal.controls import ControlStream

#: The controls hold at most this many of the finest windows: half a year of hours.
MOST_WINDOWS = 26 * 7 * 24
SHORTEST_WINDOW = 10 * MINUTE
#: A change must be found in so many days, and a crawler stays for so many.
HORIZON = 7
BURST = 2
#: A window that would have fewer rows isn't tried.
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class RehearsalPlan:
    timed: bool
    windows: list[int]
    #: The unit that the controls move about. Without times, it is a block of rows.
    day: int
    length: int
    #: How long after the start every window has its reference.
    ready: int

    @classmethod
    def of(cls, stream: ControlStream, watching: Watching, timed: bool) -> "RehearsalPlan":
        """The window of `watching`, and its neighbours if the history suits them."""
        first = stream.times[:SETTLE_ROWS]
        known = int(stream.times[-1] - stream.times[0]) + 1
        asked = Calendar.infer(first, watching, timed=timed).window
        if timed and asked < SHORTEST_WINDOW:
            raise InputError("A rehearsal spans weeks, so it needs a --window of 10m or more.")
        day = max(asked, DAY) if timed else 2 * asked
        active = len(np.unique(stream.times // day))
        if 4 * active < known // day:
            raise InputError(
                f"The history has rows for only {roughly(active * day, timed)} of its "
                f"{roughly(known, timed)}. Give an unbroken stretch, or leave out --time."
            )
        others = (HOUR, 6 * HOUR, DAY, WEEK) if timed else (asked // 2, 2 * asked)
        least = _FEWEST_ROWS * known / len(stream.times)
        windows = sorted({asked, *(window for window in others if least <= window <= day)})
        length = min(known, MOST_WINDOWS * windows[0])
        ready = {}
        for window in windows:
            calendar = Calendar.infer(first, with_window(watching, window, timed), timed=timed)
            ready[window] = (calendar.reference_windows + 1) * window
        room = (HORIZON + 2) * day
        if not (fitting := [window for window in windows if ready[window] + room <= length]):
            raise InputError(
                f"The history is too short to rehearse: it spans {roughly(known, timed)}, and a "
                f"reference with room for changes after it takes "
                f"{roughly(min(ready.values()) + room, timed)}. "
                "Give more data, or a shorter --window or --reference."
            )
        return cls(timed, fitting, day, length, max(ready[window] for window in fitting))

    @property
    def cycle(self) -> int:
        return 7 if self.timed and self.day == DAY else 1


def roughly(length: float, timed: bool) -> str:
    """
    >>> roughly(1.5 * HOUR, True), roughly(60 * HOUR, True), roughly(1234.5, False)
    ('1.5h', '2.5d', '1,234 rows')
    """
    if not timed:
        return f"{length:,.0f} rows"
    count, unit = (length / HOUR, "h") if length < DAY else (length / DAY, "d")
    return f"{round(count, 1 if count < 10 else 0):g}{unit}"


def with_window(watching: Watching, window: int, timed: bool) -> Watching:
    return replace(watching, window=str(Span(window, True)) if timed else str(window))
