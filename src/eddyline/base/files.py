"""Writing files so that a failure never leaves half of one."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eddyline.base.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Can't write {target}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def require_not_input(out: PathLike | None, inputs: Iterable[Path]) -> None:
    if out is not None and Path(out).exists() and any(map(Path(out).samefile, inputs)):
        raise InputError(f"{out} is one of the inputs. Give --out another name.")
