"""Scoring a model on rows that it hasn't learned, and finding how many passes it needs."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import concat
from eddyline.base.errors import quietly
from eddyline.features.rows import Rows
from eddyline.insights.tuning.folds import Fold, stratified
from eddyline.insights.tuning.scoring import base_rate
from eddyline.models.full_metrics import FullMetrics
from eddyline.models.learner import Learner, Schedule, Scores, Supervision
from eddyline.models.metrics import losses
from eddyline.sources.sizes import SAMPLE_BYTES

#: Cross-validation has this many folds: more for a model whose one pass is cheap and exact.
_FOLDS = 5
_FOLDS_IF_EXACT = 10
#: Further folds are left untried once this many rows are scored. An error rate is then known to
#: within 0.8 points.
_ENOUGH_SCORED = 4000
#: The numbers of passes that are tried, while they come to no more than `_MOST_STEPS` rows.
_PASSES = (1, 2, 4, 8, 16, 32, 64, 128)
_MOST_STEPS = 200_000
#: More passes are taken only if they cut the loss by this share.
_WORTHWHILE = 0.005
#: With fewer rows than this a model learns little in each pass, so the search goes on after one
#: number of passes has failed to help.
_FEW_ROWS = 2000

#: Of a large set, this many of the last rows are held out, but no more than this share.
_TAIL_ROWS = 10_000
_TAIL_SHARE = 0.2


@dataclass(frozen=True)
class HeldOut:
    """The score of a model that was learned just as the saved one, on rows that it hadn't seen."""

    method: Literal["cross-validation", "last rows"]
    rows: int
    metrics: dict[str, float | None]


class Examples(NamedTuple):
    """Rows that are encoded once, and learned many times."""

    rows: Rows
    targets: Floats
    weights: Floats

    def teach(self, learner: Learner, order: Integers) -> None:
        """One pass over some of the rows."""
        state = np.full((len(self.targets), learner.state_width), np.nan, np.float32)
        supervision = Supervision(self.targets, self.weights, state)
        learner.step(self.rows, supervision, Schedule.learning(order))
        learner.finish(self.rows)

    def teach_again(
        self, learner: Learner, chosen: Integers, passes: range, seed: int | None
    ) -> None:
        """Later passes, numbered from 1. With a seed, each has an order of its own."""
        for number in passes:
            learner.end_first_pass()
            if seed is not None:
                chosen = np.random.default_rng([abs(seed), number]).permutation(np.sort(chosen))
            self.teach(learner, chosen)

    @property
    def labelled(self) -> Integers:
        return np.flatnonzero(~np.isnan(self.targets))


def cross_validate(
    start: Learner, examples: Examples, passes: int | None, seed: int
) -> tuple[int, HeldOut | None]:
    """The best number of passes, unless it is given, and the score with that many.

    The rows must be in random order. With too few to divide, there is no score.
    """
    labelled = examples.labelled
    exact = start.abilities.exact_in_one_pass
    count = min(_FOLDS_IF_EXACT if exact else _FOLDS, len(labelled))
    if count < 2:
        return passes or 1, None
    strata = examples.targets[labelled] if start.task == "classify" else np.zeros(len(labelled))
    folds = stratified(strata, count, classes=True)
    folds = folds[: -(-_ENOUGH_SCORED * count // len(labelled))]
    folds = [Fold(labelled[fold.train], labelled[fold.test]) for fold in folds]
    affordable = [number for number in _PASSES if number * len(labelled) <= _MOST_STEPS]
    tried = [passes or 1] if passes or exact else affordable
    with quietly():
        best, scores = _best_passes(start, examples, folds, tried, seed)
    metrics = new_metrics(start)
    for fold, predicted in zip(folds, scores, strict=True):
        usual = base_rate(examples.targets[fold.train], start).repeat(len(fold.test), axis=0)
        metrics.add(predicted, examples.targets[fold.test], usual)
    return best, HeldOut("cross-validation", metrics.count, metrics.results())


def new_metrics(learner: Learner, threshold: float | None = None) -> FullMetrics:
    two_classes = learner.task == "classify" and len(learner.classes) == 2
    return FullMetrics(learner.task, learner.classes.positive if two_classes else None, threshold)


def _best_passes(
    start: Learner, examples: Examples, folds: list[Fold], tried: list[int], seed: int
) -> tuple[int, list[Scores]]:
    """The folds' models make their passes side by side, until their joint loss stops falling."""
    learners = [start.copy() for _ in folds]
    for learner, fold in zip(learners, folds, strict=True):
        examples.teach(learner, fold.train)
    targets = np.concatenate([examples.targets[fold.test] for fold in folds])
    patience = 2 if len(targets) < _FEW_ROWS else 1
    best: tuple[int, list[Scores]] = (0, [])
    least_loss = np.inf
    failures = 0
    done = 1
    for passes in tried:
        scores = []
        for learner, fold in zip(learners, folds, strict=True):
            examples.teach_again(learner, fold.train, range(done, passes), seed)
            first = fold.test[0]  # a fold's rows lie close together
            scores.append(
                learner.scores(examples.rows, first, fold.test[-1] + 1)[fold.test - first]
            )
        done = passes
        loss = losses(np.concatenate(scores), targets).mean()
        if loss < least_loss * (1 - _WORTHWHILE) or passes == tried[0]:
            best = (passes, scores)
            least_loss = loss
            failures = 0
        elif (failures := failures + 1) == patience:
            break
    return best


class Tail:
    """Keeps back the last rows of a stream, so that the model can be scored on them first."""

    def __init__(self) -> None:
        self._held: deque[pa.Table] = deque()

    @property
    def rows(self) -> pa.Table:
        return concat(self._held).combine_chunks()

    def before(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The rows that come before the tail."""
        held = self._held = deque()
        seen = 0
        for table in tables:
            held.append(table)
            seen += len(table)
            rows = sum(map(len, held))
            affordable = rows * SAMPLE_BYTES // max(sum(each.nbytes for each in held), 1)
            surplus = rows - max(min(_TAIL_ROWS, int(_TAIL_SHARE * seen), affordable), 1)
            while surplus > 0:
                oldest = held.popleft()
                if len(oldest) > surplus:
                    held.appendleft(oldest.slice(surplus))
                yield oldest.slice(0, surplus)
                surplus -= len(oldest)
