"""The names of the features in a table's slots."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.summary import require_sound


class SlotNames:
    """An array of Python strings while in use, and a table of the filled slots when saved."""

    size: int
    filled: pa.Table

    def __init__(self, size: int) -> None:
        self.size = size

    @cached_property
    def array(self) -> np.ndarray:
        return np.full(self.size, "", object)

    @property  # type: ignore[no-redef]
    def filled(self) -> pa.Table:
        slots = np.flatnonzero(self.array != "")
        return pa.table({"slot": slots, "name": pa.array(self.array[slots], pa.large_string())})

    @filled.setter
    def filled(self, saved: pa.Table) -> None:
        require_sound(0 <= self.size < 1 << 31 and not saved["name"].null_count)
        require_sound(saved.schema.types == [pa.int64(), pa.large_string()])
        self.array[saved["slot"].to_numpy()] = saved["name"].to_numpy()

    @property
    def nbytes(self) -> int:
        return len("".join(self.array.tolist()).encode())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self)(0)
        twin.size = self.size
        twin.array = self.array.copy()  # strings can't change, so they needn't be copied
        return twin
