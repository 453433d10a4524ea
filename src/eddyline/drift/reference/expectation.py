"""What each target is expected to look like at each phase of the week."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.summary import require_sound
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.keys import Record
from eddyline.drift.profiles.layout import Channel
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.binning import Binning, NewTarget
from eddyline.drift.reference.histogram import (
    HISTOGRAM,
    TargetKind,
    add_pools,
    as_histograms,
    as_matrix,
)
from eddyline.drift.reference.pairs import choose_pairs
from eddyline.drift.reference.peers import Peers, find_peers
from eddyline.drift.reference.period import ReferencePeriod
from eddyline.drift.reference.routine import routine_variation
from eddyline.drift.reference.spans import NORM, Spans, Workspace, likeliest_start
from eddyline.drift.reference.statistics import STATISTICS, TESTS, Statistic
from eddyline.drift.reference.thresholds import (
    FINDING,
    Comparands,
    RunningTests,
    judge,
    levels_of,
    squared_student,
)
from eddyline.features.roles import Role

#: The event rate is always the first target.
RATE_TARGET = 0

#: The targets of a channel. The bands hold a text's 500 or so most common words.
_KINDS = {
    Role.NUMBER: [TargetKind.NUMBER],
    Role.CATEGORY: [TargetKind.CATEGORY],
    Role.TEXT: [TargetKind.WORDS] + [TargetKind.BAND] * 8,
}

#: So many targets are calibrated at a time, to bound memory.
_TARGETS_AT_A_TIME = 64
#: The degrees of freedom of routine variation. Fewer would blind a short reference, and more
#: would trust a long one's tails too far.
_FEWEST_DEGREES = 6
_MOST_DEGREES = 30


class Fitting(NamedTuple):
    """Some targets, and the windows that are to be their reference."""

    targets: list[int]
    windows: ProfileStack
    #: There will be another, from more windows.
    growing: bool = False
    #: The windows are on this stream's clock.
    dated: bool = True


class Change(NamedTuple):
    """The sums of one target's histograms in some windows, and of their reference's."""

    seen: Record
    due: Record


class Reference:
    """The expected histograms and the norms of the targets in a `Binning`.

    Each is fitted on its own, so one can get a new reference while the rest keep theirs.
    """

    calendar: Calendar
    sensitivity: str
    binning: Binning
    #: By phase and target: the sum of the histograms of the reference windows that are like it.
    expected: Records
    tests: RunningTests
    #: By target: the degrees of freedom of its routine variation.
    _degrees: Floats
    periods: list[ReferencePeriod]
    #: By target: the index of its period, or -1.
    period_of: Integers
    _paired: bool

    def __init__(self, calendar: Calendar, sensitivity: str) -> None:
        self.calendar = calendar
        self.sensitivity = sensitivity
        self.binning = Binning()
        self.expected = np.zeros((calendar.phases, 0), HISTOGRAM)
        self.tests = self._untested(0)
        self._degrees = np.zeros(0)
        self.periods = []
        self.period_of = np.zeros(0, np.int64)
        self._paired = False
        self._extend([NewTarget(TargetKind.RATE)])

    def __len__(self) -> int:
        return len(self.binning)

    @property
    def nbytes(self) -> int:
        parts: tuple[Any, ...] = (self.binning, self.expected, *self.tests, *self.periods)
        return sum(part.nbytes for part in parts)

    @property
    def tested(self) -> NDArray[np.bool_]:
        return self.tests.norms["factor"] > 0

    def period(self, target: int) -> ReferencePeriod | None:
        return self.periods[self.period_of[target]] if self.period_of[target] >= 0 else None

    def add(self, channels: dict[int, Channel]) -> list[int]:
        """New targets, untested until they are fitted."""
        return self._extend(
            [
                NewTarget(kind, index, channel.source)
                for index, channel in channels.items()
                for kind in _KINDS[channel.role]
            ]
        )

    def add_rule(self, index: int, channel: Channel) -> None:
        self._extend([NewTarget(TargetKind.RULE, index, channel.source)])

    def fit(self, fitting: Fitting, pairable: list[int]) -> list[int]:
        """Give some targets a reference. Returns all that were fitted.

        A pair's groups are those of its columns, so it is fitted with either. The pairs are chosen
        from `pairable` the first time.
        """
        targets, windows, growing, dated = fitting
        known_to_peers = self.binning.lay(targets, windows)
        if not self._paired and pairable:
            self._add_pairs(pairable, windows)
        self.tests.norms["factor"][targets] = 1
        pairs = self._pairs_of(targets)
        pairs = pairs[self.tested[self.binning.sides[pairs]].all(axis=1)]
        fitted = np.array(sorted({*targets, *pairs.tolist()}), np.int64)

        phases = windows.places["phase"]
        peers = find_peers(self.calendar, phases, windows.rows.astype(float), growing=growing)
        earlier = self.tests.routine[fitted]
        columns = fitted[fitted != RATE_TARGET]
        groups = np.split(columns, range(_TARGETS_AT_A_TIME, len(columns), _TARGETS_AT_A_TIME))
        for chosen in filter(len, [fitted[fitted == RATE_TARGET], *groups]):
            histograms = self.binning.histograms(windows, chosen, known_to_peers)
            self._calibrate(chosen, histograms, phases, peers)
        if len(windows) < self.calendar.stages[0]:  # too few to show how much windows vary
            self.allow_for(fitted, earlier)
        self._set_tails(fitted)

        channels = set(self.binning.targets["channel"][fitted].tolist()) - {-1}
        period = ReferencePeriod.of(
            windows, peers, np.array(sorted(channels), np.int64), dated=dated
        )
        self._keep_period(fitted, period)
        return fitted.tolist()

    def allow_for(self, targets: Integers, routine: Floats) -> None:
        """Take the routine variation of these targets to be at least so much."""
        self.tests.routine[targets] = np.maximum(self.tests.routine[targets], routine)

    def suspend(self, targets: list[int]) -> list[int]:
        """Stop testing these targets and their pairs, which are returned with them."""
        suspended = [*targets, *self._pairs_of(targets).tolist()]
        self.tests.norms["factor"][suspended] = 0
        return suspended

    def neighbours(self, targets: list[int]) -> list[int]:
        """The pairs under test that share a column with a pair among these targets."""
        sides = self.binning.sides[targets]
        pairs = self._pairs_of(sides[sides >= 0].tolist())
        return pairs[self.tested[pairs]].tolist()

    def raise_thresholds(self, factors: dict[int, float]) -> None:
        """Multiply the squared thresholds of these targets, and leave all others as fitted."""
        factor = self.tests.norms["factor"]
        factor[:] = self.tested
        factor[list(factors)] *= list(factors.values())

    def set_sensitivity(self, sensitivity: str) -> None:
        if sensitivity != self.sensitivity:
            self.sensitivity = sensitivity
            self._restore()
            self._set_tails(np.flatnonzero(self._degrees))

    def comparands(self, windows: ProfileStack, observed: Records | None = None) -> Comparands:
        """What `judge` needs of some windows, until the next fit. They may have been counted."""
        if observed is None:
            observed = self.binning.histograms(windows, np.arange(len(self)))
            self._excuse_sizes(observed)
        return Comparands(self.binning.targets, windows.places, observed, self.expected)

    def judge(
        self, sides: Comparands, start: int, stop: int, findings: Records, allowance: float = 0.0
    ) -> int:
        """Fill in `findings` from window `start` to `stop`, or to the first that isn't quiet.

        Returns the index of the window after the last that was judged.
        """
        levels = self._levels._replace(allowance=allowance) if allowance else self._levels
        return judge(sides, start, stop, self.tests, levels, self._room, findings)

    def compare(self, now: ProfileStack) -> Records:
        """Each target's `FINDING` in one window."""
        findings = np.zeros((1, len(self)), FINDING)
        self.judge(self.comparands(now), 0, 1, findings)
        return findings[0]

    def usual_events(self, phase: int) -> float:
        """In a window at this phase; 0 if that isn't known."""
        expected = self.expected[phase, RATE_TARGET]
        return float(expected["size"] / expected["rows"]) if expected["rows"] else 0.0

    def locate(self, target: int, statistic: int, windows: ProfileStack) -> int:
        """Estimate in which of these latest windows a target changed."""
        return int(windows.windows[self._scan(target, statistic, windows)[0]])

    def change(self, target: int, windows: ProfileStack) -> Change:
        _, run = self._scan(target, Statistic.CHECK, windows)
        return Change(run.seen[0], run.due[0])

    def _scan(self, target: int, statistic: int, windows: ProfileStack) -> tuple[int, Spans]:
        observed = self.binning.histograms(windows, np.array([target])).ravel()
        expected = self.expected[:, target].take(windows.places["phase"])
        kind = self.binning.targets["kind"][target]
        total = self.tests.norms["total"][target]
        run = Spans.empty(1)
        first: int = likeliest_start(
            kind, int(statistic), observed, expected, total, run, self._room
        )
        return first, run

    def _excuse_sizes(self, observed: Records) -> None:
        """Take out of distinct counts what a window's size may explain, against a whole table.

        One table can't show how distinct values grow with the rows. But they do so as a power
        from 0 to 1, so only a count outside that range has changed.
        """
        undated = [index for index, period in enumerate(self.periods) if period.windows is None]
        if not undated:
            return
        targets = self.binning.targets
        norms = self.tests.norms
        usual = self.expected[0]
        is_lone = np.isin(self.period_of, undated) & (norms["total"] == norms["typical"])
        is_lone &= (targets["kind"] == TargetKind.CATEGORY) & (usual["present"] > 0)
        usual = usual[is_lone]
        slopes = targets["heaps_slope"][is_lone]
        present = observed["present"][:, is_lone]
        rows = np.maximum(present, 1)
        growth = np.log(rows / usual["present"])
        change = observed["variety"][:, is_lone] / rows - usual["variety"] / usual["present"]
        least, most = np.sort([-slopes * growth, (1 - slopes) * growth], axis=0)
        observed["variety"][:, is_lone] -= np.clip(change, least, most) * present

    def _add_pairs(self, columns: list[int], windows: ProfileStack) -> None:
        self._paired = True
        targets = self.binning.targets
        pairs = []
        for first, second in choose_pairs(columns, targets, windows):
            are_numbers = (targets["kind"][[first, second]] == TargetKind.NUMBER).all()
            kind = TargetKind.NUMBER_PAIR if are_numbers else TargetKind.PAIR
            pairs.append(NewTarget(kind, first=first, second=second))
        self._extend(pairs)

    def _pairs_of(self, targets: list[int]) -> Integers:
        is_chosen = np.zeros(len(self) + 1, bool)  # the last is for -1
        is_chosen[targets] = True
        return np.flatnonzero(is_chosen[self.binning.sides].any(axis=1))

    def _calibrate(
        self, chosen: Integers, histograms: Records, phases: Integers, peers: Peers
    ) -> None:
        """`chosen` is the event rate alone, or other targets. `histograms` are by window."""
        is_rate = chosen[0] == RATE_TARGET
        pool_of = peers.of_rate if is_rate else peers.of_columns
        observed = as_matrix(histograms)
        sums = np.zeros((len(peers.pools), *observed.shape[1:]), np.float32)  # the last is for -1
        add_pools(histograms, peers.members, peers.pools, as_histograms(sums))
        expected = sums[pool_of]
        as_matrix(self.expected)[:, chosen] = expected

        norms = np.zeros(len(chosen), NORM)
        norms["total"] = histograms["rows"].sum(axis=0, dtype=np.float64)
        norms["typical"] = histograms["size" if is_rate else "rows"].mean(axis=0)
        norms["factor"] = 1
        self.tests.norms[chosen] = norms
        as_matrix(self.tests.seen)[chosen] = as_matrix(self.tests.due)[chosen] = 0

        kinds = self.binning.targets["kind"][chosen]
        others = as_histograms(expected[phases] - observed)
        self.tests.routine[chosen] = routine_variation(kinds, histograms, others, norms, self._room)
        # Routine variation is estimated from few days, and the windows of a day vary together.
        together = max(1, self.calendar.cycle / 7) ** 0.5
        for target, filled in zip(chosen, (histograms["rows"] > 0).T, strict=True):
            degrees = (
                filled.sum() - np.count_nonzero(np.bincount(1 + pool_of[phases[filled]]))
            ) / together
            self._degrees[target] = min(max(degrees, _FEWEST_DEGREES), _MOST_DEGREES)

    def _set_tails(self, targets: Integers) -> None:
        degrees = self._degrees[targets].tolist()
        for tail, z in (("warning_tail", self._levels.warning), ("alarm_tail", self._levels.alarm)):
            self.tests.norms[tail][targets] = [squared_student(z, each) for each in degrees]

    def _keep_period(self, targets: Integers, period: ReferencePeriod) -> None:
        """Make it the period of these targets, and drop any that no target has now."""
        self.period_of[targets] = len(self.periods)
        periods = [*self.periods, period]
        has_one = self.period_of >= 0
        used, self.period_of[has_one] = np.unique(self.period_of[has_one], return_inverse=True)
        self.periods = [periods[index] for index in used]

    def _untested(self, count: int) -> RunningTests:
        spans = len(self.calendar.spans)
        routine = np.zeros((count, spans, STATISTICS))
        return RunningTests(np.zeros(count, NORM), routine, *Spans.empty(count, spans))

    def _extend(self, targets: list[NewTarget]) -> list[int]:
        first = len(self)
        count = len(targets)
        self.binning.extend(targets)
        extended = zip(self.tests, self._untested(count), strict=True)
        self.tests = RunningTests._make(map(np.concatenate, extended))
        self.expected = np.hstack([self.expected, np.zeros((len(self.expected), count), HISTOGRAM)])
        self._degrees = np.pad(self._degrees, (0, count))
        self.period_of = np.pad(self.period_of, (0, count), constant_values=-1)
        self._restore()
        return list(range(first, first + count))

    def _restore(self) -> None:
        count = len(self)
        for held, blank in zip(self.tests, self._untested(0), strict=True):
            require_sound(held.dtype == blank.dtype and held.shape == (count, *blank.shape[1:]))
        require_sound(self.expected.dtype == HISTOGRAM)
        require_sound(self.expected.shape == (self.calendar.phases, count))
        require_sound(self._degrees.shape == self.period_of.shape == (count,))
        require_sound(self.period_of.max() < len(self.periods))
        targets = self.binning.targets
        self._room = Workspace.of(self.calendar.spans)
        # A span of several windows is tested so much less often.
        tests = sum(TESTS[kind] for kind in targets["kind"].tolist())
        self._levels = levels_of(self.sensitivity, tests * (1 / self._room.lengths).sum())
