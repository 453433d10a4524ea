"""A stream's windows, profiled without being watched."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import column_or_nulls
from eddyline.base.options import Watching
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.profiler import Profiler
from eddyline.drift.profiles.series import Profiles
from eddyline.features.view import ColumnView
from eddyline.loop.clock import Clock
from eddyline.loop.stream_time import StreamTime
from eddyline.loop.validator import ProgressiveValidator
from eddyline.loop.windows import Windows
from eddyline.models.first_rows import sample_of
from eddyline.models.given_scores import GivenScores


def infer_profiler(
    validator: ProgressiveValidator,
    sample: pa.Table,
    watching: Watching,
    score: str | None,
    reference: Profiles | None = None,
) -> tuple[Calendar, Profiler]:
    """The windows of the stream that begins with `sample`, and how its columns are profiled.

    Rows beyond a sample's usual length count only if that has too few dates to show a rhythm.
    """
    encoder = validator.model.pipeline.encoder
    clock = validator.clock
    times = clock.event_times(sample, clock.rows)
    first = times[: len(sample := sample_of(sample))]
    if Calendar.needs_more(first, watching, timed=bool(clock.time)):
        times = _first_dates(times, len(first))
    else:
        times = first
    trusted = ~StreamTime(clock.now).follow(times).wrong if clock.time else slice(None)
    calendar = Calendar.infer(
        times[trusted], watching, timed=bool(clock.time), timezone=encoder.timezone
    )
    # The first events may lack a column that a trained model knows.
    known = {name: column_or_nulls(sample, name) for name in encoder.roles}
    columns = dict(zip(sample.schema.names, sample.columns, strict=True))
    profiler = Profiler.infer(
        encoder.roles,
        calendar,
        pa.table(columns | known),
        watching,
        times=first,
        columns=encoder.columns,
        reserved=encoder.reserved,
        score=score,
        seed=encoder.seed,
        reference=reference,
    )
    return calendar, profiler


def _first_dates(times: Integers, least: int) -> Integers:
    """The times up to the first row of the third date, however many more a batch has brought."""
    starts = np.sort(np.unique(times, return_index=True)[1])
    return times[: max(starts[2] + 1, least)] if len(starts) > 2 else times


def fill(
    profiles: Profiles,
    windows: Windows,
    tables: Iterable[pa.Table],
    clock: Clock,
    given: GivenScores | None,
    *,
    first_row: int = 0,
    doubting: bool = True,
) -> None:
    """Profile rows in their windows. Unless `doubting`, no leap of their clock is doubted."""
    stream_time = StreamTime.on(profiles.calendar)
    for table in filter(len, tables):
        claimed = clock.event_times(table, first_row)
        times = stream_time.follow(claimed).times if doubting else np.maximum.accumulate(claimed)
        if stream_time.rewound and windows.open is not None:
            profiles.close(windows.open)
            windows.open = int(profiles.calendar.window_of(times[:1])[0])
        scores = given.read(table) if given and given.columns else None
        windows.observe(profiles, ColumnView(table), windows.place(times, claimed), scores)
        first_row += len(table)
    profiles.close(windows.open or 0)
