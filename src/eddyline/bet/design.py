"""Turning rows into the attributes that a model was fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eddyline.bet.batch import Batch, Data, as_batch, pieces
from eddyline.bet.double_double import Floats
from eddyline.bet.kernels import HUGE
from eddyline.bet.terms import Term


@dataclass(frozen=True)
class Design:
    terms: list[Term]
    means: Floats
    deviations: Floats
    #: The indicators that had rows, for each category, whether or not the model uses them.
    known: frozenset[Term]

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(term.column for term in self.terms))

    @cached_property
    def numeric(self) -> np.ndarray:
        return np.array([term.form == "value" for term in self.terms], np.bool_)

    @cached_property
    def categories(self) -> dict[str, dict[Term, int]]:
        """The position of each indicator, by column."""
        found: dict[str, dict[Term, int]] = {}
        for position, term in enumerate(self.terms):
            if term.form != "value":
                found.setdefault(term.column, {})[term] = position
        return found

    def centred(self, data: Data, unknown: float = 0.0) -> Iterator[Floats]:
        """Matrices of each attribute less its mean, a few thousand rows at a time.

        A missing number is `unknown`, which by default stands for the mean. So is a category's
        value that the table never saw, unless it kept an "other".
        """
        batch = as_batch(data, self.columns)
        for _, piece in pieces(batch, 4096) if len(batch) else [(None, batch)]:
            lines = self._lines(piece)
            lines -= self.means[:, None]
            np.copyto(lines, unknown, where=~(np.abs(lines) < HUGE))
            yield lines.T

    def _lines(self, batch: Batch) -> Floats:
        lines = np.zeros((len(self.terms), len(batch)))
        lines[self.numeric] = batch.numbers([t.column for t in self.terms if t.form == "value"])
        for column, positions in self.categories.items():
            code = batch.text(column).dictionary_encode(null_encoding="encode")
            terms = [self._indicator(column, value) for value in code.dictionary.to_pylist()]
            rows = code.indices.to_numpy()
            lit = np.array([positions.get(term, -1) for term in terms], np.int64)[rows]
            lines[lit[lit >= 0], np.flatnonzero(lit >= 0)] = 1
            unseen = np.array([term not in self.known for term in terms], np.bool_)[rows]
            lines[np.ix_(np.array([*positions.values()]), np.flatnonzero(unseen))] = np.nan
        return lines

    def _indicator(self, column: str, value: str | None) -> Term:
        if value is None:
            return Term("missing", column)
        level = Term("level", column, value)
        return level if level in self.known else Term("other", column)
