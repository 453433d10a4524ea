"""The effect sizes that teams' rules are written in. No alarm rests on them.

Bins are laid over both sides together, so that swapping the sides changes nothing.
"""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.hashing import cell_of
from eddyline.base.jit import Index, inline, jit
from eddyline.base.lanes import store
from eddyline.drift.profiles.items import START, Items, Weighted, next_of_both, values_of
from eddyline.drift.profiles.keys import Record, number_of, tolerance
from eddyline.drift.reference.lanes import LANES, load, log, spread, sum_of
from eddyline.drift.reference.statistics import x_log_ratio

EFFECT = np.dtype(
    [("psi", np.float64), ("jensen_shannon", np.float64), ("wasserstein", np.float64)]
)

#: A number's bins are deciles. A category's value has a bin if it has this share of the rows, and
#: the rest are hashed into so many more.
_DECILE = 0.1
_OWN_BIN = 0.01
_HASHED_BINS = 16
#: So there are no more bins than this, in whole lanes.
_MOST_BINS = 128
#: Shares that differ by less are equal but for rounding.
_ROUNDING = 1e-9


class Compared(NamedTuple):
    """One side of some comparisons: distributions with their totals, and which is in each."""

    totals: Records
    items: Items
    chosen: Integers


class _Bins(NamedTuple):
    """The share of either side in each bin."""

    ours: Floats
    theirs: Floats


def effect_sizes(one: Compared, other: Compared) -> Records:
    """An `EFFECT` for each comparison; NaN where it is undefined, or `other` has chosen -1."""
    effects = np.empty(len(one.chosen), EFFECT)
    _fill_effects(one, other, _Bins(np.zeros(_MOST_BINS), np.zeros(_MOST_BINS)), effects)
    return effects


@jit(_nrt=False)
def _fill_effects(one: Compared, other: Compared, bins: _Bins, effects: Records) -> None:
    for index in range(len(effects)):
        effect = effects[index]
        effect.psi = effect.jensen_shannon = effect.wasserstein = np.nan
        if other.chosen[index] < 0:
            continue
        ours = values_of(one.items, one.chosen[index])
        theirs = values_of(other.items, other.chosen[index])
        if not (len(ours.keys) and len(theirs.keys)):
            continue
        first = one.totals[one.chosen[index]]
        second = other.totals[other.chosen[index]]
        if first.distinct:
            used = _bin_categories(ours, theirs, bins)
        else:
            variance = min(first.squares / first.present, second.squares / second.present)
            used = _bin_numbers(ours, theirs, np.sqrt(variance), bins, effect)
            # Sketches may not have kept the values that went furthest, but the means have.
            effect.wasserstein = max(effect.wasserstein, abs(first.mean - second.mean))
        floor = 0.5 / max(min(first.worth, second.worth), 1.0)  # an empty bin counts as half a row
        psi = divergence = spread(0.0)
        for start in range(0, used, LANES):
            p = load(bins.ours, start)
            q = load(bins.theirs, start)
            psi += (p - q) * log(max(p, floor) / max(q, floor))
            divergence += x_log_ratio(p, (p + q) * 0.5) + x_log_ratio(q, (p + q) * 0.5)
            store(bins.ours, start, spread(0.0))
            store(bins.theirs, start, spread(0.0))
        effect.psi = sum_of(psi)
        effect.jensen_shannon = np.sqrt(max(sum_of(divergence), 0.0) / np.log(4.0))


@inline
def _per_weight(values: Weighted) -> float:
    whole = len(values.weights) // LANES * LANES
    sums = spread(0.0)
    for start in range(0, whole, LANES):
        sums += load(values.weights, start)
    total = sum_of(sums)
    for item in range(whole, len(values.weights)):
        total += values.weights[item]
    return 1 / total


@inline
def _bin_categories(ours: Weighted, theirs: Weighted, bins: _Bins) -> int:
    """Returns how many bins are used."""
    our_unit = _per_weight(ours)
    their_unit = _per_weight(theirs)
    used = _HASHED_BINS
    walk = START
    while walk.ours + walk.theirs < len(ours.keys) + len(theirs.keys):
        walk = next_of_both(ours, theirs, walk)
        p = walk.our_weight * our_unit
        q = walk.their_weight * their_unit
        has_own: Index = np.int64((p + q) / 2 >= _OWN_BIN)
        hashed = cell_of(walk.key, 0, _HASHED_BINS)
        place = np.uint64(hashed + (used - hashed) * has_own)
        bins.ours[place] += p
        bins.theirs[place] += q
        used = min(used + has_own, _MOST_BINS - 1)
    return used


@inline
def _bin_numbers(
    ours: Weighted, theirs: Weighted, deviation: float, bins: _Bins, effect: Record
) -> int:
    """Returns how many bins are used, and gives `effect` its Wasserstein distance."""
    our_unit = _per_weight(ours)
    their_unit = _per_weight(theirs)
    walk = START
    place = 0
    previous = number_of(min(ours.keys[0], theirs.keys[0]))
    area = 0.0
    gap = 0.0  # between the two distribution functions
    passed = 0.0  # the share of both sides so far
    next_decile = _DECILE
    bin_end = np.inf
    while walk.ours + walk.theirs < len(ours.keys) + len(theirs.keys):
        walk = next_of_both(ours, theirs, walk)
        number = number_of(walk.key)
        p = walk.our_weight * our_unit
        q = walk.their_weight * their_unit
        # A value that fills a decile by itself doesn't share a bin with those below it.
        stands_alone = (p + q) / 2 >= _DECILE and number - previous > tolerance(previous, deviation)
        if number > bin_end or stands_alone:
            place = min(place + 1, _MOST_BINS - 1)
            next_decile = (np.floor(passed / _DECILE + _ROUNDING) + 1) * _DECILE
            bin_end = np.inf
        bins.ours[np.uint64(place)] += p
        bins.theirs[np.uint64(place)] += q
        passed += (p + q) / 2
        if bin_end == np.inf and passed >= next_decile - _ROUNDING:
            bin_end = number + tolerance(number, deviation)
        area += abs(gap) * (number - previous)
        gap += p - q
        previous = number
    effect.wasserstein = area
    return place + 1
