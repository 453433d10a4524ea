"""Turning rows into the attributes that a model was fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.bet.batch import Batch, Data, as_batch, pieces
from eddyline.bet.kernels import HUGE
from eddyline.bet.terms import TableTerm, keys_of, places_among
from eddyline.features.rules import ValueRule

#: Rows that are predicted at a time.
_BATCH_ROWS = 4096


@dataclass(frozen=True)
class Design:
    terms: list[TableTerm]
    means: Floats
    deviations: Floats
    #: The indicators that had rows, for each category, whether or not the model uses them.
    known: frozenset[TableTerm]
    #: How each category is read.
    rules: dict[str, ValueRule]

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
    def categories(self) -> dict[str, dict[TableTerm, int]]:
        """The position of each indicator, by column."""
        found: dict[str, dict[TableTerm, int]] = {}
        for position, term in enumerate(self.terms):
            if term.form != "value":
                found.setdefault(term.column, {})[term] = position
        return found

    def batches(self, data: Data) -> list[Batch]:
        batch = as_batch(data, self.columns)
        return [piece for _, piece in pieces(batch, _BATCH_ROWS)] or [batch]

    def combine(self, data: Data, weights: Floats) -> Floats:
        """Each attribute less its mean, times `weights`. What is unknown stands at its mean."""
        sums = [
            self.numbers(batch) @ weights[self.numeric] + self.look_up(batch, weights, centred=True)
            for batch in self.batches(data)
        ]
        return np.vstack(sums)

    def numbers(self, batch: Batch, missing: float = 0.0) -> Floats:
        """A column for each number, less its mean."""
        lines = batch.numbers([term.column for term in self.terms if term.form == "value"])
        lines = lines - self.means[self.numeric, None]
        return np.where(np.abs(lines) < HUGE, lines, missing).T

    def look_up(self, batch: Batch, weights: Floats, *, centred: bool = False) -> Floats:
        """The total of the rows of `weights` that each row's categories pick out.

        A value that the table never saw adds nothing, unless the table kept an "other".
        """
        total = np.zeros((len(batch), weights.shape[1]))
        for column, positions in self.categories.items():
            levels, keys = self._levels[column]
            terms = [*levels, TableTerm("other", column), TableTerm("missing", column)]
            lit = np.array([positions.get(term, -1) for term in terms], np.int64)
            picked = np.where(lit[:, None] >= 0, weights[lit], 0.0)
            if centred:
                block = list(positions.values())
                known = np.array([term in self.known for term in terms], np.bool_)
                picked[known] -= self.means[block] @ weights[block]
            total += picked[places_among(keys, batch.keys(column, self.rules[column]))]
        return total

    @cached_property
    def _levels(self) -> dict[str, tuple[list[TableTerm], pa.StringArray]]:
        """The known values of each category, and their canonical text."""
        levels: dict[str, list[TableTerm]] = {column: [] for column in self.categories}
        for term in sorted(term for term in self.known if term.form == "level"):
            levels[term.column].append(term)
        return {name: (own, keys_of(own, self.rules[name])) for name, own in levels.items()}
