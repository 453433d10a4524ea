"""Replacing results that a reader may have open.

Windows won't replace an open file, and a run mustn't stop because someone is looking at it. So the
newer content waits in a hidden file beside it, and takes its place once it is free.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eddyline.base.errors import log
from eddyline.base.files import FileInUse, discard, drafting, put_in_place

_WAITING_PREFIX = ".eddyline-next."


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write to, whose content is then `path`'s, now or later."""
    with drafting(path) as draft:
        yield draft
        publish(draft, path)


def publish(draft: Path, path: Path) -> None:
    successor = _successor(path)
    if successor.exists():
        put_in_place(draft, successor)
        _promote(successor)
        return
    try:
        put_in_place(draft, path)
    except FileInUse:
        put_in_place(draft, successor)
        log.warning(
            f"Another program has {path} open, so it is out of date. Once it is closed, this "
            "command or the next one updates it."
        )


def newest(path: Path) -> Path:
    """The file that holds what was last published as `path`."""
    successor = _successor(path)
    return successor if successor.exists() else path


def withdraw(path: Path) -> bool:
    """Delete what was published as `path`. Returns whether it is gone."""
    discard(_successor(path))
    return discard(path)


def catch_up(folder: Path) -> None:
    """Update the files in `folder` that readers have let go of."""
    for successor in folder.glob(f"{_WAITING_PREFIX}*"):
        _promote(successor)


def _successor(path: Path) -> Path:
    return path.with_name(_WAITING_PREFIX + path.name)


def _promote(successor: Path) -> None:
    path = successor.with_name(successor.name.removeprefix(_WAITING_PREFIX))
    with suppress(FileInUse):
        put_in_place(successor, path, wait=False)
