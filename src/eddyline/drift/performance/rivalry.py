"""Two columns of scores, compared on the same labelled rows."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.performance.health import Comparison
from eddyline.models.full_metrics import PairedDifference
from eddyline.models.given_scores import GivenScores
from eddyline.models.metrics import losses


class Rivalry:
    """By log loss or, since heavy tails would swamp a squared error, by absolute error."""

    _difference: PairedDifference
    #: The sum of the first column's losses.
    _total: float

    def __init__(self) -> None:
        self._difference = PairedDifference()
        self._total = 0.0

    def add(self, first: Floats, second: Floats, targets: Floats) -> None:
        power = 0.5 if first.shape[1] == 1 else 1
        ours, theirs = (losses(scores, targets) ** power for scores in (first, second))
        self._difference.add(ours, theirs)
        self._total += float(ours[~np.isnan(ours + theirs)].sum())

    def result(self, given: GivenScores) -> Comparison | None:
        if (difference := self._difference.result()) is None:
            return None
        first = self._total / self._difference.differences.count
        metric = "mae" if given.task == "regress" else "log_loss"
        return Comparison(
            given.columns[0], given.columns[1], metric, (first, first - difference.mean), difference
        )
