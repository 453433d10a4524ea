"""What all foreign learners share: features, history, the buffer, and when to fit."""

from abc import abstractmethod
from typing import Any, Literal, Self

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.base.options.group import Names, split_names
from eddyline.base.summary import require_sound
from eddyline.base.units import format_bytes, parse_bytes
from eddyline.features.encoder import Encoder
from eddyline.features.rows import Rows
from eddyline.models.abilities import Abilities
from eddyline.models.base_rate import BaseRate
from eddyline.models.floor import Floor
from eddyline.models.foreign.buffer import MOST_ROWS, ExampleBuffer, Examples, Matrix
from eddyline.models.history.families import families_of, outcome_name, require_history
from eddyline.models.history.features import HistoryFeatures
from eddyline.models.history.freshness import Freshness
from eddyline.models.intervals import RecentErrors
from eddyline.models.learner import (
    HEAVIEST,
    NO_SUPERVISION,
    Learner,
    Schedule,
    Scores,
    Supervision,
    Task,
)
from eddyline.models.linear.losses import SQUARED
from eddyline.models.linear.standardiser import Standardiser
from eddyline.models.linear.tally import LossTally

#: The lasting member reads a row's own features. The live one reads its history too.
Member = Literal["lasting", "live"]

_LEAST_BUDGET = 64 << 10
#: History takes this share of the budget, up to so many bytes.
_HISTORY_SHARE = 1 / 8
_HISTORY_BYTES = 1 << 20
#: An estimator that learns all at once is fitted again each time its labels have grown by this
#: share, and after no fewer labels than this.
_GROWTH = 1 / 2
_FIRST_FIT = 32
#: One that learns as it goes gets blocks of this share of its labels, within these bounds.
_BLOCK_SHARE = 1 / 32
_SHORTEST_BLOCK = 8
_LONGEST_BLOCK = 64
#: Up to this many labels, those since the last fit matter enough for `scores` to fit them too.
_SMALL = 20_000
#: An estimator that is sure of itself, as one tree is, would otherwise lose without bound.
_LEAST_CHANCE = 1e-4


class ForeignLearner(Learner):
    """A kind says how to `_fit` a member and `_ask` it."""

    abilities = Abilities(
        shares_work=False, exact_in_one_pass=True, reads_history=True, gives_intervals=True
    )

    budget: int
    seed: int
    #: The most labels between two fits of an estimator that learns all at once.
    refit_every: int
    keys: Names
    history: HistoryFeatures | None
    #: History is of the labels in standard deviations, so that it is on the features' scale.
    standardiser: Standardiser
    freshness: Freshness
    #: The names of a row's own features.
    names: list[str]
    buffer: ExampleBuffer
    #: The labels learned, and how many of them had been when the members were last fitted.
    labels: int
    fitted_at: int
    #: It answers until there is a fit.
    base_rate: BaseRate
    tally: LossTally
    floor: Floor
    errors: RecentErrors

    def __init__(
        self, task: Task, budget: str | int, history: str | Names, refit_every: int, seed: int
    ) -> None:
        super().__init__(task)
        self.budget = parse_bytes(budget)
        if self.budget < _LEAST_BUDGET:
            raise InputError(
                f"Give this model a --budget of {format_bytes(_LEAST_BUDGET)} or more."
            )
        if refit_every < 1:
            raise InputError(f"refit_every is a number of labels, 1 or more, not {refit_every}.")
        self.seed = seed
        self.refit_every = int(refit_every)
        self.keys = split_names(history)
        require_history(self.keys)
        self.history = None
        self.standardiser = Standardiser()
        self.freshness = Freshness()
        self.names = []
        self.labels = self.fitted_at = 0
        self.base_rate = BaseRate(task)
        self.tally = LossTally()
        self.floor = Floor()
        self.errors = RecentErrors(self.budget)
        self.buffer = ExampleBuffer(self.budget - self.errors.nbytes)
        self._caught_up: Self | None = None

    @property
    def incremental(self) -> bool:
        """Whether a member that has been fitted can `_update` from new rows alone."""
        return False

    @abstractmethod
    def _fit(self, member: Member, examples: Examples, names: list[str]) -> None:
        """Fit a member afresh. For classes, the targets hold two or more."""

    def _update(self, member: Member, examples: Examples, names: list[str]) -> bool:
        """Learn new rows, or return False to have the member fitted afresh."""
        return False

    @abstractmethod
    def _ask(self, member: Member, features: Matrix) -> Scores | None:
        """None before the first fit. `features` may have gained columns at their end since."""

    @property
    def state_width(self) -> int:
        return 1 + self.history.width if self.history else 0

    @property
    def nbytes(self) -> int:
        return (
            self.buffer.nbytes + self.errors.nbytes + (self.history.nbytes if self.history else 0)
        )

    def prepare(self, encoder: Encoder) -> None:
        families = families_of(encoder, self.keys)
        if families and self.outputs <= 2 and not self.labels and not self.history:
            room = min(int(self.budget * _HISTORY_SHARE), _HISTORY_BYTES)
            self.history = HistoryFeatures(families, bool(encoder.time), room)
            self.buffer.budget -= self.history.nbytes

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        supervision = self._with_history(rows, supervision, schedule, counting=True)
        freshness = self.freshness.step(rows, schedule)
        usual = self.base_rate.step(supervision, schedule, self.outputs)
        scores = [np.empty((0, self.outputs))]
        rest = schedule
        while len(rest.learn) or len(rest.learned):
            part, rest = rest.split(self._next_fit - self.labels)
            if len(part.learned):
                own = slice(part.start - schedule.start, part.stop - schedule.start)
                features = self._features(rows, supervision, slice(part.start, part.stop))
                scores.append(self._blend(features, freshness[own], usual[own]))
            if len(part.learn):
                self._keep(rows, supervision, part.learn)
            if self.labels == self._next_fit:
                self._fit_members()
        return self._floored(np.concatenate(scores), supervision, schedule)

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        schedule = Schedule.predicting(start, len(rows) if stop is None else stop)
        found = None
        if len(schedule.learned):
            found = self._up_to_date()._ask("lasting", rows.dense[start : schedule.stop])
        if found is None:
            found = self.base_rate.step(NO_SUPERVISION, schedule, self.outputs)
        return self._floored(found, NO_SUPERVISION, schedule)

    def live_scores(self, rows: Rows) -> Scores:
        schedule = Schedule.predicting(0, len(rows))
        supervision = self._with_history(rows, NO_SUPERVISION, schedule, counting=False)
        scores = self._blend(
            self._features(rows, supervision, slice(None)),
            self.freshness.step(rows, schedule, counting=False),
            self.base_rate.step(NO_SUPERVISION, schedule, self.outputs),
        )
        return self._floored(scores, NO_SUPERVISION, schedule)

    def warm_clone(self) -> Self:
        """It answers as this one does until its first fit, which is on new rows alone."""
        self._require_ready()
        challenger = self.copy()
        challenger.buffer = ExampleBuffer(self.buffer.budget)
        challenger.labels = challenger.fitted_at = 0
        challenger._caught_up = None
        return challenger

    def intervals(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        lower, upper = self.errors.intervals(predictions, level)
        return np.maximum(lower, 0) if self.floor.holds else lower, upper

    def left_alone(self) -> dict[str, float] | None:
        return self.tally.results(self.task)

    def reset_left_alone(self) -> None:
        self.tally = LossTally()

    def describe(self, top: int = 10) -> dict[str, Any]:
        features = [feature.to_dict() for feature in self.top_features(top)]
        facts = {"budget": self.budget, "buffered_rows": len(self.buffer), "top_features": features}
        return super().describe(top) | facts

    @property
    def _history_width(self) -> int:
        return self.history.width if self.history else 0

    @property
    def _members(self) -> tuple[Member, ...]:
        return ("lasting", "live") if self.history else ("lasting",)

    @property
    def _next_fit(self) -> int:
        done = self.fitted_at
        if self.incremental:
            return done + min(max(int(done * _BLOCK_SHARE), _SHORTEST_BLOCK), _LONGEST_BLOCK)
        return done + min(max(int(done * _GROWTH), _FIRST_FIT), self.refit_every)

    def _require_ready(self) -> None:
        """For a kind whose members may not have been loaded."""

    def _with_history(
        self, rows: Rows, supervision: Supervision, schedule: Schedule, *, counting: bool
    ) -> Supervision:
        """Fill in `prediction_state`: a margin of 0 to measure outcomes from, and the features."""
        if self.history is None:
            return supervision
        supervision = self.with_state(len(rows), supervision)
        supervision.prediction_state[schedule.learn, 0] = 0
        standardise, standard, _ = self.standardiser.plan(supervision, schedule)
        follow = self.history.plan(rows, standard, schedule, SQUARED, 0, counting=counting)
        standardise()
        follow()
        return supervision

    def _features(self, rows: Rows, supervision: Supervision, chosen: Integers | slice) -> Matrix:
        """History comes first, since a row's own features can gain columns."""
        own = rows.dense[chosen].astype(np.float32, copy=False)
        if self.history is None:
            return own
        recent = supervision.prediction_state[chosen, -self.history.width :]
        return np.hstack([np.nan_to_num(recent), own])

    def _blend(self, features: Matrix, freshness: np.ndarray, usual: Scores) -> Scores:
        live = self._ask("live", features) if self.history else None
        if live is not None and freshness.min(initial=1) == 1:
            return live
        lasting = self._ask("lasting", features[:, self._history_width :])
        if lasting is None:
            return usual
        return lasting if live is None else lasting + freshness[:, None] * (live - lasting)

    def _keep(self, rows: Rows, supervision: Supervision, chosen: Integers) -> None:
        if rows.dense.shape[1] > len(self.names):
            self.names = rows.dense_names
        weights = np.minimum(supervision.weights[chosen], HEAVIEST)
        features = self._features(rows, supervision, chosen)
        self.buffer.add(Examples(features, supervision.targets[chosen], weights))
        self.labels += len(chosen)
        self._caught_up = None

    def _fit_members(self, members: tuple[Member, ...] = ()) -> None:
        """The lasting member is first scored on the new rows, which it hasn't seen."""
        width = self._history_width + len(self.names)
        new = self.buffer.latest(self.labels - self.fitted_at, width)
        unseen = self._ask("lasting", new.features[:, self._history_width :])
        if unseen is not None and self.fitted_at:
            self.tally.plan(np.ascontiguousarray(unseen), new.targets, np.arange(len(unseen)))()
            if self.task == "regress":
                self.errors.add(unseen[:, 0], new.targets)
        for member in members or self._members:
            if not (self.fitted_at and self._update(member, *self._read_by(member, new))):
                self._refit(member)
        self.fitted_at = self.labels

    def _refit(self, member: Member, skipped: int = 0) -> None:
        """On the buffer's rows, less the last `skipped`."""
        latest = self.buffer.latest(MOST_ROWS, self._history_width + len(self.names))
        counted = latest.weights > 0
        counted[len(counted) - skipped :] = False
        examples = latest.take(counted)
        if len(np.unique(examples.targets)) > (self.task == "classify") and self.names:
            self._fit(member, *self._read_by(member, examples))

    def _read_by(self, member: Member, examples: Examples) -> tuple[Examples, list[str]]:
        if member == "live" and self.history:
            outcome = outcome_name(self.task, self.classes)
            return examples, [*self.history.names(outcome), *self.names]
        own = np.ascontiguousarray(examples.features[:, self._history_width :])
        return examples._replace(features=own), self.names

    def _up_to_date(self) -> Self:
        """This learner or, if it is small, a copy whose lasting member has met every label."""
        if self.labels == self.fitted_at or self.labels > _SMALL:
            return self
        if self._caught_up is None:
            self._require_ready()
            twin = self.copy()
            twin._fit_members(("lasting",))
            self._caught_up = twin
        return self._caught_up

    def _floored(self, scores: Scores, supervision: Supervision, schedule: Schedule) -> Scores:
        return self.floor.apply(scores, supervision, schedule) if self.task == "regress" else scores

    def _by_class(self, chances: Scores, classes: Integers) -> Scores:
        """Probabilities of some classes as scores, with a little for each class that was met."""
        scores = np.zeros((len(chances), self.outputs))
        scores[:, : classes.max() + 1] = _LEAST_CHANCE
        scores[:, classes] += np.nan_to_num(chances)
        return scores / scores.sum(axis=1, keepdims=True)

    def _restore(self) -> None:
        require_sound(0 <= self.fitted_at <= self.labels < self._next_fit)
        self._caught_up = None


def resized(features: Matrix, width: int) -> Matrix:
    """With the columns that a member was fitted on."""
    return np.pad(features[:, :width], ((0, 0), (0, max(width - features.shape[1], 0))))
