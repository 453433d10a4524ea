"""The start of `monitor` and `profile`: rows, with someone else's scores and labels or without."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.errors import InputError, log
from eddyline.base.options import (
    Columns,
    Labels,
    Reading,
    Watching,
    changed_options,
    group_options,
    split_names,
)
from eddyline.commands.scored_reference import ScoredReference
from eddyline.commands.training_data import TrainingData
from eddyline.features.roles import SETTLE_ROWS, describe_roles
from eddyline.loop.loop import Loop
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.given_scores import GivenScores
from eddyline.models.learner import Task
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline
from eddyline.models.score_scale import ScoreScale
from eddyline.models.target import Target
from eddyline.sources import Source, open_source


class ScoredData:
    """A label with no scores to judge is watched as one more column."""

    def __init__(
        self,
        source: Any,
        score: str | Iterable[str],
        seed: int,
        options: dict[str, Any],
        reference: Any = None,
    ) -> None:
        """`reference` is the data source that `--reference` names, if it names one."""
        *groups, self.watching = group_options(options, Reading, Columns, Labels, Watching)
        given = changed_options(*groups)
        given.pop("labels", None)
        self.model = Model.for_stream(seed=seed, **given)
        self._reference = ScoredReference.of(reference, self.model, split_names(score))
        self.data, labelled = self._open(source, options.get("labels"))
        self.scores = self.data.find_columns(split_names(score))
        self.model.redaction.require_clear("--score", *self.scores)
        self._also = (*self.scores, *self.data.watched_columns(self.watching))
        label = self.model.labels.label
        self._target = Target.parse(label, labelled, self.data.source.name) if label else None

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
        model = self.model
        target = self._target if self.scores else None
        columns = replace(model.columns, ignore=(*model.columns.ignore, *self.scores))
        if self._target and not self.scores and columns.features:
            watched = model.labels.label if self._target.operator else self._target.column
            columns = replace(columns, features=(*columns.features, str(watched)))
        # What the scores and labels are is best told from rows that are known to be sound.
        telling = self._reference.rows if self._reference and self._reference.has_labels else None
        telling = sample if telling is None else telling[:SETTLE_ROWS]
        learner = GivenScores(self.scores, self._task(telling))
        labels = target.values(telling) if target else None
        if labels is not None and learner.task == "classify" and telling is not sample:
            learner.classes.adopt(labels.drop_null())
        pipeline = Pipeline.around(
            learner, target, sample, model.reading, columns, model.labels, model.learning.seed
        )
        log.info(f"Columns. {describe_roles(pipeline.encoder.roles)}")
        learner.settle(telling, labels, model.labels.positive)
        return ProgressiveValidator(model, sample, pipeline)

    def hold_to_reference(self, loop: Loop) -> None:
        """Give a new loop the model's level in the reference file, if that has its scores."""
        if self._reference and (rows := self._reference.rows) is not None:
            pipeline = loop.model.pipeline
            assert isinstance(pipeline.learner, GivenScores)
            targets = pipeline.supervision(rows).targets
            loop.performance.take_reference(rows, pipeline.learner.read(rows), targets)

    def _open(self, source: Any, labels_apart: Any) -> tuple[TrainingData, list[str]]:
        """The rows, and the columns among which the label is. Only the reference may have that."""
        model = self.model
        reference = self._reference
        labels = model.labels
        if reference and reference.has_labels and labels_apart is None:
            source = open_source(source, model.reading)
            if not Target.fits(str(labels.label), source.columns):
                model.labels = replace(labels, label=None)
                data = TrainingData(source, model, label_needed=False)
                model.labels = labels
                return data, reference.source.columns
        data = TrainingData(source, model, labels_apart, label_needed=False)
        return data, [*data.source.columns, *(data.join.added_columns if data.join else [])]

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
        if self._target and not (len(labels) or is_of_classes or self.data.join):
            raise InputError(
                f'The first rows have no labels to tell what "{self.scores[0]}" predicts. '
                "Add --task classify or --task regress."
            )
        if not self._target or not len(labels):
            return "classify" if is_of_classes or len(self.scores) > 1 else "regress"
        if len(labels) <= 2 or len(labels) <= len(self.scores) or scale.kind == "classes":
            return "classify"
        predicted = as_numbers(column_or_nulls(sample, self.scores[0]))
        are_labels = np.isin(predicted[~np.isnan(predicted)], as_numbers(labels)).all()
        are_words = np.isnan(as_numbers(labels)).all()
        may_be_classes = are_labels or are_words or len(self.scores) > 2
        return self._target.task(sample) if may_be_classes else "regress"
