"""A profile's counts in the cells that a reference has laid.

A histogram is a record of sums. So windows add up to spans, and a window can be taken out of its
own reference, with no sketch in sight.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eddyline.base.arrays import Integers, Records
from eddyline.base.hashing import MISSING, cell_of
from eddyline.base.jit import inline, jit
from eddyline.base.lanes import store
from eddyline.drift.profiles.items import Items, Weights, values_of
from eddyline.drift.profiles.keys import Keys, Record
from eddyline.drift.profiles.searching import AT_ONCE, count_below, place_among
from eddyline.drift.reference.lanes import LANES, load, log, spread, sum_of

Codes = NDArray[np.uint8]

#: A column has up to so many cells. A pair's are the table of its two columns' groups.
CELLS = 64
GROUPS = LANES
#: Values that are new to the reference are hashed into so many buckets.
BUCKETS = 31

#: Added to a distinct count before its log. Among few values, one more or less is for the cells.
FEW_VALUES = 20
#: Numbers are scaled to under this, so that the squares of wild values fit in 32 bits.
_LARGEST_SCALED = 1e13


class TargetKind(IntEnum):
    """What is tested."""

    RATE = 0
    NUMBER = 1
    CATEGORY = 2
    WORDS = 3
    #: One band of a text's common words, by rank, with a cell for each word.
    BAND = 4
    PAIR = 5
    NUMBER_PAIR = 6
    #: It needs no reference, and so has no histogram.
    RULE = 7


#: A target of the tests, and its cells. What doesn't apply to its kind is -1 or 0.
TARGET = np.dtype(
    [
        ("kind", np.int64),
        ("channel", np.int64),
        ("source", np.int64),
        ("first", np.int64),  # the two targets that make a pair
        ("second", np.int64),
        # A number's cells end at these keys. A category's popular values get a cell each, and the
        # rest are hashed to the cells left over, as in one row of a count-min sketch.
        ("edges", np.uint64, (CELLS,)),
        ("edge_count", np.int64),
        ("groups", np.uint64, (GROUPS,)),  # the same, coarser, for tables of pairs
        ("group_count", np.int64),
        ("origin", np.float64),  # a number is summed as (x - origin) / scale
        ("scale", np.float64),
        ("least", np.float64),  # a number's range in the reference
        ("most", np.float64),
        ("heaps_slope", np.float64),  # of a category's log distinct count on log rows
    ]
)


def _histogram_of(number: DTypeLike) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("cells", number, (CELLS,)),
            ("rows", number),  # for the event rate, the windows' exposure
            ("size", number),  # what the cells add up to; for the event rate, the events
            # For spans, Σ n² / m over their windows: it gives the effective size of a reference.
            ("spread", number),
            ("absent", number),
            ("present", number),
            ("total", number),
            ("squares", number),
            # The log distinct count, less what the rows explain, times `present`.
            ("variety", number),
            ("new", number),  # the part of `size` that is new to the reference
            ("buckets", number, (BUCKETS,)),  # that part again, hashed
        ]
    )


#: That of a window or of a phase, of which there are many; and that of a span under way.
HISTOGRAM = _histogram_of(np.float32)
SUM_OF_HISTOGRAMS = _histogram_of(np.float64)
#: A histogram's numbers fill whole lanes. Kernels reach them all through `cells`, which are first.
_NUMBERS = HISTOGRAM.itemsize // np.float32().itemsize


class Counted(NamedTuple):
    """Some windows' profiles, as `count_windows` takes them."""

    places: Records
    totals: Records
    items: Items
    #: Where each window's sampled rows begin, and the group of each row by source.
    sampled: Integers
    codes: Codes


def as_matrix(histograms: Records) -> NDArray[Any]:
    """A view with the fields along a last axis, for adding and subtracting."""
    return histograms[..., None].view(histograms.dtype["rows"])


def as_histograms(matrix: NDArray[np.float32]) -> Records:
    return np.ascontiguousarray(matrix).view(HISTOGRAM).reshape(matrix.shape[:-1])


@inline
def is_pair(kind: int) -> bool:
    return kind == TargetKind.PAIR or kind == TargetKind.NUMBER_PAIR


@inline
def clear(histogram: Record) -> None:
    for first in range(0, _NUMBERS, LANES):
        store(histogram.cells, first, spread(0.0))


@inline
def add(into: Record, histogram: Record, scale: float) -> None:
    for first in range(0, _NUMBERS, LANES):
        store(into.cells, first, load(into.cells, first) + scale * load(histogram.cells, first))


@jit(_nrt=False)
def add_pools(histograms: Records, members: Integers, pools: Integers, sums: Records) -> None:
    """Add each pool's histograms to its sums. `pools` are offsets into `members`."""
    for pool in range(len(pools) - 1):
        for member in range(pools[pool], pools[pool + 1]):
            for target in range(histograms.shape[1]):
                add(sums[pool, target], histograms[members[member], target], 1.0)


@jit(_nrt=False)
def count_windows(
    windows: Counted, targets: Records, known: Items, chosen: Integers, histograms: Records
) -> None:
    """Fill a histogram for each window and chosen target. `known` has each target's values."""
    channels = windows.totals.shape[1]
    for window in range(len(windows.places)):
        place = windows.places[window]
        for index in range(len(chosen)):
            number = chosen[index]
            target = targets[number]
            histogram = histograms[window, index]
            clear(histogram)
            if target.kind == TargetKind.RATE:
                histogram.rows = place.exposure
                histogram.size = place.rows if place.exposure else 0
            elif is_pair(target.kind):
                down = windows.codes[targets[target.first].source]
                across = windows.codes[targets[target.second].source]
                first_row = windows.sampled[window]
                _count_pair(down, across, first_row, windows.sampled[window + 1], histogram)
            elif target.channel >= channels:  # a column that hadn't appeared yet
                histogram.rows = histogram.absent = place.rows
            else:
                keys, weights = values_of(windows.items, window * channels + target.channel)
                if target.kind == TargetKind.NUMBER:
                    _count_numbers(keys, weights, target, histogram)
                elif target.kind == TargetKind.BAND:
                    _count_band(keys, weights, target, histogram)
                elif target.kind != TargetKind.RULE:
                    _count_values(keys, weights, target, values_of(known, number).keys, histogram)
                _add_totals(windows.totals[window, target.channel], target, histogram)


@jit(_nrt=False)
def group_rows(keys: Keys, target: Record, codes: Codes) -> None:
    """The group of each key of one column, or CELLS where it is missing."""
    used = target.group_count
    is_number = target.kind == TargetKind.NUMBER
    held = target.groups
    groups = held[0], held[1], held[2], held[3], held[4], held[5], held[6], held[7]  # in registers
    for row in range(len(keys)):
        key = keys[row]
        below = 0
        own = used + cell_of(key, 0, GROUPS - used)
        for group in range(GROUPS):
            below += key > groups[group]
            own = group if key == groups[group] else own
        codes[row] = CELLS if key == MISSING else min(below if is_number else own, GROUPS - 1)


@inline
def _count_pair(down: Codes, across: Codes, start: int, stop: int, histogram: Record) -> None:
    counts = histogram.cells
    size = 0
    for row in range(np.uint64(start), np.uint64(stop)):
        cell = np.uint64(down[row]) * np.uint64(GROUPS) + across[row]
        if cell < CELLS:
            counts[cell] += np.float32(1)
            size += 1
    histogram.rows = histogram.size = size


@inline
def _count_numbers(keys: Keys, weights: Weights, target: Record, histogram: Record) -> None:
    for item in range(len(keys)):
        histogram.cells[_edges_below(target, keys[item])] += weights[item]


@inline
def _edges_below(target: Record, key: np.uint64) -> np.uint64:
    below = 0
    for first in range(0, target.edge_count, AT_ONCE):
        below += count_below(target.edges, first, key)
    return np.uint64(below)


@inline
def _count_values(
    keys: Keys, weights: Weights, target: Record, known: Keys, histogram: Record
) -> None:
    popular = target.edges
    used = target.edge_count
    new = 0.0
    for item in range(len(keys)):
        key = keys[item]
        cell = np.int64(_edges_below(target, key))
        hashed = used + cell_of(key, 0, CELLS - used)
        is_popular = np.int64(popular[np.uint64(cell)] == key) & np.int64(cell < used)
        histogram.cells[np.uint64(hashed + (cell - hashed) * is_popular)] += weights[item]
        if place_among(known, key) < 0:
            new += weights[item]
            histogram.buckets[np.uint64(cell_of(key, 1, BUCKETS))] += weights[item]
    histogram.new = new


@inline
def _count_band(keys: Keys, weights: Weights, target: Record, histogram: Record) -> None:
    rest = 0.0
    for item in range(len(weights)):
        rest += weights[item]
    for cell in range(target.edge_count):
        place = place_among(keys, target.edges[cell])
        if place >= 0:
            histogram.cells[cell] = weights[place]
            rest -= weights[place]
    histogram.cells[target.edge_count] = max(rest, 0.0)


@inline
def _add_totals(totals: Record, target: Record, histogram: Record) -> None:
    """Add the exact figures, and shrink the counts to what they are worth."""
    histogram.rows = totals.rows
    histogram.present = totals.present
    histogram.absent = totals.rows - totals.present
    weights = spread(0.0)
    for first in range(0, CELLS, LANES):
        weights += load(histogram.cells, first)
    weight = sum_of(weights)
    if not weight:
        return
    histogram.size = totals.worth
    if weight != totals.worth:
        shrink = totals.worth / weight
        for first in range(0, CELLS, LANES):
            store(histogram.cells, first, load(histogram.cells, first) * shrink)
        for bucket in range(BUCKETS):
            histogram.buckets[bucket] *= shrink
        histogram.new *= shrink
    if target.kind == TargetKind.NUMBER:
        shift = totals.mean - target.origin
        mean_square = totals.squares / totals.present + shift * shift
        scale = max(target.scale, np.sqrt(mean_square) / _LARGEST_SCALED)
        histogram.total = totals.present * shift / scale
        histogram.squares = totals.present * mean_square / scale / scale
    else:
        explained = target.heaps_slope * log(totals.present)
        histogram.variety = totals.present * (log(totals.distinct + FEW_VALUES) - explained)
