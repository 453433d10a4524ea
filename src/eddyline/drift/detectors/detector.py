"""What the detectors share."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.columns import Values, as_numbers
from eddyline.base.errors import require_choice
from eddyline.base.summary import Summary, require_sound

#: For each value: 0, or what the detector saw there.
Marks = NDArray[np.int8]
RISE, FALL, WARNING = 1, -1, 2

Direction = Literal["up", "down", "both"]


class Detector(Summary):
    """Watches a stream of numbers, and starts afresh after each change. It skips missing values."""

    direction: Direction
    seen: int
    changes: int
    _state: Floats

    def __init__(self, direction: Direction) -> None:
        require_choice("direction", direction, ("up", "down", "both"))
        self.direction, self.seen, self.changes, self._state = direction, 0, 0, self._fresh()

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
        self.seen, self.changes = self.seen + len(numbers), self.changes + len(positions)
        return positions

    def describe(self, top: int = 10) -> dict[str, Any]:
        return {**super().describe(top), "seen": self.seen, "changes": self.changes}

    @abstractmethod
    def _fresh(self) -> Floats: ...

    @abstractmethod
    def _scan(self, values: Floats, marks: Marks) -> None: ...

    def _restore(self) -> None:
        require_sound(self._state.shape == self._fresh().shape)
