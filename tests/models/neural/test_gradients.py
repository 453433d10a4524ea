"""Backpropagation against finite differences, and the optimizers against their formulas."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

from eddyline.features.rows import ArrayRows
from eddyline.models.neural.activations import ACTIVATIONS
from eddyline.models.neural.mlp import MLP
from eddyline.models.neural.network import Network
from eddyline.models.neural.optimizer import Gradient, Parameter, descend
from eddyline.models.neural.targets import class_errors, softmax


def in_double_precision(network, rng):
    for part in [*network.layers, *network.norms]:
        for name, parameter in vars(part).items():
            if isinstance(parameter, Parameter):
                values = rng.normal(size=parameter.values.shape) / 2
                setattr(part, name, parameter._replace(values=values))
    return network


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("extras", [{}, {"batch_norm": True}, {"dropout": 0.3}], ids=str)
@pytest.mark.parametrize(("form", "task"), [("dense", "classify"), ("sparse", "regress")])
def test_gradients_match_finite_differences(activation, extras, form, task):
    rng = np.random.default_rng(0)
    rows = ArrayRows(scipy.sparse.random(6, 9, 0.5, random_state=0))  # 9 keys share 5 buckets
    inputs, width = (rows.sparse, 5) if form == "sparse" else (rows.dense, 9)
    settings = MLP((4, 3), activation, **extras).settings
    network = in_double_precision(Network(settings, width, 3, fan_in=width), rng)
    classes, quantities = rng.integers(3, size=6), rng.normal(size=(6, 3))

    def loss():
        outputs = network.forward(inputs).outputs
        if task == "regress":
            return ((outputs - quantities) ** 2).sum() / 2
        return -np.log(softmax(outputs)[np.arange(6), classes]).sum()

    forward = network.forward(inputs)
    outputs = forward.outputs
    errors = outputs - quantities if task == "regress" else class_errors(outputs, classes)
    gradients = [gradient for layer in forward.gradients(errors) for gradient in layer]
    assert len(gradients) == 6 + 2 * len(network.norms)
    for gradient in gradients:
        values = gradient.parameter.values
        ours, numerical = np.zeros_like(values), np.zeros_like(values)
        ours[gradient.rows] = gradient.values
        for index in np.ndindex(values.shape):
            for sign in (1, -1):
                values[index] += sign * 1e-6
                numerical[index] += sign * loss() / 2e-6
                values[index] -= sign * 1e-6
        np.testing.assert_allclose(ours, numerical, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_step_follows_the_textbook_and_leaves_other_rows_alone(optimizer):
    rng = np.random.default_rng(0)
    settings = MLP(optimizer=optimizer, learning_rate=0.1, anneal=False).settings
    settings = replace(settings, l1=0.02, l2=0.3)
    start = rng.normal(size=(3, 20)).astype(np.float32)
    parameter, weights, mean, square = Parameter.of(start, settings), start[[2, 0]], 0, 0
    for step in range(1, 6):
        slopes = rng.normal(size=(2, 20)).astype(np.float32)
        descend([Gradient(parameter, np.array([2, 0]), slopes, True)], settings, step, shrink=0.5)
        total = 0.5 * slopes + 0.02 * np.sign(weights) + 0.3 * weights
        if optimizer == "sgd":
            move = mean = 0.9 * mean + total
        else:
            mean, square = 0.9 * mean + 0.1 * total, 0.999 * square + 0.001 * total**2
            move = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
        weights = weights - 0.1 * move
    np.testing.assert_allclose(parameter.values[[2, 0]], weights, atol=1e-4)
    np.testing.assert_array_equal(parameter.values[1], start[1])
