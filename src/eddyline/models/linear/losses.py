"""Losses, as the gradient that they give each margin.

Margins are held as `[class, lane]`. A regression has one row. Two classes have two, the first
always 0, so that the softmax is the logistic function and a third class can join at any time.
"""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import inline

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
def to_gradients(
    loss: int, margins: NDArray[np.float32], heads: int, target: float, lanes: int
) -> None:
    """Replace the margins of the first `heads` classes by the loss's derivative in each."""
    for lane in range(lanes):
        if loss == SQUARED:
            margins[0, lane] = min(max(margins[0, lane] - target, -_WIDEST), _WIDEST)
        elif loss == POISSON:  # over a large mean, the loss's curvature, so that steps stay short
            mean = np.exp(min(np.float64(margins[0, lane]), LARGEST_LOG))
            margins[0, lane] = max((mean - target) / max(mean, 1.0), -STRONGEST_PULL)
        elif loss == HINGE:
            _hinge(margins, heads, int(target), lane)
        else:
            softmax(margins, heads, lane)
            margins[int(target), lane] -= 1


@inline
def is_of_quantity(loss: int) -> bool:
    return loss in (SQUARED, POISSON)


@inline
def has_two_sides(loss: int, target: float) -> bool:
    """Whether one margin speaks for this target: a quantity, or one of the first two classes."""
    return is_of_quantity(loss) or target < 2


@inline
def expectation(loss: int, margin: np.float32) -> tuple[np.float32, np.float32]:
    """The mean target that one margin stands for, and the loss's curvature there."""
    one = np.float32(1)
    if loss == SQUARED:
        return margin, one
    if loss == POISSON:
        mean = np.exp(min(margin, np.float32(LARGEST_LOG / 4)))  # its square must fit in 32 bits
        return mean, mean
    chance = one / (one + np.exp(-margin))
    return chance, chance * (one - chance)


@inline
def contrast(margins: NDArray[np.float32], negatives: int) -> None:
    """Noise-contrastive gradients, for the true class and then `negatives` drawn evenly.

    A class's probability is modelled as exp(margin) / classes, so that a new model starts out
    normalised. Its logit against the noise is then the margin less log(negatives).
    """
    for place in range(negatives + 1):
        margins[place, 0] = 1 / (1 + negatives * np.exp(-margins[place, 0])) - (place == 0)


@inline
def softmax(margins: NDArray[np.float32], heads: int, lane: int) -> None:
    if heads == 2:
        margins[1, lane] = np.float32(1) / (np.float32(1) + np.exp(-margins[1, lane]))
        margins[0, lane] = np.float32(1) - margins[1, lane]
        return
    largest = ABSENT
    total = np.float32(0)
    for head in range(heads):
        largest = max(largest, margins[head, lane])
    for head in range(heads):
        margins[head, lane] = np.exp(margins[head, lane] - largest)
        total += margins[head, lane]
    for head in range(heads):
        margins[head, lane] /= total


@inline
def _hinge(margins: NDArray[np.float32], heads: int, truth: int, lane: int) -> None:
    """The true class must lead its nearest rival by 1 (Crammer and Singer, 2001)."""
    rival = int(truth == 0)
    for head in range(heads):
        if head != truth and margins[head, lane] > margins[rival, lane]:
            rival = head
    short = np.float32(margins[truth, lane] - margins[rival, lane] < 1)
    for head in range(heads):
        margins[head, lane] = 0
    margins[truth, lane] = -short
    margins[rival, lane] = short
