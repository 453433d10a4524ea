"""Finding a row's features in a table of weights, and summing them to margins.

With no `policy` the table is an AWM-Sketch's, and the other branches are not compiled.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import Index, inline, jit
from eddyline.base.lanes import Lanes, filled, load, store
from eddyline.features.rows import SparseRows
from eddyline.models.linear.active_set import (
    Table,
    bias_entry,
    cell_for,
    class_key,
    expect,
    slot_of,
)
from eddyline.models.linear.blocks import BLOCK, COLUMN
from eddyline.models.linear.losses import ABSENT, Margins
from eddyline.models.linear.policies import Policy, reach
from eddyline.models.linear.rule import Found, Progress, Rule, sparse_weight
from eddyline.models.linear.ways import WAYS

_ONE = np.uint64(1)
#: A large table is asked for the features that come this much later, so that they needn't wait.
_AHEAD = np.uint64(24)
_FEW_SLOTS = 4096
#: Any distinct entries can fill out the last block. These are the last of a set to be taken.
_SPARES = np.arange(WAYS - BLOCK, WAYS, dtype=np.uint32)


class Extent(NamedTuple):
    """How much of `Found` is in use, and the row's squared length, with 1 for the bias."""

    entries: Index
    outsiders: Index
    squared_length: float


@jit(_nrt=False)
def find_all(
    table: Table, policy: Policy | None, rows: SparseRows, head: int, found: Found
) -> None:
    """`find` for callers outside a kernel, who give their features as one row."""
    find(table, policy, rows, np.int64(0), head, found)


@inline
def find(
    table: Table, policy: Policy | None, rows: SparseRows, row: Index, head: int, found: Found
) -> Extent:
    start = np.uint64(rows.offsets[np.uint64(row)])
    stop = np.uint64(rows.offsets[np.uint64(row + 1)])
    if policy is None:
        extent = _find_in_sketch(table, rows, start, stop, head, found)
    else:
        extent = _find_by_policy(table, policy, rows, start, stop, head, found)
    found.entries[extent.entries] = bias_entry(table, head)
    found.values[extent.entries] = 1
    store(found.entries, extent.entries + _ONE, load(_SPARES, 0, COLUMN))
    store(found.values, extent.entries + _ONE, filled(COLUMN, 0))
    return extent


@inline
def _find_in_sketch(
    table: Table, rows: SparseRows, start: Index, stop: Index, head: int, found: Found
) -> Extent:
    """First in the active set. Only those that aren't there are hashed to a cell."""
    if len(table.keys) > _FEW_SLOTS:
        for feature in range(start + _AHEAD, min(stop + _AHEAD, np.uint64(len(rows.keys)))):
            expect(table, class_key(rows.keys[feature], head))
    outsiders = np.uint64(0)
    squared_length = 1.0
    for place in range(stop - start):
        value = rows.values[start + place]
        squared_length += value * value
        slot, outside = slot_of(table.keys, class_key(rows.keys[start + place], head))
        found.entries[place] = slot
        found.values[place] = value
        found.outsiders[place] = outside
        outsiders += np.uint64(outside)
    if outsiders:
        _list_marked(found.outsiders, stop - start)
    for outsider in range(outsiders):
        own = found.outsiders[outsider]
        cell, sign = cell_for(table, class_key(rows.keys[start + own], head))
        found.entries[own] = cell
        found.values[own] *= sign
    return Extent(stop - start, outsiders, squared_length)


@inline
def _find_by_policy(
    table: Table,
    policy: Policy,
    rows: SparseRows,
    start: Index,
    stop: Index,
    head: int,
    found: Found,
) -> Extent:
    entries = outsiders = np.uint64(0)
    squared_length = 1.0
    for feature in range(start, stop):
        value = rows.values[feature]
        squared_length += value * value
        for level in range(policy.depth):
            entry, sign = reach(table, policy, class_key(rows.keys[feature], head), level)
            found.entries[entries] = entry
            found.values[entries] = sign * value
            entries += _ONE
        found.outsiders[outsiders] = feature - start
        outsiders += np.uint64(entry >= np.uint64(len(table.keys)))
    return Extent(entries, outsiders, squared_length)


@inline
def _list_marked(marks: NDArray[np.uint32], count: Index) -> None:
    """Replace marks of 0 and 1 by the places of the 1s.

    Each is written always and kept sometimes: a branch would be mispredicted half the time.
    """
    listed = np.uint64(0)
    for place in range(count):
        marked = marks[place]
        marks[listed] = place
        listed += marked


@inline
def margins_of(
    table: Table,
    depth: int,
    rule: Rule,
    progress: Progress,
    head: int,
    found: Found,
    extent: Extent,
    like: Lanes,
) -> Lanes:
    """The margins of a row that has been found, in as many lanes as `like` has."""
    biases = load(table.entries, bias_entry(table, head), like)
    if len(like) == 1 and rule.l1 > 0:
        margin = 0.0
        for index in range(extent.entries):
            weight = sparse_weight(table, rule, progress, found.entries[index])
            margin += weight * found.values[index]
        return filled(like, margin / depth + biases[0])
    sums = filled(like, 0)
    for index in range(extent.entries):
        sums += load(table.entries, found.entries[index], like) * found.values[index]
    return sums * (progress.scale[0] / depth) + biases


@jit(_nrt=False)
def read_first_lane(
    table: Table,
    rule: Rule,
    progress: Progress,
    rows: SparseRows,
    start: int,
    found: Found,
    out: Margins,
) -> None:
    """An AWM-Sketch's margins from row `start` on, as `descent` would predict them in lane 0."""
    heads = progress.heads[0]
    skipped = int(heads == 2 and out.shape[1] == 1)
    for index in range(len(out)):
        for place in range(out.shape[1]):
            head = place + skipped
            if head >= heads or (head == 0 and heads == 2):
                out[index, place, 0] = ABSENT if head else 0
                continue
            extent = find(table, None, rows, start + index, head, found)
            margins = margins_of(table, 1, rule, progress, head, found, extent, (0,))
            out[index, place, 0] = margins[0]
