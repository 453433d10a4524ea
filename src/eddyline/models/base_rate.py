"""The predictor to beat: the running share of each class, or the running mean."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.jit import jit
from eddyline.models.learner import Schedule, Scores, Supervision, Task

#: Half a label of each class keeps one that is yet to come possible.
_PRIOR = 0.5


class BaseRate:
    task: Task
    #: Labels learned of each class. For a quantity, the count and the sum.
    totals: Floats

    def __init__(self, task: Task) -> None:
        self.task = task
        self.totals = np.zeros(2)

    def step(self, supervision: Supervision, schedule: Schedule, outputs: int) -> Scores:
        if outputs > len(self.totals):
            self.totals = np.pad(self.totals, (0, outputs - len(self.totals)))
        scores = np.zeros((len(schedule.learned), outputs))
        _follow(self.totals, supervision.targets, schedule, scores)
        return scores


@jit(_nrt=False)
def _follow(totals: Floats, targets: Floats, schedule: Schedule, scores: Scores) -> None:
    rows, outputs = scores.shape
    learned = 0
    heads = 2
    count = 0.0
    for head in range(outputs):
        count += totals[head]
        heads = max(heads, head + 1) if totals[head] else heads
    for row in range(rows + 1):
        while learned < (schedule.learned[row] if row < rows else len(schedule.learn)):
            target = targets[schedule.learn[learned]]
            if outputs == 1:
                totals[0] += 1
                totals[1] += target
            else:
                totals[int(target)] += 1
                heads = max(heads, int(target) + 1)
            learned += 1
            count += 1
        if row < rows and outputs == 1:
            scores[row, 0] = totals[1] / max(count, 1)
        elif row < rows:
            for head in range(heads):
                scores[row, head] = (totals[head] + _PRIOR) / (count + _PRIOR * heads)
