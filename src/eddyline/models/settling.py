"""How a model gets its pipeline: drafts while the first rows come, and then the settled one."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import InputError
from eddyline.base.summary import Summary
from eddyline.features.roles import SETTLE_ROWS
from eddyline.features.single_values import Unusual, require_one_event
from eddyline.features.version_1 import settle_as_version_1
from eddyline.models.first_rows import FirstRows, draft_length, sample_of
from eddyline.models.held_events import HeldEvents
from eddyline.models.learner import Learner
from eddyline.models.model_options import ModelOptions
from eddyline.models.one_event import SingleEvents
from eddyline.models.pipeline import Pipeline
from eddyline.models.prediction_reader import PredictionReader
from eddyline.sources import Source, open_source
from eddyline.sources.parsing.cells import CellRules
from eddyline.sources.parsing.spellings import CellRule
from eddyline.sources.sizes import SAMPLE_BYTES


class SettlingModel(ModelOptions, Summary):
    """The part of a `Model` that commands drive, with batches that a source has read."""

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

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        self._start()

    def _start(self) -> None:
        self.rows = 0
        self.label_hold = 0
        self._begun_in_version_1 = False
        self._hold(None)
        self._reader = PredictionReader()

    def _hold(self, pipeline: Pipeline | None) -> None:
        self._pipeline = pipeline
        self._first_rows = FirstRows()
        self._found_rules = {}
        self._drop_drafts()

    def _drop_drafts(self) -> None:
        self._draft: Pipeline | None = None
        self._held = HeldEvents()
        self._single: SingleEvents | None = None

    def _restore(self) -> None:
        self._drop_drafts()
        self._reader = PredictionReader()
        if (kept := self._first_rows.table) is not None:  # an earlier release kept every column
            self._first_rows.table = kept.select(self.stored_columns(kept.schema.names))

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own plans for single events, since they point into the learner."""
        self._catch_up()
        return vars(self) | {"_single": None}

    @property
    def settled(self) -> bool:
        return self._pipeline is not None

    @property
    def learner(self) -> Learner:
        return self.pipeline.learner

    @property
    def nbytes(self) -> int:
        return self.learner.nbytes if self.rows or self._pipeline else 0

    @property
    def pipeline(self) -> Pipeline:
        """What has settled or, before that, a draft that has learned the rows so far."""
        self._catch_up()
        if pipeline := self._pipeline or self._draft:
            return pipeline
        if (kept := self._first_rows.table) is None:
            raise InputError("The model hasn't learned any rows yet. Call partial_fit first.")
        draft = self._new_pipeline(kept.slice(0, self._draft_length(len(kept))))
        draft.learn(kept, 0)
        self._draft = draft
        return draft

    def take(self, table: pa.Table) -> None:
        """Learn a batch that a source has read already."""
        self._catch_up()
        if self._pipeline is None:
            table = table.select(self.stored_columns(table.schema.names))
        if self._pipeline or self._first_rows.completed_by(table):
            self.settle(table).learn(table, self.rows)
        else:
            self._first_rows.add(table)
            if draft := self._draft_that_outlasts(len(table)):
                draft.learn(table, self.rows)
        self.rows += len(table)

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
            shared = self.learner.shared_rows(other.learner)
            self._pipeline.merge(other._pipeline)
            self.rows += other.rows - shared
        if kept is not None:
            self.take(kept)

    def _encoded(self) -> list[Any]:
        self._catch_up()
        return super()._encoded()

    def settle(self, sample: pa.Table, pipeline: Pipeline | None = None) -> Pipeline:
        """Settle now, on the rows kept so far and then those of `sample`, which aren't learned."""
        self._catch_up()
        if self._pipeline is None and pipeline is None and self._first_rows and not len(sample):
            self._hold(self.pipeline)  # so that its answers stay as they are
        return self._pipeline or self._settle_on(self._first_rows.followed_by(sample), pipeline)

    def with_pipeline(self, pipeline: Pipeline) -> Self:
        """A model with the same options round another fit."""
        twin = copy.copy(self)
        twin._hold(pipeline)
        return twin

    def as_version(self) -> Self:
        """A copy to keep, which owes nothing to the later rows of a batch that it is midway in."""
        twin = self.copy()
        twin.pipeline.encoder.restart_reviews()
        return twin

    def continue_with(self, options: dict[str, Any]) -> None:
        self._catch_up()
        super().continue_with(options)
        if self._pipeline:
            self._pipeline.choose_positive(self.labels)

    def stored_columns(self, names: Iterable[str]) -> list[str]:
        """Those of a batch's columns that the model reads, or may yet. No other is ever stored."""
        roles = self._pipeline.encoder.roles if self._pipeline else {}
        return self._wanted_columns(names, [name for name in roles if not roles[name].used])

    def columns_to_read(
        self, source: Source, joined: Iterable[str] = (), *, label_needed: bool = True
    ) -> list[str] | None:
        """Check the options against a source to learn from, and tell it how to read its cells.

        Returns the columns to read, or None for all. `joined` names columns that will be added to
        the source's own.
        """
        columns = self._check_columns(
            source, joined, label_needed=label_needed, first=not self.rows
        )
        source.cell_rules = self.cell_rules()
        return columns

    def cell_rules(self) -> CellRules:
        """For a source to learn from: the saved rules, or a place for those that it finds."""
        if self._pipeline:
            return CellRules(self._pipeline.encoder.cell_rules)
        return CellRules(dict(self._found_rules), self._found_rules)

    def _single_events(self, event: dict[Any, Any]) -> SingleEvents:
        """The quick way for dicts. Raises `Unusual` if it is not for this dict or this learner."""
        if self._single is None:
            require_one_event(event)
            pipeline = self.pipeline
            if not pipeline.learner.abilities.reads_single_events:
                raise Unusual
            self._single = SingleEvents(pipeline, self._reader.said, self.redaction)
        return self._single

    def _hold_event(self, given: dict[Any, Any], label: Any, weight: Any) -> None:
        """Take one dict among the first rows, or raise `Unusual`."""
        event = self._held.row_of(given, label, weight)
        if self._draft_that_outlasts(1):
            self._single_events(given).learn(given, label, weight, self.rows)
        else:
            self._held.check(event)
        self._held.add(event)
        self.rows += 1
        most_bytes = self._first_rows.nbytes + self._held.most_bytes
        if self.rows >= SETTLE_ROWS or most_bytes >= SAMPLE_BYTES:
            self._catch_up()

    def _catch_up(self) -> None:
        """Do for the events that were taken one by one all else that a batch of them gets."""
        if events := self._held.release():
            source = open_source(events, self.reading)
            source.cell_rules = self.cell_rules()
            table = concat(source.batches(ordered=False))
            if self._first_rows.add(table.select(self.stored_columns(table.schema.names))):
                self._settle_on(self._first_rows.followed_by(pa.table({})))
        if self._single:
            self._single.catch_up()

    def _draft_length(self, rows: int) -> int:
        return rows if self._begun_in_version_1 else draft_length(rows)

    def _draft_that_outlasts(self, rows: int) -> Pipeline | None:
        """The draft, unless so many more rows call for another. Then it is dropped."""
        if self._draft_length(self.rows + rows) != self._draft_length(self.rows):
            self._draft = None
            self._single = None
        return self._draft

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
