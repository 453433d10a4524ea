"""Where windows begin and end, and which of them are alike.

Times are microseconds since 1970, or row numbers. Windows are numbered from that zero too, so that
workers who never meet agree on them.
"""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.base.options import Watching
from eddyline.base.units import DAY, HOUR, MINUTE, MONTH, WEEK, Span, parse_stream_span
from eddyline.drift.cadence import default_window, snapshot_interval, without_strays
from eddyline.drift.clock_changes import clocks_may_change, instant, utc_offset
from eddyline.features.roles import SETTLE_ROWS
from eddyline.sources.zones import wall_clock

#: The longest reference: four weeks of ten-minute windows.
MOST_WINDOWS = 4032
#: The rows in a window that takes a whole table, however long.
WHOLE_TABLE = 10**12
#: A window that was asked for must have at least this many rows on average.
_FEWEST_ROWS = 0.01

#: Without times: the rows in a window, and those in a reference when it is first used.
_WINDOW_ROWS = 500
_FIRST_REFERENCE_ROWS = 5000
#: The windows in a default reference without times, and the fewest in one with them.
_ROW_WINDOWS = 20
_FEWEST_WINDOWS = 12
#: Four of each weekday.
_REFERENCE_DAYS = 28
#: A reference of windows under ten minutes is first used with so many.
_FIRST_SHORT_WINDOWS = 72
#: Longer windows than this aren't compared by their hour, and don't feel a change of the clocks.
_PART_OF_A_DAY = 6 * HOUR

#: A stream that begins later than this share into a window hasn't filled it.
_LATE_START = 0.4
#: Three dates give two intervals, which tell a rhythm from a gap.
_TELLING_DATES = 3
#: Every time zone's midnight is a multiple of this.
_ZONE_STEP = 15 * MINUTE

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MONDAY = 4 * DAY  # the first after the epoch


@dataclass(frozen=True)
class Calendar:
    """Tumbling windows on a stream's clock, and the length of their reference.

    >>> times = np.arange(4096) * 100_000_000
    >>> Calendar.infer(times, Watching(), timed=True).describe()
    '1d windows, compared with the same weekday of a 28d reference'
    """

    #: A window's usual length. A multiple of `MONTH` stands for so many calendar months.
    window: int
    timed: bool
    timezone: str
    #: The time of the first event, strays aside; for snapshots, the start of its window.
    origin: int
    rows_per_window: float
    #: The reference is first used with this many windows, and then grows to `full_windows`.
    reference_windows: int = 0
    full_windows: int = 0
    #: The first window of a reference given as START..END.
    reference_from: int | None = None
    #: The rows of a reference that was given as a file.
    saved_rows: int | None = None

    @staticmethod
    def needs_more(times: Integers, watching: Watching, *, timed: bool) -> bool:
        """Whether these first times are too few dates to tell daily rows from monthly ones."""
        if not timed or watching.window is not None or np.any(times % _ZONE_STEP):
            return False
        return len(np.unique(times)) < _TELLING_DATES

    @classmethod
    def infer(
        cls, times: Integers, watching: Watching, *, timed: bool, timezone: str = "UTC"
    ) -> Self:
        """The calendar for a stream that starts with these times."""
        times = np.sort(_telling(times))
        snapshots = snapshot_interval(wall_clock(times, timezone)) if timed else None
        times = without_strays(times)
        if watching.window is not None:
            window = parse_stream_span("--window", watching.window, timed=timed)
        elif timed:
            window = snapshots or default_window(wall_clock(times, timezone))
        else:
            window = _WINDOW_ROWS
        if not window:
            raise InputError("--window can't be zero. Give a length such as 1h, or 1000 rows.")
        windows = max(1, (times[-1] - times[0]) / window)
        rows = len(times) / windows if timed else window
        if watching.window is not None and len(times) * _FEWEST_ROWS >= 1 and rows < _FEWEST_ROWS:
            raise InputError(
                f"With --window {watching.window}, only one window in {1 / rows:,.0f} would have "
                "an event. Give a longer one, or leave it out."
            )
        calendar = cls(window, timed, timezone, int(times[0]), float(rows))
        if window == snapshots:  # one that is dated at the end of its month still fills it
            calendar = replace(calendar, origin=calendar.bounds(calendar.first_window)[0])
        return calendar.referring(watching)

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
        wall = wall_clock(times, self.timezone)
        if self._months:
            return wall.astype("M8[us]").astype("M8[M]").astype(np.int64) // self._months
        return (wall - _MONDAY) // self.window

    def bounds(self, window: int) -> tuple[int, int]:
        return self._start(window), self._start(window + 1)

    def starts(self, windows: Integers) -> Integers:
        """When each of these windows begins."""
        if self.timed and self.window > HOUR and (self._months or self.timezone != "UTC"):
            return np.array(list(map(self._start, windows.tolist())), np.int64)
        return self._start(windows)

    def exposures(self, starts: Integers, ends: Integers) -> Floats:
        """Each window's length over the usual one; 0 if its count of events can't be trusted."""
        exposures = (ends - starts) / self.window
        if self.timed and self.window <= _PART_OF_A_DAY:
            exposures[clocks_may_change(starts, ends, self.timezone)] = 0
        return exposures

    @cached_property
    def first_window(self) -> int:
        return int(self.window_of(np.array([self.origin]))[0])

    @cached_property
    def first_whole_window(self) -> int:
        """The first window, unless the stream begins well into it."""
        start, end = self.bounds(self.first_window)
        return self.first_window + (self.origin - start > _LATE_START * (end - start))

    @property
    def longest_gap(self) -> int:
        """How many empty windows in a row are looked at: two days' worth, from 7 to 100."""
        return min(max(2 * DAY // self.window, 7), 100)

    @cached_property
    def longest_closure(self) -> int:
        """The longest run of empty windows that a reference keeps, since it may come each week."""
        is_weekly = self.cycle_within(self.full_windows) == WEEK
        return max(self.cycle if is_weekly else 0, self.longest_gap)

    @cached_property
    def cycle(self) -> int:
        """The windows in the longest cycle that the full reference holds twice."""
        return max(1, self.cycle_within(self.full_windows) // self.window)

    def cycle_within(self, windows: int) -> int:
        """A week or a day, if so many windows hold it twice; else 0."""
        length = (windows + 1) * self.window if self.window < DAY else windows * self.window
        return next((n for n in (WEEK, DAY) if self._slot and 2 * n <= length), 0)

    @cached_property
    def quiet_windows(self) -> int:
        """So many quiet windows end an incident. The longest span gets its say before then."""
        fewest = 1 if self.window > WEEK and self.timed else 4
        return max(self.cycle, self.spans[-1] + 1, fewest)

    @cached_property
    def near_windows(self) -> int:
        """Changes that begin within so many windows, a day or so, are taken to share a cause."""
        return max(1, self.full_windows // _REFERENCE_DAYS)

    @property
    def phases(self) -> int:
        return WEEK // self._slot if self._slot else 1

    def phases_of(self, starts: Integers) -> Integers:
        """The place in the week of the window that begins at each of `starts`."""
        if not self._slot:
            return np.zeros_like(starts)
        return (wall_clock(starts, self.timezone) - _MONDAY) % WEEK // self._slot

    @cached_property
    def stages(self) -> list[int]:
        """The lengths at which a growing reference is fitted."""
        if self._slot and self.window >= 10 * MINUTE:
            days = (3, 7, 14) if self.window <= _PART_OF_A_DAY else (7, 14)
            lengths = [count * DAY // self.window for count in days]
        else:
            first = _FIRST_SHORT_WINDOWS if self._slot else 3 if self._is_slow else 4
            lengths = [first << doubling for doubling in range(6)]
        return [n for n in lengths if n < self.full_windows] + [self.full_windows]

    @cached_property
    def interim_windows(self) -> int:
        """After so many windows, three days' or so, a change gets an interim reference."""
        return min(self.stages[0], max(3 * self.near_windows, 3))

    @cached_property
    def rebuilding_stages(self) -> list[int]:
        """A target that has had a reference knows its routine variation, so it can start sooner."""
        early = {self.near_windows, self.interim_windows}
        return sorted({*self.stages, *(length for length in early if length < self.stages[0])})

    @cached_property
    def spans(self) -> list[int]:
        """How many windows are tested together: one, and enough to show a small lasting change.

        Each is at least three times the last, and at most a quarter of the reference.
        """
        lengths = [5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY, WEEK]
        natural = [n // self.window for n in lengths if n % self.window == 0]
        spans = [1]
        for span in natural if self._slot else [2 * 2**n for n in range(8)]:
            if span % spans[-1] == 0 and 3 * spans[-1] <= span <= self.full_windows / 4:
                spans.append(span)
        return spans

    def describe(self) -> str:
        windows = f"{self._span(1)} windows" if self.timed else f"windows of {self._span(1)}"
        if self.saved_rows is not None:
            return f"{windows}, compared with a reference file of {self.saved_rows:,} rows"
        cycle = self.cycle_within(self.full_windows)
        like = ""
        if cycle == WEEK:
            like = f"the same {'weekday and hour' if self.window < DAY else 'weekday'} of "
        elif cycle > self.window:
            like = "the same hour of "
        first = self._span(self.reference_windows)
        full = self._span(self.full_windows)
        growth = f" that grows to {full}" if first != full else ""
        if self.timed:
            return f"{windows}, compared with {like}a {first} reference{growth}"
        return f"{windows}, compared with a reference of {first}{growth}"

    @cached_property
    def _months(self) -> int:
        return self.window // MONTH if self.timed and self.window % MONTH == 0 else 0

    @property
    def _is_slow(self) -> bool:
        """Whether a full reference would take too long to wait for."""
        return self.timed and self.window > WEEK

    @cached_property
    def _slot(self) -> int:
        """The length of a phase, or 0 if windows don't line up with days."""
        if self.timed and (self.window < HOUR or DAY % self.window == 0):
            return max(self.window, HOUR)
        return 0

    @cached_property
    def _zero(self) -> int:
        """Where window 0 begins, if all are equally long. Some zones are off by half an hour."""
        return -utc_offset(self.origin, self.timezone) % HOUR % self.window if self.timed else 0

    def _start(self, window: Any) -> Any:
        if self.window <= HOUR or not self.timed:
            return window * self.window + self._zero
        if self._months:
            month = np.datetime64(int(window) * self._months, "M")
            return instant(int(month.astype("M8[us]").astype(np.int64)), self.timezone)
        return instant(window * self.window + _MONDAY, self.timezone)

    def _span(self, windows: int) -> Span:
        return Span(windows * self.window, self.timed)

    def _default_reference(self) -> tuple[int, int]:
        """The windows in the reference when it is first used, and when it is full."""
        if not self.timed:
            first = max(math.ceil(_FIRST_REFERENCE_ROWS / self.window), 4)
            return min(first, _ROW_WINDOWS), _ROW_WINDOWS
        days = min(_REFERENCE_DAYS, MOST_WINDOWS * self.window // DAY)
        full = max(_FEWEST_WINDOWS, days * DAY // self.window) if days else MOST_WINDOWS
        if self._is_slow:
            return 3, full
        if self.window > _PART_OF_A_DAY:
            return full, full
        if self.window >= 10 * MINUTE:
            return 3 * DAY // self.window, full
        return _FIRST_SHORT_WINDOWS, full

    def _period(self, text: str) -> tuple[int, int]:
        """The windows of START..END. An END that is a date includes that day."""
        try:
            first, last = (part.strip() for part in text.split(".."))
            if self.timed:
                beyond = timedelta(days=len(last) <= len("2024-01-31"))
                start = self._time_of(datetime.fromisoformat(first))
                end = self._time_of(datetime.fromisoformat(last) + beyond)
            else:
                start, end = (parse_stream_span("", n, timed=False) for n in (first, last))
        except (ValueError, OverflowError):
            example = "2024-01-01..2024-01-28" if self.timed else "0..10000, in rows"
            raise InputError(f'--reference "{text}" is not a period such as {example}.') from None
        if end <= max(start, self.origin):
            raise InputError(f'--reference "{text}" ends before it or the data begins.')
        first_window, last_window = self.window_of(np.array([start, end - 1])).tolist()
        return max(first_window, self.first_window), last_window + 1

    def _time_of(self, moment: datetime) -> int:
        zone = moment.tzinfo or (UTC if self.timezone == "UTC" else ZoneInfo(self.timezone))
        return (moment.replace(tzinfo=zone) - _EPOCH) // _MICROSECOND


def _telling(times: Integers) -> Integers:
    """The times that decide a calendar, however many more are given."""
    if not len(times):
        return np.zeros(1, np.int64)
    _, firsts = np.unique(times, return_index=True)
    enough = np.sort(firsts)[_TELLING_DATES - 1] + 1 if len(firsts) >= _TELLING_DATES else None
    return times[: max(SETTLE_ROWS, enough or len(times))]
