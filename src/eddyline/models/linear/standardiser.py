"""Puts a quantity on a scale where the same learning rates suit any unit."""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import jit
from eddyline.base.kernel_scalar import array_of, kernel_scalar
from eddyline.models.learner import Call, Schedule, Scores, Supervision, bound

#: Once this many labels are in, one counts as no more than so many deviations from the mean.
_STEADY = 10
_WILDEST = 30.0
#: No target is further from 0 than this, so that sums of them fit in 32 bits.
FARTHEST = 1e6
#: Units are first held after this many labels. They are reviewed each time that the labels have
#: doubled, and at least this often.
_FIRST_REVIEW = 256
_LONGEST_WAIT = 8192
#: Held units give way once the labels' own are this many times larger or smaller.
_OUTGROWN = 8.0


class Units(NamedTuple):
    """A label is `origin + size * target`. Each is an array, by the number of labels learned."""

    origins: Floats
    sizes: Floats

    def plan(self, scores: Scores, learned: Integers) -> Call:
        """The call that turns scores for targets into scores for labels."""
        return bound(_restore, *self, scores, learned)


class Standardiser:
    """The mean and standard deviation of the labels learned so far.

    `counts` aren't centred. Their unit is their mean square over their mean, which is about 1 for
    rare events and about the mean for large counts.
    """

    counts: bool
    count: int = kernel_scalar(np.int64)
    mean: float = kernel_scalar(np.float64)
    deviation: float = kernel_scalar(np.float64)
    #: An origin and a size that stand in for the labels' own. A slow average of weights would lag
    #: behind units that kept moving.
    held: tuple[float, float] | None

    def __init__(self, *, counts: bool = False) -> None:
        self.counts = counts
        self.count = 0
        self.mean = 0.0
        self.deviation = 0.0
        self.held = None

    @property
    def labels_to_review(self) -> int:
        if self.count >= _LONGEST_WAIT:
            return _LONGEST_WAIT - self.count % _LONGEST_WAIT
        return max(1 << self.count.bit_length(), _FIRST_REVIEW) - self.count

    @property
    def own(self) -> tuple[float, float]:
        """The origin and the size that suit the labels so far."""
        return _own_units(self.counts, self.mean, self.deviation)

    @property
    def outgrown(self) -> bool:
        return self.held is None or not 1 / _OUTGROWN < self.own[1] / self.held[1] < _OUTGROWN

    @property
    def units(self) -> tuple[float, float]:
        return self.held or self.own

    def plan(self, supervision: Supervision, schedule: Schedule) -> tuple[Call, Supervision, Units]:
        """The call that takes in the schedule's labels, and what it fills.

        That is the supervision with targets for labels, and the units before and after each.
        """
        targets = np.zeros(len(supervision.targets))
        units = Units(np.empty(len(schedule.learn) + 1), np.empty(len(schedule.learn) + 1))
        held = self.held or (np.nan, np.nan)
        moments = array_of(self, "count"), array_of(self, "mean"), array_of(self, "deviation")
        labels = supervision.targets, schedule.learn
        call = bound(_standardise, *labels, targets, *units, self.counts, held, moments)
        return call, supervision._replace(targets=targets), units

    def merge(self, other: "Standardiser") -> None:
        share = other.count / max(self.count + other.count, 1)
        self.mean += share * (other.mean - self.mean)
        self.deviation += share * (other.deviation - self.deviation)
        self.count += other.count


@jit(_nrt=False)
def _own_units(counts: bool, mean: float, deviation: float) -> tuple[float, float]:
    if not counts:
        return mean, deviation
    return 0.0, mean + (deviation**2 / mean if mean > 0 else 0.0)


@jit(_nrt=False)
def _standardise(
    labels: Floats,
    learn: Integers,
    targets: Floats,
    origins: Floats,
    sizes: Floats,
    counts: bool,
    held: tuple[float, float],
    moments: tuple[Integers, Floats, Floats],
) -> None:
    """A target is measured in the units that include its own label."""
    count = moments[0][0]
    mean = moments[1][0]
    deviation = moments[2][0]
    moving = np.isnan(held[0])
    origins[0], sizes[0] = _own_units(counts, mean, deviation) if moving else held
    for index in range(len(learn)):
        offset = labels[learn[index]] - mean
        if count >= _STEADY and deviation > 0:
            offset = min(max(offset, -_WILDEST * deviation), _WILDEST * deviation)
        count += 1
        kept = (count - 1) / count
        mean += offset / count
        deviation = np.sqrt(kept * (deviation**2 + offset**2 / count))
        origin, size = _own_units(counts, mean, deviation) if moving else held
        target = (offset * kept + (mean - origin)) / size if size > 0 else 0.0
        targets[learn[index]] = min(max(target, -FARTHEST), FARTHEST)
        origins[index + 1] = origin
        sizes[index + 1] = size
    moments[0][0] = count
    moments[1][0] = mean
    moments[2][0] = deviation


@jit(_nrt=False)
def _restore(origins: Floats, sizes: Floats, scores: Scores, learned: Integers) -> None:
    for row in range(len(scores)):
        scores[row, 0] = scores[row, 0] * sizes[learned[row]] + origins[learned[row]]
