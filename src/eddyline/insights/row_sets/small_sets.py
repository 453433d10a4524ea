"""Learning a set of rows that fits in memory, in the way that cross-validation finds best."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import quietly
from eddyline.base.hashing import MISSING
from eddyline.features.rows import Rows
from eddyline.insights.row_sets.exact_fit import LinearProblem
from eddyline.insights.row_sets.held_out import HeldOut, new_metrics
from eddyline.insights.tuning.folds import Fold, stratified
from eddyline.insights.tuning.scoring import base_rate
from eddyline.models.learner import Learner, Schedule, Scores, Supervision
from eddyline.models.metrics import losses
from eddyline.models.pipeline import Pipeline

#: Cross-validation has this many folds: more for a model whose one pass is cheap and exact.
_FOLDS = 5
_FOLDS_IF_EXACT = 10
#: Further folds are left untried once this many rows are scored. An error rate then has a standard
#: error of at most 0.8 points.
_ENOUGH_SCORED = 4000
#: The numbers of passes that are tried, while they come to no more than `_MOST_STEPS` rows.
_PASSES = (1, 2, 4, 8, 16, 32, 64, 128)
_MOST_STEPS = 200_000
#: More passes are taken only if they cut the loss by this share.
_WORTH_PASSES = 0.005
#: With fewer rows than this, a pass teaches little. So the search goes on after one number of
#: passes has failed to help, and an exact fit is tried too.
_FEW_ROWS = 2000
#: The exact fit's penalties. The first is scikit-learn's. Few rows give a noisy score, so anything
#: else is taken only if it is better by so many standard errors.
_PENALTIES = (1.0, 0.1, 10.0, 100.0)
_STANDARD_ERRORS = 2


class EncodedExamples(NamedTuple):
    """Rows that are encoded once, and learned many times."""

    rows: Rows
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, pipeline: Pipeline, table: pa.Table) -> Self:
        supervision = pipeline.supervision(table)
        return cls(pipeline.rows(table), supervision.targets, supervision.weights)

    @property
    def labelled(self) -> Integers:
        return np.flatnonzero(~np.isnan(self.targets))

    def teach(self, learner: Learner, chosen: Integers, passes: range, seed: int | None) -> None:
        """Passes, numbered from 0. With a seed, each but the first has an order of its own."""
        state = np.full((len(self.targets), learner.state_width), np.nan, np.float32)
        for number in passes:
            order = chosen
            if number:
                learner.end_first_pass()
            if number and seed is not None:
                order = np.random.default_rng([seed % 2**64, number]).permutation(chosen)
            supervision = Supervision(self.targets, self.weights, state.copy())
            learner.step(self.rows, supervision, Schedule.learning(order))
            learner.finish(self.rows)


class _Attempt(NamedTuple):
    """A number of passes, or an exact fit's penalty, with its predictions for the folds' rows."""

    setting: float
    scores: Scores
    losses: Floats

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    def clearly_beats(self, other: Self) -> bool:
        gains = other.losses - self.losses
        return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5)


class SmallSet:
    """Rows in random order, and a learner that hasn't seen them, of which each fold gets a copy."""

    def __init__(self, start: Learner, examples: EncodedExamples, seed: int) -> None:
        self._start = start
        self._examples = examples
        self._seed = seed
        self._folds = _folds(examples, start)
        tested = [examples.targets[fold.test] for fold in self._folds]
        self._targets = np.concatenate([np.empty(0), *tested])

    def best_passes(self) -> int:
        return int(self._descend(None).setting) if self._folds else 1

    def finish(self, learner: Learner, passes: int) -> Learner:
        """Give a learner that has made one pass the rest of them."""
        self._examples.teach(learner, self._examples.labelled, range(1, passes), self._seed)
        return learner

    def validated(
        self, after_one_pass: Learner, passes: int | None, unbinned: Rows | None = None
    ) -> tuple[Learner, int, HeldOut | None]:
        """The learner at its best, its passes, and its score. With too few rows it has no score.

        Given the rows `without_ranges`, the default model also tries an exact fit of those.
        """
        if not self._folds:
            return self.finish(after_one_pass, passes or 1), passes or 1, None
        best = self._descend(passes)
        passes = int(best.setting)
        learner = None
        few = len(self._examples.labelled) < _FEW_ROWS
        solved = self._solve(unbinned) if unbinned is not None and few else None
        if solved and not best.clearly_beats(solved[1]):
            learner, best = solved
            passes = 1
        learner = learner or self.finish(after_one_pass, passes)
        # Errors on rows that it had seen before would give intervals that are too narrow.
        learner.calibrate(best.scores[:, 0], self._targets)
        return learner, passes, self._held_out(best.scores)

    def _descend(self, passes: int | None) -> _Attempt:
        """The folds' models make their passes side by side, until their loss stops falling."""
        examples = self._examples
        rows = len(examples.labelled)
        tried = [number for number in _PASSES if number * rows <= _MOST_STEPS]
        if passes or self._start.abilities.exact_in_one_pass:
            tried = [passes or 1]
        learners = [self._start.copy() for _ in self._folds]
        patience = 2 if rows < _FEW_ROWS else 1
        attempts: list[_Attempt] = []
        best = 0
        for done, wanted in zip([0, *tried], tried, strict=False):
            scores = []
            for learner, fold in zip(learners, self._folds, strict=True):
                first = fold.test[0]  # a fold's rows lie close together
                with quietly():
                    examples.teach(learner, fold.train, range(done, wanted), self._seed)
                    nearby = learner.scores(examples.rows, first, fold.test[-1] + 1)
                scores.append(nearby[fold.test - first])
            attempts.append(self._attempt(wanted, scores))
            if attempts[-1].loss < attempts[best].loss * (1 - _WORTH_PASSES):
                best = len(attempts) - 1
            if len(attempts) - 1 - best == patience:
                break
        return attempts[best]

    def _solve(self, rows: Rows) -> tuple[Learner, _Attempt] | None:
        """None if the problem is too large, or the model's budget can't hold its solution."""
        examples = self._examples._replace(rows=rows)
        problem = LinearProblem.of(rows, examples.targets, examples.weights, self._start.outputs)
        if problem is None:
            return None
        attempts = []
        solution = None
        for penalty in _PENALTIES:
            scores = []
            for fold in self._folds:
                solution = problem.solve(fold.train, penalty, start=solution)
                scores.append(problem.scores(solution, fold.test))
            attempts.append(self._attempt(penalty, scores))
        rivals = (attempt for attempt in attempts if attempt.clearly_beats(attempts[0]))
        best = min(rivals, key=lambda attempt: attempt.loss, default=attempts[0])

        labelled = examples.labelled
        learner = self._start.copy()
        learner.end_first_pass()  # it is to seek no crosses
        examples.teach(learner, labelled, range(1), None)
        solution = problem.solve(labelled, best.setting)
        learner.set_coefficients(problem.keys, *problem.coefficients(solution))
        given = learner.scores(self._examples.rows)[labelled]
        fits = np.allclose(given, problem.scores(solution, labelled), atol=1e-3 * problem.unit)
        return (learner, best) if fits else None

    def _attempt(self, setting: float, by_fold: list[Scores]) -> _Attempt:
        scores = np.concatenate(by_fold)
        return _Attempt(setting, scores, losses(scores, self._targets))

    def _held_out(self, scores: Scores) -> HeldOut:
        usual = [
            base_rate(self._examples.targets[fold.train], self._start).repeat(len(fold.test), 0)
            for fold in self._folds
        ]
        metrics = new_metrics(self._start)
        metrics.add(scores, self._targets, np.concatenate(usual))
        return HeldOut("cross-validation", metrics.count, metrics.results())


def without_ranges(pipeline: Pipeline, table: pa.Table) -> Rows:
    """The rows, with no feature for each range of a number. Few rows can't support so many.

    Features that are never learned keep a weight of 0, so the model can predict ordinary rows.
    """
    rows = pipeline.rows(table)
    bins = np.array([facet.view == "bin" for facet in pipeline.encoder.facets], np.bool_)
    rows.facets.values[bins] *= rows.facets.levels[bins] == MISSING
    return rows


def _folds(examples: EncodedExamples, learner: Learner) -> list[Fold]:
    labelled = examples.labelled
    count = min(_FOLDS_IF_EXACT if learner.abilities.exact_in_one_pass else _FOLDS, len(labelled))
    if count < 2:
        return []
    strata = examples.targets[labelled] if learner.task == "classify" else np.zeros(len(labelled))
    folds = stratified(strata, count, classes=True)[: -(-_ENOUGH_SCORED * count // len(labelled))]
    return [Fold(labelled[fold.train], labelled[fold.test]) for fold in folds]
