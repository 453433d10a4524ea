"""Scoring every candidate on every fold."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.base.options import Learning
from eddyline.base.progress import report_progress
from eddyline.features.encoder import Encoder
from eddyline.features.roles import SETTLE_ROWS
from eddyline.insights.tuning.grid import Candidate, applied
from eddyline.insights.tuning.ranking import best_columns, rank_columns
from eddyline.insights.tuning.sample import Sample
from eddyline.insights.tuning.scoring import base_rate, choose_scoring
from eddyline.loop.events import Events
from eddyline.models.catalog import make_learner
from eddyline.models.fit import Fit
from eddyline.models.learner import Learner, Lesson, Scores
from eddyline.models.neighbors.model import KNeighbors


@dataclass(frozen=True)
class Trial:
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
    trials: list[Trial]


@dataclass(frozen=True)
class Search:
    #: Folds take from it only the task and the classes.
    fit: Fit
    learning: Learning
    epochs: int
    rank_by: str

    def require_valid(self, candidates: list[Candidate]) -> None:
        """Refuse a bad setting before any work is done."""
        for candidate in candidates:
            self.learner(candidate)

    def run(self, sample: Sample, count: int, candidates: list[Candidate], by: str) -> Outcome:
        events, learner = sample.events, self.fit.learner
        scoring = choose_scoring(by, learner, events.targets)
        scores, baselines = np.empty((len(candidates), count)), []
        for number, fold in enumerate(sample.folds(count, classes=learner.task == "classify")):
            train, test = events.take(fold.train), events.take(fold.test)
            usual = base_rate(train.targets, learner).repeat(test.size, axis=0)
            baselines.append(scoring.measure(usual, test.targets))
            predictions = Training(self, self._refitted(train), train).predictions(test, candidates)
            for done, (index, predicted) in enumerate(predictions, 1):
                scores[index, number] = scoring.measure(predicted, test.targets)
                report_progress("Tuning", events.size, (number + done / len(candidates)) / count)
        trials = [
            Trial(candidate, float(row.mean()), float(row.std(ddof=1) / count**0.5), row.tolist())
            for candidate, row in zip(candidates, scores, strict=True)
        ]
        trials.sort(key=lambda trial: trial.score, reverse=scoring.higher_is_better)
        scheme = "forward" if sample.timed else "stratified"
        baseline = float(np.mean(baselines))
        return Outcome(
            scoring.name, scoring.higher_is_better, scheme, count, events.size, baseline, trials
        )

    def final_settings(self, events: Events, best: Trial) -> Learning:
        columns = Training(self, self.fit, events).columns(best.settings)
        return self._settings(best.settings, columns)

    def learner(self, candidate: Candidate, columns: tuple[int, ...] = ()) -> Learner:
        learner = make_learner(self._settings(candidate, columns), self.fit.learner.task)
        learner.classes = copy.deepcopy(self.fit.learner.classes)
        return learner

    def _settings(self, candidate: Candidate, columns: tuple[int, ...]) -> Learning:
        chosen = dict(candidate)
        if self.learning.model == "knn":
            _feature_count(chosen.pop("features", "all"))
        return applied(self.learning, chosen | ({"columns": columns} if columns else {}))

    def _refitted(self, train: Events) -> Fit:
        """Roles and scales from the training rows alone."""
        whole = self.fit.encoder
        encoder = Encoder(
            train.table.slice(0, SETTLE_ROWS),
            whole.columns,
            reserved=whole.reserved,
            time=whole.time,
            timezone=whole.timezone,
            seed=whole.seed,
        )
        return replace(self.fit, encoder=encoder)


class Training:
    """Some rows to learn from, encoded and ranked once for all of the candidates."""

    def __init__(self, search: Search, fit: Fit, events: Events) -> None:
        self._search, self._fit, self._events = search, fit, events
        self._rows = fit.rows(events.table)

    def columns(self, candidate: Candidate) -> tuple[int, ...]:
        """The columns that a candidate's `features` keep, or () for all."""
        count = _feature_count(candidate.get("features", "all"))
        return () if count is None else best_columns(self._ranked, count)

    def predictions(
        self, test: Events, candidates: list[Candidate]
    ) -> Iterator[tuple[int, Scores]]:
        """Each candidate's index, with its predictions for `test`."""
        search, events, rows = self._search, self._events, self._fit.rows(test.table)
        # Neighbour models that differ only in how they vote share one search.
        votes = ("k", "weights") if search.learning.model == "knn" else ()
        groups: dict[str, list[int]] = {}
        for index, candidate in enumerate(candidates):
            shared = [value for name, value in candidate.items() if name not in votes]
            groups.setdefault(repr(shared), []).append(index)
        for group in groups.values():
            learner = search.learner(candidates[group[0]], self.columns(candidates[group[0]]))
            memos = np.full((events.size, learner.memo_width), np.nan, np.float32)
            for _ in range(search.epochs):
                learner.learn(self._rows, Lesson(events.targets, events.weights, memos))
            if isinstance(learner, KNeighbors):
                voters = [search.learner(candidates[index]) for index in group]
                yield from zip(group, learner.scores_as(rows, voters), strict=True)
            else:
                yield group[0], learner.scores(rows)

    @cached_property
    def _ranked(self) -> NDArray[np.int64]:
        classes, by = self._fit.learner.task == "classify", self._search.rank_by
        return rank_columns(self._rows.dense, self._events.targets, by, classes=classes)


def _feature_count(features: Any) -> float | None:
    if features in ("all", None):
        return None
    if not isinstance(features, int | float) or not features > 0:
        raise InputError(f'features is a count, a share such as 0.5, or all, not "{features}".')
    return features
