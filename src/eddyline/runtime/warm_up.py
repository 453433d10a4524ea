"""The start of a stream, while there is too little of it to settle on.

Roles, scales and windows settle on the first 4,096 rows, which a slow stream takes long to bring
and a short file never does. Until then a draft of the loop stands in. The input is kept, and goes
through each new draft and at last through the settled loop, which so owes nothing to the drafts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import concat
from eddyline.loop.labels.matching import MOST_HELD, POSITION
from eddyline.models.first_rows import FirstRows
from eddyline.models.model import Model
from eddyline.sources.sizes import SAMPLE_BYTES, row_bytes


class Silence(NamedTuple):
    waited: int
    limit: int


class Interruption(NamedTuple):
    """A silence, or a newer model that took over, after so many events and labels."""

    events: int
    labels: int
    silence: Silence | None
    model: Model | None


class EarlyInput(NamedTuple):
    """Events, the labels that came among them, and what followed, if anything did."""

    events: pa.Table
    labels: pa.Table | None
    silence: Silence | None
    model: Model | None


class WarmUp:
    _first_rows: FirstRows
    #: Their `POSITION` counts from the start of the stream.
    labels: pa.Table | None
    #: The model that a service began with, since its next start may bring another.
    first_model: Model | None
    _interruptions: list[Interruption]

    def __init__(self) -> None:
        self._first_rows = FirstRows()
        self.labels = None
        self.first_model = None
        self._interruptions = []

    def __len__(self) -> int:
        return len(self._first_rows)

    @property
    def events(self) -> pa.Table | None:
        return self._first_rows.table

    @property
    def has_sample(self) -> bool:
        return self.events is not None and FirstRows().completed_by(self.events)

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in (self.events, self.labels) if table is not None)

    @property
    def is_full(self) -> bool:
        """Whether no more may be kept, whatever is still unknown."""
        events = self.events
        if self.labels is not None and len(self.labels) >= MOST_HELD:
            return True
        if events is None or events.nbytes < SAMPLE_BYTES // 2:
            return False
        return bool(row_bytes(events).sum() >= SAMPLE_BYTES)

    def add(self, events: pa.Table, labels: pa.Table | None) -> None:
        if labels is not None and len(labels):
            kept = [] if self.labels is None else [self.labels]
            self.labels = concat([*kept, _moved(labels, len(self))]).combine_chunks()
        if len(events):
            self._first_rows.add(events)

    def interrupt(self, *, silence: Silence | None = None, model: Model | None = None) -> None:
        self._interruptions.append(self._now(silence, model))

    def replay(self) -> Iterator[EarlyInput]:
        assert self.events is not None
        last = Interruption(0, 0, None, None)
        for now in [*self._interruptions, self._now(None, None)]:
            among = None
            if self.labels is not None:
                among = _moved(self.labels[last.labels : now.labels], -last.events)
            yield EarlyInput(self.events[last.events : now.events], among, now.silence, now.model)
            last = now

    def _now(self, silence: Silence | None, model: Model | None) -> Interruption:
        labels = 0 if self.labels is None else len(self.labels)
        return Interruption(len(self), labels, silence, model)


def _moved(labels: pa.Table, rows: int) -> pa.Table:
    if (index := labels.schema.get_field_index(POSITION)) < 0:
        return labels
    return labels.set_column(index, POSITION, pc.add(labels[POSITION], rows))
