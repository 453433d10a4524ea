"""The cumulative sum chart (Page, 1954)."""

import numpy as np

from eddyline.base.arrays import Floats, Records
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.drift.detectors.detector import FALL, RISE, Detector, Direction, Marks, record_of

#: The warm-up's count, mean and squared deviations; and the two cumulative sums.
_STATE = record_of("count", "mean", "squares", "above", "below")


class CUSUM(Detector):
    """Reports when values have strayed from a fixed mean by `threshold` standard deviations in all.

    The mean and deviation are those of the first `warm_up` values, and again after each change.

    Parameters
    ----------
    slack
        The stray that each value is allowed: about half of the shift to be found.
    threshold
        The total stray, beyond `slack`, that is a change.
    warm_up
        How many values give the mean and the deviation.
    direction
        Report only a rise (`up`), only a fall (`down`), or `both`.

    Examples
    --------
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
        self.slack = float(slack)
        self.threshold = float(threshold)
        self.warm_up = int(warm_up)

    def _fresh(self) -> Records:
        return np.zeros(1, _STATE)

    def _scan(self, values: Floats, marks: Marks) -> None:
        _cusum(self._state, self.slack, self.threshold, self.warm_up, values, marks)


@jit(_nrt=False)
def _cusum(
    saved: Records, slack: float, threshold: float, warm_up: int, values: Floats, marks: Marks
) -> None:
    state = saved[0]
    # The sums stay in registers, since a store to `marks` could be one to `state`.
    above = state.above
    below = state.below
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        stray = value - state.mean
        # Values that have all been the same, such as no mistakes yet, give no scale to judge by.
        if state.count < warm_up or state.squares == 0:
            state.count += 1
            state.mean += stray / state.count
            state.squares += stray * (value - state.mean)
            continue
        stray /= np.sqrt(state.squares / (state.count - 1))
        above = max(0.0, above + stray - slack)
        below = max(0.0, below - stray - slack)
        if max(above, below) > threshold:
            marks[position] = RISE if above > below else FALL
            state.count = state.mean = state.squares = above = below = 0.0
    state.above = above
    state.below = below
