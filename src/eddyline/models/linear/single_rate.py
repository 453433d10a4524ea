"""The linear kinds that learn at one given rate. They differ only in where weights are kept."""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError, require_choice
from eddyline.base.summary import require_sound
from eddyline.features.rows import Rows
from eddyline.models.learner import Schedule, Scores, Supervision, Task
from eddyline.models.linear.active_set import Table
from eddyline.models.linear.class_weights import ClassWeight
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.linear.losses import LONGEST_STEP, LOSSES
from eddyline.models.linear.policies import Policy
from eddyline.models.linear.rule import Rule
from eddyline.models.linear.weights import Weights

Store = tuple[Table, Policy | None]


class SingleRate(LinearLearner):
    """The rate is η₀ / (1 + η₀λt), for `learning_rate` η₀ and `l2` λ.

    With `adaptive`, each feature's rate is also divided by the root of its summed squared gradients
    (AdaGrad). With `negatives`, a row updates its own class and that many sampled ones, by
    noise-contrastive estimation (Gutmann and Hyvärinen, 2010), instead of every class.
    """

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
        suited: Task = "regress" if self.loss == "squared" else "classify"
        if task not in (None, suited):
            raise InputError(f"The {self.loss} loss is for --task {suited}, not {task}.")
        if not (0 < learning_rate <= 1e6 and l1 >= 0 and 0 <= l2 * learning_rate < 1):
            raise InputError(
                "Give learning_rate above 0, l1 and l2 of 0 or more, and l2 × learning_rate < 1."
            )
        if negatives not in range(1001 if self.loss == "logistic" else 1):
            raise InputError("negatives is a count up to 1,000, and is for the logistic loss.")
        super().__init__(suited, budget, class_weight, seed)
        self.learning_rate, self.l1, self.l2 = float(learning_rate), float(l1), float(l2)
        self.adaptive, self.negatives = bool(adaptive), int(negatives)
        table, policy = self._new_store()
        self.weights = Weights(table, self.task, policy)

    @abstractmethod
    def _new_store(self) -> Store: ...

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes

    @property
    def blend(self) -> NDArray[np.float64]:
        return np.ones(1)

    @property
    def rule(self) -> Rule:
        loss, rate, none = LOSSES[self.loss], (np.float32(self.learning_rate),), (np.float32(0),)
        rates = (none, rate) if self.adaptive else (rate, none)
        longest = LONGEST_STEP[loss] / self.learning_rate
        return Rule(loss, *rates, longest, self.l1, self.l2, self.negatives, self.seed % 2**63)

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        supervision = self._weighed(supervision, schedule)
        parts = self.weights.descend(self.rule, rows, supervision, schedule, self.outputs)
        margins = np.concatenate([trace.predicted[:, :, 0] for _, trace in parts], dtype=np.float64)
        if self.task == "regress":
            return margins
        odds = np.exp(margins - margins.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def warm_clone(self) -> Self:
        challenger = self.copy()
        challenger.weights.restart()
        return challenger

    def merge(self, other: Self) -> None:
        self._join(other, "loss", "learning_rate", "l1", "l2", "adaptive", "negatives")
        self._average(other.weights)

    def _average(self, theirs: Weights) -> None:
        self.weights.merge(theirs)

    def _restore(self) -> None:
        super()._restore()
        require_sound((self.loss == "squared") == (self.task == "regress") and self.loss in LOSSES)
