"""The rows whose labels came last, for a new model to replay."""

import pyarrow as pa

from eddyline.loop.events import Events

#: The most rows that are kept, and about the most memory that they take.
MOST_ROWS, MOST_BYTES = 50_000, 32 << 20


class ReplayBuffer:
    capacity: int
    _batches: list[pa.Table]

    def __init__(self, sample: pa.Table) -> None:
        # Rounded to a power of two, since a table's size depends a little on how it was read.
        width = sample.nbytes // len(sample) + 64
        self.capacity, self._batches = min(MOST_ROWS, MOST_BYTES >> width.bit_length()), []

    def add(self, matured: Events) -> None:
        if matured.size:
            self._batches.append(matured.without_memos().to_table())
        while sum(map(len, self._batches[1:])) >= self.capacity:
            del self._batches[0]
        if len(self._batches) > 64:
            self._batches = [self.followed_by(Events.none()).to_table()]

    def followed_by(self, matured: Events) -> Events:
        """What the spool would hold with these rows added."""
        joined = Events.join([*map(Events.from_table, self._batches), matured.without_memos()])
        return joined.slice(max(joined.size - self.capacity, 0))
