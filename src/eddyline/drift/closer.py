"""Closing windows: many in one kernel call, with a pause wherever something happens."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from eddyline.base.arrays import Records
from eddyline.drift.checks import Breach
from eddyline.drift.incidents.router import AlarmRouter
from eddyline.drift.incidents.tracker import IncidentTracker
from eddyline.drift.partial_windows import allowance, is_partial, may_be_closed
from eddyline.drift.profiles.profiler import Profiler
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.expectation import RATE_TARGET
from eddyline.drift.reference.histogram import as_matrix
from eddyline.drift.reference.interim import InterimReferences
from eddyline.drift.reference.renewals import Renewals
from eddyline.drift.reference.thresholds import silence
from eddyline.drift.stretch import UNMISTAKABLE, JudgingTerms, WindowStretch
from eddyline.drift.verdicts import Verdicts


@dataclass
class WindowCloser:
    """Compares windows with their reference, and follows up what it finds. It saves nothing."""

    renewals: Renewals
    tracker: IncidentTracker
    interim: InterimReferences
    muted: list[str]
    #: The window after the last that was closed.
    next: int

    def __post_init__(self) -> None:
        self._coming: Iterator[ProfileStack] = iter(())
        self._until: int | None = None
        self._stretch: WindowStretch | None = None
        self._terms: JudgingTerms | None = None
        self._verdicts: list[Verdicts] = []

    def expect(self, stacks: Iterable[ProfileStack], until: int | None = None) -> None:
        """Take the next windows, in place of any that haven't been closed.

        `until` is the time of the last event, if there is one window and it may not be over.
        """
        self._end_stretch()
        self._coming = (run for stack in stacks for run in stack.runs())
        self._until = until

    def advance(self, through: float) -> None:
        """Close windows up to this one, or to one in which an incident opens, grows or ends."""
        while self.next <= through and (stretch := self._ahead()) and stretch.next <= through:
            if self._close_some(self._renewed(stretch), through):
                return

    def conclude(self) -> list[Verdicts]:
        """Close all the windows. Returns the verdicts since the last call."""
        while stretch := self._ahead():
            self._close_some(self._renewed(stretch), math.inf)
        self._coming = iter(())
        self.renewals.recent.forget_old()
        verdicts = self._verdicts
        self._verdicts = []
        return verdicts

    def revise(self) -> None:
        """Call this after any change to the flags, or to which targets are tested or muted."""
        self._terms = None

    @property
    def _current_terms(self) -> JudgingTerms:
        self._terms = self._terms or JudgingTerms(self.renewals, self.tracker, self.muted)
        return self._terms

    def _ahead(self) -> WindowStretch | None:
        """The stretch that has the next window."""
        if self._stretch and self._stretch.next < self._stretch.stop:
            return self._stretch
        self._end_stretch()
        if windows := next(self._coming, None):
            self._begin(windows)
            self._stretch = WindowStretch(windows, self._current_terms)
        return self._stretch

    def _begin(self, windows: ProfileStack) -> None:
        renewals = self.renewals
        calendar = renewals.reference.calendar
        if renewals.targets.layout_size < len(renewals.layout.channels):
            renewals.retarget()
            self.revise()
        # Long silences are skipped. But one that may come every week belongs in a reference.
        if 0 < windows.first - self.next <= calendar.longest_closure:
            closed = Profiler(renewals.layout).empty(np.arange(self.next, windows.first))
            renewals.recent.remember(closed.date(calendar).since(renewals.start))
        windows.date(calendar)
        if is_partial(calendar, windows.first, self._until):
            windows.places["exposure"][0] = 0
        renewals.recent.remember(windows.since(renewals.start))

    def _end_stretch(self) -> None:
        if self._stretch and self._stretch.next > self._stretch.first:
            self._verdicts.append(self._stretch.verdicts())
        self._stretch = None

    def _renewed(self, stretch: WindowStretch) -> WindowStretch:
        """The stretch to go on with, once what is due before its next window has been fitted."""
        renewals = self.renewals
        window = stretch.next
        fitted = []
        if window == stretch.arrival:
            renewals.admit(stretch.window(window))
            self.revise()
        if window >= renewals.recent.due:
            fitted = renewals.fit_due(window, self.tracker.clearly_off)
            self.revise()
        if stretch.terms is not self._terms:
            self._end_stretch()
            stretch = stretch.rest(self._current_terms, fitted)
            self._stretch = stretch
        return stretch

    def _close_some(self, stretch: WindowStretch, through: float) -> bool:
        """Close one window or more. Returns whether an incident opened, grew or ended."""
        tracker = self.tracker
        terms = stretch.terms
        window = stretch.next
        expiry = tracker.next_expiry
        last = min(through, self.renewals.recent.due - 1, expiry, stretch.stop)
        is_part = is_partial(self.renewals.reference.calendar, window, self._until)
        extra = self._allow_for_missing_rows(stretch) if is_part or terms.lacks_weekdays else 0.0
        if is_part or terms.lacks_weekdays or self.interim or last < window:
            last = window
        findings, breaches = stretch.judge(int(last), extra)
        self.next = stretch.next
        has_changed = False
        if (off := findings["level"].nonzero()[0].tolist()) or self.interim:
            has_changed = self._follow_up(stretch, off, findings, breaches)
        elif terms.silent:
            silence(findings, terms.silent)
        if self.next > expiry:
            has_changed |= self._expire(self.next - 1)
        if has_changed and (terms.factors, terms.confirmed) != (tracker.factors, tracker.confirmed):
            self.revise()
        return has_changed

    def _allow_for_missing_rows(self, stretch: WindowStretch) -> float:
        """Excuse the next window's count of events, if need be. Returns its `allowance`."""
        reference = self.renewals.reference
        place = stretch.window(stretch.next).places[0]
        if stretch.terms.lacks_weekdays and may_be_closed(place, self.renewals.recent, reference):
            as_matrix(stretch.sides.observed)[stretch.next - stretch.first, RATE_TARGET] = 0
        is_part = is_partial(reference.calendar, stretch.next, self._until)
        return allowance(place, self._until, reference) if is_part else 0.0

    def _follow_up(
        self, stretch: WindowStretch, off: list[int], findings: Records, breaches: dict[int, Breach]
    ) -> bool:
        """Open and extend incidents. Returns whether a target was flagged, or starts over."""
        tracker = self.tracker
        window = self.next - 1
        router = AlarmRouter(tracker, self.renewals, window, stretch.window)
        router.take(off, findings, breaches)
        router.take_second_changes(self.interim, findings)
        router.add_markers()
        if confirmed := tracker.confirmed:
            silence(findings, confirmed)
        settled = tracker.settled(window) if off else {}
        for first, targets in settled.items():
            self.renewals.rebuild(targets, first, tracker.flags)
            self.revise()
        return router.has_flagged or bool(settled)

    def _expire(self, window: int) -> bool:
        """Returns whether any flag or incident has been quiet for long enough to end."""
        if window < self.tracker.next_expiry:
            return False
        for target, flag in self.tracker.expire(window).items():
            if max(flag.peaks) >= UNMISTAKABLE:  # it mustn't be taken for normal
                self.renewals.recent.spoil(target, flag.first, flag.last)
        return True
