"""How much of the machine this process may use, and work for a second core."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")
Started = TypeVar("Started")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class SecondCore:
    """Does jobs one after another on a thread. Ask for their outcomes in the same order.

    With only one core a thread would just cost, so each job waits until its outcome is asked for.

    >>> outcome = SecondCore("adder").start(sum, [1, 2])
    >>> outcome()
    3
    """

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, f"eddyline-{name}") if usable_cores() > 1 else None

    def start(self, job: Callable[..., Outcome], *arguments: Any) -> Callable[[], Outcome]:
        """Returns a function that waits for the job, and gives what it returned or raised."""
        call = partial(copy_context().run, job, *arguments)
        return self._thread.submit(call).result if self._thread else cache(call)

    def close(self) -> None:
        """Drop the jobs that haven't begun, and wait for one that has."""
        if self._thread:
            self._thread.shutdown(cancel_futures=True)


def started_ahead(tasks: Iterable[Started], count: int) -> Iterator[Started]:
    """Tasks that start as they are drawn, each given once `count` later ones have started.

    >>> numbers = iter(range(9))
    >>> next(started_ahead(numbers, 2)), next(numbers)
    (0, 3)
    """
    coming = deque[Started]()
    for task in tasks:
        coming.append(task)
        if len(coming) > count:
            yield coming.popleft()
    while coming:
        yield coming.popleft()
