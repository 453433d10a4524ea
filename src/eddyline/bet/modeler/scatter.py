"""Means and centred sums of products: all that a linear model needs to know of its rows."""

from dataclasses import dataclass

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.bet.design import Design
from eddyline.bet.double_double import DoubleDouble
from eddyline.bet.explorer.reading import judged
from eddyline.bet.kernels import ONE, ZERO
from eddyline.bet.table import ElementsTable
from eddyline.bet.terms import TableTerm


@dataclass(frozen=True)
class Scatter:
    terms: list[TableTerm]
    count: float
    means: DoubleDouble
    products: DoubleDouble
    #: For each term, a sum of squares this small can't be told from 0.
    noise: Floats

    def design(self, table: ElementsTable, width: int) -> Design:
        """For the first `width` terms."""
        terms = self.terms[:width]
        categories = {term.column for term in terms if term.form != "value"}
        deviations = np.sqrt(np.maximum(self.products.high.diagonal()[:width], 0) / self.count)
        known = frozenset(table.terms_of(categories, missing=True))
        rules = {name: table.ledger.terms.rule(name) for name in categories}
        return Design(terms, self.means.high[:width], deviations, known, rules)


def scatter(
    table: ElementsTable, terms: list[TableTerm], fill: Floats | None = None, targets: int = 0
) -> Scatter:
    """The scatter of the rows with missing numbers set to `fill`, or else to their own mean.

    A filled number is its value plus a multiple of its "missing" indicator, so this is exact, and
    positive semi-definite as pairwise deletion is not. The last `targets` terms are filled even if
    they are indicators.
    """
    ledger = table.ledger
    if not ledger.count > 0:
        raise InputError("The table has no rows to fit a model to. Learn some first.")
    slots = np.concatenate([[ONE], ledger.terms.slots(terms)])
    missing = ledger.terms.slots(TableTerm("missing", term.column) for term in terms)
    missing[[i for i in range(len(terms) - targets) if terms[i].form != "value"]] = ZERO
    origins = ledger.terms.origin(terms)
    gaps = np.flatnonzero(missing)
    everything = np.concatenate([slots, missing[gaps]])
    sums = ledger.read(everything[:, None], everything)
    filled = gaps + 1
    if len(gaps):
        own = sums[0, filled] / (sums[0, 0] - sums[0, len(slots) :])
        values = own if fill is None else DoubleDouble.of(fill[gaps]) - origins[gaps]
        for side in (sums, sums.transposed()):
            side[filled] += side[len(slots) :] * values[:, None]
    inner = slice(1, len(slots))
    centre = sums[0, inner] / sums[0, 0]
    count = float(sums.high[0, 0])
    products = sums[inner, inner] - centre[:, None] * sums[0, inner]
    means = centre + origins
    noise = ledger.noise(slots[1:])
    spread = judged(products.high.diagonal(), noise, means.high**2, np.array(count))
    for lost in np.flatnonzero(np.isnan(spread)):
        raise InputError(
            f'Forgotten rows were so large that rounding has swamped "{terms[lost].name}". '
            "Learn the remaining rows afresh."
        )
    for side in (products, products.transposed()):
        side[spread == 0] = DoubleDouble.of(0.0)
    return Scatter(terms, count, means, products, noise)
