"""Ctrl-C and SIGTERM, put off until the state is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """A list that gets the first signal. A second has its usual effect at once."""
    received: list[int] = []
    # Only the main thread can take signals.
    ours = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    usual = {n: handler for n, handler in usual.items() if ours and handler is not None}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, frame: object) -> None:
        received.append(number)
        restore()

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()


def obey(number: int) -> BaseException:
    """What ends the program as that signal would have."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
