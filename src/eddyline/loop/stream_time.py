"""A stream's own time, which follows the bulk of its events.

An event that leaps ahead may come after a real gap, or from a wrong clock. The events that follow
it vote. If they go on from the earlier time, the leap was false.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.jit import inline, jit
from eddyline.base.units import DAY, HOUR
from eddyline.drift.calendar import Calendar

#: Before any time.
DAWN = np.iinfo(np.int64).min // 2

_YEAR = 366 * DAY
#: How many events in a row it takes to cross a long gap, and to cross a year.
_WITNESSES = 3
_WITNESSES_OF_A_YEAR = 100
#: What any leap takes once the stream has misled us.
_WITNESSES_WHEN_MISLED = 16
#: A leap's first events each have a full vote. Later ones have a small one, so that a long burst
#: from a wrong clock is soon outvoted, and a day of real events isn't by a few late ones.
_FULL_VOTES = 64
_SMALL_VOTE = 1 / 16
#: In a sparse stream, so many usual gaps between events are no leap.
_USUAL_GAPS = 20


class _Limits(NamedTuple):
    #: A step forward up to this size is no leap.
    tolerance: int
    long_gap: int
    #: How many events in a row any leap takes.
    witnesses: int


@dataclass
class Leap:
    """A leap that was believed, and may yet prove false."""

    #: The number of its first row.
    row: int
    before: int
    after: int
    #: The votes for it, less those against.
    lead: float = 0.0

    @property
    def length(self) -> int:
        return self.after - self.before


class StreamTimes(NamedTuple):
    #: When each row is handled. These never fall.
    times: Integers
    #: Which rows claimed a later time that those after them have refuted.
    wrong: NDArray[np.bool_]


class StreamTime:
    """Gives each row the time at which it is handled. A late row gets the latest time so far.

    >>> hours = np.array([0, 1, 720, 721, 722, 1, 2, 2, 3]) * HOUR
    >>> StreamTime().follow(hours).times // HOUR
    array([0, 1, 1, 1, 1, 1, 2, 2, 3])
    """

    now: int
    leap: Leap | None
    _limits: _Limits
    #: How many of the latest rows in a row have claimed a leap that isn't yet believed.
    _witnesses: int

    def __init__(self, now: int = DAWN, tolerance: int = HOUR, long_gap: int = _YEAR) -> None:
        self.now = now
        self.leap = None
        self._limits = _Limits(tolerance, long_gap, witnesses=1)
        self._witnesses = 0
        self._restore()

    def _restore(self) -> None:
        #: Whether the latest rows showed `leap` to be false, and go on from before it.
        self.rewound = False
        #: How many rows they vouched for: the first after a long gap, which weren't believed.
        self.vouched = 0

    @classmethod
    def on(cls, calendar: Calendar) -> Self:
        """For a stream that is watched in these windows."""
        usual_gap = calendar.window / calendar.rows_per_window
        tolerance = max(min(calendar.window, HOUR), round(_USUAL_GAPS * usual_gap))
        return cls(calendar.origin, tolerance, (calendar.longest_gap + 1) * calendar.window)

    def follow(self, claimed: Integers, first_row: int = 0) -> StreamTimes:
        """Take the times that the next rows claim. `first_row` is the first one's number."""
        claimed = np.require(claimed, np.int64, ["C", "W"])
        self.rewound = self._hear_votes(claimed)
        self.vouched = 0
        found = StreamTimes(np.empty_like(claimed), np.zeros(len(claimed), np.bool_))
        if len(claimed):
            before = int(claimed[0]) if self.now == DAWN else self.now
            counts = _follow(claimed, before, self._witnesses, self._limits, found)
            self._witnesses, self.vouched = counts
            self.now = int(found.times[-1])
            self._note_leap(np.append(before, found.times), claimed, first_row)
        return found

    def _hear_votes(self, claimed: Integers) -> bool:
        if (leap := self.leap) is None:
            return False
        _, leap.lead = _vote(claimed, 0, leap.before, leap.after, leap.lead, self._limits.tolerance)
        if leap.lead >= 0:
            return False
        self.now = leap.before
        self.leap = None
        self._limits = self._limits._replace(witnesses=_WITNESSES_WHEN_MISLED)
        return True

    def _note_leap(self, times: Integers, claimed: Integers, first_row: int) -> None:
        """Keep in mind the longest leap that is still in doubt. `times` begin a row early."""
        tolerance = self._limits.tolerance
        rows = np.flatnonzero(np.diff(times) > tolerance)
        rows = rows[2 * times[rows + 1] - times[rows] > self.now]
        leaps = [self.leap] if self.leap else []
        for row in rows.tolist():
            before, after = times[row : row + 2].tolist()
            _, lead = _vote(claimed, row, before, after, 0.0, tolerance)
            leaps.append(Leap(first_row + row, before, after, lead))
        self.leap = max(filter(self._in_doubt, leaps), key=lambda leap: leap.length, default=None)

    def _in_doubt(self, leap: Leap) -> bool:
        """Once the stream has gone on for as long again, the true time would have caught up."""
        soon_over = leap.length < DAY and leap.lead >= _FULL_VOTES
        return not soon_over and self.now < leap.after + leap.length


@jit
def _follow(
    claimed: Integers, now: int, witnesses: int, limits: _Limits, found: StreamTimes
) -> tuple[int, int]:
    """Fills `found`. Returns the witnesses that are left over, and how many were vouched for."""
    times, wrong = found
    refuted_until = refuted_from = vouched = 0
    for row in range(len(claimed)):
        time = claimed[row]
        if time - now <= limits.tolerance:
            now = max(now, time)
            witnesses = 0
        else:
            if row >= refuted_until or time < refuted_from:
                last_voter, lead = _vote(claimed, row, now, time, 0.0, limits.tolerance)
                refuted_until = last_voter if lead < 0 else 0
                refuted_from = time - limits.tolerance
            wrong[row] = row < refuted_until
            witnesses = 0 if wrong[row] else witnesses + 1
            if witnesses >= _witnesses_needed(time - now, limits):
                vouched += (witnesses - 1) * (time - now > limits.long_gap)
                now = time
                witnesses = 0
        times[row] = now
    return witnesses, vouched


@jit
def _vote(
    claimed: Integers, start: int, before: int, after: int, lead: float, tolerance: int
) -> tuple[int, float]:
    """Count votes from row `start` until the leap is refuted or borne out. Gives the last row."""
    beyond = 0
    for row in range(start, len(claimed)):
        time = claimed[row]
        if time >= after - tolerance:
            lead += 1.0 if lead < _FULL_VOTES else _SMALL_VOTE
        elif time >= before - tolerance:
            lead -= 1.0
        beyond = beyond + 1 if time >= 2 * after - before else 0
        if lead < 0 or beyond >= _FULL_VOTES:
            return row, lead
    return len(claimed), lead


@inline
def _witnesses_needed(length: int, limits: _Limits) -> int:
    if length > max(_YEAR, limits.long_gap):
        return _WITNESSES_OF_A_YEAR
    return max(limits.witnesses, _WITNESSES if length > limits.long_gap else 1)
