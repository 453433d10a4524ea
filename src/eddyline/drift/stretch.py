"""Consecutive windows that are judged under the same references and thresholds."""

from bisect import bisect_left

import numpy as np

from eddyline.base.arrays import Records
from eddyline.drift.checks import CHECKS, Breach
from eddyline.drift.incidents.tracker import IncidentTracker
from eddyline.drift.partial_windows import lacks_weekdays
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.column_effects import ColumnEffects
from eddyline.drift.reference.histogram import as_matrix
from eddyline.drift.reference.renewals import Renewals
from eddyline.drift.reference.statistics import Statistic
from eddyline.drift.reference.thresholds import ALARM, FINDING, silence
from eddyline.drift.verdicts import State, Verdicts

#: The strength of a breach of a check.
UNMISTAKABLE = 2.0


class JudgingTerms:
    """What follows from the flags, and from which targets are tested. Made anew as they change."""

    def __init__(self, renewals: Renewals, tracker: IncidentTracker, muted: list[str]) -> None:
        reference = renewals.reference
        recent = renewals.recent
        targets = renewals.targets
        self.factors = tracker.factors
        self.confirmed = tracker.confirmed
        reference.raise_thresholds(self.factors)
        tested = reference.tested.tolist()
        waiting = [target for target in recent.pending if not tested[target]] + self.confirmed
        self.renewals = renewals
        self.targets = targets
        self.rebuilding = tuple(dict.fromkeys(targets.names[t] for t in sorted(waiting)))
        self.muted = targets.of_columns(muted)
        self.silent = self.muted + self.confirmed
        self.lacks_weekdays = lacks_weekdays(recent, reference)
        self.effects = ColumnEffects(reference, targets, self.rebuilding)
        self.checks = [check(reference, targets, recent) for check in CHECKS]


class WindowStretch:
    """Some consecutive windows, counted at once and judged a few at a time.

    `observed` are their histograms by target, if those have been counted.
    """

    def __init__(
        self, windows: ProfileStack, terms: JudgingTerms, observed: Records | None = None
    ) -> None:
        self.windows = windows
        self.terms = terms
        self.first = windows.first
        #: The next window to be judged, and the one after the last.
        self.next = self.first
        self.stop = self.first + len(windows)
        self.sides = terms.renewals.reference.comparands(windows, observed)
        self._findings = np.zeros((len(windows), len(terms.targets.names)), FINDING)
        is_suspect = np.zeros(len(windows), bool)
        for check in terms.checks:
            is_suspect |= check.suspects(windows)
        self._suspects = [*windows.windows[is_suspect].tolist(), self.stop]
        #: The first window in which a channel that is no target has a value.
        self.arrival = self.stop
        if unseen := [channel for channel in terms.targets.unseen if channel < windows.width]:
            has_values = windows.totals["present"][:, unseen].any(axis=1)
            self.arrival = int(windows.windows[has_values].min(initial=self.stop))

    def window(self, number: int) -> ProfileStack:
        return self.windows[number - self.first : number - self.first + 1]

    def rest(self, terms: JudgingTerms, fitted: list[int]) -> "WindowStretch":
        """The windows that are yet to be judged, under other terms. Some targets have new cells."""
        judged = self.next - self.first
        windows = self.windows[judged:]
        if terms.targets is not self.terms.targets:
            return WindowStretch(windows, terms)
        observed = self.sides.observed[judged:]
        if fitted:
            counted = terms.renewals.reference.binning.histograms(windows, np.array(fitted))
            as_matrix(observed)[:, fitted] = as_matrix(counted)
        return WindowStretch(windows, terms, observed)

    def judge(self, last: int, allowance: float) -> tuple[Records, dict[int, Breach]]:
        """Go on up to window `last`, or to one that may need following up.

        Returns the findings of the window that it stops after, and its breaches by target.
        """
        suspect = self._suspects[bisect_left(self._suspects, self.next)]
        start = self.next - self.first
        stop = min(last + 1, suspect + 1, self.arrival, self.stop) - self.first
        reference = self.terms.renewals.reference
        stop = reference.judge(self.sides, start, stop, self._findings, allowance)
        self.next = self.first + stop
        findings = self._findings[stop - 1]
        breaches = self._check(findings) if self.next > suspect else {}
        if self.terms.silent:
            silence(self._findings[start : stop - 1], self.terms.silent)
            silence(findings, self.terms.muted)
        return findings, breaches

    def verdicts(self) -> Verdicts:
        """Those of the windows that were judged."""
        terms = self.terms
        calendar = terms.renewals.reference.calendar
        windows = self.windows[: self.next - self.first]
        findings = self._findings[: len(windows)]
        strengths = terms.targets.strongest(findings["strength"])
        states = findings["level"].max(axis=1)
        is_early = windows.windows < terms.renewals.end
        is_untested = (strengths.max(axis=1) < 0) & ((windows.rows > 0) | is_early)
        if is_untested.any():
            why = np.where(is_early | (not terms.rebuilding), State.REFERENCE, State.REBUILDING)
            is_before = windows.windows < terms.renewals.start
            why[is_before] = State.BURN_IN
            why[is_before & (windows.windows < calendar.first_whole_window)] = State.PARTIAL
            states = np.where(is_untested, why, states)
        bounds = calendar.starts(np.arange(self.first, self.next + 1))
        return Verdicts(
            bounds[:-1],
            bounds[1:],
            windows.rows.copy(),
            states,
            terms.targets.distinct_names,
            strengths,
            terms.effects.of(windows),
            terms.rebuilding,
        )

    def _check(self, findings: Records) -> dict[int, Breach]:
        """Run the checks on the window just judged, and make each breach an alarm."""
        now = self.window(self.next - 1)
        breaches = {b.target: b for check in self.terms.checks for b in check.breaches(now)}
        for target in breaches:
            finding = findings[target]
            finding["level"] = ALARM
            finding["span"] = 0
            finding["strength"] = max(finding["strength"], UNMISTAKABLE)
            finding["strengths"][Statistic.CHECK] = UNMISTAKABLE
        return breaches
