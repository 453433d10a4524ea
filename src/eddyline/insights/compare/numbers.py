"""Whether a number is distributed differently in two streams."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.bet.explorer import Number, t_test
from eddyline.sketches import KLL, Moments

#: The sketches' size. Up to this many values a side, the test is exact.
_SKETCH_SIZE = 16_384
#: The chance of naming any column when none differs.
_FALSE_NAMING = 0.01
#: With enough rows everything is significant, so one of these must be reached too.
_LEAST_GAP = 0.01
_LEAST_SHIFT = 0.02


@dataclass(frozen=True)
class NumberShift:
    name: str
    #: The largest gap between the two distribution functions (Kolmogorov and Smirnov), and the
    #: value at which it lies.
    ks: float
    at: float
    mean_a: float
    mean_b: float
    median_a: float
    median_b: float
    #: B's mean less A's, in pooled standard deviations. None if neither side varies.
    standardised_difference: float | None
    #: Of Welch's t test and the KS test, the smaller, corrected for all the tests (Bonferroni).
    p_value: float


class NumberSummary:
    """One side's values of one column."""

    def __init__(self) -> None:
        self.sketch = KLL(_SKETCH_SIZE)
        self.moments = Moments()

    def update(self, numbers: Floats) -> None:
        self.sketch.update(numbers)
        self.moments.update(numbers)


def shifts(a: dict[str, NumberSummary], b: dict[str, NumberSummary]) -> list[NumberShift]:
    """The columns that differ beyond chance, by the largest gap first.

    >>> a, b = NumberSummary(), NumberSummary()
    >>> a.update(np.arange(100.0)), b.update(np.arange(100.0) + 50)
    (None, None)
    >>> (found,) = shifts({"x": a}, {"x": b})
    >>> round(found.ks, 2), found.mean_b - found.mean_a
    (0.5, 50.0)
    """
    names = [name for name in a if min(a[name].sketch.count, b[name].sketch.count) > 1]
    tested = (_test(name, a[name], b[name], tests=2 * len(names)) for name in names)
    return sorted(_real(tested), key=lambda shift: -shift.ks)


def _real(tested: Iterable[NumberShift]) -> Iterable[NumberShift]:
    for shift in tested:
        matters = shift.ks >= _LEAST_GAP or abs(shift.standardised_difference or 0) >= _LEAST_SHIFT
        if matters and shift.p_value < _FALSE_NAMING:
            yield shift


def _test(name: str, a: NumberSummary, b: NumberSummary, tests: int) -> NumberShift:
    from scipy.special import kolmogorov

    values = np.union1d(a.sketch.items()[0], b.sketch.items()[0])
    gaps = np.abs(a.sketch.rank(values) - b.sketch.rank(values))
    sure_gap = max(gaps.max() - a.sketch.error - b.sketch.error, 0)
    first, second = (Number(s.count, 0, s.mean, s.variance) for s in (a.moments, b.moments))
    effective_rows = first.count * second.count / (first.count + second.count)
    by_gap = kolmogorov(sure_gap * np.sqrt(effective_rows))
    by_means = t_test(first, second, pooled=False).p_value
    spread = np.sqrt((first.variance + second.variance) / 2)
    return NumberShift(
        name=name,
        ks=float(gaps.max()),
        at=float(values[gaps.argmax()]),
        mean_a=first.mean,
        mean_b=second.mean,
        median_a=a.sketch.quantile(0.5),
        median_b=b.sketch.quantile(0.5),
        standardised_difference=float((second.mean - first.mean) / spread) if spread else None,
        p_value=float(min(np.fmin(by_gap, by_means) * tests, 1)),
    )
