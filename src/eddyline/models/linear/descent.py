"""Stochastic gradient descent over a table of weights, with predictions interleaved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import inline, jit
from eddyline.features.rows import SparseRows
from eddyline.models.learner import Lesson, Schedule
from eddyline.models.linear.active_set import Table, bias_entry, class_key, locate, promote
from eddyline.models.linear.losses import ABSENT, SQUARED, to_gradients

Margins = NDArray[np.float32]

#: L1 is applied to every weight once in this many steps (Langford, Li and Zhang, 2009).
L1_PERIOD = 32
#: Added to each Σ gradient², so that one faint gradient doesn't earn a full step.
_PRIOR = np.float32(0.01)


class Rule(NamedTuple):
    """How weights move. A lane's rate is `constant + adaptive / √(the feature's Σ gradient²)`."""

    loss: int
    constant: tuple[np.float32, ...]
    adaptive: tuple[np.float32, ...]
    #: A row's gradient is divided by its squared length over this, where that is more than 1.
    longest: float
    l1: float = 0.0
    l2: float = 0.0


class Progress(NamedTuple):
    """What descent carries from step to step, beside the weights. Each is an array of one."""

    steps: NDArray[np.int64]
    #: How many classes have margins.
    heads: NDArray[np.int64]
    #: L2 shrinks every weight at once, through this factor. It leaves the biases alone.
    scale: NDArray[np.float64]


class Trace(NamedTuple):
    """What a run of the kernel reports."""

    #: `[row, class, lane]`, for each prediction and for each row just before it was learned.
    predicted: Margins
    learned: Margins
    #: For each slot that was filled, the feature's position in the rows, and its class.
    positions: NDArray[np.int64]
    owners: NDArray[np.int16]
    gradients: Margins


@jit(_nrt=False, fastmath={"contract"})
def descend(
    table: Table,
    rule: Rule,
    progress: Progress,
    rows: SparseRows,
    lesson: Lesson,
    schedule: Schedule,
    trace: Trace,
) -> None:
    predictions, predicted, learned = len(schedule.learned), 0, 0
    just_predicted = -1
    while predicted < predictions or learned < len(schedule.learn):
        predicting = predicted < predictions and schedule.learned[predicted] <= learned
        row = schedule.start + predicted if predicting else schedule.learn[learned]
        margins = trace.predicted[predicted] if predicting else trace.learned[learned]
        if not predicting and rule.loss != SQUARED and lesson.targets[row] >= progress.heads[0]:
            progress.heads[0], just_predicted = int(lesson.targets[row]) + 1, -1
        if row == just_predicted:
            _copy(trace.predicted[predicted - 1], margins)
        else:
            _margins(table, rule, progress, rows, row, margins)
        if predicting:
            predicted, just_predicted = predicted + 1, row
        else:
            _copy(margins, trace.gradients)
            to_gradients(rule.loss, trace.gradients, progress.heads[0], lesson.targets[row])
            _learn(table, rule, progress, rows, row, lesson.weights[row], trace)
            learned, just_predicted = learned + 1, -1


@inline
def _margins(
    table: Table, rule: Rule, progress: Progress, rows: SparseRows, row: int, out: Margins
) -> None:
    heads, lanes = progress.heads[0], len(rule.constant)
    for head in range(len(out)):
        for lane in range(lanes):
            out[head, lane] = 0 if head < heads else ABSENT
    for head in range(heads == 2, heads):
        for feature in range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])):
            entry, sign = locate(table, class_key(rows.keys[feature], head))
            value = sign * rows.values[feature]
            for lane in range(lanes):
                out[head, lane] += table.entries[entry, lane] * value
        for lane in range(lanes):
            out[head, lane] *= progress.scale[0]
            out[head, lane] += table.entries[bias_entry(table, head), lane]


@inline
def _learn(
    table: Table,
    rule: Rule,
    progress: Progress,
    rows: SparseRows,
    row: int,
    weight: float,
    trace: Trace,
) -> None:
    start, stop = np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])
    squared_length = 1.0
    for feature in range(start, stop):
        squared_length += rows.values[feature] ** 2
    damping = 1 / max(1.0, squared_length / rule.longest)
    pace = _regularise(table, rule, progress) * damping
    heads, lanes = progress.heads[0], len(rule.constant)
    for head in range(heads == 2, heads):
        gradients, mean_square = trace.gradients[head], np.float32(0)
        for lane in range(lanes):
            gradients[lane] *= weight
            mean_square += gradients[lane] ** 2 * np.float32(damping / lanes)
        if mean_square == 0:
            continue
        one, stride = np.float32(1), np.float32(pace / progress.scale[0])
        _step(table, rule, bias_entry(table, head), one, gradients, mean_square, np.float32(pace))
        for feature in range(start, stop):
            key = class_key(rows.keys[feature], head)
            entry, sign = locate(table, key)
            _step(table, rule, entry, sign * rows.values[feature], gradients, mean_square, stride)
            slot = promote(table, key) if entry >= np.uint64(len(table.keys)) else -1
            if slot >= 0:
                trace.positions[slot], trace.owners[slot] = feature, head


@inline
def _step(
    table: Table,
    rule: Rule,
    entry: int,
    value: np.float32,
    gradients: Margins,
    mean_square: np.float32,
    stride: np.float32,
) -> None:
    lanes, caution = len(rule.constant), np.float32(0)
    if table.entries.shape[1] > lanes:
        table.entries[entry, lanes] += mean_square * value * value
        caution = np.float32(1) / np.sqrt(table.entries[entry, lanes] + _PRIOR)
    for lane in range(lanes):
        rate = rule.constant[lane] + rule.adaptive[lane] * caution
        table.entries[entry, lane] -= rate * gradients[lane] * (stride * value)


@inline
def _regularise(table: Table, rule: Rule, progress: Progress) -> float:
    """Shrink the weights for one step, and return the share of its rate that the step has.

    With L2 the rate falls as η₀ / (1 + η₀λt).
    """
    progress.steps[0] += 1
    if rule.l1 == 0 and rule.l2 == 0:
        return 1.0
    rate = rule.constant[0] + rule.adaptive[0]
    pace = 1 / (1 + rate * rule.l2 * (progress.steps[0] - 1))
    progress.scale[0] *= 1 - pace * rate * rule.l2
    if progress.scale[0] < 1e-6 or (rule.l1 > 0 and progress.steps[0] % L1_PERIOD == 0):
        due = progress.steps[0] % L1_PERIOD == 0
        _truncate(table, rule, progress.scale[0], due * L1_PERIOD * pace * rule.l1)
        progress.scale[0] = 1
    return pace


@inline
def _truncate(table: Table, rule: Rule, scale: float, pull: float) -> None:
    """Fold the scale into the weights, and pull each towards 0 without crossing it."""
    lanes = len(rule.constant)
    for entry in range(len(table.keys) + table.cells):
        caution = (
            1 / np.sqrt(table.entries[entry, -1] + _PRIOR) if table.entries.shape[1] > lanes else 0
        )
        for lane in range(lanes):
            weight = table.entries[entry, lane] * scale
            rate = rule.constant[lane] + rule.adaptive[lane] * caution
            table.entries[entry, lane] = np.sign(weight) * max(abs(weight) - rate * pull, 0)


@inline
def _copy(source: Margins, target: Margins) -> None:
    for head in range(source.shape[0]):
        for lane in range(source.shape[1]):
            target[head, lane] = source[head, lane]
