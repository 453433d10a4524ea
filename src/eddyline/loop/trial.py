"""A challenger's trial: it is promoted only if it wins on rows that it predicted beforehand."""

from dataclasses import dataclass
from operator import add
from typing import Literal, NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.drift.calendar import Calendar

#: To win, a challenger must lose this much less than the champion, by so many standard errors.
_MARGIN = 0.02
_CERTAINTY = 3.0
#: Windows are pooled until they have this many labels, or this share of a reference's rows.
_ENOUGH_LABELS = 200
_ENOUGH_SHARE = 1 / 16


@dataclass
class Trial:
    incident: int
    start: int
    end: int | None = None
    outcome: Literal["on trial", "promoted", "dropped"] = "on trial"
    #: How much less the challenger lost than the champion on the same rows, as a share.
    gain: float | None = None


class TrialPeriod(NamedTuple):
    """Sums over labelled rows: of 1, of each model's loss, and of their squared difference."""

    rows: float = 0.0
    challenger: float = 0.0
    champion: float = 0.0
    squares: float = 0.0

    @classmethod
    def total(cls, parts: "list[TrialPeriod] | Floats") -> "TrialPeriod":
        """Added one by one, so that batches don't change the rounding."""
        return cls(*np.cumsum(parts, axis=0)[-1].tolist()) if len(parts) else cls()


class Contest:
    """The score between a challenger and the champion."""

    #: The number of the first row that both predicted.
    first_row: int
    periods: list[TrialPeriod]
    _windows: dict[int, TrialPeriod]

    def __init__(self, first_row: int) -> None:
        self.first_row = first_row
        self.periods = []
        self._windows = {}

    def add(self, windows: Integers, challenger: Floats, champion: Floats) -> None:
        """The losses on rows whose labels have matured, with the windows of their events."""
        rows = [np.ones(len(windows)), challenger, champion, (champion - challenger) ** 2]
        sums = np.column_stack(rows)
        for window in np.unique(windows).tolist():
            so_far = self._windows.get(window, TrialPeriod())
            self._windows[window] = TrialPeriod.total(np.vstack([so_far, sums[windows == window]]))

    def close(self, calendar: Calendar) -> None:
        """Make periods of the labels so far. Those that come later join their own window's."""
        share = _ENOUGH_SHARE * calendar.rows_per_window * calendar.full_windows
        self.periods = []
        pooled = TrialPeriod()
        for _, sums in sorted(self._windows.items()):
            pooled = TrialPeriod(*map(add, pooled, sums))
            if pooled.rows >= min(_ENOUGH_LABELS, share):
                self.periods.append(pooled)
                pooled = TrialPeriod()

    @property
    def gain(self) -> float | None:
        total = TrialPeriod.total(self.periods)
        return 1 - total.challenger / total.champion if total.champion else None

    def is_won(self, streak: int, wobble: float) -> bool:
        """Whether the challenger is clearly better in all, and in each of the last few periods.

        `wobble` is the share by which a period's loss routinely varies. A lead within it is luck.
        """
        last = self.periods[-streak:]
        if len(last) < streak or any(period.challenger >= period.champion for period in last):
            return False
        total = TrialPeriod.total(self.periods)
        lead = total.champion - total.challenger
        margin = max(_MARGIN, wobble / len(self.periods) ** 0.5)
        variance = total.squares - lead**2 / total.rows
        return lead >= margin * total.champion and lead**2 > _CERTAINTY**2 * variance
