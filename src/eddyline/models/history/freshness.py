"""How much of what is short-lived still holds, given the time since the last label."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.base.units import HOUR
from eddyline.features.clock_parts import NO_TIME
from eddyline.features.rows import Rows
from eddyline.models.history.features import times_of
from eddyline.models.history.tables import LONG_AGO
from eddyline.models.learner import Call, Schedule, bound

#: For each row that is predicted, from 0 to 1.
Shares = NDArray[np.float32]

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

    def plan(self, rows: Rows, schedule: Schedule, *, counting: bool) -> tuple[Call, Shares]:
        """The call that carries out the schedule, and where it leaves each prediction's share."""
        shares = np.empty(len(schedule.learned), np.float32)
        return bound(_follow, self.pauses, times_of(rows), *schedule, counting, shares), shares

    def step(self, rows: Rows, schedule: Schedule, *, counting: bool = True) -> Shares:
        follow, shares = self.plan(rows, schedule, counting=counting)
        follow()
        return shares

    def _restore(self) -> None:
        require_sound(self.pauses.dtype == PAUSES and self.pauses.shape == (1,))


@jit(_nrt=False)
def _follow(
    state: np.ndarray,
    times: Integers,
    start: int,
    learn: Integers,
    learned: Integers,
    counting: bool,
    shares: Shares,
) -> None:
    pauses = state[0]
    now = pauses.now
    last_label = pauses.last_label
    usual = pauses.usual
    least = np.float64(_SHORTEST_PAUSE if len(times) else _FEWEST_ROWS)
    done = np.uint64(0)
    for index in range(len(shares) + 1):
        while done < np.uint64(learned[index] if index < len(shares) else len(learn)):
            came = max(now, times[learn[done]] if len(times) else 0)
            silence = max(came - last_label, 0.0)
            usual = max(max(least, min(silence, _GROWTH * usual)), usual - _FORGETTING * silence)
            last_label = came
            done += np.uint64(1)
        if index == len(shares):
            break
        time = max(now, last_label)
        if not len(times):
            time = max(time, 0.0) + 1
        elif times[start + index] != NO_TIME:
            time = np.float64(times[start + index])
        if counting:
            now = time
        overdue = abs(time - last_label) / max(usual, least) - _GRACE
        shares[index] = 1 if overdue <= 0 else np.exp2(-overdue)
    pauses.now = now
    pauses.last_label = last_label
    pauses.usual = usual
