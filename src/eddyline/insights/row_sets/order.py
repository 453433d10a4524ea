"""Telling whether rows are in an order that would mislead a model, and shuffling them."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_array, as_numbers, column_or_nulls
from eddyline.base.errors import quietly
from eddyline.base.hashing import hash_values
from eddyline.base.options import Columns
from eddyline.features.roles import SETTLE_ROWS, Role, are_numbers, infer_roles
from eddyline.loop.validator import with_sample_first
from eddyline.models.first_rows import sample_of
from eddyline.models.target import Target
from eddyline.sources.ordering import shuffle

#: Runs of this many neighbouring rows are compared with each other.
_RUN = 32
#: Past the first rows, one run in this many is looked at, so that the test costs next to nothing.
_STRIDE = 32
#: Of a wide table, only so many columns are looked at, evenly spaced.
_MOST_COLUMNS = 24
#: Order matters if the runs explain this share of a column's variance, and by this many standard
#: errors more than chance would.
_LEAST_SHARE = 0.01
_STANDARD_ERRORS = 5


class OrderMatters(Exception):
    """The argument is the name of a column in which neighbouring rows are alike."""


def while_unordered(
    tables: Iterable[pa.Table], target: Target, roles: dict[str, Role]
) -> Iterator[pa.Table]:
    """The same tables, until they show that their order isn't random.

    The test is a one-way analysis of variance between runs of rows, on the label and the features.

    >>> rows = pa.table({"x": np.arange(5000) % 2, "y": np.arange(5000) > 2000})
    >>> next(while_unordered([rows], Target("y"), {"x": Role.NUMBER}))
    Traceback (most recent call last):
    eddyline.insights.row_sets.order.OrderMatters: y
    """
    names = [name for name, role in roles.items() if role in (Role.NUMBER, Role.CATEGORY)]
    names = names[:: -(-len(names) // _MOST_COLUMNS) or 1]
    tests = {name: _RunVariance(ranked=roles[name] is Role.NUMBER) for name in names}
    of_label = _RunVariance(ranked=False)
    seen = 0
    for table in tables:
        runs = (seen + np.arange(len(table))) // _RUN
        chosen = np.flatnonzero((runs * _RUN < SETTLE_ROWS) | (runs % _STRIDE == 0))
        labels = target.values(table).take(chosen)
        if not seen:
            of_label = _RunVariance(ranked=target.task(table[:SETTLE_ROWS]) == "regress")
        # First rows with one label, or none, give the model nothing to settle on.
        if of_label.add(labels) or (not seen and len(labels.drop_null().unique()) < 2):
            raise OrderMatters(target.column)
        for name, test in tests.items():
            if test.add(column_or_nulls(table, name).take(chosen)):
                raise OrderMatters(name)
        seen += len(table)
        yield table


def shuffled(
    tables: Iterable[pa.Table], columns: Columns, seed: int
) -> tuple[pa.Table, Iterator[pa.Table]]:
    """A sample for a model to settle on, and all of the rows in random order."""
    given = with_sample_first(tables)
    first = next(given)
    mixed = with_sample_first(shuffle(chain([first], given), seed % 2**64))
    start = next(mixed)
    sample = sample_of(start).slice(0, len(first))
    return with_counters_of(first, sample, columns), chain([start], mixed)


def with_counters_of(first: pa.Table, sample: pa.Table, columns: Columns) -> pa.Table:
    """The sample, with each row number as it is in the `first` rows of the file.

    A row number is known only by its counting up, and in a sorted file it gives the label away.
    """
    first = first.slice(0, len(sample))
    with quietly():
        roles = infer_roles(first, columns)
    for name in (name for name, role in roles.items() if role is Role.ID):
        if are_numbers(as_array(first[name]).drop_null()):
            sample = sample.set_column(sample.schema.get_field_index(name), name, first[name])
    return sample


class _RunVariance:
    """A number stands for its rank among the first values, and anything else for its hash."""

    def __init__(self, *, ranked: bool) -> None:
        self._ranked = ranked
        self._first: Floats | None = None
        self._unfinished = np.empty(0)
        self._runs = 0
        self._sum_of_means = 0.0
        self._sum_of_squared_means = 0.0
        self._within = 0.0

    def add(self, values: pa.Array) -> bool:
        """Take the next rows. Returns whether the runs so far differ."""
        scores = np.append(self._unfinished, self._scores(values))
        whole = len(scores) // _RUN * _RUN
        self._unfinished = scores[whole:]
        runs = scores[:whole].reshape(-1, _RUN)
        means = runs.mean(axis=1)
        self._runs += len(runs)
        self._sum_of_means += means.sum()
        self._sum_of_squared_means += means @ means
        self._within += runs.var(axis=1, ddof=1).sum()
        return self._runs > 1 and self._runs_differ()

    def _runs_differ(self) -> bool:
        runs = self._runs
        between = (self._sum_of_squared_means - self._sum_of_means**2 / runs) / (runs - 1)
        chance = self._within / runs / _RUN
        excess = max(_STANDARD_ERRORS * np.sqrt(2 / (runs - 1)), _LEAST_SHARE * _RUN)
        return bool(between > chance * (1 + excess) + 1e-12)  # a constant's is rounding error

    def _scores(self, values: pa.Array) -> Floats:
        if not self._ranked:
            return hash_values(values) / 2.0**64
        numbers = as_numbers(values)
        if self._first is None:
            self._first = np.sort(numbers)
        sides = (self._first.searchsorted(numbers, side) for side in ("left", "right"))
        return np.add(*sides) / (2 * len(self._first) or 1)
