"""How a long job tells whoever is watching how far it has got."""

from collections.abc import Callable
from contextvars import ContextVar

#: Called with what is being done, the rows so far, and the share done if that is known.
Listener = Callable[[str, int, float | None], None]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report_progress(activity: str, rows: int, share: float | None) -> None:
    if listen := listener.get():
        listen(activity, rows, share)
