"""What the detectors share."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Records
from eddyline.base.columns import Values, as_numbers
from eddyline.base.errors import require_choice
from eddyline.base.summary import Summary, require_sound

#: For each value: 0, or what the detector saw there.
Marks = NDArray[np.int8]
RISE = 1
FALL = -1
WARNING = 2

Direction = Literal["up", "down", "both"]


class Detector(Summary):
    """Watches a stream of numbers, and starts afresh after each change. It skips missing values."""

    direction: Direction
    seen: int
    changes: int
    #: What the kernel keeps, in records of the subclass's own.
    _state: Records

    def __init__(self, direction: Direction) -> None:
        require_choice("direction", direction, ("up", "down", "both"))
        self.direction = direction
        self.seen = 0
        self.changes = 0
        self._state = self._fresh()

    @property
    def nbytes(self) -> int:
        return self._state.nbytes

    def update(self, values: Values) -> NDArray[np.intp]:
        """Take more values. Returns the positions among them at which a change was seen."""
        numbers = as_numbers(np.atleast_1d(values) if np.isscalar(values) else values)
        marks = np.zeros(len(numbers), np.int8)
        self._scan(numbers, marks)
        marked = np.flatnonzero(marks)
        wanted = {"up": [RISE], "down": [FALL], "both": [RISE, FALL]}[self.direction]
        positions = marked[np.isin(marks[marked], wanted)]
        self.seen += len(numbers)
        self.changes += len(positions)
        return positions

    def describe(self, top: int = 10) -> dict[str, Any]:
        return {**super().describe(top), "seen": self.seen, "changes": self.changes}

    @abstractmethod
    def _fresh(self) -> Records: ...

    @abstractmethod
    def _scan(self, values: Floats, marks: Marks) -> None: ...

    def _restore(self) -> None:
        fresh = self._fresh()
        require_sound(self._state.dtype == fresh.dtype and self._state.shape == fresh.shape)


def record_of(*fields: str) -> np.dtype[np.void]:
    """A record of floats with these names."""
    return np.dtype([(field, np.float64) for field in fields])
