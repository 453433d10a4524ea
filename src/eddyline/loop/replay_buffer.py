"""The rows whose labels came last, for a new model to replay."""

import numpy as np
import pyarrow as pa

from eddyline.loop.events import Events
from eddyline.sources.sizes import row_bytes

#: The most rows that are kept, and about the most memory that their values take.
MOST_ROWS = 50_000
MOST_BYTES = 32 << 20
#: Batches are made into one when there are more than this.
_MOST_BATCHES = 64


class ReplayBuffer:
    capacity: int
    _batches: list[pa.Table]

    def __init__(self) -> None:
        self.capacity = MOST_ROWS
        self._batches = []

    def add(self, matured: Events) -> None:
        if matured.size:
            self._batches.append(matured.without_predictions().to_table())
        while sum(map(len, self._batches[1:])) >= self.capacity:
            del self._batches[0]
        if (surplus := sum(map(len, self._batches)) - self.capacity) > 0:
            self._batches[0] = self._batches[0].slice(surplus)
        size = sum(batch.get_total_buffer_size() for batch in self._batches)
        if len(self._batches) > _MOST_BATCHES or size > 2 * MOST_BYTES:
            kept = self.followed_by(Events.none())
            self._batches = [kept.take(np.arange(kept.size)).to_table()]

    def clear(self) -> None:
        self._batches = []

    def followed_by(self, matured: Events) -> Events:
        """What the buffer would hold with these rows added."""
        joined = Events.join([*map(Events.from_table, self._batches), matured])
        latest = joined.slice(max(joined.size - self.capacity, 0))
        fitting = row_bytes(latest.table)[::-1].cumsum().searchsorted(MOST_BYTES, "right")
        return latest.slice(latest.size - int(fitting)) if latest.table.num_columns else latest
