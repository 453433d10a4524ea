"""One column at a time: the moments of a number, and the counts of a category."""

import math
from dataclasses import dataclass, field

import numpy as np

from eddyline.base.errors import InputError, log
from eddyline.bet.double_double import DoubleDouble
from eddyline.bet.explorer.reading import (
    MARGIN,
    attribute,
    category_terms,
    find_terms,
    power_sums,
    trusted,
)
from eddyline.bet.kernels import ONE
from eddyline.bet.sums import LEAST_COUNT, PRECISION
from eddyline.bet.table import ElementsTable


@dataclass(frozen=True)
class Number:
    """Sample statistics, corrected for bias as in pandas. What is undefined is NaN."""

    count: float
    missing: float
    mean: float
    variance: float
    skewness: float = math.nan
    #: Excess kurtosis: 0 for a normal distribution.
    kurtosis: float = math.nan
    #: What `mean` lost to rounding, which matters when two large means are close.
    residue: float = field(default=0.0, repr=False, compare=False)

    @property
    def std(self) -> float:
        return math.sqrt(self.variance)

    @property
    def variation(self) -> float:
        """The coefficient of variation."""
        return self.std / self.mean if self.mean else math.nan


@dataclass(frozen=True)
class Category:
    count: float
    missing: float
    #: The most common first.
    counts: dict[str, float]
    #: Rows whose value is too rare to be among those that the table counts apart.
    other: float


def summarize(table: ElementsTable, name: str, where: str | None = None) -> Number:
    """The statistics of a number. Those of a group, `where="carrier=US"`, stop at the variance.

    Parameters
    ----------
    table
        The table of the rows.
    name
        A number, or an indicator.
    where
        Only the rows with this value of a category.

    Examples
    --------
    >>> table = ElementsTable().learn({"x": [1, None, 3]})
    >>> summarize(table, "x")
    Number(count=2, missing=1, mean=2.0, variance=2.0, skewness=nan, kurtosis=nan)
    """
    x = attribute(table, name)
    ledger = table.ledger
    group = np.array([ONE]) if where is None else _group(table, where)
    count, first, second = (sums[0, 0] for sums in power_sums(table, x, group))
    n = as_count(count.high)
    missing = as_count(ledger.read(x.missing, group).high[0])
    if n <= 0:
        return Number(0, missing, math.nan, math.nan)
    centre = first / count
    mean = centre + x.origins[0]
    spread = float(
        trusted(
            (second - first * centre).high,
            ledger.noise(x.values)[0],
            mean.high**2,
            count.high,
            f"the variance of {name}",
        )
    )
    shape = (math.nan, math.nan)
    if where is None and spread > 0 and n > 2:
        third, fourth = (ledger.read(x.squares, slot)[0] for slot in (x.values, x.squares))
        if ledger.noise(x.squares)[0] * MARGIN < spread**2 / n:
            shape = _shape(n, spread, centre, first, second, third, fourth)
        else:
            log.warning(f"Rounding leaves too few digits for the skewness and kurtosis of {name}.")
    if math.isnan(spread) and n * mean.high**2 < MARGIN**2 * PRECISION * ledger.noise(x.values)[0]:
        return Number(n, missing, math.nan, math.nan)
    variance = spread / (n - 1) if n > 1 else math.nan
    return Number(n, missing, float(mean.high), variance, *shape, residue=float(mean.low))


def count_values(table: ElementsTable, name: str) -> Category:
    """How many rows have each value of a category.

    Parameters
    ----------
    table
        The table of the rows.
    name
        The category.

    Examples
    --------
    >>> count_values(ElementsTable(max_categories=2).learn({"shop": [*"abbc", None]}), "shop")
    Category(count=4, missing=1, counts={'b': 2, 'a': 1}, other=1)
    """
    category_terms(table, name)
    terms = table.terms_of([name], missing=True)
    ledger = table.ledger
    found = ledger.read(np.array(ONE), ledger.terms.slots(terms)).high
    counts = sorted(zip(terms, map(as_count, found), strict=True), key=lambda pair: -pair[1])
    levels = {term.level: count for term, count in counts if term.form == "level"}
    rest = {term.form: count for term, count in counts}
    other = rest.get("other", 0)
    return Category(sum(levels.values()) + other, rest.get("missing", 0), levels, other)


def as_count(weight: float | np.ndarray) -> float:
    """An int, unless rows have weights."""
    whole = round(float(weight))
    return whole if abs(weight - whole) < LEAST_COUNT else float(weight)


def _group(table: ElementsTable, where: str) -> np.ndarray:
    terms = find_terms(table, where)
    if len(terms) != 1 or terms[0].form == "value":
        raise InputError(f'"{where}" is not a group. Name a value of a category, as COLUMN=VALUE.')
    return table.ledger.terms.slots(terms)


def _shape(
    n: float, spread: float, centre: DoubleDouble, *sums: DoubleDouble
) -> tuple[float, float]:
    first, second, third, fourth = sums
    cubes = third - centre * (second * 3 - centre * first * 2)
    quartics = fourth - centre * (third * 4 - centre * (second * 6 - centre * first * 3))
    skewness = float(cubes.high) / spread**1.5 * n * math.sqrt(n - 1) / (n - 2)
    if n <= 3:
        return skewness, math.nan
    excess = n * float(quartics.high) / spread**2 - 3
    return skewness, ((n + 1) * excess + 6) * (n - 1) / ((n - 2) * (n - 3))
