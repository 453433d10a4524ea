"""The `auto` model: an AWM-Sketch that finds its own learning rates."""

from dataclasses import replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.summary import require_sound
from eddyline.features.rows import Rows
from eddyline.models.learner import Schedule, Scores, Supervision, Task
from eddyline.models.linear.active_set import new_table
from eddyline.models.linear.class_weights import ClassWeight
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.linear.losses import LOGISTIC, SQUARED
from eddyline.models.linear.mixing import Mixture, mix, score_teams
from eddyline.models.linear.rule import Rule
from eddyline.models.linear.standardiser import Standardiser
from eddyline.models.linear.weights import Weights

#: Each racer's constant and per-feature rate, for a row scaled to length 1. Constant rates keep
#: following a moving stream; per-feature rates settle, and suit rare features such as words.
RACERS = np.array(
    [(0, 0.05), (0, 0.15), (0, 0.5), (0, 1.5), (0, 5), (0.1, 0), (0.4, 0), (1.5, 0)], np.float32
)
#: The race lasts this many labels, and its second half decides it.
RACE = 16_384
SEATS = 2

_TEAMS = np.array(list(combinations(range(len(RACERS)), SEATS)))
#: A team with no constant rate can't follow a later change, so it must win the race by 2%.
_HANDICAPS = np.where(RACERS[_TEAMS, 0].any(axis=1), 1.0, 1.02)


class Committee(LinearLearner):
    """Races eight learning rates, then keeps the two whose blend lost least.

    The members share one active set, so each feature's key is stored and looked up once.
    Predictions blend all who are running, by their recent loss on matured labels.

    >>> X = np.array([[1, 0], [0, 1]] * 200)
    >>> Committee(task="regress").partial_fit(X, [900, 100] * 200).predict(X[:2]).round(-1)
    array([900., 100.])
    """

    kind = "auto"
    abilities = replace(LinearLearner.abilities, exports=True)

    mixture: Mixture
    #: Labels learned in this race, and what each team has lost in its second half.
    raced: int
    _team_losses: NDArray[np.float64]
    standardiser: Standardiser | None

    def __init__(
        self,
        budget: str | int = "256KB",
        *,
        class_weight: ClassWeight = None,
        task: Task = "classify",
        seed: int = 0,
    ) -> None:
        super().__init__(task, budget, class_weight, seed)
        self.weights = Weights(new_table(self.budget, SEATS, adaptive=True), task)
        self.standardiser = Standardiser() if task == "regress" else None
        self._start_race(np.zeros(SEATS))

    @property
    def state_width(self) -> int:
        return len(RACERS)

    @property
    def racing(self) -> bool:
        return self.raced < RACE

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes - self.bytes_beside["racers"]

    @property
    def bytes_beside(self) -> dict[str, int]:
        lane = self.weights.table.entries[:, 0].nbytes
        return {**super().bytes_beside, "racers": lane * (self.weights.table.lanes - SEATS)}

    @property
    def blend(self) -> NDArray[np.float64]:
        return self.mixture.shares * (self.standardiser.deviation if self.standardiser else 1)

    @property
    def offset(self) -> float:
        return self.standardiser.mean if self.standardiser else 0.0

    @property
    def rule(self) -> Rule:
        return self._rule

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        supervision = self._weighed(supervision, schedule)
        if not self.standardiser:
            return self._step(rows, supervision, schedule)
        supervision, scales = self.standardiser.follow(supervision, schedule)
        return scales[:, :1] + scales[:, 1:] * self._step(rows, supervision, schedule)

    def warm_clone(self) -> Self:
        challenger = self.copy()
        challenger.weights.restart()
        challenger._start_race(self.mixture.shares)
        return challenger

    def end_race(self) -> None:
        """Seat the best team so far. Both start from the present blend, so predictions stay."""
        if self.racing:
            self.weights.recombine(np.outer(self.mixture.shares, np.ones(len(RACERS))))
            judged = self._team_losses.any()
            merit = -self._team_losses if judged else self.mixture.shares[_TEAMS].sum(axis=1)
            self.raced = RACE
            self._seat(_TEAMS[merit.argmax()])

    def merge(self, other: Self) -> None:
        self._join(other)
        theirs = other.copy()
        if not np.array_equal(self.mixture.members, other.mixture.members):
            theirs.weights.recombine(np.outer(other.mixture.shares, np.ones_like(self.blend)))
        self.weights.merge(theirs.weights)
        if self.standardiser and other.standardiser:
            self.standardiser.merge(other.standardiser)

    def count_once(self, ancestor: Self) -> None:
        super().count_once(ancestor)
        if self.standardiser and ancestor.standardiser:
            self.standardiser.count -= ancestor.standardiser.count

    def describe(self, top: int = 10) -> dict[str, Any]:
        members = [
            {"rate": round(float(rates.max()), 3), "per_feature": bool(rates[1]), "share": share}
            for rates, share in zip(
                RACERS[self.mixture.members], self.mixture.shares.tolist(), strict=True
            )
        ]
        return {**super().describe(top), "racing": self.racing, "members": members}

    def _step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        if not self.racing or self.raced + len(schedule.learn) < RACE:
            return self._run(rows, supervision, schedule)
        race, rest = schedule.split(RACE - self.raced)
        scores = self._run(rows, supervision, race)
        self._seat(_TEAMS[(self._team_losses * _HANDICAPS).argmin()])
        return np.concatenate([scores, self._run(rows, supervision, rest)])

    def _run(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        scores = []
        for part, trace in self.weights.descend(
            self.rule, rows, supervision, schedule, self.outputs
        ):
            scores.append(mix(self.mixture, self.rule.loss, supervision, part, trace))
            if self.racing:
                warming = max(RACE // 2 - self.raced, 0)
                judged = trace.learned[warming:], supervision, part.learn[warming:]
                score_teams(_TEAMS, self.rule.loss, *judged, self._team_losses)
                self.raced += len(part.learn)
        return np.concatenate(scores)

    def _start_race(self, shares: NDArray[np.float64]) -> None:
        """Every racer starts from the same blend of the present lanes."""
        count = len(RACERS)
        self.weights.recombine(np.outer(shares, np.ones(count)))
        self.mixture = Mixture(np.arange(count), np.full(count, 1 / count), np.zeros(2))
        self.raced, self._team_losses = 0, np.zeros(len(_TEAMS))
        self._restore()

    def _seat(self, team: NDArray[np.int64]) -> None:
        self.weights.recombine(np.eye(len(RACERS))[:, team])
        self.mixture = Mixture(team.copy(), np.full(SEATS, 1 / SEATS), np.zeros(2))
        self._restore()

    def _restore(self) -> None:
        super()._restore()
        members, shares, history = self.mixture
        require_sound(members.shape == shares.shape == (len(RACERS) if self.racing else SEATS,))
        require_sound(history.shape == (2,) and members.min() >= 0)
        constant, adaptive = map(tuple, RACERS[members].T)
        loss = SQUARED if self.task == "regress" else LOGISTIC
        self._rule = Rule(loss, constant, adaptive, longest=1.0)
