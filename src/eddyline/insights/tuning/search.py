"""Scoring every candidate on every fold."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.base.options import Learning
from eddyline.base.progress import report_progress
from eddyline.features.rows import Rows
from eddyline.insights.tuning.grid import Candidate, applied
from eddyline.insights.tuning.ranking import best_columns, rank_columns
from eddyline.insights.tuning.sample import Sample
from eddyline.insights.tuning.scoring import base_rate, choose_scoring
from eddyline.loop.events import Events
from eddyline.models.catalog import make_learner
from eddyline.models.learner import Learner, Scores, Supervision
from eddyline.models.neighbors.model import KNeighbors
from eddyline.models.pipeline import Pipeline


@dataclass(frozen=True)
class SearchTrial:
    settings: Candidate
    #: The mean over the folds, and its standard error.
    score: float
    standard_error: float
    fold_scores: list[float]


@dataclass(frozen=True)
class Outcome:
    scoring: str
    higher_is_better: bool
    #: "stratified" or "forward".
    scheme: str
    folds: int
    searched_rows: int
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

    def run(
        self, sample: Sample, count: int, candidates: list[Candidate], by: str
    ) -> tuple[Outcome, tuple[int, ...]]:
        """The outcome, and the columns that the best candidate keeps when it sees every row."""
        events, learner = sample.events, self.pipeline.learner
        rows = self.pipeline.rows(events.table, events.numbers)
        scoring = choose_scoring(by, learner, events.targets)
        scores, baselines = np.empty((len(candidates), count)), []
        for number, fold in enumerate(sample.folds(count, classes=learner.task == "classify")):
            test = events.take(fold.test)
            usual = base_rate(events.targets[fold.train], learner).repeat(test.size, axis=0)
            baselines.append(scoring.measure(usual, test.targets))
            predictions = Training(self, events, rows, fold.train).predictions(test, candidates)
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
        outcome = Outcome(
            scoring.name,
            scoring.higher_is_better,
            "forward" if sample.timed else "stratified",
            count,
            events.size,
            float(np.mean(baselines)),
            trials,
        )
        whole = Training(self, events, rows, np.arange(events.size))
        return outcome, whole.columns(trials[0].settings)

    def settings(self, candidate: Candidate, columns: tuple[int, ...] = ()) -> Learning:
        """The options that make a candidate, with `columns` in the place of its `features`."""
        chosen = dict(candidate)
        if self.learning.model == "knn":
            _feature_count(chosen.pop("features", "all"))
        return applied(self.learning, chosen | ({"columns": columns} if columns else {}))

    def learner(self, candidate: Candidate, columns: tuple[int, ...] = ()) -> Learner:
        learner = make_learner(self.settings(candidate, columns), self.pipeline.learner.task)
        learner.classes = copy.deepcopy(self.pipeline.learner.classes)
        return learner


@dataclass(frozen=True)
class Training:
    """Learning from the `chosen` rows. The labels of the others are hidden."""

    search: Search
    events: Events
    rows: Rows
    chosen: NDArray[np.int64]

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
        votes = ("k", "weights") if self.search.learning.model == "knn" else ()
        groups: dict[str, list[int]] = {}
        for index, candidate in enumerate(candidates):
            shared = [value for name, value in candidate.items() if name not in votes]
            groups.setdefault(repr(shared), []).append(index)
        for group in groups.values():
            learner = self._learned(candidates[group[0]])
            if isinstance(learner, KNeighbors):
                own: Candidate = {"k": learner.k, "weights": learner.weights}
                ways = [own | candidates[index] for index in group]
                choices = [(int(way["k"]), str(way["weights"])) for way in ways]
                yield from zip(group, learner.scores_as(rows, choices), strict=True)
            else:
                yield group[0], learner.scores(rows)

    def _learned(self, candidate: Candidate) -> Learner:
        learner, size = self.search.learner(candidate, self.columns(candidate)), self.events.size
        targets = np.full(size, np.nan)
        targets[self.chosen] = self.events.targets[self.chosen]
        prediction_state = np.full((size, learner.state_width), np.nan, np.float32)
        for _ in range(self.search.epochs):
            learner.learn(self.rows, Supervision(targets, self.events.weights, prediction_state))
        return learner

    @cached_property
    def _ranked(self) -> NDArray[np.int64]:
        matrix, targets = self.rows.dense[self.chosen], self.events.targets[self.chosen]
        classes = self.search.pipeline.learner.task == "classify"
        return rank_columns(matrix, targets, self.search.rank_by, classes=classes)


def _feature_count(features: Any) -> float | None:
    if features in ("all", None):
        return None
    if not isinstance(features, int | float) or not features > 0:
        raise InputError(f'features is a count, a share such as 0.5, or all, not "{features}".')
    return features
