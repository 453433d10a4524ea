"""A challenger's trial: it is promoted only if it wins on labels that mature after it began."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from eddyline.drift.calendar import Calendar
from eddyline.drift.performance.delayed_losses import DelayedLosses

#: To win, a challenger must lose this much less than the champion, by so many standard errors.
_MARGIN, _CERTAINTY = 0.01, 3.0


@dataclass
class Trial:
    incident: int
    start: int
    end: int | None = None
    outcome: Literal["on trial", "promoted", "dropped"] = "on trial"
    #: How much less the challenger lost than the champion on the same rows, as a share.
    gain: float | None = None


class Contest:
    """The score between a challenger and the champion."""

    outcomes: DelayedLosses
    #: For each matured period: its rows, both losses, and the squares of their differences.
    periods: list[tuple[float, ...]]

    def __init__(self, calendar: Calendar) -> None:
        self.outcomes, self.periods = DelayedLosses(calendar), []

    def close(self, window: int, now: int) -> None:
        self.outcomes.close(window)
        for period in self.outcomes.matured(now):
            ours, theirs = period.losses.astype(np.float64).T
            self.periods.append((len(ours), ours.sum(), theirs.sum(), ((theirs - ours) ** 2).sum()))

    @property
    def gain(self) -> float | None:
        _, ours, theirs, _ = np.sum(self.periods or [(0, 0, 0, 0)], axis=0)
        return float(1 - ours / theirs) if theirs else None

    def is_won(self, streak: int, wobble: float) -> bool:
        """Whether the challenger is clearly better in all, and in each of the last few periods.

        `wobble` is the share by which a period's loss routinely varies. A lead within it is luck.
        """
        last = self.periods[-streak:]
        if len(last) < streak or any(ours >= theirs for _, ours, theirs, _ in last):
            return False
        rows, ours, theirs, squares = np.sum(self.periods, axis=0)
        lead, margin = theirs - ours, max(_MARGIN, wobble / len(self.periods) ** 0.5)
        return bool(
            lead >= margin * theirs and lead**2 > _CERTAINTY**2 * (squares - lead**2 / rows)
        )
