"""The latest windows, and which targets are waiting for a reference to be made from them."""

import math
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.stack import ProfileStack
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
    #: In order. The last may hold windows that are about to be judged.
    _parts: list[ProfileStack]
    #: By target.
    pending: dict[int, PendingFit]
    _sampled_rows: int

    def __init__(self, calendar: Calendar, sources: int) -> None:
        self.calendar = calendar
        self._parts = []
        self.pending = {}
        self._sampled_rows = _SAMPLED_KEYS // sources
        self._restore()

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._slices(-math.inf, math.inf))

    def between(
        self, first: float, stop: int, channels: Integers | None = None, most: int | None = None
    ) -> ProfileStack | None:
        """The windows from `first` until `stop`, if there are any.

        It may be just some `channels` of them, and just the `most` that are latest.
        """
        parts = self._slices(first, stop, most)
        if channels is not None:
            parts = [part.only(channels) for part in parts]
        return ProfileStack.joined(parts) if len(parts) > 1 else parts[0] if parts else None

    def thinned(self, windows: ProfileStack, among: int) -> ProfileStack:
        """Windows with no more than their share of the memory."""
        rows = max(_FEWEST_SAMPLED_ROWS, self._sampled_rows // among)
        return windows.thinned(_ITEMS // among, rows)

    def remember(self, windows: ProfileStack) -> None:
        """Keep the next windows, in place of any that had their numbers."""
        if not len(windows):
            return
        parts = self._parts
        first = windows.first
        while parts and parts[-1].first >= first:
            parts.pop()
        if parts and parts[-1].windows[-1] >= first:
            parts[-1] = ProfileStack.joined([parts[-1][: parts[-1].windows.searchsorted(first)]])
        self.forget_old()
        parts.append(ProfileStack.joined([self.thinned(windows, self.calendar.full_windows)]))

    def forget_old(self) -> None:
        """Call this when all the windows have been judged."""
        spare = sum(map(len, self._parts)) - self.calendar.full_windows
        while self._parts and (spare := spare - len(self._parts[0])) >= 0:
            del self._parts[0]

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
            windows = self.between(pending.since, window)
            count = len(windows or ())
            was_chosen = self.calendar.reference_from == pending.since
            if was_chosen and not (windows and windows.rows.any()):
                raise InputError("There are no events in the period given as --reference.")
            growing = count < stages[-1] and not was_chosen
            first_stage = self.calendar.stages[0]
            wait = next((n - count for n in stages if n > count), first_stage)
            self.pending |= dict.fromkeys(targets, pending._replace(due=window + wait))
            if growing and count < min(first_stage, pending.due - pending.since):
                continue  # a gap has left too few
            targets = [target for target in targets if target not in off]
            for target in () if growing else targets:
                del self.pending[target]
            if targets and windows:
                yield Fitting(targets, _unspoiled(windows, pending), growing)
        self._restore()

    def _slices(self, first: float, stop: float, most: int | None = None) -> list[ProfileStack]:
        """Of the reference period that ends before `stop`, the windows from `first` on."""
        room = min(most or self.calendar.full_windows, self.calendar.full_windows)
        slices = []
        for part in reversed(self._parts):
            earliest, end = part.windows.searchsorted([first, stop]).tolist()
            start = max(earliest, end - room)
            if start < end:
                slices.append(part[start:end])
            room -= end - start
            if start or not room:
                break
        return slices[::-1]

    def _restore(self) -> None:
        #: No fitting is due before this window.
        self.due = min((pending.due for pending in self.pending.values()), default=math.inf)


def _unspoiled(windows: ProfileStack, pending: PendingFit) -> ProfileStack:
    """The windows less the spoiled ones, unless that is most of them."""
    is_kept = np.ones(len(windows), bool)
    for first, last in pending.spoiled:
        is_kept &= (windows.windows < first) | (windows.windows > last)
    kept = np.flatnonzero(is_kept)
    return windows.take(kept) if len(windows) > len(kept) >= len(windows) / 2 else windows
