"""Activation functions, each with its slope in terms of its own output."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

_LEAK = 0.01


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    #: The variance of the first weights, times their number of inputs, that keeps a signal's size.
    gain: float


def _leaky_slope(outputs: Array) -> Array:
    return np.maximum(outputs > 0, _LEAK, dtype=outputs.dtype)


ACTIVATIONS = {
    "relu": Activation(lambda x: np.maximum(x, 0), np.sign, gain=2),
    "leaky-relu": Activation(lambda x: np.maximum(x, _LEAK * x), _leaky_slope, gain=2),
    "tanh": Activation(np.tanh, lambda y: 1 - y * y, gain=1),
    "sigmoid": Activation(lambda x: 0.5 + 0.5 * np.tanh(x / 2), lambda y: y * (1 - y), gain=1),
}
