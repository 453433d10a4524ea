"""How much of what is short-lived still holds, given the time since the last label."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.base.units import HOUR
from eddyline.features.clock_parts import NO_TIME
from eddyline.features.rows import Rows
from eddyline.models.history.features import times_of
from eddyline.models.history.tables import LONG_AGO
from eddyline.models.learner import Schedule

#: The least pause that is taken as usual, by the clock and in rows.
_SHORTEST_PAUSE = HOUR
_FEWEST_ROWS = 100
#: One silence makes the usual pause at most this many times longer, so an outage isn't usual.
_GROWTH = 4.0
#: The usual pause shrinks by this share of the time that passes.
_FORGETTING = 1 / 30
#: Nothing fades for this many usual pauses. Then each one halves what is left.
_GRACE = 1.5

PAUSES = np.dtype([(name, np.float64) for name in ("now", "last_label", "usual")])


class Freshness:
    """Nights and weekends are usual on some streams, so it learns how long labels may pause."""

    pauses: np.ndarray

    def __init__(self) -> None:
        self.pauses = np.array([(LONG_AGO, LONG_AGO, 0)], PAUSES)

    def step(self, rows: Rows, schedule: Schedule, *, counting: bool = True) -> NDArray[np.float32]:
        """For each row that is predicted, a share from 0 to 1."""
        shares = np.empty(len(schedule.learned), np.float32)
        _follow(self.pauses, times_of(rows), schedule, counting, shares)
        return shares

    def _restore(self) -> None:
        require_sound(self.pauses.dtype == PAUSES and self.pauses.shape == (1,))


@jit(_nrt=False)
def _follow(
    state: np.ndarray, times: Integers, schedule: Schedule, counting: bool, shares: Floats
) -> None:
    pauses = state[0]
    least = _SHORTEST_PAUSE if len(times) else _FEWEST_ROWS
    learned = 0
    for index in range(len(shares) + 1):
        due = schedule.learned[index] if index < len(shares) else len(schedule.learn)
        while learned < due:
            came = max(pauses.now, times[schedule.learn[learned]] if len(times) else 0)
            silence = max(came - pauses.last_label, 0.0)
            grown = min(silence, _GROWTH * pauses.usual)
            pauses.usual = max(least, grown, pauses.usual - _FORGETTING * silence)
            pauses.last_label = came
            learned += 1
        if index == len(shares):
            break
        time = max(pauses.now, pauses.last_label, 0.0) + 1
        if len(times):
            claimed = times[schedule.start + index]
            time = np.float64(claimed) if claimed != NO_TIME else max(pauses.now, pauses.last_label)
        if counting:
            pauses.now = time
        overdue = abs(time - pauses.last_label) / max(pauses.usual, least) - _GRACE
        shares[index] = 1 if overdue <= 0 else np.exp2(-overdue)
