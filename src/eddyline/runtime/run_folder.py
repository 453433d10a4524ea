"""The folder that a run works in: who may write there, and how a bad command is undone."""

import errno
import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from eddyline.base.errors import InputError
from eddyline.base.files import PathLike, replacing
from eddyline.base.summary import load
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.sinks.prediction_files import files_from
from eddyline.sources.files import RUN_LOCK

REPORT, MODEL, REPLACED = "report.html", "model.eddy", "replaced-model.eddy"
INCIDENTS, WINDOWS, OPTIONS = "incidents.jsonl", "windows.parquet", "options.json"
PREDICTIONS, CHECKPOINT, WAITING = "predictions", "checkpoint.eddy", "waiting"
SET_ASIDE, SET_ASIDE_BEFORE = "set-aside.jsonl", "set-aside.1.jsonl"
# In the order of their removal: the checkpoint needs the rest, and the options mark them as ours.
_ALL = (
    *(CHECKPOINT, REPORT, MODEL, REPLACED, INCIDENTS, WINDOWS),
    *(SET_ASIDE, SET_ASIDE_BEFORE, PREDICTIONS, WAITING, OPTIONS),
)
_UNDO = ".eddyline-undo"
_SET_ASIDE_BYTES = 16 << 20


class RunFolder:
    """Each file is replaced whole, so a reader, a kill or a full disk never meets half of one."""

    def __init__(self, path: Path) -> None:
        self.path, self._undo = path, path / _UNDO
        #: The next row of the checkpoint that this command went on from, if there was one.
        self._resumed_at: int | None = None
        self.saved = self._undoable = False

    def owns(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(self.path.resolve() / name) for name in _ALL)

    def checkpoint(self) -> Checkpoint | None:
        path = self.path / CHECKPOINT
        if not path.exists():
            return None
        try:
            found = load(path)
        except InputError as error:
            raise InputError(f"{error} Or add --restart, to start the folder afresh.") from error
        return found if isinstance(found, Checkpoint) else None

    def begin(self, resumed: Checkpoint | None, options: dict[str, Any]) -> None:
        """Keep aside what this command may overwrite, and clear the folder unless it resumes."""
        self._resumed_at = resumed.next_row if resumed else None
        (self._undo / PREDICTIONS if resumed else self._undo).mkdir(parents=True)
        if resumed:
            last = files_from(self.path / PREDICTIONS, resumed.next_row)[:1]
            for path in (self.path / CHECKPOINT, *last):
                shutil.copy2(path, self._undo / path.relative_to(self.path))
        else:
            _move(_ALL, self.path, self._undo)
        self._undoable = True
        if not resumed:
            self.write_options(options)

    def undo(self) -> None:
        if not self._undoable:
            return
        if self._resumed_at is None:
            self._remove(_ALL)
            _move(_ALL[::-1], self._undo, self.path)
        else:
            _move([CHECKPOINT], self._undo, self.path)
            for path in files_from(self.path / PREDICTIONS, self._resumed_at):
                path.unlink()
            for path in files_from(self._undo / PREDICTIONS, 0):
                path.replace(self.path / PREDICTIONS / path.name)
        self.keep()

    def keep(self) -> None:
        """What has been written is to stay."""
        self._undoable = False
        self._remove([_UNDO])

    def abandon(self) -> None:
        """The run is worth nothing, so its checkpoint mustn't stand in the way of another."""
        if self._resumed_at is not None or not self._undoable:
            self.keep()
            self._remove([CHECKPOINT])

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.save(self.path / CHECKPOINT)
        self.saved = True

    def write_models(self, loop: Loop) -> None:
        model = loop.course.model
        model.save(self.path / MODEL)
        if loop.retraining and loop.retraining.replaced:
            replaced = replace(model.pipeline, learner=loop.retraining.replaced)
            model.with_pipeline(replaced).save(self.path / REPLACED)
        else:
            self._remove([REPLACED])

    def write_windows(self, record: Record) -> None:
        with replacing(self.path / WINDOWS) as draft:
            pq.write_table(record.dated_windows(), draft)

    def write_options(self, options: dict[str, Any]) -> None:
        self.write(OPTIONS, json.dumps(options, indent=2, default=str) + "\n")

    def write_incidents(self, incidents: list[dict[str, Any]]) -> None:
        self.write(INCIDENTS, "".join(f"{json.dumps(i, allow_nan=False)}\n" for i in incidents))

    def read_incidents(self) -> list[dict[str, Any]]:
        path = self.path / INCIDENTS
        return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []

    def write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as draft:
            draft.write_text(text, "utf-8")

    def set_aside(self, messages: Iterable[dict[str, Any]]) -> None:
        path = self.path / SET_ASIDE
        if path.exists() and path.stat().st_size > _SET_ASIDE_BYTES:
            path.replace(self.path / SET_ASIDE_BEFORE)
        with path.open("a", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(message)}\n" for message in messages)

    def tidy(self) -> None:
        """Remove what a killed process was in the middle of."""
        self.keep()
        patterns = [f".{'[0-9a-f]' * 8}.{name}" for name in _ALL]
        for pattern in (*patterns, f"{PREDICTIONS}/.*.parquet", f"{WAITING}/.*.arrow"):
            for draft in self.path.glob(pattern):
                draft.unlink()

    def _remove(self, names: Iterable[str]) -> None:
        for path in (self.path / name for name in names):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)


@contextmanager
def occupying(out: PathLike) -> Iterator[RunFolder]:
    """The folder, for this process alone. Bad input leaves it as it was found."""
    folder = RunFolder(Path(out))
    path, made = folder.path, not folder.path.exists()
    if not (path / OPTIONS).exists() and not (path / RUN_LOCK).exists():
        for name in (name for name in _ALL if (path / name).exists()):
            raise InputError(f"{path / name} isn't from an earlier run. Choose another --out.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        with _lock(path):
            try:
                folder.tidy()
                yield folder
            except BaseException as error:
                if not folder.saved or (isinstance(error, InputError) and not _disk_full(error)):
                    folder.undo()
                raise
            finally:
                folder.keep()
                if not (path / OPTIONS).exists():
                    (path / RUN_LOCK).unlink()
                    if made and not any(path.iterdir()):
                        path.rmdir()
    except OSError as error:
        raise InputError(f"Can't write in the folder {out}: {error.strerror or error}.") from error


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """SQLite's file lock works on every system, and is let go however the process ends."""
    with ExitStack() as held:
        try:
            lock = held.enter_context(closing(sqlite3.connect(folder / RUN_LOCK, timeout=0.2)))
            lock.execute("pragma journal_mode = off")
            lock.execute("begin exclusive")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise OSError(str(error)) from error
            raise InputError(
                f"Another process is using the folder {folder}. Stop it, or choose another --out."
            ) from error
        yield


def _move(names: Iterable[str], origin: Path, destination: Path) -> None:
    for name in names:
        if (origin / name).exists():
            (origin / name).replace(destination / name)


def _disk_full(error: BaseException) -> bool:
    return getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
