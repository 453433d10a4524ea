"""How a source is read."""

from dataclasses import dataclass
from typing import Literal

from eddyline.base.options.group import Names, Options


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    time: str | None = None
    """The column that holds each event's time. Without it, rows are taken in order."""
    timezone: str = "UTC"
    """Where days begin, and how times without an offset are read."""
    date_order: Literal["auto", "dmy", "mdy"] = "auto"
    """Whether 01/02/2024 is day first or month first."""
    format: Literal["auto", "csv", "parquet", "jsonl", "libsvm", "text", "xlsx"] = "auto"
    """The format, where the name and the content don't tell."""
    encoding: str | None = None
    """The text encoding, if it isn't UTF-8, UTF-16 or cp1252."""
    redact: Names = ()
    """Store and show keyed hashes in place of the values of these columns."""
