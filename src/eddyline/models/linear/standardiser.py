"""Puts a quantity on a scale where the same learning rates suit any unit."""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import jit
from eddyline.models.learner import Schedule, Scores, Supervision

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

    def restore(self, scores: Scores, learned: Integers | slice) -> Scores:
        return self.origins[learned, None] + self.sizes[learned, None] * scores


class Standardiser:
    """The mean and standard deviation of the labels learned so far.

    `counts` aren't centred. Their unit is their mean square over their mean, which is about 1 for
    rare events and about the mean for large counts.
    """

    counts: bool
    count: int
    mean: float
    deviation: float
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
        (origin,), (size,) = self._own(np.array([self.mean]), np.array([self.deviation]))
        return float(origin), float(size)

    @property
    def outgrown(self) -> bool:
        return self.held is None or not 1 / _OUTGROWN < self.own[1] / self.held[1] < _OUTGROWN

    @property
    def units(self) -> Units:
        return self._units(np.array([self.mean]), np.array([self.deviation]))

    def follow(self, supervision: Supervision, schedule: Schedule) -> tuple[Supervision, Units]:
        """The supervision with targets in place of labels, and the units before and after each."""
        means = np.full(len(schedule.learn) + 1, self.mean)
        deviations = np.full(len(means), self.deviation)
        offsets = supervision.targets[schedule.learn]
        _standardise(offsets, self.count, means, deviations)
        self.count += len(offsets)
        self.mean = float(means[-1])
        self.deviation = float(deviations[-1])
        units = self._units(means, deviations)
        targets = np.zeros(len(supervision.targets))
        offsets += means[1:] - units.origins[1:]
        offsets /= np.where(units.sizes[1:] > 0, units.sizes[1:], np.inf)
        targets[schedule.learn] = offsets.clip(-FARTHEST, FARTHEST)
        return supervision._replace(targets=targets), units

    def merge(self, other: "Standardiser") -> None:
        share = other.count / max(self.count + other.count, 1)
        self.mean += share * (other.mean - self.mean)
        self.deviation += share * (other.deviation - self.deviation)
        self.count += other.count

    def _units(self, means: Floats, deviations: Floats) -> Units:
        if self.held:
            return Units(*(np.full(len(means), part) for part in self.held))
        return self._own(means, deviations)

    def _own(self, means: Floats, deviations: Floats) -> Units:
        if not self.counts:
            return Units(means, deviations)
        return Units(0 * means, means + deviations**2 / np.where(means > 0, means, np.inf))


@jit(_nrt=False)
def _standardise(labels: Floats, count: int, means: Floats, deviations: Floats) -> None:
    """Replace each label by its offset from the mean that includes it."""
    for index in range(len(labels)):
        deviation = deviations[index]
        offset = labels[index] - means[index]
        if count >= _STEADY and deviation > 0:
            offset = min(max(offset, -_WILDEST * deviation), _WILDEST * deviation)
        count += 1
        kept = (count - 1) / count
        means[index + 1] = means[index] + offset / count
        deviations[index + 1] = np.sqrt(kept * (deviation**2 + offset**2 / count))
        labels[index] = offset * kept
