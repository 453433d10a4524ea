"""The effect sizes that teams' rules are written in. No alarm rests on them.

Bins are laid over both sides together, so that swapping the sides changes nothing.
"""

from typing import NamedTuple, Self

import numpy as np

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.hashing import cell_of
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.items import Weighted
from eddyline.drift.profiles.keys import LAST_KEY, Record, number_of, tolerance
from eddyline.drift.profiles.profile import Contents, Profile
from eddyline.drift.reference.statistics import x_log_ratio

EFFECT = np.dtype(
    [("psi", np.float64), ("jensen_shannon", np.float64), ("wasserstein", np.float64)]
)

#: A number's bins are deciles. A category's value has a bin if it has this share of the rows, and
#: the rest are hashed into so many more.
_DECILE = 0.1
_OWN_BIN = 0.01
_HASHED_BINS = 16
#: Shares that differ by less are equal but for rounding.
_ROUNDING = 1e-9


class Sizing(NamedTuple):
    """Some channels, where each one's effect goes, and room for the hashed bins of both sides."""

    channels: Integers
    places: Integers
    hashed: Floats

    @classmethod
    def of(cls, channels: Integers, places: Integers) -> Self:
        return cls(channels, places, np.empty((_HASHED_BINS, 2)))


def effect_sizes(one: Profile, other: Profile, channels: Integers) -> Records:
    """An `EFFECT` for each channel; NaN where it is undefined."""
    effects = np.empty(len(channels), EFFECT)
    sizing = Sizing.of(channels, np.arange(len(channels)))
    fill_effects(one.contents, other.contents, sizing, effects)
    return effects


@jit(_nrt=False)
def fill_effects(one: Contents, other: Contents, sizing: Sizing, effects: Records) -> None:
    for index, channel in enumerate(sizing.channels):
        effect = effects[sizing.places[index]]
        effect.psi = effect.jensen_shannon = effect.wasserstein = np.nan
        if channel >= min(len(one.totals), len(other.totals)):
            continue
        ours = _values(one, channel)
        theirs = _values(other, channel)
        if not (len(ours.keys) and len(theirs.keys)):
            continue
        first = one.totals[channel]
        second = other.totals[channel]
        floor = 0.5 / max(min(first.worth, second.worth), 1.0)  # an empty bin counts as half a row
        effect.psi = effect.jensen_shannon = 0.0
        if first.distinct:
            _compare_categories(ours, theirs, floor, sizing.hashed, effect)
        else:
            variance = min(first.squares / first.present, second.squares / second.present)
            _compare_numbers(ours, theirs, floor, np.sqrt(variance), effect)
            # Sketches may not have kept the values that went furthest, but the means have.
            effect.wasserstein = max(effect.wasserstein, abs(first.mean - second.mean))
        effect.jensen_shannon = np.sqrt(max(effect.jensen_shannon, 0.0) / np.log(4.0))


@inline
def _values(profile: Contents, channel: int) -> Weighted:
    start = profile.offsets[channel]
    stop = profile.offsets[channel + 1]
    return Weighted(profile.keys[start:stop], profile.weights[start:stop])


@inline
def _per_weight(values: Weighted) -> float:
    total = 0.0
    for weight in values.weights:
        total += weight
    return 1 / total


@inline
def _key_at(values: Weighted, place: int) -> np.uint64:
    return values.keys[place] if place < len(values.keys) else LAST_KEY


@inline
def _take(values: Weighted, place: int, key: np.uint64) -> tuple[float, int]:
    """The weight of `key`, which is at `place` or nowhere, and the place after it."""
    if place < len(values.keys) and values.keys[place] == key:
        return np.float64(values.weights[place]), place + 1
    return 0.0, place


@inline
def _add_bin(p: float, q: float, floor: float, effect: Record) -> None:
    if p + q > 0:
        effect.psi += (p - q) * np.log(max(p, floor) / max(q, floor))
        effect.jensen_shannon += x_log_ratio(p, (p + q) / 2) + x_log_ratio(q, (p + q) / 2)


@inline
def _compare_categories(
    ours: Weighted, theirs: Weighted, floor: float, hashed: Floats, effect: Record
) -> None:
    for cell in range(_HASHED_BINS):
        hashed[cell, 0] = hashed[cell, 1] = 0.0
    our_unit = _per_weight(ours)
    their_unit = _per_weight(theirs)
    i = j = 0
    while i < len(ours.keys) or j < len(theirs.keys):
        key = min(_key_at(ours, i), _key_at(theirs, j))
        p, i = _take(ours, i, key)
        q, j = _take(theirs, j, key)
        p *= our_unit
        q *= their_unit
        if (p + q) / 2 >= _OWN_BIN:
            _add_bin(p, q, floor, effect)
        else:
            cell = cell_of(key, 0, _HASHED_BINS)
            hashed[cell, 0] += p
            hashed[cell, 1] += q
    for cell in range(_HASHED_BINS):
        _add_bin(hashed[cell, 0], hashed[cell, 1], floor, effect)


@inline
def _compare_numbers(
    ours: Weighted, theirs: Weighted, floor: float, spread: float, effect: Record
) -> None:
    our_unit = _per_weight(ours)
    their_unit = _per_weight(theirs)
    i = j = 0
    previous = number_of(min(ours.keys[0], theirs.keys[0]))
    area = 0.0
    gap = 0.0  # between the two distribution functions
    passed = 0.0  # the share of both sides so far
    next_decile = _DECILE
    bin_end = np.inf
    our_bin = their_bin = 0.0
    while i < len(ours.keys) or j < len(theirs.keys):
        key = min(_key_at(ours, i), _key_at(theirs, j))
        number = number_of(key)
        p, i = _take(ours, i, key)
        q, j = _take(theirs, j, key)
        p *= our_unit
        q *= their_unit
        # A value that fills a decile by itself doesn't share a bin with those below it.
        stands_alone = (p + q) / 2 >= _DECILE and number - previous > tolerance(previous, spread)
        if number > bin_end or stands_alone:
            _add_bin(our_bin, their_bin, floor, effect)
            our_bin = their_bin = 0.0
            next_decile = (np.floor(passed / _DECILE + _ROUNDING) + 1) * _DECILE
            bin_end = np.inf
        our_bin += p
        their_bin += q
        passed += (p + q) / 2
        if bin_end == np.inf and passed >= next_decile - _ROUNDING:
            bin_end = number + tolerance(number, spread)
        area += abs(gap) * (number - previous)
        gap += p - q
        previous = number
    _add_bin(our_bin, their_bin, floor, effect)
    effect.wasserstein = area
