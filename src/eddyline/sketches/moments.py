"""Central moments that merge (Pébay, 2008)."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.columns import Values, as_numbers
from eddyline.base.jit import jit
from eddyline.base.summary import Summary


class Moments(Summary):
    """Count, mean, variance, skewness, kurtosis and range, exact up to rounding.

    Sums are taken about the mean, and the mean about the first value, so a large offset costs no
    precision. What is undefined for so few values is NaN.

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
    #: The mean less the origin, then the sums of squared, cubed and fourth-power deviations.
    _sums: tuple[float, float, float, float]

    def __init__(self) -> None:
        self.count = self.missing = 0
        self.min = self.max = self._origin = math.nan
        self._sums = (0.0, 0.0, 0.0, 0.0)

    @property
    def mean(self) -> float:
        return self._origin + self._sums[0]

    @property
    def variance(self) -> float:
        """The sample variance."""
        return self._sums[1] / (self.count - 1) if self.count > 1 else math.nan

    @property
    def skewness(self) -> float:
        """The unbiased estimate, G1."""
        n, spread = self.count, self.variance * math.sqrt(self.variance)
        return n * self._sums[2] / ((n - 1) * (n - 2) * spread) if n > 2 and spread else math.nan

    @property
    def kurtosis(self) -> float:
        """The unbiased estimate of excess kurtosis, G2."""
        n, spread = self.count, self.variance * self.variance
        if n < 4 or not spread:
            return math.nan
        standardised = n * (n + 1) / (n - 1) * self._sums[3] / spread
        return (standardised - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))

    @property
    def nbytes(self) -> int:
        return 9 * 8

    def update(self, values: Values) -> None:
        numbers, batch = as_numbers(values), type(self)()
        batch.count, batch.min, batch.max, batch._origin, batch._sums = _two_passes(numbers)
        batch.missing = len(numbers) - batch.count
        self.merge(batch)

    def merge(self, other: Self) -> None:
        self._require_same(other)
        self.missing += other.missing
        if not other.count:
            return
        if not self.count:
            self.min, self.max, self._origin = other.min, other.max, other._origin
        count = self.count + other.count
        shift = other._origin - self._origin + other._sums[0] - self._sums[0]
        step = shift * other.count / count
        ours, theirs = self._sums_about(-step), other._sums_about(shift - step)
        second, third, fourth = (a + b for a, b in zip(ours, theirs, strict=True))
        self.count, self._sums = count, (self._sums[0] + step, second, third, fourth)
        self.min, self.max = min(self.min, other.min), max(self.max, other.max)

    def describe(self, top: int = 10) -> dict[str, Any]:
        names = ("count", "missing", "mean", "variance", "skewness", "kurtosis", "min", "max")
        figures = {name: getattr(self, name) for name in names}
        return super().describe() | {n: x if math.isfinite(x) else None for n, x in figures.items()}

    def _sums_about(self, d: float) -> tuple[float, float, float]:
        """The sums of powers when every deviation grows by `d`."""
        n, (_, second, third, fourth) = self.count, self._sums
        return (
            second + n * d * d,
            third + d * (3 * second + n * d * d),
            fourth + d * (4 * third + d * (6 * second + n * d * d)),
        )


@jit
def _two_passes(
    numbers: NDArray[np.float64],
) -> tuple[int, float, float, float, tuple[float, float, float, float]]:
    count, least, most, origin, total = 0, np.inf, -np.inf, np.nan, 0.0
    for number in numbers:
        if number == number:
            origin = origin if count else number
            count += 1
            least, most = min(least, number), max(most, number)
            total += number - origin
    mean, second, third, fourth = total / max(count, 1), 0.0, 0.0, 0.0
    for number in numbers:
        if number == number:
            deviation = number - origin - mean
            second += deviation**2
            third += deviation**3
            fourth += deviation**4
    return count, least, most, origin, (mean, second, third, fourth)
