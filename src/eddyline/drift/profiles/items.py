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
    """Several distributions, end to end."""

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

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.keys.nbytes + self.weights.nbytes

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

    def fair_share(self, items: int) -> int:
        """The limit on each distribution that brings all to `items`. Short ones leave room."""
        ordered = np.sort(self.lengths)
        shares = (items - ordered.cumsum() + ordered) // np.arange(len(ordered), 0, -1)
        return max(_FEWEST_ITEMS, int(shares.max(initial=0)))

    def require_sound(self, count: int) -> None:
        """Refuse saved items that aren't those of so many distributions."""
        require_sound(self.offsets.shape == (count + 1,) and self.offsets[0] == 0)
        require_sound(self.keys.shape == self.weights.shape == (self.offsets[-1],))
        require_sound((self.lengths >= 0).all())


def pooled_items(parts: list[Items], wanted: NDArray[np.bool_]) -> Items:
    """The sum of several sets of distributions. Those that aren't `wanted` are left empty."""
    if not wanted.any():
        return Items(np.zeros(len(wanted) + 1, np.int64), *NOTHING)
    owners = np.concatenate([np.arange(len(p.offsets) - 1).repeat(p.lengths) for p in parts])
    kept = wanted[owners]
    owners = owners[kept]
    keys = np.concatenate([part.keys for part in parts])[kept]
    weights = np.concatenate([part.weights for part in parts])[kept]
    order = np.lexsort((keys, owners))
    owners = owners[order]
    keys = keys[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1])
    sums = np.bincount(is_first.cumsum() - 1, weights[order]).astype(np.float32)
    offsets = np.searchsorted(owners[is_first], np.arange(len(wanted) + 1))
    return Items(offsets, keys[is_first], sums)


@jit
def thin(items: Items, limit: int, seed: int) -> Items:
    """At most `limit` items of each distribution.

    Systematic sampling by weight keeps the weight of any set of values unbiased.
    """
    offsets, keys, weights = items
    size = 0
    for part in range(len(offsets) - 1):
        size += min(offsets[part + 1] - offsets[part], limit)
    kept_offsets = np.zeros(len(offsets), np.int64)
    kept_keys = np.empty(size, np.uint64)
    kept_weights = np.empty(size, np.float32)
    count = 0
    for part in range(len(offsets) - 1):
        start = offsets[part]
        stop = offsets[part + 1]
        step = 0.0
        for item in range(start, stop):
            step += np.float64(weights[item]) / limit
        draw = combine(np.uint64(seed), keys[start]) if stop > start else np.uint64(0)
        steps = (np.int64(draw % np.uint64(_STARTS)) + 0.5) / _STARTS
        for item in range(start, stop):
            weight = np.float64(weights[item])
            if stop - start > limit:
                steps += weight / step
                weight = np.floor(steps) * step
                steps -= np.floor(steps)
            if weight > 0 and count < size:
                kept_keys[count] = keys[item]
                kept_weights[count] = weight
                count += 1
        kept_offsets[part + 1] = count
    return Items(kept_offsets, kept_keys[:count], kept_weights[:count])
