"""Workers who read ahead of one learner.

The command still goes through its source, and cuts it into pieces. Workers split each piece into
cells, type them, and read from the columns whatever the learner and the watch read from the last
batch. The batches come back in order, and are those that the command would have made itself.

That holds because workers do only what is routine. If a piece raises an error or a warning, or
teaches the scan something, such as a column's decimal mark, the command reads it instead.
"""

import copy
import io
import pickle
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any, NamedTuple, NoReturn

import pyarrow as pa

from eddyline.base.cores import started_ahead
from eddyline.base.errors import InputError
from eddyline.cluster.workers import MOST_PIECES_AHEAD, TASKS_AHEAD, Task, Workers
from eddyline.features.view import ColumnView, Question
from eddyline.sources.inputs import Skips
from eddyline.sources.scan import Scan

#: More batches than lie between a source and the learner, in the hands of threads that read ahead.
_BATCHES_ON_THE_WAY = 4
#: A larger scan holds its input's contents, as a workbook's does, and isn't worth sending.
_LARGEST_SCAN_BYTES = 1 << 20


class _Read(NamedTuple):
    views: list[ColumnView]
    #: What the piece adds to the scan's counts.
    rows: int
    skipped_rows: int


class SharedReading:
    """Make `scan` a source's scanner, and ask `view_of` for each of its batches."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._ahead = min(TASKS_AHEAD * workers.size, MOST_PIECES_AHEAD)
        self._made = deque[ColumnView](maxlen=_BATCHES_ON_THE_WAY)
        self._given = deque[ColumnView](maxlen=_BATCHES_ON_THE_WAY)
        self._readings: list[Question] = []

    def scan(self, scan: Scan) -> Iterator[pa.Table]:
        for view in self._views(scan):
            self._made.append(view)
            yield view.table

    def view_of(self, table: pa.Table) -> ColumnView:
        """With all that workers read of it, unless it has since been sorted or joined."""
        for view in list(self._made):
            if view.table is table:
                asked = (question for given in self._given for question in given.readings())
                self._readings = list(dict.fromkeys(asked))
                self._given.append(view)
                return view
        return ColumnView(table)

    def _views(self, scan: Scan) -> Iterator[ColumnView]:
        pieces = scan.pieces()
        for piece in pieces:  # the first one settles how the cells are read
            yield from map(ColumnView, scan.read(piece))
            break
        settled = _pickled(scan)

        def start(piece: Any) -> tuple[Any, bytes, Task | None]:
            if len(settled) > _LARGEST_SCAN_BYTES:
                return piece, settled, None
            return piece, settled, self._workers.submit(_read, settled, piece, self._readings)

        for piece, sent, task in started_ahead(map(start, pieces), self._ahead):
            read = task.result() if task and sent is settled else None
            if read and (scan.skips.only_counts or not read.skipped_rows):
                scan.rows += read.rows
                scan.skips.count += read.skipped_rows
                yield from read.views
                continue
            before = _pickled(scan)
            yield from map(ColumnView, scan.read(piece))
            if (after := _pickled(scan)) != before:
                settled = after


def _read(settled: bytes, piece: Any, readings: list[Question]) -> _Read | None:
    """On a worker. None if the piece isn't routine."""
    scan = pickle.loads(settled)
    before = _pickled(scan)
    try:
        views = list(map(ColumnView, scan.read(piece)))
        for view in views:
            view.read(readings)
    except (InputError, _CalledBack):
        return None
    return _Read(views, scan.rows, scan.skips.count) if _pickled(scan) == before else None


def _pickled(scan: Scan) -> bytes:
    """What a scan has settled, without its counts or any way to call its source."""
    settled = copy.copy(scan)
    settled.rows = 0
    settled.skips = Skips(withheld=scan.skips.withheld, every_row=scan.skips.every_row)
    file = io.BytesIO()
    _WithoutCallbacks(file, protocol=5).dump(settled)
    return file.getvalue()


class _WithoutCallbacks(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        is_closure = isinstance(value, FunctionType) and "<locals>" in value.__qualname__
        return (_Callback, ()) if is_closure or isinstance(value, MethodType) else NotImplemented


class _CalledBack(Exception):
    """A scan wants to warn, or to look through the rest of its source."""


class _Callback:
    def __call__(self, *arguments: Any) -> NoReturn:
        raise _CalledBack
