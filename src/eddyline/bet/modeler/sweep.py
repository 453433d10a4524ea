"""The sweep operator (Goodnight, 1979), in two doubles.

Normal equations square the condition number. With twice the digits, they are as accurate as a QR
factorisation of the rows would be in one double.
"""

from collections.abc import Collection

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.jit import jit
from eddyline.bet.double_double import DoubleDouble, add, multiply
from eddyline.bet.modeler.scatter import Scatter

#: A term is collinear if the terms before it leave less than this share of its sum of squares.
COLLINEAR = 1e-22

#: Above this variance inflation, rounding in the data itself can reach a coefficient's 7th digit.
ILL_CONDITIONED = 1e12

#: Centring in two doubles loses this share of the squared mean.
_MEAN_ROUNDING = 1e-30
#: A term is swept only if what is left of it is this many times its rounding error.
_NOISE_MARGIN = 100
#: A note names the terms that explain at least this share of a collinear one, and only so many.
_LEAST_CAUSE = 1e-12
_NAMED = 6


class Sweep:
    """A scatter matrix in which some terms have been regressed out of the rest.

    Among swept terms, `matrix` is the inverse; from swept (rows) to others (columns), the
    coefficients; and among the others, the products of residuals.
    """

    def __init__(self, scatter: Scatter, penalties: Floats | None = None) -> None:
        self.matrix = scatter.products.copy()
        self.names = [term.name for term in scatter.terms]
        if penalties is not None:
            diagonal = (np.arange(len(penalties)),) * 2
            self.matrix[diagonal] += penalties
        self.sizes = self.matrix.high.diagonal().copy()
        rounding = _MEAN_ROUNDING * scatter.count * scatter.means.high**2
        self.floors = np.maximum(COLLINEAR * self.sizes + rounding, _NOISE_MARGIN * scatter.noise)
        self.swept = np.zeros(len(self.sizes), np.bool_)

    def take(self, term: int) -> None:
        _sweep(self.matrix.high, self.matrix.low, term)
        self.swept[term] = True

    def take_all(self, width: int, skip: Collection[int] = ()) -> tuple[str, ...]:
        """Sweep each of the first terms that adds anything, and return notes on the rest."""
        constant = []
        collinear = []
        for term in range(width):
            if term in skip:
                continue
            if self.matrix.high[term, term] > self.floors[term]:
                self.take(term)
            elif self.sizes[term] <= self.floors[term]:
                constant.append(term)
            else:
                collinear.append(f"{self.names[term]} (with {self._list(self._causes(term))})")
        notes = [f"Left out as constant: {self._list(constant)}."] if constant else []
        if collinear:
            notes.append(f"Left out as collinear: {_first_few(collinear, '; ')}.")
        inflated = self.swept & (self.matrix.high.diagonal() * self.sizes > ILL_CONDITIONED)
        if inflated.any():
            notes.append(
                f"The problem is ill-conditioned: {self._list(np.flatnonzero(inflated))} are "
                "nearly collinear, so their coefficients may have few correct digits."
            )
        return tuple(notes)

    def coefficients(self, width: int) -> DoubleDouble:
        """Of the first terms (rows) for each later one (columns); 0 for those not swept."""
        found = self.matrix[:width, width:].copy()
        found[~self.swept[:width]] = DoubleDouble.of(0.0)
        return found

    def _causes(self, term: int) -> np.ndarray:
        explained = self.matrix.high[:, term] ** 2 * self.sizes
        return np.flatnonzero(self.swept & (explained > _LEAST_CAUSE * self.sizes[term]))

    def _list(self, terms: Collection[int]) -> str:
        return _first_few([self.names[term] for term in terms], ", ")


def _first_few(names: list[str], separator: str) -> str:
    return separator.join(names[:_NAMED]) + (
        f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    )


@jit
def _sweep(high: Floats, low: Floats, k: int) -> None:
    size = len(high)
    guess = 1 / high[k, k]
    almost, rest = multiply(high[k, k], low[k, k], guess, 0.0)
    correction = guess * ((1 - almost) - rest)  # one step of Newton's method on the reciprocal
    high[k, k] = 1.0
    low[k, k] = 0.0
    pivot_high = np.empty(size)
    pivot_low = np.empty(size)
    for j in range(size):
        product, error = multiply(high[k, j], low[k, j], guess, correction)
        pivot_high[j], pivot_low[j] = add(product, error, 0.0, 0.0)
        high[k, j] = pivot_high[j]
        low[k, j] = pivot_low[j]
    for i in range(size):
        if i != k:
            highs = high[i]
            lows = low[i]
            factor_high = -highs[k]
            factor_low = -lows[k]
            highs[k] = 0.0
            lows[k] = 0.0
            for j in range(size):
                product, error = multiply(factor_high, factor_low, pivot_high[j], pivot_low[j])
                highs[j], lows[j] = add(highs[j], lows[j], product, error)
