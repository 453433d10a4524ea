"""Adaptive windowing (Bifet and Gavaldà, 2007)."""

import numpy as np

from eddyline.base.arrays import Floats, Records
from eddyline.base.errors import InputError
from eddyline.base.jit import inline, jit
from eddyline.drift.detectors.detector import FALL, RISE, Detector, Direction, Marks, record_of

#: The smallest bucket, which is also how often cuts are tried.
_BUCKET = 32
#: How many buckets of each size are kept, and in all: enough for 2⁴⁰ values.
_OF_A_SIZE = 5
_BUCKETS = 180

#: A bucket's values: how many, their mean, and their squared deviations from it.
_STATE = record_of("count", "mean", "squares")


class ADWIN(Detector):
    """Reports a change when some older and newer part of its window differ in mean.

    For values from 0 to 1 whose mean is constant, the chance of a report at any one look is at
    most `delta`. It looks after every 32 values, and holds the window in buckets of doubling size.

    Parameters
    ----------
    delta
        The chance of a false report at one look.
    direction
        Report only a rise (`up`), only a fall (`down`), or `both`.

    Examples
    --------
    >>> ADWIN().update(np.repeat([0.8, 0.4, 0.6], 1000))
    array([1023, 2047])
    """

    kind = "adwin"
    delta: float

    def __init__(self, delta: float = 0.002, *, direction: Direction = "both") -> None:
        if not 0 < delta < 1:
            raise InputError(f"delta is a probability between 0 and 1, not {delta}.")
        super().__init__(direction)
        self.delta = float(delta)

    def _fresh(self) -> Records:
        """The buckets, newest first. The first is still filling, and holds raw sums."""
        return np.zeros(_BUCKETS + 1, _STATE)

    def _scan(self, values: Floats, marks: Marks) -> None:
        _adwin(self._state, self.delta, values, marks)


@jit(_nrt=False)
def _adwin(buckets: Records, delta: float, values: Floats, marks: Marks) -> None:
    filling = buckets[0]
    newest = buckets[1]
    count = filling.count
    total = filling.mean
    squares = filling.squares
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        offset = value - newest.mean  # sums about a recent mean don't cancel
        count += 1
        total += offset
        squares += offset * offset
        if count >= _BUCKET:
            mean = newest.mean + total / count
            held = _insert(buckets, count, mean, squares - total * total / count)
            marks[position] = _cut(buckets, held, delta)
            count = total = squares = 0.0
            for stale in range(1, held + 1 if marks[position] else 0):
                buckets[stale].count = 0
    filling.count = count
    filling.mean = total
    filling.squares = squares


@inline
def _insert(buckets: Records, count: float, mean: float, squares: float) -> int:
    """Put a bucket first, joining the two oldest of any size with too many. Returns how many."""
    written = 0
    alike = 0
    size = 0.0
    for read in range(1, len(buckets)):
        older_count = buckets[read].count
        older_mean = buckets[read].mean
        older_squares = buckets[read].squares
        buckets[read].count = 0
        if count == 0:
            break
        alike = alike + 1 if count == size else 1
        size = count
        if alike == _OF_A_SIZE and older_count == count:
            gap = older_mean - mean
            squares = squares + older_squares + gap * gap * count / 2
            mean += gap / 2
            count *= 2
            continue
        written += 1
        buckets[written].count = count
        buckets[written].mean = mean
        buckets[written].squares = squares
        count = older_count
        mean = older_mean
        squares = older_squares
    return written


@inline
def _cut(buckets: Records, held: int, delta: float) -> int:
    """Try every border between buckets, against a Bernstein bound."""
    count = total = squares = 0.0
    origin = buckets[1].mean
    for index in range(1, held + 1):
        bucket = buckets[index]
        offset = bucket.mean - origin
        count += bucket.count
        total += bucket.count * offset
        squares += bucket.squares + bucket.count * offset * offset
    variance = squares / count - (total / count) ** 2
    surprise = np.log(2 * np.log(count) / delta)
    newer = newer_total = 0.0
    for index in range(1, held):
        newer += buckets[index].count
        newer_total += buckets[index].count * (buckets[index].mean - origin)
        inverse = 1 / (newer * (count - newer))
        gap = (newer_total * count - total * newer) * inverse
        scale = surprise * count * inverse
        beyond = abs(gap) - 2 / 3 * scale
        if beyond > 0 and beyond * beyond > 2 * variance * scale:
            return RISE if gap > 0 else FALL
    return 0
