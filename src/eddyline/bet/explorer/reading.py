"""Reading sums out of a table, and knowing when rounding has left too little of them."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, log, suggest
from eddyline.bet.double_double import DoubleDouble, Slots
from eddyline.bet.kernels import ONE
from eddyline.bet.sums import PRECISION
from eddyline.bet.table import ElementsTable
from eddyline.bet.terms import TableTerm

#: A result is given only if it is this many times its worst rounding error.
MARGIN = 1e6
#: A column is constant if its rounding error is below this share of its sum of squares; or, where
#: its mean is 0, below that size.
_CONSTANT_NOISE = 1e-20
_ZERO_NOISE = 1e-9


class Attributes(NamedTuple):
    """Numbers or indicators, with the slots of their terms. An indicator is its own square."""

    names: list[str]
    values: Slots
    squares: Slots
    missing: Slots
    origins: Floats


def attributes(table: ElementsTable, names: Iterable[str]) -> Attributes:
    """A name is a number, one indicator such as "carrier=US", or a category for all of its."""
    if not table.settings.squares:
        raise InputError("This table was made with squares=False, so it can only be modelled.")
    found = [term for name in names for term in find_terms(table, name)]
    terms = table.ledger.terms
    return Attributes(
        [term.name for term in found],
        terms.slots(found),
        terms.slots(t._replace(form="square") if t.form == "value" else t for t in found),
        terms.slots(TableTerm("missing", term.column) for term in found),
        terms.origin(found),
    )


def attribute(table: ElementsTable, name: str) -> Attributes:
    if table.columns.get(match_column(name, table.columns) or ""):
        raise InputError(f'"{name}" is a category. Name a number, or one value as {name}=VALUE.')
    return attributes(table, [name])


def find_terms(table: ElementsTable, name: str) -> list[TableTerm]:
    if match_column(name, table.columns):
        return table.terms_of([name])
    known = {term.name: term for term in table.terms_of(table.columns)}
    if name not in known:
        raise InputError(f'No attribute "{name}" in the table. {suggest(name, known)}')
    return [known[name]]


def category_terms(table: ElementsTable, name: str) -> list[TableTerm]:
    if not table.columns[table.find(name)]:
        raise InputError(
            f'"{name}" is a number in this table. Learn it with --categorical {shlex.quote(name)}.'
        )
    return table.terms_of([name])


def power_sums(table: ElementsTable, x: Attributes, where: Slots) -> list[DoubleDouble]:
    """N, Σx and Σx² of each attribute (rows) where each indicator of `where` (columns) is 1."""
    read = table.ledger.read
    count = read(np.array(ONE), where) - read(x.missing[:, None], where)
    return [count, read(x.values[:, None], where), read(x.squares[:, None], where)]


def judged(sums: Floats, noise: Floats, mean: Floats, count: Floats) -> Floats:
    """Central sums, with 0 for those of a constant and NaN for those lost in rounding `noise`.

    A constant is told from a loss by noise that is negligible beside the squared `mean`.
    """
    zeros = (count * mean <= PRECISION * noise) & (noise < _ZERO_NOISE)
    constant = (noise <= _CONSTANT_NOISE * count * mean) | zeros
    lost = (np.abs(sums) < MARGIN * noise) & (count > 0) & ~constant
    return np.where(lost, np.nan, np.where(sums <= noise, 0.0, sums))


def trusted(sums: Floats, noise: Floats, mean: Floats, count: Floats, what: str) -> Floats:
    """`judged`, with a warning if anything was lost."""
    sums = judged(sums, noise, mean, count)
    if np.isnan(sums).any():
        log.warning(f"Rounding leaves too few digits for {what}. Learn the remaining rows afresh.")
    return sums
