"""The network as a learner: rows in, minibatches through, predictions out."""

import functools
import zlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from eddyline.base.arrays import Integers
from eddyline.base.columns import Values
from eddyline.base.errors import InputError, require_choice
from eddyline.base.units import parse_bytes
from eddyline.features.rows import Rows
from eddyline.models.floor import Floor
from eddyline.models.learner import HEAVIEST, BlockLearner, Schedule, Scores, Supervision, Task
from eddyline.models.linear.class_weights import ClassWeight, ClassWeights
from eddyline.models.neural.activations import Array
from eddyline.models.neural.intake import NetworkInputs
from eddyline.models.neural.network import Network
from eddyline.models.neural.settings import RATES, NetworkSettings
from eddyline.models.neural.targets import TargetScale, class_errors, softmax

MAX_BATCH = 65_536
_SCORED_AT_ONCE = 4_096

_libraries = functools.cache(ThreadpoolController)


class MLP(BlockLearner):
    """A multilayer perceptron that takes a step for every `batch_size` rows.

    `describe()` reports on the health of its training.

    Parameters
    ----------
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
    class_weight
        "balanced", or a weight for each label.
    input
        "dense"; "sparse", where features are hashed to rows of weights and an example touches only
        its own; or "auto" to choose by the first rows.
    budget
        The most memory for the network, in bytes or as "8MB". Sparse input gets as many rows of
        weights as fit.
    task
        "classify" or "regress".
    seed
        Seeds the first weights and the dropout.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20_000, 2))
    >>> net = MLP(hidden=(32,)).partial_fit(X, X[:, 0] * X[:, 1] > 0)
    >>> net.predict([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    array([ True, False, False,  True])
    """

    kind = "mlp"

    settings: NetworkSettings
    _intake: NetworkInputs
    _class_weights: ClassWeights
    _target_scale: TargetScale
    _floor: Floor
    #: Made at the first step, when the shape of the input is known.
    _network: Network | None
    #: A checksum of the first step. Networks that agree on it grew from the same start.
    _ancestor: int

    def __init__(
        self,
        hidden: int | Sequence[int] = (128,),
        activation: str = "relu",
        *,
        optimizer: str = "adam",
        learning_rate: float | None = None,
        anneal: bool = True,
        batch_size: int = 64,
        l1: float = 0.0,
        l2: float = 0.0,
        dropout: float = 0.0,
        batch_norm: bool = False,
        clip: float | None = 5.0,
        class_weight: ClassWeight = None,
        input: str = "auto",
        budget: str | int | None = None,
        task: Task = "classify",
        seed: int = 0,
    ) -> None:
        least = 2 if batch_norm else 1
        if batch_size not in range(least, MAX_BATCH + 1):
            raise InputError(f"batch_size must be from {least} to {MAX_BATCH:,}, not {batch_size}.")
        require_choice("input", input, ("auto", "dense", "sparse"))
        require_choice("optimizer", optimizer, RATES)
        super().__init__(task, int(batch_size))
        self.settings = NetworkSettings(
            hidden=tuple(np.array(hidden).astype(np.int64, casting="same_kind").ravel().tolist()),
            activation=str(activation).replace("_", "-"),
            optimizer=optimizer,
            learning_rate=RATES[optimizer] if learning_rate is None else learning_rate,
            anneal=anneal,
            l1=l1,
            l2=l2,
            dropout=dropout,
            batch_norm=batch_norm,
            clip=clip,
            seed=int(seed),
        )
        self._intake = NetworkInputs(input, None if budget is None else parse_bytes(budget))
        self._class_weights = ClassWeights(class_weight)
        self._target_scale = TargetScale()
        self._floor = Floor()
        self._network = None
        self._ancestor = 0

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._network.arrays()) if self._network else 0

    def partial_fit(self, X: Any, y: Values, sample_weight: Values | None = None) -> Self:
        if self._intake.form == "auto":
            self._intake.form = "sparse" if hasattr(X, "tocsr") else "dense"
        return super().partial_fit(X, y, sample_weight)

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        # A minibatch is too small to share out. Overflow is reported as divergence.
        with _libraries().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            scores = super().step(rows, supervision, schedule)
        return (
            self._floor.apply(scores, supervision, schedule) if self.task == "regress" else scores
        )

    def keep(self, rows: Rows, supervision: Supervision, chosen: Integers) -> None:
        weights = np.minimum(supervision.weights[chosen], HEAVIEST)
        self._intake.keep(rows, chosen, supervision.targets[chosen], weights)

    def fit_block(self) -> None:
        inputs, targets, weights = self._intake.release()
        outputs = 1 if self.task == "regress" else max(int(targets.max()) + 1, 2)
        if self._network is None:
            self._network = self._intake.network(self.settings, outputs)
            self._ancestor = zlib.crc32(self._network(inputs).tobytes() + targets.tobytes())
        network = self._network
        if isinstance(inputs, np.ndarray):
            network.layers[0].take_inputs(inputs.shape[1], self.settings)
        if self.task == "regress":
            standard = self._target_scale.standardise(targets, network.layers[-1])
            forward = network.forward(inputs)
            errors = forward.outputs - standard[:, None].astype(np.float32)
        else:
            classes = targets.astype(np.int64)
            weights = weights * self._class_weights.of(classes, self.classes)
            network.widen(outputs)
            forward = network.forward(inputs)
            errors = class_errors(forward.outputs, classes)
        errors *= (weights / self.block).astype(np.float32)[:, None]
        network.backward(forward, errors)

    def score(self, rows: Rows, start: int, stop: int) -> Scores:
        scores = np.zeros((stop - start, self.outputs))
        if self._network is None:
            scores[:, :2] = 0.5 if self.task == "classify" else 0
            return scores
        for first in range(start, stop, _SCORED_AT_ONCE):
            chosen = np.arange(first, min(first + _SCORED_AT_ONCE, stop))
            outputs: Array = self._network(self._intake.inputs(rows, chosen)).astype(np.float64)
            scale = self._target_scale
            outputs = (
                softmax(outputs) if self.task == "classify" else scale.mean + scale.spread * outputs
            )
            scores[chosen - start, : outputs.shape[1]] = outputs
        return scores

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        # Part of one more step isn't worth a copy of the network, unless there has been none.
        reader = self if self._network else self.caught_up()
        with np.errstate(all="ignore"):
            scores = reader.score(rows, start, len(rows) if stop is None else stop)
        return np.maximum(scores, 0) if self._floor.holds else scores

    def merge(self, other: Self) -> None:
        """Average two networks that went on from one saved network, weighted by their steps."""
        self._require_same(other, "task", "settings")
        other = other.caught_up()
        if other._network is None:
            return
        if self._network is None or self._ancestor != other._ancestor:
            raise InputError(
                "Can't merge: the networks have no common ancestor, so their units don't "
                "correspond. Start both from one saved model, with --from."
            )
        ours = self.classes.labels
        theirs = other.classes.labels
        if any(None not in pair and pair[0] != pair[1] for pair in zip(ours, theirs, strict=False)):
            raise InputError("Can't merge: the networks met their classes in different orders.")
        self.classes.encode(theirs)
        other = other.copy()
        network = self._network
        assert other._network is not None
        if self.task == "regress":
            scales = [dict(vars(other._target_scale)), dict(vars(self._target_scale))]
            self._target_scale.absorb(**scales[0], output=network.layers[-1])
            other._target_scale.absorb(**scales[1], output=other._network.layers[-1])
        network.average(other._network)
        self._floor.merge(other._floor)

    def warm_clone(self) -> Self:
        twin = self.copy()
        twin._intake = self._intake.emptied()
        twin._network = None
        twin._target_scale = TargetScale()
        twin._kept = 0
        return twin

    def count_once(self, ancestor: Self) -> None:
        if self._network and ancestor._network:
            self._network.steps -= ancestor._network.steps
            self._target_scale.count -= ancestor._target_scale.count

    def describe(self, top: int = 10) -> dict[str, Any]:
        about = super().describe(top) | {"input": self._intake.form}
        about |= {"activation": self.settings.activation, "optimizer": self.settings.optimizer}
        if self._network is None:
            return about
        inputs = self._network.layers[0].shape[0]
        outputs = self._network.layers[-1].shape[1]
        about |= {"inputs": inputs, "steps": self._network.steps}
        return about | self._network.health.describe(outputs)
