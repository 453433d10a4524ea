"""Puts a quantity on a scale where the same learning rates suit any unit."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import jit
from eddyline.models.learner import Schedule, Supervision

#: A label counts as no further than this many standard deviations from the mean.
_WILDEST = 30.0


class Standardiser:
    """The mean and standard deviation of the labels learned so far."""

    count: int
    mean: float
    deviation: float

    def __init__(self) -> None:
        self.count, self.mean, self.deviation = 0, 0.0, 0.0

    def follow(
        self, supervision: Supervision, schedule: Schedule
    ) -> tuple[Supervision, NDArray[np.float64]]:
        """The lesson with standardised targets, and the mean and deviation at each prediction."""
        targets, path = np.empty_like(supervision.targets), np.empty((len(schedule.learn) + 1, 2))
        path[0] = self.mean, self.deviation
        _standardise(supervision.targets, schedule.learn, self.count, path, targets)
        self.count += len(schedule.learn)
        self.mean, self.deviation = path[-1].tolist()
        return supervision._replace(targets=targets), path[schedule.learned]

    def merge(self, other: "Standardiser") -> None:
        share = other.count / max(self.count + other.count, 1)
        self.mean += share * (other.mean - self.mean)
        self.deviation += share * (other.deviation - self.deviation)
        self.count += other.count


@jit(_nrt=False)
def _standardise(
    targets: NDArray[np.float64],
    rows: NDArray[np.int64],
    count: int,
    path: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    for index, row in enumerate(rows):
        mean, deviation = path[index, 0], path[index, 1]
        offset = targets[row] - mean
        if count >= 10 and deviation > 0:
            offset = min(max(offset, -_WILDEST * deviation), _WILDEST * deviation)
        count += 1
        kept = (count - 1) / count
        deviation = np.sqrt(kept * (deviation**2 + offset**2 / count))
        path[index + 1, 0], path[index + 1, 1] = mean + offset / count, deviation
        out[row] = offset * kept / deviation if deviation > 0 else 0
