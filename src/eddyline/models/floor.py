"""No prediction below 0, for a quantity that never is."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import jit
from eddyline.base.kernel_scalar import array_of, kernel_scalar
from eddyline.models.learner import Call, Schedule, Scores, Supervision, bound


class Floor:
    """
    >>> floor, scores = Floor(), np.array([[-3.0], [-3.0]])
    >>> labels = Supervision(np.array([-1.0, 5.0]), np.ones(2), np.empty((2, 0), np.float32))
    >>> floor.apply(scores, labels, Schedule(0, np.arange(2), np.arange(2))).ravel()
    array([ 0., -3.])
    """

    #: True until a label below 0 is learned.
    holds: bool = kernel_scalar(np.bool_)

    def __init__(self) -> None:
        self.holds = True

    def apply(self, scores: Scores, supervision: Supervision, schedule: Schedule) -> Scores:
        """Raise to 0, in place, the schedule's predictions that come before any such label."""
        self.plan(scores, supervision, schedule)()
        return scores

    def plan(self, scores: Scores, supervision: Supervision, schedule: Schedule) -> Call:
        given = supervision.targets, schedule.learn, schedule.learned
        return bound(_apply, array_of(self, "holds"), scores, *given)

    def merge(self, other: "Floor") -> None:
        self.holds &= other.holds


@jit(_nrt=False)
def _apply(
    holds: NDArray[np.bool_], scores: Scores, targets: Floats, learn: Integers, learned: Integers
) -> None:
    if not holds[0]:
        return
    usual = 0
    while usual < len(learn) and not targets[learn[usual]] < 0:
        usual += 1
    holds[0] = usual == len(learn)
    for row in range(len(scores)):
        if learned[row] <= usual and scores[row, 0] < 0:
            scores[row, 0] = 0
