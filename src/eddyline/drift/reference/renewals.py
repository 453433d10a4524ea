"""When each target gets a reference: at first, as that grows, and after a lasting change."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from eddyline.drift.calendar import MOST_WINDOWS
from eddyline.drift.profiles.layout import Layout
from eddyline.drift.profiles.series import Profiles
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.expectation import Fitting, Reference
from eddyline.drift.reference.recent_windows import RecentWindows
from eddyline.drift.reference.targets import TestTargets


@dataclass
class Renewals:
    """Fits and suspends the targets of a reference. It saves nothing of its own."""

    reference: Reference
    recent: RecentWindows
    layout: Layout
    #: The first window of the first reference, and the first window to be compared with it.
    start: int
    end: int
    #: Told of the targets whose change is over, since they are now held to something else.
    unflag: Callable[[Collection[int]], None]

    def __post_init__(self) -> None:
        self.retarget()

    def retarget(self) -> None:
        """Call this when the layout has changed."""
        self.targets = TestTargets(self.reference.binning, self.layout)

    def admit(self, now: ProfileStack) -> None:
        """Make targets of late channels, each at its first value."""
        for index in self.targets.unseen:
            if index >= now.width or not now.totals["present"][0, index]:
                continue
            channel = self.layout.channels[index]
            if self.layout.is_rule(channel):
                self.reference.add_rule(index, channel)
                self.retarget()
                continue
            targets = self.reference.add({index: channel})
            self.retarget()
            if channel.scored:
                self.start_over(targets, now.first)
            elif now.first >= self.end and (earlier := self.recent.between(self.start, now.first)):
                # It has been missing all along, as the test of missing values will find.
                self._fit(Fitting(targets, earlier))
            else:
                self.start_over(targets, self.start)

    def fit_due(self, window: int, off: Collection[int]) -> list[int]:
        """Fit what is due before `window`, and return its targets. Those that are `off` wait."""
        return [t for fitting in self.recent.fittings(window, off) for t in self._fit(fitting)]

    def fit_saved(self, targets: list[int], saved: Profiles) -> None:
        calendar = self.reference.calendar
        if not saved.is_one_table:
            saved.require_windows_of(calendar)
        self.layout.learn_from(saved.layout)
        windows = saved.as_reference(self.layout, MOST_WINDOWS)
        if saved.calendar.timed:
            windows.date(calendar)
        windows = self.recent.thinned(windows, len(windows))
        self._fit(Fitting(targets, windows, dated=saved.calendar.timed))

    def start_over(self, targets: list[int], since: int, wait: int | None = None) -> None:
        """Stop testing these targets until `wait` windows from `since` on make a reference."""
        since = max(since, self.start)
        due = max(since + (wait or self.reference.calendar.stages[0]), self.end)
        self.recent.schedule(targets, since, due)
        self.unflag(self.reference.suspend(targets))

    def rebuild(self, targets: list[int], first: int, flagged: Collection[int]) -> None:
        """Make the change that began in window `first` these targets' new normal. No rule's is."""
        targets = [target for target in targets if target not in self.targets.rules]
        if targets:
            targets += [pair for pair in self.reference.neighbours(targets) if pair not in flagged]
            wait = self.reference.calendar.rebuilding_stages[0]
            self.start_over(targets, first + 1, wait)  # the window in which it began is a mixture

    def _fit(self, fitting: Fitting) -> list[int]:
        chosen = set(fitting.targets)
        pairable = [target for target in self.targets.pairable if target in chosen]
        fitted = self.reference.fit(fitting, pairable)
        self.unflag(fitted)
        if len(self.targets.names) < len(self.reference):
            self.retarget()
        return fitted
