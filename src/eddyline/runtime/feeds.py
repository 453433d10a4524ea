"""A source's batches as the loop wants them: new rows only, in order, and never a long wait.

A feed yields an empty batch when it has nothing, so that its reader can attend to other things.
Whatever it has yielded counts as taken in the checkpoint, and nothing else does.
"""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from contextvars import copy_context
from time import monotonic
from typing import Any

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.cores import SecondCore, started_ahead
from eddyline.base.units import SECOND
from eddyline.features.view import ColumnView, Question
from eddyline.runtime.checkpoint import FeedState
from eddyline.runtime.deduplication import Deduplicator
from eddyline.runtime.watermark import Watermark
from eddyline.sources import Source
from eddyline.sources.kafka.source import KafkaSource

_TICK_SECONDS = 0.2
#: After a signal, a pipe is read until it pauses or for this long: what is in it won't come again.
_DRAIN_SECONDS = 2.0


class Feed:
    """Files, frames and pipes.

    Parameters
    ----------
    source
        What is read.
    state
        The checkpoint's record of it, which the feed keeps up to date.
    stop
        Holds a signal, once one has come. The feed then ends early.
    lateness
        How long a live source's rows wait for earlier ones.
    in_use
        Drops the columns that must not be stored.
    """

    def __init__(
        self,
        source: Source,
        state: FeedState,
        stop: list[int],
        lateness: int = 0,
        in_use: Callable[[ColumnView], ColumnView] = lambda view: view,
    ) -> None:
        self.source = source
        #: How long the source had brought nothing, in microseconds, when it was last asked.
        self.quiet = 0
        #: What the loop last asked of a batch's columns, and so will ask of the next.
        self.readings: list[Question] = []
        self._state = state
        self._stop = stop
        self._lateness = lateness
        self._in_use = in_use
        self._heard = monotonic()

    @property
    def caught_up(self) -> bool:
        """Whether all that the source holds now has been read."""
        return self.quiet > 0

    @property
    def trouble(self) -> str | None:
        """Why nothing comes, if that is known."""
        return None

    def views(
        self, batches: Iterator[Any], deduplicator: Deduplicator | None = None
    ) -> Iterator[ColumnView]:
        """The rows to take from `batches`, which are tables or views of them."""
        source = self.source
        state = self._state
        views: Iterator[ColumnView]
        views = map(ColumnView.of, self._listen(batches) if source.live else batches)
        if source.repeatable:
            views = self._prepared(views, deduplicator)
        skipped_before = state.skipped_rows
        for view in deduplicator.unseen(views) if deduplicator else views:
            self._count_skipped(deduplicator, skipped_before)
            if source.live and self._lateness:
                view = self._in_order({0: view.table}, {0} if len(view) else set())
            yield view
            if self._stop and not source.live:
                return
        self._count_skipped(deduplicator, skipped_before)
        if deduplicator and not self._stop:
            deduplicator.finish()
        if state.watermark:
            yield ColumnView(self.flush())

    def flush(self) -> pa.Table:
        """The rows that are held to be put in order."""
        return self._state.watermark.release_until() if self._state.watermark else pa.table({})

    def commit(self) -> None:
        """The checkpoint has been saved."""

    def _count_skipped(self, deduplicator: Deduplicator | None, before: int) -> None:
        if deduplicator:
            self._state.skipped_rows += deduplicator.count_skipped(self.source.skipped_rows)
        else:
            self._state.skipped_rows = before + self.source.skipped_rows

    def _prepared(
        self, views: Iterator[ColumnView], deduplicator: Deduplicator | None
    ) -> Iterator[ColumnView]:
        """Each batch's columns are hashed and read on another thread, during the one before."""

        def prepare(view: ColumnView) -> ColumnView:
            if deduplicator:
                deduplicator.hashes(view)
            view.read(self.readings)
            return view

        with closing(SecondCore("preparer")) as preparer:
            coming = (preparer.start(prepare, view) for view in views)
            for prepared in started_ahead(coming, 1):
                yield prepared()

    def _listen(self, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        arrived: queue.Queue[pa.Table | Exception | None] = queue.Queue(maxsize=1)

        def read() -> None:
            try:
                for table in batches:
                    arrived.put(table)
                arrived.put(None)
            except Exception as error:
                arrived.put(error)

        threading.Thread(target=copy_context().run, args=[read], daemon=True).start()
        until = float("inf")
        while monotonic() < until:
            draining = bool(self._stop)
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

    def _in_order(self, arrived: dict[int, pa.Table], awaited: set[int]) -> ColumnView:
        """Hold each partition's rows, and give out those whose turn has come."""
        if self._state.watermark is None:
            self._state.watermark = Watermark(str(self.source.time))
        watermark = self._state.watermark
        for partition, table in arrived.items():
            if len(table):
                watermark.add(partition, self._in_use(ColumnView(table)).table, self._lateness)
        if not awaited and self.quiet > self._lateness:
            return ColumnView(watermark.release_until())
        return ColumnView(watermark.release(awaited, self._lateness))


class TopicFeed(Feed):
    """A Kafka topic, whose rows are recognised by their offsets."""

    source: KafkaSource

    @property
    def caught_up(self) -> bool:
        return self.source.subscription.caught_up

    @property
    def trouble(self) -> str | None:
        return self.source.subscription.trouble

    def views(
        self, batches: Iterator[Any], deduplicator: Deduplicator | None = None
    ) -> Iterator[ColumnView]:
        source = self.source
        state = self._state
        subscription = source.subscription
        skipped_before = state.skipped_rows
        arrived: dict[int, pa.Table] = {}
        for table in batches:
            if len(table):
                arrived[source.partition] = table
                continue
            self._hear(bool(arrived) or not (subscription.joined or self.trouble))
            self._count_skipped(None, skipped_before)
            if source.time:
                yield self._in_order(arrived, awaited := subscription.awaited())
                assert state.watermark is not None
                subscription.rest(state.watermark.ahead(awaited))
            else:
                yield ColumnView(concat([*arrived.values(), table]))
            arrived = {}
            if self._stop:
                return

    def commit(self) -> None:
        self.source.subscription.commit()


def feed_type(source: Source) -> type[Feed]:
    return TopicFeed if isinstance(source, KafkaSource) else Feed
