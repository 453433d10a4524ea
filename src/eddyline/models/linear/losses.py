"""Losses, as the gradient that they give each margin.

A quantity has one margin. So have two classes: the second's, against a first that is always 0. The
softmax is then the logistic function, and a third class can join at any time.
"""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import inline
from eddyline.base.lanes import Lanes, exp, filled, greater, load, store, with_lane

#: `[class, lane]`, or that for each row.
Margins = NDArray[np.float32]
#: The lanes that hold the lasting member's margins, and the ones to predict by.
LASTING = 0
BLEND = -1

LOGISTIC, SQUARED, HINGE, POISSON = range(4)
LOSSES = {"logistic": LOGISTIC, "hinge": HINGE, "squared": SQUARED, "poisson": POISSON}
#: The losses that are for a quantity.
OF_QUANTITIES = ("squared", "poisson")

#: By loss: no step may overshoot a quantity, or move a class's margin by more than 16.
LONGEST_STEP = (16.0, 1.0, 16.0, 1.0)
#: The margin of a class that hasn't been learned yet.
ABSENT = np.float32(-1e30)
#: A residual counts as no more than this, so that its square fits in 32 bits.
_WIDEST = 1e12
#: With the Poisson loss, the largest log of a mean, and the most that one count pulls it up.
LARGEST_LOG = 70.0
STRONGEST_PULL = 16.0


@inline
def gradients_of(loss: int, margins: Lanes, target: float) -> Lanes:
    """The loss's derivative in each lane, where one margin speaks for the target."""
    if loss == LOGISTIC:
        return 1 / (1 + exp(0 - margins)) - target
    for lane in range(len(margins)):
        margins = with_lane(margins, lane, _gradient(loss, margins[lane], target))
    return margins


@inline
def to_gradients(loss: int, margins: Margins, heads: int, truth: int, like: Lanes) -> None:
    """Replace the margins of the first `heads` classes by the loss's derivative in each."""
    if heads == 2:
        store(margins, 1, gradients_of(loss, load(margins, 1, like), np.float64(truth)))
    elif loss == HINGE:
        _hinge(margins, heads, truth)
    else:
        _softmax(margins, heads, like)
        store(margins, truth, load(margins, truth, like) - 1)


@inline
def has_two_sides(loss: int, target: float) -> bool:
    """Whether one margin speaks for this target: a quantity, or one of the first two classes."""
    return (loss == SQUARED) | (loss == POISSON) | (target < 2)


@inline
def expectation(loss: int, margin: np.float32) -> tuple[np.float32, np.float32]:
    """The mean target that one margin stands for, and the loss's curvature there."""
    one = np.float32(1)
    if loss == SQUARED:
        return margin, one
    if loss == POISSON:
        mean = np.exp(min(margin, np.float32(LARGEST_LOG / 4)))  # its square must fit in 32 bits
        return mean, mean
    chance = chance_of(margin)
    return chance, chance * (one - chance)


@inline
def chance_of(margin: np.float32) -> np.float32:
    return np.float32(1) / (np.float32(1) + np.exp(-margin))


@inline
def side_of(margins: Margins) -> int:
    """Where the margin of a quantity, or of the second class, is among a trace's classes."""
    return min(margins.shape[1], 2) - 1


@inline
def contrast(margins: Margins, negatives: int) -> None:
    """Noise-contrastive gradients, for the true class and then `negatives` drawn evenly.

    A class's probability is modelled as exp(margin) / classes, so that a new model starts out
    normalised. Its logit against the noise is then the margin less log(negatives).
    """
    for place in range(negatives + 1):
        margins[place, 0] = 1 / (1 + negatives * np.exp(-margins[place, 0])) - (place == 0)


@inline
def _gradient(loss: int, margin: np.float32, target: float) -> float:
    if loss == SQUARED:
        return min(max(np.float64(margin) - target, -_WIDEST), _WIDEST)
    if loss == POISSON:  # over a large mean, the loss's curvature, so that steps stay short
        mean = np.exp(min(np.float64(margin), LARGEST_LOG))
        return max((mean - target) / max(mean, 1.0), -STRONGEST_PULL)
    side = 2 * target - 1
    return -side if side * margin < 1 else 0.0


@inline
def _softmax(margins: Margins, heads: int, like: Lanes) -> None:
    largest = filled(like, ABSENT)
    sums = filled(like, 0)
    for head in range(heads):
        largest = greater(largest, load(margins, head, like))
    for head in range(heads):
        odds = exp(load(margins, head, like) - largest)
        store(margins, head, odds)
        sums += odds
    for head in range(heads):
        store(margins, head, load(margins, head, like) / sums)


@inline
def _hinge(margins: Margins, heads: int, truth: int) -> None:
    """The true class must lead its nearest rival by 1 (Crammer and Singer, 2001). For one lane."""
    rival = int(truth == 0)
    for head in range(heads):
        if head != truth and margins[head, 0] > margins[rival, 0]:
            rival = head
    short = np.float32(margins[truth, 0] - margins[rival, 0] < 1)
    for head in range(heads):
        margins[head, 0] = 0
    margins[truth, 0] = -short
    margins[rival, 0] = short
