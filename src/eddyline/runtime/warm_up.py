"""The start of a stream, while there is too little of it to settle on.

Roles, scales and windows settle on the first 4,096 rows, which a slow stream takes long to bring
and a short file never does. Until then a draft of the loop stands in. The input is kept, and goes
through each new draft and at last through the settled loop, which so owes nothing to the drafts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import concat
from eddyline.loop.labels.matching import MOST_HELD, POSITION
from eddyline.models.first_rows import FirstRows
from eddyline.sources.sizes import SAMPLE_BYTES, row_bytes


class Silence(NamedTuple):
    after_rows: int
    waited: int
    limit: int


class Stretch(NamedTuple):
    """Events, the labels that came among them, and the silence that followed, if one did."""

    events: pa.Table
    labels: pa.Table | None
    silence: Silence | None


class WarmUp:
    _first_rows: FirstRows
    #: Their `POSITION` counts from the start of the stream.
    labels: pa.Table | None
    silences: list[Silence]

    def __init__(self) -> None:
        self._first_rows = FirstRows()
        self.labels = None
        self.silences = []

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
        if events is None or events.nbytes < SAMPLE_BYTES // 2:
            return False
        return bool(row_bytes(events).sum() >= SAMPLE_BYTES)

    def add(self, events: pa.Table, labels: pa.Table | None) -> None:
        if labels is not None and len(labels):
            kept = [] if self.labels is None else [self.labels]
            self.labels = concat([*kept, _moved(labels, len(self))]).combine_chunks()[-MOST_HELD:]
        if len(events):
            self._first_rows.add(events)

    def replay(self) -> Iterator[Stretch]:
        assert self.events is not None
        labels = self.labels
        done = 0
        for silence in [*self.silences, None]:
            stop = silence.after_rows if silence else len(self)
            among = None
            if labels is not None:
                came = np.ones(len(labels), np.bool_)
                if POSITION in labels.schema.names:
                    came = labels[POSITION].fill_null(0).to_numpy() <= stop
                among = _moved(labels.filter(came), -done)
                labels = labels.filter(~came)
            yield Stretch(self.events[done:stop], among, silence)
            done = stop


def _moved(labels: pa.Table, rows: int) -> pa.Table:
    if (index := labels.schema.get_field_index(POSITION)) < 0:
        return labels
    return labels.set_column(index, POSITION, pc.add(labels[POSITION], rows))
