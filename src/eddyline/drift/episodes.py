"""Gathering alarms into incidents: one for each cause, however long it lasts."""

from dataclasses import dataclass, field

from eddyline.drift.calendar import Calendar
from eddyline.drift.records import Evidence, Incident, Signal

#: An incident lists its strongest signals. On a wide table there may be hundreds.
MOST_SIGNALS, MOST_EVIDENCE = 20, 8


@dataclass
class Flagged:
    """A subject that is part of an open incident."""

    incident: int
    #: The windows in which its change began and in which it last drew a warning or an alarm.
    first: int
    last: int
    peak: float


@dataclass
class Episode:
    """The windows and subjects behind an incident."""

    first: int
    last: int
    #: Every subject that has been part of it.
    subjects: list[int] = field(default_factory=list)


class Episodes:
    """The incidents so far, and which subjects belong to those still open."""

    calendar: Calendar
    incidents: list[Incident]
    episodes: list[Episode]
    flagged: dict[int, Flagged]
    open: list[int]

    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        self.incidents, self.episodes, self.flagged, self.open = [], [], {}, []
        self._restore()

    def begin(self, first: int, last: int, start: int, alarm_at: int) -> int:
        self.open.append(len(self.incidents))
        self.incidents.append(Incident(len(self.incidents) + 1, start, alarm_at))
        self.episodes.append(Episode(first, last))
        return self.open[-1]

    def begun_near(self, window: int, span: int) -> int | None:
        """The open incident that began about when a change seen over `span` windows did."""
        apart = {index: abs(self.episodes[index].first - window) for index in self.open}
        nearest = min(apart, key=apart.__getitem__, default=None)
        reach = max(self.near, span // 2)
        return nearest if nearest is not None and apart[nearest] <= reach else None

    def flag(self, index: int, subject: int, first: int, window: int, strength: float) -> None:
        episode = self.episodes[index]
        episode.last = max(episode.last, window)
        if subject not in episode.subjects:
            episode.subjects.append(subject)
        self.flagged[subject] = Flagged(index, first, window, max(strength, 1))

    def has_room(self, index: int) -> bool:
        return len(self.incidents[index].signals) < MOST_SIGNALS

    def record(self, index: int, signal: Signal, evidence: Evidence | None) -> None:
        incident = self.incidents[index]
        incident.signals.append(signal)
        if evidence and len(incident.evidence) < MOST_EVIDENCE:
            incident.evidence.append(evidence)

    def renew(self, subject: int, window: int, strength: float) -> bool:
        """Note that a flagged subject is still off. False if this is a further change, on top."""
        flagged = self.flagged[subject]
        if strength > 2 * flagged.peak and window - flagged.first > 2 * self.near:
            return False
        flagged.last, flagged.peak = window, max(flagged.peak, strength)
        episode = self.episodes[flagged.incident]
        episode.last = max(episode.last, window)
        return True

    def lasting(self, window: int) -> list[int]:
        """Subjects that have been off for a whole reference period."""
        period = self.calendar.full_windows
        return [s for s, f in self.flagged.items() if f.last == window >= f.first + period]

    def expire(self, window: int) -> list[int]:
        """Let go of subjects, and close incidents, that have been quiet for a cycle."""
        calm = [subject for subject, f in self.flagged.items() if window - f.last >= self.quiet]
        for subject in calm:
            del self.flagged[subject]
        for index in [i for i in self.open if window - self.episodes[i].last >= self.quiet]:
            self.open.remove(index)
            incident = self.incidents[index]
            incident.end = max(
                self.calendar.bounds(self.episodes[index].last)[1], incident.alarm_at
            )
        return calm

    def _restore(self) -> None:
        #: How many quiet windows end an incident: enough for the longest span to have its say.
        self.quiet = max(self.calendar.cycle, 2 * self.calendar.spans[-1], 4)
        if self.calendar.cycle >= self.calendar.spans[-1] > 1:
            self.quiet = self.calendar.cycle + 1
        #: Changes that begin within so many windows, a day or so, are taken to share a cause.
        self.near = max(1, self.calendar.full_windows // 28)
