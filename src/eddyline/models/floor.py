"""No prediction below 0, for a quantity that never is."""

import numpy as np

from eddyline.models.learner import Schedule, Scores, Supervision


class Floor:
    """
    >>> floor, scores = Floor(), np.array([[-3.0], [-3.0]])
    >>> labels = Supervision(np.array([-1.0, 5.0]), np.ones(2), np.empty((2, 0), np.float32))
    >>> floor.apply(scores, labels, Schedule(0, np.arange(2), np.arange(2))).ravel()
    array([ 0., -3.])
    """

    #: True until a label below 0 is learned.
    holds: bool

    def __init__(self) -> None:
        self.holds = True

    def apply(self, scores: Scores, supervision: Supervision, schedule: Schedule) -> Scores:
        """Raise to 0, in place, the schedule's predictions that come before any such label."""
        if self.holds:
            negative = np.flatnonzero(supervision.targets[schedule.learn] < 0)
            self.holds = not len(negative)
            before = None if self.holds else schedule.learned.searchsorted(negative[0], "right")
            np.maximum(scores[:before], 0, out=scores[:before])
        return scores

    def merge(self, other: "Floor") -> None:
        self.holds &= other.holds
