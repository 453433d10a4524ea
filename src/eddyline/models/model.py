"""The model that users hold: any kind of learner, behind features that need no set-up."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any, Self, Unpack

import numpy as np
import pyarrow as pa

from eddyline.base.columns import Values, concat, find_column, match_column
from eddyline.base.errors import InputError, require_choice, suggest
from eddyline.base.options import Columns, Labels, Learning, Reading, group_options
from eddyline.base.options.keywords import ModelKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.base.summary import Summary
from eddyline.base.units import parse_bytes
from eddyline.features.renewal import BLOCK
from eddyline.features.roles import Role, require_columns, wanted_columns
from eddyline.features.single import event_row
from eddyline.features.single_values import Event
from eddyline.features.terms import require_crosses
from eddyline.features.version_1 import settle_as_version_1
from eddyline.models.ancestry import AdditiveLearner
from eddyline.models.catalog import MODELS
from eddyline.models.examples import as_rows, as_table, has_no_rows, with_column
from eddyline.models.first_rows import FirstRows, draft_length, sample_of
from eddyline.models.learner import Feature, Learner, Scores
from eddyline.models.one_event import EventLearner
from eddyline.models.pipeline import SAMPLE_WEIGHT, Pipeline, feature_columns
from eddyline.models.prediction_reader import PredictionReader
from eddyline.models.target import Target
from eddyline.sources import Source, open_source
from eddyline.sources.ordering import shuffle
from eddyline.sources.parsing.cells import CellRules
from eddyline.sources.parsing.spellings import CellRule
from eddyline.sources.sizes import SAMPLE_BYTES

#: `fit` goes over few rows again until it has made this many steps, in this many passes at most.
_FIT_STEPS = 20_000
_MOST_PASSES = 50
#: However many events of this length wait, they can't bring a sample to its size in bytes.
_SMALL_EVENT = SAMPLE_BYTES // (2 * BLOCK * 8)
#: The options that only a command can honour, since it keeps rows until their labels are due.
_ABOUT_WAITING = ("label_delay", "label_time", "label_timeout", "labels", "wait")
#: What the label is called when it comes as `y`: the first of these that no column has.
_LABEL_NAMES = ("label", "y", "the label")


@with_options_shown
class Model(Summary):
    """Learns from paths, frames, arrays, Arrow data or dicts, and predicts them.

    Roles and scales settle on the first 4,096 rows. Until then `partial_fit` keeps those rows, and
    the model answers from a draft.

    Parameters
    ----------
    label
        What to predict: a column, or a comparison such as `"delay > 15"`. Leave it out if the
        labels come as `y`.
    kind
        The kind of learner, as `--model` names it.

    Examples
    --------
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
    #: Until it settles: its rows, and the decimal commas and units that their cells were in.
    _first_rows: FirstRows
    _found_rules: dict[str, CellRule]
    #: Whether it was saved in format version 1 before it settled, and so settles as it would have.
    _begun_in_version_1: bool
    _pipeline: Pipeline | None

    def __init__(
        self, label: str | None = None, kind: str = "auto", **options: Unpack[ModelKeywords]
    ) -> None:
        for name in _ABOUT_WAITING:
            if options.get(name) is not None:
                raise InputError(
                    f"A Model learns each label as soon as it is given, so it would ignore {name}. "
                    "For labels that come later, use eddyline.learn or eddyline.run."
                )
        self._configure({"label": label, "model": kind, **options})

    @classmethod
    def for_stream(cls, **options: Any) -> Self:
        """A model with a command's options, which may say when labels become known."""
        model = object.__new__(cls)
        model._configure(options)
        return model

    def _configure(self, options: dict[str, Any]) -> None:
        groups = group_options(options, Reading, Columns, Labels, Learning)
        self.reading, self.columns, self.labels, self.learning = groups
        require_choice("model", self.learning.model, MODELS)
        if self.learning.budget is not None:
            parse_bytes(self.learning.budget)  # to refuse a slip now, and not after 4,096 rows
        self.redaction = NO_REDACTION.including(self.reading.redact)
        self._start()

    def _start(self) -> None:
        self.rows = 0
        self.label_hold = 0
        self._begun_in_version_1 = False
        self._hold(None)
        self._restore()

    def _hold(self, pipeline: Pipeline | None) -> None:
        self._pipeline = pipeline
        self._first_rows = FirstRows()
        self._found_rules = {}
        self._draft: Pipeline | None = None
        self._unnoticed: list[Event] = []
        self._event_learner: EventLearner | None = None

    def _restore(self) -> None:
        self._draft = None
        self._unnoticed = []
        self._event_learner = None
        self._reader = PredictionReader()
        if (kept := self._first_rows.table) is not None:  # an earlier release kept every column
            self._first_rows.table = kept.select(self.stored_columns(kept.schema.names))

    @property
    def settled(self) -> bool:
        return self._pipeline is not None

    @property
    def pipeline(self) -> Pipeline:
        """What has settled or, before that, a draft that has learned the rows so far."""
        self._catch_up()
        if self._pipeline:
            return self._pipeline
        if (kept := self._first_rows.table) is None:
            raise InputError("The model hasn't learned any rows yet. Call partial_fit first.")
        if self._draft is None:
            draft = self._new_pipeline(kept.slice(0, self._draft_length(len(kept))))
            draft.learn(kept, 0)
            self._draft = draft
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

    def fit(self, X: Any, y: Values | None = None, sample_weight: Values | None = None) -> Self:
        """Start afresh, and learn a set of rows. The model keeps none of them.

        Without `time` the rows are shuffled, and a small set is learned several times over.

        Parameters
        ----------
        X, y, sample_weight
            As for `partial_fit`.

        Examples
        --------
        >>> Model().fit([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"]).predict([[8]])
        array(['high'], dtype=object)
        """
        fresh = copy.copy(self)
        fresh._start()
        source = fresh._source_to_learn(as_rows(X), y, sample_weight)
        columns = fresh.columns_to_read(source)
        for turn in range(_MOST_PASSES):
            tables = source.batches(columns, activity="Learning")
            for table in tables if source.time else shuffle(tables, self.learning.seed + turn):
                fresh.take(table)
            if not fresh.settled:
                fresh._settle_on(fresh._first_rows.followed_by(pa.table({})))
            once = source.time or not source.repeatable or fresh.learner.abilities.exact_in_one_pass
            if once or fresh.rows >= _FIT_STEPS:
                break
        vars(self).update(vars(fresh))
        return self

    def partial_fit(
        self, X: Any, y: Values | None = None, sample_weight: Values | None = None
    ) -> Self:
        """Learn every row that has a label, in order.

        Parameters
        ----------
        X
            A path; a pandas, Polars or Arrow table; a NumPy or SciPy matrix; a dict of columns; or
            one row or a list of rows, as dicts.
        y
            The label's column, if `X` doesn't hold it.
        sample_weight
            How much each row counts.
        """
        if type(X) is dict and sample_weight is None and self._learn_event(X, y):
            return self
        self._catch_up()
        rows = as_rows(X, self._matrix_names)
        if not has_no_rows(rows):
            source = self._source_to_learn(rows, y, sample_weight)
            for table in source.batches(self.columns_to_read(source), activity="Learning"):
                self.take(table)
        return self

    def predict(self, X: Any, threshold: float | None = None, *, live: bool = False) -> np.ndarray:
        """A quantity for each row, or a class in the spelling of the labels.

        Parameters
        ----------
        X
            Rows, in any form that `partial_fit` takes.
        threshold
            Of two classes, the probability from which the positive one is predicted.
        live
            Take each row as the stream's next event, and so use what the latest labels showed. For
            a loop that predicts and learns in turn.
        """
        learner = self._current.learner
        scores = self._all_scores(X, live)
        if learner.task == "regress":
            if threshold is not None:
                raise InputError("--threshold is for a label with two classes, not a quantity.")
            return scores[:, 0]
        classes = learner.classes
        if threshold is None and classes.order:  # without Arrow, which is slow for one event
            return classes.spelled[scores.take(classes.order, axis=1).argmax(axis=1)]
        return classes.choose(scores, threshold).to_numpy(zero_copy_only=False)

    def predict_proba(self, X: Any, *, live: bool = False) -> Scores:
        """A column for each of `classes_`. Of two classes, the positive one is the second.

        Parameters
        ----------
        X, live
            As for `predict`.
        """
        return self._current.learner.probabilities(self._all_scores(X, live))

    def top_features(self, count: int = 10, order: str = "evidence") -> list[Feature]:
        """The features that matter most.

        Parameters
        ----------
        count
            How many.
        order
            `"evidence"` for those that move many predictions, or `"weight"` for the heaviest.
        """
        require_choice("order", order, ("evidence", "weight"))
        rank = self.learner.top_features if order == "evidence" else self.learner.heaviest_features
        return rank(count)

    def forget(self, X: Any, y: Values | None = None, sample_weight: Values | None = None) -> Self:
        """Take rows out again, where the kind of model can. After an error, nothing has changed.

        Parameters
        ----------
        X, y, sample_weight
            The rows, as `partial_fit` was given them.
        """
        pipeline = copy.deepcopy(self.pipeline)
        rows = as_rows(X, self._matrix_names)
        if has_no_rows(rows):
            return self
        source = self._source_to_learn(rows, y, sample_weight)
        for table in source.batches(self.columns_to_read(source), activity="Forgetting"):
            pipeline.unlearn(table)
        self.rows = max(self.rows - source.rows, 0)
        self._hold(pipeline)
        return self

    def merge(self, other: Self) -> None:
        self._require_same(other)
        self._catch_up()
        other._catch_up()
        if difference := self._difference(other):
            raise InputError(f"Can't merge: they differ in {difference}.")
        if other._pipeline is None:
            kept = other._first_rows.table
        elif self._pipeline is None:
            kept = self._first_rows.table
            self.rows = other.rows
            self._hold(copy.deepcopy(other._pipeline))
        else:
            kept = None
            learner = self._pipeline.learner
            additive = isinstance(learner, AdditiveLearner)
            shared = learner.shared_rows(other.learner) if additive else 0  # type: ignore[attr-defined]
            self._pipeline.merge(other._pipeline)
            self.rows += other.rows - shared
        if kept is not None:
            self.take(kept)

    def to_bytes(self) -> bytes:
        self._catch_up()
        return super().to_bytes()

    def describe(self, top: int = 10) -> dict[str, Any]:
        given = {"kind": self.learning.model, "label": self.labels.label, "rows": self.rows}
        about = given | self.redaction.facts()
        if self._pipeline is None and not self._first_rows:
            return {**about, "bytes": 0}
        learner = self.learner
        encoder = self.pipeline.encoder
        if learner.task == "classify":
            about["classes"] = [learner.classes.labels[index] for index in learner.classes.order]
        if encoder.seen.odd_cells:
            about["odd_cells"] = dict(encoder.seen.odd_cells)
        return {
            **about,
            "task": learner.task,
            "roles": {name: str(role) for name, role in self.roles.items()},
            **learner.describe(top),
            "bytes_beside": {**learner.bytes_beside, "encoder": encoder.nbytes},
            **about,
        }

    def continue_with(self, options: dict[str, Any]) -> None:
        """Take options for another stream. Those that fixed the model can't change."""
        self.redaction.require_key()
        groups = (self.reading, self.columns, self.labels, self.learning)
        stored = {name: value for group in groups for name, value in asdict(group).items()}
        about_the_files = {"format": "auto", "encoding": None, "date_order": "auto"}
        given = {**stored, **about_the_files, "label_time": None, "label_timeout": None, **options}
        wanted = Model.for_stream(**given)
        if difference := self._difference(wanted):
            raise InputError(
                f"The saved model differs from the options in {difference}. "
                "Leave that option out, or start a new model."
            )
        self.reading = wanted.reading
        self.labels = wanted.labels
        if self._pipeline:
            self._pipeline.choose_positive(self.labels)

    def settle(self, sample: pa.Table, pipeline: Pipeline | None = None) -> Pipeline:
        """Settle now, on the rows kept so far and then those of `sample`, which aren't learned."""
        self._catch_up()
        if self._pipeline is None and pipeline is None and self._first_rows and not len(sample):
            self._hold(self.pipeline)  # so that its answers stay as they are
        return self._pipeline or self._settle_on(self._first_rows.followed_by(sample), pipeline)

    def with_pipeline(self, pipeline: Pipeline) -> Self:
        """A model with the same options round another fit."""
        self._catch_up()
        twin = copy.copy(self)
        twin._hold(pipeline)
        return twin

    def stored_columns(self, names: Iterable[str]) -> list[str]:
        """Those of a batch's columns that the model reads, or may yet. No other is ever stored."""
        names = list(names)
        labels = self.labels
        label = Target.column_of(labels.label or "label", names)
        jobs = (label, labels.weight, labels.label_time, self.reading.time, SAMPLE_WEIGHT)
        wanted: set[str | None] = {
            *wanted_columns(names, feature_columns(self.columns, self.learning))
        }
        if self._pipeline:
            roles = self._pipeline.encoder.roles
            wanted -= {match_column(name, names) for name in roles if not roles[name].used}
        wanted -= {labels.id and match_column(labels.id, names)}
        wanted |= {match_column(name, names) for name in jobs if name}
        return [name for name in names if name in wanted]

    def columns_to_read(
        self, source: Source, joined: Iterable[str] = (), *, label_needed: bool = True
    ) -> list[str] | None:
        """Check the options against a source to learn from, and tell it how to read its cells.

        Returns the columns to read, or None for all. `joined` names columns that will be added to
        the source's own.
        """
        names = [*source.columns, *joined]
        labels = self.labels
        label = labels.label or ("label" if names == ["label", "features"] else None)  # libsvm
        if label is None and label_needed:
            raise InputError(f"Say what to predict, with --label. {suggest('', names)}")
        needed = [Target.parse(label, names, source.name).column] if label else []
        for name in needed if label_needed else ():
            source.expect(name)
        others = filter(None, (labels.weight, labels.label_time))
        needed += [find_column(name, names, source.name) for name in others]
        needed += [SAMPLE_WEIGHT] if SAMPLE_WEIGHT in names else []
        self.redaction.require_clear("learning", *needed)
        self.redaction.require_clear("--numeric", *self.columns.numeric)
        columns = feature_columns(self.columns, self.learning)
        if not self.rows:
            NO_REDACTION.require_new_columns(self.reading.redact, source.columns, source.name)
            require_columns(names, columns, source.name)
            require_crosses(names, columns, self.reading.time, source.name)
        source.has_unused_columns |= bool(columns.ignore)
        source.cell_rules = self.cell_rules()
        return [*columns.features, *needed] if columns.features else None

    def cell_rules(self) -> CellRules:
        """For a source to learn from: the saved rules, or a place for those that it finds."""
        if self._pipeline:
            return CellRules(self._pipeline.encoder.cell_rules)
        return CellRules(dict(self._found_rules), self._found_rules)

    def batches_to_predict(
        self, source: Source, keep: dict[str, str], also: Iterable[str] = ()
    ) -> Iterator[pa.Table]:
        """The rows of `source`, in its order. Says what they lack, or have that is unfamiliar.

        `keep` maps columns to the names under which their own text is added. `also` names further
        columns to read, such as the label.
        """
        step = self.pipeline.batch_rows
        for table in self._reader.batches(source, self.pipeline.encoder, keep, also):
            yield from (table.slice(start, step) for start in range(0, len(table), step))

    def take(self, table: pa.Table) -> None:
        """Learn a batch that a source has read already."""
        self._catch_up()
        if self._pipeline is None:
            table = table.select(self.stored_columns(table.schema.names))
        if self._pipeline or self._first_rows.completed_by(table):
            self.settle(table).learn(table, self.rows)
        else:
            self._first_rows.add(table)
            if self._draft_length(self.rows + len(table)) != self._draft_length(self.rows):
                self._draft = None
            if self._draft:
                self._draft.learn(table, self.rows)
        self.rows += len(table)

    @property
    def _current(self) -> Pipeline:
        """The pipeline, whose encoder may not have noticed the latest events yet."""
        return self._pipeline or self._draft or self.pipeline

    def _learn_event(self, given: dict[Any, Any], y: Any) -> bool:
        """The quick way to learn one dict. Returns False if it needs the way of a table."""
        pipeline = self._pipeline or self._draft
        if not pipeline or self.redaction or not pipeline.learner.abilities.reads_single_events:
            return False
        if y is not None and pipeline.target:
            given = {**given, pipeline.target.column: y}
        found = self._events_for(pipeline).read(given, self.rows)
        if not found or not (self._pipeline or self._draft_outlasts(found[0])):
            return False
        if not self._events_for(pipeline).learn(*found):
            return False
        self._unnoticed.append(found[0])
        self.rows += 1
        if self.rows % BLOCK == 0:
            self._catch_up()
        return True

    def _events_for(self, pipeline: Pipeline) -> EventLearner:
        if self._event_learner is None or self._event_learner.pipeline is not pipeline:
            self._event_learner = EventLearner(pipeline)
        return self._event_learner

    def _draft_length(self, rows: int) -> int:
        return rows if self._begun_in_version_1 else draft_length(rows)

    def _draft_outlasts(self, event: Event) -> bool:
        """Whether the draft will still stand after this event, which is sure to be a small one."""
        small = len(str(event)) < _SMALL_EVENT and list not in map(type, event.values())
        same_draft = self._draft_length(self.rows + 1) == self._draft_length(self.rows)
        return small and same_draft and self._first_rows.nbytes < SAMPLE_BYTES / 2

    def _catch_up(self) -> None:
        """Do for the events that were learned one by one all else that a batch of them gets."""
        if not self._unnoticed:
            return
        events, self._unnoticed = self._unnoticed, []
        source = open_source(events, self.reading)
        source.cell_rules = self.cell_rules()
        table = concat(source.batches(ordered=False))
        if self._pipeline is None:
            table = table.select(self.stored_columns(table.schema.names))
            self._first_rows.add(table)
        self._current.encoder.notice(table, self.rows - len(events))

    def _all_scores(self, X: Any, live: bool) -> Scores:
        pipeline = self._current
        learner = pipeline.learner
        score = learner.live_scores if live else learner.scores
        if type(X) is dict and learner.abilities.reads_single_events:
            if self.redaction:
                row = event_row(pipeline.encoder, X, self.redaction)
            else:
                row = self._events_for(pipeline).row_of(X)
            if row and self._reader.has_said_all_of(row):
                return score(row)
        rows = as_rows(X, self._matrix_names)
        if has_no_rows(rows):
            return np.empty((0, learner.outputs))
        source = open_source(rows, replace(self.reading, time=None), self.redaction)
        tables = self.batches_to_predict(source, {})
        return np.concatenate([score(pipeline.rows(table)) for table in tables])

    def _source_to_learn(self, rows: Any, y: Values | None, weights: Values | None) -> Source:
        if y is None and weights is None:
            return open_source(rows, self.reading, self.redaction)
        table = as_table(rows)
        names = table.schema.names
        if y is not None:
            free = (name for name in _LABEL_NAMES if match_column(name, names) is None)
            label = self.labels.label or next(free)
            table = with_column(table, Target.column_of(label, names), y, "y")
            self.labels = replace(self.labels, label=label)
        if weights is not None:
            table = with_column(table, SAMPLE_WEIGHT, weights, "sample_weight")
        return open_source(table, self.reading, self.redaction)

    def _matrix_names(self) -> list[str]:
        """The columns that a matrix stands for; none if some have numbers that it doesn't use."""
        if not self.rows:
            return []
        encoder = self.pipeline.encoder
        names = list(encoder.roles)
        numbered = any(map(str.isdigit, names))
        options = (*encoder.reserved, *self.columns.features, *self.columns.ignore)
        gaps = names != list(map(str, range(len(names)))) or any(map(str.isdigit, options))
        return [] if numbered and gaps else names

    def _settle_on(self, rows: pa.Table, pipeline: Pipeline | None = None) -> Pipeline:
        if pipeline is None:
            pipeline = self._new_pipeline(sample_of(rows))
            pipeline.announce(sample_of(rows))
        else:
            pipeline.encoder.adopt(self._found_rules)
        if self._first_rows.table is not None:
            pipeline.learn(self._first_rows.table, 0)
        self._hold(pipeline)
        return pipeline

    def _new_pipeline(self, sample: pa.Table) -> Pipeline:
        pipeline = Pipeline.settle(sample, self.reading, self.columns, self.labels, self.learning)
        if self._begun_in_version_1:
            settle_as_version_1(pipeline.encoder, sample)
        pipeline.encoder.adopt(self._found_rules)
        return pipeline

    def _difference(self, other: "Model") -> str | None:
        """The first setting that would give the other model's numbers another meaning."""
        ours = self._settings()
        theirs = other._settings()
        names = (name for name in ours if _plain(ours[name]) != _plain(theirs[name]))
        return next((f"{name} ({ours[name]} and {theirs[name]})" for name in names), None)

    def _settings(self) -> dict[str, Any]:
        label = {"label": self.labels.label, "task": self.labels.task}
        clock = {"time": self.reading.time, "timezone": self.reading.timezone}
        given = asdict(self.columns) | asdict(self.learning)
        # A model that release 0.1.0 saved before it settled is given this setting when it opens.
        given["set"] = tuple(each for each in self.learning.set if each.lower() != "lasting=false")
        return {**label, **clock, "redaction": self.redaction, **given}


def _plain(setting: Any) -> str:
    return "".join(str(setting).casefold().split())
