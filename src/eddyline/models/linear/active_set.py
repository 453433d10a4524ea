"""Where the AWM-Sketch keeps its weights: an active set in front of a one-row sketch.

The active set is set-associative. A feature may sit in any of the `WAYS` slots of one set, and
evicts the lightest of them, so no heap or hash map is needed. Every other feature shares a signed
cell of the sketch.

Several learners with different rates can share the keys. Each has a *lane* in every entry.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.base.jit import Index, inline
from eddyline.base.prefetch import prefetch
from eddyline.base.units import format_bytes
from eddyline.models.linear.ways import WAYS, way_of

MIN_BUDGET = 1 << 10
MAX_BUDGET = 1 << 32

_HALF = np.uint64(32)
_WAYS = np.uint64(WAYS)


class Table(NamedTuple):
    #: The key in each slot of the active set, or 0.
    keys: NDArray[np.uint32]
    #: A row for each slot, then each cell, then each class's bias. It holds a weight for each lane
    #: and, with per-feature rates, ends with the sum of squared gradients.
    entries: NDArray[np.float32]
    cells: int
    lanes: int


def new_table(budget: int, lanes: int, adaptive: bool, reserved: int = 0, guests: int = 0) -> Table:
    """The largest table in `budget` less `reserved` bytes: 9/16 for slots, a 64th for biases.

    It has `guests` further lanes, which the budget doesn't count.
    """
    require_budget(budget)
    budget -= reserved
    width = lanes + adaptive
    slots = budget * 9 // 16 // (4 + 4 * width) // WAYS * WAYS
    entries = (budget - 4 * slots) // (4 * width)
    cells = entries - slots - bias_count(budget, width)
    weights = np.zeros((entries, width + guests), np.float32)
    return Table(np.zeros(slots, np.uint32), weights, cells, lanes + guests)


def require_budget(budget: int) -> None:
    if not MIN_BUDGET <= budget <= MAX_BUDGET:
        raise InputError(
            f"Give a budget from {format_bytes(MIN_BUDGET)} to {format_bytes(MAX_BUDGET)}, "
            f"not {format_bytes(budget)}."
        )


def bias_count(budget: int, width: int) -> int:
    return max(2, budget // 64 // (4 * width))


@inline
def class_key(key: np.uint32, head: int) -> np.uint32:
    """Each class has keys of its own, so all classes draw on the one budget."""
    return max(np.uint32(key ^ np.uint32(head * 0x9E3779B1)), np.uint32(1))


@inline
def first_slot(keys: NDArray[np.uint32], key: np.uint32) -> Index:
    """Where a feature's set begins."""
    return ((_spread(key) >> _HALF) * (np.uint64(len(keys)) // _WAYS) >> _HALF) * _WAYS


@inline
def expect(table: Table, key: np.uint32) -> None:
    """Fetch a feature's set ahead, with the entries of its first slots, which fill first."""
    first = first_slot(table.keys, key)
    prefetch(table.keys, first)
    prefetch(table.entries, first)


@inline
def slot_of(keys: NDArray[np.uint32], key: np.uint32) -> tuple[Index, bool]:
    """A feature's slot, and whether it has none."""
    first = first_slot(keys, key)
    way = way_of(keys, first, key)
    return first + way, way == _WAYS


@inline
def cell_for(table: Table, key: Index) -> tuple[Index, np.float32]:
    """A feature's cell, and its sign in that cell."""
    spread = _spread(key)
    again = (spread ^ spread >> _HALF) * np.uint64(0xD6E8FEB86659FD93)
    cell = np.uint64(len(table.keys)) + ((again >> _HALF) * np.uint64(table.cells) >> _HALF)
    return cell, np.float32(np.int64(again >> np.uint64(30) & np.uint64(2)) - 1)


@inline
def bias_entry(table: Table, head: int) -> Index:
    return np.uint64(len(table.keys) + table.cells + head)


@inline
def may_enter(table: Table, key: np.uint32, cell: Index, dice: np.uint64, lanes: int) -> bool:
    """Whether a feature's set has room, or its cell outweighs one slot picked by `dice`.

    That is cheaper than weighing the whole set. It also gives a frequent feature more tries than
    the rare ones in its cell, which rarely earned the weight there. `lanes` is `table.lanes`, as a
    constant that lets the compiler unroll its loops.
    """
    first = first_slot(table.keys, key)
    outweighs = _heft(table, cell, lanes) > _heft(table, first + dice % _WAYS, lanes)
    return outweighs | (table.keys[first + _WAYS - np.uint64(1)] == 0)


@inline
def promote(table: Table, key: np.uint32, lanes: int) -> Index:
    """Move a feature from its cell to the lightest slot of its set. Returns that slot, or -1."""
    first = first_slot(table.keys, key)
    cell, sign = cell_for(table, key)
    slot = first
    lightest = np.float32(np.inf)
    for way in range(first, first + _WAYS):
        weight = _heft(table, way, lanes)
        if weight < lightest:
            slot = way
            lightest = weight
    if not slot_of(table.keys, key)[1] or not _heft(table, cell, lanes) > lightest:
        return -1
    vacated, vacated_sign = cell_for(table, table.keys[slot])
    # The whole weight, left behind, would promote all who share the cell; some may be theirs.
    left = np.float32(0 if table.entries.shape[1] > lanes else 0.5)
    for column in range(table.entries.shape[1]):
        signed = column < lanes
        rising = table.entries[cell, column]
        falling = table.entries[slot, column]
        table.entries[slot, column] = rising * sign if signed else rising
        table.entries[cell, column] = rising * left
        if table.keys[slot]:
            table.entries[vacated, column] = falling * vacated_sign if signed else falling
    table.keys[slot] = key
    return np.int64(slot)


@inline
def _spread(key: np.uint32) -> np.uint64:
    return np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)


@inline
def _heft(table: Table, entry: Index, lanes: int) -> np.float32:
    """How much an entry deserves a slot: its weight, times its evidence where that is kept."""
    total = table.entries[entry, 0]
    for lane in range(1, lanes):
        total += table.entries[entry, lane]
    if table.entries.shape[1] > lanes:
        return total * total * table.entries[entry, lanes]
    return abs(total)
