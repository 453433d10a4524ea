"""What the linear kinds share: stepping through a schedule, and reading their weights."""

import copy
import sys
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.base.units import parse_bytes
from eddyline.features.encoder import Encoder
from eddyline.features.rows import Rows
from eddyline.features.terms import Term
from eddyline.models.abilities import Abilities
from eddyline.models.floor import Floor
from eddyline.models.intervals import RecentErrors
from eddyline.models.learner import (
    HEAVIEST,
    NO_SUPERVISION,
    Call,
    Feature,
    Learner,
    Schedule,
    Scores,
    Supervision,
    Task,
    Work,
    bound,
)
from eddyline.models.linear.class_weights import ClassWeight, ClassWeights
from eddyline.models.linear.explaining import Explainer
from eddyline.models.linear.losses import ABSENT, OF_QUANTITIES, POISSON, Margins
from eddyline.models.linear.rule import Rule
from eddyline.models.linear.scores import to_scores
from eddyline.models.linear.weights import Keys, Weights


class LinearLearner(Learner):
    abilities = Abilities(
        reads_single_events=True, plans_work=True, gives_intervals=True, copies_cheaply=True
    )

    budget: int
    seed: int
    class_weights: ClassWeights
    weights: Weights
    #: Both are None for classes, and in a model that format version 1 saved.
    floor: Floor | None
    errors: RecentErrors | None

    # Not saved: rises whenever the `Work` that it has planned may be out of date.
    revision = 0

    def __init__(self, task: Task, budget: str | int, class_weight: ClassWeight, seed: int) -> None:
        super().__init__(task)
        self.budget = parse_bytes(budget)
        self.seed = seed
        self.class_weights = ClassWeights(class_weight)
        if self.class_weights and task == "regress":
            raise InputError("class_weight is for classes. To weigh rows, use --weight.")
        self.floor = Floor() if task == "regress" else None
        self.errors = RecentErrors(self.budget) if task == "regress" else None

    @property
    def reserved(self) -> int:
        """The bytes of the budget that aren't for weights."""
        return self.errors.nbytes if self.errors else 0

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + self.reserved

    @property
    @abstractmethod
    def blend(self) -> Floats:
        """What each lane's weight counts for in a prediction."""

    @property
    @abstractmethod
    def rule(self) -> Rule: ...

    @property
    def bytes_beside(self) -> dict[str, int]:
        return {"names": self.weights.name_bytes}

    @property
    def plannable(self) -> bool:
        """Whether `plan_step` does all that `step` would, with weights up to `HEAVIEST`."""
        return not self.class_weights

    @property
    def labels_to_review(self) -> int:
        """At this many more labels, `step` decides something. Planned work must stop short."""
        return sys.maxsize

    @abstractmethod
    def plan_step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Work: ...

    def plan_scores(self, rows: Rows, *, live: bool = False) -> Work:
        """The work of `scores` or `live_scores`."""
        return self._plan_scores(rows, Schedule.predicting(0, len(rows)), live=live)

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        self._require_counts(supervision, schedule)
        supervision = self.with_state(len(rows), self._weighed(supervision, schedule))
        self.revision += 1
        scores = []
        for rest in self.weights.parts(schedule, self.outputs):
            while (labels := self.labels_to_review) <= len(rest.learn):
                part, rest = rest.split(labels)
                scores.append(self._step_to_review(rows, supervision, part))
            scores.append(self.plan_step(rows, supervision, rest).run())
        return _joined(scores)

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        return self._predict(rows, start, len(rows) if stop is None else stop, live=False)

    def live_scores(self, rows: Rows) -> Scores:
        return self._predict(rows, 0, len(rows), live=True)

    def finish(self, rows: Rows) -> None:
        self.weights.name(self.features_of(rows))

    def terms(self, encoder: Encoder) -> tuple[Term, ...]:
        """The terms whose features it gives weights to."""
        return tuple(encoder.terms)

    def features_of(self, rows: Rows) -> Rows:
        """The rows, with the features that this learner gives weights to."""
        return rows

    def intervals(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        if self.errors is None:
            why = "predicts classes" if self.task == "classify" else "was saved without its errors"
            raise InputError(f"--interval is for a quantity's errors, and this model {why}.")
        lower, upper = self.errors.intervals(predictions, level)
        return np.maximum(lower, 0) if self.floor and self.floor.holds else lower, upper

    def calibrate(self, predictions: Floats, labels: Floats) -> None:
        if self.errors:
            self.errors = RecentErrors(self.budget)
            self.errors.add(predictions, labels)
            self.revision += 1

    def warm_clone(self) -> Self:
        challenger = self.copy()
        challenger.restart()
        return challenger

    def for_predicting(self) -> Self:
        # The names are slow to copy, and no prediction reads them.
        return copy.deepcopy(self, {id(self.weights.names): self.weights.names})

    def restart(self) -> None:
        self.weights.restart()
        self.revision += 1

    def count_once(self, ancestor: Self) -> None:
        # A restart sets the count back, so it may be less than the ancestor's.
        self.weights.progress.steps[0] = max(self.weights.steps - ancestor.weights.steps, 1)

    def margins(self, rows: Rows) -> Scores:
        """`[row, class index]`: what `scores` gives, before it is made a probability."""
        offsets, keys, values = self.features_of(rows).sparse
        row_of = np.repeat(np.arange(len(rows)), np.diff(offsets))
        weights, intercepts = self._weights_of(keys)
        sums = [np.bincount(row_of, values * head, len(rows)) for head in weights]
        return np.column_stack(sums) + intercepts

    def coefficients(self, columns: int) -> tuple[Floats, Floats]:
        """For a matrix of so many columns: `[class index, column]` weights, and the intercepts.

        A quantity has one row of them. Of two classes, index 0 has only zeros.
        """
        return self._weights_of(np.arange(1, columns + 1, dtype=np.uint32))

    def set_coefficients(self, keys: Keys, weights: Floats, intercepts: Floats) -> None:
        table = self.weights.table
        unit = self.blend.sum() or 1
        for margin, head in enumerate(range(int(self.outputs == 2), self.outputs)):
            found = self.weights.find(keys, head)
            signed = weights[:, margin] / unit * found.values
            table.entries[found.entries, : table.lanes] = signed[:, None]
            self.weights.biases[head] = (intercepts[margin] - self.offset) / unit

    def _weights_of(self, keys: Keys) -> tuple[Floats, Floats]:
        heads = self.weights.heads
        weights = np.zeros((self.outputs, len(keys)))
        for head in range(int(heads == 2), heads):
            weights[head] = self.weights.of(keys, head, self.rule) @ self.blend
        intercepts = np.full(self.outputs, float(ABSENT))
        intercepts[:heads] = self.weights.biases[:heads] @ self.blend + self.offset
        return weights, intercepts

    @property
    def offset(self) -> float:
        """What is added to every margin."""
        return 0.0

    def top_features(self, count: int = 10) -> list[Feature]:
        """Many classes take turns: the best feature in favour of each, then the second best."""
        return self._explainer.ranked(count, by_evidence=True)

    def heaviest_features(self, count: int = 10) -> list[Feature]:
        return self._explainer.ranked(count, by_evidence=False)

    def class_features(self, count: int = 10) -> dict[str, list[Feature]]:
        """For each of many classes, the `count` features that speak most for it."""
        classes: dict[str, list[Feature]] = {}
        for feature in self._explainer.ranked(count * self.outputs, by_evidence=True, each=count):
            if feature.label is not None:
                classes.setdefault(feature.label, []).append(feature)
        return dict(sorted(classes.items()))

    def explain(self, rows: Rows, count: int) -> list[str]:
        """Each feature with what it added to the quantity, or to the log odds.

        Those are the odds of the positive class or, among many, of the one predicted.
        """
        predicted = np.full(len(rows), self.weights.heads - 1)
        if self.weights.heads > 2:
            predicted = self.scores(rows).argmax(axis=1)
        return self._explainer.reasons(self.features_of(rows), predicted, count)

    def describe(self, top: int = 10) -> dict[str, Any]:
        features = [feature.to_dict() for feature in self.top_features(top)]
        facts = {**super().describe(top), "budget": self.budget, "top_features": features}
        if self.weights.heads > 2:
            each = self.class_features(top).items()
            facts["class_features"] = {label: [f.name for f in best] for label, best in each}
        return facts

    @property
    def _explainer(self) -> Explainer:
        return Explainer(self.weights, self.rule, self.blend, self.classes)

    def _weighed(self, supervision: Supervision, schedule: Schedule) -> Supervision:
        """With the weights of the classes, and none so heavy that a sum would overflow."""
        if not len(schedule.learn) or (self.plannable and supervision.weights.max() <= HEAVIEST):
            return supervision
        given = supervision.weights[schedule.learn]
        if self.class_weights:
            indexes = supervision.targets[schedule.learn].astype(np.int64)
            given = np.minimum(given, HEAVIEST) * self.class_weights.of(indexes, self.classes)
        weights = supervision.weights.copy()
        weights[schedule.learn] = np.fmin(given, HEAVIEST)
        return supervision._replace(weights=weights)

    def _join(self, other: Self, *settings: str) -> None:
        """Check a merge, and take the longer list of classes if the other begins it."""
        self._require_same(other, "budget", "task", "seed", *settings)
        self.revision += 1
        pairs = zip(self.classes.labels, other.classes.labels, strict=False)
        if any(ours != theirs and None not in (ours, theirs) for ours, theirs in pairs):
            raise InputError(
                f"Can't merge: they met different classes ({', '.join(self.classes.names())} and "
                f"{', '.join(other.classes.names())}). Start both --from a model that knows all."
            )
        if len(other.classes.order) > len(self.classes.order):
            self.classes = copy.deepcopy(other.classes)
        if self.floor and other.floor:
            self.floor.merge(other.floor)
        if self.errors and other.errors:
            self.errors.merge(other.errors)

    @staticmethod
    def _task_of(loss: str, given: Task | None) -> Task:
        suited: Task = "regress" if loss in OF_QUANTITIES else "classify"
        if given not in (None, suited):
            raise InputError(f"The {loss} loss is for --task {suited}, not {given}.")
        return suited

    def _step_to_review(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        """Carry out a schedule that ends at a review, and hold that."""
        return self.plan_step(rows, supervision, schedule).run()

    def _predict(self, rows: Rows, start: int, stop: int, *, live: bool) -> Scores:
        parts = self.weights.parts(Schedule.predicting(start, stop), self.outputs)
        return _joined([self._plan_scores(rows, part, live=live).run() for part in parts])

    def _plan_scores(self, rows: Rows, schedule: Schedule, *, live: bool) -> Work:
        return self.plan_step(rows, NO_SUPERVISION, schedule)

    def _scoring(self, margins: Margins, lane: int) -> Work:
        """The work that makes scores of one lane's margins."""
        scores = np.empty((len(margins), self.outputs))
        return Work([bound(to_scores, self.rule.loss, margins, lane, scores)], scores)

    def _flooring(self, scores: Scores, supervision: Supervision, schedule: Schedule) -> list[Call]:
        return [self.floor.plan(scores, supervision, schedule)] if self.floor else []

    def _require_counts(self, supervision: Supervision, schedule: Schedule) -> None:
        if self.rule.loss == POISSON and (supervision.targets[schedule.learn] < 0).any():
            raise InputError("The poisson loss is for counts, and a label is below 0.")

    def _restore(self) -> None:
        self.revision += 1
        require_sound(self.weights.table.lanes == len(self.blend))
        require_sound((self.task == "regress") == (self.weights.heads == 1))
        require_sound(self.weights.heads <= self.outputs)


def _joined(scores: list[Scores]) -> Scores:
    return scores[0] if len(scores) == 1 else np.concatenate(scores)
