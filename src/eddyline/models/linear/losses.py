"""Losses, as the gradient that they give each margin.

Margins are held as `[class, lane]`. A regression has one row. Two classes have two, the first
always 0, so that the softmax is the logistic function and a third class can join at any time.
"""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import inline

LOGISTIC, SQUARED = range(2)
LOSSES = {"logistic": LOGISTIC, "squared": SQUARED}

#: The margin of a class that hasn't been learned yet.
ABSENT = np.float32(-1e30)


@inline
def to_gradients(loss: int, margins: NDArray[np.float32], heads: int, target: float) -> None:
    """Replace the margins of the first `heads` classes by the loss's derivative in each."""
    for lane in range(margins.shape[1]):
        if loss == SQUARED:
            margins[0, lane] -= target
        else:
            softmax(margins, heads, lane)
            margins[int(target), lane] -= 1


@inline
def softmax(margins: NDArray[np.float32], heads: int, lane: int) -> None:
    if heads == 2:
        margins[1, lane] = np.float32(1) / (np.float32(1) + np.exp(-margins[1, lane]))
        margins[0, lane] = np.float32(1) - margins[1, lane]
        return
    largest, total = ABSENT, np.float32(0)
    for head in range(heads):
        largest = max(largest, margins[head, lane])
    for head in range(heads):
        margins[head, lane] = np.exp(margins[head, lane] - largest)
        total += margins[head, lane]
    for head in range(heads):
        margins[head, lane] /= total
