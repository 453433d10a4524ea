"""The usual way to compare two streams (Cormode and Muthukrishnan, 2005), kept as a baseline."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.hashing import cell_of
from eddyline.base.jit import Index, jit
from eddyline.insights.contrast import Items, Marks, key_of
from eddyline.models.linear.active_set import first_slot, require_budget
from eddyline.models.linear.ways import WAYS, way_of

DEPTH = 2
#: The list gets one part in this many of the budget.
_LIST = 4


class PairedCountMin:
    """A count-min sketch of each stream, and a list of the items whose estimates differ most.

    It stands in for `LogOddsSketch`, in the same number of bytes.
    """

    def __init__(self, budget: int, log_odds: float) -> None:
        require_budget(budget)
        slots = max(budget // _LIST // 8 // WAYS, 1) * WAYS
        self._keys = np.zeros(slots, np.uint32)
        self._log_odds = log_odds
        self._log_ratios = np.zeros(len(self._keys), np.float32)
        width = (budget // 4 - 2 * len(self._keys)) // (2 * DEPTH)
        self._counts = np.zeros((2, DEPTH, width), np.float32)
        self._items = np.zeros(len(self._keys), np.uint64)

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + self._log_ratios.nbytes + self._counts.nbytes

    def update(self, items: Items, marks: Marks) -> None:
        _count(
            self._counts, self._keys, self._log_ratios, self._log_odds, items, marks, self._items
        )

    def nominees(self) -> tuple[Items, Floats]:
        slots = np.flatnonzero(self._items)
        return self._items[slots], self._log_ratios[slots].astype(np.float64)


@jit(_nrt=False)
def _count(
    counts: np.ndarray,
    keys: NDArray[np.uint32],
    log_ratios: NDArray[np.float32],
    log_odds: float,
    items: Items,
    marks: Marks,
    seated: Items,
) -> None:
    for index, item in enumerate(items):
        unmarked = marked = np.inf
        for row in range(DEPTH):
            cell = cell_of(item, row, counts.shape[2])
            counts[int(marks[index]), row, cell] += 1
            unmarked = min(unmarked, counts[0, row, cell])
            marked = min(marked, counts[1, row, cell])
        log_ratio = np.log((marked + 1) / (unmarked + 1)) - log_odds
        key = key_of(item)
        first = np.int64(first_slot(keys, key))
        slot: Index = first + np.int64(way_of(keys, first, key))
        if slot == first + WAYS:
            slot = first
            for other in range(first, first + WAYS):
                slot = other if abs(log_ratios[other]) < abs(log_ratios[slot]) else slot
            if abs(log_ratio) <= abs(log_ratios[slot]):
                continue
        keys[slot] = key
        log_ratios[slot] = log_ratio
        seated[slot] = item
