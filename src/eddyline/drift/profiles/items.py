"""Sorted keys with weights: the one form of a distribution, whether counted or sketched."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.hashing import combine
from eddyline.base.jit import jit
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
        starts = self.offsets[chosen]
        offsets = offsets_of((self.offsets[chosen + 1] - starts) * (chosen >= 0))
        places = ranges(starts, offsets)
        return Items(offsets, self.keys[places], self.weights[places])

    def pooled(self, owners: Integers, count: int) -> "Items":
        """So many sums of distributions. `owners` has the sum that each goes into."""
        held = slice(self.offsets[0], self.offsets[-1])
        keys = self.keys[held]
        order = np.argsort(keys)
        owners = owners.astype(np.min_scalar_type(count)).repeat(self.lengths)
        if count > 1:
            order = order[np.argsort(owners[order], kind="stable")]  # by radix, if they are small
        owners = owners[order]
        keys = keys[order]
        is_first = np.ones(len(keys), bool)
        is_first[1:] = (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1])
        sums = np.bincount(is_first.cumsum(), self.weights[held][order])[1:].astype(np.float32)
        firsts = np.flatnonzero(is_first)
        return Items(offsets_of(np.bincount(owners[firsts], minlength=count)), keys[firsts], sums)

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
