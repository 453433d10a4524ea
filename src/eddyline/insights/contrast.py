"""Which items lean towards the marked rows of a stream, found in a fixed number of bytes.

`explain`, `compare` and `pmi` all ask this. A sketch nominates items in one reading of the data,
and `ItemCounts` counts the nominees exactly in another. So a small budget can miss an item, but it
can't misreport one.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import mix
from eddyline.base.jit import inline, jit
from eddyline.models.linear.active_set import (
    Table,
    cell_for,
    may_enter,
    new_table,
    promote,
    slot_of,
)

#: An item is a feature's 32-bit key, or a pair of them with the first in the high half.
Items = NDArray[np.uint64]
Marks = NDArray[np.bool_]

#: So many items are tried that a finding needs this much `surprise` not to be an accident.
BEYOND_CHANCE = np.log(1e5)

_HALF = np.uint64(32)


def paired(left: np.ndarray, right: np.ndarray) -> Items:
    return left.astype(np.uint64) << _HALF | right


def parts(pairs: Items) -> tuple[Items, Items]:
    return pairs >> _HALF, pairs & np.uint64(0xFFFFFFFF)


class LogOddsSketch:
    """An AWM-Sketch whose rows have one item each, and whose bias is fixed at `log_odds`.

    An item's weight tends to the log odds that its rows are marked, less `log_odds`. Items are
    learned apart so that one can't explain another away (Tai and others, 2018, section 8).

    >>> sketch = LogOddsSketch(1024, log_odds=0, rate=0.1)
    >>> sketch.update(np.array([7, 8] * 99, np.uint64), np.array([True, False] * 99))
    >>> items, weights = sketch.nominees()
    >>> sorted(zip(items.tolist(), weights.round().tolist()))
    [(7, 2.0), (8, -2.0)]
    """

    def __init__(self, budget: int, log_odds: float, rate: float) -> None:
        self._table = new_table(budget, 1, adaptive=False)
        self._log_odds = np.float32(log_odds)
        self._rate = np.float32(rate)
        self._items = np.zeros(len(self._table.keys), np.uint64)
        self._seen = 0

    @property
    def nbytes(self) -> int:
        return self._table.keys.nbytes + self._table.entries.nbytes

    def update(self, items: Items, marks: Marks) -> None:
        _learn(self._table, self._rate, self._log_odds, items, marks, self._seen, self._items)
        self._seen += len(items)

    def nominees(self) -> tuple[Items, Floats]:
        slots = np.flatnonzero(self._items)
        return self._items[slots], self._table.entries[slots, 0].astype(np.float64)


class ItemCounts:
    """The exact counts of chosen items, and their names."""

    def __init__(self, *chosen: Items) -> None:
        self._items = np.unique(np.concatenate(chosen))
        self._counts = np.zeros((2, len(self._items)), np.int64)
        self._names = np.full(len(self._items), "", object)

    def add(
        self,
        items: Items,
        marks: Marks | bool = False,
        name: Callable[[Integers], list[str]] | None = None,
    ) -> None:
        """`name` gives the names of the items at some positions."""
        size = len(self._items)
        places = pc.index_in(items, pa.array(self._items)).fill_null(size).to_numpy()
        added = np.bincount(2 * places + marks, minlength=2 * size + 2)[:-2].reshape(-1, 2).T
        new = np.flatnonzero(added.any(axis=0) & ~self._counts.any(axis=0))
        if name and len(new):
            positions = np.empty(size + 1, np.int64)
            positions[places] = np.arange(len(places))
            self._names[new] = name(positions[new])
        self._counts += added

    def counts(self, items: Items) -> Integers:
        """Two rows: how often each was unmarked, and how often marked."""
        return self._counts[:, np.searchsorted(self._items, items)]

    def names(self, items: Items) -> list[str]:
        return self._names[np.searchsorted(self._items, items)].tolist()


def least_share(hits: np.ndarray, trials: np.ndarray, deviations: float) -> Floats:
    """Wilson's lower bound on a share, so many standard deviations down.

    >>> least_share(np.array([3, 300]), np.array([3, 400]), 2).round(2)
    array([0.43, 0.7 ])
    """
    square = deviations**2
    reach = deviations * np.sqrt(hits * (1 - hits / np.maximum(trials, 1)) + square / 4)
    return np.maximum(hits + square / 2 - reach, 0) / (trials + square)


def surprise(hits: np.ndarray, trials: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """A count this far from `share` of the trials has a chance of exp(-surprise) at most.

    That is Chernoff's bound, which unlike a z score holds for a handful of rows too.

    >>> surprise(np.array([10, 5]), np.array([10, 10]), 0.5) / np.log(2)
    array([10.,  0.])
    """
    sides = ((hits, trials * share), (trials - hits, trials * (1 - share)))
    return np.add(*(n * np.log(np.maximum(n, 1) / np.maximum(due, 1e-9)) for n, due in sides))


@inline
def key_of(item: np.uint64) -> np.uint32:
    return max(np.uint32(mix(item) >> _HALF), np.uint32(1))


@jit(_nrt=False)
def _learn(
    table: Table,
    rate: np.float32,
    log_odds: np.float32,
    items: Items,
    marks: Marks,
    seen: int,
    seated: Items,
) -> None:
    for index, item in enumerate(items):
        key = key_of(item)
        entry, outside = slot_of(table.keys, key)
        sign = np.float32(1)
        if outside:
            entry, sign = cell_for(table, key)
        margin = log_odds + sign * table.entries[entry, 0]
        gradient = np.float32(1) / (np.float32(1) + np.exp(-margin)) - np.float32(marks[index])
        table.entries[entry, 0] -= rate * gradient * sign
        if outside and may_enter(table, key, entry, mix(np.uint64(seen + index)), 1):
            slot = promote(table, key, 1)
            if slot >= 0:
                seated[slot] = item
