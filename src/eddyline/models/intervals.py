"""Prediction intervals, from a model's recent errors (split conformal prediction)."""

import math

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.base.kernel_scalar import array_of, kernel_scalar
from eddyline.base.summary import require_sound
from eddyline.models.learner import Call, Scores, bound

#: The errors take this share of a budget, within these bounds on their number.
_SHARE = 1 / 16
_FEWEST = 32
_MOST = 4096
#: Errors often grow with the prediction, so they are grouped by it: into at most this many groups,
#: each with about this many errors outside its interval.
_GROUPS = 8
_OUTSIDE = 25


class RecentErrors:
    """The latest predictions, each with its label less the prediction.

    >>> errors = RecentErrors(budget=1 << 20)
    >>> errors.add(np.zeros(99), np.arange(-49.0, 50))
    >>> errors.intervals(np.array([100.0]), 0.9)
    (array([55.]), array([145.]))
    """

    predictions: NDArray[np.float32]
    errors: NDArray[np.float32]
    count: int = kernel_scalar(np.int64)

    def __init__(self, budget: int) -> None:
        size = min(max(int(budget * _SHARE) // 8, _FEWEST), _MOST)
        self.predictions = np.zeros(size, np.float32)
        self.errors = np.zeros(size, np.float32)
        self.count = 0

    @property
    def nbytes(self) -> int:
        return self.predictions.nbytes + self.errors.nbytes

    def add(self, predictions: Floats, labels: Floats) -> None:
        scores = np.array(predictions, float).reshape(-1, 1)
        self.plan(scores, np.array(labels, float), np.arange(len(labels)))()

    def plan(self, scores: Scores, labels: Floats, rows: Integers) -> Call:
        """The call that adds the scores of some rows. `labels` has those of all rows."""
        kept = self.predictions, self.errors, array_of(self, "count")
        return bound(_add, *kept, scores, labels, rows)

    def merge(self, other: "RecentErrors") -> None:
        """Those of the model that has learned more stand for both."""
        if other.count > self.count:
            self.predictions = other.predictions.copy()
            self.errors = other.errors.copy()
            self.count = other.count

    def intervals(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        if not 0 < level < 1:
            raise InputError(f"--interval is a share between 0 and 1, such as 0.9, not {level}.")
        held = min(self.count, len(self.errors))
        needed = math.ceil(round(2 / (1 - level), 6)) - 1
        if held < needed:
            cure = "Learn more rows" if needed <= len(self.errors) else "Ask for less"
            raise InputError(
                f"--interval {level} needs {needed:,} errors, and the model holds {held:,}. {cure}."
            )
        order = np.argsort(self.predictions[:held], kind="stable")
        groups = np.array_split(order, min(max(int(held * (1 - level) / _OUTSIDE), 1), _GROUPS))
        centers = [self.predictions[group].mean(dtype=np.float64) for group in groups]
        tails = [(1 - level) / 2, (1 + level) / 2]
        offsets = [np.quantile(self.errors[group], tails, method="weibull") for group in groups]
        below, above = (np.interp(predictions, centers, side) for side in np.transpose(offsets))
        return predictions + np.minimum(below, 0), predictions + np.maximum(above, 0)

    def _restore(self) -> None:
        require_sound(self.predictions.shape == self.errors.shape == (len(self.errors),))
        require_sound(len(self.errors) and self.count >= 0)


@jit(_nrt=False)
def _add(
    predictions: NDArray[np.float32],
    errors: NDArray[np.float32],
    count: Integers,
    scores: Scores,
    labels: Floats,
    rows: Integers,
) -> None:
    for index in range(max(len(rows) - len(errors), 0), len(rows)):
        place = (count[0] + index) % len(errors)
        predictions[place] = scores[index, 0]
        errors[place] = labels[rows[index]] - scores[index, 0]
    count[0] += len(rows)
