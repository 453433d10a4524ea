"""The predictor to beat: the running share of each class, or the running mean."""

import numpy as np

from eddyline.base.arrays import Floats, Integers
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
        scores = np.empty((len(schedule.learned), outputs))
        _follow(self.totals, supervision.targets, schedule.learn, schedule.learned, scores)
        return scores


@jit(_nrt=False)
def _follow(
    totals: Floats, targets: Floats, learn: Integers, learned: Integers, scores: Scores
) -> None:
    outputs = scores.shape[1]
    heads = 2
    count = 0.0
    for head in range(outputs):
        count += totals[head]
        heads = max(heads, head + 1) if totals[head] else heads
    # These two stay in registers.
    first = totals[0]
    second = totals[1]
    done = np.uint64(0)
    for row in range(np.uint64(len(scores) + 1)):
        predicting = row < np.uint64(len(scores))
        while done < np.uint64(learned[row] if predicting else len(learn)):
            target = targets[np.uint64(learn[done])]
            done += np.uint64(1)
            count += 1
            if outputs == 1:
                first += 1
                second += target
            elif target < 2:
                first += 1 - target
                second += target
            else:
                totals[int(target)] += 1
                heads = max(heads, int(target) + 1)
        if predicting and outputs == 1:
            scores[row, 0] = second / max(count, 1)
        elif predicting:
            whole = count + _PRIOR * heads
            scores[row, 0] = (first + _PRIOR) / whole
            scores[row, 1] = (second + _PRIOR) / whole
            for head in range(2, outputs):
                scores[row, head] = (totals[head] + _PRIOR) / whole if head < heads else 0
    totals[0] = first
    totals[1] = second
