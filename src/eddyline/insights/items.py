"""A table's rows as the items that they hold: values, ranges of numbers, words and crosses."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError, log
from eddyline.base.options import Columns
from eddyline.features.encoder import Encoder
from eddyline.features.roles import Role, describe_roles
from eddyline.features.table_rows import TableRows
from eddyline.features.terms import Term
from eddyline.insights.contrast import Items

_ITEMS_AT_ONCE = 1 << 20


class ItemRows(TableRows):
    """The features that a row either has or lacks. A scaled number is neither, and is left out."""

    def __init__(self, encoder: Encoder, table: pa.Table, *, only_crosses: bool = False) -> None:
        super().__init__(encoder, table)
        wanted = [is_level(term) and len(term) > only_crosses for term in encoder.terms]
        self._wanted = np.array([*wanted, not only_crosses])  # the last is for words

    @cached_property
    def items(self) -> Items:
        return self.sparse.keys[self._positions].astype(np.uint64)

    @cached_property
    def owners(self) -> Integers:
        """The row of each item."""
        return self._row_of[self._positions]

    def item_names(self, indexes: Integers) -> list[str]:
        return self.names(self._positions[indexes])

    def of_term(self, term: int) -> NDArray[np.uint32]:
        """Each row's key for one of the encoder's terms, which must be a level."""
        return self.sparse.keys[self._term_of == term]

    @cached_property
    def _row_of(self) -> Integers:
        return np.repeat(np.arange(len(self)), np.diff(self.sparse.offsets))

    @cached_property
    def _term_of(self) -> Integers:
        """The term of each feature; -1 for a word."""
        terms = np.full(len(self.sparse.keys), -1)
        rows, found = self.terms_of(np.arange(len(self)))
        counts = np.bincount(rows, minlength=len(self))
        shifts = self.sparse.offsets[:-1] - (counts.cumsum() - counts)  # terms come first in a row
        terms[shifts[rows] + np.arange(len(rows))] = found
        return terms

    @cached_property
    def _positions(self) -> Integers:
        return np.flatnonzero(self._wanted[self._term_of] & (self.sparse.values != 0))


def is_level(term: Term) -> bool:
    return all(facet.view != "scaled" for facet in term)


def item_encoder(
    sample: pa.Table, columns: Columns, reserved: list[str], time: str | None, timezone: str
) -> Encoder:
    """An encoder of the columns that give items, as vectors don't. Says what it made of each."""
    encoder = Encoder(sample, columns, reserved=reserved, time=time, timezone=timezone)
    if vectors := [field.name for field in encoder.used(Role.VECTOR)]:
        log.info(f"Left out as vectors: {', '.join(vectors)}.")
        return item_encoder(sample, columns, [*reserved, *vectors], time, timezone)
    _announce(encoder)
    return encoder


def _announce(encoder: Encoder) -> None:
    if not encoder.used() and not encoder.time:
        left_out = f" ({describe_roles(encoder.roles)})" if encoder.roles else ""
        raise InputError(f"No column gives values to look at{left_out}. Name some with --features.")
    log.info(f"Columns. {describe_roles(encoder.roles)}")


def in_slices(tables: Iterator[pa.Table], items_a_row: int) -> Iterator[pa.Table]:
    """Few enough rows at a time to bound their items."""
    step = _ITEMS_AT_ONCE // max(items_a_row, 1) + 1
    for table in tables:
        yield from (table.slice(start, step) for start in range(0, len(table), step))
