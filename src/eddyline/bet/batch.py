"""Arrow data, frames and arrays, seen alike as named columns."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_array, as_text, column_or_nulls, match_column
from eddyline.base.errors import InputError
from eddyline.features.roles import SETTLE_ROWS
from eddyline.features.rules import ValueRule

#: An Arrow table or batch, a pandas or Polars frame, a dict of columns, a list of dicts, or an
#: array with a row for each row.
Data = Any

#: Rows converted at a time, which bounds the memory that a large input needs.
BATCH_ROWS = 12_288

#: Reads a number alike from text and from any width of float.
_NUMBERS = ValueRule(widen=True)


class ValueCounts(NamedTuple):
    """A category's distinct values, in the order in which they come."""

    #: The canonical text of each.
    keys: pa.StringArray
    #: How each was first spelled.
    names: pa.StringArray
    counts: Floats


class Batch:
    """Columns of an Arrow table. One that is absent reads as missing."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.names = table.schema.names

    def __len__(self) -> int:
        return len(self._table)

    def slice(self, start: int, stop: int) -> "Batch":
        return Batch(self._table.slice(start, stop - start))

    def is_category(self, name: str) -> bool | None:
        """None for a column that is neither numbers nor categories, or has no values to go by."""
        column = as_array(self._table[name])
        if column.null_count == len(column) or pa.types.is_temporal(column.type):
            return None
        return None if pa.types.is_nested(column.type) else pa.types.is_string(column.type)

    def numbers(self, names: Sequence[str]) -> Floats:
        """A line for each name. What is missing is NaN or infinite."""
        lines = np.empty((len(names), len(self)))
        for line, name in zip(lines, names, strict=True):
            column = self._column(name)
            plain = pa.types.is_float64(column.type) or pa.types.is_integer(column.type)
            line[:] = column.to_numpy(zero_copy_only=False) if plain else _NUMBERS.numbers(column)
        return lines

    def text(self, name: str) -> pa.StringArray:
        """A category as it was spelled."""
        return as_text(self._column(name))

    def keys(self, name: str, rule: ValueRule) -> pa.StringArray:
        """A category's canonical text. Reading each distinct value once is far the quickest."""
        encoded = self._distinct(name)
        return rule.text(encoded.dictionary).take(encoded.indices)

    def rule_for(self, name: str) -> ValueRule | None:
        """The reading rule that a column's first values suggest, if it has any."""
        sample = self._column(name).drop_null()[:SETTLE_ROWS]
        return ValueRule.of(sample) if len(sample) else None

    def value_counts(self, name: str, rule: ValueRule, weights: Floats) -> ValueCounts:
        spellings = self._distinct(name)
        keys = rule.text(spellings.dictionary).dictionary_encode()
        size = len(keys.dictionary)
        groups = keys.indices.fill_null(size)
        firsts = np.unique(groups.to_numpy(), return_index=True)[1][:size]
        rows = groups.take(spellings.indices).fill_null(size).to_numpy()
        counts = np.bincount(rows, weights, size + 1)[:size].astype(np.float64)
        return ValueCounts(keys.dictionary, as_text(spellings.dictionary.take(firsts)), counts)

    def _distinct(self, name: str) -> pa.DictionaryArray:
        column = self._column(name)
        if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
            column = as_text(column)
        return column.dictionary_encode()

    def _column(self, name: str) -> pa.Array:
        index = self._table.schema.get_field_index(name)
        return (
            as_array(self._table.column(index))
            if index >= 0
            else column_or_nulls(self._table, name)
        )


class _Matrix(Batch):
    """Columns that are already one array of numbers, and so need no copy."""

    def __init__(self, matrix: np.ndarray, names: list[str]) -> None:
        self._matrix = matrix
        self.names = names

    def __len__(self) -> int:
        return len(self._matrix)

    def slice(self, start: int, stop: int) -> Batch:
        return _Matrix(self._matrix[start:stop], self.names)

    def is_category(self, name: str) -> bool:
        return False

    def numbers(self, names: Sequence[str]) -> Floats:
        return self._matrix.T if list(names) == self.names else super().numbers(names)

    def _column(self, name: str) -> pa.Array:
        found = match_column(name, self.names)
        if found is None:
            return pa.nulls(len(self))
        return as_array(self._matrix[:, self.names.index(found)])


def as_batch(data: Data, names: Sequence[str] = ()) -> Batch:
    """An array's columns take `names`, or else x0, x1 and so on."""
    if isinstance(data, Batch):
        return data
    batch = _read(data, list(names))
    if len(set(batch.names)) < len(batch.names):
        raise InputError("Two columns have the same name. Rename one of them.")
    return batch


def pieces(batch: Batch, rows: int = BATCH_ROWS) -> Iterator[tuple[slice, Batch]]:
    for start in range(0, len(batch), rows):
        yield slice(start, start + rows), batch.slice(start, start + rows)


def _read(data: Data, names: list[str]) -> Batch:
    if hasattr(data, "iloc") and data.ndim == 2:  # pandas, whose index is no column
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(data.dtypes)):
            return _Matrix(data.to_numpy(), [str(name) for name in data.columns.tolist()])
        columns = [as_array(column) for _, column in data.items()]
        return Batch(pa.table(columns, names=[str(name) for name in data.columns]))
    if isinstance(data, list) and data and isinstance(data[0], dict):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    try:
        if isinstance(data, dict):
            return Batch(pa.table({str(name): as_array(values) for name, values in data.items()}))
        if hasattr(data, "schema"):
            return Batch(pa.table(data))
        matrix = np.asarray(data, np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Can't take these rows ({error}). Give a frame, a dict of columns or an array."
        ) from error
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or (names and len(names) != matrix.shape[1]):
        wanted = f"{len(names)} columns" if names else "two dimensions"
        raise InputError(f"The array has shape {matrix.shape}, and must have {wanted}.")
    return _Matrix(matrix, names or [f"x{index}" for index in range(matrix.shape[1])])
