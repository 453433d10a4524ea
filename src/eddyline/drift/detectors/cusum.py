"""The cumulative sum chart (Page, 1954)."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.drift.detectors.detector import FALL, RISE, Detector, Direction, Marks


class CUSUM(Detector):
    """Reports when values have strayed from a fixed mean by `threshold` standard deviations in all.

    The mean and deviation are those of the first `warm_up` values, and again after each change.
    `slack` is the stray that each value is allowed: about half of the shift to be found.

    >>> CUSUM().update(np.repeat([0.0, 1.0], 1000) + np.tile([-0.5, 0.5], 1000))
    array([1013])
    """

    kind = "cusum"
    slack: float
    threshold: float
    warm_up: int

    def __init__(
        self,
        slack: float = 0.5,
        threshold: float = 20.0,
        *,
        warm_up: int = 200,
        direction: Direction = "both",
    ) -> None:
        if not (slack >= 0 and threshold > 0 and warm_up >= 2):
            raise InputError(
                "Give slack of 0 or more, threshold above 0, and warm_up of 2 or more."
            )
        super().__init__(direction)
        self.slack, self.threshold, self.warm_up = float(slack), float(threshold), int(warm_up)

    def _fresh(self) -> Floats:
        return np.zeros(5)

    def _scan(self, values: Floats, marks: Marks) -> None:
        _cusum(self._state, self.slack, self.threshold, self.warm_up, values, marks)


@jit(_nrt=False)
def _cusum(
    state: Floats, slack: float, threshold: float, warm_up: int, values: Floats, marks: Marks
) -> None:
    count, mean, squares, above, below = state[0], state[1], state[2], state[3], state[4]
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        # Values that have all been the same, such as no mistakes yet, give no scale to judge by.
        if count < warm_up or squares == 0:
            count, stray = count + 1, value - mean
            mean += stray / count
            squares += stray * (value - mean)
            continue
        stray = (value - mean) / np.sqrt(squares / (count - 1))
        above, below = max(0.0, above + stray - slack), max(0.0, below - stray - slack)
        if max(above, below) > threshold:
            marks[position] = RISE if above > below else FALL
            count = mean = squares = above = below = 0.0
    state[0], state[1], state[2], state[3], state[4] = count, mean, squares, above, below
