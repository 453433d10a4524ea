"""Work that runs ahead of the stream on another thread, and that may be called off."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import NamedTuple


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
        self._thread = ThreadPoolExecutor(1, "eddyline-learner")
        context = copy_context()
        self._steps = deque((to, self._thread.submit(context.run, go_to, to)) for to in places)

    def gets_past(self, place: Place) -> bool:
        """Wait until it is past this place. If it never will be, wait until it has ended."""
        while self._steps:
            reached, step = self._steps[0]
            step.result()
            if reached > place:
                return True
            self._steps.popleft()
        self.call_off()
        return False

    def call_off(self) -> None:
        """Returns once it has stopped, wherever that is."""
        self._thread.shutdown(cancel_futures=True)
