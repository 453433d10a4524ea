"""Rows that are already in Python: frames, Arrow data, dicts, and iterators of them."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.sources import sizes
from eddyline.sources.inputs import EmptyInput, Input, Skips, Wanted
from eddyline.sources.names import distinct_columns, distinct_names
from eddyline.sources.parsing.plain_types import (
    column_of_objects,
    dotted_names,
    is_pandas_index,
    table_of_records,
)

_NAME = "the data"
_RECORDS_A_BATCH = 4096


class Frame(Input):
    name = _NAME

    def __init__(self, what: Any) -> None:
        table = _as_table(what)
        if len(set(table.schema.names)) < table.num_columns:
            table = table.rename_columns(distinct_names(table.schema.names, self.name))
        self._table = table
        if isinstance(what, Sequence):
            self.columns = distinct_columns(table)
        else:
            self.columns = list(dotted_names(table.schema, self.name))

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        table = self._table
        rows = sizes.BATCH_ROWS
        for start in range(0, len(table), rows):
            self.share = min((start + rows) / len(table), 1.0)
            yield table[start : start + rows]


class FrameIterator(Input):
    """Tables that come once, from an Arrow reader or a generator."""

    name = _NAME
    repeatable = False

    def __init__(self, items: Iterator[Any]) -> None:
        first = next(items, None)
        if first is None:
            raise EmptyInput("The data")
        items = given = chain([first], items)
        if isinstance(first, Mapping) and _is_event(first):
            items = _in_lists(given)
        self._frames = map(Frame, items)
        self._first = next(self._frames)
        self.columns = self._first.columns

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        for frame in chain([self._first], self._frames):
            yield from frame.tables(wanted, skips)


def open_frame(what: Any) -> Input:
    if isinstance(what, Iterator):
        return FrameIterator(what)
    if hasattr(what, "__arrow_c_stream__") and not hasattr(what, "shape"):
        return FrameIterator(iter(pa.RecordBatchReader.from_stream(what)))
    return Frame(what)


def _in_lists(records: Iterator[Mapping[Any, Any]]) -> Iterator[list[Mapping[Any, Any]]]:
    """Dicts in lists that make a batch each, by the length of their own text."""
    batch = []
    size = 0
    for record in records:
        batch.append(record)
        size += sum([len(value) for value in record.values() if type(value) is str])
        if len(batch) == _RECORDS_A_BATCH or size >= sizes.BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _as_table(what: Any) -> pa.Table:
    if isinstance(what, pa.Table):
        return what
    if isinstance(what, Mapping):
        return table_of_records([what], _NAME) if _is_event(what) else _of_columns(what.items())
    if isinstance(what, Sequence) and all(isinstance(row, Mapping) for row in what):
        return table_of_records(what, _NAME)
    if hasattr(what, "__arrow_c_stream__") or hasattr(what, "__arrow_c_array__"):
        with contextlib.suppress(pa.ArrowException, OverflowError, ValueError, TypeError):
            table = pa.table(what)
            return table.drop_columns(list(filter(is_pandas_index, table.schema.names)))
        if hasattr(what, "columns"):  # a pandas frame with mixed objects, or repeated names
            return _of_columns(what.items())
    raise InputError(
        f"Can't read rows from a {type(what).__name__}. Give a path, a pandas, Polars or Arrow "
        "table, a dict of columns, or a list of dicts."
    )


def _is_event(values: Mapping[Any, Any]) -> bool:
    """Whether a dict is one row, rather than a column under each key."""
    return any(
        isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__")
        for value in values.values()
    )


def _of_columns(columns: Iterable[tuple[Any, Any]]) -> pa.Table:
    named = [(str(name), _as_column(values)) for name, values in columns]
    for name, column in named:
        if len(column) != len(named[0][1]):
            raise InputError(
                f'Column "{name}" has {len(column):,} values and "{named[0][0]}" has '
                f"{len(named[0][1]):,}. Give every column the same length."
            )
    return pa.table([column for _, column in named], names=[name for name, _ in named])


def _as_column(values: Any) -> pa.Array | pa.ChunkedArray:
    if hasattr(values, "__arrow_c_stream__") or isinstance(values, pa.Array | np.ndarray):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            streams = hasattr(values, "__arrow_c_stream__")
            return pa.chunked_array(values) if streams else pa.array(values, from_pandas=True)
    return column_of_objects(list(values), _NAME)
