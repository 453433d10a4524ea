"""Taking a model through its rows: a stream in its order, or a file as a set of rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import concat
from eddyline.base.errors import log, quietly
from eddyline.cluster.rounds import learn_parts
from eddyline.cluster.team import Cluster
from eddyline.commands.training_data import TrainingData
from eddyline.features.roles import infer_roles
from eddyline.features.view import ColumnView
from eddyline.insights.row_sets.held_out import HeldOut, Tail, new_metrics
from eddyline.insights.row_sets.order import OrderMatters, shuffled, while_unordered
from eddyline.insights.row_sets.small_sets import EncodedExamples, SmallSet, without_ranges
from eddyline.loop.validator import ProgressiveValidator, with_sample_first
from eddyline.models.catalog import abilities_of
from eddyline.models.first_rows import sample_of
from eddyline.models.learner import NO_SUPERVISION, Schedule
from eddyline.models.model import Model
from eddyline.models.target import Target
from eddyline.sources import Source
from eddyline.sources.sizes import SAMPLE_BYTES

#: A set of up to this many rows, in `SAMPLE_BYTES`, is held in memory and cross-validated.
SMALL_ROWS = 20_000

#: A column that a shuffle carries along for neighbours, which name rows by their place.
_PLACE = "(place)"

Tables = Callable[[], Iterator[pa.Table]]


class Trained(NamedTuple):
    model: Model
    #: The first pass, which predicted each row before it was learned.
    validator: ProgressiveValidator
    passes: int
    shuffled: bool = False
    held_out: HeldOut | None = None
    left_alone: dict[str, float] | None = None


def is_set(model: Model, data: TrainingData) -> bool:
    """Whether the rows can be read again, and no option gives their order a meaning."""
    labels = model.labels
    timed = model.reading.time or labels.label_delay or labels.label_time or data.join
    fading = any(setting.startswith(("window", "half")) for setting in model.learning.set)
    return data.source.repeatable and not (timed or fading or model.learning.history_columns)


def without_history(model: Model) -> None:
    """In a set of rows nothing is recent."""
    if not model.settled and abilities_of(model.learning.model).reads_history:
        model.learning = replace(model.learning, history=("none",))


@dataclass(frozen=True)
class Training:
    """`model` is the start, which may be new. Each method takes it to the end."""

    model: Model
    data: TrainingData
    #: None leaves it to the size of the rows.
    epochs: int | None
    #: False spares a small set its cross-validation, for a caller that has done its own.
    validates: bool = True
    #: Gives a batch with whatever workers have read of it.
    view_of: Callable[[pa.Table], pa.Table | ColumnView] = ColumnView

    def run(self, cluster: Cluster, *, as_set: bool) -> Trained:
        """Workers learn a part each where that is sound, and otherwise read for one learner."""
        if cluster and self._can_be_divided():
            return self._on_workers(cluster, as_set=as_set)
        with cluster.reading(self.data.source) as view_of:
            training = replace(self, view_of=view_of)
            return training.as_set() if as_set else training.in_order()

    def in_order(self) -> Trained:
        model = self.model
        is_new = not model.rows
        validator, tables = self._begin(model, partial(self.data.batches, "Learning"))
        self._take(validator, tables)
        if is_new:
            validator.require_something_learned()
        left_alone = model.learner.left_alone()
        for _ in range(1, self.epochs or 1):
            model.learner.end_first_pass()
            tables = with_sample_first(self.data.batches("Learning"))
            self._take(ProgressiveValidator(model, sample := next(tables)), chain([sample], tables))
        model.learner.expect(())
        return Trained(model, validator, self.epochs or 1, left_alone=left_alone)

    def as_set(self) -> Trained:
        """A large file is shuffled only if it turns out to need it, since that takes a disk."""
        without_history(self.model)
        places: list[Integers] = []
        if (rows := self._small_set()) is not None:
            trained = self._learn_small(concat(self._shuffled([rows], places)).combine_chunks())
        else:
            try:
                return self._learn_large(self.model.copy(), self._unordered)
            except OrderMatters as found:
                log.info(f'Rows that lie together are alike in "{found}", so they are shuffled.')
            trained = self._learn_large(
                self.model, lambda: self._shuffled(self.data.batches("Reading"), places)
            )
        if places:
            trained.model.learner.renumber(np.concatenate(places))
        return trained._replace(shuffled=True)

    def _can_be_divided(self) -> bool:
        """Not if labels come late: a round would start from some that aren't due yet."""
        labels = self.model.labels
        if labels.label_delay or labels.label_time or self.data.join:
            return False
        merges = abilities_of(self.model.learning.model).shares_work
        return merges and len(self.data.source.split(2)) > 1

    def _on_workers(self, cluster: Cluster, *, as_set: bool) -> Trained:
        model = self.model
        is_new = not model.rows
        sample = self.data.sample()
        if as_set:
            without_history(model)
        model.settle(sample)
        if as_set and not model.learner.abilities.exact_in_one_pass:
            self._warn_if_ordered(sample)
        self._prepare(model, self.data.batches("Counting"))
        validators = []
        with cluster.team(self.data.source, "Learning") as team:
            for number in range(self.epochs or 1):
                if number:
                    model.learner.end_first_pass()
                validators.append(ProgressiveValidator(model, sample))
                learn_parts(team, validators[-1], sample, partial(_take_part, self.data))
                if is_new and not number:
                    validators[0].require_something_learned()
        model.learner.expect(())
        return Trained(model, validators[0], len(validators))

    def _take(self, validator: ProgressiveValidator, tables: Iterable[pa.Table]) -> None:
        _take(validator, map(self.view_of, tables))

    def _small_set(self) -> pa.Table | None:
        held: list[pa.Table] = []
        with closing(self.data.batches("Reading")) as tables:  # type: ignore[type-var]
            for table in tables:
                held.append(table)
                if sum(map(len, held)) > SMALL_ROWS or sum(t.nbytes for t in held) > SAMPLE_BYTES:
                    return None
        return concat(held)

    def _learn_small(self, table: pa.Table) -> Trained:
        model = self.model
        is_new = not model.rows
        validator = ProgressiveValidator(model, table)
        self._prepare(model, [table])
        start = model.learner.copy()
        self._take(validator, [table])
        if is_new:
            validator.require_something_learned()

        pipeline = model.pipeline
        start.classes = model.learner.classes
        rows = SmallSet(start, EncodedExamples.of(pipeline, table), model.learning.seed)
        # More passes over new rows would wear away what a saved model knew of others.
        passes = self.epochs or (None if is_new else 1)
        held_out = None
        if not self.validates:
            passes = passes or 1
            rows.finish(pipeline.learner, passes)
        else:
            is_default = model.learning.model == "auto" and not model.learning.set
            unbinned = without_ranges(pipeline, table) if is_default and not passes else None
            pipeline.learner, passes, held_out = rows.validated(pipeline.learner, passes, unbinned)
        model.learner.expect(())
        return Trained(model, validator, passes, held_out=held_out)

    def _learn_large(self, model: Model, read: Tables) -> Trained:
        """Every pass stops short of the last rows, which are scored and then learned once."""
        is_new = not model.rows
        tail = Tail()
        first, tables = self._begin(model, read)
        self._take(first, tail.before(tables))
        rows = model.rows
        for _ in range(1, self.epochs or 1):
            model.learner.end_first_pass()
            for table in tail.before(read()):
                model.take(table)
        model.rows = rows
        held_out = _score(model, tail.rows, first)
        self._take(first, [tail.rows])
        if is_new:
            first.require_something_learned()
        model.learner.expect(())
        return Trained(model, first, self.epochs or 1, held_out=held_out)

    def _begin(self, model: Model, read: Tables) -> tuple[ProgressiveValidator, Iterator[pa.Table]]:
        """Settle the model on the first rows. Returns them too, with the rest."""
        tables = with_sample_first(read())
        sample = next(tables)
        validator = ProgressiveValidator(model, sample)
        if self._counts_ahead(model):
            del tables  # a source makes one pass at a time
            self._prepare(model, self.data.batches("Counting"))
            return validator, read()
        self._prepare(model, ())
        return validator, chain([sample], tables)

    def _counts_ahead(self, model: Model) -> bool:
        rereadable = self.data.source.repeatable and not self.data.join
        return rereadable and model.learner.can_expect(model.roles)

    def _prepare(self, model: Model, tables: Iterable[pa.Table]) -> None:
        """`tables` are all the rows to come, and are read only if the model has a use for that."""
        learner = model.learner
        learner.reset_left_alone()
        learner.branch(model.rows)
        if self._counts_ahead(model):
            learner.expect(model.pipeline.rows(table) for table in tables)

    def _unordered(self) -> Iterator[pa.Table]:
        tables = with_sample_first(self.data.batches("Learning"))
        sample = next(tables)
        return self._while_unordered(sample, tables)

    def _while_unordered(self, sample: pa.Table, rest: Iterable[pa.Table]) -> Iterator[pa.Table]:
        target = self._target(sample)
        with quietly():
            roles = infer_roles(sample_of(sample), self.model.columns, [target.column])
        return while_unordered(chain([sample], rest), target, roles)

    def _warn_if_ordered(self, sample: pa.Table) -> None:
        try:
            next(self._while_unordered(sample, ()))
        except OrderMatters as found:
            log.warning(
                f'Rows that lie together are alike in "{found}", and workers take them in order. '
                "To have them shuffled, leave out --workers."
            )

    def _shuffled(self, tables: Iterable[pa.Table], places: list[Integers]) -> Iterator[pa.Table]:
        """Settles the model. For neighbours, `places` gets where each labelled row was."""
        model = self.model
        numbered = abilities_of(model.learning.model).names_rows
        sample, mixed = shuffled(
            _with_places(tables) if numbered else tables, model.columns, model.learning.seed
        )
        model.settle(sample.drop_columns([_PLACE] * numbered))
        for table in mixed:
            if numbered:
                labelled = self._target(table).values(table).is_valid()
                places.append(table[_PLACE].filter(labelled).to_numpy())
            yield table.drop_columns([_PLACE] * numbered)

    def _target(self, table: pa.Table) -> Target:
        return Target.parse(self.model.labels.label or "label", table.schema.names)


def _with_places(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    seen = 0
    for table in tables:
        yield table.append_column(_PLACE, [seen + np.arange(len(table))])
        seen += len(table)


def _score(model: Model, table: pa.Table, validator: ProgressiveValidator) -> HeldOut | None:
    pipeline = model.pipeline
    targets = pipeline.supervision(table).targets
    scores = model.learner.scores(pipeline.rows(table))
    usual = validator.trainer.base_rate.step(
        NO_SUPERVISION, Schedule.predicting(0, len(table)), scores.shape[1]
    )
    metrics = new_metrics(model.learner)
    metrics.add(scores, targets, usual)
    return HeldOut("last rows", metrics.count, metrics.results()) if metrics.count else None


def _take_part(data: TrainingData, validator: ProgressiveValidator, part: Source) -> None:
    _take(validator, data.batches_of(part))


def _take(validator: ProgressiveValidator, batches: Iterable[pa.Table | ColumnView]) -> None:
    with TemporaryDirectory(prefix="eddyline-") as scratch:
        for batch in batches:
            validator.take(batch, Path(scratch))
            validator.trainer.waiting.sweep(Path(scratch))
        validator.finish(Path(scratch))
