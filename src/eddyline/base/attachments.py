"""What can only be pickled, such as a user's own estimator, is saved beside the `.eddy` file.

That file holds only each pickle's digest, and opens without running code. The pickles go in a zip
file named after it, and are read only on the user's say.
"""

import hashlib
import os
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from eddyline.base.errors import InputError
from eddyline.base.files import PathLike, marked, replacing

SUFFIX = ".estimators"
#: Set to 1, it says for every command what `trust=True` says for one `load`.
TRUST_VARIABLE = "EDDYLINE_TRUST_ESTIMATORS"

_FILE = marked("a file of estimators that Eddyline saved", rb"PK.{28}eddyline-[0-9a-f]{64}")
_collected: ContextVar[dict[str, bytes] | None] = ContextVar("collected", default=None)
_trusted: ContextVar[Path | None] = ContextVar("trusted", default=None)


@contextmanager
def saving_beside(path: PathLike) -> Iterator[None]:
    """Whatever is attached within the block is then written beside `path`.

    The pickles of the last save stay too, in case the file at `path` is never replaced.
    """
    pickles: dict[str, bytes] = {}
    token = _collected.set(pickles)
    try:
        yield
    finally:
        _collected.reset(token)
    if pickles:
        beside = f"{path}{SUFFIX}"
        with replacing(beside, _FILE) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.comment = " ".join(pickles).encode()
            for name, data in (_last_saved(beside) | pickles).items():
                archive.writestr(zipfile.ZipInfo(name), data)


@contextmanager
def reading_beside(path: PathLike, *, trust: bool) -> Iterator[None]:
    """Within the block, `attached` reads what is beside `path`, if the user trusts that."""
    trusted = trust or os.environ.get(TRUST_VARIABLE) == "1"
    token = _trusted.set(Path(f"{path}{SUFFIX}") if trusted else None)
    try:
        yield
    finally:
        _trusted.reset(token)


def attach(value: Any) -> str:
    """The name to save in place of `value`. It is empty if no file is being saved."""
    if (pickles := _collected.get()) is None:
        return ""
    try:
        data = pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"Can't save the estimator, since it can't be pickled: {error}."
        ) from error
    pickles[_name_of(data)] = data
    return _name_of(data)


def attached(name: str) -> Any:
    """The value that was attached by this name, or None if it isn't trusted or isn't there."""
    if not name or (path := _trusted.get()) is None:
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            data = archive.read(name)
    except (OSError, KeyError, zipfile.BadZipFile):
        return None
    try:
        return pickle.loads(data) if _name_of(data) == name else None
    except (ImportError, AttributeError) as error:
        raise InputError(f"Can't load the estimator in {path}: {error}.") from error


def _name_of(data: bytes) -> str:
    return f"eddyline-{hashlib.sha256(data).hexdigest()}"


def _last_saved(path: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.comment.decode().split()}
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return {}
