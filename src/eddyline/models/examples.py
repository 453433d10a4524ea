"""What scikit-learn's users hand to a model, as something that a source reads."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import SPARSE, Values, match_column
from eddyline.base.errors import InputError
from eddyline.sources.frames import Frame
from eddyline.sources.inputs import Skips
from eddyline.sources.parsing.plain_types import column_of_objects


def as_rows(X: Any, names: Callable[[], list[str]] = list) -> Any:
    """A pandas row as a dict, and a matrix as a table. Anything else is returned as it is.

    A matrix's columns are numbered, unless `names` says what they must be.

    >>> as_rows([[1, "a"], [2, "b"]]).to_pydict()
    {'0': [1, 2], '1': ['a', 'b']}
    """
    if hasattr(X, "tocsr"):
        return pa.table({"features": _sparse_column(X.tocsr())})
    if getattr(X, "ndim", 0) == 1 and hasattr(X, "to_dict"):
        return [X.to_dict()]
    if isinstance(X, np.ndarray) and X.dtype.names:
        return {name: X[name] for name in X.dtype.names}
    listed = isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple | np.ndarray)
    if not (listed or isinstance(X, np.ndarray)):
        return X
    matrix = np.asarray(X, object if listed else None)
    if matrix.ndim == 1 and all(isinstance(row, Mapping) for row in matrix):
        return list(matrix)
    if matrix.ndim != 2:
        raise InputError("X must have a row for each example, all of one length: X.reshape(n, -1).")
    titles = names() or list(map(str, range(matrix.shape[1])))
    if len(titles) != matrix.shape[1]:
        raise InputError(f"X has {matrix.shape[1]} columns, and the model learned {len(titles)}.")
    return pa.table(list(map(_as_column, matrix.T)), names=titles)


def has_no_rows(X: Any) -> bool:
    if isinstance(X, Mapping):
        return bool(X) and all(map(_is_empty, X.values()))
    return _is_empty(X)


def as_table(X: Any) -> pa.Table:
    """Rows in memory as one table, with their cells as they are."""
    if isinstance(X, str) or hasattr(X, "__fspath__"):
        raise InputError("y and sample_weight are for rows in memory. Name a file's own columns.")
    tables = list(Frame(X).tables(lambda _: True, Skips()))
    return pa.concat_tables(tables) if tables else pa.table({})


def with_column(table: pa.Table, name: str, values: Values, called: str) -> pa.Table:
    """The table with one more column, in place of any that has its name."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        array = np.asarray(values, None if hasattr(values, "shape") else object)
        if array.ndim > 1 and array.shape[1:] != (1,):
            raise InputError(f"{called} must have one value for each row.")
        values = _as_column(array.reshape(-1))
    if len(values) != len(table):
        raise InputError(
            f"X has {len(table):,} rows and {called} has {len(values):,}. They must match."
        )
    own = match_column(name, table.schema.names)
    return (table if own is None else table.drop_columns(own)).append_column(name, values)


def _is_empty(value: Any) -> bool:
    sized = hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)
    return sized and len(value) == 0


def _as_column(values: np.ndarray) -> pa.Array:
    if values.dtype == object:
        return column_of_objects(values.tolist(), "the data")
    return pa.array(values, from_pandas=True)


def _sparse_column(matrix: Any) -> pa.Array:
    parts = [matrix.indices.astype(np.uint32), matrix.data.astype(np.float32)]
    items = pa.StructArray.from_arrays(parts, fields=list(SPARSE.value_type))
    return pa.ListArray.from_arrays(matrix.indptr.astype(np.int32), items, SPARSE)
