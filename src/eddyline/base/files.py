"""Writing files so that a failure never leaves half of one, and nobody else's file is lost."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from eddyline.base.errors import InputError

PathLike = str | os.PathLike[str]

#: Marks a folder that a run or a service works in.
RUN_LOCK = ".eddyline-lock"
#: What such a folder holds that could be taken for data.
_RESULT = re.compile(
    r"(incidents|decisions|set-aside(\.1)?)\.jsonl|(options|outbox|versions/index)\.json"
    r"|(windows|predictions/\d{8})\.parquet|report\.html|waiting/[0-9a-f]{16}\.arrow"
    r"|(checkpoint|model|replaced-model|versions/\d{8})\.eddy(\.estimators)?"
    r"|journal\.sqlite(-wal|-shm)?|predictions|versions|waiting"
)
#: The glob that a draft's name begins with. The name of its target follows.
DRAFT_PREFIX = f".{'[0-9a-f]' * 8}."
#: Windows won't replace a file while any program has it open. Most readers are soon done.
_PAUSES_FOR_READERS = (0.01, 0.05, 0.2, 0.75)
#: Every kind of file that is known by its start shows what it is within this many bytes.
_HEAD_BYTES = 4096


class FileInUse(InputError):
    """Another program has the file open, on a system where that keeps it from being replaced."""


class FileKind(NamedTuple):
    """A kind of file that Eddyline writes, and how to tell one by what it holds."""

    #: As in "b.csv isn't a model or summary that Eddyline saved".
    description: str
    recognises: Callable[[Path], bool]


def marked(description: str, mark: bytes) -> FileKind:
    """The kind of file whose start matches the regular expression `mark`."""
    pattern = re.compile(mark, re.DOTALL)
    return FileKind(description, lambda path: pattern.match(head_of(path)) is not None)


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


SUMMARY_FILE = marked(
    "a model or summary that Eddyline saved", rb'.{8}\{"__metadata__":\{"eddyline"'
)
REPORT_FILE = marked(
    "a report that Eddyline wrote",
    rb'<!doctype html>.*( \xc2\xb7 Eddyline</title>|<meta name="generator" content="Eddyline)',
)
HEADER_FILE = marked("a C header that Eddyline wrote", rb"/\* [^\n]* written by Eddyline ")


def require_replaceable(out: PathLike | None, kind: FileKind, inputs: Iterable[Path] = ()) -> None:
    """Refuse to write `out` over anything but an empty file, or an earlier one of its `kind`.

    A command calls this before its work, so that a refusal comes at once.
    """
    if out is None:
        return
    path = Path(out)
    with explaining_failure(path):
        if not path.exists():
            return
        if not path.is_file():
            what = "a folder" if path.is_dir() else "a device or a pipe"
            raise InputError(f"{out} is {what}. Give the name of a file to write.")
        if any(given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"{out} is one of the inputs. Give --out another name.")
        if path.stat().st_size and not kind.recognises(path):
            raise InputError(
                f"{out} exists, and isn't {kind.description}. Give another name, or remove it."
            )


@contextmanager
def replacing(path: PathLike, kind: FileKind | None = None) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if the block succeeds.

    Give the `kind` wherever a user chose the name. Only a file of that kind is then replaced.
    """
    if kind:
        require_replaceable(path, kind)
    with drafting(path) as draft:
        yield draft
        put_in_place(draft, Path(path))


@contextmanager
def drafting(path: PathLike) -> Iterator[Path]:
    """A temporary path beside `path`. Whatever is still there when the block ends is removed."""
    with explaining_failure(Path(path)):
        target = Path(os.path.realpath(path))
        if target.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
        try:
            yield draft
        finally:
            discard(draft)


def put_in_place(draft: Path, path: Path, *, wait: bool = True) -> None:
    """Make `draft` durable, and rename it. A link stays a link, and a file keeps its mode."""
    target = Path(os.path.realpath(path))
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(OSError):  # there is no earlier file, or the file system has no modes
        shutil.copymode(target, draft)
    move(draft, target, wait=wait)


def move(origin: Path, target: Path, *, wait: bool = True) -> None:
    """Rename a file, and `wait` a second for any program that holds either name."""
    for pause in (0, *(_PAUSES_FOR_READERS if wait else ())):
        time.sleep(pause)
        with suppress(PermissionError):
            origin.replace(target)
            return
    raise FileInUse(f"Can't replace {target}. If another program has it open, close it there.")


def discard(path: Path) -> bool:
    """Delete a file of ours, unless another program holds it. Returns whether it is gone."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        return False
    return True


@contextmanager
def explaining_failure(path: PathLike) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into one line that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Can't write {path}: {cause}.") from error


def is_result(path: Path, folder: Path) -> bool:
    """Whether `path` is among the results of a run or service in `folder`, and so isn't data."""
    return (
        path.is_relative_to(folder)
        and _RESULT.fullmatch(path.relative_to(folder).as_posix()) is not None
        and (folder / RUN_LOCK).exists()
    )
