"""A source's parts, dealt out among workers.

Jobs and results travel as pickles. So each task works on a copy of its own, and can be done again,
with the same result, if its worker dies.
"""

import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from operator import itemgetter
from typing import NamedTuple, TypeVar

import pyarrow as pa

from eddyline.base.allocator import reuse_freed_memory
from eddyline.base.cores import started_ahead
from eddyline.base.errors import InputError, log
from eddyline.base.progress import report_progress
from eddyline.cluster.reading import SharedReading
from eddyline.cluster.remote import dask_workers
from eddyline.cluster.workers import TASKS_AHEAD, Task, Workers
from eddyline.features.view import ColumnView
from eddyline.sources import Source

T = TypeVar("T")

#: A part is about this large at most, which bounds what a worker sends back for it.
PART_BYTES = 32 << 20
#: Each worker gets this many parts at least, so that a slow one holds up little.
_TURNS = 4
#: Each part may have its own warnings, and nobody reads more than this many.
_MOST_NOTES = 20
#: More workers than this only take turns, so the number is more likely a slip.
_WORKERS_A_CORE = 4


@dataclass(frozen=True)
class Cluster:
    """Where a command is asked to run. With neither option, that is this process."""

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError("--workers starts a cluster and --scheduler joins one. Give only one.")
        most = _WORKERS_A_CORE * (os.cpu_count() or 1)
        if self.workers is not None and not 1 <= self.workers <= most:
            raise InputError(
                f"--workers must be from 1 to {most} on this machine, not {self.workers}. "
                "For more machines, use --scheduler."
            )

    def __bool__(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    def refuse(self, what: str, why: str) -> None:
        if self:
            option = "--workers" if self.scheduler is None else "--scheduler"
            raise InputError(f"{option} can't be used with {what}: {why}. Leave one of them out.")

    def can_share(self, source: Source) -> bool:
        """Whether workers were asked for and can be used. If they can't, it says so."""
        if self and len(source.split(2)) < 2:
            log.warning(
                f"Workers can't share {source.name}, so one process reads it. They take whole "
                "files, the row groups of a Parquet file, or the partitions of a topic."
            )
            return False
        return bool(self)

    @contextmanager
    def team(self, source: Source, activity: str) -> Iterator["Team"]:
        with self._workers() as workers:
            yield Team(workers, source, activity)

    @contextmanager
    def reading(self, source: Source) -> Iterator[Callable[[pa.Table], pa.Table | ColumnView]]:
        """Have workers read the source ahead of one learner, if any were asked for.

        Yields a function that gives, for each batch, a view with what they have read of it.
        """
        if not (self and _can_be_read_ahead(source)):
            yield lambda table: table
            return
        with self._workers() as workers:
            log.info(f"Workers: {workers.size:,}. They read the rows for one learner.")
            reading = SharedReading(workers)
            source.scanner = reading.scan
            try:
                yield reading.view_of
            finally:
                source.scanner = iter

    def _workers(self) -> AbstractContextManager[Workers]:
        if self.workers is None:
            return dask_workers(str(self.scheduler))
        from eddyline.cluster.local import LocalWorkers  # no other command needs multiprocessing

        return closing(LocalWorkers(self.workers))


def _can_be_read_ahead(source: Source) -> bool:
    """If it can't, this says so."""
    if source.redaction:
        why = "its values must be redacted before they leave this process"
    elif not (source.files and source.repeatable):
        why = "they read only files for one learner"
    else:
        return True
    log.warning(f"No workers are used for {source.name}, since {why}.")
    return False


class _Receipt(NamedTuple):
    rows: int
    skipped_rows: int
    #: What the task logged, with the level of each.
    notes: list[tuple[int, str]]


class Team:
    """Keeps the source's counts of rows up to date, and passes on what its workers log."""

    def __init__(self, workers: Workers, source: Source, activity: str) -> None:
        self._workers = workers
        self.source = source
        self.activity = activity
        self.size = workers.size
        self._said: set[str] = set()
        self.divide(turns=_TURNS)
        if len(self.parts) < self.size:
            log.warning(
                f"Only {len(self.parts):,} of {self.size:,} workers get rows. "
                "More files, or smaller row groups, would give work to the rest."
            )
        else:
            log.info(f"Workers: {self.size:,}.")

    def divide(self, turns: int) -> None:
        """Cut the source into so many parts for each worker, or more if they would be large."""
        source = self.source
        needed = sum(file.size or 0 for file in source.files) // (self.size * PART_BYTES)
        self.parts = source.split(self.size * max(turns, needed))
        self._receipts: dict[Source, _Receipt] = {}
        source.rows = source.skipped_rows = 0

    def map(self, work: Callable[[Source], T]) -> Iterator[T]:
        """The result for each part, in order."""
        for task in self._done(work, self.parts):
            yield pickle.loads(task.result()[0])

    def fold(
        self,
        work: Callable[[Source], T],
        merge: Callable[[T, T], object],
        parts: list[Source] | None = None,
    ) -> T:
        """The parts' results, merged in a tree. `merge` adds a later result to an earlier one."""
        merger = self._workers.share(pickle.dumps(merge))
        subtrees: list[Task] = []

        def merge_last_two() -> None:
            subtrees[-2:] = [self._workers.combine(_merge, merger, *subtrees[-2:])]

        for count, task in enumerate(self._done(work, parts or self.parts), 1):
            subtrees.append(task)
            while len(subtrees) > count.bit_count():  # one is left for each power of two
                merge_last_two()
        while len(subtrees) > 1:
            merge_last_two()
        return pickle.loads(subtrees[0].result()[0])

    def _done(self, work: Callable[[Source], object], parts: list[Source]) -> Iterator[Task]:
        """Each part's task, once it is done. Only a few are started ahead of that."""
        workers = self._workers
        job = workers.share(pickle.dumps(work))
        tasks = (workers.submit(_do, job, pickle.dumps(part)) for part in parts)
        started = ((task, workers.combine(itemgetter(1), task)) for task in tasks)
        awaited = started_ahead(started, TASKS_AHEAD * self.size)
        for part, (task, receipt) in zip(parts, awaited, strict=True):
            self._note(part, receipt.result())
            yield task

    def _note(self, part: Source, receipt: _Receipt) -> None:
        source = self.source
        earlier = self._receipts.get(part, _Receipt(0, 0, []))
        self._receipts[part] = receipt
        source.rows += receipt.rows - earlier.rows
        source.skipped_rows += receipt.skipped_rows - earlier.skipped_rows
        for level, note in receipt.notes:
            if note not in self._said and len(self._said) <= _MOST_NOTES:
                last = len(self._said) == _MOST_NOTES
                log.log(level, "The workers have more notes, which aren't shown." if last else note)
                self._said.add(note)
        report_progress(self.activity, source.rows, len(self._receipts) / len(self.parts))


def _do(job: bytes, pickled_part: bytes) -> tuple[bytes, _Receipt]:
    reuse_freed_memory()
    part = pickle.loads(pickled_part)
    heard = BufferingHandler(sys.maxsize)  # a full one would drop what it holds
    log.setLevel(logging.INFO)
    log.addHandler(heard)
    try:
        result = pickle.loads(job)(part)
    finally:
        log.removeHandler(heard)
    notes = [(record.levelno, record.getMessage()) for record in heard.buffer]
    return pickle.dumps(result), _Receipt(part.rows, part.skipped_rows, notes)


def _merge(merge: bytes, earlier: tuple[bytes, ...], later: tuple[bytes, ...]) -> tuple[bytes]:
    merged = pickle.loads(earlier[0])
    pickle.loads(merge)(merged, pickle.loads(later[0]))
    return (pickle.dumps(merged),)
