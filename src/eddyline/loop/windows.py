"""Cutting a stream's batches at the ends of windows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.units import DAY
from eddyline.drift.calendar import Calendar

#: How many rows in a row must agree before the clock is taken past a long gap, or past a year.
_WITNESSES, _WITNESSES_OF_A_YEAR = 3, 100


class Piece(NamedTuple):
    """Rows `start` to `stop` of a batch, met while `window` was open."""

    window: int
    start: int
    stop: int
    #: The window ends after these rows.
    closes: bool = False
    #: The rows belong to another time: predict and learn them, but don't watch them.
    stray: bool = False


class Windows:
    """Follows a stream's clock, which only moves forward.

    A row from a window that has closed is late. A row far ahead is a stray until enough others
    follow it, so that one event dated 2099 doesn't make all the rest late.

    >>> from eddyline.base.options import Watching
    >>> rows = np.arange(5)
    >>> windows = Windows(Calendar.settle(rows, Watching(window="3"), timed=False))
    >>> [tuple(piece)[:4] for piece in windows.cut(rows)]
    [(0, 0, 3, True), (1, 3, 5, False)]
    """

    calendar: Calendar
    open: int | None
    late: int
    #: Rows from before the stream began or from far ahead, which no row has since borne out.
    strays: int
    _witnesses: int

    def __init__(self, calendar: Calendar) -> None:
        self.calendar, self.open = calendar, None
        self.late = self.strays = self._witnesses = 0

    def cut(self, times: NDArray[np.int64]) -> Iterator[Piece]:
        """Pieces that cover the batch in order. The state keeps step with the piece last given."""
        if not len(times):
            return
        calendar = self.calendar
        windows, first, gap = calendar.window_of(times), calendar.first_window, calendar.longest_gap
        starts = np.append(0, np.flatnonzero(np.diff(windows)) + 1)
        stops = [*starts[1:].tolist(), len(times)]
        for window, start, stop in zip(
            windows[starts].tolist(), starts.tolist(), stops, strict=True
        ):
            current = self.open = first if self.open is None else self.open
            if window - current - 1 > gap:
                doubted = self._doubt(window - current, stop - start)
                if doubted:
                    yield Piece(current, start, start + doubted, stray=True)
                    start += doubted
                if start == stop:
                    continue
                self.strays -= self._witnesses
            self._witnesses = 0
            if window < current:
                self.strays += (stop - start) * (window < first - gap)
                self.late += (stop - start) * (window >= first - gap)
                yield Piece(current, start, stop, stray=True)
                continue
            for ended in range(current, min(window, current + gap + 1)):
                yield Piece(ended, start, start, closes=True)
                self.open = ended + 1 if ended < current + gap else window
            # Closing along with the last rows halves the pieces of an ordinary stream.
            closes = stop < len(times) and windows[stop] == window + 1
            if not calendar.timed:
                closes = (times[stop - 1] + 1) % calendar.window == 0
            yield Piece(window, start, stop, bool(closes))
            self.open = window + bool(closes)

    def _doubt(self, leap: int, rows: int) -> int:
        """How many of these rows, `leap` windows ahead, still count as strays."""
        years = leap * self.calendar.window > 366 * DAY
        needed = _WITNESSES_OF_A_YEAR if years else _WITNESSES
        doubted = min(rows, max(needed - 1 - self._witnesses, 0))
        self._witnesses += doubted
        self.strays += doubted
        return doubted
