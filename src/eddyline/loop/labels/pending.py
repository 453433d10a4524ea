"""Rows that have been predicted and whose labels aren't due yet.

Their number grows with delay × rate, so all but the soonest due are kept on disk.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.base.files import replacing
from eddyline.loop.events import END, Events, Moment, count_before

#: Waiting rows go to disk once those in memory take this many bytes.
IN_MEMORY = 16 << 20
#: About how many rows are brought back at a time.
AT_ONCE = 65_536


@dataclass(frozen=True)
class _Segment:
    """Rows in order of due time: in memory, or the end of a file that never changes."""

    first: Moment
    size: int
    rows: pa.Table | None
    file: str | None = None


class PendingRows:
    _segments: list[_Segment]

    def __init__(self) -> None:
        self._segments = []

    def __len__(self) -> int:
        return sum(segment.size for segment in self._segments)

    @property
    def files(self) -> set[str]:
        return {segment.file for segment in self._segments if segment.file}

    def sweep(self, folder: Path, keep: Iterable[str] = ()) -> None:
        """Delete the files that are used up, but `keep` those that a checkpoint still needs."""
        files = self.files.union(keep)
        for path in folder.glob("*.arrow"):
            if path.name not in files:
                path.unlink()

    def put(self, events: Events, folder: Path) -> None:
        """Add rows, which are in order of due time."""
        if not events.size:
            return
        self._segments.append(_Segment(_first(events), events.size, events.to_table()))
        held = [segment.rows for segment in self._segments if segment.rows is not None]
        if sum(rows.nbytes for rows in held) > IN_MEMORY or len(held) > 64:
            self._gather(held, folder)

    def take(self, until: Moment, folder: Path) -> tuple[list[Events], Moment]:
        """Remove the rows due before `until`, or as many of the soonest as fit in memory.

        Also returns the horizon: every row due before it has been taken.
        """
        self._segments.sort(key=lambda segment: segment.first)
        opened, rows, horizon = [], 0, END
        for segment in self._segments:
            if segment.first >= until:
                break
            if rows >= AT_ONCE:
                horizon = segment.first
                break
            table = _read(segment, folder)
            opened.append((segment, table))
            rows += _due_before(table, until)
        del self._segments[: len(opened)]
        taken = []
        for segment, table in opened:
            due = _due_before(table, min(until, horizon))
            taken.append(Events.from_table(table.slice(0, due)))
            if due < len(table):
                first, rest = _first(Events.from_table(table.slice(due, 1))), table.slice(due)
                kept = None if segment.file else rest
                self._segments.append(replace(segment, first=first, size=len(rest), rows=kept))
        return taken, horizon

    def _gather(self, held: list[pa.Table], folder: Path) -> None:
        """Make one segment of those in memory, and move it to disk if it is large."""
        events = Events.join([Events.from_table(rows) for rows in held])
        events = events.take(events.in_due_order())
        segment = _Segment(_first(events), events.size, table := events.to_table())
        if table.nbytes > IN_MEMORY // 2:
            segment = replace(segment, rows=None, file=f"{secrets.token_hex(8)}.arrow")
            with (
                replacing(folder / str(segment.file)) as draft,
                pa.ipc.new_file(str(draft), table.schema) as writer,
            ):
                writer.write_table(table)
        self._segments = [*(segment for segment in self._segments if segment.file), segment]


def _read(segment: _Segment, folder: Path) -> pa.Table:
    if segment.rows is not None:
        return segment.rows
    path = folder / Path(str(segment.file)).name
    try:
        table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{path} held rows that wait for labels, and is gone or damaged."
        ) from error
    return table.slice(len(table) - segment.size)


def _first(events: Events) -> Moment:
    return int(events.dues[0]), int(events.numbers[0])


def _due_before(table: pa.Table, moment: Moment) -> int:
    return count_before(*Events.due_moments(table), moment)
