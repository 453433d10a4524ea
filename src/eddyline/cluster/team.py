"""A source's parts, dealt out as Dask tasks.

Jobs and results travel as pickles. So each task works on a copy of its own, and Dask can do any
task again, with the same result, if its worker dies.
"""

import logging
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from eddyline.base.allocator import reuse_freed_memory
from eddyline.base.errors import InputError, import_extra, log
from eddyline.base.progress import report_progress
from eddyline.cluster.connection import local_client, remote_client, require_workers
from eddyline.sources import Source

T = TypeVar("T")

#: A part is about this large at most, which bounds what a worker sends back for it.
PART_BYTES = 32 << 20
#: Each worker gets this many parts at least, so that a slow one holds up little.
_TURNS = 4
#: Parts that are handed out ahead of the one awaited, for each worker.
_PARTS_AHEAD = 2
_MOST_NOTES = 20


@dataclass(frozen=True)
class Cluster:
    """Where a command is asked to run. With neither option, that is this process."""

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError("--workers starts a cluster and --scheduler joins one. Give only one.")
        if self.workers is not None:
            require_workers(self.workers)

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
        distributed = import_extra("distributed", "cluster")
        joined = local_client(self.workers) if self.workers else remote_client(str(self.scheduler))
        with joined as client:
            try:
                yield Team(client, source, activity)
            except distributed.KilledWorker as error:
                raise InputError(
                    "Several workers died on the same part of the data, perhaps for lack of "
                    "memory. Use fewer workers, or a smaller --budget."
                ) from error


class _Receipt(NamedTuple):
    rows: int
    skipped_rows: int
    #: What the task logged, with the level of each.
    notes: list[tuple[int, str]]


class Team:
    """Keeps the source's counts of rows up to date, and passes on what its workers log."""

    def __init__(self, client: Any, source: Source, activity: str) -> None:
        self.client = client
        self.source = source
        self.activity = activity
        self.size = max(sum(client.nthreads().values()), 1)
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
        """The result for each part, in order. Only a few wait to be fetched at any time."""
        job = self._send(work)
        coming = deque[tuple[Source, Any]]()
        for part in self.parts:
            coming.append((part, self._submit(_do, job, pickle.dumps(part))))
            while coming and (len(coming) > _PARTS_AHEAD * self.size or part is self.parts[-1]):
                done, future = coming.popleft()
                result, receipt = future.result()
                self._note(done, receipt)
                yield pickle.loads(result)

    def fold(
        self,
        work: Callable[[Source], T],
        merge: Callable[[T, T], object],
        parts: list[Source] | None = None,
    ) -> T:
        """The parts' results, merged in a tree. `merge` adds a later result to an earlier one."""
        job = self._send(work)
        merger = self._send(merge)
        parts = parts or self.parts
        level = [self._submit(_do, job, pickle.dumps(part)) for part in parts]
        receipts = {self._submit(itemgetter(1), f): p for f, p in zip(level, parts, strict=True)}
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            merged = [self._submit(_merge, merger, *pair) for pair in pairs]
            level = merged + level[2 * len(merged) :]
        as_completed = import_extra("distributed", "cluster").as_completed
        for future in as_completed(receipts, loop=self.client.loop):
            self._note(receipts[future], future.result())
        return pickle.loads(level[0].result()[0])

    def _send(self, function: Callable[..., object]) -> Any:
        # As a task, and not by `scatter`, whose data is lost with the worker that holds it.
        return self._submit(bytes, pickle.dumps(function))

    def _submit(self, function: Callable[..., object], *arguments: object) -> Any:
        return self.client.submit(function, *arguments, pure=False)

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
