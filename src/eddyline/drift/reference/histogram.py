"""A profile's counts in the cells that a reference has laid.

A tally is a row of sums. So windows add up to spans, and a window can be taken out of its own
reference, with no sketch in sight.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import MISSING, cell_of
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.keys import Keys
from eddyline.drift.profiles.profile import Total, Weights

Tallies = NDArray[np.float32]
Codes = NDArray[np.uint8]


class Kind(IntEnum):
    """What a subject of the tests is."""

    RATE = 0
    NUMBER = 1
    CATEGORY = 2
    WORDS = 3
    #: One band of a text's common words, by rank, with a cell for each word.
    BAND = 4
    PAIR = 5
    NUMBER_PAIR = 6


#: A subject's row of integers. FIRST and SECOND are the subjects that make a pair. EDGES and
#: GROUPED count the keys that mark its cells and its groups.
KIND, CHANNEL, SOURCE, FIRST, SECOND, EDGES, GROUPED = range(7)

#: A column has up to so many cells. A pair's are the table of its two columns' groups.
CELLS, GROUPS = 64, 8

#: What follows the cells, which add up to SIZE. SUM and SQUARES are in the subject's own frame.
#: VARIETY is the log distinct count, less what the rows explain, times PRESENT. SPREAD is for
#: spans: Σ n² / m over their windows, from which the effective size of their references follows.
ROWS, SIZE, SPREAD, ABSENT, PRESENT, SUM, SQUARES, VARIETY = range(CELLS, CELLS + 8)

#: Last, the part of SIZE that is new to the reference, and that part again hashed into buckets.
NEW, BUCKETS = VARIETY + 1, 31
WIDTH = NEW + 1 + BUCKETS

#: Added to a distinct count before its log. Among few values, one more or less is for the cells.
FEW_VALUES = 20


@inline
def width_of(kind: int) -> int:
    """How much of a tally is in use."""
    return WIDTH if Kind.CATEGORY <= kind <= Kind.WORDS else NEW


@jit(_nrt=False)
def count_window(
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
    codes: Codes,
    out: Tallies,
) -> None:
    """Fill a row of `out` for each chosen subject. `codes` is room for each source's groups."""
    sampled = sample.shape[1]
    for source in range(len(codes)):
        codes[source, sampled] = 0  # not grouped yet
    for index, subject in enumerate(chosen):
        kind, channel, sums = subjects[subject, KIND], subjects[subject, CHANNEL], out[index]
        for field in range(WIDTH):
            sums[field] = 0
        if kind == Kind.RATE:
            sums[0], sums[ROWS] = rows, exposure
        elif kind >= Kind.PAIR:
            first, second = subjects[subject, FIRST], subjects[subject, SECOND]
            if max(subjects[first, SOURCE], subjects[second, SOURCE]) >= len(sample):
                continue  # one of them hadn't appeared yet
            for side in (first, second):
                source = subjects[side, SOURCE]
                if not codes[source, sampled]:
                    group_rows(sample[source], subjects[side], groups[side], codes[source])
                    codes[source, sampled] = 1
            _cross(codes[subjects[first, SOURCE]], codes[subjects[second, SOURCE]], sampled, sums)
        elif channel >= len(totals):  # a column that hadn't appeared yet
            sums[ROWS] = sums[ABSENT] = rows
        else:
            start, stop, used = offsets[channel], offsets[channel + 1], subjects[subject, EDGES]
            values, counts = keys[start:stop], weights[start:stop]
            if kind == Kind.NUMBER:
                _count_numbers(values, counts, edges[subject], used, sums)
            elif kind == Kind.BAND:
                _count_band(values, counts, edges[subject], used, sums)
            else:
                familiar = known[known_offsets[subject] : known_offsets[subject + 1]]
                _count_values(values, counts, edges[subject], used, familiar, sums)
            _finish(kind, totals[channel], frames[subject], sums)


@jit(_nrt=False)
def group_rows(keys: Keys, subject: Integers, groups: Keys, codes: Codes) -> None:
    """The group of each key of one column, or CELLS where it is missing."""
    used, numeric = subject[GROUPED], subject[KIND] == Kind.NUMBER
    for row in range(len(keys)):
        key, below, own = keys[row], 0, used + cell_of(keys[row], 0, GROUPS - used)
        for group in range(GROUPS):
            below += key > groups[group]
            own = group if key == groups[group] else own
        codes[row] = CELLS if key == MISSING else min(below if numeric else own, GROUPS - 1)


@inline
def _count_numbers(keys: Keys, weights: Weights, edges: Keys, used: int, sums: Tallies) -> None:
    cell = 0
    for item in range(len(keys)):
        while cell < used and keys[item] > edges[cell]:
            cell += 1
        sums[cell] += weights[item]


@inline
def _count_values(
    keys: Keys, weights: Weights, popular: Keys, used: int, known: Keys, sums: Tallies
) -> None:
    """Keys, popular values and known values are all sorted, so one walk meets them all."""
    cell = place = 0
    for item in range(len(keys)):
        key = keys[item]
        while cell < used and key > popular[cell]:
            cell += 1
        own = cell < used and key == popular[cell]
        sums[cell if own else used + cell_of(key, 0, CELLS - used)] += weights[item]
        place = _seek(known, key, place)
        if place == len(known) or known[place] != key:
            sums[NEW] += weights[item]
            sums[NEW + 1 + cell_of(key, 1, BUCKETS)] += weights[item]


@inline
def _count_band(keys: Keys, weights: Weights, words: Keys, used: int, sums: Tallies) -> None:
    place, rest = 0, 0.0
    for weight in weights:
        rest += weight
    for cell in range(used):
        place = _seek(keys, words[cell], place)
        if place < len(keys) and keys[place] == words[cell]:
            sums[cell] = weights[place]
            rest -= weights[place]
    sums[used] = max(rest, 0.0)


@inline
def _seek(ordered: Keys, key: np.uint64, place: int) -> int:
    """The first place from this one on that holds `key` or more."""
    while place + 128 < len(ordered) and ordered[place + 128] < key:
        place += 128
    while place + 8 < len(ordered) and ordered[place + 8] < key:
        place += 8
    lower = 0
    for ahead in ordered[place : place + 8]:
        lower += ahead < key
    return place + lower


@inline
def _finish(kind: int, totals: Floats, frame: Floats, sums: Tallies) -> None:
    """Shrink the counts to what they are worth, and add the totals."""
    rows, present, weight = totals[Total.ROWS], totals[Total.PRESENT], 0.0
    for cell in range(CELLS):
        weight += sums[cell]
    if weight and weight != totals[Total.WORTH]:
        for field in range(WIDTH):
            sums[field] *= totals[Total.WORTH] / weight
    sums[ROWS], sums[PRESENT], sums[ABSENT] = rows, present, rows - present
    if not weight:
        return
    sums[SIZE] = totals[Total.WORTH]
    if kind == Kind.NUMBER:
        shift = totals[Total.MEAN] - frame[0]
        square = totals[Total.SQUARES] / present + shift * shift
        scale = max(frame[1], np.sqrt(square) / 1e13)  # so that wild values fit in 32 bits
        sums[SUM], sums[SQUARES] = present * shift / scale, present * square / scale / scale
    else:
        variety = np.log(totals[Total.DISTINCT] + FEW_VALUES)
        sums[VARIETY] = present * (variety - frame[0] * np.log(present))


@inline
def _cross(first: Codes, second: Codes, rows: int, sums: Tallies) -> None:
    size = 0
    for row in range(rows):
        cell = np.uint64(first[row]) * np.uint64(GROUPS) + second[row]
        if cell < CELLS:
            sums[cell] += np.float32(1)
            size += 1
    sums[ROWS] = sums[SIZE] = size
