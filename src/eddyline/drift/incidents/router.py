"""What becomes of a window's warnings and alarms."""

from collections.abc import Callable
from dataclasses import dataclass, field

from eddyline.base.arrays import Records
from eddyline.drift.checks import Breach
from eddyline.drift.incidents.markers import markers
from eddyline.drift.incidents.tracker import CLEAR, Alarm, IncidentTracker
from eddyline.drift.incidents.wording import Account
from eddyline.drift.profiles.keys import Record
from eddyline.drift.profiles.layout import Channel
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.interim import InterimReferences, SecondChange
from eddyline.drift.reference.renewals import Renewals
from eddyline.drift.reference.thresholds import ALARM, QUIET, UNTESTED
from eddyline.features.roles import Role

#: An incident lists its strongest signals. On a wide table there may be hundreds.
MOST_SIGNALS = 20
MOST_EVIDENCE = 8

#: A new change is looked for at least so many windows back, or two of the spans that showed it.
_FEWEST_WINDOWS_BACK = 4


@dataclass
class AlarmRouter:
    """Dates each new change in one window, gives it to an incident and puts it in words."""

    tracker: IncidentTracker
    renewals: Renewals
    #: The window just closed, and what gives its profile.
    window: int
    profile_of: Callable[[int], ProfileStack]
    #: Whether any target was newly flagged.
    has_flagged: bool = False
    #: The first signal of each incident that was opened, by its index.
    _leads: dict[int, Account] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.reference = self.renewals.reference
        self.targets = self.renewals.targets

    def take(self, off: list[int], findings: Records, breaches: dict[int, Breach]) -> None:
        """Take the targets that aren't quiet. A finding that merely echoes another is cleared."""
        strengths = findings["strength"]
        fresh = [t for t in off if not self.tracker.continues(t, self.window, findings[t])]
        # Whole columns come first, so that pairs, segments and scores can be put down to them.
        fresh.sort(key=lambda target: (target not in self.targets.inputs, -strengths[target]))
        for target in fresh:
            finding = findings[target]
            if self.tracker.echoes(target, self.targets, finding["strength"]):
                finding["level"] = QUIET
                finding["strength"] = UNTESTED
            elif finding["level"] == ALARM:
                self._report(target, finding, breaches.get(target))

    def take_second_changes(self, interim: InterimReferences, findings: Records) -> None:
        """Look for a further change in each column whose change is under way."""
        own_strengths = findings["own_strength"]
        if not interim and all(own_strengths[target] < CLEAR for target in self.tracker.flags):
            return
        alarming: dict[int, dict[int, Channel]] = {}
        for target, flag in self.tracker.flags.items():
            channel = self.targets.whole.get(target)
            if channel and channel.role != Role.TEXT:
                of_change = alarming.setdefault(flag.first, {})
                if own_strengths[target] >= CLEAR:
                    of_change[target] = channel
        interim.keep_only(set(alarming))
        now = self.profile_of(self.window)
        for first, channels in alarming.items() if now.rows.item() else ():
            parts = (self.reference, self.renewals.recent, now)
            for change in interim.second_changes(first, channels, *parts):
                self._take_second(change, findings)

    def add_markers(self) -> None:
        """To the incidents that were opened, now that all their targets are known."""
        for index, lead in self._leads.items():
            changed = self.tracker.episodes[index].targets
            self.tracker.incidents[index].markers = markers(lead, changed, self.targets)

    def _take_second(self, change: SecondChange, findings: Records) -> None:
        target, reference, own, finding, earliest = change
        span = reference.calendar.spans[finding["span"]]
        if not (windows := self._latest(self._reach(span) + 1)[:-1].since(earliest)):
            return
        first = reference.locate(own, finding["statistic"], windows)
        alarm = Alarm(target, first, self.window, span, finding["strength"])
        if (index := self._flag(alarm, findings[target])) is not None:
            account = Account(target, self.targets, windows.since(first), reference, own)
            self._tell(index, account, finding, None)

    def _latest(self, count: int | None = None) -> ProfileStack:
        """The latest windows that may be part of a change, up to the one just closed."""
        compared = self.renewals.recent.between(self.renewals.end, self.window + 1, most=count)
        return compared or self.profile_of(self.window)

    def _reach(self, span: int) -> int:
        return max(2 * span, self.reference.calendar.near_windows, _FEWEST_WINDOWS_BACK)

    def _report(self, target: int, finding: Record, breach: Breach | None) -> None:
        span = self.reference.calendar.spans[finding["span"]]
        if breach:
            windows = self._latest().since(breach.first)
            first = windows.first
        else:
            reach = span if target in self.tracker.flags else self._reach(span)
            windows = self._latest(reach)
            first = self.reference.locate(target, finding["statistic"], windows)
        alarm = Alarm(target, first, self.window, span, finding["strength"])
        if (index := self._flag(alarm, finding)) is None:
            return
        if index in self._leads and not breach:  # what is told together is told of one period
            during = self._leads[index].windows
        else:
            during = windows.since(first)
        self._tell(index, Account(target, self.targets, during, self.reference), finding, breach)

    def _flag(self, alarm: Alarm, finding: Record) -> int | None:
        """Make an alarm part of an incident. Returns its index, if the alarm needs telling."""
        self.has_flagged = True
        index = self.tracker.place(alarm, self.targets)
        others = self.tracker.episodes[index].targets
        is_full = len(self.tracker.incidents[index].signals) >= MOST_SIGNALS
        is_told = is_full or any(self.targets.are_told_together(alarm.target, t) for t in others)
        self.tracker.flag(index, alarm, finding)
        return None if is_told else index

    def _tell(self, index: int, account: Account, finding: Record, breach: Breach | None) -> None:
        incident = self.tracker.incidents[index]
        if not incident.signals:
            self._leads[index] = account
        incident.signals.append(account.signal_of(breach) if breach else account.signal(finding))
        if len(incident.evidence) < MOST_EVIDENCE and (evidence := account.evidence()):
            incident.evidence.append(evidence)
