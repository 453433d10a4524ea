"""What the checks share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.recent_windows import RecentWindows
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
    """Looks at windows as they close. It saves nothing, and is made anew after each fit."""

    def __init__(self, reference: Reference, targets: TestTargets, recent: RecentWindows) -> None:
        self.reference = reference
        self.targets = targets
        self.recent = recent

    def column(self, target: int, now: ProfileStack, earlier: int = 0) -> ProfileStack:
        """A target's channel alone: in up to so many windows before `now`, and then in `now`."""
        channel = self.reference.binning.targets["channel"][target : target + 1]
        before = self.recent.between(-math.inf, now.first, channel, earlier) if earlier else None
        own = now.only(channel)
        return ProfileStack.joined([before, own]) if before else own

    def suspects(self, windows: ProfileStack) -> NDArray[np.bool_]:
        """Which windows `breaches` needs to see. The fewer, the quicker the watch."""
        return windows.rows > 0

    @abstractmethod
    def breaches(self, now: ProfileStack) -> Iterator[Breach]:
        """What is wrong with one window."""
