"""A table's rows, encoded."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_text
from eddyline.base.hashing import Hashes
from eddyline.features import dense
from eddyline.features.encoder import Encoder, Facet
from eddyline.features.fields import calendar_levels, calendar_name
from eddyline.features.hashed import EVEN, Facets, HashedTerms, hash_terms, hash_words, splice
from eddyline.features.roles import Role
from eddyline.features.rows import Rows, SparseRows, libsvm_rows
from eddyline.features.tokens import Tokens, tokenize
from eddyline.features.view import ColumnView

#: Longer feature names are cut short.
NAME_LENGTH = 100


class _Part(NamedTuple):
    """The features that one source gives: the terms, a text column or a libsvm column."""

    rows: SparseRows
    #: For each feature, the index of its term or of its word.
    origins: NDArray[np.int32] | None = None
    column: str = ""
    tokens: Tokens | None = None


class TableRows(Rows):
    """`numbers` are the rows' places in the stream, which say whether a late column applies."""

    def __init__(
        self, encoder: Encoder, table: pa.Table | ColumnView, numbers: Integers | None = None
    ) -> None:
        self.encoder = encoder
        self.view = ColumnView.of(table)
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self.view)

    @property
    def source(self) -> pa.Table:
        return self.view.table

    def column(self, name: str) -> pa.Array:
        return self.view.column(name)

    def category_hashes(self, name: str) -> Hashes:
        """Each row's value of a column, hashed as the model reads it; 0 where it is missing."""
        return self.view.hashes(name, seed=self.encoder.seed)

    def number_values(self, name: str) -> Floats:
        """Each row's number in a column, as the model reads it; NaN where it is missing."""
        return self.view.numbers(name)

    @cached_property
    def table(self) -> pa.Table:
        return pa.table({name: self.column(name) for name in self.roles})

    @property
    def roles(self) -> dict[str, Role]:
        return {field.name: field.role for field in self.encoder.used() if not field.since}

    @property
    def dense_names(self) -> list[str]:
        return dense.names(self.encoder)

    def names(self, positions: NDArray[np.integer]) -> list[str]:
        names = np.empty(len(positions), object)
        rows = np.searchsorted(self.sparse.offsets, positions, "right") - 1
        rest = positions - self.sparse.offsets[rows]  # the place in the row, less earlier parts
        for part in self._parts:
            starts = part.rows.offsets[rows]
            lengths = part.rows.offsets[rows + 1] - starts
            here = (rest >= 0) & (rest < lengths)
            names[here] = self._part_names(part, (starts + rest)[here], rows[here])
            rest = rest - lengths
        return [name[:NAME_LENGTH] for name in names]

    def without_dates(self) -> "TableRows":
        """These rows with nothing that marks a particular day, to compare scores across days."""
        dated = [any(facet.view == "date" for facet in term) for term in self.encoder.terms]
        if not any(dated):
            return self
        twin = TableRows(self.encoder, self.view, self._numbers)
        terms, *others = self._parts
        values = terms.rows.values.copy()
        for term in np.flatnonzero(dated).tolist():
            values *= terms.origins != term
        twin._parts = [terms._replace(rows=terms.rows._replace(values=values)), *others]
        return twin

    def _sparse(self) -> SparseRows:
        return splice([part.rows for part in self._parts])

    def _dense(self) -> NDArray[np.floating]:
        return dense.matrix(self.encoder, self.source)

    @cached_property
    def _parts(self) -> list[_Part]:
        encoder = self.encoder
        unstructured = encoder.used(Role.TEXT, Role.SPARSE)
        parts = [self._term_part()] if encoder.terms or not unstructured else []
        salts = iter(encoder.salts[len(encoder.terms) :])
        for field in unstructured:
            values = self.column(field.name)
            if field.since and self._numbers is not None:
                values = values.take(
                    pa.array(np.arange(len(self)), mask=self._numbers < field.since)
                )
            if field.role is Role.TEXT:
                tokens = tokenize(values, encoder.seed)
                rarity = encoder.rarities.get(field.name, EVEN)
                parts.append(_Part(*hash_words(tokens, next(salts), rarity), field.name, tokens))
            else:
                parts.append(_Part(libsvm_rows(values)))
        return parts

    @cached_property
    def _facets(self) -> Facets:
        facets = self.encoder.facets
        shape = (len(facets), len(self))
        levels, values = np.empty(shape, np.uint64), np.ones(shape, np.float32)
        for index, facet in enumerate(facets):
            if facet.view == "category":
                levels[index] = self.category_hashes(facet.column)
            elif facet.view == "bin":  # the scaled facet comes next, and is filled with it
                scale = self.encoder.field(facet.column).scale
                assert scale is not None
                scale.apply(self.number_values(facet.column), levels[index], values[index + 1])
            elif facet.view == "scaled":
                levels[index] = 1
            else:
                times = self.column(facet.column)
                levels[index] = calendar_levels(times, self.encoder.timezone, facet.view)
        late = {field.name: field.since for field in self.encoder.fields if field.since}
        for index, facet in enumerate(facets):
            if facet.column in late and self._numbers is not None:
                values[index, self._numbers < late[facet.column]] = 0
        return Facets(levels, values)

    def _term_part(self) -> _Part:
        place = {facet: index for index, facet in enumerate(self.encoder.facets)}
        pairs = [(place[t[0]], place[t[1]] if len(t) > 1 else -1) for t in self.encoder.terms]
        terms = HashedTerms(np.array(pairs, np.int64).reshape(-1, 2), self.encoder.salts)
        return _Part(*hash_terms(self._facets, terms))

    def _part_names(self, part: _Part, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        names = np.empty(len(positions), object)
        if part.origins is None:
            names[:] = [str(key - 1) for key in part.rows.keys[positions].tolist()]
        elif part.tokens is not None:
            words = part.tokens.words(part.origins[positions])
            names[:] = [f"{part.column}:{word}" for word in words]
        else:
            origins = part.origins[positions]
            for index in np.unique(origins):
                here = origins == index
                sides = [
                    self._facet_names(facet, rows[here]) for facet in self.encoder.terms[index]
                ]
                names[here] = [" & ".join(pair) for pair in zip(*sides, strict=True)]
        return names

    def _facet_names(self, facet: Facet, rows: np.ndarray) -> list[str]:
        column, view = facet
        if view == "scaled":
            return [column] * len(rows)
        if view == "category":
            values = as_text(self.column(column).take(rows)).to_pylist()
            return [f"{column} is missing" if v is None else f"{column}={v}" for v in values]
        levels = self._facets.levels[self.encoder.facets.index(facet), rows].tolist()
        if view == "bin":
            scale = self.encoder.field(column).scale
            assert scale is not None
            return [scale.bin_name(column, level) for level in levels]
        return [calendar_name(column, view, level) for level in levels]
