"""A stream's windows, profiled and stored."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.base.summary import Summary
from eddyline.base.units import Span
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.layout import KeyedRows, Layout
from eddyline.drift.profiles.profile import Profile
from eddyline.drift.profiles.profiler import Profiler


class Profiles(Summary):
    """One `Profile` for each window. It grows with the windows, but not with their rows.

    Profiles made apart merge window by window, if their windows and columns are of the same kind.

    >>> from eddyline.base.options import Watching
    >>> from eddyline.features.roles import Role
    >>> table, watching = pa.table({"page": ["home", "cart", "home"]}), Watching(window="2")
    >>> calendar = Calendar.settle(np.arange(3), watching, timed=False)
    >>> profiles = Profiles({"page": Role.CATEGORY}, calendar, watching, table)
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

    def __init__(self, profiler: Any, calendar: Calendar, *older: Any, **options: Any) -> None:
        self.calendar, self.redaction, self._windows = calendar, NO_REDACTION, {}
        if older:
            profiler = Profiler.infer(profiler, calendar, older[1], older[0], **options)
        self._profiler = profiler

    @classmethod
    def like(cls, calendar: Calendar, profiler: Profiler) -> Self:
        """No windows yet, of the kind that a watch makes."""
        blank = cls.__new__(cls)
        blank.calendar, blank.redaction, blank._windows = calendar, NO_REDACTION, {}
        blank._profiler = Profiler(copy.deepcopy(profiler.layout), profiler.seed)
        return blank

    @property
    def layout(self) -> Layout:
        return self._profiler.layout

    @property
    def rows(self) -> int:
        return sum(profile.rows for profile in self._windows.values())

    @property
    def nbytes(self) -> int:
        return self._profiler.nbytes + sum(profile.nbytes for profile in self._windows.values())

    def prepare(self, table: pa.Table) -> KeyedRows:
        return self.layout.prepare(table)

    def update(self, rows: KeyedRows, start: int, stop: int, scores: Floats | None = None) -> None:
        self._profiler.update(rows, start, stop, scores)

    def close(self, window: int) -> None:
        """Store the rows since the last call. The last window needs this too, partial or not."""
        if self._profiler.rows:
            self._store(window, self._profiler.close())

    def drop(self, window: int) -> None:
        del self._windows[window]

    def windows(self) -> Iterator[tuple[int, Profile]]:
        """The windows in order, with the empty ones that a watch of the rows would have seen."""
        empty, previous = Profiler(self.layout).close(), None
        for window in sorted(self._windows):
            if previous is not None:
                silence = range(previous + 1, min(window, previous + 1 + self.calendar.longest_gap))
                yield from ((quiet, empty) for quiet in silence)
            previous = window
            yield window, self._windows[window]

    def as_reference(self, layout: Layout) -> list[tuple[int, Profile]]:
        """The windows under another layout, less a first or last one that looks cut short."""
        windows = [(window, moved(p, self.layout, layout)) for window, p in self.windows()]
        if not windows:
            raise InputError("The reference profile holds no events. Profile a longer period.")
        usual = np.median([profile.rows for _, profile in windows])
        first, last = (len(windows) > 2 and windows[i][1].rows < 0.6 * usual for i in (0, -1))
        return windows[int(first) : len(windows) - int(last)]

    def require_windows_of(self, calendar: Calendar) -> None:
        ours, theirs = (Span(c.window, c.timed) for c in (self.calendar, calendar))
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
        layout, earlier = self.layout.joined(other.layout), self._windows
        earlier = {window: moved(p, self.layout, layout) for window, p in earlier.items()}
        if other._windows and (not earlier or other.calendar.origin < self.calendar.origin):
            self.calendar = replace(self.calendar, origin=other.calendar.origin)
        self._profiler, self._windows = Profiler(layout, self._profiler.seed), earlier
        for window, profile in other._windows.items():
            self._store(window, moved(profile, other.layout, layout))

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
            held = moved(self._windows[window], self.layout, self.layout)
            held.merge(profile)
            profile = held
        items = min(2048 * len(profile.totals), 65_536)
        rows = 32_768 // len(profile.sample)
        self._windows[window] = profile.thinned(items, max(rows, 8), mergeable=True)


def moved(profile: Profile, old: Layout, new: Layout) -> Profile:
    """A copy of a profile under another layout. Early profiles lack the channels added later."""
    channels = {c.identity: i for i, c in enumerate(old.channels[: len(profile.totals)])}
    sources = {name: index for index, name in enumerate(old.sources[: len(profile.sample)])}
    return profile.taken(
        np.array([channels.get(channel.identity, -1) for channel in new.channels], np.int64),
        np.array([sources.get(name, -1) for name in new.sources]),
        np.array([channel.gate >= 0 for channel in new.channels], bool),
    )
