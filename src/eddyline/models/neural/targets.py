"""The two losses: cross-entropy over classes, and squared error of a standardised quantity."""

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.models.neural.activations import Array
from eddyline.models.neural.layers import Linear

#: Quantities are cut off this many standard deviations out, so that no row can wreck the scale.
_REACH = 50.0
#: Keeps every probability a normal float, since arithmetic on subnormal ones is slow.
_LEAST_LOGIT = -40


def softmax(logits: Array) -> Array:
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _LEAST_LOGIT))
    return odds / odds.sum(axis=1, keepdims=True)


def class_errors(logits: Array, classes: Integers) -> Array:
    """The slope of each row's cross-entropy in its logits."""
    errors = softmax(logits)
    errors[np.arange(len(errors)), classes] -= 1
    return errors


class TargetScale:
    """The running mean and spread of a quantity, so that the network learns numbers near 1.

    When they move, the output layer is rescaled so that its predictions don't (van Hasselt and
    others, "Learning values across many orders of magnitude", 2016).
    """

    count: int
    mean: float
    variance: float

    def __init__(self) -> None:
        self.count = 0
        self.mean = 0.0
        self.variance = 0.0

    @property
    def spread(self) -> float:
        return self.variance**0.5

    def standardise(self, targets: Floats, output: Linear) -> Floats:
        """Take a minibatch into the moments, and return it on the new scale."""
        centre = self.mean
        spread = self.spread
        if not self.count:
            low, centre, high = np.quantile(targets, [0.1, 0.5, 0.9])
            spread = high - low
        if spread:
            targets = targets.clip(centre - _REACH * spread, centre + _REACH * spread)
        self.absorb(len(targets), float(targets.mean()), float(targets.var()), output)
        return (targets - self.mean) / (self.spread or 1)

    def absorb(self, count: int, mean: float, variance: float, output: Linear) -> None:
        old_mean = self.mean
        old_spread = self.spread
        self.count += count
        share = count / self.count
        shift = mean - self.mean
        self.mean += share * shift
        self.variance += share * (variance - self.variance) + share * (1 - share) * shift**2
        if old_spread:
            output.weights.values[:] *= old_spread / self.spread
            biases = output.biases.values
            biases[:] = (old_spread * biases.astype(float) + old_mean - self.mean) / self.spread
