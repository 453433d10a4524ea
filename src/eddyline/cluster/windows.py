"""Profiles from workers, who each see only some of a stream's rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.options import Watching
from eddyline.cluster.team import Team
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.series import Profiles
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.clock import Clock
from eddyline.loop.profiling import fill
from eddyline.loop.windows import Piece, Windows
from eddyline.models.given_scores import GivenScores
from eddyline.sources import Source

Reader = Callable[[Source], Iterator[pa.Table]]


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
            part.first_row, first_row = first_row, first_row + rows
    profiles = team.fold(partial(_profile_part, blank, read, clock, given), Profiles.merge)
    _drop_strays(profiles)
    return profiles


class _PartWindows(Windows):
    """Takes every row at its word: what is a gap in this part may be filled by another."""

    def cut(self, times: Integers) -> Iterator[Piece]:
        if self.open is None:
            self.open = int(self.calendar.window_of(times[:1])[0])
        return super().cut(times)

    def _doubt(self, leap: int, rows: int) -> int:
        return 0


def _profile_part(
    profiles: Profiles, read: Reader, clock: Clock, given: GivenScores | None, part: Source
) -> Profiles:
    calendar, tables = profiles.calendar, read(part)
    if (first := next(tables, None)) is not None:
        # Files needn't be given in order of time, and a merge keeps the earliest beginning.
        times = clock.event_times(first.slice(0, SETTLE_ROWS), part.first_row)
        origin = Calendar.settle(times, Watching(), timed=calendar.timed).origin
        profiles.calendar = replace(calendar, origin=min(origin, calendar.origin))
        fill(profiles, _PartWindows(calendar), chain([first], tables), clock, given, part.first_row)
    return profiles


def _drop_strays(profiles: Profiles) -> None:
    """Drop the merged windows whose dates one pass would not have believed."""
    clock = Windows(profiles.calendar)
    for window, profile in list(profiles.windows()) if profiles.calendar.timed else ():
        pieces = list(clock.cut(np.broadcast_to(profiles.calendar.bounds(window)[0], profile.rows)))
        if pieces and all(piece.stray for piece in pieces):
            profiles.drop(window)


def _count(part: Source) -> int:
    return sum(map(len, part.batches([])))
