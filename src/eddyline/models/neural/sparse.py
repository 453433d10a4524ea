"""Products with hashed sparse rows. Feature `key` uses row `key % len(weights)` of the weights."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.jit import jit
from eddyline.features.rows import SparseRows
from eddyline.models.neural.activations import Array


def take(rows: SparseRows, chosen: Integers) -> SparseRows:
    starts = rows.offsets[chosen]
    lengths = rows.offsets[chosen + 1] - starts
    offsets = np.zeros(len(chosen) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    places = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
    return SparseRows(offsets, rows.keys[places], rows.values[places])


def stack(parts: list[SparseRows]) -> SparseRows:
    if len(parts) == 1:
        return parts[0]
    lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    _, keys, values = zip(*parts, strict=True)
    return SparseRows(lengths.cumsum(), np.concatenate(keys), np.concatenate(values))


def product(rows: SparseRows, weights: Array) -> Array:
    """`rows @ weights`."""
    sums = np.zeros((len(rows.offsets) - 1, weights.shape[1]), weights.dtype)
    _gather(*rows, weights, sums)
    return sums


def transposed_product(rows: SparseRows, errors: Array, size: int) -> tuple[Integers, Array]:
    """The rows of `rows.T @ errors` that some feature touches: their indexes, and their values."""
    touched = np.empty(len(rows.keys), np.int64)
    sums = np.zeros((min(len(rows.keys), size), errors.shape[1]), errors.dtype)
    count: int = _scatter(*rows, errors, np.zeros(size, np.int32), touched, sums)
    return touched[:count], sums[:count]


@jit(fastmath={"contract"}, _nrt=False)
def _gather(
    offsets: Integers, keys: NDArray[np.uint32], values: Array, weights: Array, sums: Array
) -> None:
    for row in range(len(sums)):
        total = sums[row]
        for feature in range(offsets[row], offsets[row + 1]):
            value = values[feature]
            weight = weights[keys[feature] % len(weights)]
            for unit in range(len(total)):
                total[unit] += value * weight[unit]


@jit(fastmath={"contract"}, _nrt=False)
def _scatter(
    offsets: Integers,
    keys: NDArray[np.uint32],
    values: Array,
    errors: Array,
    places: NDArray[np.int32],
    touched: Integers,
    sums: Array,
) -> int:
    """`places` holds, for each row of weights, 0 or its place in `touched` counted from 1."""
    count = 0
    for row in range(len(errors)):
        error = errors[row]
        for feature in range(offsets[row], offsets[row + 1]):
            bucket = keys[feature] % len(places)
            if not places[bucket]:
                touched[count] = bucket
                count += 1
                places[bucket] = count
            value = values[feature]
            total = sums[places[bucket] - 1]
            for unit in range(len(error)):
                total[unit] += value * error[unit]
    return count
