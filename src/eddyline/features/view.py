"""One view of a batch's columns, so that each is read, hashed and split into words only once."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import column_or_nulls, concat
from eddyline.base.hashing import Hashes, hash_values
from eddyline.features.rules import AS_SPELLED, ValueRule
from eddyline.features.tokens import Tokens, joined_tokens, sliced_tokens, tokenize
from eddyline.features.vectors import Vectors, as_vectors

#: Something that was asked of a view: a function of the view, and its further arguments.
Question = tuple[Callable[..., Any], tuple[Any, ...]]


class ColumnView:
    """A batch's columns as numbers, hashes, tokens or vectors. Each is made on first use and kept.

    The model, the watch and resuming share one view, so none may write to what it returns. A
    column that the batch lacks reads as missing.

    Parameters
    ----------
    table
        The batch.

    Examples
    --------
    >>> view = ColumnView(pa.table({"Price": ["2.5", "n/a", "4"]}))
    >>> view.numbers("price"), view.numbers("price") is view.numbers("price")
    (array([2.5, nan, 4. ]), True)
    >>> ColumnView.join([view.slice(2), view.take(np.array([0]))]).numbers("price")
    array([4. , 2.5])
    """

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._columns: dict[str, pa.Array] = {}
        self._kept: dict[Question, Any] = {}
        self._asked: dict[Question, None] = {}
        self._spelled: dict[tuple[str, int], Hashes] = {}

    @staticmethod
    def of(batch: "pa.Table | ColumnView") -> "ColumnView":
        """The view itself, or a new one of a table."""
        return batch if isinstance(batch, ColumnView) else ColumnView(batch)

    @staticmethod
    def join(views: Sequence["ColumnView"]) -> "ColumnView":
        """The rows of several views. What it reads, it reads through them."""
        parts = [view for view in views if len(view)] or list(views[-1:])
        return parts[0] if len(parts) == 1 else _Joined(parts)

    def __len__(self) -> int:
        return len(self.table)

    def slice(self, start: int, stop: int | None = None) -> "ColumnView":
        """Some consecutive rows. What they read is read for this whole view, and kept."""
        start, stop, _ = slice(start, stop).indices(len(self))
        return self if stop - start == len(self) else _Sliced(self, start, max(start, stop))

    def take(self, rows: Integers) -> "ColumnView":
        """A copy of some rows, with the numbers and hashes that were read so far."""
        taken = ColumnView(self.table.take(rows) if self.table.num_columns else self.table)
        for key, found in self._kept.items():
            if isinstance(found, np.ndarray):
                taken._kept[key] = found.take(rows, axis=0)
        return taken

    def select(self, names: Iterable[str]) -> "ColumnView":
        """Some of the columns, spelled as in the table, with what was read of them so far."""
        selected = ColumnView(self.table.select(list(names)))
        if selected.table.schema.names == self.table.schema.names:
            return self
        dropped = set(self.table.schema.names).difference(selected.table.schema.names)

        def stays(name: str) -> bool:
            return name not in dropped and selected._has(name)

        selected._kept = {
            (reader, arguments): found
            for (reader, arguments), found in self._kept.items()
            if reader in _OF_ONE_COLUMN and stays(arguments[0])
        }
        selected._asked = self._asked  # what is asked of it counts as asked of this view
        selected._spelled = {key: h for key, h in self._spelled.items() if stays(key[0])}
        return selected

    def without(self, names: Iterable[str]) -> "ColumnView":
        """The other columns, with what was read of them so far."""
        dropped = set(names)
        return self.select(name for name in self.table.schema.names if name not in dropped)

    def column(self, name: str) -> pa.Array:
        """The column as it came."""
        if name not in self._columns:
            self._columns[name] = (
                column_or_nulls(self.table, name) if self._has(name) else pa.nulls(len(self))
            )
        return self._columns[name]

    def has_values(self, name: str) -> bool:
        return bool(self.column(name).null_count < len(self))

    def numbers(self, name: str, rule: ValueRule = AS_SPELLED) -> Floats:
        """NaN where a value is missing or isn't a number."""
        return self.ask(_numbers, name, rule.flag, rule.widen)

    def odd_cells(self, name: str, rule: ValueRule = AS_SPELLED) -> NDArray[np.bool_]:
        """Which values are neither numbers nor missing."""
        return self.ask(_odd_cells, name, rule.flag)

    def hashes(self, name: str, rule: ValueRule = AS_SPELLED, seed: int = 0) -> Hashes:
        """The hash of each value as a category; 0 where it is missing."""
        return self.ask(_hashes, name, rule, seed)

    def spelled_hashes(self, name: str, seed: int = 0) -> Hashes:
        """The hashes under any rule that changes none of these values. `take` doesn't copy them."""
        if (name, seed) not in self._spelled:
            self._spelled[name, seed] = hash_values(self.column(name), seed)
        return self._spelled[name, seed]

    def tokens(self, name: str, seed: int = 0) -> Tokens:
        """The words of each value."""
        return self.ask(_tokens, name, seed)

    def vectors(self, name: str, width: int) -> Vectors:
        """A matrix with `width` columns; NaN where a vector is missing or has another length."""
        return self.ask(_vectors, name, width)

    def ask(self, reader: Callable[..., Any], *arguments: Any) -> Any:
        """`reader(view, *arguments)`, which has an entry for each row, made once."""
        question = reader, arguments
        self._asked[question] = None
        if question not in self._kept:
            self._kept[question] = self._answer(reader, arguments)
        return self._kept[question]

    def readings(self) -> list[Question]:
        """What has been asked of this view, or of its slices and joins. It can be pickled."""
        return list(self._asked)

    def read(self, readings: Iterable[Question]) -> None:
        """Make now what was asked of another view, as on a thread that reads ahead.

        That doesn't count among this view's own `readings`.
        """
        for question in readings:
            if question not in self._kept:
                self._kept[question] = self._answer(*question)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_columns": {}}

    @cached_property
    def _folded_names(self) -> set[str]:
        return {name.strip().casefold() for name in self.table.schema.names}

    def _has(self, name: str) -> bool:
        return name.strip().casefold() in self._folded_names

    def _answer(self, reader: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return reader(self, *arguments)


class _Sliced(ColumnView):
    def __init__(self, whole: ColumnView, start: int, stop: int) -> None:
        super().__init__(whole.table.slice(start, stop - start))
        self._whole = whole
        self._start = start
        self._stop = stop

    def _answer(self, reader: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        found = self._whole.ask(reader, *arguments)
        if isinstance(found, Tokens):
            return sliced_tokens(found, self._start, self._stop)
        return found[self._start : self._stop]


class _Joined(ColumnView):
    def __init__(self, parts: list[ColumnView]) -> None:
        self._parts = parts
        self._rows = sum(map(len, parts))
        self._columns = {}
        self._kept = {}
        self._asked = {}
        self._spelled = {}

    def __len__(self) -> int:
        return self._rows

    @cached_property
    def table(self) -> pa.Table:
        return concat(part.table for part in self._parts).combine_chunks()

    def _answer(self, reader: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        found = [part.ask(reader, *arguments) for part in self._parts]
        return joined_tokens(found) if isinstance(found[0], Tokens) else np.concatenate(found)


def _numbers(view: ColumnView, name: str, flag: bool, widen: bool) -> Floats:
    return ValueRule(flag=flag, widen=widen).numbers(view.column(name))


def _odd_cells(view: ColumnView, name: str, flag: bool) -> NDArray[np.bool_]:
    return ValueRule(flag=flag).odd_cells(view.column(name))


def _hashes(view: ColumnView, name: str, rule: ValueRule, seed: int) -> Hashes:
    given = view.column(name)
    read = rule.categories(given)
    return view.spelled_hashes(name, seed) if read is given else hash_values(read, seed)


def _tokens(view: ColumnView, name: str, seed: int) -> Tokens:
    return tokenize(view.column(name), seed)


def _vectors(view: ColumnView, name: str, width: int) -> Vectors:
    return as_vectors(view.column(name), width)


_OF_ONE_COLUMN = (_numbers, _odd_cells, _hashes, _tokens, _vectors)
