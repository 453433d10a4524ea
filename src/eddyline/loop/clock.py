"""When each row is predicted, and when its label may be learned."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_array, column_or_nulls
from eddyline.base.errors import InputError
from eddyline.base.options import Labels
from eddyline.base.units import parse_stream_span
from eddyline.drift.cadence import without_strays
from eddyline.features.view import ColumnView
from eddyline.loop.events import Events
from eddyline.loop.stream_time import StreamTime, StreamTimes
from eddyline.models.pipeline import Pipeline

#: A class with this share of the labels is common, and could have come once this share of it has.
_COMMON = 0.05


class Clock:
    """Numbers a stream's rows, and dates them and their labels. Without times, rows are time."""

    time: str | None
    delay: int
    label_time: str | None
    #: No label is learned sooner than this after its event, however soon it came.
    hold: int
    rows: int
    #: Without times, a row's time is its number less this.
    offset: int
    stream_time: StreamTime
    #: Labels dated before their events, and labels with no date, which are never learned.
    early: int
    undated: int

    def __init__(self, time: str | None, labels: Labels, first_row: int = 0) -> None:
        if labels.label_time and not time:
            raise InputError("--label-time needs --time, the column that dates the events.")
        timed = time is not None
        self.time = time
        self.label_time = labels.label_time
        self.delay = parse_stream_span("--label-delay", labels.label_delay or 0, timed=timed)
        self.hold = parse_stream_span("--label-timeout", labels.label_timeout or 0, timed=timed)
        self.rows = first_row
        self.offset = 0
        self.stream_time = StreamTime()
        self.early = 0
        self.undated = 0

    @property
    def now(self) -> int:
        return self.stream_time.now if self.time else self.rows - self.offset - 1

    @property
    def immediate(self) -> bool:
        return not (self.delay or self.hold or self.label_time)

    @property
    def wait(self) -> int:
        """The least time between an event and the learning of its label."""
        return max(self.delay, self.hold)

    def skip_to(self, row: int) -> None:
        """Number the next rows from here on, if that is further. No time passes."""
        skipped = max(row - self.rows, 0)
        self.rows += skipped
        self.offset += skipped

    def event_times(self, table: pa.Table, first_row: int) -> Integers:
        """The times that the rows claim."""
        if self.time is None:
            return np.arange(first_row - self.offset, first_row - self.offset + len(table))
        return microseconds(column_or_nulls(table, self.time))

    def settle(self, sample: pa.Table, pipeline: Pipeline) -> None:
        """Start at the sample's time, and hold labels until any common class could have come.

        Otherwise purchases, which arrive before the absence of a purchase can be known, would be
        all that the model had seen of each newest stretch of the stream.
        """
        if not self.time or not len(sample):
            return
        times = self.event_times(sample, 0)
        self.stream_time = StreamTime(int(without_strays(np.sort(times))[0]))
        if self.label_time and not self.hold and pipeline.learner.task == "classify":
            dated = column_or_nulls(sample, self.label_time)
            delays = microseconds(dated) - times
            targets = np.where(is_present(dated), pipeline.labelled(sample).targets, np.nan)
            classes, counts = np.unique(targets[~np.isnan(targets)], return_counts=True)
            common = classes[counts >= _COMMON * counts.sum()]
            self.hold = int(max([0, *(np.quantile(delays[targets == c], _COMMON) for c in common)]))

    def stamp(self, batch: pa.Table | ColumnView, pipeline: Pipeline) -> Events:
        """The next rows of the stream, as events."""
        view = ColumnView.of(batch)
        table = view.table
        numbers = np.arange(self.rows, self.rows + len(table))
        claimed = self.event_times(table, self.rows)
        times, wrong = self._follow(claimed)
        pipeline.encoder.notice(view, self.rows)
        targets, weights, _ = pipeline.labelled(table)
        dues = times
        if self.wait:
            # A delay of n rows means that n more rows are predicted first.
            dues = np.where(wrong, times, np.maximum(times, claimed)) + self.wait + (not self.time)
        if self.label_time:
            dated = view.column(self.label_time)
            known = is_present(dated)
            labelled = ~np.isnan(targets)
            self.early += int((labelled & known & (microseconds(dated) < claimed)).sum())
            self.undated += int((labelled & ~known).sum())
            targets = np.where(known, targets, np.nan)
            dues = np.where(known, np.maximum(dues, microseconds(dated)), dues)
        self.rows += len(table)
        return Events.of(
            view, numbers=numbers, times=times, dues=dues, targets=targets, weights=weights
        )

    def _follow(self, claimed: Integers) -> StreamTimes:
        if self.time:
            return self.stream_time.follow(claimed, self.rows)
        return StreamTimes(claimed, np.zeros(len(claimed), np.bool_))


def microseconds(times: pa.Array | pa.ChunkedArray) -> Integers:
    counts = times.cast(pa.int64())
    return (counts.fill_null(0) if counts.null_count else counts).to_numpy()


def is_present(values: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return as_array(values).is_valid().to_numpy(zero_copy_only=False)
