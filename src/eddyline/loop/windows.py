"""Where a batch's rows fall among the windows, and which of those close as time moves on."""

from typing import NamedTuple, Protocol

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.items import offsets_of, ranges
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.features.view import ColumnView
from eddyline.loop.events import UNWATCHED
from eddyline.models.learner import Scores


class Observer(Protocol):
    """What takes a batch's windows: a `DriftMonitor`, or `Profiles`."""

    def prepare(self, batch: ColumnView) -> KeyedRows: ...

    def take(
        self, rows: KeyedRows, windows: Integers, stops: Integers, scores: Scores | None
    ) -> None: ...


class Placement(NamedTuple):
    """Where a batch's rows fall."""

    times: Integers
    #: The window that is open when each row is met.
    open: Integers
    #: The same for a row that belongs to it, and `UNWATCHED` for the rest.
    windows: Integers

    def watched(self, view: ColumnView) -> ColumnView:
        """The rows that an observer is to prepare."""
        watched = self.windows != UNWATCHED
        return view if watched.all() else view.take(np.flatnonzero(watched))


class Cuts:
    """The windows that close in a batch, empty ones too: each just before the row at its stop."""

    def __init__(
        self, placement: Placement, windows: Integers, stops: Integers, open: int | None
    ) -> None:
        self.placement = placement
        self.windows = windows
        self.stops = stops
        #: The window that is left open.
        self.open = open
        self._rows: KeyedRows | None = None

    def show(
        self, observer: Observer, view: ColumnView, scores: Scores | None, after: int | None = None
    ) -> None:
        """Give the observer the batch, or again with other `scores` for the windows `after` one."""
        rows = self._rows = self._rows or observer.prepare(self.placement.watched(view))
        windows = self.windows
        stops = self.stops
        if rows.size < len(view):
            watched = np.flatnonzero(self.placement.windows != UNWATCHED)
            stops = watched.searchsorted(stops)
            scores = None if scores is None else scores[watched]
        if after is not None and (closed := windows.searchsorted(after, "right")):
            start = stops[closed - 1]
            rows = KeyedRows.joined(rows.slice(start, rows.size))
            windows = windows[closed:]
            stops = stops[closed:] - start
            scores = None if scores is None else scores[start:]
        observer.take(rows, windows, stops, scores)


class Windows:
    """Which window is open, and how many rows belonged to another.

    >>> from eddyline.base.options import Watching
    >>> rows = np.arange(5)
    >>> windows = Windows(Calendar.infer(rows, Watching(window="3"), timed=False))
    >>> cuts = windows.cut(windows.place(rows, rows))
    >>> cuts.windows, cuts.stops, windows.open
    (array([0]), array([3]), 1)
    """

    calendar: Calendar
    open: int | None
    #: Rows of a window that had closed.
    late: int
    #: Rows from long before the stream began, or from ahead of it.
    strays: int

    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        self.open = None
        self.late = 0
        self.strays = 0

    def place(self, times: Integers, claimed: Integers) -> Placement:
        """Place rows that claimed one time and are handled at another, and count the misfits."""
        calendar = self.calendar
        current = calendar.window_of(times)
        if not len(moved := np.flatnonzero(times != claimed)):
            return Placement(times, current, current)
        own = calendar.window_of(claimed[moved])
        misfits = own != current[moved]
        late = (own < current[moved]) & (own >= calendar.first_window - calendar.longest_gap)
        self.late += int(late.sum())
        self.strays += int((misfits & ~late).sum())
        windows = current.copy()
        windows[moved[misfits]] = UNWATCHED
        return Placement(times, current, windows)

    def observe(
        self, observer: Observer, view: ColumnView, placement: Placement, scores: Scores | None
    ) -> None:
        """Cut a batch, and show it to the observer."""
        self.cut(placement).show(observer, view, scores)

    def cut(self, placement: Placement) -> Cuts:
        """Move on through a batch. Of a long silence, only the first windows close."""
        times, windows, _ = placement
        calendar = self.calendar
        if not len(times):
            return Cuts(placement, times, times, self.open)
        starts = np.append(0, np.flatnonzero(windows[1:] != windows[:-1]) + 1)
        entered = windows[starts]
        if not calendar.timed and (times[-1] + 1) % calendar.window == 0:  # the last one is full
            starts = np.append(starts, len(times))
            entered = np.append(entered, entered[-1] + 1)
        left = np.append(calendar.first_window if self.open is None else self.open, entered[:-1])
        counts = np.minimum(np.maximum(entered - left, 0), calendar.longest_gap + 1)
        self.open = int(entered[-1])
        return Cuts(placement, ranges(left, offsets_of(counts)), starts.repeat(counts), self.open)
