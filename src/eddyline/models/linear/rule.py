"""How weights move: rates and regularisation, which every linear kind shares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import Index, inline
from eddyline.models.linear.active_set import Table
from eddyline.models.linear.losses import LOGISTIC

#: L1 works as in dual averaging (Xiao, 2010): a weight is what its entry holds beyond a dead zone
#: that widens at each step, so noise, which grows more slowly, stays at exactly 0. After this many
#: steps, so that new features can still get out, the entries are pulled in instead (Langford, Li
#: and Zhang, 2009), once in each period.
L1_HORIZON = 8192
L1_PERIOD = 32
#: Added to each Σ gradient², so that one faint gradient doesn't earn a full step.
PRIOR = np.float32(0.01)
#: L2's factor is folded into the weights before they outgrow 32 bits.
_SMALLEST_SCALE = 1e-6


class Rule(NamedTuple):
    """A lane's rate is `constant + adaptive / √(the feature's Σ gradient²)`."""

    loss: int
    constant: tuple[np.float32, ...]
    adaptive: tuple[np.float32, ...]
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
    followed: tuple[np.float32, ...] = (np.float32(0),)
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


class GradientStep(NamedTuple):
    """What one row asks of one class's weights."""

    #: The loss's derivative in each lane's margin, and their mean square.
    gradients: NDArray[np.float32]
    mean_square: np.float32
    #: The share of its rate that this step has.
    stride: np.float32


@inline
def move(table: Table, rule: Rule, entry: Index, value: np.float32, push: GradientStep) -> None:
    lanes = len(rule.constant)
    caution = np.float32(0)
    evidence = push.mean_square * value * value
    if table.entries.shape[1] > lanes:
        table.entries[entry, lanes] += evidence
        caution = np.float32(1) / np.sqrt(table.entries[entry, lanes] + PRIOR)
    fall = followed = np.float32(0)
    for lane in range(lanes):
        rate = rule.constant[lane] + rule.adaptive[lane] * caution
        step = rate * push.gradients[lane] * (push.stride * value)
        weight = table.entries[entry, lane] - step
        table.entries[entry, lane] = weight
        if lanes > 2:
            fall += rule.followed[lane] * step
            followed += rule.followed[lane] * weight
    if lanes > 2 and rule.pull > 0 and evidence > 0:
        share = min(np.float32(rule.pull) * evidence / table.entries[entry, lanes], np.float32(1))
        # A long average takes the middle of each step. Its end would favour the steep direction.
        followed += fall * (np.float32(1) - share) * np.float32(0.5)
        table.entries[entry, 0] += share * (followed - table.entries[entry, 0])


@inline
def move_bias(table: Table, rule: Rule, entry: Index, push: GradientStep) -> None:
    """Where Σ gradient² is kept, the log odds' bias also gets a Newton step, as a mean would.

    Otherwise every common feature takes a share of a rare class's base rate, and looks important.
    """
    move(table, rule, entry, np.float32(1), push)
    lanes = len(rule.constant)
    if table.entries.shape[1] > lanes and rule.loss == LOGISTIC:
        newton = push.stride / (table.entries[entry, lanes] + push.stride)
        for lane in range(lanes):
            table.entries[entry, lane] -= newton * push.gradients[lane]


@inline
def first_move(rule: Rule, value: np.float32, push: GradientStep) -> np.float32:
    """The size that `move` would give a new weight in the first lane."""
    rate = rule.constant[0] + rule.adaptive[0] / np.sqrt(push.mean_square * value * value + PRIOR)
    return abs(rate * push.gradients[0] * (push.stride * value))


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
