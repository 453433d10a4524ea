"""The Basic Elements Table: the learner of ART-ML (Sayad, "Real Time Data Mining", 2011)."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import Values, as_numbers, concat, find_column, match_column
from eddyline.base.errors import InputError
from eddyline.base.options import split_names
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.base.summary import Summary
from eddyline.base.units import format_bytes, parse_bytes
from eddyline.bet.batch import Batch, Data, ValueCounts, as_batch, pieces
from eddyline.bet.categories import CategoryCap
from eddyline.bet.incomplete import MIXED, IncompleteRows
from eddyline.bet.ledger import ElementLedger, LedgerEntries, table_bytes
from eddyline.bet.parts import UNLABELLED, deal, too_many_classes
from eddyline.bet.settings import TableSettings, mismatch
from eddyline.bet.sums import LEAST_SHARE, Sums
from eddyline.bet.terms import TableTerm
from eddyline.features.rules import ValueRule
from eddyline.sources.parsing.spellings import CellRule

MAX_COLUMNS = 2_000
MAX_CATEGORIES = 128
#: A window's rows are made contiguous again once they lie in this many pieces.
_MOST_CHUNKS = 32
#: Stands in for a weight of 0, by whose root the kernels would divide.
_LEAST_WEIGHT = 1e-200

#: Names in a list, or as "a,b".
Names = str | Iterable[str]


class ElementsTable(Summary):
    """Sums over every pair of attributes, from which statistics and models need no second pass.

    Sums of values, squares and products are kept to about 29 digits, so rows can be forgotten
    without a trace, even huge ones. Memory grows with the square of the width, and not with rows.

    Parameters
    ----------
    columns
        The columns to keep, and the names of an array's. The default is all that come.
    categorical
        Columns to take as categories, besides those of text.
    label
        Keep each class of this column apart, as QDA needs; or, for a number, keep the rows that
        lack it apart, so that models of it are exact.
    folds
        Keep this many folds apart, for `cross_validate`, unless the label has classes.
    window
        Hold only this many of the latest rows, which are stored in order to forget them.
    half_life
        A row's weight halves with every so many later rows.
    max_categories
        A column's commonest so many values get an indicator. The rest are "other".
    squares
        False leaves out the elements that only the explorer and Gaussian naive Bayes read, for a
        quarter of the memory.
    complete_cases
        False leaves out the sums by which `ols` sets aside the rows that have a missing value.
    budget
        The most memory for the sums, in bytes or as "64MB".

    Examples
    --------
    >>> from eddyline.bet import explorer
    >>> table = ElementsTable().learn({"x": [1e9, 1, 2, 3], "shop": ["a", "a", "b", "b"]})
    >>> explorer.summarize(table.forget({"x": [1e9], "shop": ["a"]}), "x").variance
    1.0
    >>> table.attributes
    ['x', 'shop=a', 'shop=b']
    """

    kind = "elements-table"

    settings: TableSettings
    ledger: ElementLedger
    cap: CategoryCap
    #: Whether each column is a category.
    columns: dict[str, bool]
    #: Rows learned less rows forgotten, whatever their weights.
    rows: int
    #: Numbers that are ids or codes. `eddyline learn` leaves them out unless they are asked for.
    ids: tuple[str, ...]
    #: What `explore` did to the rows before they came here.
    redaction: Redaction
    #: The decimal commas and the units in which `explore` found the numbers.
    cell_rules: dict[str, CellRule]
    _takes_new_columns: bool
    _categorical: tuple[str, ...]
    _recent: pa.Table | None

    def __init__(
        self,
        columns: Names | None = None,
        *,
        categorical: Names = (),
        label: str | None = None,
        folds: int = 1,
        window: int | None = None,
        half_life: float | None = None,
        max_categories: int = MAX_CATEGORIES,
        squares: bool = True,
        complete_cases: bool = True,
        budget: str | int = "1GB",
    ) -> None:
        half_life = None if half_life is None else float(half_life)
        self.settings = TableSettings(label, folds, window, half_life, max_categories, squares)
        self.ledger = ElementLedger(parse_bytes(budget), complete_cases=complete_cases)
        self.cap = CategoryCap(max_categories)
        self.columns = {}
        self.rows = 0
        self.ids = ()
        self.redaction = NO_REDACTION
        self.cell_rules = {}
        self._takes_new_columns = columns is None
        self._categorical = _names(categorical)
        self._recent = None
        self._grow({name: name in self._categorical for name in _names(columns or ())})

    @property
    def nbytes(self) -> int:
        recent = 0 if self._recent is None else self._recent.nbytes
        return self.ledger.nbytes + recent

    @property
    def categories(self) -> list[str]:
        return [name for name, is_category in self.columns.items() if is_category]

    @property
    def capped(self) -> list[str]:
        """The categories with more values than indicators, so that some count as "other"."""
        return [name for name in self.categories if self.ledger.has_rows(TableTerm("other", name))]

    @property
    def attributes(self) -> list[str]:
        """The numbers, and the indicators of the categories."""
        return [term.name for term in self.terms_of(self.columns)]

    def learn(self, data: Data, weights: Values | None = None) -> Self:
        """Add rows. A row of weight 2 counts as two rows."""
        batch = self._batch(data)
        if weights is not None and self.settings.window:
            raise InputError("A table with a window takes no weights. Use half_life instead.")
        given = _weights(weights, len(batch))
        self._grow(self._new_columns(batch))
        terms = self.ledger.terms
        for name in self.categories:
            if name not in terms.rules and (rule := batch.rule_for(name)):
                terms.rules[name] = rule
            values = batch.value_counts(name, terms.rule(name), given)
            if name == self.settings.label:
                self._require_few_classes(name, values.keys)
            self.cap.admit(self.ledger, name, values)
        if self._recent is not None and self.cap.partial:
            self._rebuild(self._recent)
        for rows, piece in pieces(batch):
            self._age(len(piece))
            self._enter(piece, 1.0, given[rows] * self.settings.decay(np.arange(len(piece))[::-1]))
            if self.settings.window:
                self._slide(piece, self.settings.window)
        return self

    def expect(self, values: Mapping[str, ValueCounts]) -> None:
        """Give indicators to the commonest values of the rows to come, as `census` counted them.

        They keep them whatever the order of those rows, until the next call. End with `expect({})`.
        """
        self.cap.fixed = ()
        for name, counted in values.items():
            self.cap.admit(self.ledger, name, counted)
        self.cap.fixed = tuple(values)

    def forget(self, data: Data, weights: Values | None = None) -> Self:
        """Take away rows that were learned. If they plainly weren't, nothing changes."""
        if self.settings.window or self.settings.half_life:
            raise InputError("A table with a window or a half-life forgets by itself, in order.")
        batch = self._batch(data)
        if len(batch) > self.rows:
            raise InputError(f"Can't forget {len(batch):,} rows: only {self.rows:,} were learned.")
        given = _weights(weights, len(batch))
        trial = self.copy()
        for name in self.categories:
            keys = batch.keys(name, self.ledger.terms.rule(name)).drop_null().unique()
            trial.cap.release(trial.ledger, name, keys)
        trial._subtract(batch, given)
        if not trial.ledger.is_possible():
            raise InputError(
                "Can't forget these rows: not all of them were learned, since a count or a "
                "variance would fall below zero. Give rows and columns just as they were learned."
            )
        trial.ledger.scrub()
        vars(self).update(vars(trial))
        return self

    def grow(
        self,
        numbers: Names = (),
        categories: Names = (),
        rules: Mapping[str, ValueRule] | None = None,
    ) -> Self:
        """Add columns. They count as missing from the rows learned so far.

        `rules` say how to read some of the categories. The others go by their first values.
        """
        columns = dict.fromkeys(_names(numbers), False) | dict.fromkeys(_names(categories), True)
        for name in self.columns.keys() & columns:
            raise InputError(f'The table already has a column "{name}".')
        self._grow(columns)
        given = rules or {}
        self.ledger.terms.rules |= {
            name: given[name] for name in _names(categories) if name in given
        }
        return self

    def shrink(self, columns: Names) -> Self:
        """Drop columns for good. From then on, only `grow` adds any."""
        dropped = [self.find(name) for name in _names(columns)]
        if self.settings.label in dropped or self.settings.folds > 1:  # parts depend on columns
            raise InputError(
                "Can't shrink a table that has folds, or drop its label. "
                "Use table.pooled(), which has neither."
            )
        self.ledger.drop_columns(dropped)
        self.columns = {name: kind for name, kind in self.columns.items() if name not in dropped}
        self.cell_rules = {n: rule for n, rule in self.cell_rules.items() if n in self.columns}
        self.cap.keep_only(self.ledger, self.columns)
        self._takes_new_columns = False
        if self._recent is not None:
            self._recent = self._recent.drop_columns(set(dropped) & set(self._recent.schema.names))
        return self

    def merge(self, other: Self) -> None:
        """Under a window or a half-life, the rows of `other` are taken to be the later ones."""
        self._require_same(other)
        self.settings.require_same(other.settings)
        self.redaction.require_same(other.redaction, "Can't merge: the tables")
        merged = self.copy()
        other = other.copy()
        merged._match_columns(other)
        other._match_columns(merged)
        if other._recent is not None:
            merged.learn(other._recent)
        else:
            merged._age(other.rows)
            other._spell_classes_as(merged)
            merged.cap.reconcile(merged.ledger, other.cap, other.ledger)
            merged.ledger.absorb(other.ledger)
            merged.rows += other.rows
        vars(self).update(vars(merged))

    def describe(self, top: int = 10) -> dict[str, Any]:
        kinds = {name: "category" if kind else "number" for name, kind in self.columns.items()}
        facts = {"rows": self.rows, "label": self.settings.label, "columns": kinds}
        return {**super().describe(top), **facts, "capped": self.capped, **self.redaction.facts()}

    def pooled(self) -> Self:
        """A copy with no label or folds, and so with one part."""
        twin = self.copy()
        twin.settings = replace(self.settings, label=None, folds=1)
        twin.ledger.parts = {UNLABELLED: self.ledger.total()}
        return twin

    def emptied(self) -> Self:
        """A table with these settings and columns, and no rows."""
        twin = copy.copy(self)
        twin.ledger = ElementLedger(
            self.ledger.budget, complete_cases=self.ledger.incomplete is not None
        )
        twin.cap = CategoryCap(self.cap.size)
        twin.columns = {}
        twin.rows = 0
        twin._recent = None
        twin._grow(self.columns)
        twin.ledger.terms.rules = dict(self.ledger.terms.rules)
        return twin

    def view(self, parts: Iterable[str]) -> Self:
        """Some of the parts as a table, for reading only: it shares their sums."""
        return self._of({part: self.ledger.parts[part] for part in parts})

    def labelled(self) -> Self:
        """The rows that have the table's label, as a view."""
        twin = self.view(part for part in self.ledger.parts if part != UNLABELLED)
        if (incomplete := self.ledger.incomplete) and self.settings.label:
            unlabelled = incomplete.lacking([self.settings.label], self.ledger.terms)
            if MIXED not in unlabelled:
                twin.ledger.incomplete = IncompleteRows()
                kept = incomplete.sums.keys() - unlabelled
                twin.ledger.incomplete.sums = {
                    p: s for p, s in incomplete.sums.items() if p in kept
                }
        return twin

    def complete_cases(self, columns: Iterable[str]) -> Self | None:
        """The rows that have all of these columns, as a view. None if the table can't tell.

        Where gaps fall in very many patterns, some rows that lack only other columns go too.
        """
        names = list(columns)
        if not any(self.ledger.has_rows(TableTerm("missing", name)) for name in names):
            return self
        if not (incomplete := self.ledger.incomplete):
            return None
        gone = (incomplete.sums[key] for key in incomplete.lacking(names, self.ledger.terms))
        twin = self._of({UNLABELLED: self.ledger.total().without(gone)})
        twin.settings = replace(self.settings, label=None, folds=1)
        return twin

    def find(self, name: str) -> str:
        return name if name in self.columns else find_column(name, self.columns, "the table")

    def terms_of(self, columns: Iterable[str], *, missing: bool = False) -> list[TableTerm]:
        """A number's value, and a category's indicators that have rows, perhaps with `missing`."""
        terms = []
        for name in map(self.find, columns):
            if not self.columns[name]:
                terms.append(TableTerm("value", name))
                continue
            found = [*self.ledger.terms.levels.get(name, ()), TableTerm("other", name)]
            found += [TableTerm("missing", name)] * missing
            counts = self.ledger.counts(found)
            least = LEAST_SHARE * self.ledger.count
            terms += [term for term, count in zip(found, counts, strict=True) if count > least]
        return terms

    def require_width(self, more: int) -> None:
        if (width := len(self.columns) + more) > MAX_COLUMNS:
            needed = table_bytes((1 + self.settings.squares) * width + 2, len(self.ledger.parts))
            raise InputError(
                f"A table of {width:,} columns would need about {format_bytes(needed)}, and the "
                f"limit is {MAX_COLUMNS:,} columns. Choose some with --features."
            )

    def _of(self, parts: dict[str, Sums]) -> Self:
        twin = copy.copy(self)
        twin.ledger = copy.copy(self.ledger)
        twin.ledger.parts = parts
        twin.ledger.incomplete = None
        twin.rows = sum(sums.rows for sums in parts.values())
        return twin

    def _batch(self, data: Data) -> Batch:
        return as_batch(data, () if self._takes_new_columns else list(self.columns))

    def _require_few_classes(self, label: str, keys: pa.StringArray) -> None:
        known = self.ledger.terms.keys(self.ledger.terms.levels.get(label, []))
        if len(pa.concat_arrays([known, keys]).unique()) > self.cap.size:
            raise too_many_classes(self.cap.size)

    def _new_columns(self, batch: Batch) -> dict[str, bool]:
        if not self._takes_new_columns:
            return {}
        respelled = self.columns.keys() - batch.names
        new = [name for name in batch.names if name not in self.columns]
        self.require_width(len(new))
        kinds = {
            name: name in self._categorical or batch.is_category(name)
            for name in new
            if match_column(name, respelled) is None
        }
        return {name: kind for name, kind in kinds.items() if kind is not None}

    def _grow(self, columns: dict[str, bool]) -> None:
        if not columns:
            return
        self.require_width(len(columns))
        numbers = [name for name, is_category in columns.items() if not is_category]
        squares = [TableTerm("square", name) for name in numbers if self.settings.squares]
        self.ledger.extend([*(TableTerm("value", name) for name in numbers), *squares])
        self.ledger.mark_missing(list(columns))
        self.columns.update(columns)

    def _match_columns(self, other: Self) -> None:
        new = {name: kind for name, kind in other.columns.items() if self.columns.get(name) != kind}
        for name in new:
            if name in self.columns:
                raise mismatch(f'"{name}" is a number in one and a category in the other')
            if self.columns and not self._takes_new_columns:
                raise mismatch(f'they differ in features: only one has "{name}"')
        self._grow(new)

    def _spell_classes_as(self, other: Self) -> None:
        """Name the parts as `other` spells the same classes."""
        label = self.settings.label
        if label is None or not self.columns.get(label):
            return
        theirs = other.ledger.terms.levels.get(label, [])
        keys = other.ledger.terms.rule(label).text(pa.array(self.ledger.parts, pa.string()))
        places = other.ledger.terms.places(label, keys)
        parts: dict[str, Sums] = {}
        for (name, sums), place in zip(self.ledger.parts.items(), places, strict=True):
            spelling = theirs[place].level if place < len(theirs) else name
            parts.setdefault(spelling, Sums(sums.width)).add(sums)
        self.ledger.parts = parts

    def _enter(self, batch: Batch, sign: float, weights: Floats) -> None:
        terms = self.ledger.terms
        numbers = batch.numbers(terms.numbers)
        texts = {name: batch.keys(name, terms.rule(name)) for name in self.categories}
        parts = deal(self.settings, numbers, texts, terms)
        self.ledger.extend((), parts)
        lit = np.empty((len(batch), len(texts)), np.int64)
        for index, (name, text) in enumerate(texts.items()):
            indicators = [
                *terms.levels.get(name, ()),
                TableTerm("other", name),
                TableTerm("missing", name),
            ]
            places = terms.places(name, text)
            self.ledger.extend(indicators[at] for at in np.flatnonzero(np.bincount(places)))
            lit[:, index] = terms.slots(indicators)[places]
        roots = np.sqrt(np.maximum(weights, _LEAST_WEIGHT))
        self.ledger.enter(LedgerEntries(numbers, lit, roots), parts, sign)
        self.rows += int(sign) * len(batch)

    def _subtract(self, batch: Batch, weights: Floats) -> None:
        for sums in self.ledger.all_sums:
            sums.mark_peaks()
        for rows, piece in pieces(batch):
            self._enter(piece, -1.0, weights[rows])

    def _age(self, rows: int) -> None:
        if self.settings.half_life:
            self.cap.scale(self.settings.decay(rows))
            for sums in self.ledger.all_sums:
                sums.scale(self.settings.decay(rows))

    def _slide(self, batch: Batch, window: int) -> None:
        numbers = self.ledger.terms.numbers
        columns = dict(zip(numbers, np.array(batch.numbers(numbers), np.float64), strict=True))
        columns |= {name: batch.text(name) for name in self.categories}
        rows = concat(([] if self._recent is None else [self._recent]) + [pa.table(columns)])
        excess = max(len(rows) - window, 0)
        self._subtract(Batch(rows.slice(0, excess)), np.ones(excess))
        self._recent = rows.slice(excess)
        if any(column.num_chunks > _MOST_CHUNKS for column in self._recent.columns):
            self._recent = self._recent.combine_chunks()
        if self.ledger.is_worn():
            self._rebuild(self._recent)

    def _rebuild(self, rows: pa.Table) -> None:
        """Learn a window's rows afresh."""
        self.ledger.clear()
        self.cap.partial = {}
        self.rows = 0
        for _, piece in pieces(Batch(rows)):
            self._enter(piece, 1.0, np.ones(len(piece)))


def _names(names: Names) -> tuple[str, ...]:
    return split_names(names) if isinstance(names, str) else tuple(names)


def _weights(weights: Values | None, rows: int) -> Floats:
    if weights is None:
        return np.broadcast_to(1.0, rows)
    numbers = as_numbers(weights)
    if len(numbers) != rows or not (numbers >= 0).all():
        raise InputError("There must be one weight for each row, and none missing or below 0.")
    return numbers
