"""Summing losses row by row, for kernels, without a logarithm for each row.

A log loss is kept as a pair: a sum, and the product of the chances that aren't in that sum yet.
"""

import math

import numpy as np

from eddyline.base.jit import Index, inline
from eddyline.models.learner import Scores

LossSum = tuple[float, float]

#: A product goes into the sum once it is this small, long before it could underflow.
_LEAST_PRODUCT = 1e-250


def total_of(loss: float, product: float) -> float:
    return loss - math.log(product)


@inline
def with_chance(summed: LossSum, chance: float) -> LossSum:
    """Add the log loss of a label that was given this chance."""
    loss, product = summed
    product *= chance
    if product < _LEAST_PRODUCT:
        return loss - np.log(product), 1.0
    return loss, product


@inline
def with_error(summed: LossSum, error: float) -> LossSum:
    """Add the loss of a quantity that was missed by so much."""
    return summed[0] + error**2, summed[1]


@inline
def likeliest_of(scores: Scores, row: Index) -> Index:
    """Among two classes or more, the first with the highest probability."""
    likeliest: Index = np.uint64(scores[row, 1] > scores[row, 0])
    for head in range(np.uint64(2), np.uint64(scores.shape[1])):
        likeliest = head if scores[row, head] > scores[row, likeliest] else likeliest
    return likeliest
