"""The drift detection method (Gama, Medas, Castillo and Rodrigues, 2004)."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.drift.detectors.detector import RISE, WARNING, Detector, Marks


class DDM(Detector):
    """Reports when an error rate climbs clear of the lowest that it has been.

    Values are 1 for a mistake and 0 otherwise. `warning` and `alarm` are in standard deviations of
    that lowest rate. The rate counts one mistake and one success that never happened, so that a
    clean start doesn't make the first mistake an alarm.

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
        self.warning, self.alarm, self.warm_up = float(warning), float(alarm), int(warm_up)
        self._restore()

    @property
    def in_warning(self) -> bool:
        return bool(self._state[-1])

    def _fresh(self) -> Floats:
        return np.array([0, 0, 1, 1, 0], np.float64)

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
    state: Floats, warning: float, alarm: float, warm_up: int, values: Floats, marks: Marks
) -> None:
    count, mistakes, lowest, deviation, warned = state[0], state[1], state[2], state[3], state[4]
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        count, mistakes = count + 1, mistakes + value
        if count <= warm_up:
            continue
        rate = (mistakes + 1) / (count + 2)
        spread = np.sqrt(rate * (1 - rate) / count)
        if rate + spread <= lowest + deviation:
            lowest, deviation = rate, spread
        if rate + spread > lowest + alarm * deviation:
            marks[position] = RISE
            count, mistakes, lowest, deviation, warned = 0.0, 0.0, 1.0, 1.0, 0.0
        elif rate + spread > lowest + warning * deviation:
            marks[position], warned = 0 if warned else WARNING, 1.0
        else:
            warned = 0.0
    state[0], state[1], state[2], state[3], state[4] = count, mistakes, lowest, deviation, warned
