"""The parameters that a family's classifier and regressor share, as their docstrings give them."""

import inspect
from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_DESCENT = """
epochs
    How many shuffled passes `fit` makes. By default a small set gets more.
seed
    Seeds the shuffling, and whatever else is random.
"""

LINEAR = f"""
kind
    "auto", or another linear model that `--model` names, such as "awm".
budget
    The most memory for the model, in bytes or as "64KB".
learning_rate
    The size of the first steps. None leaves the kind's default, as it does for the next three.
l1
    The penalty on the size of each weight.
l2
    The penalty on half of its square.
adaptive
    Give each feature a rate of its own, as AdaGrad does.{_DESCENT}"""

TABLE = """
alpha
    The penalty of ridge, the lasso and the elastic net, or the smoothing of multinomial-nb. None
    leaves the method's default, as it does for the rest.
l1_ratio
    The elastic net's share of L1 penalty.
C
    The inverse of the penalty of svm and svr.
shrinkage
    How far qda moves each class's covariance towards the pooled one, from 0 to 1.
intercept
    False fits ols through the origin.
"""

NEIGHBORS = """
k
    How many neighbours vote.
metric
    "euclidean", "manhattan" or "cosine".
weights
    "uniform", or "distance" to weight each vote by the inverse of its distance.
smooth
    Whether a class that gets no vote keeps a small probability.
features
    Keep only the columns that rank best: a count of them or, below 1, a share.
rank_by
    Rank them by "correlation" with the label, or by ridge "coefficient".
recall
    Search approximately, for at least this share of the true neighbours.
pca
    Project the points to this many columns for an approximate search.
keep
    Once the budget is full, keep a sliding "window" or a uniform "reservoir".
device
    "cpu", or "cuda" for exact searches on a GPU.
budget
    The most memory for stored rows, in bytes or as "64MB".
seed
    Seeds the reservoir.
"""

NETWORK = f"""
hidden
    The number of units in each hidden layer.
activation
    "relu", "leaky-relu", "tanh" or "sigmoid".
optimizer
    "adam", or "sgd" with momentum.
learning_rate
    The size of the first steps: by default 0.005 for Adam and 0.05 for SGD.
anneal
    Let the rate fall to a tenth over the first 4,500 steps.
batch_size
    The rows in each step.
l1
    The penalty on the size of each weight.
l2
    The penalty on half of its square.
dropout
    The share of hidden units that are silenced at random in each step.
batch_norm
    Standardise each hidden unit over the minibatch.
clip
    The largest norm of a step's whole gradient, or None for any.
budget
    The most memory for the network, in bytes or as "8MB".{_DESCENT}"""


def described(parameters: str) -> Callable[[Class], Class]:
    """Put a family's parameters in a class's docstring, after any of its own."""

    def describe(cls: Class) -> Class:
        text, heading, examples = inspect.cleandoc(cls.__doc__ or "").partition("\n\nExamples")
        if "Parameters" not in text:
            text += "\n\nParameters\n----------"
        cls.__doc__ = f"{text}{parameters.rstrip()}{heading}{examples}"
        return cls

    return describe
