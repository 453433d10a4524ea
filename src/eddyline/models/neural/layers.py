"""The parts of a network. In training, each returns its output and its own way back."""

from collections.abc import Callable

import numpy as np

from eddyline.base.summary import require_sound
from eddyline.features.rows import SparseRows
from eddyline.models.neural import sparse
from eddyline.models.neural.activations import ACTIVATIONS, Array
from eddyline.models.neural.optimizer import Gradient, Parameter
from eddyline.models.neural.settings import NetworkSettings

Inputs = Array | SparseRows

#: Takes the slope of the loss in a part's output, adds the gradients of the part's parameters to
#: the list, and returns the slope in the part's input.
Back = Callable[[Array, list[Gradient]], Array]

#: Added to a unit's variance, so that a constant one doesn't divide by 0.
_LEAST_VARIANCE = 1e-5
#: The running moments follow about the last 20 minibatches.
_LEAST_SHARE = 0.05


class Linear:
    """`inputs @ weights + biases`."""

    weights: Parameter
    biases: Parameter

    def __init__(self, weights: Array, settings: NetworkSettings) -> None:
        self.weights = Parameter.of(weights, settings)
        self.biases = Parameter.of(np.zeros(weights.shape[1]), settings)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.weights.values.shape

    def __call__(self, inputs: Inputs) -> Array:
        weights = self.weights.values
        if isinstance(inputs, SparseRows):
            sums = sparse.product(inputs, weights)
        else:  # columns that came after the last step have no weights yet
            sums = inputs[:, : len(weights)] @ weights
        sums += self.biases.values
        return sums

    def train(self, inputs: Inputs, first: bool) -> tuple[Array, Back]:
        def back(errors: Array, gradients: list[Gradient]) -> Array:
            if isinstance(inputs, SparseRows):
                touched = sparse.transposed_product(inputs, errors, self.shape[0])
                gradients.append(Gradient(self.weights, *touched, penalised=True))
            else:
                gradients.append(Gradient.whole(self.weights, inputs.T @ errors, penalised=True))
            gradients.append(Gradient.whole(self.biases, errors.sum(axis=0)))
            # The data has no use for a slope.
            return errors if first else errors @ self.weights.values.T

        return self(inputs), back

    def widen(self, weights: Array, settings: NetworkSettings) -> None:
        """Add output units."""
        added = Linear(weights, settings)
        self.weights = Parameter(*map(np.hstack, zip(self.weights, added.weights, strict=True)))
        self.biases = Parameter(*map(np.hstack, zip(self.biases, added.biases, strict=True)))

    def take_inputs(self, count: int, settings: NetworkSettings) -> None:
        """Have at least this many inputs. New ones start with no weight."""
        present, units = self.shape
        if count > present:
            added = Parameter.of(np.zeros((count - present, units)), settings)
            self.weights = Parameter(*map(np.vstack, zip(self.weights, added, strict=True)))

    def arrays(self) -> list[Array]:
        return [*self.weights, *self.biases]

    def _restore(self) -> None:
        self.weights.check(*self.shape)
        self.biases.check(1, self.shape[1])
        require_sound(self.shape[0])


class BatchNorm:
    """Standardises each unit: over the minibatch in training, and by running moments otherwise.

    Ioffe and Szegedy, "Batch normalization" (2015).
    """

    scales: Parameter
    shifts: Parameter
    mean: Array
    variance: Array
    _batches: int

    def __init__(self, units: int, settings: NetworkSettings) -> None:
        self.scales = Parameter.of(np.ones(units), settings)
        self.shifts = Parameter.of(np.zeros(units), settings)
        self.mean = np.zeros(units, np.float32)
        self.variance = np.ones(units, np.float32)
        self._batches = 0

    def __call__(self, sums: Array) -> Array:
        standard = (sums - self.mean) / np.sqrt(self.variance + _LEAST_VARIANCE)
        return standard * self.scales.values + self.shifts.values

    def train(self, sums: Array) -> tuple[Array, Back]:
        mean = sums.mean(axis=0)
        variance = sums.var(axis=0)
        self._batches += 1
        share = max(1 / self._batches, _LEAST_SHARE)
        self.mean += share * (mean - self.mean)
        self.variance += share * (variance - self.variance)
        spread = np.sqrt(variance + _LEAST_VARIANCE)
        standard = (sums - mean) / spread

        def back(errors: Array, gradients: list[Gradient]) -> Array:
            by_scale = (errors * standard).sum(axis=0)
            by_shift = errors.sum(axis=0)
            gradients += [
                Gradient.whole(self.scales, by_scale),
                Gradient.whole(self.shifts, by_shift),
            ]
            through_moments = (by_shift + standard * by_scale) / len(errors)
            return (errors - through_moments) * self.scales.values / spread

        return standard * self.scales.values + self.shifts.values, back

    def arrays(self) -> list[Array]:
        return [*self.scales, *self.shifts, self.mean, self.variance]

    def _restore(self) -> None:
        self.scales.check(1, len(self.mean))
        self.shifts.check(1, len(self.mean))


def activate(sums: Array, name: str) -> tuple[Array, Back]:
    activation = ACTIVATIONS[name]
    outputs = activation.apply(sums)
    return outputs, lambda errors, _: errors * activation.slope(outputs)


def drop_out(outputs: Array, share: float, rng: np.random.Generator) -> tuple[Array, Back]:
    """Silence a random share of the outputs, and scale up the rest to keep their mean."""
    factors = (rng.random(outputs.shape, np.float32) >= share) / np.float32(1 - share)
    return outputs * factors, lambda errors, _: errors * factors
