"""From margins to probabilities and quantities."""

import numpy as np

from eddyline.base.jit import inline, jit
from eddyline.models.learner import Scores
from eddyline.models.linear.losses import (
    ABSENT,
    LARGEST_LOG,
    POISSON,
    SQUARED,
    Margins,
    chance_of,
)

#: In 32 bits, the chance of the other of two classes would round to 0.
_LEAST_CHANCE = 1e-12


@jit(_nrt=False)
def to_scores(loss: int, margins: Margins, lane: int, scores: Scores) -> None:
    """Fill `scores` from one lane of a trace's margins."""
    lane %= margins.shape[2]
    for row in range(np.uint64(len(margins))):
        margin = margins[row, 0, np.uint64(lane)]
        if loss == SQUARED:
            scores[row, 0] = margin
        elif loss == POISSON:
            scores[row, 0] = np.exp(min(np.float64(margin), LARGEST_LOG))
        elif margins.shape[1] == 1:
            scores[row, 0], scores[row, 1] = _two_chances(margin)
        else:
            _chances(margins[row], lane, scores[row])


@inline
def _two_chances(margin: np.float32) -> tuple[float, float]:
    chance = chance_of(margin)
    other = np.float32(1) - chance
    return max(np.float64(other), _LEAST_CHANCE), max(np.float64(chance), _LEAST_CHANCE)


@inline
def _chances(margins: Margins, lane: int, out: Scores) -> None:
    """The softmax of the classes that have been learned."""
    heads = len(margins)
    while heads > 2 and margins[heads - 1, 0] == ABSENT:
        heads -= 1
        out[heads] = 0
    if heads == 2:
        out[0], out[1] = _two_chances(margins[1, lane])
        return
    largest = ABSENT
    total = np.float32(0)
    for head in range(heads):
        largest = max(largest, margins[head, lane])
    for head in range(heads):
        odds = np.exp(margins[head, lane] - largest)
        out[head] = odds
        total += odds
    for head in range(heads):
        out[head] = max(np.float64(np.float32(out[head]) / total), _LEAST_CHANCE)
