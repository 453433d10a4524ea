"""Adaptive windowing (Bifet and Gavaldà, 2007)."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.jit import inline, jit
from eddyline.drift.detectors.detector import FALL, RISE, Detector, Direction, Marks

#: The smallest bucket, which is also how often cuts are tried.
_BUCKET = 32
#: How many buckets of each size are kept, and in all: enough for 2⁴⁰ values.
_OF_A_SIZE, _BUCKETS = 5, 180
_COUNT, _MEAN, _SQUARES = range(3)


class ADWIN(Detector):
    """Reports a change when some older and newer part of its window differ in mean.

    For values from 0 to 1 whose mean is constant, the chance of a report at any one look is at
    most `delta`. It looks after every 32 values, and holds the window in buckets of doubling size.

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

    def _fresh(self) -> Floats:
        """A row for each bucket, newest first. Row 0 is still filling, and holds raw sums."""
        return np.zeros((_BUCKETS + 1, 3))

    def _scan(self, values: Floats, marks: Marks) -> None:
        _adwin(self._state, self.delta, values, marks)


@jit(_nrt=False)
def _adwin(buckets: Floats, delta: float, values: Floats, marks: Marks) -> None:
    count, total, squares = buckets[0, _COUNT], buckets[0, _MEAN], buckets[0, _SQUARES]
    for position, value in enumerate(values):
        if np.isnan(value):
            continue
        offset = value - buckets[1, _MEAN]  # sums about a recent mean don't cancel
        count, total, squares = count + 1, total + offset, squares + offset * offset
        if count >= _BUCKET:
            mean = buckets[1, _MEAN] + total / count
            held = _insert(buckets, count, mean, squares - total * total / count)
            marks[position] = _cut(buckets, held, delta)
            count = total = squares = 0.0
            for stale in range(1, held + 1 if marks[position] else 0):
                buckets[stale, _COUNT] = 0
    buckets[0, _COUNT], buckets[0, _MEAN], buckets[0, _SQUARES] = count, total, squares


@inline
def _insert(buckets: Floats, count: float, mean: float, squares: float) -> int:
    """Put a bucket first, joining the two oldest of any size with too many. Returns how many."""
    written, alike, size = 0, 0, 0.0
    for read in range(1, len(buckets)):
        older = buckets[read, _COUNT], buckets[read, _MEAN], buckets[read, _SQUARES]
        buckets[read, _COUNT] = 0
        if count == 0:
            break
        alike, size = alike + 1 if count == size else 1, count
        if alike == _OF_A_SIZE and older[_COUNT] == count:
            gap = older[_MEAN] - mean
            count, mean, squares = (
                2 * count,
                mean + gap / 2,
                squares + older[_SQUARES] + gap * gap * count / 2,
            )
            continue
        written += 1
        buckets[written, _COUNT], buckets[written, _MEAN], buckets[written, _SQUARES] = (
            count,
            mean,
            squares,
        )
        count, mean, squares = older
    return written


@inline
def _cut(buckets: Floats, held: int, delta: float) -> int:
    """Try every border between buckets, against a Bernstein bound."""
    count = total = squares = 0.0
    origin = buckets[1, _MEAN]
    for row in range(1, held + 1):
        offset = buckets[row, _MEAN] - origin
        count, total = count + buckets[row, _COUNT], total + buckets[row, _COUNT] * offset
        squares += buckets[row, _SQUARES] + buckets[row, _COUNT] * offset * offset
    variance, surprise = squares / count - (total / count) ** 2, np.log(2 * np.log(count) / delta)
    newer = newer_total = 0.0
    for row in range(1, held):
        newer += buckets[row, _COUNT]
        newer_total += buckets[row, _COUNT] * (buckets[row, _MEAN] - origin)
        inverse = 1 / (newer * (count - newer))
        gap, scale = (newer_total * count - total * newer) * inverse, surprise * count * inverse
        beyond = abs(gap) - 2 / 3 * scale
        if beyond > 0 and beyond * beyond > 2 * variance * scale:
            return RISE if gap > 0 else FALL
    return 0
