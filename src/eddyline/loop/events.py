"""Rows together with their place in the stream and their labels."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.columns import concat
from eddyline.models.learner import Supervision

#: A place in the one schedule: a time, and a row number that orders what shares the time.
Moment = tuple[int, int]
NEVER = np.iinfo(np.int64).max
END: Moment = (NEVER, NEVER)

# Names that no reader gives a column.
_OWN = ("\0number", "\0time", "\0due", "\0target", "\0weight", "\0memo", "\0other memo")


class Events(NamedTuple):
    table: pa.Table
    #: Each row's number in the stream, when it is predicted, and when its label may be learned.
    numbers: Integers
    times: Integers
    dues: Integers
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]
    #: The memos of two learners: a champion and a challenger, who may change seats.
    prediction_state: NDArray[np.float32]
    other_memos: NDArray[np.float32]

    @classmethod
    def none(cls) -> Self:
        integers, floats, prediction_state = (
            np.empty(0, np.int64),
            np.empty(0),
            np.empty((0, 0), np.float32),
        )
        return cls(
            pa.table({}),
            integers,
            integers,
            integers,
            floats,
            floats,
            prediction_state,
            prediction_state,
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        parts = [part for part in parts if part.size] or parts[-1:]
        if len(parts) == 1:
            return parts[0]
        tables, *arrays = zip(*parts, strict=True)
        return cls(concat(tables).combine_chunks(), *map(np.concatenate, arrays))

    @property
    def size(self) -> int:
        return len(self.numbers)

    def supervision(self, seat: int) -> Supervision:
        return Supervision(
            self.targets, self.weights, self.other_memos if seat else self.prediction_state
        )

    def moment(self, row: int) -> Moment:
        """When a row is predicted."""
        return int(self.times[row]), int(self.numbers[row])

    def after(self, row: int) -> Moment:
        return int(self.times[row]), int(self.numbers[row]) + 1

    def slice(self, start: int, stop: int | None = None) -> Self:
        arrays: list[Any] = [part[start:stop] for part in self[1:]]
        return type(self)(self.table[start:stop], *arrays)

    def take(self, rows: Integers) -> Self:
        table = self.table.take(rows) if self.table.num_columns else self.table
        arrays: list[Any] = [part.take(rows, axis=0) for part in self[1:]]
        return type(self)(table, *arrays)

    def in_due_order(self) -> Integers:
        """The rows that have a label, in the order in which they are learned."""
        rows = np.flatnonzero(~np.isnan(self.targets))
        dues, numbers = self.dues[rows], self.numbers[rows]
        if (dues[1:] >= dues[:-1]).all() and (numbers[1:] > numbers[:-1]).all():
            return rows
        return rows[np.lexsort((numbers, dues))]

    def without_memos(self) -> Self:
        return self._replace(
            prediction_state=self.prediction_state[:, :0], other_memos=self.prediction_state[:, :0]
        )

    def with_blank_memos(self, width: int) -> Self:
        prediction_state, others = np.full((2, self.size, width), np.nan, np.float32)
        return self._replace(prediction_state=prediction_state, other_memos=others)

    def to_table(self) -> pa.Table:
        offsets = np.arange(self.size + 1) * self.prediction_state.shape[1]
        prediction_state = [
            pa.LargeListArray.from_arrays(offsets, part.ravel()) for part in self[-2:]
        ]
        columns = [*self.table.columns, *self[1:-2], *prediction_state]
        return pa.table(columns, names=[*self.table.schema.names, *_OWN])

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        columns = [table[name].combine_chunks() for name in _OWN]
        flat = [column.to_numpy().copy() for column in columns[:-2]]
        prediction_state = [column.flatten().to_numpy().copy() for column in columns[-2:]]
        shape = (len(table), len(prediction_state[0]) // max(len(table), 1))
        return cls(
            table.drop_columns(list(_OWN)),
            *flat,
            *(part.reshape(shape) for part in prediction_state),
        )

    @staticmethod
    def due_moments(table: pa.Table) -> tuple[Integers, Integers]:
        """The due times and row numbers in a `to_table`, without reading the rest of it."""
        return table["\0due"].to_numpy(), table["\0number"].to_numpy()


def count_before(times: Integers, numbers: Integers, moment: Moment) -> int:
    """How many of some moments, which are in order, come before `moment`."""
    first, last = times.searchsorted(moment[0]), times.searchsorted(moment[0], "right")
    return int(first + numbers[first:last].searchsorted(moment[1]))
