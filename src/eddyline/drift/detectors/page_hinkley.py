"""The Page-Hinkley test (Page, 1954; Hinkley, 1971)."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.drift.detectors.detector import FALL, RISE, Detector, Direction, Marks


class PageHinkley(Detector):
    """Reports when values have strayed from their running mean by `threshold` in all.

    `delta` is the stray that each value is allowed, and the sums fade by `alpha` a value. `delta`
    and `threshold` are in the values' own unit.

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
        self.delta, self.threshold = float(delta), float(threshold)
        self.alpha, self.warm_up = float(alpha), int(warm_up)

    def _fresh(self) -> Floats:
        return np.zeros(4)

    def _scan(self, values: Floats, marks: Marks) -> None:
        _page_hinkley(
            self._state, self.delta, self.threshold, self.alpha, self.warm_up, values, marks
        )


@jit(_nrt=False)
def _page_hinkley(
    state: Floats,
    delta: float,
    threshold: float,
    alpha: float,
    warm_up: int,
    values: Floats,
    marks: Marks,
) -> None:
    count, total, above, below = state[0], state[1], state[2], state[3]
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        count, total = count + 1, total + value
        stray = value - total / count
        above = max(0.0, alpha * above + stray - delta)
        below = max(0.0, alpha * below - stray - delta)
        if count >= warm_up and max(above, below) > threshold:
            marks[position] = RISE if above > below else FALL
            count = total = above = below = 0.0
    state[0], state[1], state[2], state[3] = count, total, above, below
