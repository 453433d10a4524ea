"""How weights move: rates and regularisation, which every linear kind shares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import Index, inline
from eddyline.models.linear.active_set import Table
from eddyline.models.linear.losses import LOGISTIC

#: L1 is applied to every weight once in this many steps (Langford, Li and Zhang, 2009).
L1_PERIOD = 32
#: Added to each Σ gradient², so that one faint gradient doesn't earn a full step.
PRIOR = np.float32(0.01)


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


class Progress(NamedTuple):
    """What descent carries from step to step, beside the weights. Each is an array of one."""

    steps: NDArray[np.int64]
    #: How many classes have margins.
    heads: NDArray[np.int64]
    #: L2 shrinks every weight at once, through this factor. It leaves the biases alone.
    scale: NDArray[np.float64]


class GradientStep(NamedTuple):
    """What one row asks of one class's weights."""

    #: The loss's derivative in each lane's margin, and their mean square.
    gradients: NDArray[np.float32]
    mean_square: np.float32
    #: The share of its rate that this step has.
    stride: np.float32


@inline
def move(table: Table, rule: Rule, entry: Index, value: np.float32, push: GradientStep) -> None:
    lanes, caution = len(rule.constant), np.float32(0)
    if table.entries.shape[1] > lanes:
        table.entries[entry, lanes] += push.mean_square * value * value
        caution = np.float32(1) / np.sqrt(table.entries[entry, lanes] + PRIOR)
    for lane in range(lanes):
        rate = rule.constant[lane] + rule.adaptive[lane] * caution
        table.entries[entry, lane] -= rate * push.gradients[lane] * (push.stride * value)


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
    progress.scale[0] *= 1 - pace * rate * rule.l2
    if progress.scale[0] < 1e-6 or (rule.l1 > 0 and progress.steps[0] % L1_PERIOD == 0):
        due = progress.steps[0] % L1_PERIOD == 0
        _truncate(table, rule, progress.scale[0], due * L1_PERIOD * pace * rule.l1)
        progress.scale[0] = 1
    return pace


@inline
def _truncate(table: Table, rule: Rule, scale: float, pull: float) -> None:
    """Fold the scale into the first lane, and pull each weight towards 0 without crossing it."""
    for entry in range(len(table.keys) + table.cells):
        rate = rule.constant[0]
        if table.entries.shape[1] > 1:
            rate += rule.adaptive[0] / np.sqrt(table.entries[entry, 1] + PRIOR)
        weight = table.entries[entry, 0] * scale
        table.entries[entry, 0] = np.sign(weight) * max(abs(weight) - rate * pull, 0)
