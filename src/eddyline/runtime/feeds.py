"""A source's batches as the loop wants them: new rows only, in order, and never a long wait.

A feed yields an empty table when it has nothing, so that its reader can attend to other things.
Whatever it has yielded counts as taken in the checkpoint, and nothing else does.
"""

import queue
import threading
from collections.abc import Iterator
from contextvars import copy_context
from time import monotonic

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.units import SECOND
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.deduplication import Deduplicator, mark_files
from eddyline.runtime.watermark import Watermark
from eddyline.sources import Source
from eddyline.sources.kafka.source import KafkaSource

_TICK_SECONDS = 0.2
#: After a signal, a pipe is read until it pauses or for this long: what is in it won't come again.
_DRAIN_SECONDS = 2.0


class Feed:
    """Files, frames and pipes, whose rows are recognised by their content."""

    def __init__(self, source: Source, state: Checkpoint, lateness: int) -> None:
        self.source, self._state, self._lateness = source, state, lateness
        #: How long the source had brought nothing, in microseconds, when it was last asked.
        self.quiet = 0
        self._heard = monotonic()

    def tables(
        self, batches: Iterator[pa.Table], joined: list[str], stop: list[int]
    ) -> Iterator[pa.Table]:
        """`joined` names the columns that a join adds. Ends early once `stop` holds a signal."""
        source, state = self.source, self._state
        marks = mark_files(source.paths)
        if marks and not joined:  # a join must meet every event again, for its later labels
            unchanged = state.seen.unchanged(marks)
            if not source.leave_out(unchanged):
                return
            marks = {path: mark for path, mark in marks.items() if path not in unchanged}
        sieve = Deduplicator(
            state.seen, source.name, source.time, marks, joined, strict=not source.live
        )
        ordering = source.live and self._lateness
        for table in sieve.sift(self._listen(batches, stop) if source.live else batches):
            state.skipped_rows += sieve.count_skipped(source.skipped_rows)
            yield self._in_order({0: table}, {0} if len(table) else set()) if ordering else table
            if stop and not source.live:
                return
        state.skipped_rows += sieve.count_skipped(source.skipped_rows)
        if not stop:
            sieve.finish()
        if state.watermark:
            yield state.watermark.release_until()

    def commit(self) -> None:
        """The checkpoint has been saved."""

    def _listen(self, batches: Iterator[pa.Table], stop: list[int]) -> Iterator[pa.Table]:
        arrived: queue.Queue[pa.Table | Exception | None] = queue.Queue(maxsize=1)

        def read() -> None:
            try:
                for table in batches:
                    arrived.put(table)
                arrived.put(None)
            except Exception as error:
                arrived.put(error)

        reader = threading.Thread(target=copy_context().run, args=[read], daemon=True)
        reader.start()
        until = float("inf")
        while monotonic() < until:
            draining = bool(stop)
            if draining:
                until = min(until, monotonic() + _DRAIN_SECONDS)
            try:
                table = arrived.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                table = None if draining else pa.table({})
            if table is None:
                return
            if isinstance(table, Exception):
                raise table
            self._hear(bool(len(table)))
            yield table

    def _hear(self, something: bool) -> None:
        self._heard = monotonic() if something else self._heard
        self.quiet = 0 if something else round((monotonic() - self._heard) * SECOND)

    def _in_order(self, arrived: dict[int, pa.Table], awaited: set[int]) -> pa.Table:
        """Hold each partition's rows, and give out those whose turn has come."""
        watermark = self._watermark
        for partition, table in arrived.items():
            if len(table):
                watermark.add(partition, table, self._lateness)
        if not awaited and self.quiet > self._lateness:
            return watermark.release_until()
        return watermark.release(awaited, self._lateness)

    @property
    def _watermark(self) -> Watermark:
        if self._state.watermark is None:
            self._state.watermark = Watermark(str(self.source.time))
        return self._state.watermark


class TopicFeed(Feed):
    """A Kafka topic, whose rows are recognised by their offsets."""

    source: KafkaSource

    def tables(
        self, batches: Iterator[pa.Table], joined: list[str], stop: list[int]
    ) -> Iterator[pa.Table]:
        source, subscription = self.source, self.source.subscription
        skipped_before, arrived = self._state.skipped_rows, {}
        for table in batches:
            if len(table):
                arrived[source.partition] = table
                continue
            self._hear(bool(arrived) or not subscription.joined)
            self._state.skipped_rows = skipped_before + source.skipped_rows
            if source.time:
                yield self._in_order(arrived, awaited := subscription.awaited())
                subscription.rest(self._watermark.ahead(awaited))
            else:
                yield concat([*arrived.values(), table])
            arrived = {}
            if stop:
                return

    def commit(self) -> None:
        self.source.subscription.commit()
