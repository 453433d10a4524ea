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
from eddyline.base.jit import Index, inline, jit
from eddyline.base.units import format_bytes

WAYS = 4
MIN_BUDGET = 1024


class Table(NamedTuple):
    #: The key in each slot of the active set, or 0.
    keys: NDArray[np.uint32]
    #: A row for each slot, then each cell, then each class's bias. It holds a weight for each lane
    #: and, with per-feature rates, ends with the sum of squared gradients.
    entries: NDArray[np.float32]
    cells: int
    lanes: int


def new_table(budget: int, lanes: int, adaptive: bool) -> Table:
    """The largest table in `budget` bytes: half for the active set, a 64th for the biases."""
    if budget < MIN_BUDGET:
        raise InputError(f"A linear model needs a budget of {format_bytes(MIN_BUDGET)} or more.")
    width = lanes + adaptive
    slots = budget // 2 // (4 + 4 * width) // WAYS * WAYS
    entries = (budget - 4 * slots) // (4 * width)
    biases = max(2, budget // 64 // (4 * width))
    return Table(
        np.zeros(slots, np.uint32),
        np.zeros((entries, width), np.float32),
        entries - slots - biases,
        lanes,
    )


@inline
def class_key(key: np.uint32, head: int) -> np.uint32:
    """Each class has keys of its own, so all classes draw on the one budget."""
    return max(np.uint32(key ^ np.uint32(head * 0x9E3779B1)), np.uint32(1))


@inline
def locate(table: Table, key: np.uint32) -> tuple[Index, np.float32]:
    """The entry that holds a feature's weight, and the sign that it is held with."""
    first, entry, sign = _places(table, key)
    for way in range(WAYS):
        if table.keys[first + np.uint64(way)] == key:
            entry, sign = first + np.uint64(way), np.float32(1)
    return entry, sign


@inline
def bias_entry(table: Table, head: int) -> Index:
    return np.uint64(len(table.keys) + table.cells + head)


@inline
def promote(table: Table, key: np.uint32) -> Index:
    """Move a feature from its cell to a slot if it outweighs one. Returns the slot, or -1."""
    first, cell, sign = _places(table, key)
    slot, lightest = first, np.float32(np.inf)
    for way in range(WAYS):
        weight = _heft(table, first + np.uint64(way))
        if weight < lightest:
            slot, lightest = first + np.uint64(way), weight
    if _heft(table, cell) <= lightest:
        return -1
    _, vacated, vacated_sign = _places(table, table.keys[slot])
    for column in range(table.entries.shape[1]):
        signed = column < table.lanes
        rising, falling = table.entries[cell, column], table.entries[slot, column]
        table.entries[slot, column] = rising * sign if signed else rising
        if table.entries.shape[1] > table.lanes:
            table.entries[cell, column] = 0  # or its evidence would promote all who share the cell
        if table.keys[slot]:
            table.entries[vacated, column] = falling * vacated_sign if signed else falling
    table.keys[slot] = key
    return np.int64(slot)


@jit
def look_up(table: Table, keys: NDArray[np.uint32], head: int) -> NDArray[np.float32]:
    """The entries of many features of one class, with their signs taken off."""
    found = np.empty((len(keys), table.entries.shape[1]), np.float32)
    for index, key in enumerate(keys):
        entry, sign = locate(table, class_key(key, head))
        for column in range(found.shape[1]):
            found[index, column] = table.entries[entry, column] * (
                sign if column < table.lanes else 1
            )
    return found


@inline
def _places(table: Table, key: np.uint32) -> tuple[Index, Index, np.float32]:
    """The first slot of a feature's set, its cell, and its sign in that cell."""
    spread = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    again = (spread ^ spread >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    slots, half = np.uint64(len(table.keys)), np.uint64(32)
    first = ((spread >> half) * (slots // np.uint64(WAYS)) >> half) * np.uint64(WAYS)
    cell = slots + ((again >> half) * np.uint64(table.cells) >> half)
    return first, cell, np.float32(np.int64(again >> np.uint64(30) & np.uint64(2)) - 1)


@inline
def _heft(table: Table, entry: Index) -> np.float32:
    """How much an entry deserves a slot: its weight, times its evidence where that is kept."""
    total = np.float32(0)
    for lane in range(table.lanes):
        total += table.entries[entry, lane]
    if table.entries.shape[1] > table.lanes:
        return total * total * table.entries[entry, table.lanes]
    return abs(total)
