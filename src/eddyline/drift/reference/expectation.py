"""What each subject is expected to look like at each phase of the week."""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.summary import require_sound
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.layout import Channel
from eddyline.drift.profiles.pairs import choose_pairs
from eddyline.drift.profiles.profile import Past
from eddyline.drift.reference.binning import Binning
from eddyline.drift.reference.effects import effect_sizes
from eddyline.drift.reference.histogram import FIRST, KIND, ROWS, SECOND, WIDTH, Kind, Tallies
from eddyline.drift.reference.statistics import STATISTICS, TESTS
from eddyline.drift.reference.thresholds import (
    ALARM_TAIL,
    EACH,
    FACTOR,
    RUN,
    TOTAL,
    TYPICAL,
    WARNING_TAIL,
    judge,
    levels_of,
    likeliest_start,
    routine_variation,
    squared_student,
    workspace,
)
from eddyline.features.roles import Role

#: The subjects of a channel. The bands hold a text's 500 or so most common words.
_KINDS = {
    Role.NUMBER: [Kind.NUMBER],
    Role.CATEGORY: [Kind.CATEGORY],
    Role.TEXT: [Kind.WORDS] + [Kind.BAND] * 8,
}


class Change(NamedTuple):
    """The latest windows of one subject, as far back as they differ from the reference."""

    windows: list[Past]
    seen: Floats
    due: Floats


class Reference:
    """The expected tallies and the norms of the subjects in a `Binning`.

    Each is fitted on its own, so one can get a new reference while the rest keep theirs.
    """

    calendar: Calendar
    sensitivity: str
    grid: Binning
    #: By phase and subject: the sum of the tallies of the reference windows that are like it.
    expected: Tallies
    #: By subject. See `thresholds`.
    norms: Floats
    _routine: Floats
    _spans: Floats
    _paired: bool

    def __init__(self, calendar: Calendar, sensitivity: str) -> None:
        self.calendar, self.sensitivity, self.grid = calendar, sensitivity, Binning()
        self.expected = np.zeros((calendar.phases, 0, WIDTH), np.float32)
        spans = len(calendar.spans)
        self.norms, self._routine = np.zeros((0, 6)), np.zeros((0, spans, STATISTICS))
        self._spans, self._paired = np.zeros((0, spans, 2, WIDTH)), False
        self._extend([(Kind.RATE, -1, -1, -1, -1)])

    def __len__(self) -> int:
        return len(self.grid)

    @property
    def nbytes(self) -> int:
        arrays = (self.expected, self.norms, self._routine, self._spans)
        return self.grid.nbytes + sum(array.nbytes for array in arrays)

    @property
    def tested(self) -> np.ndarray:
        return self.norms[:, FACTOR] > 0

    def add(self, channels: dict[int, Channel]) -> list[int]:
        """New subjects, untested until they are fitted."""
        kinds = ((i, c, kind) for i, c in channels.items() for kind in _KINDS[c.role])
        return self._extend([(kind, i, channel.source, -1, -1) for i, channel, kind in kinds])

    def fit(
        self, subjects: list[int], past: list[Past], pairable: list[int], growing: bool
    ) -> list[int]:
        """Take these windows as the reference of these subjects. Returns all that were fitted.

        A pair's groups are those of its columns, so it is fitted with either. The pairs are chosen
        from `pairable` the first time.
        """
        profiles = [window.profile for window in past]
        known_to_peers = self.grid.lay(subjects, profiles)
        if not self._paired and pairable:
            self._paired, numeric = True, self.grid.subjects[:, KIND] == Kind.NUMBER
            new = choose_pairs(pairable, self.grid, profiles)
            self._extend([(Kind.PAIR + (numeric[a] & numeric[b]), -1, -1, a, b) for a, b in new])
        self.norms[subjects, FACTOR] = 1
        pairs = self._pairs_of(subjects)
        sides = self.grid.subjects[pairs][:, [FIRST, SECOND]]
        fitted = np.union1d(subjects, pairs[self.tested[sides].all(axis=1)])
        phases = np.array([window.phase for window in past])
        peers = self.calendar.peers(phases, growing=growing)
        for chosen in (fitted[n : n + 64] for n in range(0, len(fitted), 64)):  # to bound memory
            self._calibrate(chosen, self.grid.tally(past, chosen, known_to_peers), phases, peers)
        return fitted.tolist()

    def suspend(self, subjects: list[int]) -> list[int]:
        """Stop testing these subjects and their pairs, which are returned with them."""
        suspended = [*subjects, *self._pairs_of(subjects).tolist()]
        self.norms[suspended, FACTOR] = 0
        return suspended

    def neighbours(self, subjects: list[int]) -> list[int]:
        """The pairs under test that share a column with a pair among these subjects."""
        sides = self.grid.subjects[subjects][:, [FIRST, SECOND]]
        pairs = self._pairs_of(sides[sides >= 0].tolist())
        return pairs[self.tested[pairs]].tolist()

    def raise_thresholds(self, factors: dict[int, float]) -> None:
        """Multiply the squared thresholds of these subjects, and leave all others as fitted."""
        self.norms[:, FACTOR] = self.tested
        self.norms[list(factors), FACTOR] *= list(factors.values())

    def compare(self, now: Past, sized: Integers) -> tuple[int, Floats, Floats]:
        """A window's highest level, each subject's finding, and the effect sizes of `sized`."""
        grid, sizes = self.grid, np.empty((len(sized), 3))
        tallies = grid.tally([now], self._every)[0], self.expected[now.phase]
        effect_sizes(grid.subjects, grid.edges, grid.frames, sized, *tallies, sizes)
        findings = np.zeros((len(self._every), EACH + STATISTICS))
        state = self.lengths, self._levels, self.norms, self._routine, self._spans
        level: int = judge(now.window, grid.subjects, *tallies, *state, *self._room, findings)
        return level, findings, sizes

    def locate(self, subject: int, statistic: int, past: list[Past]) -> Change:
        """Estimate when, among these latest windows, a subject changed."""
        observed = self.grid.tally(past, np.array([subject])).reshape(len(past), WIDTH)
        expected = self.expected[[window.phase for window in past], subject]
        kind, total = self.grid.subjects[subject, KIND], self.norms[subject, TOTAL]
        span = np.zeros((2, WIDTH))
        first: int = likeliest_start(kind, statistic, observed, expected, total, span, *self._room)
        return Change(past[first:], span[0], span[1])

    def _pairs_of(self, subjects: list[int]) -> Integers:
        return np.flatnonzero(np.isin(self.grid.subjects[:, [FIRST, SECOND]], subjects).any(axis=1))

    def _calibrate(
        self, chosen: Integers, tallies: Tallies, phases: Integers, peers: list[Integers]
    ) -> None:
        sums = np.array([tallies[like].sum(axis=0) for like in peers])
        self.expected[:, chosen], self._spans[chosen] = sums, 0
        pools = np.array([like[0] if len(like) else -1 for like in peers])[phases]
        # Routine variation is estimated from few days, and the windows of a day vary together.
        together = max(1, self.calendar.cycle / 7) ** 0.5
        for index, subject in enumerate(chosen):
            kind, observed = self.grid.subjects[subject, KIND], tallies[:, index].copy()
            norms, filled = self.norms[subject], observed[:, ROWS] > 0
            norms[TOTAL] = observed[:, ROWS].sum(dtype=np.float64)
            norms[TYPICAL] = observed[:, 0 if kind == Kind.RATE else ROWS].mean()
            norms[FACTOR], norms[RUN] = 1, 0
            degrees = (filled.sum() - len(set(pools[filled].tolist()))) / together
            degrees = min(max(degrees, 6), 30)
            norms[WARNING_TAIL] = squared_student(self._levels[0], degrees)
            norms[ALARM_TAIL] = squared_student(self._levels[1], degrees)
            others = sums[phases, index] - observed
            self._routine[subject] = routine_variation(kind, observed, others, norms, self.lengths)

    def _extend(self, subjects: list[tuple[int, int, int, int, int]]) -> list[int]:
        first, count = len(self), len(subjects)
        self.grid.extend(subjects)
        self.norms, self._routine, self._spans = (
            np.concatenate([array, np.zeros((count, *array.shape[1:]))])
            for array in (self.norms, self._routine, self._spans)
        )
        self.expected = np.pad(self.expected, ((0, 0), (0, count), (0, 0)))
        self._restore()
        return list(range(first, first + count))

    def _restore(self) -> None:
        count, spans = len(self), len(self.calendar.spans)
        require_sound(self.expected.shape == (self.calendar.phases, count, WIDTH))
        require_sound(self._routine.shape == (count, spans, STATISTICS))
        require_sound(
            self._spans.shape == (count, spans, 2, WIDTH) and self.norms.shape == (count, 6)
        )
        self.lengths, self._every = np.array(self.calendar.spans), np.arange(count)
        tests = TESTS[self.grid.subjects[:, KIND]].sum() * (1 / self.lengths).sum()
        self._levels, self._room = levels_of(self.sensitivity, tests), workspace(0)[1:]
