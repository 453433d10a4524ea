"""A stream's windows, profiled and stored."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.base.summary import Summary
from eddyline.base.units import Span
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.layout import Layout
from eddyline.drift.profiles.moving import Mover
from eddyline.drift.profiles.profile import Profile
from eddyline.drift.profiles.profiler import Profiler
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.features.view import ColumnView

#: A stored window keeps so many items for each channel and in all, which is under a megabyte.
_ITEMS_A_CHANNEL = 2048
_MOST_ITEMS = 65_536
#: And so many sampled keys, in no fewer rows than this.
_SAMPLED_KEYS = 32_768
_FEWEST_SAMPLED_ROWS = 8

#: So many windows are counted at once.
_STACKED_WINDOWS = 256

#: A first or last window with under this share of the usual rows was cut short.
_CUT_SHORT = 0.6


class Profiles(Summary):
    """One `Profile` for each window. It grows with the windows, but not with their rows.

    Profiles made apart merge window by window, if their windows and columns are of the same kind.

    Parameters
    ----------
    profiler
        What to profile.
    calendar
        The stream's windows.

    Examples
    --------
    >>> from eddyline.base.options import Watching
    >>> from eddyline.features.roles import Role
    >>> table = pa.table({"page": ["home", "cart", "home"]})
    >>> calendar = Calendar.infer(np.arange(3), Watching(window="2"), timed=False)
    >>> profiler = Profiler.infer({"page": Role.CATEGORY}, calendar, table, Watching())
    >>> profiles = Profiles(profiler, calendar)
    >>> profiles.update(profiles.prepare(table), 0, 2)
    >>> profiles.close(0)
    >>> [(window, profile.rows) for window, profile in profiles.windows()]
    [(0, 2)]
    """

    kind = "profiles"
    calendar: Calendar
    #: What `profile` did to the rows before they came here.
    redaction: Redaction
    _profiler: Profiler
    _windows: dict[int, Profile]

    def __init__(self, profiler: Profiler, calendar: Calendar) -> None:
        self.calendar = calendar
        self.redaction = NO_REDACTION
        self._profiler = profiler
        self._windows = {}

    @property
    def layout(self) -> Layout:
        return self._profiler.layout

    @property
    def rows(self) -> int:
        return sum(profile.rows for profile in self._windows.values())

    @property
    def is_one_table(self) -> bool:
        """Whether it holds rows without times, all together. Any window can be compared with it."""
        return not self.calendar.timed and len(self._windows) == 1

    @property
    def nbytes(self) -> int:
        return self._profiler.nbytes + sum(profile.nbytes for profile in self._windows.values())

    def prepare(self, batch: pa.Table | ColumnView) -> KeyedRows:
        return self.layout.prepare(batch)

    def update(self, rows: KeyedRows, start: int, stop: int) -> None:
        """Add rows to the open window."""
        self._profiler.update(rows.slice(start, stop))

    def take(
        self, rows: KeyedRows, windows: Integers, stops: Integers, scores: Floats | None = None
    ) -> None:
        """Take a batch, in which each of `windows` closes before the row at its stop."""
        self._profiler.score(rows, scores)
        for stack, distinct in self._profiler.closing(rows, windows, stops, _STACKED_WINDOWS):
            for index in stack.rows.nonzero()[0].tolist():
                window = stack[index : index + 1]
                self._store(window.first, Profile.of(window, distinct))
        self.update(rows, stops[-1] if len(stops) else 0, rows.size)

    def close(self, window: int) -> None:
        """Store the rows since the last call. The last window needs this too, partial or not."""
        if self._profiler.rows:
            self._store(window, self._profiler.close())

    def drop(self, window: int) -> None:
        del self._windows[window]

    def windows(self, longest_gap: int | None = None) -> Iterator[tuple[int, Profile]]:
        """The windows in order, with the empty ones that a monitor of the rows would have seen."""
        empty = Profiler(self.layout).close()
        gap = longest_gap or self.calendar.longest_gap
        previous = None
        for window in sorted(self._windows):
            if previous is not None:
                silence = range(previous + 1, min(window, previous + 1 + gap))
                yield from ((quiet, empty) for quiet in silence)
            previous = window
            yield window, self._windows[window]

    def as_reference(self, layout: Layout, most: int) -> ProfileStack:
        """The last windows under another layout, less a first or last one that looks cut short."""
        windows = list(self.windows(self.calendar.longest_closure))
        if not windows:
            raise InputError("The reference holds no events. Give a longer period.")
        if len(windows) > 2:
            enough = _CUT_SHORT * np.median([profile.rows for _, profile in windows])
            start = int(windows[0][1].rows < enough)
            stop = len(windows) - int(windows[-1][1].rows < enough)
            windows = windows[start:stop]
        move = Mover(self.layout, layout)
        return stacked([(window, move(profile)) for window, profile in windows[-most:]])

    def require_windows_of(self, calendar: Calendar) -> None:
        ours = Span(self.calendar.window, self.calendar.timed)
        theirs = Span(calendar.window, calendar.timed)
        if ours != theirs:
            raise InputError(
                f"The profile differs in window ({ours}, not {theirs}). Use one --window for both."
            )
        if self.calendar.timezone != calendar.timezone:
            raise InputError(
                f"The profile differs in timezone ({self.calendar.timezone}, not "
                f"{calendar.timezone}). Use one --timezone for both."
            )

    def merge(self, other: Self) -> None:
        self._require_same(other)
        other.require_windows_of(self.calendar)
        self.redaction.require_same(other.redaction, "Can't merge: the profiles")
        layout = self.layout.joined(other.layout)
        if other._windows and (not self._windows or other.calendar.origin < self.calendar.origin):
            self.calendar = replace(self.calendar, origin=other.calendar.origin)
        move_ours = Mover(self.layout, layout)
        move_theirs = Mover(other.layout, layout)
        self._windows = {window: move_ours(profile) for window, profile in self._windows.items()}
        self._profiler = Profiler(layout, self._profiler.seed)
        for window, profile in other._windows.items():
            self._store(window, move_theirs(profile))

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {
            "rows": self.rows,
            "window": str(Span(self.calendar.window, self.calendar.timed)),
            "windows": len(self._windows),
            "columns": {name: str(role) for name, role in self.layout.roles.items()},
            **self.redaction.facts(),
        }

    def _store(self, window: int, profile: Profile) -> None:
        if window in self._windows:
            held = Mover(self.layout, self.layout)(self._windows[window])
            held.merge(profile)
            profile = held
        items = min(_ITEMS_A_CHANNEL * len(profile.totals), _MOST_ITEMS)
        rows = max(_SAMPLED_KEYS // len(profile.sample), _FEWEST_SAMPLED_ROWS)
        self._windows[window] = profile.thinned(items, rows)


def stacked(windows: list[tuple[int, Profile]]) -> ProfileStack:
    """Numbered profiles as one stack."""
    stack = ProfileStack.joined([profile.stack for _, profile in windows])
    return stack.numbered(np.array([window for window, _ in windows]))
