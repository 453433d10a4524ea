"""A choice of target and features, and what every fit shares."""

import functools
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError, log
from eddyline.base.options import split_names
from eddyline.bet.design import Design
from eddyline.bet.explorer.reading import category_terms, find_terms
from eddyline.bet.modeler.gaps import where_labelled
from eddyline.bet.modeler.scatter import Scatter, scatter
from eddyline.bet.parts import too_many_classes
from eddyline.bet.predictor import TableFit
from eddyline.bet.table import ElementsTable
from eddyline.bet.terms import TableTerm

Features = str | Iterable[str] | None
Arguments = ParamSpec("Arguments")
Fit = TypeVar("Fit", bound=TableFit)

#: Stands for no upper limit, and still refuses infinity.
_UNBOUNDED = 1e300


@dataclass(frozen=True)
class Problem:
    """The scatter of `width` features followed by the target: a number, or a class's indicators."""

    table: ElementsTable
    scatter: Scatter
    width: int
    notes: tuple[str, ...]

    @functools.cached_property
    def design(self) -> Design:
        return self.scatter.design(self.table, self.width)

    @property
    def classes(self) -> list[str]:
        return [term.level for term in self.scatter.terms[self.width :]]

    @property
    def priors(self) -> Floats:
        return self.scatter.means.high[self.width :]

    @property
    def class_counts(self) -> Floats:
        return self.priors * self.scatter.count

    @property
    def class_offsets(self) -> Floats:
        """Each feature's mean (rows) in each class (columns), less its overall mean."""
        return self.scatter.products.high[: self.width, self.width :] / self.class_counts

    def log_shares(self) -> Floats:
        """The log of each indicator's share (rows) of each class (columns), with one row added."""
        ledger = self.table.ledger
        slots = ledger.terms.slots(self.scatter.terms)
        counts = ledger.read(slots[: self.width, None], slots[self.width :]).high
        shares = np.zeros(counts.shape)
        for block in (list(positions.values()) for positions in self.design.categories.values()):
            shares[block] = np.log((counts[block] + 1) / (self.class_counts + len(block)))
        return shares

    def references(self) -> list[int]:
        """The commonest value of each whole category, which the rest and a constant determine."""
        design = self.design
        is_level = np.array([term.form == "level" for term in design.terms])
        # Single precision, so that rounding doesn't choose between values that tie.
        shares = np.where(is_level, design.means, 0).astype(np.float32)
        return [
            max(positions.values(), key=lambda position: shares[position])
            for column, positions in design.categories.items()
            if len(positions) == sum(term.column == column for term in design.known)
        ]


def pose(
    table: ElementsTable, target: str, features: Features, *, classes: bool = False
) -> Problem:
    """Rows that lack the target are left out: exactly, if the table keeps them apart."""
    targets = category_terms(table, target) if classes else find_terms(table, target)
    if not targets:
        raise InputError(f'The table has no rows with a value of "{target}".')
    column = targets[0].column
    if classes and targets[-1].form == "other":
        raise too_many_classes(table.settings.max_categories)
    if not classes and table.columns[column] and targets[0].name != target:
        raise InputError(f'"{column}" is a category. Use a classifier, such as lda.')
    if column == table.settings.label:
        table = table.labelled()
    terms = feature_terms(table, features, column)
    whole = scatter(table, terms + targets, targets=len(targets))
    notes = _notes_on_caps(table, terms)
    if not table.ledger.has_rows(TableTerm("missing", column)):
        return Problem(table, whole, len(terms), notes)
    (lacking,) = table.ledger.counts([TableTerm("missing", column)])
    if lacking >= whole.count:
        raise InputError(f'The table has no rows with a value of "{target}".')
    note = (
        f'{lacking:,.0f} rows lack "{column}", and the table can\'t set them apart, so this fit is '
        f"approximate. For an exact one, make the table with --label {shlex.quote(column)}."
    )
    return Problem(table, where_labelled(table, whole, len(terms)), len(terms), (*notes, note))


def _notes_on_caps(table: ElementsTable, terms: list[TableTerm]) -> tuple[str, ...]:
    others = [term for term in terms if term.form == "other"]
    return tuple(
        f'"{term.column}" has more than {table.cap.size:,} values, so the rarer ones '
        f"({rows / table.ledger.count:.1%} of rows) count as one. Raise max_categories for more."
        for term, rows in zip(others, table.ledger.counts(others), strict=True)
    )


def feature_terms(table: ElementsTable, features: Features, target: str | None) -> list[TableTerm]:
    if features is None:
        return table.terms_of([name for name in table.columns if name != target], missing=True)
    terms: list[TableTerm] = []
    for name in split_names(features) if isinstance(features, str) else features:
        found = find_terms(table, name)
        if any(term.column == target for term in found):
            raise InputError(f'"{target}" is the target, so it can\'t be a feature too.')
        whole = [term.column for term in found[:1] if term.name != name]
        terms += table.terms_of(whole, missing=True) if whole else found
    return list(dict.fromkeys(terms))


def announced(fit: Callable[Arguments, Fit]) -> Callable[Arguments, Fit]:
    """Log a fit's notes."""

    @functools.wraps(fit)
    def announcing(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Fit:
        fitted = fit(*args, **kwargs)
        for note in fitted.notes:
            log.warning(note)
        return fitted

    return announcing


def quiet(fit: Callable[Arguments, Fit]) -> Callable[Arguments, Fit]:
    """The same fit without logging, for code that fits again and again."""
    return getattr(fit, "__wrapped__", fit)


def require_within(name: str, value: float | None, least: float, most: float = _UNBOUNDED) -> None:
    if value is not None and not least <= value <= most:
        limits = f"from {least:g} to {most:g}" if most < _UNBOUNDED else f"at least {least:g}"
        raise InputError(f"{name} must be {limits}, not {value}.")
