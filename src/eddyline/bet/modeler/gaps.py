"""Leaving out the rows that lack the target, where the table didn't keep them apart.

That takes sums over three columns at once, so from sums over pairs it can only be estimated.
"""

from dataclasses import replace

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.bet.double_double import DoubleDouble
from eddyline.bet.explorer.reading import attribute, power_sums
from eddyline.bet.kernels import ONE
from eddyline.bet.modeler.scatter import Scatter, scatter
from eddyline.bet.table import ElementsTable
from eddyline.bet.terms import TableTerm

#: The relative error that an eigendecomposition in one double leaves.
_REPAIR_NOISE = 1e-11
_JITTER = 1e-9
#: A variance inflation factor.
_NEARLY_COLLINEAR = 100


def where_labelled(table: ElementsTable, whole: Scatter, width: int) -> Scatter:
    """From the scatter of all rows, with the target filled in, to that of the rows that have it.

    Products with the target are already right. Those among the `width` features are scaled down.
    """
    features = whole.terms[:width]
    lacks = TableTerm("missing", whole.terms[-1].column)
    marked = scatter(table, [*features, lacks])
    count = whole.count * float((-marked.means[-1] + 1).high)
    means = whole.means.copy()
    products = whole.products.high.copy()
    means[:width] -= marked.products[:width, width] / count
    products[:width, :width] *= _shares(table, features, lacks, products[:width, :width])
    # The estimate can have negative eigenvalues, which no rows could.
    correlation, scales = _standardised(products)
    eigenvalues, vectors = np.linalg.eigh(correlation)
    vectors *= scales[:, None]
    repaired = (vectors * np.maximum(eigenvalues, 0)) @ vectors.T
    noise = np.maximum(whole.noise, _REPAIR_NOISE * repaired.diagonal())
    return replace(whole, count=count, means=means, products=DoubleDouble.of(repaired), noise=noise)


def _shares(
    table: ElementsTable, features: list[TableTerm], lacks: TableTerm, products: Floats
) -> Floats:
    """The share of each product that comes from labelled rows."""
    ledger = table.ledger
    numeric = np.array([term.form == "value" for term in features], np.bool_)
    missing = ledger.terms.slots(TableTerm("missing", term.column) for term in features) * numeric
    groups = np.concatenate([[ONE], ledger.terms.slots([lacks])])
    totals = ledger.read(np.array(ONE), groups).high
    present = totals - ledger.read(missing[:, None], groups).high
    unlabelled = present[:, 1] / np.maximum(present[:, 0], 1e-300)
    # Some features tend to be missing when the target is, so nearly all of their rows stay.
    staying = unlabelled < totals[1] / totals[0] / 2
    # A number's own share is known. But nearly collinear ones must shrink alike to stay so.
    others = np.flatnonzero(~staying)
    alike = _standardised(products[np.ix_(others, others)])[0] + _JITTER * np.eye(len(others))
    known = numeric & (products.diagonal() > 0) & table.settings.squares
    shares = 1 - unlabelled
    known[others] &= np.linalg.inv(alike).diagonal() < _NEARLY_COLLINEAR
    for index in np.flatnonzero(known):
        shares[index] = _spread(table, features[index], lacks) / products[index, index]
    own = np.where(staying, shares, 0)
    mixed = staying | staying[:, None]
    return np.where(mixed, np.maximum.outer(own, own), np.sqrt(np.outer(shares, shares)))


def _spread(table: ElementsTable, number: TableTerm, lacks: TableTerm) -> float:
    """The centred sum of squares of a number, over the labelled rows."""
    x = attribute(table, number.column)
    sums = power_sums(table, x, np.concatenate([[ONE], table.ledger.terms.slots([lacks])]))
    count, first, second = (both[0, 0] - both[0, 1] for both in sums)
    return max(float((second - first * first / count).high), 0.0)


def _standardised(products: Floats) -> tuple[Floats, Floats]:
    scales = np.sqrt(np.maximum(products.diagonal(), 0))
    divisors = np.where(scales > 0, scales, 1)
    return products / divisors / divisors[:, None], scales
