"""When each row is predicted, and when its label may be learned."""

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import column_or_nulls
from eddyline.base.errors import InputError
from eddyline.base.options import Labels
from eddyline.base.units import DAY, parse_stream_span
from eddyline.loop.events import Events
from eddyline.models.pipeline import Pipeline

#: One row alone can't move the clock further than this, so a stray date makes no label due.
BELIEVABLE = 365 * DAY
#: Before any time.
DAWN = np.iinfo(np.int64).min // 2


class Clock:
    """Never runs backwards: a row that comes late is handled at the latest time seen."""

    time: str | None
    delay: int
    label_time: str | None
    #: No label is learned sooner than this after its event, however soon it came.
    hold: int
    rows: int
    now: int
    #: The time that the last row claimed.
    last: int
    #: Labels dated before their events, and labels with no date, which are never learned.
    early: int
    undated: int

    def __init__(self, time: str | None, labels: Labels, first_row: int = 0) -> None:
        if labels.label_time and not time:
            raise InputError("--label-time needs --time, the column that dates the events.")
        timed = time is not None
        self.time, self.label_time = time, labels.label_time
        self.delay = parse_stream_span("--label-delay", labels.label_delay or 0, timed=timed)
        self.hold = parse_stream_span("--label-timeout", labels.label_timeout or 0, timed=timed)
        self.rows, self.now, self.last, self.early, self.undated = first_row, DAWN, DAWN, 0, 0

    @property
    def immediate(self) -> bool:
        return not (self.delay or self.hold or self.label_time)

    @property
    def wait(self) -> int:
        """The least time between an event and the learning of its label."""
        return max(self.delay, self.hold)

    def event_times(self, table: pa.Table, first_row: int) -> Integers:
        if self.time is None:
            return first_row + np.arange(len(table))
        return microseconds(column_or_nulls(table, self.time))

    def settle(self, sample: pa.Table, pipeline: Pipeline) -> None:
        """Hold every label until any common class could have come.

        Otherwise purchases, which arrive before the absence of a purchase can be known, would be
        all that the model had seen of each newest stretch of the stream.
        """
        if self.label_time and not self.hold and pipeline.learner.task == "classify":
            dated = column_or_nulls(sample, self.label_time)
            delays = microseconds(dated) - self.event_times(sample, 0)
            targets = np.where(_present(dated), pipeline.supervision(sample).targets, np.nan)
            classes, counts = np.unique(targets[~np.isnan(targets)], return_counts=True)
            common = classes[counts >= 0.05 * counts.sum()]
            self.hold = int(max([0, *(np.quantile(delays[targets == c], 0.05) for c in common)]))

    def stamp(self, table: pa.Table, pipeline: Pipeline) -> Events:
        """The next rows of the stream, as events."""
        numbers, claimed = self.rows + np.arange(len(table)), self.event_times(table, self.rows)
        previous = np.concatenate([[claimed[0] if self.last == DAWN else self.last], claimed[:-1]])
        believed = np.where(claimed - previous > BELIEVABLE, previous, claimed)
        times = np.maximum.accumulate(np.maximum(believed, self.now))
        pipeline.encoder.notice(table, self.rows)
        targets, weights, prediction_state = pipeline.supervision(table)
        # A delay of n rows means that n more rows are predicted first.
        wait = self.wait
        dues = (np.maximum(times, claimed) if wait else times) + wait + bool(wait and not self.time)
        if self.label_time:
            dated = column_or_nulls(table, self.label_time)
            known, labelled = _present(dated), ~np.isnan(targets)
            self.early += int((labelled & known & (microseconds(dated) < claimed)).sum())
            self.undated += int((labelled & ~known).sum())
            targets = np.where(known, targets, np.nan)
            dues = np.where(known, np.maximum(dues, microseconds(dated)), dues)
        self.rows, self.now, self.last = self.rows + len(table), int(times[-1]), int(claimed[-1])
        return Events(
            table, numbers, times, dues, targets, weights, prediction_state, prediction_state
        )


def microseconds(times: pa.Array) -> Integers:
    return times.cast(pa.int64()).fill_null(0).to_numpy()


def _present(values: pa.Array) -> np.ndarray:
    return values.is_valid().to_numpy(zero_copy_only=False)
