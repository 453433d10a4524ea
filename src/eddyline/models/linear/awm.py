"""The Active-Set Weight-Median Sketch (Tai, Sharan, Bailis and Valiant, 2018)."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError, require_choice
from eddyline.base.units import parse_bytes
from eddyline.features.rows import Rows
from eddyline.models.learner import Lesson, Schedule, Scores, Task
from eddyline.models.linear.active_set import new_table
from eddyline.models.linear.descent import Rule
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.linear.losses import LOSSES, SQUARED
from eddyline.models.linear.weights import Weights


class AWMSketch(LinearLearner):
    """A linear model in a fixed number of bytes, which holds its heaviest weights exactly.

    The rate is η₀ / (1 + η₀λt), for `learning_rate` η₀ and `l2` λ. With `adaptive`, each feature's
    rate is also divided by the root of its summed squared gradients (AdaGrad).

    >>> X = np.array([[1, 0, 1], [0, 1, 1]] * 50)
    >>> model = AWMSketch(budget="8KB").partial_fit(X, ["spam", "ham"] * 50)
    >>> model.predict([[1, 0, 0]]).tolist(), model.nbytes
    (['spam'], 8192)
    >>> sorted((feature.name, round(feature.weight)) for feature in model.top_features(2))
    [('0', 2), ('1', -2)]
    """

    kind = "awm"

    loss: str
    learning_rate: float
    l1: float
    l2: float
    adaptive: bool
    seed: int

    def __init__(
        self,
        budget: str | int = "256KB",
        *,
        learning_rate: float = 0.1,
        l1: float = 0.0,
        l2: float = 1e-6,
        loss: str | None = None,
        adaptive: bool = False,
        task: Task | None = None,
        seed: int = 0,
    ) -> None:
        self.loss = loss or ("squared" if task == "regress" else "logistic")
        require_choice("loss", self.loss, LOSSES)
        super().__init__("regress" if self.loss == "squared" else "classify")
        if task not in (None, self.task):
            raise InputError(f"The {self.loss} loss is for --task {self.task}, not {task}.")
        if not (0 < learning_rate <= 1e6 and l1 >= 0 and 0 <= l2 * learning_rate < 1):
            raise InputError(
                "Give learning_rate above 0, l1 and l2 of 0 or more, and l2 × learning_rate < 1."
            )
        self.learning_rate, self.l1, self.l2 = float(learning_rate), float(l1), float(l2)
        self.budget, self.adaptive, self.seed = parse_bytes(budget), bool(adaptive), seed
        self.weights = Weights(new_table(self.budget, 1, self.adaptive), self.task)

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes

    @property
    def blend(self) -> NDArray[np.float64]:
        return np.ones(1)

    def step(self, rows: Rows, lesson: Lesson, schedule: Schedule) -> Scores:
        parts = self.weights.descend(self._rule(), rows, lesson, schedule, self.outputs)
        margins = np.concatenate([trace.predicted[:, :, 0] for _, trace in parts], dtype=np.float64)
        if self.task == "regress":
            return margins
        odds = np.exp(margins - margins.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def renewed(self) -> Self:
        challenger = self.copy()
        challenger.weights.restart()
        return challenger

    def merge(self, other: Self) -> None:
        self._require_same(other, "budget", "loss", "learning_rate", "l1", "l2", "adaptive", "seed")
        self._share_classes(other)
        self.weights.merge(other.weights)

    def _rule(self) -> Rule:
        rate, none = (np.float32(self.learning_rate),), (np.float32(0),)
        # No step may overshoot a quantity, or move log odds by more than 16.
        longest = (1 if LOSSES[self.loss] == SQUARED else 16) / self.learning_rate
        rates = (none, rate) if self.adaptive else (rate, none)
        return Rule(LOSSES[self.loss], *rates, longest, self.l1, self.l2)
