"""A live stream that stops is an incident, though no window can close to show it."""

from eddyline.base.units import MINUTE, SECOND, format_duration
from eddyline.drift.incidents.records import Incident, Signal
from eddyline.loop.loop import Loop


class Silence:
    #: The number of the incident, while the stream is silent.
    incident: int | None
    #: Rows taken, wait and limit of each silence before the loop settled, for its replays.
    early: list[tuple[int, int, int]]

    def __init__(self) -> None:
        self.incident, self.early = None, []

    def begin(self, loop: Loop, waited: int, limit: int) -> Incident:
        clock, timed = loop.course.clock, loop.watch.calendar.timed
        detail = f"the stream went silent: no events for {format_duration(limit)}"
        signal = Signal((), "silence", waited / SECOND, limit / SECOND, detail)
        incident = loop.watch.open_incident(signal, clock.now, clock.now + waited * timed)
        self.incident = incident.number
        return incident

    def end(self, loop: Loop, now: int) -> None:
        """Events have come again, the first of them at `now`."""
        if self.incident:
            incident = loop.watch.incidents[self.incident - 1]
            incident.end, self.incident = max(now, incident.alarm_at), None


def usual_limit(loop: Loop) -> int:
    """A window, within 5 seconds and 5 minutes; or 100 usual gaps between events, if longer."""
    calendar, clock = loop.watch.calendar, loop.course.clock
    if not calendar.timed:
        return 5 * MINUTE
    gaps = 100 * (clock.now - calendar.origin) // clock.rows // SECOND * SECOND
    return max(min(calendar.window, 5 * MINUTE), 5 * SECOND, gaps)
