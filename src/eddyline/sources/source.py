"""The one reader: whatever holds events, as typed Arrow batches."""

import copy
import os
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from eddyline.base.columns import as_array, find_column, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.options import Reading
from eddyline.base.progress import report_progress
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.sources.files import find_files, open_file
from eddyline.sources.frames import open_frame
from eddyline.sources.inputs import BATCH_ROWS, EmptyInput, Input, Skips, check_width
from eddyline.sources.kafka.stored import StoredTopic, as_stored
from eddyline.sources.ordering import is_sorted, sort_by_time
from eddyline.sources.parsing.times import TimeReader
from eddyline.sources.scan import Names, Request, Scan
from eddyline.sources.shares import share_out
from eddyline.sources.zones import require_zone

_DEFAULTS = Reading()


class Source:
    """Files, a pipe or a frame, read in batches of bounded size. Make one with `open_source`.

    >>> events = [{"at": "2 Mar 2024", "n": 1}, {"at": "1 Mar 2024", "n": 2}, {"n": 3}]
    >>> source = open_source(events, Reading(time="At"))
    >>> [batch["n"].to_pylist() for batch in source.batches()], source.skipped_rows
    ([[2, 1]], 1)
    """

    def __init__(self, what: Any, reading: Reading, redaction: Redaction = NO_REDACTION) -> None:
        require_zone(reading.timezone)
        self.reading, self.redaction = reading, redaction.including(reading.redact)
        #: Rows delivered and rows skipped, in the latest pass.
        self.rows = self.skipped_rows = 0
        self._warned: set[str] = set()
        self._share: float | None = None
        self._sorted: bool | None = None
        self._started = self._is_part = False
        #: For a part of a source, how many rows come before it, once they have been counted.
        self.first_row = 0

        what = as_stored(what)
        listed = what if isinstance(what, list | tuple) and what else [what]
        self._on_disk = all(isinstance(item, str | os.PathLike) for item in listed)
        self._items: list[Any] = find_files(listed) if self._on_disk else [what]
        if all(hasattr(item, "__arrow_c_stream__") for item in listed):
            self._items = list(listed)
        #: The files behind the source.
        self.paths = [f.path for f in self._items if self._on_disk and f.path.is_file()]
        self._opened: dict[int, Input | None] = {}
        first = next(self._inputs(), None)
        if first is None:
            raise EmptyInput(f"Each of the {len(self._items):,} files")
        others = len(self._items) - 1 if self._on_disk else 0
        #: For messages: "events.csv".
        self.name = first.name + (f" and {others:,} more" if others else "")
        #: Whether the rows can be read more than once, as a pipe's can't.
        self.repeatable = len(self.paths) == len(self._items) if others else first.repeatable
        check_width(len(first.columns), self.name)
        #: The columns as first seen. Later files and JSON lines may bring more.
        self.columns = first.columns
        #: Whether rows come in their own time, as a pipe's and a topic's do.
        self.live = self._on_disk and not self.repeatable
        #: A live source's latest bad messages, each with its reason, until they are collected.
        self.set_aside: deque[dict[str, str]] = deque(maxlen=BATCH_ROWS)
        #: The time column, spelled as in the data.
        self.time = reading.time and find_column(reading.time, self.columns, first.name)
        redaction.require_new_columns(reading.redact, self.columns, first.name)
        self.redaction.require_clear("--time", self.time)

    def batches(
        self,
        columns: Iterable[str] | None = None,
        *,
        ordered: bool = True,
        times: Iterable[str] = (),
        verbatim: Iterable[str] = (),
        activity: str = "Reading",
    ) -> Iterator[pa.Table]:
        """Make a pass over the rows.

        Only `columns` are read, and the time column. That one and `times` come as UTC timestamps.
        Other `verbatim` columns keep a text file's own text; given as `{"price": "copy"}`, they are
        read as usual and their text comes beside them. If `ordered` and there is a time column,
        rows without a time are skipped, and all but a pipe's come in order of time.
        """
        if self._started and not self.repeatable:
            raise InputError(f"This needs to read {self.name} twice. Save it to a file first.")
        self._started = True
        self.rows = self.skipped_rows = 0
        skips = self._skips()
        tables = self._tables(self._request(columns, times, verbatim, ordered), skips)
        if ordered and self.time and self.repeatable and not self._is_sorted(self.time):
            tables = sort_by_time(tables, self.time)
        if self.paths and self.repeatable and not self._is_part:  # a worker has one core
            tables = _read_ahead(tables)
        try:
            for table in tables:
                self.rows += len(table)
                self.skipped_rows = skips.count
                report_progress(activity, self.rows, self._share)
                yield table
            self.skipped_rows = skips.count
            if skips.count and (self.rows or self._is_part):
                self._warn(str(skips))
        finally:
            if self.skipped_rows and self.rows and not self.repeatable:  # it may never end
                self._warn(str(skips))
        if not self.rows and not self._is_part:
            cure = skips if skips.count else "Check the export or the command that made it."
            raise InputError(f"There are no rows to read in {self.name}. {cure}")

    def leave_out(self, paths: Container[str]) -> bool:
        """Pass over the files at these full paths from now on. Returns whether others remain."""
        for place, file in enumerate(self._items):
            if str(file.path.resolve()) in paths:
                self._opened[place] = None
        return next(self._inputs(), None) is not None

    def split(self, count: int) -> list[Self]:
        """At most `count` parts, in order, to be read elsewhere. Only files and topics split.

        A part has the name and the columns of the whole, and may have no rows.
        """
        if isinstance(topic := self._items[0], StoredTopic):
            return [self._part([stretch], []) for stretch in topic.split(count)]
        if not (self._on_disk and self.repeatable and self.paths):
            return [self]
        shares = share_out(self._items, count, self.reading)
        return [self._part(files, [file.path for file in files]) for files in shares]

    def _part(self, items: list[Any], paths: list[Path]) -> Self:
        part = copy.copy(self)
        part._items, part.paths, part._is_part, part._sorted = items, paths, True, None
        return part

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens its files afresh."""
        return vars(self) | {"_opened": {}}

    def _skips(self) -> Skips:
        return Skips(self.set_aside if self.live else None, withheld=bool(self.redaction))

    def _request(
        self,
        columns: Iterable[str] | None,
        times: Iterable[str],
        verbatim: Iterable[str],
        ordered: bool,
    ) -> Request:
        names = Names(self.columns, self.name)
        timed = set(map(names.meant_by, [*times, self.time] if self.time else times))
        self.redaction.require_clear("the times", *timed)
        if not isinstance(verbatim, Mapping):
            verbatim = {name: names.meant_by(name) for name in verbatim}
        kept = {names.meant_by(name): kept_as for name, kept_as in verbatim.items()}
        return Request(
            names=names,
            columns=None if columns is None else {*map(names.meant_by, columns), *timed, *kept},
            verbatim=kept,
            times={name: self._time_reader(name) for name in timed},
            zone=self.reading.timezone,
            time=self.time,
            needs_time=ordered,
            redaction=self.redaction,
        )

    def _time_reader(self, column: str) -> TimeReader:
        def whole_column() -> Iterator[pa.Array]:
            names = Names(self.columns, self.name)
            request = Request(names, self.reading.timezone, {names.meant_by(column)})
            for table in self._tables(request, Skips()) if self.repeatable else ():
                yield from map(as_array, table.columns)

        return TimeReader(f'Column "{column}" of {self.name}', self.reading, whole_column)

    def _is_sorted(self, time: str) -> bool:
        def watched(tables: Iterable[pa.Table], rows: int = 0) -> Iterator[pa.Table]:
            for table in tables:
                rows += len(table)
                report_progress("Checking the time order", rows, self._share)
                yield table

        if self._sorted is None:
            request = self._request([], (), (), ordered=True)
            self._sorted = is_sorted(watched(self._tables(request, Skips())), time)
            if not self._sorted:
                log.info(f"The rows of {self.name} aren't in time order, so they are sorted first.")
        return self._sorted

    def _tables(self, request: Request, skips: Skips) -> Iterator[pa.Table]:
        for done, source in enumerate(self._inputs()):
            self._require_not_renamed(source)
            for table in Scan(source, request, skips, self._warn):
                self._share = source.share and (done + source.share) / len(self._items)
                yield table

    def _require_not_renamed(self, later: Input) -> None:
        """A file with other headers, or with none, would bring redacted values in the clear."""
        lost = set(self.redaction.lacking(later.columns)) - {*self.redaction.lacking(self.columns)}
        if lost and any(match_column(name, self.columns) is None for name in later.columns):
            raise InputError(
                f'{later.name} lacks the redacted column "{min(lost)}", and has new columns that '
                "may hold its values. Give every file the same header."
            )

    def _inputs(self) -> Iterator[Input]:
        for place, item in enumerate(self._items):
            if place not in self._opened:
                self._opened[place] = self._open(item)
            if source := self._opened[place]:
                yield source

    def _open(self, item: Any) -> Input | None:
        if isinstance(item, Input):
            return item
        try:
            return open_file(item, self.reading) if self._on_disk else open_frame(item)
        except EmptyInput as empty:
            if len(self._items) == 1 and not self._is_part:
                raise
            self._warn(str(empty))
            return None

    def _warn(self, message: str) -> None:
        """Warn, but not again in a later pass."""
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message)


def open_source(
    what: Any, reading: Reading = _DEFAULTS, redaction: Redaction = NO_REDACTION
) -> Source:
    """Open paths, globs or folders; `-`; a topic as it stands; a frame; dicts; or tables.

    `redaction` is one that was settled earlier, so the source may lack its columns.
    """
    if not isinstance(what, Source):
        return Source(what, reading, redaction)
    what.redaction.require_done([*reading.redact, *redaction.columns], f"The source {what.name}")
    return what


def _read_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same tables, made on another thread while the caller works on the one before."""
    with ThreadPoolExecutor(1, "eddyline-reader") as reader:
        coming = deque(reader.submit(next, tables, None) for _ in range(2))
        while (table := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, tables, None))
            yield table
