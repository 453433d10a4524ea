"""The one reader: whatever holds events, as typed Arrow batches."""

import copy
import os
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_array, find_column
from eddyline.base.cores import SecondCore, started_ahead, usable_cores
from eddyline.base.errors import InputError, log
from eddyline.base.options import Reading
from eddyline.base.progress import report_progress
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.sources.files import find_files
from eddyline.sources.formats.choice import open_file
from eddyline.sources.frames import open_frame
from eddyline.sources.headers import check_header
from eddyline.sources.inputs import EmptyInput, Input, NoRows, Skips, check_width
from eddyline.sources.kafka.stored import StoredTopic, as_stored
from eddyline.sources.names import ColumnNames
from eddyline.sources.ordering import days_if_sorted, sort_by_time
from eddyline.sources.parsing.cells import CellRules
from eddyline.sources.parsing.times import TimeReader
from eddyline.sources.scan import Request, Scan
from eddyline.sources.shares import share_out
from eddyline.sources.sizes import BATCH_ROWS, expect_batches
from eddyline.sources.volumes import File
from eddyline.sources.zones import require_zone

_DEFAULTS = Reading()
#: Files are read this many batches ahead of their use.
_BATCHES_AHEAD = 2
#: Of the files whose columns differ from the first one's, this many are named.
_FILES_NAMED = 3


class Source:
    """Files, a pipe or a frame, read in batches of bounded size. Make one with `open_source`.

    Parameters
    ----------
    what
        Anything that `open_source` takes.
    reading
        How to read it.
    redaction
        A redaction that was settled earlier, to which `reading.redact` is added.

    Examples
    --------
    >>> events = [{"at": "2 Mar 2024", "n": 1}, {"at": "1 Mar 2024", "n": 2}, {"n": 3}]
    >>> source = open_source(events, Reading(time="At"))
    >>> [batch["n"].to_pylist() for batch in source.batches()], source.skipped_rows
    ([[2, 1]], 1)
    """

    def __init__(self, what: Any, reading: Reading, redaction: Redaction = NO_REDACTION) -> None:
        require_zone(reading.timezone)
        self.reading = reading
        self.redaction = redaction.including(reading.redact)
        #: How a model wants text read as numbers, and what the cells have shown of that.
        self.cell_rules = CellRules()
        #: Set this if a column that is read is never used, so that no bad row's text is kept.
        self.has_unused_columns = False
        #: Rows delivered and rows that couldn't be read, in the latest pass.
        self.rows = 0
        self.skipped_rows = 0
        #: For a part of a source, how many rows come before it, once they have been counted.
        self.first_row = 0
        #: The days since 1970, in UTC, that have rows; known once they are seen to be in order.
        self.days: Integers | None = None
        #: Goes through the scan of each input. One may be set that has workers do so.
        self.scanner: Callable[[Scan], Iterator[pa.Table]] = iter
        self._said: set[str] = set()
        self._share: float | None = None
        self._sorted: bool | None = None
        self._needed: set[str] = set()
        self._passed_over = 0
        self._every_row = False
        self._quiet = False
        self._started = False
        self._is_part = False

        self._items = _items_of(as_stored(what))
        self._opened: dict[int, Input | None] = {}
        first = next(self._inputs(), None)
        if first is None:
            raise EmptyInput(f"Each of the {len(self._items):,} files")
        others = len(self._items) - 1 if isinstance(self._items[0], File) else 0
        #: For messages: "events.csv".
        self.name = first.name + (f" and {others:,} more" if others else "")
        #: Whether the rows can be read more than once, as a pipe's can't.
        self.repeatable = len(self.files) == len(self._items) if others else first.repeatable
        check_width(len(first.columns), self.name)
        #: The columns as first seen. Later files and JSON lines may bring more.
        self.columns = first.columns
        #: Whether rows come in their own time, as a pipe's and a topic's do.
        self.live = isinstance(self._items[0], File) and not self.repeatable
        #: A live source's latest bad messages, each with its reason, until they are collected.
        self.set_aside: deque[dict[str, str]] = deque(maxlen=BATCH_ROWS)
        #: The time column, spelled as in the data.
        self.time = reading.time and find_column(reading.time, self.columns, first.name)
        redaction.require_new_columns(reading.redact, self.columns, first.name)
        self.redaction.require_clear("--time", self.time)

    @property
    def files(self) -> list[File]:
        """The files behind the source, wherever they lie. A pipe isn't one."""
        return [item for item in self._items if isinstance(item, File) and item.size is not None]

    @property
    def paths(self) -> list[Path]:
        """Those of the files that are on this machine."""
        return [Path(file.path) for file in self.files if not file.volume.remote]

    def marks(self) -> dict[str, tuple[int, int]]:
        """By address, each file's size and time of change when the source was opened."""
        return {file.address: (file.size or 0, file.modified) for file in self.files}

    def expect(self, column: str) -> None:
        """Refuse a later file that seems to have renamed this column, as with the time column."""
        self._needed.add(column)

    def with_every_row(self) -> Self:
        """The same source, whose batches have a row for each row of the input.

        They gain the column `UNREADABLE`. Where that is true, the row's cells are null.
        """
        source = copy.copy(self)
        source._opened = self._opened  # a pipe can't be opened again
        source._every_row = True
        return source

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
        expect_batches()
        self.rows = self.skipped_rows = 0
        request = self._request(columns, times, verbatim, ordered)
        skips = self._skips(request)
        tables = self._tables(request, skips)
        if ordered and self._passed_over:
            tables = _after_first(self._passed_over, tables)
        if ordered and self.time and not self.in_time_order:
            self._say(
                log.info, f"The rows of {self.name} aren't in time order, so they are sorted first."
            )
            tables = sort_by_time(tables, self.time)
        has_spare_core = usable_cores() > 1 and not self._is_part  # a worker has one
        if self.files and self.repeatable and has_spare_core:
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
        read = self.rows - skips.count if self._every_row else self.rows
        if read <= 0 and not self._is_part and not self._passed_over:
            cure = skips if skips.count else "Check the export or the command that made it."
            raise NoRows(f"There are no rows to read in {self.name}. {cure}")

    @property
    def in_time_order(self) -> bool:
        """Whether `batches` gives the rows as they are stored. Finding out takes a pass, once."""
        if not (self.time and self.repeatable):
            return True
        if self._sorted is None:
            times = self.in_stored_order().batches([], activity="Checking the time order")
            self.days = days_if_sorted(times, self.time)
            self._sorted = self.days is not None
        return self._sorted

    def in_stored_order(self) -> Self:
        """A copy whose batches have all of the same rows, unsorted. It warns of nothing."""
        source = self._part(self._items)
        source._opened = self._opened
        source._sorted = True
        source._passed_over = 0
        source._quiet = True
        return source

    def pass_over(self, rows: int) -> None:
        """Leave the first so many rows, as they are stored, out of later passes in time order."""
        self._passed_over = rows

    def leave_out(self, addresses: Container[str]) -> bool:
        """Pass over the files at these addresses from now on. Returns whether others remain."""
        for place, item in enumerate(self._items):
            if isinstance(item, File) and item.address in addresses:
                self._opened[place] = None
        return next(self._inputs(), None) is not None

    def split(self, count: int) -> list[Self]:
        """At most `count` parts, in order, to be read elsewhere. Only files and topics split.

        A part has the name and the columns of the whole, and may have no rows.
        """
        if isinstance(topic := self._items[0], StoredTopic):
            return [self._part([stretch]) for stretch in topic.split(count)]
        if not (self.repeatable and self.files):
            return [self]
        return [self._part(files) for files in share_out(self.files, count, self.reading)]

    def _part(self, items: list[Any]) -> Self:
        part = copy.copy(self)
        part._items = items
        part._is_part = True
        part._sorted = None
        part.days = None
        return part

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens its files afresh."""
        return vars(self) | {"_opened": {}}

    def _skips(self, request: Request | None = None) -> Skips:
        reads_all = request is None or all(map(request.wants, self.columns))
        has_unused = self.has_unused_columns or not reads_all
        return Skips(
            set_aside=self.set_aside if self.live else None,
            withheld=bool(self.redaction) or (self.live and has_unused),
            every_row=self._every_row,
        )

    def _request(
        self,
        columns: Iterable[str] | None,
        times: Iterable[str],
        verbatim: Iterable[str],
        ordered: bool,
    ) -> Request:
        names = ColumnNames(self.columns, self.name)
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
            cell_rules=self.cell_rules,
        )

    def _time_reader(self, column: str) -> TimeReader:
        def whole_column() -> Iterator[pa.Array]:
            names = ColumnNames(self.columns, self.name)
            request = Request(names, self.reading.timezone, {names.meant_by(column)})
            for table in self._tables(request, Skips()) if self.repeatable else ():
                yield from map(as_array, table.columns)

        return TimeReader(f'Column "{column}" of {self.name}', self.reading, whole_column)

    def _tables(self, request: Request, skips: Skips) -> Iterator[pa.Table]:
        needed = {*self._needed, *request.times}
        differences: list[str] = []

        def differs(message: str) -> None:
            differences.append(message)
            if len(differences) <= _FILES_NAMED:
                self._warn(message)

        for done, source in enumerate(self._inputs()):
            check_header(source, self.columns, needed, request, differs)
            for table in self.scanner(Scan(source, request, skips, self._warn)):
                self._share = source.share and (done + source.share) / len(self._items)
                yield table
        if len(differences) > _FILES_NAMED:
            self._warn(f"In all, {len(differences):,} files lack a column that the first has.")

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
            return open_file(item, self.reading) if isinstance(item, File) else open_frame(item)
        except EmptyInput as empty:
            if len(self._items) == 1 and not self._is_part:
                raise
            self._warn(str(empty))
            return None

    def _warn(self, message: str) -> None:
        self._say(log.warning, message)

    def _say(self, logger: Callable[[str], None], message: str) -> None:
        """Log it, but not again in a later pass."""
        if message not in self._said and not self._quiet:
            self._said.add(message)
            logger(message)


def open_source(
    what: Any, reading: Reading = _DEFAULTS, redaction: Redaction = NO_REDACTION
) -> Source:
    """Open paths, globs or folders; `-`; a topic as it stands; a frame; dicts; or tables.

    Parameters
    ----------
    what
        A path, glob, folder or `s3://`, `gs://` or `az://` address, or a list of them; `-` for
        standard input; a `kafka://` address; a pandas, Polars or Arrow table; a dict of columns;
        one dict or a list of them; or an iterator of tables or dicts.
    reading
        The time column, time zone, format and so on.
    redaction
        A redaction that was settled earlier, so that the source may lack its columns.

    Examples
    --------
    >>> source = open_source([{"user": {"id": "007"}, "price": 2.5}])
    >>> next(source.batches(["user.id"])).to_pylist()
    [{'user.id': '007'}]
    """
    if not isinstance(what, Source):
        return Source(what, reading, redaction)
    what.redaction.require_done([*reading.redact, *redaction.columns], f"The source {what.name}")
    return what


def _items_of(what: Any) -> list[Any]:
    """The files, or the frames, that make up a source."""
    listed = what if isinstance(what, list | tuple) and what else [what]
    if all(isinstance(item, str | os.PathLike) for item in listed):
        return find_files(listed)
    return list(listed) if all(hasattr(item, "__arrow_c_stream__") for item in listed) else [what]


def _after_first(rows: int, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for table in tables:
        if len(table) > rows:
            yield table[rows:]
        rows = max(rows - len(table), 0)


def _read_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same tables, made on another thread while the caller works on the one before."""
    with closing(SecondCore("reader")) as reader:
        coming = (reader.start(next, tables, None) for _ in repeat(None))
        for read in started_ahead(coming, _BATCHES_AHEAD):
            if (table := read()) is None:
                return
            yield table
