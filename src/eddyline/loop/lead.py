"""Work that runs ahead of the stream on another thread, and that may be called off."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from eddyline.base.cores import SecondCore


class Place(NamedTuple):
    """A point in a batch's schedule: the next row to predict, and how many labels were due."""

    row: int
    labels: int


class Lead:
    """Calls `go_to` with each of `places` in turn, while its owner attends to what is behind.

    >>> lead = Lead(lambda place: None, [Place(10, 9), Place(20, 19)])
    >>> lead.gets_past(Place(15, 14)), lead.gets_past(Place(20, 19))
    (True, False)
    """

    def __init__(self, go_to: Callable[[Place], object], places: Iterable[Place]) -> None:
        self._core = SecondCore("learner")
        self._steps = deque((place, self._core.start(go_to, place)) for place in places)

    def gets_past(self, place: Place) -> bool:
        """Wait until it is past this place. If it never will be, wait until it has ended."""
        while self._steps:
            reached, wait = self._steps[0]
            wait()
            if reached > place:
                return True
            self._steps.popleft()
        self.call_off()
        return False

    def call_off(self) -> None:
        """Returns once it has stopped, wherever that is."""
        self._core.close()
