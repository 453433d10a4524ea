"""Gathering alarms into incidents: one for each cause, however long it lasts."""

import math
import operator
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Incident
from eddyline.drift.profiles.keys import Record
from eddyline.drift.reference.statistics import Statistic
from eddyline.drift.reference.targets import TestTargets

#: A signal this far past its threshold is dated well enough to be told from a related one.
CLEAR = 1.5
#: A window leans towards a change that only a span shows, if it is this far towards an alarm.
LEANING = 0.6
#: A flagged target has changed again if a statistic's strength multiplies by this.
_LEAP = 2
#: Statistics whose first alarm of this strength tells of a new cause, whatever else is wrong.
_SHARP = Statistic.MISSING_SHARE, Statistic.NEW_VALUES, Statistic.CHECK
_SHARP_STRENGTH = 1.25

#: A pair or a segment says no more than its column unless it is so many times as strong.
_PAIR_MARGIN = 2
_SEGMENT_MARGIN = 1.1
#: A pair this weak is the last to show a change that others showed before.
_STRAGGLING = 1.15

#: An unconfirmed incident multiplies its targets' squared thresholds by this, up to the cap.
_RAISE = 1.3
_CAP = 2.25


class Alarm(NamedTuple):
    """A target's new change."""

    target: int
    #: The windows in which it began and in which it was found, and how many were tested together.
    first: int
    window: int
    span: int
    strength: float


@dataclass
class Flag:
    """A target's part in an open incident."""

    incident: int
    #: The windows in which its change began and in which it last drew a warning or an alarm.
    first: int
    last: int
    #: The greatest strength of each statistic so far, and at least 1.
    peaks: list[float]


@dataclass
class Episode:
    """The windows behind an incident, and every target that has been part of it."""

    first: int
    last: int
    targets: list[int] = field(default_factory=list)


class IncidentTracker:
    """The incidents so far, by index, and the targets that are flagged in those still open."""

    calendar: Calendar
    incidents: list[Incident]
    episodes: list[Episode]
    #: The incidents that signals may still join, and those that labels keep from ending.
    open: list[int]
    held: list[int]
    flags: dict[int, Flag]
    _raised: dict[int, float]

    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        self.incidents = []
        self.episodes = []
        self.open = []
        self.held = []
        self.flags = {}
        self._raised = {}

    @property
    def factors(self) -> dict[int, float]:
        """On squared thresholds. They mustn't make a lasting change look as if it had ended."""
        return {t: factor for t, factor in self._raised.items() if t not in self.flags}

    @property
    def clearly_off(self) -> set[int]:
        return {target for target, flag in self.flags.items() if max(flag.peaks) >= CLEAR}

    @property
    def confirmed(self) -> list[int]:
        """Flagged targets whose change labels have confirmed. They have nothing more to say."""
        statuses = ((t, self.incidents[flag.incident].status) for t, flag in self.flags.items())
        return [target for target, status in statuses if status == "confirmed"]

    @property
    def next_expiry(self) -> float:
        """The window in which `expire` next has work to do, unless alarms go on."""
        lasts = [self.episodes[index].last for index in self.open]
        lasts += [flag.last for flag in self.flags.values()]
        return min(lasts) + self.calendar.quiet_windows if lasts else math.inf

    def flags_of(self, index: int) -> dict[int, Flag]:
        return {target: flag for target, flag in self.flags.items() if flag.incident == index}

    def begin(self, first: int, last: int, start: int, alarm_at: int) -> int:
        index = len(self.incidents)
        self.open.append(index)
        self.incidents.append(Incident(index + 1, start, alarm_at))
        self.episodes.append(Episode(first, last))
        return index

    def continues(self, target: int, window: int, finding: Record) -> bool:
        """Whether a warning or alarm is more of a flagged change, and not another on top of it."""
        if (flag := self.flags.get(target)) is None:
            return False
        strengths = finding["strengths"].tolist()
        if any(map(operator.gt, strengths, flag.peaks)):
            peaks = list(map(max, flag.peaks, strengths))
            is_young = window - flag.first <= 2 * self.calendar.near_windows
            has_leapt = any(new > _LEAP * old for new, old in zip(peaks, flag.peaks, strict=True))
            is_sharp = any(flag.peaks[s] == 1 and peaks[s] > _SHARP_STRENGTH for s in _SHARP)
            if (has_leapt or is_sharp) and not is_young:
                return False
            flag.peaks = peaks
        flag.last = self.episodes[flag.incident].last = window
        if not finding["span"] or finding["own_strength"] >= LEANING:
            self.incidents[flag.incident].seen_until = self.calendar.bounds(window)[1]
        return True

    def echoes(self, target: int, targets: TestTargets, strength: float) -> bool:
        """Whether a pair or a segment shows no more than a change in one of its whole columns."""
        if target in targets.inputs or target in targets.scores or target in targets.rules:
            return False
        columns = targets.columns(target)
        margin = _PAIR_MARGIN if len(columns) > 1 else _SEGMENT_MARGIN
        return any(
            other in targets.inputs
            and targets.names[other] in columns
            and strength < margin * max(flag.peaks)
            for other, flag in self.flags.items()
        )

    def place(self, alarm: Alarm, targets: TestTargets) -> int:
        """The incident for an alarm, opened now if need be.

        It joins one that began at about the same time. A faint change may be an earlier one, found
        late. So it also joins one that shares a column, if that is recent or the change is vague.
        Scores share in every column.
        """
        near = self.calendar.near_windows
        apart = {index: abs(self.episodes[index].first - alarm.first) for index in self.open}
        nearest = min(apart, key=apart.__getitem__, default=None)
        if nearest is not None and apart[nearest] <= max(near, alarm.span):
            return nearest
        columns = set(targets.columns(alarm.target))
        is_score = alarm.target in targets.scores
        # One broken column shows in its pairs one by one, and in the weakest barely.
        straggles = len(columns) > 1 and (alarm.span >= near > 1 or alarm.strength < _STRAGGLING)
        is_vague = alarm.span > near or alarm.strength < 1 or is_score or straggles
        for index in reversed(self.open) if alarm.strength < CLEAR else ():
            others = map(targets.columns, self.episodes[index].targets)
            is_related = is_score or any(map(columns.intersection, others))
            if is_related and (is_vague or apart[index] < self.calendar.quiet_windows):
                return index
        start = self.calendar.bounds(alarm.first)[0]
        return self.begin(alarm.first, alarm.window, start, self.calendar.bounds(alarm.window)[1])

    def flag(self, index: int, alarm: Alarm, finding: Record) -> None:
        """Make an alarm's target part of an incident."""
        peaks = [max(1.0, strength) for strength in finding["strengths"].tolist()]
        self.flags[alarm.target] = Flag(index, alarm.first, alarm.window, peaks)
        self.incidents[index].seen_until = self.calendar.bounds(alarm.window)[1]
        episode = self.episodes[index]
        episode.last = alarm.window
        if alarm.target not in episode.targets:
            episode.targets.append(alarm.target)

    def unflag(self, targets: Collection[int]) -> None:
        for target in targets:
            self.flags.pop(target, None)

    def resolve(self, index: int, confirmed: bool) -> None:
        incident = self.incidents[index]
        targets = self.episodes[index].targets
        if confirmed:
            self._raised = {t: factor for t, factor in self._raised.items() if t not in targets}
        elif incident.status != "unconfirmed":
            self._raised |= {t: min(self._raised.get(t, 1) * _RAISE, _CAP) for t in targets}
        incident.status = "confirmed" if confirmed else "unconfirmed"

    def hold(self, index: int) -> None:
        self.incidents[index].end = None
        if index not in self.held:
            self.held.append(index)

    def release(self, index: int, end: int) -> None:
        """End an incident now, unless some target of it is still flagged."""
        self.held = [other for other in self.held if other != index]
        if not self.flags_of(index):
            self.open = [other for other in self.open if other != index]
            self.incidents[index].end = max(end, self.incidents[index].alarm_at)

    def settled(self, window: int) -> dict[int, list[int]]:
        """By their first window, the changes that are here to stay.

        Those have lasted a reference period, or half of one if confirmed. A change that passes
        sooner leaves the old reference in force, so its end is no new incident.
        """
        found: dict[int, list[int]] = {}
        period = self.calendar.full_windows
        for target, flag in self.flags.items():
            is_confirmed = self.incidents[flag.incident].status == "confirmed"
            needed = period // 2 if is_confirmed else period
            if flag.last == window and window - flag.first >= needed:
                found.setdefault(flag.first, []).append(target)
        return found

    def expire(self, window: int) -> dict[int, Flag]:
        """End the incidents that have been quiet for a cycle. Returns the flags that it drops."""
        quiet_since = window - self.calendar.quiet_windows
        for index in [index for index in self.open if self.episodes[index].last <= quiet_since]:
            self.open.remove(index)
            if index not in self.held:
                incident = self.incidents[index]
                last_seen = self.calendar.bounds(self.episodes[index].last)[1]
                incident.end = max(last_seen, incident.alarm_at)
        calm = {target: flag for target, flag in self.flags.items() if flag.last <= quiet_since}
        self.unflag(calm)
        return calm
