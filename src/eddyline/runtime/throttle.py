"""Doing a chore often, but not so often that it slows the stream."""

from collections.abc import Callable
from time import monotonic


class Throttle:
    """Runs `chore` at least `seconds` apart, and for at most `share` of the time."""

    def __init__(self, chore: Callable[[], None], seconds: float, share: float = 0.05) -> None:
        self.needed = False
        self._chore = chore
        self._seconds = seconds
        self._share = share
        self._next = monotonic() + seconds

    def attend(self) -> None:
        if self.needed and (started := monotonic()) >= self._next:
            self._chore()
            pause = max(self._seconds, (monotonic() - started) * (1 / self._share - 1))
            self._next = monotonic() + pause
            self.needed = False
