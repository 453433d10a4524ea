"""Any Arrow type or Python object, as one of the few types that batches hold."""

import contextlib
import datetime
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import SPARSE
from eddyline.sources.inputs import MAX_NESTING, check_width, too_deep
from eddyline.sources.parsing.times import in_utc

TOKENS = pa.list_(pa.string())

#: Lists of fractions, such as embeddings, stay numbers.
VECTORS = (pa.list_(pa.float32()), pa.list_(pa.float64()))

_PLAIN = (pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.null(), SPARSE, *VECTORS)
_SEQUENCES = (list, tuple, set, frozenset, np.ndarray)
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON allows it, and UTF-8 doesn't
_TIMES = (datetime.date, datetime.time, datetime.timedelta)
_SCALARS = {str, int, float, bool, type(None)}


def dotted_names(fields: Iterable[pa.Field], name: str, depth: int = 1) -> Iterator[str]:
    """The names of the columns once structs are opened up."""
    if depth > MAX_NESTING:
        raise too_deep(name)
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from (f"{field.name}.{n}" for n in dotted_names(field.type, name, depth + 1))
        else:
            yield field.name


def is_pandas_index(column: str) -> bool:
    """Whether this is the row number that pandas adds to a frame that was filtered or shuffled."""
    return column.startswith("__index_level_")


def flattened(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def plain(array: pa.Array, zone: str) -> pa.Array:
    """
    >>> plain(pa.array([[1, 2], None]), "UTC").to_pylist()
    [['1', '2'], None]
    """
    kind = array.type
    if kind in _PLAIN:
        return array
    if (
        hasattr(kind, "value_type")
        and hasattr(array, "value_lengths")
        and pa.types.is_floating(kind.value_type)
    ):
        return array.cast(VECTORS[kind.value_type == pa.float64()])
    if pa.types.is_nested(kind):
        return _as_tokens(array)
    if isinstance(kind, pa.BaseExtensionType):
        return _text_column(array.to_pylist())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return in_utc(array, zone)
    if pa.types.is_duration(kind):
        return pa.array(array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_float16(kind):  # through its shortest decimal, so that 0.1 stays 0.1
        halves, places = np.unique(array.to_numpy(zero_copy_only=False), return_inverse=True)
        return pa.array(halves.astype(str).astype(np.float64)[places], from_pandas=True)
    if pa.types.is_floating(kind):
        return array.cast(pa.float64())
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return array.cast(pa.string()).cast(pa.float64())  # the direct cast can be a bit off
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        with contextlib.suppress(pa.ArrowInvalid):  # an id too long for int64 becomes text
            return array.cast(pa.int64())
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return array.cast(pa.string())
    return _text_column(array.to_pylist())


def table_of_records(records: Sequence[Mapping[Any, Any]], name: str) -> pa.Table:
    """Dicts as rows. Nested keys become dotted names, and lists become tokens.

    >>> table_of_records([{"user": {"id": 7}, "tags": ["a", 1]}], "events").to_pylist()
    [{'user.id': 7, 'tags': ['a', '1']}]
    """
    columns: dict[str, list[Any]] = {}

    def add(rows: Sequence[Mapping[Any, Any]], prefix: str, depth: int) -> None:
        if depth > MAX_NESTING:
            raise too_deep(name)
        keys = dict.fromkeys(chain.from_iterable(rows))
        check_width(len(columns) + len(keys), name)
        for key in keys:
            column = f"{prefix}{_text(key)}"
            values = [row.get(key) for row in rows]
            if dict in set(map(type, values)):
                add([v if type(v) is dict else {} for v in values], f"{column}.", depth + 1)
                values = [None if type(v) is dict else v for v in values]
                if all(value is None for value in values):
                    continue
            if earlier := columns.get(column):  # {"a.b": 1} in one row, {"a": {"b": 2}} in another
                values = [b if a is None else a for a, b in zip(earlier, values, strict=True)]
            columns[column] = values

    add(records, "", 1)
    arrays = {column: column_of_objects(values, name) for column, values in columns.items()}
    return pa.table(arrays) if arrays else pa.table({"": pa.nulls(len(records))}).select([])


def column_of_objects(values: Sequence[Any], name: str) -> pa.Array:
    """Python objects as an Arrow array: as text if they are of several kinds."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, _SEQUENCES) for kind in kinds):
        if kinds <= {list, tuple, np.ndarray} and any(map(_begins_with_a_float, values)):
            with contextlib.suppress(pa.ArrowException, OverflowError):
                return pa.array(values, VECTORS[1])
        try:
            return _tokens_column(values)
        except RecursionError as error:
            raise too_deep(name) from error
    # Arrow would take True among floats as 1.0, a naive time among zoned ones as UTC, and a number
    # among times as microseconds.
    mixed = bool in kinds and any(v == v for v in values if type(v) is float)
    if not kinds <= _SCALARS:
        mixed |= len({v.tzinfo is None for v in values if type(v) is datetime.datetime}) > 1
        if any(issubclass(kind, _TIMES) for kind in kinds):
            mixed |= any(v == v for v in values if isinstance(v, Real))
    if not mixed:
        with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
            return pa.array(values, from_pandas=not kinds <= {str, int})
    return _text_column(values)


def _begins_with_a_float(sequence: Any) -> bool:
    return sequence is not None and isinstance(next(iter(sequence), None), float | np.floating)


def _as_tokens(array: pa.Array) -> pa.Array:
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
        tokens = array.cast(TOKENS)
        if not tokens.flatten().null_count:
            return tokens
    values = array.to_pylist()
    if pa.types.is_map(array.type):
        values = [pairs and dict(pairs) for pairs in values]
    return _tokens_column(values)


def _text_column(values: Iterable[Any]) -> pa.Array:
    return pa.array([_text(value) for value in values], pa.string())


def _tokens_column(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if v is None else list(_tokens(v, "", 1)) for v in values], TOKENS)


def _tokens(value: Any, key: str, depth: int) -> Iterator[str]:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, _SEQUENCES):
        for item in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
            yield from _tokens(item, key, depth + 1)
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield from _tokens(item, f"{key}.{inner}" if key else str(inner), depth + 1)
    elif (text := _text(value)) is not None:
        yield f"{_text(key)}={text}" if key else text


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return _HALF_A_CHARACTER.sub("\ufffd", value)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value)
    if isinstance(value, float):
        text = text.removesuffix(".0")
    return None if text in ("None", "nan", "NaT", "<NA>") else text
