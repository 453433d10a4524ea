"""Stochastic gradient descent over a table of weights, with predictions interleaved.

For each row and class the kernel finds the features' entries, sums them to a margin, moves them,
and then lets outsiders bid for a slot. Only the first and last steps depend on the kind of model:
with no `policy` it is the AWM-Sketch, and the other branches are not compiled.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.hashing import combine
from eddyline.base.jit import Index, inline, jit
from eddyline.features.rows import SparseRows
from eddyline.models.learner import Schedule, Supervision
from eddyline.models.linear.active_set import (
    Table,
    bias_entry,
    class_key,
    locate,
    may_enter,
    promote,
)
from eddyline.models.linear.losses import (
    ABSENT,
    LONGEST_STEP,
    contrast,
    is_of_quantity,
    to_gradients,
)
from eddyline.models.linear.policies import Policy, offer, reach
from eddyline.models.linear.rule import (
    GradientStep,
    Progress,
    Rule,
    move,
    move_bias,
    regularise,
    sparse_weight,
)

Margins = NDArray[np.float32]

#: Among this many classes, one that the lasting member has this nearly right isn't updated. Most
#: are, and their features would only push others out of the table.
MANY = 5
FAINT = np.float32(0.003)


class Trace(NamedTuple):
    """What a run of the kernel reports."""

    #: `[row, class, lane]`, for each prediction and for each row just before it was learned.
    predicted: Margins
    learned: Margins
    #: For each slot that was filled, the feature's position in the rows, and its class.
    positions: NDArray[np.int64]
    owners: NDArray[np.int16]
    gradients: Margins


class Found(NamedTuple):
    """Where one row's features are, for one class."""

    entries: NDArray[np.uint32]
    #: Each feature's value, times its sign in the entry.
    values: NDArray[np.float32]
    #: The places in the row of the features that have no slot.
    outsiders: NDArray[np.uint32]

    @classmethod
    def for_features(cls, count: int) -> "Found":
        entries, outsiders = np.empty((2, count), np.uint32)
        return cls(entries, np.empty(count, np.float32), outsiders)


class Extent(NamedTuple):
    """How much of `Found` is in use, and the row's squared length, with 1 for the bias."""

    entries: Index
    outsiders: Index
    squared_length: float


@jit(_nrt=False)
def descend(
    table: Table,
    policy: Policy | None,
    rule: Rule,
    progress: Progress,
    rows: SparseRows,
    supervision: Supervision,
    schedule: Schedule,
    trace: Trace,
    found: Found,
) -> None:
    predictions = len(schedule.learned)
    predicted = learned = 0
    lanes = len(rule.constant)  # known to the compiler, which unrolls every loop over them
    just_predicted = -1
    extent = Extent(np.uint64(0), np.uint64(0), 1.0)
    while predicted < predictions or learned < len(schedule.learn):
        predicting = predicted < predictions and schedule.learned[predicted] <= learned
        row = schedule.start + predicted if predicting else schedule.learn[learned]
        margins = trace.predicted[predicted] if predicting else trace.learned[learned]
        target = 0.0 if predicting else supervision.targets[row]
        step = progress.steps[0]
        if not is_of_quantity(rule.loss) and target >= progress.heads[0]:
            progress.heads[0] = int(target) + 1
            just_predicted = -1
        heads = progress.heads[0]
        sampled = not predicting and 0 < rule.negatives < heads - 2
        first, stop = (0, rule.negatives + 1) if sampled else (int(heads == 2), heads)

        if row == just_predicted and not sampled:
            _copy(trace.predicted[predicted - 1], margins, len(margins), lanes)
        else:
            _clear(margins, stop if sampled else len(margins), heads, lanes)
            for place in range(first, stop):
                head = _drawn(rule, step, heads, target, place) if sampled else place
                extent = find(table, policy, rows, row, head, found)
                _sum(table, policy, rule, progress, head, found, extent, margins[place])
        if predicting:
            predicted += 1
            just_predicted = row
            continue

        _copy(margins, trace.gradients, stop, lanes)
        if sampled:
            contrast(trace.gradients, rule.negatives)
        else:
            to_gradients(rule.loss, trace.gradients, heads, target, lanes)
        pace = regularise(table, rule, progress)
        for place in range(first, stop):
            head = _drawn(rule, step, heads, target, place) if sampled else place
            if heads >= MANY and rule.pull > 0 and abs(trace.gradients[place, 0]) < FAINT:
                continue
            push = _push(rule, trace.gradients[place], supervision.weights[row], extent, pace)
            if push.mean_square == 0:
                continue
            if stop - first > 1:
                extent = find(table, policy, rows, row, head, found)
            move_bias(table, rule, bias_entry(table, head), push)
            stride = np.float32(push.stride / progress.scale[0])
            push = GradientStep(push.gradients, push.mean_square, stride)
            for index in range(extent.entries):
                move(table, rule, np.uint64(found.entries[index]), found.values[index], push)
            _admit(table, policy, rule, step, rows, row, head, found, extent, push, trace)
        learned += 1
        just_predicted = -1


@jit(_nrt=False)
def find_all(
    table: Table, policy: Policy | None, rows: SparseRows, head: int, found: Found
) -> None:
    """`find` for callers outside the kernel, who give their features as one row."""
    find(table, policy, rows, 0, head, found)


@inline
def find(
    table: Table, policy: Policy | None, rows: SparseRows, row: int, head: int, found: Found
) -> Extent:
    start = np.uint64(rows.offsets[row])
    entries = outsiders = np.uint64(0)
    squared_length = 1.0
    for feature in range(start, np.uint64(rows.offsets[row + 1])):
        key = class_key(rows.keys[feature], head)
        value = rows.values[feature]
        squared_length += value * value
        for level in range(1 if policy is None else policy.depth):
            if policy is None:
                entry, sign = locate(table, key)
            else:
                entry, sign = reach(table, policy, key, level)
            found.entries[entries] = entry
            found.values[entries] = sign * value
            entries += np.uint64(1)
        # Written always and kept sometimes: a branch here would be mispredicted half the time.
        found.outsiders[outsiders] = feature - start
        outsiders += np.uint64(entry >= np.uint64(len(table.keys)))
    return Extent(entries, outsiders, squared_length)


@inline
def _sum(
    table: Table,
    policy: Policy | None,
    rule: Rule,
    progress: Progress,
    head: int,
    found: Found,
    extent: Extent,
    out: Margins,
) -> None:
    depth = 1 if policy is None else policy.depth
    if len(rule.constant) == 1 and rule.l1 > 0:
        margin = 0.0
        for index in range(extent.entries):
            weight = sparse_weight(table, rule, progress, found.entries[index])
            margin += weight * found.values[index]
        out[0] = margin / depth + table.entries[bias_entry(table, head), 0]
        return
    scale = progress.scale[0] / depth
    for lane in range(len(rule.constant)):
        total = np.float32(0)
        for index in range(extent.entries):
            total += table.entries[found.entries[index], lane] * found.values[index]
        out[lane] = total * scale + table.entries[bias_entry(table, head), lane]


@inline
def _push(
    rule: Rule, gradients: Margins, weight: float, extent: Extent, pace: float
) -> GradientStep:
    """Weigh a class's gradients, and damp them so that no long or heavy row overshoots."""
    lanes = len(rule.constant)
    mean_square = np.float32(0)
    damping = min(1.0, rule.longest / extent.squared_length)
    for lane in range(lanes):
        counted = weight
        if weight > 1:
            plain_step = float(rule.constant[lane]) * damping * extent.squared_length
            counted = min(weight, max(1.0, LONGEST_STEP[rule.loss] / plain_step))
        gradients[lane] *= counted
        mean_square += gradients[lane] ** 2 * np.float32(damping / lanes)
    return GradientStep(gradients, mean_square, np.float32(pace * damping))


@inline
def _admit(
    table: Table,
    policy: Policy | None,
    rule: Rule,
    step: int,
    rows: SparseRows,
    row: int,
    head: int,
    found: Found,
    extent: Extent,
    push: GradientStep,
    trace: Trace,
) -> None:
    start = rows.offsets[row]
    lanes = len(rule.constant)
    dice = _roll(rule.seed, step, -head - 1)
    if policy is None:
        for outsider in range(extent.outsiders):
            place = found.outsiders[outsider]
            key = class_key(rows.keys[np.uint64(start + place)], head)
            if may_enter(table, key, np.uint64(found.entries[place]), dice, lanes):
                slot = promote(table, key, lanes)
                if slot >= 0:
                    trace.positions[slot] = start + place
                    trace.owners[slot] = head
    elif len(table.keys):
        draw = dice % max(extent.outsiders, np.uint64(1))
        chosen = start + found.outsiders[draw] if extent.outsiders else -1
        for feature in range(start, rows.offsets[row + 1]):
            key = class_key(rows.keys[feature], head)
            value = rows.values[feature]
            luck = combine(dice, np.uint64(key))
            slot = offer(
                table, policy, rule, key, value, push, luck, feature == chosen, found.values
            )
            if slot >= 0:
                trace.positions[slot] = feature
                trace.owners[slot] = head


@inline
def _drawn(rule: Rule, step: int, heads: int, target: float, place: int) -> Index:
    """The true class, and after it classes drawn evenly."""
    return np.int64(_roll(rule.seed, step, place) % np.uint64(heads)) if place else int(target)


@inline
def _roll(seed: int, step: int, turn: int) -> np.uint64:
    """A random number that depends on the place in the stream, and so not on batches."""
    return combine(combine(np.uint64(seed), np.uint64(step)), np.uint64(turn))


@inline
def _clear(margins: Margins, count: int, heads: int, lanes: int) -> None:
    for head in range(count):
        for lane in range(lanes):
            margins[head, lane] = 0 if head < heads else ABSENT


@inline
def _copy(source: Margins, target: Margins, count: int, lanes: int) -> None:
    for head in range(count):
        for lane in range(lanes):
            target[head, lane] = source[head, lane]
