"""The drift detection method (Gama, Medas, Castillo and Rodrigues, 2004)."""

import numpy as np

from eddyline.base.arrays import Floats, Records
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.drift.detectors.detector import RISE, WARNING, Detector, Marks, record_of

#: The lowest error rate so far comes with its deviation then. `warned` is 1 during a warning.
_STATE = record_of("count", "mistakes", "lowest", "deviation", "warned")


class DDM(Detector):
    """Reports when an error rate climbs clear of the lowest that it has been.

    Values are 1 for a mistake and 0 otherwise. The rate counts one mistake and one success that
    never happened, so that a clean start doesn't make the first mistake an alarm.

    Parameters
    ----------
    warning
        How far above its lowest the rate draws a warning, in standard deviations of that lowest.
    alarm
        How far above it is a change.
    warm_up
        How many values pass untested, at first and after each change.

    Examples
    --------
    >>> detector = DDM()
    >>> detector.update([0, 0, 0, 1] * 100 + [1] * 100), detector.warnings
    (array([423]), array([410]))
    """

    kind = "ddm"
    warning: float
    alarm: float
    warm_up: int

    def __init__(self, warning: float = 2.0, alarm: float = 3.0, warm_up: int = 30) -> None:
        if not 0 < warning <= alarm:
            raise InputError("The warning level must be above 0, and the alarm level no lower.")
        super().__init__("up")
        self.warning = float(warning)
        self.alarm = float(alarm)
        self.warm_up = int(warm_up)
        self._restore()

    @property
    def in_warning(self) -> bool:
        return bool(self._state["warned"][0])

    def _fresh(self) -> Records:
        state = np.zeros(1, _STATE)
        state["lowest"] = state["deviation"] = 1
        return state

    def _scan(self, values: Floats, marks: Marks) -> None:
        if ((values < 0) | (values > 1)).any():
            raise InputError("DDM takes mistakes as 1 and successes as 0. For a loss, use ADWIN.")
        _ddm(self._state, self.warning, self.alarm, self.warm_up, values, marks)
        self.warnings = np.flatnonzero(marks == WARNING)

    def _restore(self) -> None:
        super()._restore()
        #: The positions in the last update at which a warning began.
        self.warnings = np.empty(0, np.intp)


@jit(_nrt=False)
def _ddm(
    saved: Records, warning: float, alarm: float, warm_up: int, values: Floats, marks: Marks
) -> None:
    state = saved[0]
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        state.count += 1
        state.mistakes += value
        if state.count <= warm_up:
            continue
        rate = (state.mistakes + 1) / (state.count + 2)
        spread = np.sqrt(rate * (1 - rate) / state.count)
        if rate + spread <= state.lowest + state.deviation:
            state.lowest = rate
            state.deviation = spread
        if rate + spread > state.lowest + alarm * state.deviation:
            marks[position] = RISE
            state.count = state.mistakes = state.warned = 0.0
            state.lowest = state.deviation = 1.0
        elif rate + spread > state.lowest + warning * state.deviation:
            marks[position] = 0 if state.warned else WARNING
            state.warned = 1.0
        else:
            state.warned = 0.0
