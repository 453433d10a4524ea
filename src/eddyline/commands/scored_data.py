"""The start of `monitor` and `profile`: rows, with someone else's scores and labels or without."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_numbers, column_or_nulls, find_column
from eddyline.base.errors import log
from eddyline.base.options import (
    Columns,
    Labels,
    Reading,
    Watching,
    changed_options,
    group_options,
    split_names,
)
from eddyline.commands.training_data import TrainingData
from eddyline.features.roles import describe_roles
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.given_scores import GivenScores
from eddyline.models.learner import Task
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline
from eddyline.models.score_scale import ScoreScale
from eddyline.models.target import Target
from eddyline.sources import Source


class ScoredData:
    """A label with no scores to judge is watched as one more column."""

    def __init__(
        self, source: Any, score: str | Iterable[str], seed: int, options: dict[str, Any]
    ) -> None:
        *groups, self.watching = group_options(options, Reading, Columns, Labels, Watching)
        given = changed_options(*groups)
        given.pop("labels", None)
        self.model = Model.for_stream(seed=seed, **given)
        self.data = TrainingData(source, self.model, options.get("labels"), label_needed=False)
        names, where = self.data.source.columns, self.data.source.name
        self.scores = tuple(find_column(name, names, where) for name in split_names(score))
        self.model.redaction.require_clear("--score", *self.scores)
        segment = self.watching.segment
        self._also = (*self.scores, *([find_column(segment, names, where)] if segment else []))
        label = self.model.labels.label
        joined = self.data.join.added_columns if self.data.join else []
        self._target = Target.parse(label, [*names, *joined], where) if label else None

    @property
    def score_name(self) -> str:
        return self.scores[0] if len(self.scores) == 1 else "score"

    def batches(self, activity: str) -> Iterator[pa.Table]:
        return map(self._with_label, self.data.batches(activity, self._also))

    def batches_of(self, part: Source) -> Iterator[pa.Table]:
        return map(self._with_label, self.data.batches_of(part, self._also))

    def sample(self) -> pa.Table:
        return self._with_label(self.data.sample(self._also))

    def course(self, sample: pa.Table) -> ProgressiveValidator:
        model, target = self.model, self._target if self.scores else None
        columns = replace(model.columns, ignore=(*model.columns.ignore, *self.scores))
        if self._target and not self.scores and columns.features:
            watched = model.labels.label if self._target.operator else self._target.column
            columns = replace(columns, features=(*columns.features, str(watched)))
        learner = GivenScores(self.scores, self._task(sample))
        pipeline = Pipeline.around(
            learner, target, sample, model.reading, columns, model.labels, model.learning.seed
        )
        log.info(f"Columns. {describe_roles(pipeline.encoder.roles)}")
        labels = pipeline.target.values(sample) if pipeline.target else None
        learner.settle(sample, labels, model.labels.positive)
        return ProgressiveValidator(model, sample, pipeline)

    def _with_label(self, table: pa.Table) -> pa.Table:
        if self._target and self._target.operator and not self.scores:
            return table.append_column(str(self.model.labels.label), self._target.values(table))
        return table

    def _task(self, sample: pa.Table) -> Task:
        if self.model.labels.task != "auto":
            return self.model.labels.task
        if not self.scores:
            return "regress"
        scale = ScoreScale.of(column_or_nulls(sample, self.scores[0]))
        is_of_classes = scale.kind in ("probabilities", "decisions", "classes")
        labels = self._target.values(sample).drop_null().unique() if self._target else ()
        if not self._target or not len(labels):
            return "classify" if is_of_classes or len(self.scores) > 1 else "regress"
        if len(labels) <= 2 or len(labels) <= len(self.scores) or scale.kind == "classes":
            return "classify"
        predicted = as_numbers(column_or_nulls(sample, self.scores[0]))
        are_labels = np.isin(predicted[~np.isnan(predicted)], as_numbers(labels)).all()
        are_words = np.isnan(as_numbers(labels)).all()
        may_be_classes = are_labels or are_words or len(self.scores) > 2
        return self._target.task(sample) if may_be_classes else "regress"
