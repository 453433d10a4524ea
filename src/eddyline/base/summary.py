"""The protocol that sketches, profiles, models and checkpoints share."""

import copy
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

from eddyline.base.attachments import reading_beside, saving_beside
from eddyline.base.errors import InputError
from eddyline.base.files import SUMMARY_FILE, PathLike, replacing
from eddyline.base.format.file import damaged, decode, encode
from eddyline.base.format.state import flatten, rebuild
from eddyline.base.format.trees import Arrays
from eddyline.base.notebook import facts_html
from eddyline.base.units import format_bytes


class Summary(ABC):
    """Bounded state that takes batches, saves and loads, and merges with another of its kind.

    A subclass names its `kind`, is listed in `eddyline.base.format.kinds`, and annotates in its
    body the attributes to save (see `eddyline.base.format.state`). `docs/architecture.md` has the
    laws it obeys.
    """

    kind: ClassVar[str]

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The size of all that the summary needs in order to go on."""

    def merge(self, other: Self) -> None:
        """Take in what `other` has seen. A mismatch raises `InputError` and changes nothing."""
        raise InputError(f"A summary of kind {self.kind} depends on row order, so it can't merge.")

    def describe(self, top: int = 10) -> dict[str, Any]:
        """What `show` prints: JSON values, with at most `top` entries in any ranking."""
        return {"kind": self.kind, "bytes": self.nbytes}

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def to_bytes(self) -> bytes:
        return b"".join(self._encoded())

    def write_to(self, path: Path) -> None:
        """Write the bytes in place. `save` is the safe way."""
        with path.open("wb") as file:
            file.writelines(self._encoded())

    def save(self, path: PathLike) -> None:
        with replacing(path, SUMMARY_FILE) as draft, saving_beside(path):
            self.write_to(draft)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {format_bytes(self.nbytes)}>"

    def _repr_html_(self) -> str:
        return facts_html(type(self).__name__, self.describe())

    def _encoded(self) -> list[Any]:
        arrays: Arrays = {}
        return encode(flatten(self, arrays), arrays)

    def _require_same(self, other: "Summary", *parts: str) -> None:
        """Refuse to merge unless `other` is of this kind and agrees on the named attributes."""
        for part in ("kind", *parts):
            ours = getattr(self, part)
            theirs = getattr(other, part)
            if ours != theirs:
                raise InputError(
                    f"Can't merge: they differ in {part.strip('_').replace('_', ' ')} "
                    f"({ours} and {theirs}). Make both with the same settings."
                )


def require_sound(condition: object) -> None:
    """For `_restore`: refuse a loaded state that would send a kernel out of bounds."""
    if not condition:
        raise ValueError("the saved parts don't fit together")


def from_bytes(data: bytes, name: str = "The data") -> Any:
    tree, arrays = decode(data, name)
    try:
        return rebuild(Summary, tree, arrays)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise damaged(name) from error


def load(path: PathLike, *, trust: bool = False) -> Any:
    """The summary, of whatever kind, that was saved at `path`.

    Parameters
    ----------
    path
        An `.eddy` file from this release or an earlier one.
    trust
        Also load a scikit-learn or River estimator that was pickled beside it. That runs whatever
        code the pickle names, so trust only files that you wrote.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from eddyline.sketches import KLL
    >>> with TemporaryDirectory() as folder:
    ...     KLL().save(f"{folder}/prices.eddy")
    ...     load(f"{folder}/prices.eddy").kind
    'kll'
    """
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    with reading_beside(path, trust=trust):
        return from_bytes(data, str(path))
