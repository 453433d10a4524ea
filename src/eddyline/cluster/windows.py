"""Profiles from workers, who each see only some of a stream's rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from eddyline.base.options import Watching
from eddyline.cluster.team import Team
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.series import Profiles
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.clock import Clock
from eddyline.loop.profiling import fill
from eddyline.loop.stream_time import StreamTime
from eddyline.loop.windows import Windows
from eddyline.models.given_scores import GivenScores
from eddyline.sources import Source

Reader = Callable[[Source], Iterator[pa.Table]]

#: More rows than it takes for any leap of the clock to be believed.
_TELLING_ROWS = 1000


def profile_parts(
    team: Team,
    blank: Profiles,
    read: Reader,
    clock: Clock,
    given: GivenScores | None = None,
    first_row: int = 0,
) -> Profiles:
    """The merged profiles of the batches that `read` makes of each part."""
    if not blank.calendar.timed:  # so that windows of so many rows fall where they do in one pass
        for part, rows in zip(team.parts, list(team.map(_count)), strict=True):
            part.first_row = first_row
            first_row += rows
    profiles = team.fold(partial(_profile_part, blank, read, clock, given), Profiles.merge)
    _drop_strays(profiles)
    return profiles


def _profile_part(
    profiles: Profiles, read: Reader, clock: Clock, given: GivenScores | None, part: Source
) -> Profiles:
    calendar = profiles.calendar
    tables = read(part)
    if (first := next(tables, None)) is not None:
        # Files needn't be given in order of time, and a merge keeps the earliest beginning.
        times = clock.event_times(first.slice(0, SETTLE_ROWS), part.first_row)
        origin = Calendar.infer(times, Watching(), timed=calendar.timed).origin
        profiles.calendar = replace(calendar, origin=min(origin, calendar.origin))
        windows = Windows(calendar)
        windows.open = int(calendar.window_of(times[:1])[0])
        # What is a gap in this part may be filled by another.
        tables = chain([first], tables)
        fill(profiles, windows, tables, clock, given, first_row=part.first_row, doubting=False)
    return profiles


def _drop_strays(profiles: Profiles) -> None:
    """Drop the merged windows whose dates one pass would not have believed."""
    calendar = profiles.calendar
    stream_time = StreamTime.on(calendar)
    for window, profile in list(profiles.windows()) if calendar.timed else ():
        last = calendar.bounds(window)[1] - 1
        stream_time.follow(np.full(min(profile.rows, _TELLING_ROWS), last))
        if profile.rows and stream_time.now != last:
            profiles.drop(window)


def _count(part: Source) -> int:
    return sum(map(len, part.batches([])))
