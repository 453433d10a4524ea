"""Where the kinds other than the AWM-Sketch keep their weights, and whom they let in.

The WM-Sketch and feature hashing keep every weight in cells. The others keep some weights exactly
and drop the rest. Where their descriptions have a heap, these have sets of `WAYS` slots.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.hashing import cell_of
from eddyline.base.jit import Index, inline
from eddyline.base.summary import require_sound
from eddyline.models.linear.active_set import (
    Table,
    bias_count,
    bias_entry,
    first_slot,
    require_budget,
    slot_of,
)
from eddyline.models.linear.rule import GradientStep, Rule, first_move
from eddyline.models.linear.ways import WAYS

SKETCHED, TRUNCATED, SAMPLED, COUNT_MIN, SPACE_SAVING = range(5)


class Policy(NamedTuple):
    method: int
    #: How many entries hold each weight.
    depth: int
    #: For each slot: its feature's count or, if `SAMPLED`, its luck. Empty where neither is kept.
    ranks: NDArray[np.float32]
    #: The sketch of `COUNT_MIN`. It leaves out seated features, or all in their cells would enter.
    counts: NDArray[np.float32]

    def require_fit(self, table: Table) -> None:
        slots = len(table.keys)
        sketched = self.method == SKETCHED
        require_sound(table.lanes == 1 and SKETCHED <= self.method <= SPACE_SAVING)
        require_sound(1 <= self.depth <= table.cells if sketched else slots and self.depth == 1)
        require_sound(self.ranks.shape == (slots * (self.method >= SAMPLED),))
        require_sound(self.counts.ndim == 2 and (self.counts.size or self.method != COUNT_MIN))


def new_store(
    budget: int,
    adaptive: bool,
    method: int,
    reserved: int = 0,
    *,
    depth: int = 1,
    listed: bool = True,
) -> tuple[Table, Policy]:
    """The largest table in `budget` less `reserved` bytes.

    The WM-Sketch's list gets an eighth, and count-min half. A sketch that isn't `listed` has
    no slots, and so no names.
    """
    require_budget(budget)
    budget -= reserved
    width = 1 + adaptive
    ranked = method >= SAMPLED
    biases = bias_count(budget, width)
    slot_size = 1 + width + ranked
    words = budget // 4 - biases * width
    for_slots = {SKETCHED: budget // 32, COUNT_MIN: budget // 8}.get(method, words)
    slots = max(for_slots // slot_size // WAYS, 1) * WAYS * listed
    words -= slots * slot_size
    cells = words // width // depth * depth if method == SKETCHED else 0
    entries = np.zeros((slots + cells + biases, width), np.float32)
    counts = np.zeros((2, words // 2 if method == COUNT_MIN else 0), np.float32)
    policy = Policy(method, depth, np.zeros(slots * ranked, np.float32), counts)
    return Table(np.zeros(slots, np.uint32), entries, cells, 1), policy


@inline
def reach(table: Table, policy: Policy, key: Index, row: int) -> tuple[Index, np.float32]:
    """One of the `depth` entries of a feature, and its sign there: 0 if the feature has none."""
    if policy.method == SKETCHED:
        width = table.cells // policy.depth
        signed = cell_of(key, row, 2 * width)
        cell = len(table.keys) + row * width + (signed >> 1)
        return np.uint64(cell), np.float32(2 * (signed & 1) - 1)
    slot, absent = slot_of(table.keys, key)
    return (bias_entry(table, 0), np.float32(0)) if absent else (slot, np.float32(1))


@inline
def offer(
    table: Table,
    policy: Policy,
    rule: Rule,
    key: Index,
    value: np.float32,
    push: GradientStep,
    dice: np.uint64,
    chosen: bool,
    scratch: NDArray[np.float32],
) -> Index:
    """Note that a feature was met, and seat it if it deserves a slot. Returns a new slot, or -1.

    `dice` is a random number. One absent feature in each row is `chosen`, for Space-Saving.
    """
    method = policy.method
    slot, entering = slot_of(table.keys, key)
    weight, squares = first_move(rule, value, push)
    rank = claim = np.float32(0)
    if method == SKETCHED:
        weight = _median(table, policy, key, scratch)
        claim = abs(weight)
    elif method == TRUNCATED:
        claim = abs(weight)
    elif method == SAMPLED:  # the order of u^(1/|w|) is that of |w| / -log u
        rank = np.float32(-1 / np.log((np.float64(dice >> np.uint64(12)) + 0.5) / 2.0**52))
        claim = abs(weight) * rank
    elif method == COUNT_MIN:
        rank = claim = (
            _count(policy.counts, key) if entering else np.float32(policy.ranks[slot] + 1)
        )
    elif chosen:
        claim = np.float32(np.inf)
    if entering:
        slot, weakest = _weakest(table, policy, key)
        if claim <= weakest:
            return -1
        table.keys[slot] = key
        table.entries[slot, -1] = squares
        table.entries[slot, 0] = weight
    if method == SKETCHED:
        table.entries[slot, -1] = table.entries[reach(table, policy, key, 0)[0], -1]
        table.entries[slot, 0] = weight
    elif method == SPACE_SAVING:
        policy.ranks[slot] += 1  # a newcomer inherits the count of the feature that it evicts
    elif method == COUNT_MIN or (method == SAMPLED and entering):
        policy.ranks[slot] = rank
    return np.int64(slot) if entering else -1


@inline
def _weakest(table: Table, policy: Policy, key: Index) -> tuple[Index, np.float32]:
    """The slot that a newcomer would take, and the claim of its holder: -1 if it is empty."""
    first = first_slot(table.keys, key)
    weakest: Index = first
    least = np.float32(np.inf)
    for slot in range(first, first + np.uint64(WAYS)):
        claim = abs(table.entries[slot, 0]) if policy.method < COUNT_MIN else np.float32(1)
        if len(policy.ranks):
            claim *= policy.ranks[slot]
        if not table.keys[slot]:
            return slot, np.float32(-1)
        if claim < least:
            weakest = slot
            least = claim
    return weakest, least


@inline
def _median(table: Table, policy: Policy, key: Index, ordered: np.ndarray) -> np.float32:
    for row in range(policy.depth):
        cell, sign = reach(table, policy, key, row)
        weight = table.entries[cell, 0] * sign
        place = row
        while place and ordered[place - 1] > weight:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = weight
    return (ordered[(policy.depth - 1) // 2] + ordered[policy.depth // 2]) * np.float32(0.5)


@inline
def _count(counts: np.ndarray, key: Index) -> np.float32:
    """Count a feature by conservative update, and return its estimate."""
    depth, width = counts.shape
    least = np.float32(np.inf)
    for row in range(depth):
        least = min(least, counts[row, cell_of(key, row, width)] + np.float32(1))
    for row in range(depth):
        cell = cell_of(key, row, width)
        counts[row, cell] = max(counts[row, cell], least)
    return least
