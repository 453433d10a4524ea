"""A stack of layers, trained by backpropagation (Rumelhart, Hinton and Williams, 1986)."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.models.neural.activations import ACTIVATIONS, Array
from eddyline.models.neural.health import TrainingHealth
from eddyline.models.neural.layers import Back, BatchNorm, Inputs, Linear, activate, drop_out
from eddyline.models.neural.optimizer import Gradient, descend
from eddyline.models.neural.settings import NetworkSettings

#: The output layer starts this much smaller, so that the first predictions are near neutral.
_OUTPUT_DAMPING = 0.1


class Pass(NamedTuple):
    """A minibatch's way forward in training."""

    outputs: Array
    #: What each hidden layer's units gave, before dropout.
    activations: list[Array]
    #: For each layer, the way back through each of its parts.
    backs: list[list[Back]]

    def gradients(self, errors: Array) -> list[list[Gradient]]:
        """The gradients of each layer, given the slope of the loss in the outputs."""
        gradients: list[list[Gradient]] = [[] for _ in self.backs]
        for layer in reversed(range(len(self.backs))):
            for back in reversed(self.backs[layer]):
                errors = back(errors, gradients[layer])
        return gradients


class Network:
    settings: NetworkSettings
    #: The hidden layers, and then the output layer.
    layers: list[Linear]
    norms: list[BatchNorm]
    health: TrainingHealth
    steps: int

    def __init__(self, settings: NetworkSettings, inputs: int, outputs: int, fan_in: float) -> None:
        """`fan_in` is how many inputs, of size 1, a typical row amounts to."""
        self.settings = settings
        self.steps = 0
        rng = self._rng()
        gain = ACTIVATIONS[settings.activation].gain
        sizes = [inputs, *settings.hidden, outputs]
        self.layers = []
        for shape in pairwise(sizes):
            spread = math.sqrt(gain / (shape[0] if self.layers else fan_in))
            self.layers.append(Linear(spread * rng.standard_normal(shape, np.float32), settings))
        self.layers[-1].weights.values[:] *= _OUTPUT_DAMPING
        self.norms = [BatchNorm(n, settings) for n in settings.hidden if settings.batch_norm]
        self.health = TrainingHealth(settings)

    def __call__(self, inputs: Inputs) -> Array:
        activation = ACTIVATIONS[self.settings.activation]
        for index, layer in enumerate(self.layers[:-1]):
            sums = layer(inputs)
            inputs = activation.apply(self.norms[index](sums) if self.norms else sums)
        outputs = self.layers[-1](inputs)
        if not np.isfinite(outputs).all():
            raise self._diverged()
        return outputs

    def forward(self, inputs: Inputs) -> Pass:
        settings = self.settings
        activations = []
        backs = []
        for index, layer in enumerate(self.layers):
            signal, back = layer.train(inputs, first=index == 0)
            backs.append([back])
            if layer is self.layers[-1]:
                break
            if self.norms:
                signal, back = self.norms[index].train(signal)
                backs[-1].append(back)
            inputs, back = activate(signal, settings.activation)
            activations.append(inputs)
            backs[-1].append(back)
            if settings.dropout:
                inputs, back = drop_out(inputs, settings.dropout, self._rng(index))
                backs[-1].append(back)
        return Pass(signal, activations, backs)

    def backward(self, forward: Pass, errors: Array) -> None:
        """Take one step against `errors`, the slope of the loss in the outputs of `forward`."""
        gradients = forward.gradients(errors)
        norms = [math.sqrt(sum(map(Gradient.squared_norm, layer))) for layer in gradients]
        norm = math.hypot(*norms)
        if not math.isfinite(norm):
            raise self._diverged()
        clip = self.settings.clip or math.inf
        self.steps += 1
        self.health.observe(norms, forward.activations, clipped=norm > clip)
        flat = [gradient for layer in gradients for gradient in layer]
        descend(flat, self.settings, self.steps, clip / norm if norm > clip else 1.0)

    def widen(self, outputs: int) -> None:
        """Make room for classes met late."""
        inputs, present = self.layers[-1].shape
        if outputs > present:
            self.layers[-1].widen(np.zeros((inputs, outputs - present)), self.settings)

    def average(self, other: "Network") -> None:
        """Move towards a network of the same ancestry, by its share of the steps."""
        self.widen(other.layers[-1].shape[1])
        other.widen(self.layers[-1].shape[1])
        self.layers[0].take_inputs(other.layers[0].shape[0], self.settings)
        other.layers[0].take_inputs(self.layers[0].shape[0], self.settings)
        self.steps += other.steps
        for ours, theirs in zip(self.arrays(), other.arrays(), strict=True):
            ours += other.steps / self.steps * (theirs - ours)

    def arrays(self) -> list[Array]:
        parts: list[Linear | BatchNorm] = [*self.layers, *self.norms]
        return [array for part in parts for array in part.arrays()]

    def _rng(self, layer: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed % 2**64, self.steps, layer])

    def _diverged(self) -> InputError:
        return InputError(
            f"The network diverged: its numbers overflowed at step {self.steps:,}, with learning "
            f"rate {self.settings.learning_rate:g}. Lower it, as in --set learning_rate=0.001."
        )

    def _restore(self) -> None:
        require_sound(all(a.shape[1] == b.shape[0] for a, b in pairwise(self.layers)))
