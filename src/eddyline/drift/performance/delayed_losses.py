"""Two predictors' losses on the same rows, held back until the rows' labels are due."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.drift.calendar import Calendar

#: A window is judged on at most this many of its labelled rows, evenly spaced.
SAMPLE = 8192
#: Windows are judged together until they have this many labels, if the reference can spare them.
_ENOUGH = 200


@dataclass(frozen=True)
class Period:
    """One window, or several small ones."""

    first: int
    last: int
    #: `[row, predictor]`: the losses of the one that is judged, and of the one it is judged by.
    losses: NDArray[np.float32]


class DelayedLosses:
    calendar: Calendar
    #: The open window's sample, and when each of its labels is due.
    _losses: list[NDArray[np.float32]]
    _dues: list[Integers]
    _seen: int
    _stride: int
    #: Closed windows, each with the time from which it may be judged.
    _maturing: list[tuple[int, Period]]
    _gathering: Period | None

    def __init__(self, calendar: Calendar) -> None:
        self.calendar, self._maturing, self._gathering = calendar, [], None
        self._losses, self._dues, self._seen, self._stride = [], [], 0, 1

    def add(self, judged: Floats, against: Floats, dues: Integers) -> None:
        """Rows of the open window. A loss is NaN where there is no label."""
        labelled = np.flatnonzero(~np.isnan(judged))
        kept = labelled[-self._seen % self._stride :: self._stride]
        self._seen += len(labelled)
        pairs = np.minimum(np.column_stack([judged[kept], against[kept]]), 1e30)
        self._losses.append(pairs.astype(np.float32))
        self._dues.append(dues[kept])
        while self._seen > SAMPLE * self._stride:
            self._losses = [np.concatenate(self._losses)[::2].copy()]
            self._dues = [np.concatenate(self._dues)[::2].copy()]
            self._stride *= 2

    def close(self, window: int) -> None:
        if self._seen:
            losses, dues = np.concatenate(self._losses), np.concatenate(self._dues)
            ready = int(dues.max())
            if ready - dues.min() > self.calendar.window:  # don't wait for a few stragglers
                ready = min(ready, int(np.quantile(dues, 0.9)) + self.calendar.window)
                losses = losses[dues <= ready]
            self._maturing.append((ready, Period(window, window, losses)))
        self._losses, self._dues, self._seen, self._stride = [], [], 0, 1

    def matured(self, now: int) -> list[Period]:
        """The periods, not given before, whose labels were all due before `now`."""
        calendar, periods = self.calendar, []
        enough = min(_ENOUGH, calendar.rows_per_window * calendar.full_windows / 16)
        while self._maturing and self._maturing[0][0] < now:
            _, period = self._maturing.pop(0)
            if earlier := self._gathering:
                period = Period(
                    earlier.first, period.last, np.vstack([earlier.losses, period.losses])
                )
            self._gathering = period if len(period.losses) < enough else None
            if not self._gathering:
                periods.append(period)
        return periods
