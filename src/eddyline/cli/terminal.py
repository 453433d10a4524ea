"""Printing. Results go to standard output; progress, notes and errors to standard error.

Users' text is never read as markup, and its control characters never reach the terminal.
"""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from eddyline.base.errors import InputError, log
from eddyline.base.progress import listener

if TYPE_CHECKING:
    from rich.console import Console

Facts = dict[str, Any]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def present(result: Any, as_json: bool, render: Callable[[Facts], None]) -> None:
    """Print a command's result: as JSON, or by `render`, which is given the same facts."""
    facts = result.to_dict()
    _bar.stop()
    if as_json:
        print(json.dumps(facts, allow_nan=False))
    else:
        render(facts)


def say(text: str = "", style: str = "") -> None:
    _console().print(inert(text), style=style, soft_wrap=True)


def print_table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Numbers are rounded and set to the right."""
    from rich.table import Table

    cells = [list(row) for row in rows]
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
    for index, name in enumerate(header):
        numeric = all(isinstance(row[index], int | float | None) for row in cells)
        table.add_column(inert(name), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*(inert(number(cell)) for cell in row))
    console = _console()
    if console.is_terminal:
        console.print(table)
    else:
        with console.capture() as captured:
            console.print(table)
        print(re.sub(" +\n", "\n", captured.get()), end="")


def number(value: Any) -> str:
    """
    >>> number(1234567), number(0.123456), number(98765.4), number(None)
    ('1,234,567', '0.1235', '98,765', '-')
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, float) and 1e4 <= abs(value) < 1e12):
        return f"{value:,.0f}"
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def inert(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def complain(message: str) -> None:
    lines = map(inert, message.strip().splitlines())
    _console(stderr=True).print("Error:", " ".join(lines), style="red", soft_wrap=True)


@contextmanager
def talking() -> Iterator[None]:
    """Show the library's notes and, on a terminal, its progress. Errors name flags."""
    handler = _Notes()
    level = log.level
    InputError.names_flags = True
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    token = listener.set(_bar.update if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        _bar.stop()
        listener.reset(token)
        log.removeHandler(handler)
        log.setLevel(level)
        InputError.names_flags = False


def _console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 200
    return Console(file=stream, width=width, markup=False, highlight=False, emoji=False)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        text = inert(("Warning: " if warning else "") + record.getMessage())
        if not sys.stderr.isatty():  # which spares importing Rich
            print(text, file=sys.stderr, flush=True)
            return
        console = _bar.progress.console if _bar.progress else _console(stderr=True)
        console.print(text, style="yellow" if warning else "dim", soft_wrap=True)


class _Bar:
    """One progress bar, which appears with the first report and leaves no trace."""

    def __init__(self) -> None:
        self.progress: Any = None

    def update(self, activity: str, rows: int, share: float | None) -> None:
        if self.progress is None:
            from rich import progress

            self.progress = progress.Progress(
                "{task.description}",
                progress.BarColumn(),
                "{task.fields[rows]:,} rows",
                progress.TimeElapsedColumn(),
                console=_console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self.progress.add_task(activity, total=None, rows=rows)
            self.progress.start()
        total = None if share is None else 1.001  # never quite done, so that the clock runs on
        task = self.progress.task_ids[0]
        self.progress.update(task, description=activity, total=total, completed=share, rows=rows)

    def stop(self) -> None:
        if self.progress:
            self.progress.stop()
            self.progress = None


_bar = _Bar()
