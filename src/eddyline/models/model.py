"""The model that users hold: any kind of learner, behind features that need no set-up."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat, find_column, match_column
from eddyline.base.errors import InputError, log, require_choice, suggest
from eddyline.base.options import Columns, Labels, Learning, Reading, group_options
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.base.summary import Summary
from eddyline.features.encoder import require_crosses
from eddyline.features.roles import SETTLE_ROWS, Role, require_columns
from eddyline.features.single import event_row
from eddyline.models.catalog import MODELS
from eddyline.models.learner import Feature, Learner, Scores
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.pipeline import Pipeline
from eddyline.models.target import Target
from eddyline.sources import Source, open_source

#: The most scores made at once, which bounds memory when there are many classes.
MOST_SCORES = 1 << 21


class Model(Summary):
    """Learns from paths, frames, Arrow data or lists of dicts, and predicts them.

    `options` are those of `eddyline learn`, such as `features`, `time`, `budget` and `set`.
    Roles and scales settle on the first 4,096 rows. Until then the model keeps those rows, and
    answers from a temporary fit of them.

    >>> model = Model(label="bought", budget="64KB")
    >>> visits = [{"page": "cart", "bought": "yes"}, {"page": "blog", "bought": "no"}] * 50
    >>> model.partial_fit(visits).predict([{"page": "cart"}]).tolist()
    ['yes']
    >>> sorted(feature.name for feature in model.top_features(2))
    ['page=blog', 'page=cart']
    """

    kind = "model"

    reading: Reading
    columns: Columns
    labels: Labels
    learning: Learning
    redaction: Redaction
    #: How many rows the model has been given, with a label or without.
    rows: int
    #: How long labels were held so that no class came first, as `serve` must hold them too.
    label_hold: int
    _buffer: pa.Table | None
    _pipeline: Pipeline | None

    def __init__(self, label: str | None = None, kind: str = "auto", **options: Any) -> None:
        given = {"label": label, "model": kind, **options}
        groups = group_options(given, Reading, Columns, Labels, Learning)
        self.reading, self.columns, self.labels, self.learning = groups
        require_choice("model", self.learning.model, MODELS)
        self.redaction = NO_REDACTION.including(self.reading.redact)
        self.rows, self.label_hold, self._buffer, self._pipeline = 0, 0, None, None
        self._restore()

    def _restore(self) -> None:
        self._draft: Pipeline | None = None
        self._said_absent: set[str] = set()

    @property
    def settled(self) -> bool:
        return self._pipeline is not None

    @property
    def pipeline(self) -> Pipeline:
        """What has settled or, before that, a temporary fit of the rows so far."""
        if self._pipeline:
            return self._pipeline
        if self._buffer is None:
            raise InputError("The model hasn't learned any rows yet. Call partial_fit first.")
        if self._draft is None:
            self._draft = self._new_pipeline(self._buffer)
            _learn(self._draft, self._buffer, 0)
        return self._draft

    @property
    def learner(self) -> Learner:
        return self.pipeline.learner

    @property
    def roles(self) -> dict[str, Role]:
        return self.pipeline.encoder.roles

    @property
    def classes_(self) -> np.ndarray:
        return self.learner.classes_

    @property
    def nbytes(self) -> int:
        return self.learner.nbytes if self.rows or self._pipeline else 0

    def partial_fit(self, data: Any) -> Self:
        """Learn every row of `data` that has a label."""
        source = open_source(data, self.reading, self.redaction)
        for table in source.batches(self.columns_to_read(source), activity="Learning"):
            self.take(table)
        return self

    def predict(self, data: Any, threshold: float | None = None) -> np.ndarray:
        """A quantity for each row, or a class in the spelling of the labels."""
        scores = self._all_scores(data)
        if self.learner.task == "regress":
            return scores[:, 0]
        classes = self.learner.classes
        if threshold is None and classes.order:  # without Arrow, which is slow for one event
            return classes.spelled[scores.take(classes.order, axis=1).argmax(axis=1)]
        return classes.choose(scores, threshold).to_numpy(zero_copy_only=False)

    def predict_proba(self, data: Any) -> Scores:
        """A column for each of `classes_`. Of two classes, the positive one is the second."""
        return self.learner.probabilities(self._all_scores(data))

    def top_features(self, count: int = 10, order: str = "evidence") -> list[Feature]:
        """The features that move many predictions or, with `order="weight"`, the heaviest."""
        require_choice("order", order, ("evidence", "weight"))
        rank = self.learner.top_features if order == "evidence" else self.learner.heaviest_features
        return rank(count)

    def forget(self, data: Any) -> Self:
        """Take rows out again, where the kind of model can. After an error, nothing has changed."""
        pipeline, forgotten = copy.deepcopy(self.pipeline), 0
        source = open_source(data, self.reading, self.redaction)
        for table in source.batches(self.columns_to_read(source), activity="Forgetting"):
            pipeline.learner.unlearn(pipeline.rows(table), pipeline.supervision(table))
            forgotten += len(table)
        self.rows, self._buffer, self._pipeline = max(self.rows - forgotten, 0), None, pipeline
        return self

    def merge(self, other: Self) -> None:
        self._require_same(other)
        if difference := self._difference(other):
            raise InputError(f"Can't merge: they differ in {difference}.")
        if other._pipeline is None:
            if other._buffer is not None:
                self.take(other._buffer)
        elif self._pipeline is None:
            buffer, self._buffer = self._buffer, None
            self.rows, self._pipeline = other.rows, copy.deepcopy(other._pipeline)
            if buffer is not None:
                self.take(buffer)
        else:
            self._pipeline.merge(other._pipeline)
            self.rows += other.rows

    def describe(self, top: int = 10) -> dict[str, Any]:
        given = {"kind": self.learning.model, "label": self.labels.label, "rows": self.rows}
        about = given | self.redaction.facts()
        if self._pipeline is None and self._buffer is None:
            return {**about, "bytes": 0}
        learner = self.learner
        if learner.task == "classify":
            about["classes"] = [learner.classes.labels[index] for index in learner.classes.order]
        roles = {name: str(role) for name, role in self.roles.items()}
        beside = {"bytes_beside": {**learner.bytes_beside, "encoder": self.pipeline.encoder.nbytes}}
        return {
            **about,
            "task": learner.task,
            "roles": roles,
            **learner.describe(top),
            **beside,
            **about,
        }

    def continue_with(self, options: dict[str, Any]) -> None:
        """Take options for another stream. Those that fixed the model can't change."""
        self.redaction.require_key()
        groups = (self.reading, self.columns, self.labels, self.learning)
        stored = {name: value for group in groups for name, value in asdict(group).items()}
        about_the_files = {"format": "auto", "encoding": None, "date_order": "auto"}
        given = {**stored, **about_the_files, "label_time": None, "label_timeout": None, **options}
        wanted = Model(kind=given.pop("model"), **given)
        if difference := self._difference(wanted):
            raise InputError(
                f"The saved model differs from the options in {difference}. "
                "Leave that option out, or start a new model."
            )
        self.reading, self.labels = wanted.reading, wanted.labels

    def settle(self, sample: pa.Table, pipeline: Pipeline | None = None) -> Pipeline:
        """Settle now, on the rows kept so far and then those of `sample`, which aren't learned."""
        if self._pipeline is None:
            kept, self._buffer = self._buffer, None
            sample = (sample if kept is None else concat([kept, sample])).slice(0, SETTLE_ROWS)
            self._pipeline = pipeline or self._new_pipeline(sample)
            if pipeline is None:
                self._pipeline.announce(sample)
            if kept is not None:
                _learn(self._pipeline, kept, 0)
        return self._pipeline

    def with_pipeline(self, pipeline: Pipeline) -> Self:
        """A model with the same options round another fit."""
        twin = copy.copy(self)
        twin._buffer, twin._pipeline = None, pipeline
        return twin

    def columns_to_read(
        self, source: Source, joined: Iterable[str] = (), *, label_needed: bool = True
    ) -> list[str] | None:
        """Check the options against a source to learn from. None means all of its columns.

        `joined` names columns that will be added to the source's own.
        """
        names, labels = [*source.columns, *joined], self.labels
        label = labels.label or ("label" if names == ["label", "features"] else None)  # libsvm
        if label is None and label_needed:
            raise InputError(f"Say what to predict, with --label. {suggest('', names)}")
        needed = [Target.parse(label, names, source.name).column] if label else []
        needed += [
            find_column(n, names, source.name) for n in (labels.weight, labels.label_time) if n
        ]
        self.redaction.require_clear("learning", *needed)
        self.redaction.require_clear("--numeric", *self.columns.numeric)
        if not self.rows:
            NO_REDACTION.require_new_columns(self.reading.redact, source.columns, source.name)
            require_columns(names, self.columns, source.name)
            require_crosses(names, self.columns, self.reading.time, source.name)
        return [*self.columns.features, *needed] if self.columns.features else None

    def batches_to_predict(self, source: Source, keep: dict[str, str]) -> Iterator[pa.Table]:
        """The rows of `source`, in its order. Says which of the model's columns it lacks.

        `keep` maps columns to the names under which their own text is added.
        """
        time = self.reading.time
        wanted = [field.name for field in self.pipeline.encoder.used()] + ([time] if time else [])
        absent = [name for name in wanted if match_column(name, source.columns) is None]
        if wanted and absent == wanted and source.paths:
            raise InputError(
                f"{source.name} has none of the model's columns ({', '.join(wanted[:10])})."
            )
        if unsaid := [name for name in absent if name not in self._said_absent]:
            self._said_absent.update(unsaid)
            log.warning(
                f"Taken as missing, since {source.name} lacks it: {', '.join(unsaid[:20])}."
            )
        step = MOST_SCORES // self.learner.outputs
        columns = wanted if absent != wanted else None
        for table in source.batches(
            columns,
            ordered=False,
            times=wanted[-1:] if time else (),
            verbatim=keep,
            activity="Predicting",
        ):
            yield from (table.slice(start, step) for start in range(0, len(table), step))

    def _all_scores(self, data: Any) -> Scores:
        linear = isinstance(self.learner, LinearLearner)
        row = event_row(self.pipeline.encoder, data, self.redaction) if linear else None
        if row and row.absent <= self._said_absent:  # or else the batch path warns of them, once
            return self.learner.scores(row)
        source, pipeline = (
            open_source(data, replace(self.reading, time=None), self.redaction),
            self.pipeline,
        )
        return np.concatenate(
            [
                pipeline.learner.scores(pipeline.rows(table))
                for table in self.batches_to_predict(source, {})
            ]
        )

    def take(self, table: pa.Table) -> None:
        """Learn a batch that a source has read already."""
        if self._pipeline is None and self.rows + len(table) < SETTLE_ROWS:
            kept = [] if self._buffer is None else [self._buffer]
            self._buffer, self._draft = concat([*kept, table]).combine_chunks(), None
        else:
            _learn(self.settle(table), table, self.rows)
        self.rows += len(table)

    def _new_pipeline(self, sample: pa.Table) -> Pipeline:
        return Pipeline.settle(sample, self.reading, self.columns, self.labels, self.learning)

    def _difference(self, other: "Model") -> str | None:
        """The first setting that would give the other model's numbers another meaning."""
        ours, theirs = self._settings(), other._settings()
        names = (name for name in ours if _plain(ours[name]) != _plain(theirs[name]))
        return next((f"{name} ({ours[name]} and {theirs[name]})" for name in names), None)

    def _settings(self) -> dict[str, Any]:
        label = {"label": self.labels.label, "task": self.labels.task}
        clock = {"time": self.reading.time, "timezone": self.reading.timezone}
        given = asdict(self.columns) | asdict(self.learning)
        return {**label, **clock, "redaction": self.redaction, **given}


def _plain(setting: Any) -> str:
    return "".join(str(setting).casefold().split())


def _learn(pipeline: Pipeline, table: pa.Table, first_row: int) -> None:
    pipeline.encoder.notice(table, first_row)
    pipeline.learner.learn(
        pipeline.rows(table, first_row + np.arange(len(table))), pipeline.supervision(table)
    )
