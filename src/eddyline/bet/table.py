"""The Basic Elements Table: the learner of ART-ML (Sayad, "Real Time Data Mining", 2011)."""

import copy
from collections.abc import Iterable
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
from eddyline.bet.batch import Batch, Data, as_batch, pieces
from eddyline.bet.kernels import ONE
from eddyline.bet.ledger import Ledger, table_bytes
from eddyline.bet.parts import UNLABELLED, deal
from eddyline.bet.settings import TableSettings, mismatch
from eddyline.bet.terms import Term

MAX_COLUMNS = 2_000
MAX_CATEGORIES = 128

#: Names in a list, or as "a,b".
Names = str | Iterable[str]


class ElementsTable(Summary):
    """Sums over every pair of attributes, from which statistics and models need no second pass.

    Sums of values, squares and products are kept to about 29 digits, so rows can be forgotten
    without a trace, even huge ones. Memory grows with the square of the width, and not with rows.

    >>> from eddyline.bet import explorer
    >>> table = ElementsTable().learn({"x": [1e9, 1, 2, 3], "shop": ["a", "a", "b", "b"]})
    >>> explorer.summarize(table.forget({"x": [1e9], "shop": ["a"]}), "x").variance
    1.0
    >>> table.attributes
    ['x', 'shop=a', 'shop=b']

    Args:
        columns: The columns to keep, and the names of an array's. The default is all that come.
        categorical: Columns to take as categories, besides those of text.
        label: Keep each class of this column apart, as QDA needs; or, for a number, keep the rows
            that lack it apart, so that models of it are exact.
        folds: Keep this many folds apart, for `cross_validate`, unless the label has classes.
        window: Hold only this many of the latest rows, which are stored in order to forget them.
        half_life: A row's weight halves with every so many later rows.
        max_categories: A column's first so many values get an indicator. The rest are "other".
        squares: False leaves out the elements that only the explorer and Gaussian naive Bayes
            read, for a quarter of the memory.
    """

    kind = "elements-table"

    settings: TableSettings
    ledger: Ledger
    #: Whether each column is a category.
    columns: dict[str, bool]
    #: Rows learned less rows forgotten, whatever their weights.
    rows: int
    #: Numbers that are ids or codes. `eddyline learn` leaves them out unless they are asked for.
    ids: tuple[str, ...]
    #: What `explore` did to the rows before they came here.
    redaction: Redaction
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
        budget: str | int = "1GB",
    ) -> None:
        half_life = None if half_life is None else float(half_life)
        self.settings = TableSettings(label, folds, window, half_life, max_categories, squares)
        self.ledger, self.columns, self.rows = Ledger(parse_bytes(budget)), {}, 0
        self._takes_new_columns, self._recent = columns is None, None
        self.ids, self._categorical, self.redaction = (), _names(categorical), NO_REDACTION
        self._grow({name: name in self._categorical for name in _names(columns or ())})

    @property
    def nbytes(self) -> int:
        recent = 0 if self._recent is None else self._recent.nbytes
        return table_bytes(len(self.ledger.terms), len(self.ledger.parts)) + recent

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
        for rows, piece in pieces(batch):
            self._age(len(piece))
            self._enter(piece, 1.0, given[rows] * self.settings.decay(np.arange(len(piece))[::-1]))
            if self.settings.window:
                self._slide(piece, self.settings.window)
        return self

    def forget(self, data: Data, weights: Values | None = None) -> Self:
        """Take away rows that were learned. If they plainly weren't, nothing changes."""
        if self.settings.window or self.settings.half_life:
            raise InputError("A table with a window or a half-life forgets by itself, in order.")
        batch, trial = self._batch(data), self.copy()
        if len(batch) > self.rows:
            raise InputError(f"Can't forget {len(batch):,} rows: only {self.rows:,} were learned.")
        trial._subtract(batch, _weights(weights, len(batch)))
        if not trial.ledger.is_possible():
            raise InputError(
                "Can't forget these rows: not all of them were learned, since a count or a "
                "variance would fall below zero. Give rows and columns just as they were learned."
            )
        vars(self).update(vars(trial))
        return self

    def grow(self, numbers: Names = (), categories: Names = ()) -> Self:
        """Add columns. They count as missing from the rows learned so far."""
        columns = dict.fromkeys(_names(numbers), False) | dict.fromkeys(_names(categories), True)
        for name in self.columns.keys() & columns:
            raise InputError(f'The table already has a column "{name}".')
        self._grow(columns)
        return self

    def shrink(self, columns: Names) -> Self:
        """Drop columns for good. From then on, only `grow` adds any."""
        dropped = [self.find(name) for name in _names(columns)]
        if self.settings.label in dropped or self.settings.folds > 1:  # parts depend on columns
            raise InputError(
                "Can't shrink a table that has folds, or drop its label. "
                "Use table.pooled(), which has neither."
            )
        self.ledger.drop(term for term in self.ledger.terms.listed[2:] if term.column in dropped)
        self.columns = {name: kind for name, kind in self.columns.items() if name not in dropped}
        self._takes_new_columns = False
        if self._recent is not None:
            self._recent = self._recent.drop_columns(set(dropped) & set(self._recent.schema.names))
        return self

    def merge(self, other: Self) -> None:
        """Under a window or a half-life, the rows of `other` are taken to be the later ones."""
        self._require_same(other)
        self.settings.require_same(other.settings)
        self.redaction.require_same(other.redaction, "Can't merge: the tables")
        merged, other = self.copy(), other.copy()
        merged._match_columns(other)
        other._match_columns(merged)
        if other._recent is not None:
            merged.learn(other._recent)
        else:
            merged._age(other.rows)
            merged.ledger.absorb(other.ledger, self.settings.max_categories)
            merged.rows += other.rows
        vars(self).update(vars(merged))

    def describe(self, top: int = 10) -> dict[str, Any]:
        kinds = {name: "category" if kind else "number" for name, kind in self.columns.items()}
        facts = {"rows": self.rows, "label": self.settings.label, "columns": kinds}
        return {**super().describe(top), **facts, **self.redaction.facts()}

    def pooled(self) -> Self:
        """A copy with no label or folds, and so with one part."""
        twin = self.copy()
        twin.settings = replace(self.settings, label=None, folds=1)
        twin.ledger.pool(UNLABELLED)
        return twin

    def emptied(self) -> Self:
        """A table with these settings and columns, and no rows."""
        twin = copy.copy(self)
        twin.ledger, twin.columns = Ledger(self.ledger.budget), {}
        twin.rows, twin._recent = 0, None
        twin._grow(self.columns)
        return twin

    def view(self, parts: Iterable[str]) -> Self:
        """Some of the parts as a table, for reading only: it shares their sums."""
        twin = copy.copy(self)
        twin.ledger = copy.copy(self.ledger)
        twin.ledger.parts = {part: self.ledger.parts[part] for part in parts}
        twin.rows = round(self.rows * twin.ledger.count / (self.ledger.count or 1))
        return twin

    def find(self, name: str) -> str:
        return name if name in self.columns else find_column(name, self.columns, "the table")

    def terms_of(self, columns: Iterable[str], *, missing: bool = False) -> list[Term]:
        """A number's value, and a category's indicators that have rows, perhaps with `missing`."""
        terms = []
        for name in map(self.find, columns):
            if not self.columns[name]:
                terms.append(Term("value", name))
                continue
            found = [*self.ledger.terms.levels.get(name, ()), Term("other", name)]
            found += [Term("missing", name)] * missing
            counts = self.ledger.read(np.array(ONE), self.ledger.terms.slots(found)).high
            least = 1e-14 * self.ledger.count
            terms += [term for term, count in zip(found, counts, strict=True) if count > least]
        return terms

    def require_width(self, more: int) -> None:
        if (width := len(self.columns) + more) > MAX_COLUMNS:
            needed = table_bytes((1 + self.settings.squares) * width + 2, len(self.ledger.parts))
            raise InputError(
                f"A table of {width:,} columns would need about {format_bytes(needed)}, and the "
                f"limit is {MAX_COLUMNS:,} columns. Choose some with --features."
            )

    def _batch(self, data: Data) -> Batch:
        return as_batch(data, () if self._takes_new_columns else list(self.columns))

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
        squares = [Term("square", name) for name in numbers if self.settings.squares]
        self.ledger.extend([*(Term("value", name) for name in numbers), *squares])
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

    def _enter(self, batch: Batch, sign: float, weights: Floats) -> None:
        terms, cap = self.ledger.terms, self.settings.max_categories
        numbers = batch.numbers(terms.numbers)
        texts = {name: batch.text(name) for name, kind in self.columns.items() if kind}
        codes = {
            name: text.dictionary_encode(null_encoding="encode") for name, text in texts.items()
        }
        found = [terms.indicators(n, code.dictionary.to_pylist(), cap) for n, code in codes.items()]
        parts = deal(self.settings, terms.numbers, numbers, texts, self.ledger.parts)
        self.ledger.extend((term for column in found for term in column), parts)
        lit = np.empty((len(batch), len(codes)), np.int64)
        for index, (column, code) in enumerate(zip(found, codes.values(), strict=True)):
            lit[:, index] = terms.slots(column)[code.indices.to_numpy()]
        roots = np.sqrt(np.maximum(weights, 1e-200))
        for part, rows in parts.items():
            self.ledger.enter(part, numbers[:, rows], lit[rows], roots[rows], sign)
        self.rows += int(sign) * len(batch)

    def _subtract(self, batch: Batch, weights: Floats) -> None:
        for sums in self.ledger.parts.values():
            sums.mark_peaks()
        for rows, piece in pieces(batch):
            self._enter(piece, -1.0, weights[rows])

    def _age(self, rows: int) -> None:
        if self.settings.half_life:
            for sums in self.ledger.parts.values():
                sums.scale(self.settings.decay(rows))

    def _slide(self, batch: Batch, window: int) -> None:
        numbers = self.ledger.terms.numbers
        columns = dict(zip(numbers, np.array(batch.numbers(numbers), np.float64), strict=True))
        columns |= {name: batch.text(name) for name, kind in self.columns.items() if kind}
        rows = concat(([] if self._recent is None else [self._recent]) + [pa.table(columns)])
        excess = max(len(rows) - window, 0)
        self._subtract(Batch(rows.slice(0, excess)), np.ones(excess))
        self._recent = rows.slice(excess)
        if any(column.num_chunks > 32 for column in self._recent.columns):
            self._recent = self._recent.combine_chunks()
        if self.ledger.is_worn():
            self.ledger.clear()
            self.rows = 0
            for _, piece in pieces(Batch(self._recent)):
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
