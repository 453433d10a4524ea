"""Gathering alarms into incidents: one for each cause, however long it lasts."""

from dataclasses import dataclass, field

from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Incident
from eddyline.drift.reference.statistics import Statistic
from eddyline.drift.reference.targets import TestTargets

#: A signal this far past its threshold is dated well enough to be told from a related one.
_CLEAR = 1.5

#: Statistics whose first clear alarm tells of a new cause, whatever else is wrong with the column.
_SHARP = Statistic.MISSING_SHARE, Statistic.NEW_VALUES

#: An unconfirmed incident multiplies its subjects' squared thresholds by this, up to the cap.
_RAISE, _CAP = 1.3, 2.25


@dataclass
class Flag:
    """A subject's part in an open incident."""

    incident: int
    #: The windows in which its change began and in which it last drew a warning or an alarm.
    first: int
    last: int
    #: The greatest strength of each statistic so far, and at least 1.
    peaks: list[float]


@dataclass
class Episode:
    """The windows behind an incident, and every subject that has been part of it."""

    first: int
    last: int
    subjects: list[int] = field(default_factory=list)


class IncidentTracker:
    """The incidents so far, by index, and the subjects that are flagged in those still open."""

    calendar: Calendar
    incidents: list[Incident]
    episodes: list[Episode]
    open: list[int]
    flags: dict[int, Flag]
    #: Incidents that labels keep from ending.
    held: list[int]
    _raised: dict[int, float]

    def __init__(self, calendar: Calendar) -> None:
        self.calendar, self.incidents, self.episodes, self.open = calendar, [], [], []
        self.flags, self._raised, self.held = {}, {}, []
        self._restore()

    @property
    def factors(self) -> dict[int, float]:
        """On squared thresholds. They mustn't make a lasting change look as if it had ended."""
        return {s: factor for s, factor in self._raised.items() if s not in self.flags}

    @property
    def clearly_off(self) -> set[int]:
        return {subject for subject, flag in self.flags.items() if max(flag.peaks) >= _CLEAR}

    @property
    def confirmed(self) -> list[int]:
        """Flagged subjects whose change labels have confirmed. They have nothing more to say."""
        return [
            s for s, f in self.flags.items() if self.incidents[f.incident].status == "confirmed"
        ]

    def begin(self, first: int, last: int, start: int, alarm_at: int) -> int:
        self.open.append(len(self.incidents))
        self.incidents.append(Incident(len(self.incidents) + 1, start, alarm_at))
        self.episodes.append(Episode(first, last))
        return self.open[-1]

    def continues(self, subject: int, window: int, strengths: list[float]) -> bool:
        """Whether a warning or alarm is more of a flagged change, and not another on top of it."""
        if (flag := self.flags.get(subject)) is None:
            return False
        peaks = list(map(max, flag.peaks, strengths))
        leap = any(new > 2 * old for new, old in zip(peaks, flag.peaks, strict=True))
        leap |= any(flag.peaks[sharp] == 1 and peaks[sharp] > 1.25 for sharp in _SHARP)
        if leap and window - flag.first > 2 * self.near:
            return False
        flag.last = self.episodes[flag.incident].last = window
        flag.peaks = peaks
        return True

    def echoes(self, subject: int, subjects: TestTargets, strength: float) -> bool:
        """Whether a pair or a segment shows no more than a change in one of its whole columns."""
        if subject in subjects.inputs or subject in subjects.scores:
            return False
        columns = subjects.columns(subject)
        margin = 2 if len(columns) > 1 else 1.1
        return any(
            other in subjects.inputs
            and subjects.rows[other] in columns
            and strength < margin * max(flag.peaks)
            for other, flag in self.flags.items()
        )

    def place(
        self,
        subject: int,
        subjects: TestTargets,
        first: int,
        window: int,
        span: int,
        strength: float,
    ) -> int:
        """The incident for a change that began with window `first`, opened now if need be.

        It joins one that began at about the same time. A faint change may be an earlier one, found
        late. So it also joins one that shares a column, if that is recent or the change is vague.
        Scores share in every column.
        """
        reach = max(self.near, span if span > self.near else 0)
        apart = {index: abs(self.episodes[index].first - first) for index in self.open}
        nearest = min(apart, key=apart.__getitem__, default=None)
        if nearest is not None and apart[nearest] <= reach:
            return nearest
        columns, scored = set(subjects.columns(subject)), subject in subjects.scores
        # One broken column shows in its pairs one by one, and in the weakest barely.
        straggler = len(columns) > 1 and (span >= self.near > 1 or strength < 1.15)
        vague = span > self.near or strength < 1 or scored or straggler
        for index in reversed(self.open) if strength < _CLEAR else ():
            others = (subjects.columns(s) for s in self.episodes[index].subjects)
            related = scored or any(columns.intersection(other) for other in others)
            if related and (vague or apart[index] < self.quiet):
                return index
        return self.begin(
            first, window, self.calendar.bounds(first)[0], self.calendar.bounds(window)[1]
        )

    def flag(
        self, index: int, subject: int, first: int, window: int, strengths: list[float]
    ) -> None:
        """Make a subject part of an incident."""
        self.flags[subject] = Flag(index, first, window, [max(1.0, each) for each in strengths])
        self.episodes[index].last = window
        if subject not in self.episodes[index].subjects:
            self.episodes[index].subjects.append(subject)

    def release(self, subjects: list[int]) -> None:
        self.flags = {
            subject: flag for subject, flag in self.flags.items() if subject not in subjects
        }

    def resolve(self, index: int, confirmed: bool) -> None:
        incident, subjects = self.incidents[index], self.episodes[index].subjects
        if confirmed:
            self._raised = {s: factor for s, factor in self._raised.items() if s not in subjects}
        elif incident.status != "unconfirmed":
            self._raised |= {s: min(self._raised.get(s, 1) * _RAISE, _CAP) for s in subjects}
        incident.status = "confirmed" if confirmed else "unconfirmed"

    def settled(self, window: int) -> dict[int, list[int]]:
        """By their first window, the changes that are here to stay.

        Those have lasted a reference period, or half of one if confirmed. A change that passes
        sooner leaves the old reference in force, so its end is no new incident.
        """
        found: dict[int, list[int]] = {}
        confirmed, period = self.confirmed, self.calendar.full_windows
        for subject, flag in self.flags.items():
            if (
                flag.last
                == window
                >= flag.first + (period // 2 if subject in confirmed else period)
            ):
                found.setdefault(flag.first, []).append(subject)
        return found

    def expire(self, window: int) -> bool:
        """Let go of subjects, and close incidents, that have been quiet for a cycle."""
        calm = [subject for subject, flag in self.flags.items() if window - flag.last >= self.quiet]
        for index in [i for i in self.open if window - self.episodes[i].last >= self.quiet]:
            self.open.remove(index)
            incident, last = self.incidents[index], self.episodes[index].last
            if index not in self.held:
                incident.end = max(self.calendar.bounds(last)[1], incident.alarm_at)
        if calm:
            self.release(calm)
        return bool(calm)

    def _restore(self) -> None:
        #: So many quiet windows end an incident. The longest span gets its say before then.
        self.quiet = max(self.calendar.cycle, self.calendar.spans[-1] + 1, 4)
        #: Changes that begin within so many windows, a day or so, are taken to share a cause.
        self.near = max(1, self.calendar.full_windows // 28)
