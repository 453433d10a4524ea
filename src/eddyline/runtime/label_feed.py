"""Labels that are read beside a live stream of events, and kept level with it."""

from collections.abc import Callable, Iterator
from time import monotonic

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import log
from eddyline.loop.labels.join import LabelColumns, LabelJoin
from eddyline.loop.labels.matching import MOST_HELD, POSITION, TIME
from eddyline.loop.stream_time import DAWN
from eddyline.runtime.checkpoint import FeedState
from eddyline.runtime.feeds import Feed, feed_type
from eddyline.sources import Source
from eddyline.sources.inputs import EmptyInput

#: Events wait no longer than this for labels that can't be read.
_PATIENCE_SECONDS = 60.0
#: A topic that holds no label yet is looked at again after this long.
_REOPEN_SECONDS = 1.0
#: The labels have got as far as the median of so many, which a wrong date or two can't move.
_LATEST = 9


class LabelFeed:
    """Reads labels as far as the events have got, and little further.

    Events that ran ahead of a backlog of labels would time out. Labels that ran far ahead of a
    backlog of events would have to be held.
    """

    def __init__(
        self, open_source: Callable[[], Source], join: LabelJoin, state: FeedState, stop: list[int]
    ) -> None:
        self._open_source = open_source
        self._join = join
        self._state = state
        self._stop = stop
        self._feed: Feed | None = None
        self._tables: Iterator[pa.Table] = iter(())
        self._open_at = 0.0
        #: The time that the bulk of the latest labels had.
        self._reached = DAWN
        self._open()

    def until(self, time: int, held: int) -> Iterator[pa.Table]:
        """The labels that have come by a time. `held` are waiting for their events already."""
        if self._feed is None and monotonic() >= self._open_at:
            self._open()
        if (feed := self._feed) is None:
            return
        heard = monotonic()
        if self._reached > time and held >= MOST_HELD // 2:
            return
        for table in self._tables:
            if feed.caught_up:
                table = concat([table, feed.flush()])
            if len(table):
                heard = monotonic()
                held += len(table)
                yield self._read(table)
            ahead = self._reached > time if self._columns.arrival else held >= MOST_HELD // 2
            if ahead or feed.caught_up or self._stop:
                return
            if monotonic() - heard > _PATIENCE_SECONDS:
                log.warning(f"Events go on without their labels. {feed.trouble or ''}".strip())
                return

    def commit(self) -> None:
        if self._feed:
            self._feed.commit()

    def _open(self) -> None:
        try:
            source = self._open_source()
        except EmptyInput:
            self._open_at = monotonic() + _REOPEN_SECONDS
            return
        self._columns = LabelColumns.of(source, self._join.given, self._join.events)
        source.time = self._columns.arrival
        self._feed = feed_type(source)(source, self._state, self._stop)
        batches = source.batches(self._columns.names, activity="Running")
        self._tables = (view.table for view in self._feed.views(batches))

    def _read(self, table: pa.Table) -> pa.Table:
        labels = self._columns.read(table)
        if not self._columns.arrival:
            return labels.append_column(POSITION, [np.zeros(len(labels), np.int64)])
        if len(labels):
            self._reached = int(np.median(labels[TIME].to_numpy()[-_LATEST:]))
        return labels
