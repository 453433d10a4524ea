"""Numbers as the sum of two doubles, about 32 digits (Dekker, 1971; Hida, Li and Bailey, 2001).

`DoubleDouble` is for formulas over whole arrays. The functions below it are parts of kernels.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba.extending import intrinsic

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import inline

Slots = Integers


@dataclass(frozen=True, slots=True)
class DoubleDouble:
    """An array whose values are `high + low`. `high` alone is the nearest double.

    >>> big = DoubleDouble.of(1e9)
    >>> float((big * big + 1 - big * big).high)
    1.0
    """

    high: Floats
    low: Floats

    @classmethod
    def of(cls, values: Any) -> Self:
        if isinstance(values, cls):
            return values
        high = np.array(values, np.float64)
        return cls(high, np.zeros_like(high))

    def __getitem__(self, index: Any) -> "DoubleDouble":
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Any, values: "DoubleDouble") -> None:
        self.high[index] = values.high
        self.low[index] = values.low

    def __neg__(self) -> "DoubleDouble":
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: Any) -> "DoubleDouble":
        other = self.of(other)
        high, error = _two_sum(self.high, other.high)
        return DoubleDouble(*_two_sum(high, error + (self.low + other.low)))

    def __sub__(self, other: Any) -> "DoubleDouble":
        return self + -self.of(other)

    def __mul__(self, other: Any) -> "DoubleDouble":
        other = self.of(other)
        high = self.high * other.high
        (a, b) = _halves(self.high)
        (c, d) = _halves(other.high)
        error = a * c - high + a * d + b * c + b * d
        return DoubleDouble(*_two_sum(high, error + self.high * other.low + self.low * other.high))

    def __truediv__(self, other: Any) -> "DoubleDouble":
        """Division in which 0 / 0, the mean of no rows, is 0."""
        other = self.of(other)
        divisor = np.where(other.high == 0, np.inf, other.high)
        first = self.high / divisor
        return DoubleDouble(*_two_sum(first, (self - other * first).high / divisor))

    def copy(self) -> "DoubleDouble":
        return DoubleDouble(self.high.copy(), self.low.copy())

    def transposed(self) -> "DoubleDouble":
        return DoubleDouble(self.high.T, self.low.T)

    def diagonal(self) -> "DoubleDouble":
        return DoubleDouble(self.high.diagonal(), self.low.diagonal())

    def sum(self) -> "DoubleDouble":
        """Along the first axis."""
        rest = self.copy()
        count = len(self.high)
        while count > 1:
            half = count // 2
            rest[:half] += rest[count - half : count]
            count -= half
        return rest[0] if count else self.of(np.zeros(self.high.shape[1:]))


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum, and exactly what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """26 bits each, so that their products are exact."""
    scaled = values * (2.0**27 + 1)
    upper = scaled - (scaled - values)
    return upper, values - upper


two_sum = inline(_two_sum)


@intrinsic
def fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once."""
    return a(a, a, a), lambda context, builder, signature, values: builder.fma(*values)


@intrinsic
def tally(context: Any, total: Any, term: Any) -> Any:
    """An addition that LLVM may reorder into SIMD lanes. `fastmath` would also undo `two_sum`."""
    flags = ("reassoc", "nsz", "contract")
    return total(total, total), lambda context, builder, _, both: builder.fadd(*both, flags=flags)


@intrinsic
def fusable(context: Any, a: Any, b: Any) -> Any:
    """A product that LLVM may fuse into the `tally` that takes it."""
    return a(a, a), lambda context, builder, _, both: builder.fmul(*both, flags=("contract",))


@inline
def add(high: float, low: float, other_high: float, other_low: float) -> tuple[float, float]:
    total, error = two_sum(high, other_high)
    return two_sum(total, error + (low + other_low))


@inline
def multiply(high: float, low: float, other_high: float, other_low: float) -> tuple[float, float]:
    """The product, not yet normalised: pass it to `add`."""
    product = high * other_high
    return product, fma(high, other_high, -product) + (high * other_low + low * other_high)
