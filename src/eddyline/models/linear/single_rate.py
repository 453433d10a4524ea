"""The linear kinds that learn at one given rate. They differ only in where weights are kept."""

from abc import abstractmethod
from typing import Self

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError, require_choice
from eddyline.base.summary import require_sound
from eddyline.features.rows import Rows
from eddyline.models.learner import Schedule, Supervision, Task, Work
from eddyline.models.linear.active_set import Table
from eddyline.models.linear.class_weights import ClassWeight
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.linear.losses import BLEND, LONGEST_STEP, LOSSES, OF_QUANTITIES
from eddyline.models.linear.policies import Policy
from eddyline.models.linear.rule import Rule
from eddyline.models.linear.weights import Weights

Store = tuple[Table, Policy | None]


class SingleRate(LinearLearner):
    """The rate is η₀ / (1 + η₀λt), for `learning_rate` η₀ and `l2` λ.

    With `adaptive`, each feature's rate is also divided by the root of its summed squared gradients
    (AdaGrad). With `negatives`, a row updates its own class and that many sampled ones, by
    noise-contrastive estimation (Gutmann and Hyvärinen, 2010), instead of every class.

    Parameters
    ----------
    budget
        The most memory to use, in bytes or such as "64KB".
    learning_rate
        The first rate.
    l1, l2
        Penalties on the weights' absolute values, which makes most of them 0, and on their squares.
    loss
        "logistic" or "hinge" for classes; "squared" or "poisson" for a quantity.
    adaptive
        Whether each feature has a rate of its own.
    negatives
        How many other classes a row updates. With 0, all of them.
    class_weight
        "balanced", or a weight for each label.
    task
        "classify" or "regress". By default, the one that the loss is for.
    seed
        Seeds the sampling.
    """

    #: Labels are learned in their own unit.
    standardiser = None

    loss: str
    learning_rate: float
    l1: float
    l2: float
    adaptive: bool
    negatives: int

    def __init__(
        self,
        budget: str | int = "256KB",
        *,
        learning_rate: float = 0.1,
        l1: float = 0.0,
        l2: float = 1e-6,
        loss: str | None = None,
        adaptive: bool = False,
        negatives: int = 0,
        class_weight: ClassWeight = None,
        task: Task | None = None,
        seed: int = 0,
    ) -> None:
        self.loss = loss or ("squared" if task == "regress" else "logistic")
        require_choice("loss", self.loss, LOSSES)
        suited = self._task_of(self.loss, task)
        if not (0 < learning_rate <= 1e6 and l1 >= 0 and 0 <= l2 * learning_rate < 1):
            raise InputError(
                "Give learning_rate above 0, l1 and l2 of 0 or more, and l2 × learning_rate < 1."
            )
        if negatives not in range(1001 if self.loss == "logistic" else 1):
            raise InputError("negatives is a count up to 1,000, and is for the logistic loss.")
        super().__init__(suited, budget, class_weight, seed)
        self.learning_rate = float(learning_rate)
        self.l1 = float(l1)
        self.l2 = float(l2)
        self.adaptive = bool(adaptive)
        self.negatives = int(negatives)
        table, policy = self._new_store()
        self.weights = Weights(table, self.task, policy)

    @abstractmethod
    def _new_store(self) -> Store: ...

    @property
    def blend(self) -> Floats:
        return np.ones(1)

    @property
    def rule(self) -> Rule:
        loss = LOSSES[self.loss]
        return Rule(
            loss=loss,
            constant=np.array([0 if self.adaptive else self.learning_rate], np.float32),
            adaptive=np.array([self.learning_rate if self.adaptive else 0], np.float32),
            longest=LONGEST_STEP[loss] / self.learning_rate,
            l1=self.l1,
            l2=self.l2,
            negatives=self.negatives,
            seed=self.seed % 2**63,
        )

    def plan_step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Work:
        descend, trace = self.weights.plan_descent(
            self.rule, None, rows, supervision, schedule, self.outputs
        )
        scoring, scores = self._scoring(trace.predicted, BLEND)
        calls = [descend, *scoring, *self._flooring(scores, supervision, schedule)]
        if self.errors and len(schedule.learn):
            scoring, expected = self._scoring(trace.learned, BLEND)
            calls += [*scoring, self.errors.plan(expected, supervision.targets, schedule.learn)]
        return Work(calls, scores)

    def merge(self, other: Self) -> None:
        self._join(other, "loss", "learning_rate", "l1", "l2", "adaptive", "negatives")
        self._average(other.weights)

    def _average(self, theirs: Weights) -> None:
        self.weights.merge(theirs)

    def _restore(self) -> None:
        super()._restore()
        require_sound(self.loss in LOSSES)
        require_sound((self.loss in OF_QUANTITIES) == (self.task == "regress"))
