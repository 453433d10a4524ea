"""The folder that a run or a service works in: who may write there, and how a command is undone."""

import errno
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import filelock
import pyarrow as pa

from eddyline.base.attachments import SUFFIX, saving_beside
from eddyline.base.errors import InputError
from eddyline.base.files import (
    DRAFT_PREFIX,
    RUN_LOCK,
    FileInUse,
    PathLike,
    discard,
    explaining_failure,
    is_result,
    move,
)
from eddyline.base.summary import Summary, load
from eddyline.models.versions import Versions
from eddyline.runtime import ownership
from eddyline.runtime.ownership import (
    CHECKPOINT,
    INCIDENTS,
    OPTIONS,
    PREDICTIONS,
    SET_ASIDE,
    SET_ASIDE_BEFORE,
    SUBFOLDERS,
    VERSION_INDEX,
)
from eddyline.runtime.ownership import REPORT as REPORT
from eddyline.runtime.sinks.prediction_files import files_from
from eddyline.runtime.sinks.publishing import catch_up, newest, publish, publishing, withdraw
from eddyline.runtime.sinks.version_index import version_facts

if TYPE_CHECKING:
    from eddyline.runtime.checkpoint import Checkpoint

#: Holds what a command has put aside, until it is known that the command stands.
_UNDO = ".eddyline-undo"
#: Is there until a run's first checkpoint, to tell such a run from one whose checkpoint was lost.
_UNSAVED = ".eddyline-unsaved"
_SET_ASIDE_BYTES = 16 << 20
#: Long enough for `incidents` or `versions` to finish a look at an idle folder.
_LOCK_SECONDS = 0.2


class FolderInUse(InputError):
    """Another process holds the folder's lock."""


class RunFolder:
    """Each file is replaced whole, so a reader, a kill or a full disk never meets half of one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved = False
        #: False for the scratch folder of a command that was given no `--out`.
        self.lasting = True
        self.began_afresh = False
        #: The command whose files are here, if any are.
        self.command = ownership.last_command(path)
        self._undo = path / _UNDO
        self._undoable = False
        self._claimed = False
        #: What was here when this command began: its command, files, and the checkpoint's next row.
        self._earlier_command = self.command
        self._earlier_files: set[Path] = set()
        self._resumed_at: int | None = None

    def owns(self, path: Path) -> bool:
        """Whether a run would write to `path`."""
        return is_result(path.resolve(), self.path.resolve())

    def checkpoint(self) -> "Checkpoint | None":
        """The run to go on with. Refuses one that is damaged, or whose checkpoint is gone."""
        path = newest(self.path / CHECKPOINT)
        if not path.exists():
            self._require_no_lost_run()
            return None
        self._claim(self.command or "run")
        try:
            found = load(path)
        except InputError as error:
            raise InputError(f"{error} Or add --restart, to start the folder afresh.") from error
        self.read_incidents()
        return found

    def begin(self, resumed: "Checkpoint | None", options: dict[str, Any]) -> None:
        """Keep aside what this command may overwrite, and clear the folder unless it resumes."""
        ownership.require_room(self.path, options["command"], self.command)
        found = ownership.own_files(self.path, self.command)
        self._earlier_command = self.command
        self._earlier_files = set(found)
        self._resumed_at = resumed.next_row if resumed else None
        self._undo.mkdir()
        if resumed:
            last = files_from(self.path / PREDICTIONS, resumed.next_row)[:1]
            saved = (self.path / CHECKPOINT, self.path / (CHECKPOINT + SUFFIX))
            for path in filter(Path.exists, (*saved, *last)):
                shutil.copy2(newest(path), self._aside(path))
        else:
            self._clear([*filter(Path.exists, [self.path / _UNSAVED]), *found])
        self._undoable = self._claimed = True
        self.began_afresh = not resumed
        self.command = options["command"]
        if not resumed:
            (self.path / _UNSAVED).touch()
            self.write_options(options)

    def undo(self) -> None:
        """Put the folder back as `begin` found it."""
        if not self._undoable:
            return
        for path in ownership.own_files(self.path, self.command):
            if self._resumed_at is None or self._is_new(path, self._resumed_at):
                withdraw(path)
        discard(self.path / _UNSAVED)
        self._put_back()
        self.command = self._earlier_command
        self.keep()

    def keep(self) -> None:
        """What has been written is to stay."""
        self._undoable = False
        shutil.rmtree(self._undo, ignore_errors=True)

    def abandon(self) -> None:
        """The run is worth nothing, so its checkpoint mustn't stand in the way of another."""
        if self._resumed_at is not None or not self._undoable:
            self.keep()
            (self.path / _UNSAVED).touch()
            self.remove(CHECKPOINT)

    def save(self, checkpoint: "Checkpoint") -> None:
        self.write_summary(CHECKPOINT, checkpoint)
        discard(self.path / _UNSAVED)
        self.saved = True

    def writing(self, name: str) -> AbstractContextManager[Path]:
        """A temporary path to write to, which then becomes the file `name`."""
        return publishing(self.path / name)

    def write(self, name: str, text: str) -> None:
        with self.writing(name) as draft:
            draft.write_bytes(text.encode())

    def write_summary(self, name: str, summary: Summary) -> None:
        with self.writing(name) as draft, saving_beside(self.path / name):
            summary.write_to(draft)

    def remove(self, name: str) -> None:
        """Delete a summary, with any estimators beside it."""
        withdraw(self.path / name)
        withdraw(self.path / (name + SUFFIX))

    def write_options(self, options: dict[str, Any]) -> None:
        """Record the command, which makes the folder its own."""
        self._claim(options["command"])
        self.command = options["command"]
        recorded = {"command": self.command, "version": version("eddyline"), **options}
        self.write(OPTIONS, json.dumps(recorded, indent=2, default=str) + "\n")

    def write_versions(
        self, versions: Versions, windows: pa.Table, when: Callable[[int | None], Any]
    ) -> None:
        """List the versions, scored on `windows`. `when` turns a time into what users see."""
        versions.flush()
        listed = version_facts(versions, windows, when, self.read_versions())
        self.write(VERSION_INDEX, json.dumps({"versions": listed}, allow_nan=False) + "\n")
        versions.sweep()

    def read_versions(self) -> list[dict[str, Any]]:
        found = self.read_lines(VERSION_INDEX, "Delete it, and it is written again.")
        return found[0]["versions"] if found else []

    def write_incidents(self, incidents: list[dict[str, Any]]) -> None:
        self.write(INCIDENTS, "".join(f"{json.dumps(i, allow_nan=False)}\n" for i in incidents))

    def read_incidents(self) -> list[dict[str, Any]]:
        cure = "Delete it: it is then written again, and its alerts are sent again."
        return self.read_lines(INCIDENTS, cure)

    def read_lines(self, name: str, cure: str) -> list[dict[str, Any]]:
        """The JSON objects in a file that has one on each line, or none if there is no file."""
        try:
            found = list(map(json.loads, newest(self.path / name).read_bytes().splitlines()))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(f"Can't read {self.path / name}: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"{self.path / name} is damaged. {cure}") from error
        return found

    def set_aside(self, messages: Iterable[dict[str, Any]]) -> None:
        path = self.path / SET_ASIDE
        with explaining_failure(path):
            if path.exists() and path.stat().st_size > _SET_ASIDE_BYTES:
                with suppress(PermissionError):  # a reader has it open, so it grows a little more
                    path.replace(self.path / SET_ASIDE_BEFORE)
            with path.open("a", encoding="utf-8") as file:
                file.writelines(f"{json.dumps(message)}\n" for message in messages)

    def tidy(self) -> None:
        """Remove what a killed process was in the middle of."""
        self.keep()
        for pattern in map(Path, ownership.PATTERNS):
            for draft in self.path.glob(str(pattern.with_name(DRAFT_PREFIX + pattern.name))):
                discard(draft)
        self.catch_up()

    def catch_up(self) -> None:
        """Update the results that were held open when they were last written."""
        for name in (".", *SUBFOLDERS):
            catch_up(self.path / name)

    def _claim(self, command: str) -> None:
        if not self._claimed:
            ownership.require_room(self.path, command, self.command)
            self._claimed = True

    def _require_no_lost_run(self) -> None:
        """Format version 1 kept no checkpoint file for a service, or for saved profiles."""
        options = ownership.recorded_options(self.path)
        sources = options["source"] if options and self.command == "monitor" else []
        of_profiles = sources and all(str(source).endswith(".eddy") for source in sources)
        if options is None or of_profiles or (self.path / _UNSAVED).exists():
            return
        if set(ownership.own_files(self.path, self.command)) - {self.path / OPTIONS}:
            raise InputError(
                f"{self.path} holds a run's results, but its {CHECKPOINT} is gone. Put that back, "
                "add --restart to start the folder afresh, or choose another --out."
            )

    def _is_new(self, path: Path, next_row: int) -> bool:
        """Whether a resumed command made this file, or rows in it."""
        if path.parent.name == PREDICTIONS:
            return path in files_from(path.parent, next_row)
        return path.parent != self.path and path not in self._earlier_files

    def _aside(self, path: Path) -> Path:
        aside = self._undo / path.relative_to(self.path)
        aside.parent.mkdir(exist_ok=True)
        return aside

    def _clear(self, paths: list[Path]) -> None:
        try:
            for path in paths:
                move(path, self._aside(path))
        except FileInUse as error:
            self._put_back()
            raise InputError(f"Another program has {path} open. Close it there.") from error
        self._remove_empty_subfolders()

    def _put_back(self) -> None:
        for aside in [path for path in self._undo.rglob("*") if path.is_file()]:
            path = self.path / aside.relative_to(self._undo)
            path.parent.mkdir(exist_ok=True)
            publish(aside, path)
        self._remove_empty_subfolders()

    def _remove_empty_subfolders(self) -> None:
        for name in SUBFOLDERS:
            with suppress(OSError):
                (self.path / name).rmdir()


@contextmanager
def occupying(out: PathLike | None) -> Iterator[RunFolder]:
    """The folder, for this process alone. Bad input leaves it as it was found.

    With None, it is a scratch folder, which is deleted afterwards.
    """
    with ExitStack() as held:
        path = Path(
            held.enter_context(TemporaryDirectory(prefix="eddyline-")) if out is None else out
        )
        held.enter_context(_reporting_failure(path))
        if path.is_file():
            raise InputError(f"{out} is a file. Give --out a folder.")
        held.enter_context(_locked(path))
        folder = RunFolder(path)
        folder.lasting = out is not None
        if folder.command is None:
            ownership.require_unused(path)
        try:
            folder.tidy()
            yield folder
        except BaseException as error:
            if not folder.saved or (isinstance(error, InputError) and not _disk_full(error)):
                folder.undo()
            raise
        finally:
            folder.keep()
            folder.catch_up()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system lets go of the lock however the process ends. Leaves no trace if nothing came."""
    made = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / RUN_LOCK, thread_local=False, preserve_lock_file=True)
    try:
        lock.acquire(timeout=_LOCK_SECONDS)
    except filelock.Timeout as error:
        raise FolderInUse(
            f"Another process is using the folder {folder}. Stop it, or choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()  # first, since Windows deletes no file that is open
        if ownership.recorded_options(folder) is None:
            discard(folder / RUN_LOCK)
            if made and not any(folder.iterdir()):
                folder.rmdir()


@contextmanager
def _reporting_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Can't write in the folder {folder}: {cause}.") from error


def _disk_full(error: BaseException) -> bool:
    return getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
