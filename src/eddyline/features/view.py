"""One view of a batch's columns, so that each is read, hashed and split into words only once."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import column_or_nulls, concat
from eddyline.base.hashing import Hashes
from eddyline.features.rules import AS_SPELLED, ValueRule
from eddyline.features.tokens import Tokens, joined_tokens, sliced_tokens, tokenize
from eddyline.features.vectors import Vectors, as_vectors

Reader = Callable[[pa.Array], Any]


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
        self._kept: dict[Hashable, Any] = {}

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

    def column(self, name: str) -> pa.Array:
        """The column as it came."""
        if name not in self._columns:
            absent = name.strip().casefold() not in self._folded_names
            self._columns[name] = (
                pa.nulls(len(self)) if absent else column_or_nulls(self.table, name)
            )
        return self._columns[name]

    def has_values(self, name: str) -> bool:
        return bool(self.column(name).null_count < len(self))

    def numbers(self, name: str, rule: ValueRule = AS_SPELLED) -> Floats:
        """NaN where a value is missing or isn't a number."""
        return self._read(("numbers", name, rule.flag, rule.widen), name, rule.numbers)

    def odd_cells(self, name: str, rule: ValueRule = AS_SPELLED) -> NDArray[np.bool_]:
        """Which values are neither numbers nor missing."""
        return self._read(("odd", name, rule.flag), name, rule.odd_cells)

    def hashes(self, name: str, rule: ValueRule = AS_SPELLED, seed: int = 0) -> Hashes:
        """The hash of each value as a category; 0 where it is missing."""
        return self._read(("hashes", name, rule, seed), name, partial(rule.hashes, seed=seed))

    def tokens(self, name: str, seed: int = 0) -> Tokens:
        """The words of each value."""
        return self._read(("tokens", name, seed), name, lambda values: tokenize(values, seed))

    def vectors(self, name: str, width: int) -> Vectors:
        """A matrix with `width` columns; NaN where a vector is missing or has another length."""
        return self._read(("vectors", name, width), name, lambda values: as_vectors(values, width))

    @cached_property
    def _folded_names(self) -> set[str]:
        return {name.strip().casefold() for name in self.table.schema.names}

    def _read(self, key: Hashable, name: str, reader: Reader) -> Any:
        if key not in self._kept:
            self._kept[key] = self._make(key, name, reader)
        return self._kept[key]

    def _make(self, key: Hashable, name: str, reader: Reader) -> Any:
        return reader(self.column(name))


class _Sliced(ColumnView):
    def __init__(self, whole: ColumnView, start: int, stop: int) -> None:
        super().__init__(whole.table.slice(start, stop - start))
        self._whole = whole
        self._start = start
        self._stop = stop

    def _make(self, key: Hashable, name: str, reader: Reader) -> Any:
        found = self._whole._read(key, name, reader)
        if isinstance(found, Tokens):
            return sliced_tokens(found, self._start, self._stop)
        return found[self._start : self._stop]


class _Joined(ColumnView):
    def __init__(self, parts: list[ColumnView]) -> None:
        self._parts = parts
        self._rows = sum(map(len, parts))
        self._columns = {}
        self._kept = {}

    def __len__(self) -> int:
        return self._rows

    @cached_property
    def table(self) -> pa.Table:
        return concat(part.table for part in self._parts).combine_chunks()

    def _make(self, key: Hashable, name: str, reader: Reader) -> Any:
        found = [part._read(key, name, reader) for part in self._parts]
        return joined_tokens(found) if isinstance(found[0], Tokens) else np.concatenate(found)
