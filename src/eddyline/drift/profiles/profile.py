"""What one window held."""

import functools
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.base.hashing import combine
from eddyline.base.jit import jit
from eddyline.base.summary import Summary, require_sound
from eddyline.drift.profiles.keys import Keys
from eddyline.sketches.hyperloglog import HyperLogLog

Weights = NDArray[np.float32]

#: The most rows kept whole, for the dependence between columns.
SAMPLE_ROWS = 2048
PRECISION = 10


class Total(IntEnum):
    """The columns of `Profile.totals`."""

    ROWS = 0
    PRESENT = 1
    MEAN = 2
    #: Of deviations from the mean.
    SQUARES = 3
    #: 0 for a number.
    DISTINCT = 4
    #: The size of a random sample as accurate as the items: how sketch error enters each test.
    WORTH = 5


class Profile(Summary):
    """All channels of one window: totals, weighted values, and a sample of whole rows.

    A small window's values are exact. A large one's come from KLL and Space-Saving sketches. Both
    are sorted keys with weights, and everything that reads a profile treats them alike.
    """

    kind = "profile"
    rows: int
    totals: Floats
    #: The items of channel c are `keys` and `weights` from `offsets[c]` to `offsets[c + 1]`.
    offsets: Integers
    keys: Keys
    weights: Weights
    #: Keys by source and row.
    sample: Keys
    #: For each category whose items aren't all of its values, what lets distinct counts merge.
    distinct: dict[int, HyperLogLog]

    def __init__(
        self,
        rows: int,
        totals: Floats,
        items: tuple[Integers, Keys, Weights],
        sample: Keys,
        distinct: dict[int, HyperLogLog] | None = None,
    ) -> None:
        self.rows, self.totals, self.sample, self.distinct = rows, totals, sample, distinct or {}
        self.offsets, self.keys, self.weights = items

    @property
    def nbytes(self) -> int:
        arrays = (self.totals, self.offsets, self.keys, self.weights, self.sample)
        return sum(array.nbytes for array in arrays) + (len(self.distinct) << PRECISION)

    def items(self, channel: int) -> tuple[Keys, Weights]:
        start, stop = self.offsets.item(channel), self.offsets.item(channel + 1)
        return self.keys[start:stop], self.weights[start:stop]

    def sampled(self, sources: Integers) -> Keys:
        """The sample's keys of these sources. One that appeared later was missing."""
        known = sources < len(self.sample)
        return self.sample[sources * known] * known[:, None]

    def thinned(self, items: int, rows: int, *, mergeable: bool = False) -> "Profile":
        """A profile with about so many items in all and so many sampled rows, at most."""
        if len(self.keys) <= items and self.sample.shape[1] <= rows and not self.distinct:
            return self
        totals, distinct = self.totals.copy(), dict(self.distinct) if mergeable else {}
        lengths = np.diff(self.offsets)
        limit = _fair_share(lengths, items)
        kept = _thin(self.offsets, self.keys, self.weights, limit, self.rows)
        cut = lengths > limit
        numeric = totals[:, Total.DISTINCT] == 0
        # Evenly spaced quantiles pin a distribution down far better than as many random values.
        worth = np.where(numeric, limit**2 / 10, limit)
        totals[cut, Total.WORTH] = 1 / (1 / totals[cut, Total.WORTH] + 1 / worth[cut])
        for channel in np.flatnonzero(cut & ~numeric).tolist() if mergeable else ():
            distinct[channel] = self._distinct_values(channel)
        return Profile(self.rows, totals, kept, some_rows(self.sample, rows), distinct)

    def taken(self, channels: Integers, sources: Integers, gated: NDArray[np.bool_]) -> "Profile":
        """This profile under another layout. What it lacks, marked -1, was missing throughout."""
        totals = np.vstack([self.totals, np.zeros(6)])[channels]
        totals[(channels < 0) & ~gated, Total.ROWS] = self.rows
        parts = [self.items(c) if c >= 0 else (self.keys[:0], self.weights[:0]) for c in channels]
        sample = np.vstack([self.sample, np.zeros(self.sample.shape[1], np.uint64)])[sources]
        distinct = {new: self.distinct[c] for new, c in enumerate(channels) if c in self.distinct}
        return Profile(self.rows, totals, stacked(parts), sample, distinct)

    def with_channels(self, chosen: NDArray[np.bool_], other: "Profile") -> "Profile":
        """This profile, with the chosen channels of another of the same rows and layout."""
        parts = [(other if theirs else self).items(c) for c, theirs in enumerate(chosen.tolist())]
        totals = np.where(chosen[:, None], other.totals, self.totals)
        return Profile(self.rows, totals, stacked(parts), self.sample, self.distinct)

    def merge(self, other: Self) -> None:
        self._require_same(other)
        if self.totals.shape != other.totals.shape or len(self.sample) != len(other.sample):
            raise InputError("Can't merge: they differ in columns. Make both with the same ones.")
        totals = _merged_totals(self.totals, other.totals)
        parts = [pooled([self, other], channel)[:2] for channel in range(len(totals))]
        totals[:, Total.DISTINCT] = np.sign(totals[:, Total.DISTINCT]) * [
            len(keys) for keys, _ in parts
        ]
        distinct = {}
        for channel in sorted(self.distinct.keys() | other.distinct.keys()):
            distinct[channel] = self._distinct_values(channel).copy()
            distinct[channel].merge(other._distinct_values(channel))
            totals[channel, Total.DISTINCT] = distinct[channel].estimate()
        self.sample = merged_samples(self.sample, self.rows, other.sample, other.rows)
        self.rows, self.totals, self.distinct = self.rows + other.rows, totals, distinct
        self.offsets, self.keys, self.weights = stacked(parts)

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {"rows": self.rows, "channels": len(self.totals)}

    def _distinct_values(self, channel: int) -> HyperLogLog:
        if channel in self.distinct:
            return self.distinct[channel]
        sketch = HyperLogLog(PRECISION)
        sketch.update_hashes(self.items(channel)[0])
        return sketch

    def _restore(self) -> None:
        require_sound(self.totals.shape == (len(self.offsets) - 1, 6) and self.sample.ndim == 2)
        require_sound(self.sample.shape[1] <= SAMPLE_ROWS)
        require_sound(self.keys.shape == self.weights.shape == (self.offsets[-1],))
        require_sound(self.offsets[0] == 0 and (np.diff(self.offsets) >= 0).all())


class Past(NamedTuple):
    """A closed window."""

    window: int
    phase: int
    #: Its length over the usual one, which is 1 but when the clocks change.
    exposure: float
    profile: Profile


def stacked(parts: list[tuple[Keys, Any]]) -> tuple[Integers, Keys, Weights]:
    """The keys and weights of several channels, end to end."""
    return (
        np.cumsum([0, *(len(keys) for keys, _ in parts)], dtype=np.int64),
        np.concatenate([np.empty(0, np.uint64), *(keys for keys, _ in parts)]),
        np.concatenate([np.empty(0), *(weights for _, weights in parts)], dtype=np.float32),
    )


def pooled(profiles: list[Profile], channel: int) -> tuple[Keys, Weights, Integers]:
    """A channel's distinct keys over several windows, their weights, and how many hold each."""
    _, keys, weights = stacked(
        [p.items(channel) for p in profiles if p.rows and channel < len(p.totals)]
    )
    keys, places, windows = np.unique(keys, return_inverse=True, return_counts=True)
    return keys, np.bincount(places, weights).astype(np.float32), windows


def some_rows(sample: Keys, count: int) -> Keys:
    if count >= sample.shape[1]:
        return sample
    return sample.take(_drawn(sample.shape[1], count), axis=1)


def merged_samples(first: Keys, first_rows: int, second: Keys, second_rows: int) -> Keys:
    """A sample of two sets of rows, in which both are drawn from at the same rate."""
    sides = [
        (sample, rows) for sample, rows in ((first, first_rows), (second, second_rows)) if rows
    ]
    if not sides:
        return first
    rate = min(SAMPLE_ROWS / (first_rows + second_rows), *(s.shape[1] / n for s, n in sides))
    return np.hstack([some_rows(sample, round(rate * rows)) for sample, rows in sides])[
        :, :SAMPLE_ROWS
    ].copy()


@functools.lru_cache(256)
def _drawn(rows: int, count: int) -> Integers:
    return np.sort(np.random.default_rng(rows).choice(rows, count, replace=False))


def _fair_share(lengths: Integers, items: int) -> int:
    """The limit on each channel that brings all to `items`. Short ones leave room for the rest."""
    ordered = np.sort(lengths)
    shares = (items - ordered.cumsum() + ordered) // np.arange(len(ordered), 0, -1)
    return max(16, int(shares.max(initial=0)))


def _merged_totals(first: Floats, second: Floats) -> Floats:
    totals = first + second
    share = second[:, Total.PRESENT] / np.maximum(totals[:, Total.PRESENT], 1)
    shift = second[:, Total.MEAN] - first[:, Total.MEAN]
    totals[:, Total.MEAN] = first[:, Total.MEAN] + share * shift
    totals[:, Total.SQUARES] += shift**2 * share * first[:, Total.PRESENT]
    # Variances add: that of a side is its share squared over its worth.
    variance = sum(
        s**2 / np.maximum(t[:, Total.WORTH], 1) for s, t in ((1 - share, first), (share, second))
    )
    totals[:, Total.WORTH] = np.minimum(totals[:, Total.WORTH], 1 / variance)
    return totals


@jit
def _thin(
    offsets: Integers, keys: Keys, weights: Weights, limit: int, seed: int
) -> tuple[Integers, Keys, Weights]:
    """Systematic sampling by weight, which keeps the weight of any set of values unbiased."""
    kept_offsets, size = np.zeros(len(offsets), np.int64), 0
    for channel in range(len(offsets) - 1):
        size += min(offsets[channel + 1] - offsets[channel], limit)
    kept_keys, kept_weights, count = np.empty(size, np.uint64), np.empty(size, np.float32), 0
    for channel in range(len(offsets) - 1):
        start, stop, step = offsets[channel], offsets[channel + 1], 0.0
        for item in range(start, stop):
            step += np.float64(weights[item]) / limit
        draw = combine(np.uint64(seed), keys[start]) if stop > start else np.uint64(0)
        reach = (np.int64(draw % np.uint64(1000)) + 0.5) / 1000
        for item in range(start, stop):
            weight = np.float64(weights[item])
            if stop - start > limit:
                reach += weight / step
                weight, reach = np.floor(reach) * step, reach - np.floor(reach)
            if weight > 0 and count < size:
                kept_keys[count], kept_weights[count] = keys[item], weight
                count += 1
        kept_offsets[channel + 1] = count
    return kept_offsets, kept_keys[:count], kept_weights[:count]
