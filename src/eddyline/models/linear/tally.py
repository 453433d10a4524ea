"""The lasting member's progressive score."""

import math

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.models.learner import Call, Scores, Task, bound
from eddyline.models.loss_sums import likeliest_of, total_of, with_chance, with_error

#: A class that was called impossible costs as if it had been given this probability.
_LEAST_CHANCE = 1e-15

#: For classes, the log loss and the mistakes. For a quantity, squared and absolute errors.
#: `chances` is the product of those that aren't yet in the log loss.
TOTALS = np.dtype([(name, np.float64) for name in ("labels", "loss", "error", "chances")])


class LossTally:
    totals: np.ndarray

    def __init__(self) -> None:
        self.totals = np.array([(0, 0, 0, 1)], TOTALS)

    def plan(self, scores: Scores, targets: Floats, rows: Integers) -> Call:
        """The call that adds the `scores` of these rows."""
        return bound(_add, self.totals, scores, targets, rows)

    def combine(self, other: "LossTally", sign: int = 1) -> None:
        self.totals[0] = (*(np.array(self._sums()) + sign * np.array(other._sums())), 1)

    def results(self, task: Task) -> dict[str, float] | None:
        labels, loss, error = self._sums()
        if labels <= 0:
            return None
        if task == "regress":
            return {"rmse": math.sqrt(max(loss, 0) / labels), "mae": error / labels}
        return {"log_loss": loss / labels, "error": error / labels}

    def _sums(self) -> tuple[float, float, float]:
        labels, loss, error, chances = self.totals[0].tolist()
        return labels, total_of(loss, chances), error

    def _restore(self) -> None:
        require_sound(self.totals.dtype == TOTALS and self.totals.shape == (1,))
        require_sound(self.totals["chances"][0] > 0)


@jit(_nrt=False)
def _add(state: np.ndarray, scores: Scores, targets: Floats, rows: Integers) -> None:
    totals = state[0]
    loss = totals.loss, totals.chances
    error = totals.error
    for index in range(np.uint64(len(rows))):
        target = targets[np.uint64(rows[index])]
        if scores.shape[1] == 1:
            loss = with_error(loss, target - scores[index, 0])
            error += abs(target - scores[index, 0])
            continue
        truth = np.uint64(np.int64(target))
        error += likeliest_of(scores, index) != truth
        loss = with_chance(loss, max(scores[index, truth], _LEAST_CHANCE))
    totals.labels += len(rows)
    totals.loss, totals.chances = loss
    totals.error = error
