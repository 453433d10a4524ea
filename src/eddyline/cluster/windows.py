"""Windows for workers, who each see only some of a stream's rows."""

from collections.abc import Iterator

import numpy as np

from eddyline.cluster.team import Team
from eddyline.drift.keys import Integers
from eddyline.drift.profiles import Profiles
from eddyline.loop.windows import Piece, Windows
from eddyline.sources import Source


class PartWindows(Windows):
    """Takes every row at its word: what is a gap in this part may be filled by another."""

    def cut(self, times: Integers) -> Iterator[Piece]:
        if self.open is None:
            self.open = int(self.calendar.window_of(times[:1])[0])
        return super().cut(times)

    def _doubt(self, leap: int, rows: int) -> int:
        return 0


def number_rows(team: Team) -> None:
    """Count each part's rows, so that windows of so many rows fall where they do in one pass."""
    first = 0
    for part, rows in zip(team.parts, list(team.map(_count)), strict=True):
        part.first_row, first = first, first + rows


def drop_strays(profiles: Profiles) -> None:
    """Drop the merged windows whose dates one pass would not have believed."""
    clock = Windows(profiles.calendar)
    for window, profile in list(profiles.windows()) if profiles.calendar.timed else ():
        pieces = list(clock.cut(np.broadcast_to(profiles.calendar.bounds(window)[0], profile.rows)))
        if pieces and all(piece.stray for piece in pieces):
            profiles.drop(window)


def _count(part: Source) -> int:
    return sum(map(len, part.batches([])))
