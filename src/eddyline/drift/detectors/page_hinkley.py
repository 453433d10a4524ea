"""The Page-Hinkley test (Page, 1954; Hinkley, 1971)."""

import numpy as np

from eddyline.base.arrays import Floats, Records
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.drift.detectors.detector import FALL, RISE, Detector, Direction, Marks, record_of

#: The values' count and total, and the two cumulative sums.
_STATE = record_of("count", "total", "above", "below")


class PageHinkley(Detector):
    """Reports when values have strayed from their running mean by `threshold` in all.

    Parameters
    ----------
    delta
        The stray that each value is allowed, in the values' own unit.
    threshold
        The total stray, beyond `delta`, that is a change.
    alpha
        The sums are multiplied by this at each value, so that old strays fade.
    warm_up
        How many values pass untested, at first and after each change.
    direction
        Report only a rise (`up`), only a fall (`down`), or `both`.

    Examples
    --------
    >>> PageHinkley().update(np.repeat([0.0, 1.0], 1000))
    array([1051])
    """

    kind = "page-hinkley"
    delta: float
    threshold: float
    alpha: float
    warm_up: int

    def __init__(
        self,
        delta: float = 0.005,
        threshold: float = 50.0,
        *,
        alpha: float = 0.9999,
        warm_up: int = 30,
        direction: Direction = "both",
    ) -> None:
        if not (delta >= 0 and threshold > 0 and 0 < alpha <= 1):
            raise InputError("Give delta of 0 or more, threshold above 0, and alpha from 0 to 1.")
        super().__init__(direction)
        self.delta = float(delta)
        self.threshold = float(threshold)
        self.alpha = float(alpha)
        self.warm_up = int(warm_up)

    def _fresh(self) -> Records:
        return np.zeros(1, _STATE)

    def _scan(self, values: Floats, marks: Marks) -> None:
        _page_hinkley(
            self._state, self.delta, self.threshold, self.alpha, self.warm_up, values, marks
        )


@jit(_nrt=False)
def _page_hinkley(
    saved: Records,
    delta: float,
    threshold: float,
    alpha: float,
    warm_up: int,
    values: Floats,
    marks: Marks,
) -> None:
    state = saved[0]
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        state.count += 1
        state.total += value
        stray = value - state.total / state.count
        state.above = max(0.0, alpha * state.above + stray - delta)
        state.below = max(0.0, alpha * state.below - stray - delta)
        if state.count >= warm_up and max(state.above, state.below) > threshold:
            marks[position] = RISE if state.above > state.below else FALL
            state.count = state.total = state.above = state.below = 0.0
