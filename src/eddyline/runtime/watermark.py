"""Putting a live stream's events in order of time (Akidau and others, "MillWheel", 2013)."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import concat
from eddyline.base.units import HOUR
from eddyline.loop.clock import microseconds
from eddyline.loop.events import NEVER
from eddyline.loop.stream_time import DAWN, StreamTime

#: Past this many bytes of held rows, the oldest go on without waiting.
MOST_BYTES = 128 << 20
#: A partition that is ahead of the others stops being read once this much of it is held.
_AHEAD_BYTES = 8 << 20
#: Rows that are this far ahead of those that follow them don't wait for their time.
_WRONG_CLOCK = HOUR
#: A partition's batches are made into one when there are more than this.
_MOST_PARTS = 64


class _Held(NamedTuple):
    rows: pa.Table
    #: In order: each row's time or, if it is too late, the time that its partition had reached.
    turns: Integers


class Watermark:
    """Holds each row until every partition that is waited for has passed it by `lateness`.

    >>> watermark = Watermark("at")
    >>> watermark.add(0, pa.table({"at": [10, 30, 20, 40, 41]}), lateness=15)
    >>> watermark.release([0], lateness=15)["at"].to_pylist(), len(watermark)
    ([10, 20], 3)
    """

    time: str
    _held: dict[int, list[_Held]]
    #: For each partition, the time that it has reached and the time of its last row.
    _reached: dict[int, tuple[int, int]]

    def __init__(self, time: str) -> None:
        self.time = time
        self._held = {}
        self._reached = {}

    def __len__(self) -> int:
        return sum(len(part.rows) for parts in self._held.values() for part in parts)

    def add(self, partition: int, table: pa.Table, lateness: int) -> None:
        claimed = microseconds(table[self.time])
        before, last = self._reached.get(partition, (DAWN, DAWN))
        tolerance = max(lateness, _WRONG_CLOCK)
        parts = self._held.setdefault(partition, [])
        if (usual := int(np.median(claimed))) < before - tolerance:
            # The partition had been carried off by a wrong clock, or this is an old backlog.
            before = last = usual
            parts[:] = [_Held(rows, np.minimum(turns, usual)) for rows, turns in parts]
        wrong = StreamTime(before, tolerance, long_gap=NEVER).follow(claimed).wrong
        times = np.where(wrong, DAWN, claimed)
        # It takes two rows in a row to move a partition on, so that one wild date doesn't.
        agreed = np.minimum(times, np.append(last, times[:-1]))
        reached = np.maximum.accumulate(np.maximum(agreed, before))
        turns = np.where(wrong, reached, np.maximum(times, reached - lateness))
        self._reached[partition] = int(reached[-1]), int(times[-1])
        parts.append(_in_turn([_Held(table, turns)]))
        if len(parts) > _MOST_PARTS:
            parts[:] = [_in_turn(parts)]

    def release(self, awaited: Collection[int], lateness: int) -> pa.Table:
        """The rows whose turn has come. With no partition to wait for, the furthest one decides."""
        furthest = max((reached for reached, _ in self._reached.values()), default=DAWN)
        mark = min(map(self._time_of, awaited), default=furthest) - lateness
        if sum(map(self._bytes, self._held)) > MOST_BYTES:
            turns = [part.turns for parts in self._held.values() for part in parts]
            mark = max(mark, int(np.quantile(np.concatenate(turns), 0.25, method="lower")))
        return self.release_until(mark)

    def release_until(self, mark: int = NEVER) -> pa.Table:
        ready = []
        for _, parts in sorted(self._held.items()):
            cuts = [(*part, int(part.turns.searchsorted(mark, "right"))) for part in parts]
            ready += [_Held(rows[:cut], turns[:cut]) for rows, turns, cut in cuts if cut]
            parts[:] = [_Held(rows[n:], turns[n:]) for rows, turns, n in cuts if n < len(rows)]
        return _in_turn(ready).rows if ready else pa.table({})

    def ahead(self, awaited: Collection[int]) -> set[int]:
        """The partitions that should rest until the slowest has caught up."""
        slowest = min(map(self._time_of, awaited), default=NEVER)
        enough = min(_AHEAD_BYTES, MOST_BYTES // (2 * len(self._held) + 1))
        return {p for p in self._held if self._time_of(p) > slowest and self._bytes(p) > enough}

    def _time_of(self, partition: int) -> int:
        return self._reached.get(partition, (DAWN, DAWN))[0]

    def _bytes(self, partition: int) -> int:
        return sum(part.rows.nbytes for part in self._held[partition])


def _in_turn(parts: list[_Held]) -> _Held:
    turns = np.concatenate([part.turns for part in parts])
    rows = concat(part.rows for part in parts)
    if len(parts) == 1 and (turns[1:] >= turns[:-1]).all():
        return _Held(rows, turns)
    order = np.argsort(turns, kind="stable")
    return _Held(rows.take(order), turns[order])
