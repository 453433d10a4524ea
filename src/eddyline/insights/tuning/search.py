"""Scoring every candidate on every fold."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.base.options import Learning
from eddyline.base.progress import report_progress
from eddyline.insights.row_sets.small_sets import EncodedExamples, SmallSet
from eddyline.insights.tuning.grid import Candidate, applied
from eddyline.insights.tuning.ranking import best_columns, rank_columns
from eddyline.insights.tuning.sample import Sample
from eddyline.insights.tuning.scoring import base_rate, choose_scoring
from eddyline.loop.events import Events
from eddyline.models.catalog import make_learner
from eddyline.models.learner import Learner, Scores
from eddyline.models.pipeline import Pipeline


@dataclass(frozen=True)
class SearchTrial:
    settings: Candidate
    #: The mean over the folds, and its standard error.
    score: float
    standard_error: float
    fold_scores: list[float]


@dataclass(frozen=True)
class SearchOutcome:
    scoring: str
    higher_is_better: bool
    #: "stratified" or "forward".
    scheme: str
    folds: int
    searched_rows: int
    passes: int
    #: The score of always predicting the base rate, or the mean.
    baseline: float
    #: Best first.
    trials: list[SearchTrial]


@dataclass(frozen=True)
class Search:
    #: Its roles and scales, which owe nothing to the labels, serve every fold.
    pipeline: Pipeline
    learning: Learning
    epochs: int
    rank_by: str
    #: Whether each pass after the first takes the rows in a new order.
    reshuffles: bool = False

    def with_passes_for(self, sample: Sample) -> Self:
        """This search, with as many passes as the model's own settings need on these rows."""
        start = self.learner({})
        if start.abilities.exact_in_one_pass:
            return self
        rows = SmallSet(start, self._examples(sample.events), self.learning.seed)
        return replace(self, epochs=rows.best_passes())

    def _examples(self, events: Events) -> EncodedExamples:
        rows = self.pipeline.rows(events.table, events.numbers)
        return EncodedExamples(rows, events.targets, events.weights)

    def run(
        self, sample: Sample, count: int, candidates: list[Candidate], by: str
    ) -> tuple[SearchOutcome, tuple[int, ...]]:
        """The outcome, and the columns that the best candidate keeps when it sees every row."""
        events = sample.events
        learner = self.pipeline.learner
        examples = self._examples(events)
        scoring = choose_scoring(by, learner, events.targets)
        scores = np.empty((len(candidates), count))
        baselines = []
        for number, fold in enumerate(sample.folds(count, classes=learner.task == "classify")):
            test = events.take(fold.test)
            usual = base_rate(events.targets[fold.train], learner).repeat(test.size, axis=0)
            baselines.append(scoring.measure(usual, test.targets))
            predictions = FoldModels(self, examples, fold.train).predictions(test, candidates)
            for done, (index, predicted) in enumerate(predictions, 1):
                scores[index, number] = scoring.measure(predicted, test.targets)
                report_progress("Tuning", events.size, (number + done / len(candidates)) / count)
        trials = [
            SearchTrial(
                candidate, float(row.mean()), float(row.std(ddof=1) / count**0.5), row.tolist()
            )
            for candidate, row in zip(candidates, scores, strict=True)
        ]
        trials.sort(key=lambda trial: trial.score, reverse=scoring.higher_is_better)
        outcome = SearchOutcome(
            scoring.name,
            scoring.higher_is_better,
            "forward" if sample.timed else "stratified",
            count,
            events.size,
            self.epochs,
            float(np.mean(baselines)),
            trials,
        )
        whole = FoldModels(self, examples, np.arange(events.size))
        return outcome, whole.columns(trials[0].settings)

    def settings(self, candidate: Candidate, columns: tuple[int, ...] = ()) -> Learning:
        """The options that make a candidate, with `columns` in the place of its `features`."""
        chosen = dict(candidate)
        if self.pipeline.learner.abilities.votes:
            _feature_count(chosen.pop("features", "all"))
        return applied(self.learning, chosen | ({"columns": columns} if columns else {}))

    def learner(self, candidate: Candidate, columns: tuple[int, ...] = ()) -> Learner:
        learner = make_learner(self.settings(candidate, columns), self.pipeline.learner.task)
        learner.classes = copy.deepcopy(self.pipeline.learner.classes)
        learner.prepare(self.pipeline.encoder)
        return learner


@dataclass(frozen=True)
class FoldModels:
    """The candidates, each learned from the `chosen` rows alone."""

    search: Search
    examples: EncodedExamples
    chosen: Integers

    def columns(self, candidate: Candidate) -> tuple[int, ...]:
        """The columns that a candidate's `features` keep, or () for all."""
        count = _feature_count(candidate.get("features", "all"))
        return () if count is None else best_columns(self._ranked, count)

    def predictions(
        self, test: Events, candidates: list[Candidate]
    ) -> Iterator[tuple[int, Scores]]:
        """Each candidate's index, with its predictions for `test`."""
        rows = self.search.pipeline.rows(test.table, test.numbers)
        # Neighbour models that differ only in how they vote share one search.
        votes = self.search.pipeline.learner.abilities.prediction_settings
        groups: dict[str, list[int]] = {}
        for index, candidate in enumerate(candidates):
            shared = [value for name, value in candidate.items() if name not in votes]
            groups.setdefault(repr(shared), []).append(index)
        for group in groups.values():
            learner = self._learned(candidates[group[0]])
            settings = [candidates[index] for index in group]
            yield from zip(group, learner.scores_under(rows, settings), strict=True)

    def _learned(self, candidate: Candidate) -> Learner:
        search = self.search
        learner = search.learner(candidate, self.columns(candidate))
        seed = search.learning.seed if search.reshuffles else None
        self.examples.teach(learner, self.chosen, range(search.epochs), seed)
        return learner

    @cached_property
    def _ranked(self) -> Integers:
        matrix = self.examples.rows.dense[self.chosen]
        targets = self.examples.targets[self.chosen]
        classes = self.search.pipeline.learner.task == "classify"
        return rank_columns(matrix, targets, self.search.rank_by, classes=classes)


def _feature_count(features: Any) -> float | None:
    if features in ("all", None):
        return None
    if not isinstance(features, int | float) or not features > 0:
        raise InputError(f'features is a count, a share such as 0.5, or all, not "{features}".')
    return features
