"""What a format must offer to be read, and the limits that hold for all formats."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.base.units import counted

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 16 << 20
MAX_NESTING = 32

#: A batch holds at most this many rows, and roughly at most this many bytes.
BATCH_ROWS = 1 << 16
BATCH_BYTES = 8 << 20

_SET_ASIDE_BYTES = 1 << 16

#: Whether the column of this name is asked for.
Wanted = Callable[[str], bool]


class EmptyInput(InputError):
    """Nothing to read. Among several files that is only worth a warning."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is empty. Check the export or the command that made it.")


class Skips:
    """The rows left out of one pass: how many, and where the first few are.

    A live stream's rows can't be looked up later, so each is also `set_aside`, with its text. That
    is `withheld` under redaction, since nobody can tell which part of a broken row is which.
    """

    def __init__(
        self, set_aside: deque[dict[str, str]] | None = None, *, withheld: bool = False
    ) -> None:
        self.count, self.set_aside, self.withheld = 0, set_aside, withheld
        self._places: list[str] = []

    def add(self, place: str | Callable[[], str], count: int = 1, text: bytes = b"") -> None:
        """Count rows. `place` says where and why; a function is called only if it will be shown."""
        self.count += count
        if len(self._places) >= 3 and self.set_aside is None:
            return
        reason = place if isinstance(place, str) else place()
        self._places = [*self._places, reason][:3]
        if self.set_aside is not None:
            message = text[:_SET_ASIDE_BYTES].decode(errors="backslashreplace")
            self.set_aside.append({"reason": reason, "message": "" if self.withheld else message})

    def __str__(self) -> str:
        more = "; and more" if self.count > len(self._places) else ""
        return f"Skipped {counted(self.count, 'row')}: {'; '.join(self._places)}{more}."


class Input(ABC):
    """One file, pipe or frame. A new format is a subclass, and a line in `files.open_file`."""

    name: str
    columns: list[str]
    #: Whether `tables` may be called again.
    repeatable = True
    #: Whether strings may spell numbers, as in a CSV file.
    textual = False
    #: The decimal mark that the input as a whole is seen to use.
    decimal_mark: str | None = None
    #: How much of the current pass is done, where that is known.
    share: float | None = None

    @abstractmethod
    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        """The rows in input order, in any Arrow types. Unwanted columns may be left out."""


def lone(source: Any) -> Any:
    """The item of a list of one, as the command line gives a single source; or else the source."""
    return source[0] if isinstance(source, list | tuple) and len(source) == 1 else source


def rows_a_batch(sample: pa.Table | pa.RecordBatch) -> int:
    """How many rows like these make a batch."""
    row_bytes = max(sample.nbytes // max(len(sample), 1), 8 * sample.num_columns, 1)
    return max(1, min(BATCH_ROWS, BATCH_BYTES // row_bytes))


def check_width(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Give wide sparse data as libsvm, or as a list of tokens in one column."
        )


def too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested more than {MAX_NESTING} levels deep. Flatten it first.")


def excerpt(value: object) -> str:
    """A user's value in quotes, cut short and with control characters made visible."""
    text = str(value)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:40])
    return f'"{shown}..."' if len(text) > 40 else f'"{shown}"'
