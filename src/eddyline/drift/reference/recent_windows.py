"""The latest windows, and which targets are waiting for a reference to be made from them."""

import math
from collections.abc import Container, Iterator
from typing import NamedTuple

from eddyline.base.errors import InputError
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.profile import ClosedWindow, Profile
from eddyline.drift.reference.expectation import Fitting

#: The items, and the sampled keys, that all the remembered windows may hold: 24 MB and 16 MB.
_ITEMS = 2_000_000
_SAMPLED_KEYS = 2_000_000
_FEWEST_SAMPLED_ROWS = 4


class PendingFit(NamedTuple):
    """A reference that isn't full yet."""

    #: Its first window, and the one before which it is next fitted.
    since: int
    due: int
    #: The first and last window of each passing change, which it mustn't take for normal.
    spoiled: tuple[tuple[int, int], ...] = ()


class RecentWindows:
    """One reference period of windows, thinned to a fixed size.

    A reference is fitted as soon as it can be used, and again at each of the calendar's stages
    until it is full. It then stays as it is until its target changes for good.
    """

    calendar: Calendar
    windows: list[ClosedWindow]
    #: By target.
    pending: dict[int, PendingFit]
    _sampled_rows: int

    def __init__(self, calendar: Calendar, sources: int) -> None:
        self.calendar = calendar
        self.windows = []
        self.pending = {}
        self._sampled_rows = _SAMPLED_KEYS // sources
        self._restore()

    @property
    def nbytes(self) -> int:
        return sum(window.profile.nbytes for window in self.windows)

    def since(self, first: int) -> list[ClosedWindow]:
        return [held for held in self.windows if held.window >= first]

    def dated(self, window: int, start: int, end: int, profile: Profile) -> ClosedWindow:
        exposure = self.calendar.exposure(start, end)
        return ClosedWindow(window, self.calendar.phase(start), exposure, profile)

    def thinned(self, window: ClosedWindow, among: int) -> ClosedWindow:
        """A window with no more than its share of the memory."""
        rows = max(_FEWEST_SAMPLED_ROWS, self._sampled_rows // among)
        profile = window.profile.thinned(_ITEMS // among, rows)
        return window if profile is window.profile else window._replace(profile=profile)

    def remember(self, now: ClosedWindow) -> None:
        self.windows.append(self.thinned(now, self.calendar.full_windows))
        if len(self.windows) > self.calendar.full_windows:
            del self.windows[0]

    def schedule(self, targets: list[int], since: int, due: int) -> None:
        self.pending |= dict.fromkeys(targets, PendingFit(since, due))
        self._restore()

    def spoil(self, target: int, first: int, last: int) -> None:
        """Keep these windows out of a target's reference, if that is still growing."""
        if pending := self.pending.get(target):
            self.pending[target] = pending._replace(spoiled=(*pending.spoiled, (first, last)))

    def fittings(self, window: int, off: Container[int]) -> Iterator[Fitting]:
        """What is due before `window` is tested. Targets that are `off` mustn't learn from it."""
        ready: dict[PendingFit, list[int]] = {}
        for target, pending in self.pending.items():
            if pending.due <= window:
                ready.setdefault(pending, []).append(target)
        stages = self.calendar.rebuilding_stages
        for pending, targets in sorted(ready.items()):
            windows = self.since(pending.since)
            was_chosen = self.calendar.reference_from == pending.since
            if was_chosen and not any(held.profile.rows for held in windows):
                raise InputError("There are no events in the period given as --reference.")
            growing = len(windows) < stages[-1] and not was_chosen
            first_stage = self.calendar.stages[0]
            wait = next((n - len(windows) for n in stages if n > len(windows)), first_stage)
            self.pending |= dict.fromkeys(targets, pending._replace(due=window + wait))
            if growing and len(windows) < min(first_stage, pending.due - pending.since):
                continue  # a gap has left too few
            targets = [target for target in targets if target not in off]
            for target in () if growing else targets:
                del self.pending[target]
            if targets:
                yield Fitting(targets, _unspoiled(windows, pending), growing)
        self._restore()

    def _restore(self) -> None:
        #: No fitting is due before this window.
        self.due = min((pending.due for pending in self.pending.values()), default=math.inf)


def _unspoiled(windows: list[ClosedWindow], pending: PendingFit) -> list[ClosedWindow]:
    """The windows less the spoiled ones, unless that is most of them."""
    spoiled = {window for first, last in pending.spoiled for window in range(first, last + 1)}
    kept = [held for held in windows if held.window not in spoiled]
    return kept if 2 * len(kept) >= len(windows) else windows
