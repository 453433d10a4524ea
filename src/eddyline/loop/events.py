"""Rows together with their place in the stream and their labels."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.columns import concat
from eddyline.models.learner import Lesson

Integers = NDArray[np.int64]

#: A place in the one schedule: a time, and a row number that orders what shares the time.
Moment = tuple[int, int]
NEVER = np.iinfo(np.int64).max
END: Moment = (NEVER, NEVER)

# Names that no reader gives a column.
_OWN = ("\0number", "\0time", "\0due", "\0target", "\0weight", "\0memo")


class Events(NamedTuple):
    table: pa.Table
    #: Each row's number in the stream, when it is predicted, and when its label may be learned.
    numbers: Integers
    times: Integers
    dues: Integers
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]
    memos: NDArray[np.float32]

    @classmethod
    def none(cls) -> Self:
        integers, floats = np.empty(0, np.int64), np.empty(0)
        memos = np.empty((0, 0), np.float32)
        return cls(pa.table({}), integers, integers, integers, floats, floats, memos)

    @property
    def size(self) -> int:
        return len(self.numbers)

    @property
    def lesson(self) -> Lesson:
        return Lesson(self.targets, self.weights, self.memos)

    def slice(self, start: int, stop: int | None = None) -> Self:
        return type(self)(*(part[start:stop] for part in self))  # type: ignore[arg-type]

    def take(self, rows: Integers) -> Self:
        return type(self)(
            self.table.take(rows) if self.table.num_columns else self.table,
            *(part[rows] for part in self[1:]),
        )

    def in_due_order(self) -> Integers:
        """The rows that have a label, in the order in which they are learned."""
        rows = np.flatnonzero(~np.isnan(self.targets))
        dues, numbers = self.dues[rows], self.numbers[rows]
        if (dues[1:] >= dues[:-1]).all() and (numbers[1:] > numbers[:-1]).all():
            return rows
        return rows[np.lexsort((numbers, dues))]

    def to_table(self) -> pa.Table:
        width = self.memos.shape[1]
        memos = pa.ListArray.from_arrays(np.arange(self.size + 1) * width, self.memos.ravel())
        columns = [*self.table.columns, *self[1:-1], memos]
        return pa.table(columns, names=[*self.table.schema.names, *_OWN])

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        *flat, memos = (table[name].combine_chunks() for name in _OWN)
        arrays = [column.to_numpy().copy() for column in (*flat, memos.flatten())]
        arrays[-1] = arrays[-1].reshape(len(table), len(arrays[-1]) // max(len(table), 1))
        return cls(table.drop_columns(list(_OWN)), *arrays)

    @staticmethod
    def due_moments(table: pa.Table) -> tuple[Integers, Integers]:
        """The due times and row numbers in a `to_table`, without reading the rest of it."""
        return table["\0due"].to_numpy(), table["\0number"].to_numpy()

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        parts = [part for part in parts if part.size] or parts[-1:]
        if len(parts) == 1:
            return parts[0]
        tables, *arrays = zip(*parts, strict=True)
        return cls(concat(tables).combine_chunks(), *map(np.concatenate, arrays))


def count_before(times: Integers, numbers: Integers, moment: Moment) -> int:
    """How many of some moments, which are in order, come before `moment`."""
    first, last = times.searchsorted(moment[0]), times.searchsorted(moment[0], "right")
    return int(first + numbers[first:last].searchsorted(moment[1]))
