"""Rows together with their place in the stream, their labels, and what was predicted for them."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import Hashes
from eddyline.features.view import ColumnView
from eddyline.models.learner import Scores, Supervision

#: A place in the one schedule: a time, and a row number that orders what shares the time.
Moment = tuple[int, int]
NEVER = np.iinfo(np.int64).max
END: Moment = (NEVER, NEVER)
#: The window of a row that belongs to none that was open.
UNWATCHED = np.iinfo(np.int64).min

LearnerState = NDArray[np.float32]

#: How each array is stored beside the rows' own columns, under a name that no reader gives one.
_STORED_AS = {
    "numbers": "\0number",
    "times": "\0time",
    "dues": "\0due",
    "targets": "\0target",
    "weights": "\0weight",
    "keys": "\0key",
    "windows": "\0window",
    "scores": "\0scores",
    "baseline": "\0baseline",
    "challenger_scores": "\0challenger scores",
    "first_state": "\0memo",
    "second_state": "\0other memo",
}
NUMBER, DUE, KEY = (_STORED_AS[name] for name in ("numbers", "dues", "keys"))
SCORE_FIELDS = ("scores", "baseline", "challenger_scores")
STATE_FIELDS = ("first_state", "second_state")


class Events(NamedTuple):
    """Each array has an entry for each row. A matrix with no columns stands for nothing kept."""

    view: ColumnView
    #: Each row's number in the stream, when it is predicted, and when its label may be learned.
    numbers: Integers
    times: Integers
    dues: Integers
    targets: Floats
    weights: Floats
    #: The hash of the id of a row whose label may yet come, until it is due. Otherwise 0.
    keys: Hashes
    #: The window that its loss is booked against.
    windows: Integers
    #: What the model, a running base rate and any challenger predicted.
    scores: Scores
    baseline: Scores
    challenger_scores: Scores
    #: The `prediction_state` of the learners in two seats. A promotion changes which is champion.
    first_state: LearnerState
    second_state: LearnerState

    @classmethod
    def of(cls, view: ColumnView, **known: Any) -> Self:
        """Rows with the arrays that are known so far."""
        rows = len(known["numbers"])
        blank: dict[str, Any] = {"keys": np.zeros(rows, np.uint64)}
        blank["windows"] = np.full(rows, UNWATCHED)
        blank |= dict.fromkeys(SCORE_FIELDS, np.empty((rows, 0)))
        blank |= dict.fromkeys(STATE_FIELDS, np.empty((rows, 0), np.float32))
        return cls(view, **blank | known)

    @classmethod
    def none(cls) -> Self:
        whole = dict.fromkeys(("numbers", "times", "dues"), np.empty(0, np.int64))
        return cls.of(ColumnView(pa.table({})), targets=np.empty(0), weights=np.empty(0), **whole)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        parts = [part for part in parts if part.size] or parts[-1:]
        if len(parts) == 1 and parts[0].numbers.flags.writeable:
            return parts[0]
        views, *columns = zip(*parts, strict=True)
        return cls(ColumnView.join(views), *map(_stacked, columns))

    @property
    def table(self) -> pa.Table:
        return self.view.table

    @property
    def size(self) -> int:
        return len(self.numbers)

    def supervision(self, seat: int) -> Supervision:
        state = self.second_state if seat else self.first_state
        return Supervision(self.targets, self.weights, state)

    def moment(self, row: int) -> Moment:
        """When a row is predicted."""
        return int(self.times[row]), int(self.numbers[row])

    def due_moment(self, row: int) -> Moment:
        """When its label may be learned."""
        return self.dues.item(row), self.numbers.item(row)

    def after(self, row: int) -> Moment:
        return int(self.times[row]), int(self.numbers[row]) + 1

    def slice(self, start: int, stop: int | None = None) -> Self:
        arrays: list[Any] = [array[start:stop] for array in self[1:]]
        return type(self)(self.view.slice(start, stop), *arrays)

    def take(self, rows: Integers) -> Self:
        """A copy, which holds on to nothing of the original."""
        arrays: list[Any] = [array.take(rows, axis=0) for array in self[1:]]
        return type(self)(self.view.take(rows), *arrays)

    def in_due_order(self, chosen: NDArray[np.bool_] | None = None) -> Integers:
        """The chosen rows, or else those that have a label, in the order that they fall due."""
        rows = np.flatnonzero(~np.isnan(self.targets) if chosen is None else chosen)
        if _rises(self.numbers, strictly=True):  # so rows that are due together are in order
            return rows if _rises(self.dues) else rows[self.dues[rows].argsort(kind="stable")]
        return rows[np.lexsort((self.numbers[rows], self.dues[rows]))]

    def without_predictions(self) -> Self:
        kept = ("numbers", "times", "dues", "targets", "weights")
        return self.of(self.view, **{name: getattr(self, name) for name in kept})

    def to_table(self) -> pa.Table:
        """With a column for each array that says more than `of` would fill in."""
        blank = {
            name for name in (*SCORE_FIELDS, *STATE_FIELDS) if not getattr(self, name).shape[1]
        }
        if not self.keys.any():
            blank.add("keys")
        if (self.windows == UNWATCHED).all():
            blank.add("windows")
        kept = [name for name in _STORED_AS if name not in blank]
        columns = [*self.table.columns, *(_column_of(getattr(self, name)) for name in kept)]
        return pa.table(columns, [*self.table.schema.names, *map(_STORED_AS.get, kept)])

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """The arrays are read-only views of the table, until `join` or `take` copies them."""
        names = table.schema.names
        known = {name: _view_of(table[held]) for name, held in _STORED_AS.items() if held in names}
        return cls.of(ColumnView(table.select([n for n in names if n[:1] != "\0"])), **known)


def count_before(times: Integers, numbers: Integers, moment: Moment) -> int:
    """How many of some moments, which are in order, come before `moment`."""
    first = times.searchsorted(moment[0])
    last = times.searchsorted(moment[0], "right")
    return int(first + numbers[first:last].searchsorted(moment[1]))


def widened(matrix: NDArray[Any], width: int) -> NDArray[Any]:
    if matrix.shape[1] >= width:
        return matrix
    wider = np.empty((len(matrix), width), matrix.dtype)
    _fill(wider, matrix)
    return wider


def _stacked(arrays: tuple[NDArray[Any], ...]) -> NDArray[Any]:
    if arrays[0].ndim == 1:
        return np.concatenate(arrays)
    width = max(array.shape[1] for array in arrays)
    stacked = np.empty((sum(map(len, arrays)), width), arrays[0].dtype)
    start = 0
    for array in arrays:
        _fill(stacked[start : (start := start + len(array))], array)
    return stacked


def _fill(wider: NDArray[Any], matrix: NDArray[Any]) -> None:
    """A class that came later had no probability. Where nothing was kept, nothing is known."""
    wider[:, : matrix.shape[1]] = matrix
    wider[:, matrix.shape[1] :] = 0 if matrix.shape[1] else np.nan


def _rises(values: Integers, *, strictly: bool = False) -> bool:
    return bool((np.greater if strictly else np.greater_equal)(values[1:], values[:-1]).all())


def _column_of(array: NDArray[Any]) -> Any:
    if array.ndim == 1:
        return array
    return pa.LargeListArray.from_arrays(np.arange(len(array) + 1) * array.shape[1], array.ravel())


def matrix_of(column: pa.ChunkedArray) -> NDArray[Any]:
    """A column of numbers, or of lists of them. Shorter lists are filled out with zeros."""
    return _view_of(column).copy()


def _view_of(column: pa.ChunkedArray) -> NDArray[Any]:
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_large_list(values.type):
        return values.to_numpy()
    flat = values.flatten().to_numpy()
    if len(values) and len(flat) != len(values) * len(values[-1]):
        lengths = values.value_lengths().to_numpy()
        matrix = np.zeros((len(values), lengths.max()), flat.dtype)
        matrix[np.arange(lengths.max()) < lengths[:, None]] = flat
        return matrix
    return flat.reshape(len(values), len(flat) // max(len(values), 1))
