"""Pairs of attributes, each over the rows where both are present."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import log
from eddyline.bet.explorer.reading import attribute, attributes, power_sums, trusted
from eddyline.bet.explorer.univariate import as_count
from eddyline.bet.kernels import ONE
from eddyline.bet.sums import PRECISION
from eddyline.bet.table import ElementsTable

#: The rounding error of a sum in one double, and in two, times a margin for the digits wanted.
_WEAR_OF_ONE = 1e-6
_WEAR_OF_TWO_DOUBLES = 1e-21


@dataclass(frozen=True)
class Elements:
    """The basic elements of a pair. Of x with itself, `xxy` is Σx³ and `xxyy` is Σx⁴."""

    n: float
    x: float
    y: float
    xx: float
    yy: float
    xy: float
    xxy: float
    xyy: float
    xxyy: float


@dataclass(frozen=True)
class Correlations:
    """Matrices with a row and a column for each of `names`. What is undefined is NaN."""

    names: list[str]
    count: Floats
    covariance: Floats
    correlation: Floats

    @cached_property
    def p_value(self) -> Floats:
        """Two-sided, for no correlation."""
        from scipy.special import betainc

        r = self.correlation
        return betainc(np.where(self.count > 2, self.count / 2 - 1, np.nan), 0.5, (1 - r) * (1 + r))


def elements(table: ElementsTable, x: str, y: str) -> Elements:
    """The sums as the method defines them, measured from zero.

    Parameters
    ----------
    table
        The table of the rows.
    x, y
        Numbers, or indicators such as "carrier=US".

    Examples
    --------
    >>> table = ElementsTable().learn([[1, 2]]).learn([[2, 3]])
    >>> elements(table, "x0", "x1").xxyy
    40.0
    """
    sides = attribute(table, x), attribute(table, y)
    left, right = (np.concatenate([[ONE], a.missing, a.values, a.squares]) for a in sides)
    sums = table.ledger.read(left[:, None], right)
    squares = np.array([left[3], right[3]])
    held = table.ledger.read(squares, squares).high
    for origin in (side.origins[0] for side in sides):
        present = sums[0] - sums[1]
        values = sums[2] + present * origin
        sums[3] += (sums[2] + values) * origin
        sums[1] = present
        sums[2] = values
        sums = sums.transposed()
    n, x1, x2 = sums.high[1:, 1:].tolist()
    higher = [x2[1], x1[2], x2[2]]
    # Between two numbers these three are summed in one double, so huge forgotten rows leave a mark.
    wear = (
        np.sqrt(table.ledger.noise(squares)).prod()
        / PRECISION
        * (_WEAR_OF_TWO_DOUBLES if x == y else _WEAR_OF_ONE)
    )
    if wear > max(np.sqrt(np.abs(held)).prod(), abs(x2[2])) and n[0]:
        log.warning(f"Rounding leaves too few digits for the higher elements of {x} and {y}.")
        higher = [np.nan] * 3
    return Elements(as_count(n[0]), x1[0], n[1], x2[0], n[2], x1[1], *higher)


def correlations(table: ElementsTable, names: Iterable[str] | None = None) -> Correlations:
    """Sample covariances and Pearson correlations, by default of all the numbers.

    Parameters
    ----------
    table
        The table of the rows.
    names
        Numbers, indicators, or categories for all of their indicators.

    Examples
    --------
    >>> table = ElementsTable().learn({"x": [1, 2, 3, None], "y": [2, 4, 6, 0]})
    >>> correlations(table).covariance[0].tolist(), correlations(table).correlation[0].tolist()
    ([1.0, 2.0], [1.0, 1.0])
    """
    numbers = [name for name, is_category in table.columns.items() if not is_category]
    x = attributes(table, numbers if names is None else names)
    everywhere = power_sums(table, x, np.array([ONE]))
    where_missing = power_sums(table, x, x.missing)
    count, first, second = (a - b for a, b in zip(everywhere, where_missing, strict=True))
    centre = first / count
    products = (table.ledger.read(x.values[:, None], x.values) - centre * first.transposed()).high
    spread = trusted(
        (second - first * centre).high,
        table.ledger.noise(x.values)[:, None],
        (centre + x.origins[:, None]).high ** 2,
        count.high,
        "some correlations",
    )
    scale = np.sqrt(spread) * np.sqrt(spread.T)
    products = np.where(scale > 0, products, scale)
    with np.errstate(all="ignore"):
        covariance = np.where(count.high > 1, products / (count.high - 1), np.nan)
        correlation = np.sign(products) * np.sqrt((products / spread) * (products / spread.T))
    return Correlations(x.names, count.high, covariance, np.clip(correlation, -1, 1))
