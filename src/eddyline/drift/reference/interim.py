"""Seeing a second change in a column while the first is still under way.

Against its old reference such a column alarms in every window, whatever else befalls it. So it is
also held against the windows since its change, until it has passed or become the new reference.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Records
from eddyline.drift.profiles.keys import Record
from eddyline.drift.profiles.layout import Channel
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.expectation import Fitting, Reference
from eddyline.drift.reference.recent_windows import RecentWindows
from eddyline.drift.reference.thresholds import ALARM, FINDING

#: The strength that a second change must have, since its reference is short and far from settled.
_CLEAR = 1.5


class SecondChange(NamedTuple):
    target: int
    #: What it was seen against, its target there, and the finding of the window before the latest.
    reference: Reference
    own_target: int
    finding: Record
    #: The first window that it may have begun in.
    earliest: int


class InterimReference:
    """The reference of some targets, from the windows since they changed together."""

    #: In the order of the reference's own targets, which come after its event rate.
    targets: list[int]
    reference: Reference
    #: The first window after those that were fitted, and the one before which it is next fitted.
    first_tested: int
    due: int
    #: The findings of the latest window.
    findings: Records

    def __init__(
        self, main: Reference, channels: dict[int, Channel], windows: ProfileStack
    ) -> None:
        """`channels` are by their target in `main`."""
        calendar = main.calendar
        self.targets = list(channels)
        self.reference = Reference(calendar, main.sensitivity)
        indexes = main.binning.targets["channel"][self.targets].tolist()
        own = self.reference.add(dict(zip(indexes, channels.values(), strict=True)))
        self.reference.fit(Fitting(own, windows, growing=True), pairable=[])
        self.reference.allow_for(np.array(own), main.tests.routine[self.targets])
        self.first_tested = int(windows.windows[-1]) + 1
        self.due = self.first_tested + len(windows)
        self.findings = np.zeros(len(self.reference), FINDING)

    @property
    def suspects(self) -> list[int]:
        """The own targets that were clearly off in the latest window."""
        is_clear = (self.findings["level"] == ALARM) & (self.findings["strength"] >= _CLEAR)
        return np.flatnonzero(is_clear).tolist()


class InterimReferences:
    #: By the first window of their change.
    _of_change: dict[int, InterimReference]

    def __init__(self) -> None:
        self._of_change = {}

    def __bool__(self) -> bool:
        return bool(self._of_change)

    @property
    def nbytes(self) -> int:
        return sum(interim.reference.nbytes for interim in self._of_change.values())

    def keep_only(self, changes: set[int]) -> None:
        self._of_change = {f: held for f, held in self._of_change.items() if f in changes}

    def second_changes(
        self,
        first: int,
        alarming: dict[int, Channel],
        main: Reference,
        recent: RecentWindows,
        now: ProfileStack,
    ) -> Iterator[SecondChange]:
        """Test the change that began in window `first`, of whose targets some are `alarming` now.

        A window in which a change ends is unlike both references too. So a second change is told
        a window late, and only if its target is then still unlike the old reference.
        """
        interim = self._of_change.get(first)
        suspects = interim.suspects if interim else []
        for own in suspects:
            assert interim is not None
            if (target := interim.targets[own - 1]) in alarming:
                finding = interim.findings[own]
                yield SecondChange(target, interim.reference, own, finding, interim.first_tested)
        due = interim.due if interim else first + 1 + main.calendar.interim_windows
        window = now.first
        is_due = alarming and not suspects and window >= due
        # The window in which the change began is a mixture, and the latest is yet to be tested.
        if is_due and (windows := recent.between(first + 1, window)):
            interim = self._of_change[first] = InterimReference(main, alarming, windows)
        if interim:
            interim.findings = interim.reference.compare(now)
