"""How Eddyline tells users that something is wrong, or worth knowing."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import ClassVar

from eddyline.base.flags import as_keywords

#: Notes (`info`) and warnings. The command line prints both to standard error.
log = logging.getLogger("eddyline")


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the cure; the exit status is 2.

    Messages are written with the command line's flags. In Python they name the keywords:

    >>> print(InputError("--label-delay is in rows. Give --time, or add --restart."))
    `label_delay` is in rows. Give `time`, or add `restart=True`.
    """

    #: Set by the command line, for as long as it runs.
    names_flags: ClassVar[bool] = False

    def __str__(self) -> str:
        message = super().__str__()
        return message if self.names_flags else as_keywords(message)


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back notes and warnings, for work that the user didn't ask to hear of."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "no such thing": the nearest known name, or a list of them."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f'Did you mean "{close[0]}"?'
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."


def require_choice(what: str, value: str, choices: Iterable[str]) -> None:
    known = list(choices)
    if value not in known:
        raise InputError(f'No {what} "{value}". {suggest(str(value), known)}')


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs the "{extra}" extra. In a clone of Eddyline, run: pip install ".[{extra}]"'
        ) from error
