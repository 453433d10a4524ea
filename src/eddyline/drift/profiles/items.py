"""Sorted keys with weights: the one form of a distribution, whether counted or sketched."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.hashing import combine
from eddyline.base.jit import Index, inline, jit
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.keys import Keys

Weights = NDArray[np.float32]

#: Thinning leaves each distribution at least so many items.
_FEWEST_ITEMS = 16
#: Systematic sampling starts at one of so many places within its first step.
_STARTS = 1000


class Weighted(NamedTuple):
    """One distribution: its distinct keys in order, and how many values each stands for."""

    keys: Keys
    weights: Weights


NOTHING = Weighted(np.empty(0, np.uint64), np.empty(0, np.float32))


class Walk(NamedTuple):
    """How many keys of two distributions have been passed; the latest, and its weights."""

    ours: int
    theirs: int
    key: np.uint64
    our_weight: float
    their_weight: float


START = Walk(0, 0, np.uint64(0), 0.0, 0.0)


class Items(NamedTuple):
    """Several distributions, end to end. `offsets` may span only part of the other two."""

    offsets: Integers
    keys: Keys
    weights: Weights

    @classmethod
    def stacked(cls, parts: Iterable[Weighted]) -> Self:
        listed = [NOTHING, *parts]
        return cls(
            np.cumsum([len(part.keys) for part in listed], dtype=np.int64),
            np.concatenate([part.keys for part in listed]),
            np.concatenate([part.weights for part in listed], dtype=np.float32),
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        spans = [slice(part.offsets[0], part.offsets[-1]) for part in parts]
        return cls(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.keys[span] for part, span in zip(parts, spans, strict=True)]),
            np.concatenate([part.weights[span] for part, span in zip(parts, spans, strict=True)]),
        )

    @property
    def nbytes(self) -> int:
        count = int(self.offsets[-1] - self.offsets[0])
        return self.offsets.nbytes + count * (self.keys.itemsize + self.weights.itemsize)

    @property
    def lengths(self) -> Integers:
        return self.offsets[1:] - self.offsets[:-1]

    def of(self, index: int) -> Weighted:
        """One of the distributions. Those beyond the last are empty."""
        if not 0 <= index < len(self.offsets) - 1:
            return NOTHING
        start = self.offsets.item(index)
        stop = self.offsets.item(index + 1)
        return Weighted(self.keys[start:stop], self.weights[start:stop])

    def take(self, chosen: Integers) -> "Items":
        """A copy of some of the distributions. -1 gives an empty one."""
        return self.pooled(chosen, np.arange(len(chosen) + 1))

    def pooled(self, members: Integers | None = None, pools: Integers | None = None) -> "Items":
        """The sum of each pool of distributions or, by default, of them all.

        `members` are the indexes of each pool's distributions, end to end, at offsets `pools`.
        -1 stands for an empty one. No pool may lack members.
        """
        if members is None or pools is None:
            members = np.arange(len(self.offsets) - 1)
            pools = np.array([0, len(members)])
        items = self
        size = np.maximum(self.offsets[members + 1] - self.offsets[members], 0).sum()
        pools = pools.copy()
        while items is self or pools[-1] >= len(pools):
            offsets = np.zeros(len(members) + 1, np.int64)
            merged = Items(offsets, np.empty(size, np.uint64), np.empty(size, np.float32))
            _merge_pairs(items, members, pools, merged)
            size = offsets[pools[-1]]
            items = Items(offsets[: pools[-1] + 1], merged.keys[:size], merged.weights[:size])
            members = np.arange(pools[-1])
        return items

    def thinned(self, limits: Integers, seeds: Integers) -> "Items":
        """At most its limit of items for each distribution."""
        size = np.minimum(self.lengths, limits).sum()
        offsets = np.zeros(len(self.offsets), np.int64)
        keys = np.empty(size, np.uint64)
        weights = np.empty(size, np.float32)
        _thin(self, limits, seeds, Items(offsets, keys, weights))
        return Items(offsets, keys[: offsets[-1]], weights[: offsets[-1]])

    def require_sound(self, count: int) -> None:
        """Refuse saved items that aren't those of so many distributions."""
        require_sound(self.offsets.shape == (count + 1,) and self.offsets[0] == 0)
        require_sound(self.keys.shape == self.weights.shape == (self.offsets[-1],))
        require_sound((self.lengths >= 0).all())


def offsets_of(lengths: Integers) -> Integers:
    """Where runs of these lengths begin when laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Integers, offsets: Integers) -> Integers:
    """Runs of consecutive numbers from each start, laid end to end at `offsets`.

    >>> ranges(np.array([7, 2]), offsets_of(np.array([2, 3])))
    array([7, 8, 2, 3, 4])
    """
    return (starts - offsets[:-1]).repeat(offsets[1:] - offsets[:-1]) + np.arange(offsets[-1])


def fair_shares(lengths: Integers, items: int) -> Integers:
    """For each row of lengths, the limit that brings its sum to `items`. Short ones leave room."""
    ordered = np.sort(lengths)
    shares = (items - ordered.cumsum(axis=1) + ordered) // np.arange(lengths.shape[1], 0, -1)
    return shares.max(axis=1, initial=_FEWEST_ITEMS)


@inline
def values_of(items: Items, index: int) -> Weighted:
    """`Items.of`, for kernels. -1 gives an empty one."""
    start = items.offsets[index]
    stop = items.offsets[index + 1]
    return Weighted(items.keys[start:stop], items.weights[start:stop])


@inline
def next_of_both(ours: Weighted, theirs: Weighted, walk: Walk) -> Walk:
    """One step through two distributions: the next key of either, and its weight in each."""
    i = walk.ours
    j = walk.theirs
    if i == len(ours.keys):
        return Walk(i, j + 1, theirs.keys[j], 0.0, np.float64(theirs.weights[j]))
    if j == len(theirs.keys):
        return Walk(i + 1, j, ours.keys[i], np.float64(ours.weights[i]), 0.0)
    # By arithmetic, since a branch on the keys' order would be mispredicted.
    our_key = ours.keys[np.uint64(i)]
    their_key = theirs.keys[np.uint64(j)]
    is_ours: Index = np.int64(our_key <= their_key)
    is_theirs: Index = np.int64(their_key <= our_key)
    p = np.float64(ours.weights[np.uint64(i)]) * is_ours
    q = np.float64(theirs.weights[np.uint64(j)]) * is_theirs
    return Walk(i + is_ours, j + is_theirs, min(our_key, their_key), p, q)


@jit(_nrt=False)
def _merge_pairs(items: Items, members: Integers, pools: Integers, merged: Items) -> None:
    """Add up each pool's members two by two. `pools` become the offsets of those sums."""
    part = 0
    count = 0
    start = 0
    for pool in range(1, len(pools)):
        stop = pools[pool]
        for member in range(start, stop, 2):
            ours = values_of(items, members[member])
            theirs = Weighted(ours.keys[:0], ours.weights[:0])
            if member + 1 < stop:
                theirs = values_of(items, members[member + 1])
            walk = START
            while walk.ours + walk.theirs < len(ours.keys) + len(theirs.keys):
                walk = next_of_both(ours, theirs, walk)
                merged.keys[np.uint64(count)] = walk.key
                merged.weights[np.uint64(count)] = walk.our_weight + walk.their_weight
                count += 1
            part += 1
            merged.offsets[part] = count
        pools[pool] = part
        start = stop


@jit(_nrt=False)
def _thin(items: Items, limits: Integers, seeds: Integers, kept: Items) -> None:
    """Systematic sampling by weight keeps the weight of any set of values unbiased."""
    count = 0
    for part in range(len(limits)):
        start = items.offsets[part]
        stop = items.offsets[part + 1]
        limit = limits[part]
        step = 0.0
        steps = 0.0
        if stop - start > limit:
            for item in range(start, stop):
                step += np.float64(items.weights[item]) / limit
            draw = combine(np.uint64(seeds[part]), items.keys[start])
            steps = (np.int64(draw % np.uint64(_STARTS)) + 0.5) / _STARTS
        for item in range(start, stop):
            weight = np.float64(items.weights[item])
            if step:
                steps += weight / step
                weight = np.floor(steps) * step
                steps -= np.floor(steps)
            if weight > 0 and count < len(kept.keys):
                kept.keys[count] = items.keys[item]
                kept.weights[count] = weight
                count += 1
        kept.offsets[part + 1] = count
