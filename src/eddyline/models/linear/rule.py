"""How weights move: rates and regularisation, which every linear kind shares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import Index, inline
from eddyline.base.lanes import Lanes, filled, greater, lesser, load, sqrt, store, total
from eddyline.models.linear.active_set import Table
from eddyline.models.linear.blocks import (
    BLOCK,
    COLUMN,
    add_outer,
    are_distinct,
    gather,
    inner,
    places_from,
    scatter,
)
from eddyline.models.linear.losses import LOGISTIC, LONGEST_STEP

#: L1 works as in dual averaging (Xiao, 2010): a weight is what its entry holds beyond a dead zone
#: that widens at each step, so noise, which grows more slowly, stays at exactly 0. After this many
#: steps, so that new features can still get out, the entries are pulled in instead (Langford, Li
#: and Zhang, 2009), once in each period.
L1_HORIZON = 8192
L1_PERIOD = 32
#: Added to each Σ gradient², so that one faint gradient doesn't earn a full step.
PRIOR = np.float32(0.01)
#: No Σ gradient² divides as less than this, which keeps 0 / 0 away.
_LEAST_EVIDENCE = 1e-37
#: L2's factor is folded into the weights before they outgrow 32 bits.
_SMALLEST_SCALE = 1e-6


class Rule(NamedTuple):
    """A lane's rate is `constant + adaptive / √(the feature's Σ gradient²)`."""

    loss: int
    constant: NDArray[np.float32]
    adaptive: NDArray[np.float32]
    #: A row's gradient is divided by its squared length over this, where that is more than 1.
    longest: float
    l1: float = 0.0
    l2: float = 0.0
    #: How many classes are sampled to contrast with the true one. With 0, all are updated.
    negatives: int = 0
    seed: int = 0
    #: With a `pull`, the first lane also keeps near a running average of the others, mixed in these
    #: shares. An update counts as its part of the feature's Σ gradient², times `pull`: a
    #: polynomial-decay average (Shamir and Zhang, 2013) that needs no state of its own.
    followed: NDArray[np.float32] = np.zeros(1, np.float32)
    pull: float = 0.0


class Progress(NamedTuple):
    """What descent carries from step to step, beside the weights. Each is an array of one."""

    steps: NDArray[np.int64]
    #: How many classes have margins.
    heads: NDArray[np.int64]
    #: L2 shrinks every weight at once, through this factor. It leaves the biases alone.
    scale: NDArray[np.float64]
    #: L1's dead zone, for a rate of 1.
    dead_zone: NDArray[np.float64]


class Found(NamedTuple):
    """Where one row's features are, for one class.

    After them comes the class's bias, and then a block of other entries, with values of 0.
    """

    entries: NDArray[np.uint32]
    #: Each feature's value, times its sign in the entry.
    values: NDArray[np.float32]
    #: The places in the row of the features that have no slot.
    outsiders: NDArray[np.uint32]

    @classmethod
    def for_features(cls, count: int) -> "Found":
        entries = np.empty(count + 1 + BLOCK, np.uint32)
        return cls(entries, np.empty(len(entries), np.float32), np.empty_like(entries))


class GradientStep(NamedTuple):
    """What one row asks of one class's weights."""

    #: The loss's derivative in each lane's margin, and their mean square.
    gradients: Lanes
    mean_square: np.float32
    #: The share of its rate that this step has.
    stride: np.float32


@inline
def damped(
    rule: Rule, gradients: Lanes, weight: float, squared_length: float, pace: float
) -> GradientStep:
    """Weigh a class's gradients, and damp them so that no long or heavy row overshoots."""
    damping = min(1.0, rule.longest / squared_length)
    if weight != 1:
        plain_steps = load(rule.constant, 0, gradients) * (damping * squared_length)
        gradients *= lesser(greater(LONGEST_STEP[rule.loss] / plain_steps, 1), weight)
    mean_square = total(gradients * gradients) * np.float32(damping / len(gradients))
    return GradientStep(gradients, mean_square, np.float32(pace * damping))


@inline
def move(
    table: Table, rule: Rule, scale: float, found: Found, count: Index, push: GradientStep
) -> None:
    """Move the entries of `count` features, and their bias, which L2's `scale` doesn't apply to."""
    lanes = len(push.gradients)
    bias = np.uint64(found.entries[count])
    if lanes == 1 and table.entries.shape[1] == 1:
        slope = rule.constant[0] * push.gradients[0]
        table.entries[bias, 0] -= slope * push.stride
        stride = np.float32(push.stride / scale)
        for index in range(np.uint64(count)):
            table.entries[found.entries[index], 0] -= slope * (stride * found.values[index])
        return
    before = load(table.entries, bias, push.gradients)
    squares = table.entries[bias, lanes] + push.mean_square
    _move_adaptively(table, rule, found, count + 1, push.gradients * (-push.stride / scale), push)
    after = load(table.entries, bias, push.gradients)
    if lanes == 1:
        after = before + (after - before) * scale
    if rule.loss == LOGISTIC:
        # A Newton step too, as a mean would get. Otherwise every common feature takes a share of a
        # rare class's base rate, and looks important.
        after -= push.gradients * (push.stride / (squares + push.stride))
    store(table.entries, bias, after)


@inline
def _move_adaptively(
    table: Table, rule: Rule, found: Found, count: int, slopes: Lanes, push: GradientStep
) -> None:
    """A block at a time or, while two features of a block share an entry, one at a time."""
    constant = load(rule.constant, 0, slopes) * slopes
    adaptive = load(rule.adaptive, 0, slopes) * slopes
    followed = load(rule.followed, 0, slopes)
    first = 0
    while first < count:
        if are_distinct(load(found.entries, first, COLUMN)):
            places = places_from(found.entries, first, 1)
            values = load(found.values, first, COLUMN)
            first += BLOCK
        else:
            places = places_from(found.entries, first, 0)
            values = filled(COLUMN, found.values[first])
            first += 1
        before, squares = gather(table.entries, places, slopes)
        evidence = values * values * push.mean_square
        cautious = values / sqrt(squares + PRIOR + evidence)
        squares += evidence
        weights = add_outer(add_outer(before, constant, values), adaptive, cautious)
        if rule.pull > 0:
            share = lesser(evidence * rule.pull / greater(squares, _LEAST_EVIDENCE), 1)
            rise = total(followed * constant) * values + total(followed * adaptive) * cautious
            # A long average takes each step's middle. Its end would favour the steep direction.
            gap = inner(before, followed) - weights[0] + rise * (0.5 + 0.5 * share)
            weights = (weights[0] + share * gap,) + weights[1:]  # noqa: RUF005
        scatter(table.entries, places, weights, squares)


@inline
def first_move(rule: Rule, value: np.float32, push: GradientStep) -> tuple[np.float32, np.float32]:
    """What `move` would make of a new entry with one lane: its weight, and its Σ gradient²."""
    evidence = push.mean_square * value * value
    rate = rule.constant[0] + rule.adaptive[0] / np.sqrt(evidence + PRIOR)
    return -rate * push.gradients[0] * (push.stride * value), evidence


@inline
def regularise(table: Table, rule: Rule, progress: Progress) -> float:
    """Shrink the weights for one step, and return the share of its rate that the step has.

    With L2 the rate falls as η₀ / (1 + η₀λt).
    """
    progress.steps[0] += 1
    if rule.l1 == 0 and rule.l2 == 0:
        return 1.0
    rate = rule.constant[0] + rule.adaptive[0]
    pace = 1 / (1 + rate * rule.l2 * (progress.steps[0] - 1))
    kept = 1 - pace * rate * rule.l2
    progress.scale[0] *= kept
    progress.dead_zone[0] = progress.dead_zone[0] * kept + pace * rule.l1
    excess = 0.0
    if progress.steps[0] % L1_PERIOD == 0:
        excess = max(progress.dead_zone[0] - L1_HORIZON * rule.l1, 0.0)
    if progress.scale[0] < _SMALLEST_SCALE or excess > 0:
        for entry in range(len(table.keys) + table.cells):
            scaled = table.entries[entry, 0] * progress.scale[0]
            table.entries[entry, 0] = _shrunk(scaled, excess * _rate(table, rule, entry, 1))
        progress.scale[0] = 1
        progress.dead_zone[0] -= excess
    return pace


@inline
def sparse_weight(table: Table, rule: Rule, progress: Progress, entry: Index) -> float:
    """An entry's weight under L1. A rate that falls as 1/√t sums to twice t times its last."""
    zone = progress.dead_zone[0] * _rate(table, rule, entry, 2)
    return _shrunk(table.entries[entry, 0] * progress.scale[0], zone)


@inline
def _rate(table: Table, rule: Rule, entry: Index, factor: float) -> float:
    """The first lane's rate, with its per-feature part times `factor`."""
    rate = np.float64(rule.constant[0])
    if table.entries.shape[1] > 1:
        rate += factor * rule.adaptive[0] / np.sqrt(np.float64(table.entries[entry, 1] + PRIOR))
    return rate


@inline
def _shrunk(weight: float, pull: float) -> float:
    return np.sign(weight) * max(abs(weight) - pull, 0.0)
