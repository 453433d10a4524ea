"""The terms whose products a table sums, and which slot of its matrix each one has."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.summary import require_sound
from eddyline.bet.double_double import Slots
from eddyline.bet.kernels import ZERO


class Term(NamedTuple):
    """A function of a row. `level`, `other` and `missing` are indicators: 1 or 0.

    A `value` is measured from its column's origin, and is 0 where the column is missing.
    """

    form: Literal["zero", "one", "value", "square", "level", "other", "missing"]
    column: str = ""
    level: str = ""

    @property
    def name(self) -> str:
        """
        >>> Term("level", "carrier", "US").name, Term("missing", "dest").name
        ('carrier=US', 'dest is missing')
        """
        if self.form == "value":
            return self.column
        if self.form == "level":
            return f"{self.column}={self.level}"
        return f"{self.column} is {self.form}"


class Terms:
    """A term gets its slot when first it isn't 0. Until then it shares the slot of "zero"."""

    listed: list[Term]
    #: For each number, NaN until it has had a value.
    origins: Floats

    def __init__(self) -> None:
        self.listed, self.origins = [Term("zero"), Term("one")], np.empty(0)
        self._restore()

    def __len__(self) -> int:
        return len(self.listed)

    def __contains__(self, term: Term) -> bool:
        return term in self._slots

    def slots(self, terms: Iterable[Term]) -> Slots:
        return np.array([self._slots.get(term, ZERO) for term in terms], np.int64)

    def origin(self, terms: Iterable[Term]) -> Floats:
        """What to add to each term to get the value that the user gave."""
        known = dict(zip(self.numbers, np.nan_to_num(self.origins).tolist(), strict=True))
        return np.array([known[term.column] if term.form == "value" else 0.0 for term in terms])

    def add(self, terms: Iterable[Term]) -> None:
        new = [term for term in dict.fromkeys(terms) if term not in self._slots]
        if new:
            self.listed += new
            numbers = sum(term.form == "value" for term in new)
            self.origins = np.append(self.origins, np.full(numbers, np.nan))
            self._restore()

    def drop(self, terms: set[Term]) -> Slots:
        """Remove terms, and return the old slots of the rest."""
        kept = [term for term in self.listed if term not in terms]
        slots = self.slots(kept)
        self.origins = self.origins[np.isin(self.values, slots)]
        self.listed = kept
        self._restore()
        return slots

    def indicators(self, column: str, values: Iterable[str | None], cap: int) -> list[Term]:
        """The indicator of each distinct value, with new ones admitted in order up to `cap`."""
        room, found = cap - len(self.levels.get(column, ())), []
        for value in values:
            term = Term("missing", column) if value is None else Term("level", column, value)
            if term.form == "level" and term not in self._slots:
                room -= 1
                term = term if room >= 0 else Term("other", column)
            found.append(term)
        return found

    def _restore(self) -> None:
        self._slots = {term: slot for slot, term in enumerate(self.listed)}
        self.numbers = [term.column for term in self.listed if term.form == "value"]
        self.values = self.slots(Term("value", name) for name in self.numbers)
        self.squares = self.slots(Term("square", name) for name in self.numbers)
        self.levels: dict[str, list[Term]] = {}
        for term in sorted((term for term in self.listed if term.form == "level"), key=_natural):
            self.levels.setdefault(term.column, []).append(term)
        require_sound(len(self) >= 2 and self.origins.shape == (len(self.numbers),))


def _natural(term: Term) -> tuple[bool, int, str]:
    """Codes sort as numbers do: 2 before 10."""
    code = re.fullmatch(r"-?\d{1,18}", term.level)
    return not code, int(term.level) if code else 0, term.level
