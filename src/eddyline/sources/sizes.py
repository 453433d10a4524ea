"""How many rows make a batch or a sample. Both are bounded in bytes as well as in rows."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Integers

#: A batch holds at most this many rows and bytes, unless a single row is larger.
BATCH_ROWS = 1 << 16
BATCH_BYTES = 8 << 20
#: The first rows, on which a model or a watch settles, end with the one that reaches this size.
#: It is 4,096 rows of 1,024 numbers, or of 8 KB of text.
SAMPLE_BYTES = 32 << 20

#: glibc learns nothing from a block of 32 MB or more.
_LARGEST_KEPT_BLOCK = 30 << 20
_NUMBER_BYTES = 8
_STRINGS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEWS = (pa.string_view(), pa.binary_view())


@cache
def expect_batches() -> None:
    """Free one large block, by which glibc learns to keep a batch's memory for the next.

    It would otherwise give that back to the system each time. This changes no setting, so it suits
    a process that isn't ours.
    """
    np.empty(_LARGEST_KEPT_BLOCK, np.uint8)


def row_bytes(table: pa.Table) -> Integers:
    """The size of each row: the length of its text, and 8 bytes for any other value.

    What is missing takes nothing, so a row's size doesn't depend on the rows beside it.

    >>> row_bytes(pa.table({"n": [1, None], "text": ["abc", "de"]}))
    array([11,  2])
    """
    sizes = np.zeros(len(table), np.int64)
    for column in table.itercolumns():
        if column.null_count < len(column):
            sizes += np.concatenate([_value_bytes(chunk) for chunk in column.chunks])
    return sizes


def sample_length(table: pa.Table, rows: int, held_bytes: int = 0) -> int | None:
    """How many of the table's first rows complete a sample; None if all of them don't.

    Parameters
    ----------
    table
        The next rows.
    rows
        How many more rows would complete it, were they small.
    held_bytes
        The sum of `row_bytes` over the rows that it holds already.

    >>> numbers = pa.table({"n": range(100)})
    >>> sample_length(numbers, 64), sample_length(numbers, 4096)
    (64, None)
    >>> sample_length(numbers, 4096, held_bytes=SAMPLE_BYTES - 20)
    3
    """
    totals = held_bytes + row_bytes(table[:rows]).cumsum()
    length = min(rows, int(np.searchsorted(totals, SAMPLE_BYTES)) + 1)
    return length if length <= len(table) else None


def in_batches(table: pa.Table) -> Iterator[pa.Table]:
    """The table in slices that make a batch each, once dictionaries in it are decoded."""
    rows = max(1, min(BATCH_ROWS, BATCH_BYTES // (_NUMBER_BYTES * max(table.num_columns, 1))))
    may_expand = any(map(_may_expand, table.schema.types))
    for start in range(0, len(table), rows):
        part = table[start : start + rows]
        if may_expand or (part.get_total_buffer_size() > BATCH_BYTES and part.nbytes > BATCH_BYTES):
            yield from _cut_by_size(part)
        else:
            yield part


def _cut_by_size(table: pa.Table) -> Iterator[pa.Table]:
    before = np.append(0, row_bytes(table).cumsum())
    start = 0
    while start < len(table):
        fitting = int(np.searchsorted(before, before[start] + BATCH_BYTES, "right")) - 1
        stop = max(fitting, start + 1)
        yield table.slice(start, stop - start)
        start = stop


def _may_expand(kind: pa.DataType) -> bool:
    """Whether values of this type may be stored once for many rows."""
    if pa.types.is_dictionary(kind) or kind in _VIEWS:
        return True
    return any(_may_expand(kind.field(place).type) for place in range(kind.num_fields))


def _value_bytes(values: pa.Array) -> Integers:
    kind = values.type
    if values.null_count == len(values):
        return np.zeros(len(values), np.int64)
    if kind in _STRINGS:
        return _filled(pc.binary_length(values))
    if kind in _VIEWS:  # each view is four 32-bit words, of which the first is its length
        lengths = np.frombuffer(values.buffers()[1], np.int32)[4 * values.offset :: 4]
        return lengths[: len(values)] * _filled(values.is_valid())
    if pa.types.is_dictionary(kind):
        return _filled(pa.array(_value_bytes(values.dictionary)).take(values.indices))
    if pa.types.is_struct(kind):
        return sum(map(_value_bytes, values.flatten()), np.zeros(len(values), np.int64))
    if pa.types.is_map(kind):
        return _value_bytes(values.cast(pa.list_(kind.field(0).type)))
    if hasattr(values, "value_lengths"):
        ends = _filled(values.value_lengths()).cumsum()
        return np.diff(np.append(0, _value_bytes(values.flatten()).cumsum())[ends], prepend=0)
    return _NUMBER_BYTES * _filled(values.is_valid())


def _filled(numbers: pa.Array) -> Integers:
    return numbers.cast(pa.int64()).fill_null(0).to_numpy()
