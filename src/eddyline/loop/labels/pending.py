"""Rows that have been predicted, and whose labels haven't come or aren't due.

Their number grows with delay × rate, so all but the latest few megabytes are kept on disk. A row
leaves when it falls due, or sooner if a label claims it by its key.
"""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.base.files import discard, replacing
from eddyline.base.hashing import Hashes
from eddyline.loop.events import DUE, END, KEY, NUMBER, Events, Moment, count_before

#: Waiting rows go to disk once those in memory take this many bytes.
IN_MEMORY = 16 << 20
#: About how many rows are brought back at a time, and how many bytes.
AT_ONCE = 65_536
_BYTES_AT_ONCE = 32 << 20
#: Segments in memory are made into one when there are more than this.
_MOST_SEGMENTS = 64

#: The version of a file's columns. Those of version 1 don't state it.
FILE_VERSION = 2
_VERSION_ENTRY = b"eddyline waiting rows"
_FILES = f"{'[0-9a-f]' * 16}.arrow"
#: A file's index: its keys in order, and the row of each.
_SORTED_KEY = "\0sorted key"
_ROW_OF_KEY = "\0row of key"


@dataclass(eq=False)
class _Segment:
    """Rows in order of due time: in memory, or the end of a file that never changes."""

    #: No row that is left falls due before this.
    first: Moment
    #: How many rows at the end haven't fallen due, and how many of those are unclaimed.
    size: int
    left: int
    rows: pa.Table | None
    file: str | None = None
    #: The lowest and the highest key, or None if no row has one.
    key_range: tuple[int, int] | None = None
    #: A bit for each row that has been claimed, counted from the last.
    claimed: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))

    @classmethod
    def of(cls, events: Events) -> "_Segment":
        keys = events.keys[events.keys > 0]
        key_range = (int(keys.min()), int(keys.max())) if len(keys) else None
        first = int(events.dues[0]), int(events.numbers[0])
        return cls(first, events.size, events.size, events.to_table(), key_range=key_range)

    def unclaimed(self) -> NDArray[np.bool_]:
        if not len(self.claimed):
            return np.ones(self.size, np.bool_)
        return np.unpackbits(self.claimed, count=self.size)[::-1] == 0

    def first_rows(self, table: pa.Table, stop: int) -> Events:
        """The unclaimed rows among the first `stop` that aren't yet due. A file's are copied."""
        events = Events.from_table(table.slice(len(table) - self.size, stop))
        if self.rows is not None and self.left == self.size:
            return events
        rows = np.flatnonzero(self.unclaimed()[:stop])
        return events.take(rows) if len(rows) else Events.none()


class PendingRows:
    """Files go in the `folder` that each call names, since a checkpoint may be moved."""

    _segments: list[_Segment]

    def __init__(self) -> None:
        self._segments = []

    def __len__(self) -> int:
        return sum(segment.left for segment in self._segments)

    @property
    def files(self) -> set[str]:
        return {segment.file for segment in self._segments if segment.file}

    def has_due(self, until: Moment) -> bool:
        return any(segment.first < until for segment in self._segments)

    def sweep(self, folder: Path, keep: Iterable[str] = ()) -> None:
        """Delete the files that are used up, but `keep` those that a checkpoint still needs."""
        needed = self.files.union(keep)
        for path in folder.glob(_FILES):
            if path.name not in needed:
                discard(path)

    def put(self, events: Events, folder: Path) -> None:
        """Add rows, which are in order of due time."""
        if not events.size:
            return
        self._segments.append(_Segment.of(events))
        held = [segment.rows for segment in self._segments if segment.rows is not None]
        size = sum(rows.get_total_buffer_size() for rows in held)
        if len(held) > _MOST_SEGMENTS or size > IN_MEMORY:
            self._gather(folder)

    def take(self, until: Moment, folder: Path) -> tuple[list[Events], Moment]:
        """Remove the rows due before `until`, or as many of the soonest as fit in memory.

        Also returns the horizon: every row due before it has been taken.
        """
        self._segments.sort(key=lambda segment: segment.first)
        chosen, horizon = self._soonest(until, folder)
        taken = [_take_due(segment, min(until, horizon), folder) for segment in chosen]
        self._segments = [segment for segment in self._segments if segment.left]
        return taken, horizon

    def claim(self, keys: Hashes, folder: Path) -> Iterator[tuple[Events, Integers]]:
        """Remove the rows with these keys, which are sorted, a segment at a time.

        Each row comes with its key's place in `keys`. Rows may be `put` back meanwhile.
        """
        keyed = [segment for segment in self._segments if segment.key_range]
        keyed.sort(key=lambda segment: segment.first, reverse=True)
        wanted = np.ones(len(keys), np.bool_)
        in_memory = [segment for segment in keyed if not segment.file]
        for segments in (in_memory, *([segment] for segment in keyed if segment.file)):
            found = []
            for segment in segments:
                if (events := _claim(segment, keys[wanted], folder)).size:
                    found.append(events)
                    wanted[keys.searchsorted(events.keys)] = False
            if found:
                self._tidy(segments, folder)
                events = Events.join(found)
                yield events, keys.searchsorted(events.keys)

    def _soonest(self, until: Moment, folder: Path) -> tuple[list[_Segment], Moment]:
        chosen: list[_Segment] = []
        rows = size = 0
        for segment in self._segments:
            if segment.first >= until:
                break
            if rows >= AT_ONCE or size >= _BYTES_AT_ONCE:
                return chosen, segment.first
            with _opened(segment, folder) as table:
                due = _due_before(segment, table, until)
                size += table.get_total_buffer_size() * due // len(table)
            rows += due
            chosen.append(segment)
        return chosen, END

    def _tidy(self, segments: list[_Segment], folder: Path) -> None:
        """Let go of what is used up, and of a file that only a few stragglers still need."""
        for segment in segments:
            if segment.file and 0 < 4 * segment.left < segment.size:
                with _opened(segment, folder) as table:
                    stragglers = segment.first_rows(table, segment.size)
                segment.left = 0
                self.put(stragglers, folder)
        self._segments = [segment for segment in self._segments if segment.left]

    def _gather(self, folder: Path) -> None:
        """Make one segment of those in memory, and move it to disk if it is large."""
        parts = [s.first_rows(s.rows, s.size) for s in self._segments if s.rows is not None]
        events = Events.join(parts)
        events = events.take(events.in_due_order(np.ones(events.size, np.bool_)))
        segment = _Segment.of(events)
        assert segment.rows is not None
        if segment.rows.nbytes > IN_MEMORY // 2:
            segment.file = f"{secrets.token_hex(8)}.arrow"
            _write(segment.rows, events.keys if segment.key_range else None, folder / segment.file)
            segment.rows = None
        self._segments = [*(other for other in self._segments if other.file), segment]


def _take_due(segment: _Segment, until: Moment, folder: Path) -> Events:
    with _opened(segment, folder) as table:
        due = _due_before(segment, table, until)
        events = segment.first_rows(table, due)
        segment.size -= due
        segment.left -= events.size
        if segment.size:
            following = len(table) - segment.size
            segment.first = table[DUE][following].as_py(), table[NUMBER][following].as_py()
        if segment.rows is not None:
            segment.rows = table.slice(len(table) - segment.size)
    return events


def _claim(segment: _Segment, keys: Hashes, folder: Path) -> Events:
    assert segment.key_range is not None
    lowest, highest = map(np.uint64, segment.key_range)
    keys = keys[keys.searchsorted(lowest) : keys.searchsorted(highest, "right")]
    if not len(keys):
        return Events.none()
    with _opened(segment, folder) as table:
        start = len(table) - segment.size
        rows = _rows_with(table, keys)
        rows = rows[rows >= start]
        unclaimed = segment.unclaimed()
        if not len(rows := rows[unclaimed[rows - start]]):
            return Events.none()
        unclaimed[rows - start] = False
        segment.claimed = np.packbits(~unclaimed[::-1])
        segment.left -= len(rows)
        return Events.from_table(table.take(rows))


def _rows_with(table: pa.Table, keys: Hashes) -> Integers:
    if _SORTED_KEY not in table.schema.names:
        held = table[KEY].to_numpy()
        return np.flatnonzero(keys.take(keys.searchsorted(held), mode="clip") == held)
    held = table[_SORTED_KEY].to_numpy()
    starts = held.searchsorted(keys)
    present = held.take(starts, mode="clip") == keys
    starts = starts[present]
    counts = held.searchsorted(keys[present], "right") - starts
    places = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    return np.sort(table[_ROW_OF_KEY].to_numpy()[places])


def _due_before(segment: _Segment, table: pa.Table, moment: Moment) -> int:
    start = len(table) - segment.size
    return count_before(table[DUE].to_numpy()[start:], table[NUMBER].to_numpy()[start:], moment)


def _write(table: pa.Table, keys: Hashes | None, path: Path) -> None:
    if keys is not None:
        order = np.argsort(keys)
        table = table.append_column(_SORTED_KEY, [keys[order]]).append_column(_ROW_OF_KEY, [order])
    table = table.replace_schema_metadata({_VERSION_ENTRY: str(FILE_VERSION)})
    with replacing(path) as draft, pa.ipc.new_file(str(draft), table.schema) as writer:
        writer.write_table(table.combine_chunks())


@contextmanager
def _opened(segment: _Segment, folder: Path) -> Iterator[pa.Table]:
    """The segment's table. Only copies may outlive it, since Windows deletes no mapped file."""
    if segment.rows is not None:
        yield segment.rows
        return
    path = folder / Path(str(segment.file)).name
    try:
        with pa.memory_map(str(path)) as mapped:
            table = pa.ipc.open_file(mapped).read_all()
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{path} held rows that wait for labels, and is gone or damaged."
        ) from error
    if int((table.schema.metadata or {}).get(_VERSION_ENTRY, 1)) > FILE_VERSION:
        raise InputError(f"{path} was written by a later Eddyline. Upgrade Eddyline.")
    yield table.replace_schema_metadata(None)
