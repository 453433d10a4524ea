"""The terms whose products a table sums, and which slot of its matrix each one has."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Floats
from eddyline.base.summary import require_sound
from eddyline.bet.double_double import Slots
from eddyline.bet.kernels import ZERO
from eddyline.features.rules import AS_SPELLED, ValueRule


class TableTerm(NamedTuple):
    """A function of a row. `level`, `other` and `missing` are indicators: 1 or 0.

    A `value` is measured from its column's origin, and is 0 where the column is missing.
    """

    form: Literal["zero", "one", "value", "square", "level", "other", "missing"]
    column: str = ""
    level: str = ""

    @property
    def name(self) -> str:
        """
        >>> TableTerm("level", "carrier", "US").name, TableTerm("missing", "dest").name
        ('carrier=US', 'dest is missing')
        """
        if self.form == "value":
            return self.column
        if self.form == "level":
            return f"{self.column}={self.level}"
        return f"{self.column} is {self.form}"


class TermIndex:
    """A term gets its slot when first it isn't 0. Until then it shares the slot of "zero"."""

    listed: list[TableTerm]
    #: For each number, NaN until it has had a value.
    origins: Floats
    #: For each category, which spellings are one value. A level has the first that came.
    rules: dict[str, ValueRule]

    def __init__(self) -> None:
        self.listed = [TableTerm("zero"), TableTerm("one")]
        self.origins = np.empty(0)
        self.rules = {}
        self._restore()

    def __len__(self) -> int:
        return len(self.listed)

    def __contains__(self, term: TableTerm) -> bool:
        return term in self._slots

    def slots(self, terms: Iterable[TableTerm]) -> Slots:
        return np.array([self._slots.get(term, ZERO) for term in terms], np.int64)

    def origin(self, terms: Iterable[TableTerm]) -> Floats:
        """What to add to each term to get the value that the user gave."""
        known = dict(zip(self.numbers, np.nan_to_num(self.origins).tolist(), strict=True))
        return np.array([known[term.column] if term.form == "value" else 0.0 for term in terms])

    def add(self, terms: Iterable[TableTerm]) -> None:
        new = [term for term in dict.fromkeys(terms) if term not in self._slots]
        if new:
            self.listed += new
            numbers = sum(term.form == "value" for term in new)
            self.origins = np.append(self.origins, np.full(numbers, np.nan))
            self._restore()

    def drop(self, terms: set[TableTerm]) -> Slots:
        """Remove terms, and return the old slots of the rest."""
        kept = [term for term in self.listed if term not in terms]
        slots = self.slots(kept)
        self.origins = self.origins[np.isin(self.values, slots)]
        self.listed = kept
        self._restore()
        return slots

    def rename(self, new_terms: dict[TableTerm, TableTerm]) -> None:
        self.listed = [new_terms.get(term, term) for term in self.listed]
        self._restore()

    def rule(self, column: str) -> ValueRule:
        return self.rules.get(column, AS_SPELLED)

    def keys(self, levels: Sequence[TableTerm]) -> pa.StringArray:
        """The canonical text of some levels of one column."""
        return keys_of(levels, self.rule(levels[0].column) if levels else AS_SPELLED)

    def places(self, column: str, keys: pa.StringArray) -> Slots:
        read = (column, self.rule(column))
        if read not in self._keys:
            self._keys[read] = self.keys(self.levels.get(column, []))
        return places_among(self._keys[read], keys)

    def _restore(self) -> None:
        self._slots = {term: slot for slot, term in enumerate(self.listed)}
        self._keys: dict[tuple[str, ValueRule], pa.StringArray] = {}
        self.numbers = [term.column for term in self.listed if term.form == "value"]
        self.values = self.slots(TableTerm("value", name) for name in self.numbers)
        self.squares = self.slots(TableTerm("square", name) for name in self.numbers)
        self.levels: dict[str, list[TableTerm]] = {}
        for term in sorted((term for term in self.listed if term.form == "level"), key=_natural):
            self.levels.setdefault(term.column, []).append(term)
        require_sound(len(self) >= 2 and self.origins.shape == (len(self.numbers),))


def keys_of(levels: Sequence[TableTerm], rule: ValueRule) -> pa.StringArray:
    return rule.text(pa.array([term.level for term in levels], pa.string()))


def places_among(known: pa.StringArray, keys: pa.StringArray) -> Slots:
    """Each key's place among the known ones, which are followed by "other" and then "missing".

    >>> places_among(pa.array(["a", "b"]), pa.array(["b", "z", None]))
    array([1, 2, 3])
    """
    found = pc.index_in(keys, known).fill_null(len(known))
    return pc.if_else(keys.is_valid(), found, len(known) + 1).to_numpy().astype(np.int64)


def _natural(term: TableTerm) -> tuple[bool, int, str]:
    """Codes sort as numbers do: 2 before 10."""
    code = re.fullmatch(r"-?\d{1,18}", term.level)
    return not code, int(term.level) if code else 0, term.level
