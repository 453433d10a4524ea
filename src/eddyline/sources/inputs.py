"""What a format must offer to be read, and the limits that hold for all formats."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.base.units import counted

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 16 << 20
MAX_NESTING = 32

#: Where a source gives every row, the column that is true for those that couldn't be read.
UNREADABLE = "\0unreadable"

#: How much of a bad row is set aside, and how much of a value is quoted in a message.
_SET_ASIDE_BYTES = 64 << 10
_EXCERPT_CHARACTERS = 40
#: A warning gives the places of this many skipped rows.
_PLACES_SHOWN = 3

#: Whether the column of this name is asked for.
Wanted = Callable[[str], bool]


class EmptyInput(InputError):
    """Nothing to read. Among several files that is only worth a warning."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is empty. Check the export or the command that made it.")


class NoRows(InputError):
    """A source that has columns, but no row that can be read."""


@dataclass
class Skips:
    """The rows of one pass that can't be read: how many, and where the first few are."""

    #: A live stream's rows can't be looked up later, so each is put here with its reason and text.
    set_aside: deque[dict[str, str]] | None = None
    #: Whether to leave the text out. Nobody can tell which part of a broken row is a column that
    #: is redacted or not in use.
    withheld: bool = False
    #: Whether each keeps its place among the others, as a row of nulls.
    every_row: bool = False
    count: int = 0
    _places: list[str] = field(default_factory=list)

    @property
    def only_counts(self) -> bool:
        """Whether it has no use for the place or the text of any further row."""
        return len(self._places) >= _PLACES_SHOWN and self.set_aside is None

    def add(self, place: str | Callable[[], str], count: int = 1, text: bytes = b"") -> None:
        """Count rows. `place` says where and why; a function is called only if it will be shown."""
        self.count += count
        if self.only_counts:
            return
        reason = place if isinstance(place, str) else place()
        self._places = [*self._places, reason][:_PLACES_SHOWN]
        if self.set_aside is not None:
            message = text[:_SET_ASIDE_BYTES].decode(errors="backslashreplace")
            self.set_aside.append({"reason": reason, "message": "" if self.withheld else message})

    def in_place(self, table: pa.Table, unreadable: NDArray[np.bool_]) -> pa.Table:
        """The rows that were read, and if `every_row`, a row of nulls for each of the others.

        `unreadable` has an entry for each row of the input, and `table` has the rest in order.
        """
        if not self.every_row or not unreadable.any():
            return table
        if not table.num_columns:
            return pa.table({UNREADABLE: unreadable})
        rows = pa.array(np.cumsum(~unreadable) - 1, mask=unreadable)
        return table.take(rows).append_column(UNREADABLE, pa.array(unreadable))

    def __str__(self) -> str:
        done = "Couldn't read" if self.every_row else "Skipped"
        more = "; and more" if self.count > len(self._places) else ""
        return f"{done} {counted(self.count, 'row')}: {'; '.join(self._places)}{more}."


class Input(ABC):
    """One file, pipe or frame. A new format is a subclass, and a line in `formats.choice`."""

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

    def pieces(self, wanted: Wanted, skips: Skips) -> Iterator[Any]:
        """The first half of `tables`, which must be done in order. Workers can do the second."""
        return self.tables(wanted, skips)

    def tables_of(self, piece: Any, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        """The second half: the rows of one piece."""
        yield piece


def lone(source: Any) -> Any:
    """The item of a list of one, as the command line gives a single source; or else the source."""
    return source[0] if isinstance(source, list | tuple) and len(source) == 1 else source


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
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_EXCERPT_CHARACTERS])
    return f'"{shown}..."' if len(text) > _EXCERPT_CHARACTERS else f'"{shown}"'
