"""A hash for each row of a table, and one for a sequence of rows."""

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_numbers, is_whole
from eddyline.base.hashing import MISSING, Hashes, combine, hash_values
from eddyline.base.jit import jit
from eddyline.features.view import ColumnView


def row_hashes(view: ColumnView, left_out: tuple[str, ...] = ()) -> Hashes:
    """The same whatever the order of the columns, their types in this batch, and absent ones.

    >>> one = ColumnView(pa.table({"a": [7], "b": ["x"]}))
    >>> other = ColumnView(pa.table({"B": ["x"], "a": [7.0], "c": [None]}))
    >>> bool(row_hashes(one) == row_hashes(other))
    True
    """
    hashes = np.zeros(len(view), np.uint64)
    names = [name for name in view.table.schema.names if name not in left_out]
    salts = hash_values([name.strip().casefold() for name in names])
    for salt, name in zip(salts, names, strict=True):
        _add(hashes, salt, _cell_hashes(view, name))
    return hashes


def digest(hashes: Hashes, first_row: int, so_far: int) -> int:
    """Carry on the digest of a sequence of rows. It depends on their order, and not on batches."""
    odd = np.arange(2 * first_row + 1, 2 * (first_row + len(hashes)), 2, dtype=np.uint64)
    return (so_far + int(hashes @ odd)) % 2**64


def _cell_hashes(view: ColumnView, name: str) -> Hashes:
    values = view.column(name)
    # Times, truth values and fractions are hashed by their bits: spelling them out is slow.
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.int64()).fill_null(0).to_numpy().astype(np.uint64)
    if pa.types.is_boolean(values.type):
        return hash_values([False, True, None])[values.cast(pa.int8()).fill_null(2).to_numpy()]
    if pa.types.is_floating(values.type):
        numbers = as_numbers(values)
        hashes = np.where(np.isnan(numbers), MISSING, numbers.view(np.uint64))
        whole = np.flatnonzero(is_whole(numbers))
        hashes[whole] = hash_values(numbers[whole].astype(np.int64))
        return hashes
    if pa.types.is_list(values.type):
        items = values.flatten()
        parts = items.flatten() if pa.types.is_struct(items.type) else [items]
        table = pa.table(parts, names=[str(place) for place in range(len(parts))])
        sums = np.append(np.uint64(0), np.cumsum(row_hashes(ColumnView(table))))
        ends = np.cumsum(values.value_lengths().fill_null(0).to_numpy())
        return np.diff(sums[np.append(0, ends)])
    return view.spelled_hashes(name)


@jit(_nrt=False)
def _add(hashes: Hashes, salt: np.uint64, cells: Hashes) -> None:
    for row in range(len(hashes)):
        hashes[row] += combine(salt, cells[row]) if cells[row] != MISSING else MISSING
