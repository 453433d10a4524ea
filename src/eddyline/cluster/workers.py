"""What local processes and a Dask cluster both offer."""

from collections.abc import Callable
from typing import Any, Protocol

#: For each worker, one task that it works on and one that it finds waiting.
TASKS_AHEAD = 2
#: However many workers read for one learner, it has no use for more pieces than this at a time.
MOST_PIECES_AHEAD = 16

DIED = (
    "Several workers died on the same part of the data, perhaps for lack of memory. "
    "Use fewer workers, or a smaller --budget."
)


class Task(Protocol):
    def result(self) -> Any:
        """Wait for it. A task whose worker dies is done again."""


class Workers(Protocol):
    """Among a function's arguments, a `Task` stands for its result."""

    size: int

    def share(self, value: bytes) -> Task:
        """A value that many tasks will need."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        """Have a worker call the function."""

    def combine(self, function: Callable[..., Any], *tasks: Task) -> Task:
        """Call a quick function of results, wherever those lie."""
