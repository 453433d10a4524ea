"""A stream's windows, profiled without being watched."""

from collections.abc import Iterable

import pyarrow as pa

from eddyline.drift.profiles.series import Profiles
from eddyline.loop.clock import Clock
from eddyline.loop.windows import Windows
from eddyline.models.given_scores import GivenScores


def fill(
    profiles: Profiles,
    windows: Windows,
    tables: Iterable[pa.Table],
    clock: Clock,
    given: GivenScores | None,
    row: int = 0,
) -> None:
    """`row` is the place of the first row in the whole stream."""
    for table in tables:
        observed = profiles.prepare(table)
        scores = given.read(table) if given and given.columns else None
        for window, start, stop, closes, stray in windows.cut(clock.event_times(table, row)):
            if not stray:
                part = None if scores is None else scores[start:stop]
                profiles.update(observed, start, stop, part)
            if closes:
                profiles.close(window)
        row += len(table)
    profiles.close(windows.open or 0)
