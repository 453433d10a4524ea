"""What a run or a service keeps in its folder, and how each file is known to be its own.

A file is ours if the command that last used the folder writes one of that name, and it holds what
that command would have put there. One that was cut short still counts, so that `--restart` can
clear it.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from eddyline.base.attachments import SUFFIX
from eddyline.base.errors import InputError
from eddyline.base.files import REPORT_FILE, SUMMARY_FILE, head_of, marked

CHECKPOINT = "checkpoint.eddy"
DECISIONS = "decisions.jsonl"
INCIDENTS = "incidents.jsonl"
JOURNAL = "journal.sqlite"
MODEL = "model.eddy"
OPTIONS = "options.json"
OUTBOX = "outbox.json"
PREDICTIONS = "predictions"
REPLACED = "replaced-model.eddy"
REPORT = "report.html"
SET_ASIDE = "set-aside.jsonl"
SET_ASIDE_BEFORE = "set-aside.1.jsonl"
VERSIONS = "versions"
VERSION_INDEX = "versions/index.json"
WAITING = "waiting"
WINDOWS = "windows.parquet"

SUBFOLDERS = (PREDICTIONS, WAITING, VERSIONS)
_COMMANDS = ("run", "monitor", "serve")
_NUMBERED = "[0-9]" * 8
_CHECKPOINT_MARK = rb"\"state\":{\"is\":\"checkpoint\""


class _Entry(NamedTuple):
    pattern: str
    recognises: Callable[[Path], bool]
    #: The commands that write it.
    commands: tuple[str, ...] = _COMMANDS


def _begins(*marks: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        head = head_of(path)
        return any(head.startswith(mark) or mark.startswith(head) for mark in marks)

    return recognises


def _has_columns(*names: str) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        try:
            with path.open("rb") as file:
                return set(names) <= set(pq.read_schema(file).names)
        except (pa.ArrowException, OSError):
            return _begins(b"PAR1")(path)

    return recognises


def _may_be_checkpoint(path: Path) -> bool:
    """However damaged it is. Only a summary of another kind is surely someone's own."""
    head = head_of(path)
    return _CHECKPOINT_MARK in head or rb"\"state\":{\"is\":\"" not in head


_LEARNING = ("run", "serve")
_VERSION = f"{VERSIONS}/{_NUMBERED}.eddy"
_ESTIMATORS = marked("estimators", rb"PK.{28}eddyline-")
#: In the order of their removal: the checkpoint needs the rest, and the options mark them as ours.
_ENTRIES = (
    _Entry(CHECKPOINT, _may_be_checkpoint),
    _Entry(REPORT, REPORT_FILE.recognises),
    _Entry(MODEL, SUMMARY_FILE.recognises, _LEARNING),
    _Entry(REPLACED, SUMMARY_FILE.recognises, _LEARNING),
    _Entry(INCIDENTS, _begins(b'{"number": ')),
    _Entry(DECISIONS, _begins(b'{"action": ')),
    _Entry(WINDOWS, _has_columns("start", "end", "rows", "state")),
    _Entry(SET_ASIDE, _begins(b'{"reason": ')),
    _Entry(SET_ASIDE_BEFORE, _begins(b'{"reason": ')),
    _Entry(f"{PREDICTIONS}/{_NUMBERED}.parquet", _has_columns("row", "prediction"), _LEARNING),
    _Entry(f"{WAITING}/{'[0-9a-f]' * 16}.arrow", _begins(b"ARROW1", b"\xff\xff\xff\xff")),
    _Entry(_VERSION, SUMMARY_FILE.recognises, _LEARNING),
    *(
        _Entry(name + SUFFIX, _ESTIMATORS.recognises, _LEARNING)
        for name in (CHECKPOINT, MODEL, REPLACED, _VERSION)
    ),
    _Entry(VERSION_INDEX, _begins(b'{"versions": '), _LEARNING),
    _Entry(OPTIONS, _begins(b'{\n  "command": "', b'{\r\n  "command": "')),
)
#: Alerts outlive the run that raised them, so this one is never cleared.
_OUTBOX = _Entry(OUTBOX, _begins(b'{"sender": '))
PATTERNS = tuple(entry.pattern for entry in (*_ENTRIES, _OUTBOX))


def recorded_options(folder: Path) -> dict[str, Any] | None:
    """What `options.json` holds, if it is ours."""
    with suppress(OSError, ValueError, RecursionError):
        found = json.loads((folder / OPTIONS).read_bytes())
        if isinstance(found, dict) and {"command", "version", "source", "options"} <= set(found):
            return found if found["command"] in _COMMANDS else None
    return None


def last_command(folder: Path) -> str | None:
    """The command whose folder this is: run, monitor or serve."""
    if options := recorded_options(folder):
        return options["command"]
    if _is_journal(folder / JOURNAL):
        return "serve"
    if (folder / CHECKPOINT).is_file() and _CHECKPOINT_MARK in (
        head := head_of(folder / CHECKPOINT)
    ):
        return "monitor" if rb"[\"command\",\"monitor\"]" in head else "run"
    return None


def own_files(folder: Path, command: str | None) -> list[Path]:
    """The files that `command` left in `folder`, in the order in which to remove them."""
    return [path for entry, path in _found(folder, _ENTRIES) if _wrote(command, entry, path)]


def require_room(folder: Path, command: str, earlier: str | None) -> None:
    """Refuse if `command` would write over a file that the `earlier` command didn't leave."""
    if earlier and (earlier == "serve") != (command == "serve"):
        what = "a service's state" if earlier == "serve" else "a run"
        raise InputError(f"{folder} holds {what}. Choose another --out.")
    for entry, path in _found(folder, (*_ENTRIES, _OUTBOX)):
        writer = command if entry is _OUTBOX else earlier  # it may be all that is left of a run
        if command in entry.commands and not _wrote(writer, entry, path):
            raise _in_the_way(path)


def require_unused(folder: Path) -> None:
    """Refuse a folder that isn't ours and has any of our names in it."""
    for name in (*(entry.pattern for entry in _ENTRIES), PREDICTIONS, WAITING, JOURNAL):
        path = folder / name
        if path.is_symlink() or (any(path.iterdir()) if path.is_dir() else path.exists()):
            raise _in_the_way(path)


def _found(folder: Path, entries: tuple[_Entry, ...]) -> Iterator[tuple[_Entry, Path]]:
    return ((entry, path) for entry in entries for path in sorted(folder.glob(entry.pattern)))


def _wrote(command: str | None, entry: _Entry, path: Path) -> bool:
    if command not in entry.commands or not path.is_file():
        return False
    return not path.stat().st_size or entry.recognises(path)


def _is_journal(path: Path) -> bool:
    """A service of format version 1 wrote no options, and is known by its journal's tables."""
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as journal:
            journal.execute("pragma locking_mode = exclusive")  # or it makes files of its own
            tables = {name for (name,) in journal.execute("select name from sqlite_master")}
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"Another process is using {path}. Stop it first.") from error
        return False
    return {"events", "counts", "checkpoint"} <= tables


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} isn't from an earlier run. Move it, or choose another --out.")
