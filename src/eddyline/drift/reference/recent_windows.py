"""The latest windows, and which subjects are waiting for a reference to be made from them."""

import math
from collections.abc import Container, Iterator
from typing import NamedTuple

from eddyline.base.errors import InputError
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.profile import Past, Profile

#: The items, and the sampled keys, that all the remembered windows may hold: 24 MB and 16 MB.
_ITEMS = _SAMPLED = 2_000_000


class Fitting(NamedTuple):
    subjects: list[int]
    windows: list[Past]
    #: There will be another, from more windows.
    growing: bool


class RecentWindows:
    """One reference period of windows, thinned to a fixed size.

    A reference is fitted as soon as it can be used, and again at each of the calendar's stages
    until it is full. It then stays as it is until its subject changes for good.
    """

    calendar: Calendar
    windows: list[Past]
    #: By subject: the first window of its reference, and the one before which it is next fitted.
    pending: dict[int, tuple[int, int]]
    _sampled_rows: int

    def __init__(self, calendar: Calendar, sources: int) -> None:
        self.calendar, self.windows, self.pending = calendar, [], {}
        self._sampled_rows = _SAMPLED // sources
        self._restore()

    @property
    def nbytes(self) -> int:
        return sum(window.profile.nbytes for window in self.windows)

    def dated(self, window: int, start: int, end: int, profile: Profile) -> Past:
        exposure = (end - start) / self.calendar.window
        return Past(window, self.calendar.phase(start), exposure, profile)

    def thinned(self, window: Past, among: int) -> Past:
        """A window with no more than its share of the memory."""
        profile = window.profile.thinned(_ITEMS // among, max(4, self._sampled_rows // among))
        return window if profile is window.profile else window._replace(profile=profile)

    def remember(self, now: Past) -> None:
        self.windows.append(self.thinned(now, self.calendar.full_windows))
        if len(self.windows) > self.calendar.full_windows:
            del self.windows[0]

    def schedule(self, subjects: list[int], since: int, due: int) -> None:
        self.pending |= dict.fromkeys(subjects, (since, due))
        self._restore()

    def fittings(self, window: int, off: Container[int]) -> Iterator[Fitting]:
        """What is due before `window` is tested. Subjects that are `off` mustn't learn from it."""
        stages = self.calendar.stages
        ready = {subject: since for subject, (since, due) in self.pending.items() if due <= window}
        for since in sorted(set(ready.values())):
            windows = [held for held in self.windows if held.window >= since]
            chosen = self.calendar.reference_from == since
            if chosen and not any(held.profile.rows for held in windows):
                raise InputError("There are no events in the period given as --reference.")
            growing = len(windows) < stages[-1] and not chosen
            too_few = growing and len(windows) < stages[0]  # a gap can leave it so
            wait = next((n - len(windows) for n in stages if n > len(windows)), stages[0])
            subjects = [subject for subject in ready if ready[subject] == since]
            self.pending |= dict.fromkeys(subjects, (since, window + wait))
            subjects = [subject for subject in subjects if not too_few and subject not in off]
            for subject in () if growing else subjects:
                del self.pending[subject]
            if subjects:
                yield Fitting(subjects, windows, growing)
        self._restore()

    def _restore(self) -> None:
        #: No fitting is due before this window.
        self.due = min((due for _, due in self.pending.values()), default=math.inf)
