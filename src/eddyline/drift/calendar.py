"""Where windows begin and end, and which of them are alike.

Times are microseconds since 1970, or row numbers. Windows are numbered from that zero too, so that
workers who never meet agree on them.
"""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.base.options import Watching
from eddyline.base.units import DAY, HOUR, MINUTE, WEEK, Span, parse_stream_span

#: The longest reference: four weeks of ten-minute windows.
MOST_WINDOWS = 4032
#: A window that was asked for must have at least this many rows on average.
_FEWEST_ROWS = 0.01

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_MONDAY = 4 * DAY  # the first after the epoch


@dataclass(frozen=True)
class Calendar:
    """Tumbling windows on a stream's clock, and the length of their reference.

    >>> times = np.arange(4096) * 100_000_000
    >>> Calendar.settle(times, Watching(), timed=True).describe()
    '1d windows, compared with the same weekday of a 28d reference'
    """

    window: int
    timed: bool
    timezone: str
    #: The time of the first event, strays aside.
    origin: int
    rows_per_window: float
    #: The reference is first used with this many windows, and then grows to `full_windows`.
    reference_windows: int = 0
    full_windows: int = 0
    #: The first window of a reference given as START..END.
    reference_from: int | None = None

    @classmethod
    def settle(
        cls, times: Integers, watching: Watching, *, timed: bool, timezone: str = "UTC"
    ) -> Self:
        """The calendar for a stream that starts with these times."""
        times = _without_strays(np.sort(times)) if len(times) else np.zeros(1, np.int64)
        if watching.window is not None:
            window = parse_stream_span("--window", watching.window, timed=timed)
        else:
            window = _default_window(wall_clock(times, timezone)) if timed else 500
        if not window:
            raise InputError("--window can't be zero. Give a length such as 1h, or 1000 rows.")
        windows = max(1, (times[-1] - times[0]) / window)
        rows = len(times) / windows if timed else window
        if watching.window is not None and len(times) >= 100 and rows < _FEWEST_ROWS:
            raise InputError(
                f"With --window {watching.window}, only one window in {1 / rows:,.0f} would have "
                "an event. Give a longer one, or leave it out."
            )
        return cls(window, timed, timezone, int(times[0]), float(rows)).referring(watching)

    def referring(self, watching: Watching) -> Self:
        """These windows, with the reference that `watching` asks for."""
        start = None
        if watching.reference is None:
            first, full = self._default_reference()
        elif ".." in watching.reference:
            start, end = self._period(watching.reference)
            first = full = end - start
        else:
            length = parse_stream_span("--reference", watching.reference, timed=self.timed)
            first = full = round(length / self.window) if length >= self.window else 0
        if not 1 <= full <= MOST_WINDOWS:
            raise InputError(
                f"--reference {watching.reference} must hold from 1 to {MOST_WINDOWS:,} windows of "
                f"{self._span(1)}. Change --reference or --window."
            )
        return replace(self, reference_windows=first, full_windows=full, reference_from=start)

    def window_of(self, times: Integers) -> Integers:
        if self.window <= HOUR or not self.timed:
            return (times - self._zero) // self.window
        return (wall_clock(times, self.timezone) - _MONDAY) // self.window

    def bounds(self, window: int) -> tuple[int, int]:
        return self._start(window), self._start(window + 1)

    @cached_property
    def first_window(self) -> int:
        return int(self.window_of(np.array([self.origin]))[0])

    @cached_property
    def first_whole_window(self) -> int:
        """The first window, unless the stream begins well into it."""
        start, end = self.bounds(self.first_window)
        return self.first_window + (self.origin - start > 0.4 * (end - start))

    @property
    def longest_gap(self) -> int:
        """How many empty windows in a row are looked at. The rest of a silence is skipped."""
        return min(max(2 * DAY // self.window, 7), 100)

    @property
    def cycle(self) -> int:
        """The windows in the longest cycle that the full reference holds twice."""
        return max(1, self._cycle_within(self.full_windows) // self.window)

    @property
    def phases(self) -> int:
        return WEEK // self._slot if self._slot else 1

    def phase(self, start: int) -> int:
        """The place in the week of the window that begins at `start`."""
        return (start + self._offset(start) - _MONDAY) % WEEK // self._slot if self._slot else 0

    def peers(self, phases: Integers, *, growing: bool) -> list[Integers]:
        """For each phase, those of the reference windows with these `phases` that are like it.

        They share its weekday and hour; in a short reference, its hour and kind of day (workday,
        Saturday or Sunday); failing that its hour, or nothing. A reference that is still `growing`
        rather waits for a kind of day that it hasn't seen.
        """
        every, cycle = np.arange(self.phases), self._cycle_within(len(phases))
        day, hour = np.divmod(every, max(1, self.phases // 7))
        likenesses = [every] if cycle == WEEK else []
        if cycle:
            likenesses += [np.maximum(day, 4) * self.phases + hour] + ([] if growing else [hour])
        if not (cycle and growing):
            likenesses.append(0 * every)
        found = [np.empty(0, np.int64)] * self.phases
        for likeness in likenesses:
            held = likeness[phases]
            for phase in (phase for phase in range(self.phases) if not len(found[phase])):
                found[phase] = (held == likeness[phase]).nonzero()[0]
        return found

    @cached_property
    def stages(self) -> list[int]:
        """The lengths at which a growing reference is fitted."""
        if self._slot and self.window >= 10 * MINUTE:
            days = (3, 7, 14) if self.window <= 6 * HOUR else (7, 14)
            lengths = [count * DAY // self.window for count in days]
        else:
            lengths = [(72 if self._slot else 4) << doubling for doubling in range(6)]
        return [n for n in lengths if n < self.full_windows] + [self.full_windows]

    @cached_property
    def spans(self) -> list[int]:
        """How many windows are tested together: one, and enough to show a small lasting change."""
        lengths = [5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY, WEEK]
        natural = [n // self.window for n in lengths if n % self.window == 0]
        spans = [1]
        for span in natural if self._slot else [2 * 2**n for n in range(8)]:
            if span % spans[-1] == 0 and 3 * spans[-1] <= span <= self.full_windows / 4:
                spans.append(span)
        return spans

    def describe(self) -> str:
        cycle, weekly = self._cycle_within(self.full_windows), "weekday"
        if self.window < DAY:
            weekly = "weekday and hour"
        like = {WEEK: f"the same {weekly} of ", DAY: "the same hour of "}.get(cycle, "")
        if cycle == DAY == self.window:
            like = ""
        first, full = self._span(self.reference_windows), self._span(self.full_windows)
        growth = f" that grows to {full}" if first != full else ""
        if self.timed:
            return f"{self._span(1)} windows, compared with {like}a {first} reference{growth}"
        return f"windows of {self._span(1)}, compared with a reference of {first}{growth}"

    @cached_property
    def _slot(self) -> int:
        """The length of a phase, or 0 if windows don't line up with days."""
        if self.timed and (self.window < HOUR or DAY % self.window == 0):
            return max(self.window, HOUR)
        return 0

    @cached_property
    def _zero(self) -> int:
        """Where window 0 begins, if all are equally long. Some zones are off by half an hour."""
        return -self._offset(self.origin) % HOUR % self.window if self.timed else 0

    def _cycle_within(self, windows: int) -> int:
        length = (windows + 1) * self.window if self.window < DAY else windows * self.window
        return next((n for n in (WEEK, DAY) if self._slot and 2 * n <= length), 0)

    def _start(self, window: int) -> int:
        if self.window <= HOUR or not self.timed:
            return window * self.window + self._zero
        wall = window * self.window + _MONDAY
        return wall if self.timezone == "UTC" else self._instant(_naive(wall))

    def _offset(self, time: int) -> int:
        if self.timezone == "UTC":
            return 0
        local = _naive(time).replace(tzinfo=UTC).astimezone(ZoneInfo(self.timezone))
        return (local.utcoffset() or timedelta()) // _TICK

    def _instant(self, moment: datetime) -> int:
        return (moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.timezone)) - _EPOCH) // _TICK

    def _span(self, windows: int) -> Span:
        return Span(windows * self.window, self.timed)

    def _default_reference(self) -> tuple[int, int]:
        if not self.timed:
            return min(max(math.ceil(5000 / self.window), 4), 20), 20
        days = min(28, MOST_WINDOWS * self.window // DAY)
        full = max(12, days * DAY // self.window) if days else MOST_WINDOWS
        if self.window > 6 * HOUR:
            return full, full
        return 3 * DAY // self.window if self.window >= 10 * MINUTE else 72, full

    def _period(self, text: str) -> tuple[int, int]:
        """The windows of START..END. An END that is a date includes that day."""
        try:
            first, last = (part.strip() for part in text.split(".."))
            if self.timed:
                beyond = timedelta(days=len(last) <= len("2024-01-31"))
                start = self._instant(datetime.fromisoformat(first))
                end = self._instant(datetime.fromisoformat(last) + beyond)
            else:
                start, end = (parse_stream_span("", n, timed=False) for n in (first, last))
        except (ValueError, OverflowError):
            example = "2024-01-01..2024-01-28" if self.timed else "0..10000, in rows"
            raise InputError(f'--reference "{text}" is not a period such as {example}.') from None
        if end <= max(start, self.origin):
            raise InputError(f'--reference "{text}" ends before it or the data begins.')
        first_window, last_window = self.window_of(np.array([start, end - 1])).tolist()
        return max(first_window, self.first_window), last_window + 1


def wall_clock(times: Integers, timezone: str) -> Integers:
    """What the clocks of a time zone read at these times."""
    if timezone == "UTC":
        return times
    local = pc.local_timestamp(pa.array(times, pa.timestamp("us", timezone)))
    return local.cast(pa.int64()).to_numpy()


def _naive(time: int) -> datetime:
    """Python's dates end with the year 9999, which some systems use for "never"."""
    return datetime(1970, 1, 1) + min(max(time, -719_000 * DAY), 2_932_000 * DAY) * _TICK


def _without_strays(times: Integers) -> Integers:
    """Sorted times, less a few at either end that lie far from the rest."""
    edge = max(len(times) // 20, int(len(times) > 2))
    low, high = times[edge], times[-1 - edge]
    reach = max(3 * (high - low), 30 * DAY)
    return times[(times >= low - reach) & (times <= high + reach)]


def _default_window(wall: Integers) -> int:
    """An hour if most hours have a hundred events, else a day if days have ten, else a week."""
    hours = int(wall[-1] // HOUR - wall[0] // HOUR) + 1
    busy = np.sum(np.unique(wall // HOUR, return_counts=True)[1] >= 100)
    if 2 * busy > hours and np.any(wall % DAY):
        return HOUR
    return DAY if 24 * len(wall) >= 10 * hours else WEEK
