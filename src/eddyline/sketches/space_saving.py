"""Space-Saving (Metwally, Agrawal and El Abbadi, 2005) and its unbiased form (Ting, 2018)."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers, Records
from eddyline.base.columns import Values, as_array, as_text
from eddyline.base.errors import InputError
from eddyline.base.hashing import MISSING, Hashes, combine, hash_values
from eddyline.base.jit import inline, jit
from eddyline.base.summary import Summary, require_sound
from eddyline.sketches.sizes import checked_size

#: Longer names are cut, so that the size is bounded.
NAME_LENGTH = 200
_MOST_COUNTERS = 1 << 24
#: So that a chain of counters is nearly always one long.
_BUCKETS_A_COUNTER = 4

#: A lower bound on the counts, and the slot that the search for such a counter has reached.
_SWEEP = np.dtype([("least", np.int64), ("slot", np.int64)])


class Frequent(NamedTuple):
    """A value whose true count lies from `count - error` to `count`."""

    value: str
    count: int  # type: ignore[assignment]
    error: int


class _Counters(NamedTuple):
    keys: Hashes
    counts: Integers
    errors: Integers
    sweep: Records


class _Chains(NamedTuple):
    """Counters by hash: the first in each bucket, and the next after each; -1 for none."""

    heads: NDArray[np.int32]
    links: NDArray[np.int32]


class SpaceSaving(Summary):
    """The most frequent values, by name, from a fixed number of counters.

    A count is never too low, and too high by at most total / capacity; so every value with a
    larger share than 1 / capacity is listed. Missing values are not counted.

    Parameters
    ----------
    capacity
        How many values are listed.
    seed
        For the hash. Only sketches with the same seed merge.
    unbiased
        Let a newcomer take the least counter only by chance. The bounds then give way to another
        promise: the counts of any set of values add up to an unbiased estimate of its total.

    Examples
    --------
    >>> pages = SpaceSaving(capacity=100)
    >>> pages.update(["home", "cart", "home"])
    >>> pages.top(1)
    [Frequent(value='home', count=2, error=0)]
    """

    kind = "space-saving-sketch"
    seed: int
    unbiased: bool
    count: int
    _counters: _Counters
    _names: list[str]

    def __init__(self, capacity: int = 1024, seed: int = 0, *, unbiased: bool = False) -> None:
        size = checked_size("capacity", capacity, 1, _MOST_COUNTERS)
        self.seed = seed
        self.unbiased = unbiased
        self.count = 0
        self._counters = _Counters(
            keys=np.zeros(size, np.uint64),
            counts=np.zeros(size, np.int64),
            errors=np.zeros(size, np.int64),
            sweep=np.zeros(1, _SWEEP),
        )
        self._names = [""] * size
        self._restore()

    @property
    def capacity(self) -> int:
        return len(self._names)

    @property
    def error(self) -> int:
        """The least counter: no count is too high by more, and no unlisted value has more."""
        return int(self._counters.counts.min())

    @property
    def nbytes(self) -> int:
        arrays = (*self._counters, *self._chains)
        return sum(array.nbytes for array in arrays) + sum(map(len, self._names))

    def update(self, values: Values) -> None:
        array = as_array(values)
        rows = self.update_hashes(hash_values(array, self.seed))
        taken = np.flatnonzero(rows >= 0)
        for slot, name in zip(taken, as_text(array.take(rows[taken])).to_pylist(), strict=True):
            self._names[slot] = name[:NAME_LENGTH]

    def update_hashes(self, hashes: Hashes) -> Integers:
        """Count without names. Returns the row that took over each counter, or -1."""
        rows = np.full(self.capacity, -1)
        self.count = _count(self._counters, self._chains, hashes, rows, self.count, self.unbiased)
        return rows

    def items(self) -> tuple[Hashes, Integers]:
        """The hash and the count of each listed value."""
        used = self._counters.counts > 0
        return self._counters.keys[used], self._counters.counts[used]

    def top(self, count: int = 10) -> list[Frequent]:
        keys, counts, errors, _ = self._counters
        slots = [slot for slot in np.lexsort((keys, -counts))[:count] if counts[slot]]
        return [Frequent(self._names[slot], int(counts[slot]), int(errors[slot])) for slot in slots]

    def estimate(self, value: Any) -> int:
        """The count of a listed value, or 0."""
        keys, counts = self.items()
        return int(counts[keys == hash_values([value], self.seed)[0]].sum())

    def merge(self, other: Self) -> None:
        self._require_same(other, "capacity", "seed", "unbiased")
        if self.unbiased:
            raise InputError("Unbiased Space-Saving sketches can't merge. Make them without it.")
        ours = self._counters
        theirs = other._counters
        keys, first = np.unique(np.append(ours.keys, theirs.keys), return_index=True)
        # A value that one side doesn't list may have been seen there as often as its least one.
        counts = np.full(len(keys), self.error + other.error)
        errors = counts.copy()
        for side, least in ((ours, self.error), (theirs, other.error)):
            places = np.searchsorted(keys, side.keys)
            counts[places] += side.counts - least
            errors[places] += side.errors - least
        counts[keys == MISSING] = errors[keys == MISSING] = 0
        kept = np.argsort(-counts, kind="stable")[: self.capacity]
        kept = np.pad(kept, (0, self.capacity - len(kept)), mode="edge")
        names = self._names + other._names
        self._names = [names[slot] for slot in first[kept]]
        self._counters = _Counters(keys[kept], counts[kept], errors[kept], np.zeros(1, _SWEEP))
        self.count += other.count
        self._restore()

    def describe(self, top: int = 10) -> dict[str, Any]:
        ranking = [frequent._asdict() for frequent in self.top(top)]
        return super().describe() | {"count": self.count, "error": self.error, "top": ranking}

    def _restore(self) -> None:
        keys, counts, errors, sweep = self._counters
        require_sound(keys.shape == counts.shape == errors.shape == (self.capacity,))
        require_sound(self.capacity and sweep.dtype == _SWEEP and sweep.shape == (1,))
        require_sound(0 <= sweep["slot"][0] <= self.capacity)
        heads = np.full(_BUCKETS_A_COUNTER << (self.capacity - 1).bit_length(), -1, np.int32)
        links = np.full(self.capacity, -1, np.int32)
        for slot in np.flatnonzero(keys):
            bucket = int(keys[slot]) % len(heads)
            links[slot] = heads[bucket]
            heads[bucket] = slot
        self._chains = _Chains(heads, links)


@jit
def _count(
    counters: _Counters,
    chains: _Chains,
    hashes: Hashes,
    rows: Integers,
    total: int,
    unbiased: bool,
) -> int:
    keys, counts, errors, sweep = counters
    heads, links = chains
    mask = np.uint64(len(heads) - 1)
    for row, key in enumerate(hashes):
        if key == MISSING:
            continue
        total += 1
        slot = heads[key & mask]
        while slot >= 0 and keys[slot] != key:
            slot = links[slot]
        if slot < 0:
            slot = _least(counts, sweep)
            if not unbiased or combine(key, np.uint64(total)) % np.uint64(counts[slot] + 1) == 0:
                if keys[slot] != MISSING:
                    _unlink(heads, links, keys[slot] & mask, slot)
                links[slot] = heads[key & mask]
                heads[key & mask] = slot
                keys[slot] = key
                errors[slot] = counts[slot]
                rows[slot] = row
        counts[slot] += 1
    return total


@inline
def _least(counts: Integers, sweep: Records) -> int:
    """A least counter, with no heap. Each lap raises the bound, so laps cost O(1) a row."""
    least = sweep[0].least
    slot = sweep[0].slot
    while slot == len(counts) or counts[slot] > least:
        slot += 1
        if slot >= len(counts):
            least = counts[0]
            slot = 0
            for count in counts:
                least = min(least, count)
    sweep[0].least = least
    sweep[0].slot = slot
    return slot


@inline
def _unlink(heads: NDArray[np.int32], links: NDArray[np.int32], bucket: int, slot: int) -> None:
    before = heads[bucket]
    if before == slot:
        heads[bucket] = links[slot]
        return
    while links[before] != slot:
        before = links[before]
    links[before] = links[slot]
