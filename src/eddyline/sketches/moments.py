"""Central moments that merge (Pébay, 2008)."""

import math
import operator
from typing import Any, NamedTuple, Self

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.columns import Values, as_numbers
from eddyline.base.jit import jit
from eddyline.base.summary import Summary


class CentralSums(NamedTuple):
    """A mean less its origin, and the sums of powers of the deviations from that mean."""

    mean: float = 0.0
    second: float = 0.0
    third: float = 0.0
    fourth: float = 0.0

    def moved(self, count: int, by: float) -> "CentralSums":
        """The sums about a point that lies `by` below the mean of these `count` values."""
        return CentralSums(
            self.mean - by,
            self.second + count * by * by,
            self.third + by * (3 * self.second + count * by * by),
            self.fourth + by * (4 * self.third + by * (6 * self.second + count * by * by)),
        )


class _BatchMoments(NamedTuple):
    present: int
    least: float
    most: float
    origin: float
    sums: CentralSums


class Moments(Summary):
    """Count, mean, variance, skewness, kurtosis and range, exact up to rounding.

    Sums are taken about the mean, and the mean about the first value, so a large offset costs no
    precision. What is undefined for so few values is NaN.

    Examples
    --------
    >>> prices = Moments()
    >>> prices.update([1e9 + 1, 1e9 + 2, None, 1e9 + 3])
    >>> prices.count, prices.missing, prices.variance
    (3, 1, 1.0)
    """

    kind = "moments"
    count: int
    missing: int
    min: float
    max: float
    _origin: float
    _sums: CentralSums

    def __init__(self) -> None:
        self.count = self.missing = 0
        self.min = self.max = self._origin = math.nan
        self._sums = CentralSums()

    @property
    def mean(self) -> float:
        return self._origin + self._sums.mean

    @property
    def variance(self) -> float:
        """The sample variance."""
        return self._sums.second / (self.count - 1) if self.count > 1 else math.nan

    @property
    def skewness(self) -> float:
        """The unbiased estimate, G1."""
        n = self.count
        spread = self.variance * math.sqrt(self.variance)
        return n * self._sums.third / ((n - 1) * (n - 2) * spread) if n > 2 and spread else math.nan

    @property
    def kurtosis(self) -> float:
        """The unbiased estimate of excess kurtosis, G2."""
        n = self.count
        spread = self.variance * self.variance
        if n < 4 or not spread:
            return math.nan
        standardised = n * (n + 1) / (n - 1) * self._sums.fourth / spread
        return (standardised - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))

    @property
    def nbytes(self) -> int:
        return 9 * np.float64().nbytes  # its two counts, three values and four sums

    def update(self, values: Values) -> None:
        numbers = as_numbers(values)
        batch = type(self)()
        batch.count, batch.min, batch.max, batch._origin, batch._sums = _two_passes(numbers)
        batch.missing = len(numbers) - batch.count
        self.merge(batch)

    def merge(self, other: Self) -> None:
        self._require_same(other)
        self.missing += other.missing
        if not other.count:
            return
        if not self.count:
            self._origin = other._origin
        count = self.count + other.count
        shift = other._origin - self._origin + other._sums.mean - self._sums.mean
        step = shift * other.count / count
        ours = self._sums.moved(self.count, -step)
        theirs = other._sums.moved(other.count, shift - step)
        self._sums = CentralSums(*map(operator.add, ours, theirs))._replace(mean=ours.mean)
        self.count = count
        self.min = float(np.fmin(self.min, other.min))
        self.max = float(np.fmax(self.max, other.max))

    def describe(self, top: int = 10) -> dict[str, Any]:
        names = ("count", "missing", "mean", "variance", "skewness", "kurtosis", "min", "max")
        figures = {name: getattr(self, name) for name in names}
        return super().describe() | {n: x if math.isfinite(x) else None for n, x in figures.items()}


@jit
def _two_passes(numbers: Floats) -> _BatchMoments:
    count = 0
    least = np.inf
    most = -np.inf
    origin = np.nan
    total = 0.0
    for number in numbers:
        if number == number:
            origin = origin if count else number
            count += 1
            least = min(least, number)
            most = max(most, number)
            total += number - origin
    mean = total / max(count, 1)
    second = third = fourth = 0.0
    for number in numbers:
        if number == number:
            deviation = number - origin - mean
            second += deviation**2
            third += deviation**3
            fourth += deviation**4
    return _BatchMoments(count, least, most, origin, CentralSums(mean, second, third, fourth))
