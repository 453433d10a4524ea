"""What becomes of a window's warnings and alarms."""

from dataclasses import dataclass

from eddyline.base.arrays import Floats
from eddyline.drift.incidents.markers import markers
from eddyline.drift.incidents.tracker import IncidentTracker
from eddyline.drift.incidents.wording import Account
from eddyline.drift.profiles.profile import Past
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.targets import TestTargets
from eddyline.drift.reference.thresholds import ALARM, EACH, LEVEL, QUIET, SPAN, STATISTIC, STRENGTH

#: An incident lists its strongest signals. On a wide table there may be hundreds.
MOST_SIGNALS, MOST_EVIDENCE = 20, 8


@dataclass(frozen=True)
class AlarmRouter:
    """Dates each new change, gives it to an incident and puts it in words."""

    episodes: IncidentTracker
    reference: Reference
    subjects: TestTargets
    #: The latest windows, up to the one just closed, and the first that may be part of a change.
    windows: list[Past]
    earliest: int

    def take(self, findings: Floats) -> bool:
        """True if a subject was newly flagged. A finding that merely echoes another is cleared."""
        episodes, window = self.episodes, self.windows[-1].window
        fresh = [
            subject
            for subject in findings[:, LEVEL].nonzero()[0].tolist()
            if not episodes.continues(subject, window, findings[subject, EACH:].tolist())
        ]
        # Whole columns come first, so that pairs, segments and scores can be put down to them.
        fresh.sort(key=lambda s: (s not in self.subjects.inputs, -findings[s, STRENGTH]))
        known, flagged = len(episodes.incidents), False
        for subject in fresh:
            if episodes.echoes(subject, self.subjects, findings[subject, STRENGTH]):
                findings[subject, [LEVEL, STRENGTH]] = QUIET, -1
            elif findings[subject, LEVEL] == ALARM:
                self._report(subject, window, findings[subject])
                flagged = True
        for index in range(known, len(episodes.incidents)):
            self._mark(index)
        return flagged

    def _report(self, subject: int, window: int, finding: Floats) -> None:
        episodes, span = self.episodes, int(self.reference.lengths[int(finding[SPAN])])
        reach = span if subject in episodes.flags else max(2 * span, episodes.near, 4)
        recent = [past for past in self.windows[-reach:] if past.window >= self.earliest]
        change = self.reference.locate(subject, int(finding[STATISTIC]), recent)
        first = change.windows[0].window
        index = episodes.place(subject, self.subjects, first, window, span, finding[STRENGTH])
        incident = episodes.incidents[index]
        channels = self.subjects.channels
        told = any(channels[s] == channels[subject] for s in episodes.episodes[index].subjects)
        episodes.flag(index, subject, first, window, finding[EACH:].tolist())
        if not told and len(incident.signals) < MOST_SIGNALS:
            account = Account(subject, change, self.reference.grid, self.subjects)
            incident.signals.append(account.signal(finding))
            if len(incident.evidence) < MOST_EVIDENCE and (evidence := account.evidence()):
                incident.evidence.append(evidence)

    def _mark(self, index: int) -> None:
        episode = self.episodes.episodes[index]
        after = [past for past in self.windows if past.window >= episode.first]
        phases = {past.phase for past in after}
        before = [p for p in self.windows if p.window < episode.first and p.phase in phases]
        found = markers(before, after, episode.subjects, self.subjects)
        self.episodes.incidents[index].markers = found
