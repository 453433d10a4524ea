"""Finding a column, and seeing its values as numbers or as text.

A column's Arrow type may differ from one batch to the next (a file's codes can be all digits for a
million rows), so code that needs numbers or text asks for them here.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError, suggest

#: An Arrow, NumPy, pandas or Polars column, or a list.
Values = Any

#: The type of the one feature column of a libsvm source.
SPARSE = pa.list_(pa.struct([("index", pa.uint32()), ("value", pa.float32())]))

#: How a missing number is spelled, in lower case. A category's rule takes fewer of them.
MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "?", "\\n")

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
#: A cast is slow on each cell that fails, so it is tried on this many first.
_TRIED_CELLS = 16


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """The column that `name` means, whatever its letter case or surrounding spaces."""
    known = list(columns)
    if name in known:
        return name
    found = [column for column in known if column.strip().casefold() == name.strip().casefold()]
    if len(found) > 1:
        raise InputError(f'"{name}" could mean "{found[0]}" or "{found[1]}". Spell it exactly.')
    return found[0] if found else None


def find_column(name: str, columns: Iterable[str], where: str = "the data") -> str:
    known = list(columns)
    found = match_column(name, known)
    if found is None:
        raise InputError(f'No column "{name}" in {where}. {suggest(name, known)}')
    return found


def column_or_nulls(table: pa.Table, name: str) -> pa.Array:
    """The column that `name` means, as one array; all missing if the table lacks it."""
    index = table.schema.get_field_index(name)  # listing the names is slow on a wide table
    found = name if index >= 0 else match_column(name, table.schema.names)
    return pa.nulls(len(table)) if found is None else as_array(table[found])


def concat(tables: Iterable[pa.Table]) -> pa.Table:
    """Rows of several batches. Absent columns are missing; types that clash become text."""
    parts = list(tables)
    parts = [table for table in parts if len(table)] or parts[:1]
    if all(table.schema == parts[0].schema for table in parts):
        return pa.concat_tables(parts)
    types: dict[str, set[pa.DataType]] = {}
    for field in (field for table in parts for field in table.schema):
        types.setdefault(field.name, set()).update({field.type} - {pa.null()})
    clashing = {name for name, seen in types.items() if len(seen) > 1}

    def unify(name: str, column: pa.ChunkedArray) -> Values:
        if name not in clashing:
            return column
        if types[name] == {pa.int64(), pa.float64()}:
            return column.cast(pa.float64(), safe=False)
        if all(map(_holds_floats, types[name])):
            return column.cast(pa.list_(pa.float64()))
        return as_text(column)

    unified = [pa.table({n: unify(n, table[n]) for n in table.schema.names}) for table in parts]
    return pa.concat_tables(unified, promote_options="default")


def _holds_floats(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) and pa.types.is_floating(kind.value_type))


def as_array(values: Values) -> pa.Array:
    """One Arrow array, with dictionaries decoded and strings in Arrow's plain layout."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # mixed types, or huge ids
            values = pa.array([None if v is None or v != v else str(v) for v in values])
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = as_array(values.dictionary).take(values.indices)
    if pa.types.is_large_string(values.type) or pa.types.is_string_view(values.type):
        # Copied first, since Arrow's text kernels misread what a cast makes of a slice.
        values = pa.concat_arrays([values]).cast(pa.string())
    return values


def as_numbers(values: Values) -> Floats:
    """Values as floats. What is missing, infinite or not a number becomes NaN.

    >>> as_numbers(["2.5", "N/A", None, " 7 "])
    array([2.5, nan, nan, 7. ])
    """
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        numbers = values.astype(np.float64, copy=False)
    else:
        array = as_array(values)
        if pa.types.is_string(array.type):
            array = _spelled_floats(array)
        elif pa.types.is_temporal(array.type) or pa.types.is_nested(array.type):
            array = pa.nulls(len(array))
        elif pa.types.is_integer(array.type):
            return array.to_numpy(zero_copy_only=False).astype(np.float64)
        numbers = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _spelled_floats(text: pa.StringArray) -> pa.Array:
    if (floats := cast_or_none(text, pa.float64())) is not None:
        return floats
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())


def cast_or_none(text: pa.StringArray, kind: pa.DataType) -> pa.Array | None:
    """The values that the text spells, unless one of its cells spells none."""
    try:
        text[:_TRIED_CELLS].cast(kind)
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def as_text(values: Values) -> pa.StringArray:
    """Values as the canonical text that names a category, or null where they are missing.

    >>> as_text([7.0, 2.5, None]).to_pylist(), as_text(["7.0", "", "007"]).to_pylist()
    (['7', '2.5', None], ['7', None, '007'])
    """
    array = as_array(values)
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        array = pc.binary_join(array.cast(pa.list_(pa.string())), " ")
    if pa.types.is_string(array.type):
        offsets, data = text_buffers(array)
        if ord(".") in data[offsets[0] : offsets[-1]]:
            array = pc.replace_substring_regex(array, r"^(-?\d+)\.0+$", r"\1")
        return pc.if_else(pc.equal(array, ""), None, array)
    if pa.types.is_floating(array.type):
        numbers = as_numbers(array)
        whole = is_whole(numbers)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        fractions = pc.if_else(np.isnan(numbers), None, array.cast(pa.string()))
        return pc.if_else(whole, integers, fractions)
    if pa.types.is_timestamp(array.type) and array.type.tz:  # some hosts have no table of zones
        utc = array.cast(pa.timestamp(array.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(utc, "Z", "")
    return array.cast(pa.string())


def is_whole(numbers: Floats) -> NDArray[np.bool_]:
    """Which of the floats are integers that fit in 64 bits."""
    return (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)


def text_buffers(text: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Read-only offsets and UTF-8 bytes, for a kernel. A null reads as the empty string."""
    _, offsets, data = text.buffers()
    views = (
        np.frombuffer(offsets or bytes(4), np.int32)[text.offset : text.offset + len(text) + 1],
        np.frombuffer(data or b"", np.uint8),
    )
    if text.null_count and _has_text_under_nulls(text, views[0]):
        return text_buffers(text.fill_null(""))
    for view in views:
        view.flags.writeable = False
    return views


def _has_text_under_nulls(text: pa.StringArray, offsets: NDArray[np.int32]) -> bool:
    nulls = text.is_null().to_numpy(zero_copy_only=False)
    return bool((nulls & (offsets[:-1] != offsets[1:])).any())
