"""A batch of rows, in whichever form a learner wants it."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.columns import SPARSE
from eddyline.base.errors import InputError
from eddyline.features.roles import Role

#: Sparse values are cut off at this size, so that their squares fit in 32 bits.
LARGEST = 1e15


class SparseRows(NamedTuple):
    """Row `i` has the features from `offsets[i]` to `offsets[i + 1]`.

    Keys are never 0, and values are finite. A numbered column's key is its index plus 1.
    """

    offsets: Integers
    keys: NDArray[np.uint32]
    values: NDArray[np.float32]


class Rows(ABC):
    """Each form is made on first use."""

    #: The `Encoder` that made the rows, if one did.
    encoder: Any = None

    @abstractmethod
    def __len__(self) -> int: ...

    @cached_property
    def sparse(self) -> SparseRows:
        return self._sparse()

    @cached_property
    def longest(self) -> int:
        """The most features that a row of `sparse` has."""
        offsets = self.sparse.offsets
        return int(offsets[-1] if len(offsets) < 3 else (offsets[1:] - offsets[:-1]).max())

    @cached_property
    def dense(self) -> NDArray[np.floating]:
        """A finite matrix. A later batch may have more columns, at the end."""
        return self._dense()

    @abstractmethod
    def names(self, positions: NDArray[np.integer]) -> list[str]:
        """What a person would call the features at these positions of `sparse`."""

    @property
    @abstractmethod
    def dense_names(self) -> list[str]: ...

    @property
    @abstractmethod
    def table(self) -> pa.Table:
        """The columns unscaled, with their missing values. A later batch may have more."""

    @property
    @abstractmethod
    def roles(self) -> dict[str, Role]:
        """The role of each column of `table`."""

    @abstractmethod
    def _sparse(self) -> SparseRows: ...

    @abstractmethod
    def _dense(self) -> NDArray[np.floating]: ...


class ArrayRows(Rows):
    """A NumPy or SciPy sparse matrix. A feature's name is its column's index."""

    def __init__(self, matrix: Any) -> None:
        self._is_sparse = hasattr(matrix, "tocsr")
        self._matrix: Any = matrix.tocsr() if self._is_sparse else np.asarray(matrix)
        if self._matrix.ndim != 2 or self._matrix.dtype.kind not in "biuf":
            raise InputError(
                "X must be a matrix of numbers, with a row for each example. "
                "For tables with text or categories, use eddyline.Model."
            )

    def __len__(self) -> int:
        return self._matrix.shape[0]

    def names(self, positions: NDArray[np.integer]) -> list[str]:
        return [str(key - 1) for key in self.sparse.keys[positions].tolist()]

    @property
    def dense_names(self) -> list[str]:
        return [str(index) for index in range(self._matrix.shape[1])]

    @property
    def table(self) -> pa.Table:
        columns = np.ascontiguousarray(self._array().T, np.float64)
        return pa.table(list(columns), names=self.dense_names)

    @property
    def roles(self) -> dict[str, Role]:
        return dict.fromkeys(self.dense_names, Role.NUMBER)

    def _sparse(self) -> SparseRows:
        if self._is_sparse:
            return numbered_rows(self._matrix.indptr, self._matrix.indices, self._matrix.data)
        rows, columns = np.nonzero(self._matrix)
        offsets = np.searchsorted(rows, np.arange(len(self) + 1))
        return numbered_rows(offsets, columns, self._matrix[rows, columns])

    def _dense(self) -> NDArray[np.floating]:
        array = self._array()
        if array.dtype.kind != "f":
            return array.astype(np.float32 if array.itemsize <= 2 else np.float64)
        return array if np.isfinite(array).all() else np.nan_to_num(array, posinf=0, neginf=0)

    def _array(self) -> np.ndarray:
        return self._matrix.toarray() if self._is_sparse else self._matrix


def numbered_rows(offsets: np.ndarray, indexes: np.ndarray, values: np.ndarray) -> SparseRows:
    """Rows whose features have numbers already. A value that isn't finite counts as absent."""
    if len(values) and not -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST:
        values = np.clip(np.nan_to_num(values, posinf=0, neginf=0), -LARGEST, LARGEST)
    keys = np.add(indexes, 1, dtype=np.uint32, casting="unsafe")
    return SparseRows(
        offsets.astype(np.int64),
        np.maximum(keys, 1, out=keys),
        np.require(values, np.float32, ["C", "W"]),
    )


def libsvm_rows(column: pa.Array) -> SparseRows:
    if column.type != SPARSE:
        column = pa.nulls(len(column), SPARSE)
    if column.null_count:
        column = column.fill_null(pa.scalar([], SPARSE))
    offsets = column.offsets.to_numpy()
    indexes, values = (child.to_numpy() for child in column.flatten().flatten())
    return numbered_rows(offsets - offsets[0], indexes, values)
