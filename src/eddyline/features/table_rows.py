"""A table's rows, encoded."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import MISSING
from eddyline.features import dense
from eddyline.features.clock_parts import calendar_levels, calendar_name, microseconds_of
from eddyline.features.encoder import Encoder
from eddyline.features.fields import Field
from eddyline.features.hashed import (
    EVEN,
    Facets,
    hash_terms,
    hash_vectors,
    hash_words,
    splice,
    terms_present,
)
from eddyline.features.roles import Role
from eddyline.features.rows import Rows, SparseRows, libsvm_rows
from eddyline.features.rules import ValueRule
from eddyline.features.terms import Facet, Term, facets_of
from eddyline.features.tokens import Tokens
from eddyline.features.view import ColumnView

#: Longer feature names are cut short.
NAME_LENGTH = 100


class _Part(NamedTuple):
    """The features that one source gives: the terms, or a text, vector or libsvm column."""

    rows: SparseRows
    #: For each feature, the index of its word, or within its vector.
    origins: NDArray[np.int32] | None = None
    #: None for the terms.
    field: Field | None = None
    tokens: Tokens | None = None


class TableRows(Rows):
    """A batch as an encoder sees it.

    Parameters
    ----------
    encoder
        The plan.
    table
        The batch, or a view of it that others share.
    numbers
        The rows' places in the stream, which say what of the encoder applies to each. Without
        them, all of it does.

    Examples
    --------
    >>> from eddyline.base.options import Columns
    >>> table = pa.table({"page": ["Cart", "blog"]})
    >>> TableRows(Encoder(table, Columns()), table).names(np.arange(2))
    ['page=Cart', 'page=blog']
    """

    encoder: Encoder

    def __init__(
        self, encoder: Encoder, table: pa.Table | ColumnView, numbers: Integers | None = None
    ) -> None:
        self.encoder = encoder
        self.view = ColumnView.of(table)
        self._numbers = numbers
        self._terms = tuple(encoder.terms)
        self._variants: dict[tuple[Term, ...], TableRows] = {}

    def __len__(self) -> int:
        return len(self.view)

    @property
    def source(self) -> pa.Table:
        return self.view.table

    def column(self, name: str) -> pa.Array:
        return self.view.column(name)

    def number_values(self, name: str) -> Floats:
        """Each row's number in a column, as the model reads it; NaN where it is missing."""
        return self.view.numbers(name, self.encoder.field(name).rule)

    @cached_property
    def times(self) -> Integers | None:
        """Microseconds since 1970, or `NO_TIME`. None if the encoder has no time column."""
        return microseconds_of(self.column(self.encoder.time)) if self.encoder.time else None

    @cached_property
    def facets(self) -> Facets:
        """In the order of `encoder.facets`. A facet that doesn't apply to a row has the value 0."""
        encoder = self.encoder
        levels = np.empty((len(encoder.facets), len(self)), np.uint64)
        values = np.ones(levels.shape, np.float32)
        start = 0
        for field in encoder.fields:
            own = slice(start, start := start + len(facets_of(field)))
            if field.role is Role.CATEGORY:
                levels[own] = self.view.hashes(field.name, field.rule, encoder.seed)
            elif field.role is Role.NUMBER:
                numbers = self.view.numbers(field.name, field.rule)
                field.encode(numbers, self._numbers, levels[own], values[own][1])
            if (idle := self._idle(field)) is not None:
                levels[own, idle] = MISSING
                values[own, idle] = 0
        for place, (column, part) in enumerate(encoder.facets[start:], start):
            times = microseconds_of(self.column(column))
            levels[place] = calendar_levels(times, encoder.timezone, part)  # type: ignore[arg-type]
        return Facets(levels, values)

    @cached_property
    def table(self) -> pa.Table:
        columns = {}
        for title, field in self._titled_fields():
            if field.vector:
                numbers = self.view.vectors(field.name, field.vector.width).T.astype(np.float64)
                read = dict(zip(field.vector.names(title), numbers, strict=True))
            elif field.scale:
                read = {title: self.view.numbers(field.name, field.rule)}
            else:
                columns[title] = self._applying(self.column(field.name), field)
                continue
            for name, values in read.items():
                columns[name] = self._applying(pa.array(values, from_pandas=True), field)
        return pa.table(columns)

    @property
    def roles(self) -> dict[str, Role]:
        roles: dict[str, Role] = {}
        for title, field in self._titled_fields():
            if field.vector:
                roles |= dict.fromkeys(field.vector.names(title), Role.NUMBER)
            else:
                roles[title] = field.role
        return roles

    @property
    def dense_names(self) -> list[str]:
        return dense.names(self.encoder)

    def names(self, positions: NDArray[np.integer]) -> list[str]:
        names = np.empty(len(positions), object)
        rows = np.searchsorted(self.sparse.offsets, positions, "right") - 1
        rest = positions - self.sparse.offsets[rows]  # the place in the row, less earlier parts
        for part in self._parts:
            lengths = part.rows.offsets[rows + 1] - part.rows.offsets[rows]
            here = (rest >= 0) & (rest < lengths)
            names[here] = self._part_names(part, rest[here], rows[here])
            rest = rest - lengths
        return [name[:NAME_LENGTH] for name in names]

    def terms_of(self, rows: Integers) -> tuple[Integers, Integers]:
        """For each feature that the terms give these rows: its place among them, and its term."""
        plan = self.encoder.hashed_terms(self._terms)
        owners, terms = np.nonzero(terms_present(self.facets, plan, rows))
        return owners, terms

    def with_terms(self, terms: tuple[Term, ...]) -> "TableRows":
        """These rows, with the features of other terms of the encoder's facets."""
        terms = tuple(terms)
        if terms == self._terms:
            return self
        if terms not in self._variants:
            self._variants[terms] = self._twin(terms)
        return self._variants[terms]

    def without_dates(self) -> "TableRows":
        """These rows with nothing that marks a particular day, to compare scores across days."""
        dated = [facet.view == "date" for facet in self.encoder.facets]
        if not any(dated):
            return self
        twin = self._twin(self._terms)
        values = self.facets.values.copy()
        values[dated] = 0
        twin.facets = Facets(self.facets.levels, values)
        twin._variants = {
            terms: rows
            for terms, rows in self._variants.copy().items()
            if all(facet.view != "date" for term in terms for facet in term)
        }
        return twin

    def _twin(self, terms: tuple[Term, ...]) -> "TableRows":
        twin = TableRows(self.encoder, self.view, self._numbers)
        twin._terms = terms
        twin.times = self.times
        twin.facets = self.facets
        twin._column_parts = self._column_parts
        return twin

    def _sparse(self) -> SparseRows:
        return splice([part.rows for part in self._parts])

    def _dense(self) -> NDArray[np.floating]:
        return dense.matrix(self.encoder, self.view, self._numbers)

    def _idle(self, field: Field) -> NDArray[np.bool_] | None:
        """The rows that a field doesn't apply to, if it came late or its role has changed."""
        until = self.encoder.until(field)
        if self._numbers is None:
            return None if until is None else np.ones(len(self), bool)
        if not field.since and until is None:
            return None
        return (self._numbers < field.since) | (self._numbers >= (until or np.inf))

    def _applying(self, values: pa.Array, field: Field) -> pa.Array:
        idle = self._idle(field)
        return values if idle is None else values.take(pa.array(np.arange(len(self)), mask=idle))

    def _titled_fields(self) -> Iterator[tuple[str, Field]]:
        """A column that has changed its role is two columns of `table`."""
        titles = set()
        for field in self.encoder.fields:
            if field.role.used:
                yield f"{field.name} as {field.role}" if field.name in titles else field.name, field
                titles.add(field.name)

    @cached_property
    def _parts(self) -> list[_Part]:
        if self._column_parts and not self._terms:
            return self._column_parts
        terms = _Part(hash_terms(self.facets, self.encoder.hashed_terms(self._terms)))
        return [terms, *self._column_parts]

    @cached_property
    def _column_parts(self) -> list[_Part]:
        return list(map(self._column_part, self.encoder.used(Role.TEXT, Role.SPARSE, Role.VECTOR)))

    def _column_part(self, field: Field) -> _Part:
        encoder = self.encoder
        view = self.view
        if (idle := self._idle(field)) is not None and idle.any():
            view = ColumnView(
                pa.table({field.name: self._applying(self.column(field.name), field)})
            )
        if field.vector:
            scaled = field.vector.scaled(view.vectors(field.name, field.vector.width))
            return _Part(*hash_vectors(scaled, encoder.salt_of(field)), field)
        if field.role is Role.SPARSE:
            return _Part(libsvm_rows(view.column(field.name)), None, field)
        tokens = view.tokens(field.name, encoder.seed)
        rarity = encoder.rarities.get(field.name, EVEN)
        return _Part(*hash_words(tokens, encoder.salt_of(field), rarity), field, tokens)

    def _part_names(self, part: _Part, places: Integers, rows: Integers) -> Sequence[str]:
        """The names of a part's features, at these places within these rows."""
        if part.field is None:
            return self._term_names(places, rows)
        positions = part.rows.offsets[rows] + places
        if part.origins is None:
            return [str(key - 1) for key in part.rows.keys[positions].tolist()]
        origins = part.origins[positions]
        if part.tokens is None:
            return [f"{part.field.name}[{place}]" for place in origins.tolist()]
        return [f"{part.field.name}:{word}" for word in part.tokens.words(origins)]

    def _term_names(self, places: Integers, rows: Integers) -> Sequence[str]:
        distinct, which = np.unique(rows, return_inverse=True)
        owners, terms = self.terms_of(distinct)
        origins = terms[np.searchsorted(owners, which) + places]
        names = np.empty(len(rows), object)
        for index in set(origins.tolist()):
            here = origins == index
            sides = [self._facet_names(facet, rows[here]) for facet in self._terms[index]]
            names[here] = [" & ".join(pair) for pair in zip(*sides, strict=True)]
        return names.tolist()

    def _facet_names(self, facet: Facet, rows: np.ndarray) -> list[str]:
        column, view = facet
        levels = self.facets.levels[self.encoder.facets.index(facet), rows].tolist()
        if view == "category":
            return _category_names(self.encoder.field_of(facet), self.column(column).take(rows))
        if view in ("bin", "scaled"):
            field = self.encoder.field_of(facet)
            named = {level: field.level_name(level, binned=view == "bin") for level in set(levels)}
            return [named[level] for level in levels]
        return [calendar_name(column, view, level) for level in levels]


def _category_names(field: Field, values: pa.Array) -> list[str]:
    read = field.rule.text(values).to_pylist()
    numbers = ValueRule(numeric=field.rule.numeric, widen=field.rule.widen)
    return list(map(field.value_name, read, numbers.text(values).to_pylist()))
