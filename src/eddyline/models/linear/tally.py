"""The lasting member's progressive score."""

import math

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.models.learner import Scores, Task

#: A class that was called impossible costs as if it had been given this probability.
_LEAST_CHANCE = 1e-15

#: For classes, the log loss and the mistakes. For a quantity, squared and absolute errors.
TOTALS = np.dtype([(name, np.float64) for name in ("labels", "loss", "error")])


class LossTally:
    totals: np.ndarray

    def __init__(self) -> None:
        self.totals = np.zeros(1, TOTALS)

    def add(self, scores: Scores, targets: Floats) -> None:
        _add(self.totals, scores, targets)

    def combine(self, other: "LossTally", sign: int = 1) -> None:
        self.totals.view(np.float64)[:] += sign * other.totals.view(np.float64)

    def results(self, task: Task) -> dict[str, float] | None:
        labels, loss, error = self.totals[0].tolist()
        if labels <= 0:
            return None
        if task == "regress":
            return {"rmse": math.sqrt(max(loss, 0) / labels), "mae": error / labels}
        return {"log_loss": loss / labels, "error": error / labels}

    def _restore(self) -> None:
        require_sound(self.totals.dtype == TOTALS and self.totals.shape == (1,))


@jit(_nrt=False)
def _add(state: np.ndarray, scores: Scores, targets: Floats) -> None:
    totals = state[0]
    for row, target in enumerate(targets):
        totals.labels += 1
        if scores.shape[1] == 1:
            totals.loss += (target - scores[row, 0]) ** 2
            totals.error += abs(target - scores[row, 0])
            continue
        likeliest = 0
        for head in range(1, scores.shape[1]):
            likeliest = head if scores[row, head] > scores[row, likeliest] else likeliest
        totals.loss -= np.log(max(scores[row, int(target)], _LEAST_CHANCE))
        totals.error += likeliest != int(target)
