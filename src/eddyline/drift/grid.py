"""The cells that a reference lays over each column, and a profile's counts in them.

A tally is a row of sums. So windows add up to spans, and a window can be taken out of its own
reference, with no sketch in sight.
"""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.hashing import MISSING, cell_of
from eddyline.base.jit import inline, jit
from eddyline.drift import profile as totals_of
from eddyline.drift.keys import Floats, Integers, Keys, number_of, numbers_of
from eddyline.drift.profile import Profile, Weights, pooled

Tallies = NDArray[np.float32]


class Kind(IntEnum):
    """What a subject of the tests is."""

    RATE = 0
    NUMBER = 1
    CATEGORY = 2
    WORDS = 3
    PAIR = 4
    NUMBER_PAIR = 5


#: The columns of `Grid.subjects`. FIRST and SECOND are the subjects that make a pair. EDGES and
#: GROUPED count the keys in use in `Grid.edges` and `Grid.groups`.
KIND, CHANNEL, SOURCE, FIRST, SECOND, EDGES, GROUPED = range(7)

CELLS, GROUPS = 64, 8

#: What follows the cells in a tally. The cells add up to SIZE, and NEW and NEWCOMERS (the four most
#: common new values) are parts of it. SUM and SQUARES are in the grid's frame. VARIETY is the log of
#: the distinct count, less what the number of rows explains, times PRESENT.
ROWS, ABSENT, PRESENT, SIZE, SUM, SQUARES, NEW, NEWCOMERS, VARIETY = range(CELLS, CELLS + 9)
WIDTH = VARIETY + 1

_LAST_KEY = np.uint64(2**64 - 1)


class Grid(NamedTuple):
    """Arrays with a row for each subject."""

    subjects: Integers
    #: A number's cells end at these quantiles. A category's popular values get a cell each, and the
    #: rest are hashed to the cells left over, like one row of a count-min sketch.
    edges: Keys
    #: The same, coarser, for tables of pairs.
    groups: Keys
    #: A number's origin and scale; the slope of a category's log distinct count on log rows.
    frames: Floats

    @classmethod
    def of(cls, subjects: list[tuple[int, int, int, int, int]]) -> Self:
        count = len(subjects)
        rows = np.array([(*subject, 0, 0) for subject in subjects], np.int64).reshape(count, 7)
        keys = (np.zeros((count, width), np.uint64) for width in (CELLS, GROUPS))
        return cls(rows, next(keys), next(keys), np.ones((count, 2)))


class Known(NamedTuple):
    """The sorted values of each subject's reference, end to end."""

    offsets: Integers
    keys: Keys
    weights: Weights

    def of(self, subject: int) -> tuple[Keys, Weights]:
        start, stop = self.offsets[subject], self.offsets[subject + 1]
        return self.keys[start:stop], self.weights[start:stop]


def lay_cells(grid: Grid, subject: int, profiles: list[Profile]) -> tuple[Keys, Floats, Keys]:
    """Fit one column's row of the grid to its reference windows.

    For a category, returns its values, their weights, and those that no window has to itself.
    """
    kind, channel = grid.subjects[subject, [KIND, CHANNEL]]
    keys, weights, windows = pooled(profiles, channel)
    edges = groups = keys[:0]
    if kind == Kind.NUMBER and len(keys):
        shares = weights.cumsum() / weights.sum()
        quantiles = keys[np.searchsorted(shares, np.arange(1, 32) / 32)]
        # Values beyond the reference's range get a cell on either side.
        edges = np.unique(np.append(quantiles, [keys[0] - np.uint64(1), keys[0], keys[-1]]))
        groups = np.unique(quantiles[3::4])
        low, middle, high, least, most = numbers_of(np.append(quantiles[3::12], keys[[0, -1]]))
        grid.frames[subject] = middle, high - low or most - least or abs(middle) or 1
    elif len(keys):
        ranked = np.argsort(-weights, kind="stable")[: CELLS - 16]
        ranked = ranked[weights[ranked] >= 0.004 * weights.sum()]
        edges, groups = np.sort(keys[ranked]), keys[ranked[: GROUPS - 1 - (len(keys) > GROUPS)]]
        grid.frames[subject] = _slope_of_variety(profiles, channel), 1
    for table, used, values in ((grid.edges, EDGES, edges), (grid.groups, GROUPED, groups)):
        table[subject] = _LAST_KEY
        table[subject, : len(values)], grid.subjects[subject, used] = values, len(values)
    if kind == Kind.NUMBER:
        return keys[:0], weights[:0], keys[:0]
    return keys, weights, keys[(windows if len(profiles) > 2 else weights) > 1]


def tally(
    profile: Profile, exposure: float, grid: Grid, known: Known, chosen: Integers, out: Tallies
) -> None:
    """Fill a row of `out` for each chosen subject. `exposure` is 1 but when the clocks change."""
    items = profile.totals, profile.offsets, profile.keys, profile.weights, profile.sample
    _tally(profile.rows, exposure, *items, *grid, known.offsets, known.keys, chosen, out)


def _slope_of_variety(profiles: list[Profile], channel: int) -> float:
    """Heaps' law: distinct values grow as a power of the rows."""
    totals = np.array([p.totals[channel] for p in profiles if channel < len(p.totals)])
    totals = totals[totals[:, totals_of.PRESENT] > 0]
    rows, distinct = totals[:, totals_of.PRESENT], totals[:, totals_of.DISTINCT]
    spread = np.cov(np.log([rows, distinct]), aweights=rows, ddof=0)
    # Where windows hardly differ in size, fall back on how rarely values repeat.
    prior, firmness = distinct.sum() / rows.sum(), 1e-3
    return float(np.clip((spread[0, 1] + firmness * prior) / (spread[0, 0] + firmness), 0, 1))


@jit
def _tally(
    rows: int,
    exposure: float,
    totals: Floats,
    offsets: Integers,
    keys: Keys,
    weights: Weights,
    sample: Keys,
    subjects: Integers,
    edges: Keys,
    groups: Keys,
    frames: Floats,
    known_offsets: Integers,
    known: Keys,
    chosen: Integers,
    out: Tallies,
) -> None:
    codes = np.empty((len(subjects), sample.shape[1]), np.uint8)
    coded = np.zeros(len(subjects), np.uint8)
    for index, subject in enumerate(chosen):
        kind, channel, sums = subjects[subject, KIND], subjects[subject, CHANNEL], out[index]
        sums.fill(0)
        if kind == Kind.RATE:
            sums[0], sums[ROWS] = rows, exposure
        elif kind >= Kind.PAIR:
            first, second = subjects[subject, FIRST], subjects[subject, SECOND]
            for side in (first, second):
                if not coded[side]:
                    group_rows(sample, subjects[side], groups[side], codes[side])
                    coded[side] = 1
            _cross(codes[first], codes[second], sums)
        elif channel >= len(totals):  # a column that hadn't appeared yet
            sums[ROWS] = sums[ABSENT] = rows
        else:
            start, stop, used = offsets[channel], offsets[channel + 1], subjects[subject, EDGES]
            if kind == Kind.NUMBER:
                _count_numbers(keys[start:stop], weights[start:stop], edges[subject], used, sums)
            else:
                seen = known[known_offsets[subject] : known_offsets[subject + 1]]
                _count_values(
                    keys[start:stop], weights[start:stop], edges[subject], used, seen, sums
                )
            _finish(kind, totals[channel], frames[subject], sums)


@inline
def _count_numbers(keys: Keys, weights: Weights, edges: Keys, used: int, sums: Tallies) -> None:
    cell = 0
    for item, key in enumerate(keys):
        while cell < used and key > edges[cell]:
            cell += 1
        sums[cell] += weights[item]


@inline
def _count_values(
    keys: Keys, weights: Weights, popular: Keys, used: int, known: Keys, sums: Tallies
) -> None:
    cell, first, second, third, fourth = 0, 0.0, 0.0, 0.0, 0.0
    for item, key in enumerate(keys):
        weight = np.float64(weights[item])
        while cell < used and key > popular[cell]:
            cell += 1
        own = cell < used and key == popular[cell]
        sums[cell if own else used + cell_of(key, 0, CELLS - used)] += weight
        if not _holds(known, key):
            sums[NEW] += weight
            first, weight = max(first, weight), min(first, weight)
            second, weight = max(second, weight), min(second, weight)
            third, fourth = max(third, weight), max(fourth, min(third, weight))
    sums[NEWCOMERS] = first + second + third + fourth


@inline
def _holds(ordered: Keys, key: np.uint64) -> bool:
    """A binary search with no branch to mispredict."""
    base, length = np.uint64(0), np.uint64(len(ordered))
    while length > 1:
        half = length >> np.uint64(1)
        base += half * np.uint64(ordered[base + half] <= key)
        length -= half
    return len(ordered) > 0 and ordered[base] == key


@inline
def _finish(kind: int, totals: Floats, frame: Floats, sums: Tallies) -> None:
    present, weight = totals[totals_of.PRESENT], 0.0
    sums[ROWS], sums[PRESENT] = totals[totals_of.ROWS], present
    sums[ABSENT] = totals[totals_of.ROWS] - present
    for cell in range(CELLS):
        weight += sums[cell]
    if not weight:
        return
    sums[SIZE] = totals[totals_of.WORTH]
    shrink = sums[SIZE] / weight
    for cell in range(CELLS):
        sums[cell] *= shrink
    sums[NEW] *= shrink
    sums[NEWCOMERS] *= shrink
    if kind == Kind.NUMBER:
        mean = min(max((totals[totals_of.MEAN] - frame[0]) / frame[1], -1e9), 1e9)
        variance = min(totals[totals_of.SQUARES] / present / frame[1] / frame[1], 1e18)
        sums[SUM], sums[SQUARES] = present * mean, present * (variance + mean**2)
    else:
        sums[VARIETY] = present * (np.log(totals[totals_of.DISTINCT]) - frame[0] * np.log(present))


@jit
def group_rows(sample: Keys, subject: Integers, groups: Keys, codes: NDArray[np.uint8]) -> None:
    """The group of each sampled row in one column, or CELLS where it has no value."""
    keys, used = sample[subject[SOURCE]], subject[GROUPED]
    numeric = subject[KIND] == Kind.NUMBER
    for row, key in enumerate(keys):
        codes[row] = 0 if numeric else used + cell_of(key, 0, GROUPS - used)
    for group in range(used):
        edge = groups[group]
        for row in range(len(keys)):
            codes[row] = (
                group + numeric
                if (keys[row] > edge if numeric else keys[row] == edge)
                else codes[row]
            )
    for row in range(len(keys)):
        codes[row] = CELLS if keys[row] == MISSING else codes[row]


@inline
def _cross(first: NDArray[np.uint8], second: NDArray[np.uint8], sums: Tallies) -> None:
    size = 0
    for row in range(len(first)):
        cell = np.uint64(first[row]) * np.uint64(GROUPS) + second[row]
        if cell < CELLS:
            sums[cell] += 1
            size += 1
    sums[ROWS] = sums[SIZE] = size


@jit
def effects(
    subjects: Integers, edges: Keys, frames: Floats, chosen: Integers, seen: Tallies, due: Tallies
) -> Floats:
    """PSI, Jensen-Shannon distance and Wasserstein distance of the chosen rows; NaN if undefined."""
    found = np.full((len(chosen), 3), np.nan)
    for index, subject in enumerate(chosen):
        ours, theirs = seen[subject], due[subject]
        if not (ours[SIZE] and theirs[SIZE]):
            continue
        numeric, used = subjects[subject, KIND] == Kind.NUMBER, subjects[subject, EDGES]
        floor = 0.5 / min(ours[SIZE], theirs[SIZE])
        psi = divergence = area = gap = p = q = 0.0
        for cell in range(used + 1 if numeric else CELLS):
            now, before = ours[cell] / ours[SIZE], theirs[cell] / theirs[SIZE]
            p, q, gap = p + now, q + before, gap + now - before
            if numeric and cell + 1 < used:
                area += abs(gap) * (
                    number_of(edges[subject, cell + 1]) - number_of(edges[subject, cell])
                )
            if p + q > 0 and (not numeric or q > 0.09 or cell == used):
                psi += (p - q) * np.log(max(p, floor) / max(q, floor))
                divergence += x_log_ratio(p, (p + q) / 2) + x_log_ratio(q, (p + q) / 2)
                p = q = 0.0
        found[index, 0], found[index, 1] = psi, np.sqrt(max(divergence, 0) / np.log(4))
        if numeric:
            # The cells can't see how far beyond them values went, but the means can.
            shift = ours[SUM] / ours[PRESENT] - theirs[SUM] / theirs[PRESENT]
            found[index, 2] = max(area, abs(shift) * frames[subject, 1])
    return found


@inline
def x_log_ratio(x: float, expected: float) -> float:
    return x * np.log(x / expected) if x > 0 else 0.0
