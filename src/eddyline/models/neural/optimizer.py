"""SGD with momentum, and Adam (Kingma and Ba, "Adam: a method for stochastic optimization", 2015).

A step changes only the rows that have a gradient, their penalties and momentum included. So a
sparse input costs its own features, however many weights there are.
"""

from typing import NamedTuple, Self

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.jit import inline, jit
from eddyline.base.summary import require_sound
from eddyline.models.neural.activations import Array
from eddyline.models.neural.settings import NetworkSettings

#: Adam's β₁, which is also SGD's momentum; its β₂; and its ε.
_MOMENTUM = np.float32(0.9)
_MEMORY = np.float32(0.999)
_EPSILON = np.float32(1e-8)
#: Smaller numbers become 0, since arithmetic on subnormal floats is many times slower.
_TINY = np.float32(1e-18)


class Parameter(NamedTuple):
    """A matrix to learn, with running means of its gradient and, for Adam, of the square."""

    values: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, values: Array, settings: NetworkSettings) -> Self:
        values = np.array(values, np.float32, ndmin=2)
        squares = np.zeros_like(values if settings.optimizer == "adam" else values[:0])
        return cls(values, np.zeros_like(values), squares)

    def check(self, rows: int, columns: int) -> None:
        require_sound(self.values.shape == self.means.shape == (rows, columns))
        require_sound(self.squares.shape in ((0, columns), (rows, columns)))


class Gradient(NamedTuple):
    """The slope of the loss in some rows of a parameter."""

    parameter: Parameter
    rows: Integers
    values: Array
    #: Whether L1 and L2 apply, as they do to weights but not to biases.
    penalised: bool

    @classmethod
    def whole(cls, parameter: Parameter, values: Array, penalised: bool = False) -> Self:
        values = values.reshape(parameter.values.shape)
        return cls(parameter, np.arange(len(values)), values, penalised)

    def squared_norm(self) -> float:
        return float(np.vdot(self.values, self.values))


class _Step(NamedTuple):
    rate: np.float32
    shrink: np.float32
    l1: np.float32
    l2: np.float32


def descend(gradients: list[Gradient], settings: NetworkSettings, step: int, shrink: float) -> None:
    """Take step number `step`, counted from 1, against `shrink` times the gradients."""
    rate = settings.rate_at(step)
    if settings.optimizer == "adam":  # both running means start at 0, which biases them
        rate *= (1 - float(_MEMORY) ** step) ** 0.5 / (1 - float(_MOMENTUM) ** step)
    plain = _Step(np.float32(rate), np.float32(shrink), np.float32(0), np.float32(0))
    with_penalties = plain._replace(l1=np.float32(settings.l1), l2=np.float32(settings.l2))
    for parameter, rows, values, penalised in gradients:
        _descend(*parameter, rows, values, with_penalties if penalised else plain)


@jit(fastmath={"contract", "nsz"}, _nrt=False)
def _descend(
    values: Array, means: Array, squares: Array, rows: Integers, slopes: Array, step: _Step
) -> None:
    rate, shrink, l1, l2 = step
    one = np.float32(1)
    for place, row in enumerate(rows):
        weights = values[row]
        mean = means[row]
        slope = slopes[place]
        if not len(squares):
            for unit in range(len(weights)):
                total = shrink * slope[unit] + _penalty(weights[unit], l1, l2)
                mean[unit] = _flushed(_MOMENTUM * mean[unit] + total)
                weights[unit] = _flushed(weights[unit] - rate * mean[unit])
            continue
        square = squares[row]
        for unit in range(len(weights)):
            total = _flushed(shrink * slope[unit] + _penalty(weights[unit], l1, l2))
            first = _flushed(_MOMENTUM * mean[unit] + (one - _MOMENTUM) * total)
            second = max(_MEMORY * square[unit] + (one - _MEMORY) * total * total, _TINY)
            weights[unit] = _flushed(weights[unit] - rate * first / (np.sqrt(second) + _EPSILON))
            mean[unit] = first
            square[unit] = second


@inline
def _penalty(weight: np.float32, l1: np.float32, l2: np.float32) -> np.float32:
    return l2 * weight + (l1 if weight > 0 else -l1 if weight < 0 else np.float32(0))


@inline
def _flushed(number: np.float32) -> np.float32:
    return np.float32(0) if abs(number) < _TINY else number
