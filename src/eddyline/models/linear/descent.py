"""Stochastic gradient descent over a table of weights, with predictions interleaved.

For each row and class a kernel finds the features' entries, sums them to margins, moves them, and
then lets outsiders bid for a slot. `descend_many` is the general rule. `descend_one` is made of the
same parts, for when a row has one margin, and keeps that in registers.

With no `policy` the table is an AWM-Sketch's. With a `mixture` the lanes are also blended. The
branches for the others are not compiled.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.hashing import combine
from eddyline.base.jit import Index, inline, jit
from eddyline.base.lanes import Lanes, Width, filled, load, precise, store
from eddyline.features.rows import SparseRows
from eddyline.models.learner import Schedule, Supervision, is_predicting
from eddyline.models.linear.active_set import Table, class_key, may_enter, promote
from eddyline.models.linear.lookup import Extent, find, margins_of
from eddyline.models.linear.losses import (
    ABSENT,
    BLEND,
    Margins,
    contrast,
    gradients_of,
    to_gradients,
)
from eddyline.models.linear.mixing import (
    Mixture,
    as_predicted,
    blend_of,
    is_judged,
    remember,
    reweigh,
)
from eddyline.models.linear.policies import Policy, offer
from eddyline.models.linear.rule import (
    Found,
    GradientStep,
    Progress,
    Rule,
    damped,
    move,
    regularise,
)

#: Among this many classes, one that the lasting member has this nearly right isn't updated. Most
#: are, and their features would only push others out of the table.
MANY = 5
FAINT = np.float32(0.003)


class Trace(NamedTuple):
    """What a run of a kernel reports."""

    #: `[row, class, lane]`, for each prediction and for each row just before it was learned. Two
    #: classes have only the second's margins. With a mixture, a last lane holds the blend, and a
    #: learned row has the margins that it was predicted with.
    predicted: Margins
    learned: Margins
    #: For each slot that was filled, 1 more than the feature's position in the rows; and its class.
    positions: NDArray[np.int64]
    owners: NDArray[np.int16]
    #: Room for one row's gradients.
    gradients: Margins


@jit(_nrt=False)
def descend_one(
    table: Table,
    policy: Policy | None,
    mixture: Mixture | None,
    rule: Rule,
    lanes: Width,
    progress: Progress,
    rows: SparseRows,
    supervision: Supervision,
    schedule: Schedule,
    trace: Trace,
    found: Found,
) -> None:
    """For a quantity, or two classes."""
    depth = 1 if policy is None else policy.depth
    head = progress.heads[0] - 1
    state = supervision.prediction_state
    like = filled(lanes, 0)
    predicted: Index = np.int64(0)
    learned: Index = np.int64(0)
    while predicted < len(schedule.learned) or learned < len(schedule.learn):
        predicting = is_predicting(schedule, predicted, learned)
        row: Index = schedule.start + predicted if predicting else schedule.learn[learned]
        extent = find(table, policy, rows, row, head, found)
        told = margins = margins_of(table, depth, rule, progress, head, found, extent, like)
        if mixture is not None:
            if predicting:
                remember(mixture, state, row, margins)
            else:
                told = as_predicted(mixture, state, row, margins)
            blend = blend_of(mixture, told)
        if predicting:
            store(trace.predicted, predicted, margins)
            if mixture is not None:
                trace.predicted[predicted, 0, BLEND] = blend
            predicted += 1
            learns_next = learned < len(schedule.learn) and schedule.learn[learned] == row
            if not learns_next or is_predicting(schedule, predicted, learned):
                continue

        target = supervision.targets[np.uint64(row)]
        weight = supervision.weights[np.uint64(row)]
        pace = regularise(table, rule, progress)
        gradients = gradients_of(rule.loss, margins, target)
        push = damped(rule, gradients, weight, extent.squared_length, pace)
        if push.mean_square != 0:
            _update(table, policy, rule, progress, rows, row, head, found, extent, push, trace)
        store(trace.learned, learned, told)
        if mixture is not None:
            trace.learned[learned, 0, BLEND] = blend
            if is_judged(mixture):
                slopes = gradients_of(rule.loss, filled(lanes, blend), target)
                reweigh(mixture, precise(slopes * weight) * told)
        learned += 1


@jit(_nrt=False)
def descend_many(
    table: Table,
    policy: Policy | None,
    mixture: Mixture | None,
    rule: Rule,
    lanes: Width,
    progress: Progress,
    rows: SparseRows,
    supervision: Supervision,
    schedule: Schedule,
    trace: Trace,
    found: Found,
) -> None:
    """For any number of classes."""
    depth = 1 if policy is None else policy.depth
    like = filled(lanes, 0)
    predicted: Index = np.int64(0)
    learned: Index = np.int64(0)
    just_predicted = -1
    extent = Extent(np.uint64(0), np.uint64(0), 1.0)
    while predicted < len(schedule.learned) or learned < len(schedule.learn):
        predicting = is_predicting(schedule, predicted, learned)
        row: Index = schedule.start + predicted if predicting else schedule.learn[learned]
        margins = trace.predicted[predicted] if predicting else trace.learned[learned]
        truth = 0 if predicting else int(supervision.targets[row])
        step = progress.steps[0]
        if truth >= progress.heads[0]:
            progress.heads[0] = truth + 1
            just_predicted = -1
        heads = progress.heads[0]
        sampled = not predicting and 0 < rule.negatives < heads - 2
        first = int(heads == 2)
        stop = rule.negatives + 1 if sampled else heads

        for place in range(stop if sampled else len(margins)):
            if row == just_predicted and not sampled:
                store(margins, place, load(trace.predicted[predicted - 1], place, like))
            elif first <= place < stop:
                head = _drawn(rule, step, heads, truth, place) if sampled else place
                extent = find(table, policy, rows, row, head, found)
                found_margins = margins_of(table, depth, rule, progress, head, found, extent, like)
                store(margins, place, found_margins)
            else:
                store(margins, place, filled(like, ABSENT if place else 0))
        if predicting:
            if mixture is not None:
                if heads == 2:
                    remember(mixture, supervision.prediction_state, row, load(margins, 1, like))
                _blend_classes(mixture, margins, heads, like)
            predicted += 1
            just_predicted = row
            continue

        weight = float(supervision.weights[row])
        for place in range(stop):
            store(trace.gradients, place, load(margins, place, like))
        if sampled:
            contrast(trace.gradients, rule.negatives)
        else:
            to_gradients(rule.loss, trace.gradients, heads, truth, like)
        pace = regularise(table, rule, progress)
        for place in range(first, stop):
            gradients = load(trace.gradients, place, like)
            push = damped(rule, gradients, weight, extent.squared_length, pace)
            faint = heads >= MANY and rule.pull > 0 and abs(gradients[0]) < FAINT
            if faint or push.mean_square == 0:
                continue
            head = _drawn(rule, step, heads, truth, place) if sampled else place
            if heads > 2:
                extent = find(table, policy, rows, row, head, found)
            _update(table, policy, rule, progress, rows, row, head, found, extent, push, trace)
        if mixture is not None:
            _judge_classes(
                mixture, rule.loss, supervision, row, margins, heads, trace.gradients, like
            )
        learned += 1
        just_predicted = -1


@inline
def _blend_classes(mixture: Mixture, margins: Margins, heads: int, like: Lanes) -> None:
    for head in range(len(margins)):
        blend = blend_of(mixture, load(margins, head, like))
        margins[head, BLEND] = blend if head < heads else ABSENT


@inline
def _judge_classes(
    mixture: Mixture,
    loss: int,
    supervision: Supervision,
    row: int,
    margins: Margins,
    heads: int,
    gradients: Margins,
    like: Lanes,
) -> None:
    if heads == 2:
        told = as_predicted(mixture, supervision.prediction_state, row, load(margins, 1, like))
        store(margins, 1, told)
    _blend_classes(mixture, margins, heads, like)
    if is_judged(mixture):
        for head in range(heads):
            store(gradients, head, filled(like, margins[head, BLEND]))
        to_gradients(loss, gradients, heads, int(supervision.targets[row]), like)
        pulls = precise(filled(like, 0))
        for head in range(heads):
            slopes = load(gradients, head, like) * supervision.weights[row]
            pulls += precise(slopes) * load(margins, head, like)
        reweigh(mixture, pulls)


@inline
def _update(
    table: Table,
    policy: Policy | None,
    rule: Rule,
    progress: Progress,
    rows: SparseRows,
    row: int,
    head: int,
    found: Found,
    extent: Extent,
    push: GradientStep,
    trace: Trace,
) -> None:
    """Move one class's weights, and let the row's outsiders bid for slots."""
    move(table, rule, progress.scale[0], found, np.int64(extent.entries), push)
    start = np.uint64(rows.offsets[np.uint64(row)])
    dice = _roll(rule.seed, progress.steps[0] - 1, -head - 1)
    if policy is None:
        for outsider in range(extent.outsiders):
            place = found.outsiders[outsider]
            key = class_key(rows.keys[start + place], head)
            if may_enter(table, key, np.uint64(found.entries[place]), dice, len(push.gradients)):
                _note_seat(trace, promote(table, key, len(push.gradients)), start + place, head)
    elif len(table.keys):
        draw = dice % max(extent.outsiders, np.uint64(1))
        for feature in range(start, np.uint64(rows.offsets[row + 1])):
            key = class_key(rows.keys[feature], head)
            value = rows.values[feature]
            luck = combine(dice, np.uint64(key))
            chosen = extent.outsiders > 0 and feature == start + found.outsiders[draw]
            slot = offer(table, policy, rule, key, value, push, luck, chosen, found.values)
            _note_seat(trace, slot, feature, head)


@inline
def _note_seat(trace: Trace, slot: int, position: Index, head: int) -> None:
    if slot >= 0:
        trace.positions[slot] = np.int64(position) + 1
        trace.owners[slot] = head


@inline
def _drawn(rule: Rule, step: int, heads: int, truth: int, place: int) -> Index:
    """The true class, and after it classes drawn evenly."""
    return np.int64(_roll(rule.seed, step, place) % np.uint64(heads)) if place else truth


@inline
def _roll(seed: int, step: int, turn: int) -> np.uint64:
    """A random number that depends on the place in the stream, and so not on batches."""
    return combine(combine(np.uint64(seed), np.uint64(step)), np.uint64(turn))
