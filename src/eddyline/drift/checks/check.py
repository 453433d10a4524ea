"""What the checks share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from eddyline.drift.profiles.keys import Record
from eddyline.drift.profiles.profile import ClosedWindow
from eddyline.drift.profiles.totals import padded_totals
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.targets import TestTargets


class Breach(NamedTuple):
    """What a check found of one target. It becomes an incident's signal."""

    target: int
    statistic: str
    value: float
    threshold: float
    #: The sentence, less the name of the target.
    words: str
    #: The window in which it began.
    first: int


class Check(ABC):
    """Looks at each window as it closes. It saves nothing, and is made anew after each fit."""

    def __init__(self, reference: Reference, targets: TestTargets) -> None:
        self.reference = reference
        self.targets = targets

    def totals(self, window: ClosedWindow, target: int) -> Record:
        """A target's `TOTALS` in a window: all zero if its column hadn't appeared."""
        channel = self.reference.binning.targets["channel"][target]
        return padded_totals(window.profile.totals[channel : channel + 1], 1, rows=0)[0]

    @abstractmethod
    def breaches(self, now: ClosedWindow, earlier: list[ClosedWindow]) -> Iterator[Breach]:
        """What is wrong with a window that has rows. `earlier` are those before it, in order."""
