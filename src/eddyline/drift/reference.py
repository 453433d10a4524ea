"""What each subject is expected to look like at each phase of the week."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

import numpy as np

from eddyline.base.summary import require_sound
from eddyline.drift.calendar import Calendar
from eddyline.drift.grid import (
    CELLS,
    CHANNEL,
    EDGES,
    FIRST,
    GROUPED,
    GROUPS,
    KIND,
    ROWS,
    SECOND,
    SIZE,
    SOURCE,
    WIDTH,
    Grid,
    Kind,
    Known,
    Tallies,
    group_rows,
    lay_cells,
    tally,
)
from eddyline.drift.keys import Floats, Integers
from eddyline.drift.layout import Channel
from eddyline.drift.profile import Profile, some_rows, stacked
from eddyline.drift.statistics import STATISTICS, TESTS, measure
from eddyline.drift.thresholds import (
    ALARM_TAIL,
    FACTOR,
    SENSITIVITIES,
    TOTAL,
    TYPICAL,
    WARNING_TAIL,
    Norms,
    Spans,
    add_window,
    judge,
    normal_quantiles,
    routine_variation,
    squared_student,
)
from eddyline.features.roles import Role

Arrays = TypeVar("Arrays", Grid, Norms, Spans)

#: All pairs of up to ten columns are watched. Of more, the most dependent.
MOST_PAIRS, _MOST_CANDIDATES = 45, 128

_KINDS = {Role.NUMBER: Kind.NUMBER, Role.CATEGORY: Kind.CATEGORY, Role.TEXT: Kind.WORDS}


@dataclass(frozen=True)
class Past:
    """A closed window."""

    window: int
    phase: int
    exposure: float
    profile: Profile


class Change(NamedTuple):
    """The latest windows of one subject, as far back as they differ from the reference."""

    windows: list[Past]
    seen: Floats
    due: Floats


class Reference:
    """The subjects of the tests (the event rate, each channel, some pairs) and their norms.

    Each subject is fitted on its own, so one can get a new reference while the rest keep theirs.
    """

    calendar: Calendar
    sensitivity: str
    grid: Grid
    known: Known
    norms: Norms
    spans: Spans
    #: By phase and subject: the sum of the tallies of the reference windows like it.
    expected: Tallies
    _paired: bool

    def __init__(self, calendar: Calendar, sensitivity: str) -> None:
        self.calendar, self.sensitivity, self._paired = calendar, sensitivity, False
        self.grid, self.known = Grid.of([]), Known(*stacked([]))
        self.norms = Norms(np.zeros((0, 5)), np.zeros((0, len(calendar.spans), STATISTICS)))
        self.spans = Spans.empty(0, len(calendar.spans))
        self.expected = np.zeros((calendar.phases, 0, WIDTH), np.float32)
        self._extend([(Kind.RATE, -1, -1, -1, -1)])

    def __len__(self) -> int:
        return len(self.grid.subjects)

    @property
    def nbytes(self) -> int:
        arrays = (*self.grid, *self.known, *self.norms, *self.spans, self.expected)
        return sum(array.nbytes for array in arrays)

    def add(self, channels: dict[int, Channel]) -> list[int]:
        """New subjects, untested until they are fitted."""
        return self._extend([(_KINDS[c.role], i, c.source, -1, -1) for i, c in channels.items()])

    def sides(self, subject: int) -> list[int]:
        """The two subjects of a pair, or else the subject itself."""
        row = self.grid.subjects[subject]
        return row[[FIRST, SECOND]].tolist() if row[KIND] >= Kind.PAIR else [subject]

    def pairs_of(self, subjects: list[int]) -> list[int]:
        sides = self.grid.subjects[:, [FIRST, SECOND]]
        return np.flatnonzero(np.isin(sides, subjects).any(axis=1)).tolist()

    def add_pairs(self, candidates: list[int], past: list[Past]) -> list[int]:
        """Once, when the candidates have been fitted: choose the pairs to watch."""
        if self._paired:
            return []
        self._paired, rows = True, self.grid.subjects
        candidates = [s for s in candidates if rows[s, KIND] in (Kind.NUMBER, Kind.CATEGORY)]
        pairs = list(combinations(candidates, 2))
        if len(pairs) > MOST_PAIRS:
            pairs = self._most_dependent(
                candidates[:: -(-len(candidates) // _MOST_CANDIDATES)], past
            )
        numeric = rows[:, KIND] == Kind.NUMBER
        return self._extend([(Kind.PAIR + numeric[[a, b]].all(), -1, -1, a, b) for a, b in pairs])

    def fit(self, subjects: list[int], past: list[Past], *, growing: bool) -> None:
        """Take these windows as the reference of these subjects."""
        profiles = [window.profile for window in past]
        values: list[Any] = [self.known.of(subject) for subject in range(len(self))]
        recurring = list(values)
        for subject in subjects:
            if self.grid.subjects[subject, CHANNEL] >= 0:
                keys, weights, shared = lay_cells(self.grid, subject, profiles)
                values[subject], recurring[subject] = (keys, weights), (shared, [])
        self.known = Known(*stacked(values))
        # To a reference window, a value is new if no other one has it.
        known_to_others = Known(*stacked(recurring))
        phases = np.array([window.phase for window in past])
        peers = self.calendar.peers(phases, growing=growing)
        for start in range(0, len(subjects), 64):  # which bounds the memory on wide tables
            chosen = np.array(subjects[start : start + 64])
            self._calibrate(chosen, self._tallies(chosen, past, known_to_others), phases, peers)
        self.rest(subjects, factor=1)

    def rest(self, subjects: list[int], factor: float = 0) -> None:
        """Forget the spans under way. With no factor, stop testing the subjects."""
        self.norms.figures[subjects, FACTOR] = factor
        for array in self.spans:
            array[subjects] = 0
        self._restore()

    def compare(self, now: Past) -> Floats:
        """The findings for the window that just closed. Its tallies stay in `observed`."""
        tally(now.profile, now.exposure, self.grid, self.known, self._every, self.observed)
        tallies = self.observed, self.expected[now.phase]
        settings = self.lengths, self._levels
        return judge(now.window, self.grid.subjects, *tallies, *settings, *self.norms, *self.spans)

    def locate(self, subject: int, statistic: int, past: list[Past]) -> Change:
        """The run of latest windows that gives a statistic its greatest likelihood ratio."""
        observed = self._tallies(np.array([subject]), past, self.known)[:, 0]
        kind, total = self.grid.subjects[subject, KIND], self.norms.figures[subject, TOTAL]
        seen, due, out = np.zeros(WIDTH), np.zeros(WIDTH), np.zeros((STATISTICS, 4))
        spread, best, change = 0.0, -np.inf, Change(past[-1:], seen, due)
        for index in reversed(range(len(past))):
            added = add_window(
                observed[index], self.expected[past[index].phase, subject], seen, due
            )
            if added:
                spread += added
                measure(kind, seen, due, min(seen[ROWS] / spread, total / seen[ROWS]), out)
                distance, noise, unit, _ = out[statistic].tolist()
                evidence = (distance - noise) * seen[ROWS] if unit else -np.inf
                if evidence > best:
                    best, change = evidence, Change(past[index:], seen.copy(), due.copy())
        return change

    def _tallies(self, chosen: Integers, past: list[Past], known: Known) -> Tallies:
        tallies = np.empty((len(past), len(chosen), WIDTH), np.float32)
        for window, out in zip(past, tallies, strict=True):
            tally(window.profile, window.exposure, self.grid, known, chosen, out)
        return tallies

    def _calibrate(
        self, chosen: Integers, tallies: Tallies, phases: Integers, peers: list[Integers]
    ) -> None:
        sums = np.array([tallies[like].sum(axis=0, dtype=np.float64) for like in peers])
        self.expected[:, chosen] = sums
        pools = np.array([like[0] if len(like) else -1 for like in peers])[phases]
        for index, subject in enumerate(chosen):
            kind, observed = self.grid.subjects[subject, KIND], tallies[:, index].copy()
            others = (sums[phases, index] - observed).astype(np.float32)
            figures, filled = self.norms.figures[subject], observed[:, ROWS] > 0
            figures[TOTAL] = observed[:, ROWS].sum(dtype=np.float64)
            figures[TYPICAL] = observed[:, 0 if kind == Kind.RATE else ROWS].mean()
            # Hours of one day vary together, so they count for little more than the day does.
            degrees = filled.sum() - len(np.unique(pools[filled]))
            degrees = min(degrees, 40)
            figures[WARNING_TAIL] = squared_student(self._levels[0], degrees)
            figures[ALARM_TAIL] = squared_student(self._levels[1], degrees)
            self.norms.routine[subject] = routine_variation(
                kind, observed, others, figures[TOTAL], figures[TYPICAL], self.lengths
            )

    def _most_dependent(self, candidates: list[int], past: list[Past]) -> list[tuple[int, int]]:
        """Each column with its closest partner, by chi-square, and then the next closest."""
        sources = self.grid.subjects[candidates, SOURCE].max() + 1
        sample = some_rows(np.hstack([w.profile.sample[:sources] for w in past]), 2048)
        codes = np.empty((len(candidates), sample.shape[1]), np.uint8)
        for subject, row in zip(candidates, codes, strict=True):
            group_rows(sample, self.grid.subjects[subject], self.grid.groups[subject], row)
        hot = (codes[:, None] == np.arange(GROUPS)[:, None]).astype(np.float32)
        hot = (hot - hot.mean(axis=2, keepdims=True)) / np.sqrt(hot.sum(axis=2, keepdims=True) + 5)
        hot = hot.reshape(len(codes) * GROUPS, -1)
        closeness = ((hot @ hot.T) ** 2).reshape(len(codes), GROUPS, -1, GROUPS).sum(axis=(1, 3))
        np.fill_diagonal(closeness, -1)
        ranks = np.argsort(np.argsort(-closeness, axis=1, kind="stable"), axis=1)
        ranks = np.minimum(ranks, ranks.T)
        pairs = sorted(combinations(range(len(codes)), 2), key=lambda p: (ranks[p], -closeness[p]))
        return [(candidates[a], candidates[b]) for a, b in pairs[:MOST_PAIRS]]

    def _extend(self, subjects: list[tuple[int, int, int, int, int]]) -> list[int]:
        first, count = len(self), len(subjects)
        self.grid = Grid(*map(np.concatenate, zip(self.grid, Grid.of(subjects), strict=True)))
        self.norms, self.spans = _longer(self.norms, count), _longer(self.spans, count)
        self.known = self.known._replace(offsets=np.pad(self.known.offsets, (0, count), "edge"))
        self.expected = np.pad(self.expected, ((0, 0), (0, count), (0, 0)))
        self._restore()
        return list(range(first, first + count))

    def _restore(self) -> None:
        subjects, count = self.grid.subjects, len(self)
        self.lengths, self._every = np.array(self.calendar.spans), np.arange(count)
        self.observed = np.zeros((count, WIDTH), np.float32)
        tests = TESTS[subjects[:, KIND]].sum() * (1 / self.lengths).sum()
        least = SENSITIVITIES[self.sensitivity][2]
        self._levels = np.array([*normal_quantiles(self.sensitivity, tests), least])
        self._require_sound()

    def _require_sound(self) -> None:
        count, spans, subjects = len(self), len(self.lengths), self.grid.subjects
        shapes = [(7,), (CELLS,), (GROUPS,), (2,), (5,), (spans, STATISTICS)]
        shapes += [(spans, WIDTH), (spans, WIDTH), (spans,), ()]
        arrays = (*self.grid, *self.norms, *self.spans)
        require_sound([array.shape for array in arrays] == [(count, *shape) for shape in shapes])
        require_sound(self.expected.shape == (self.calendar.phases, count, WIDTH))
        require_sound(len(self.known.offsets) == count + 1 and subjects.min() >= -1)
        require_sound((subjects[:, FIRST:].max(axis=0) < (count, count, CELLS, GROUPS)).all())


def _longer(arrays: Arrays, count: int) -> Arrays:
    grown = (np.concatenate([a, np.zeros((count, *a.shape[1:]), a.dtype)]) for a in arrays)
    return type(arrays)(*grown)
