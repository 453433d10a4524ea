"""One model's way through a stream: test, then train."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.options import Labels
from eddyline.base.units import counted
from eddyline.features.view import ColumnView
from eddyline.loop.clock import Clock
from eddyline.loop.events import END, Events
from eddyline.loop.trainer import Trainer
from eddyline.models.first_rows import FirstRows, sample_of
from eddyline.models.metrics import Metrics
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline


class ProgressiveValidator:
    """Predicts each row, and learns its label once that is due.

    Parameters
    ----------
    model
        The model to run. It is changed in place.
    sample
        The start of the stream. The model settles on it, unless it has already.
    pipeline
        For a model that hasn't settled, a pipeline to take in place of its own.
    labels
        When labels are due, if that isn't as the model's own options say.
    """

    model: Model
    clock: Clock
    trainer: Trainer
    metrics: Metrics

    def __init__(
        self,
        model: Model,
        sample: pa.Table,
        pipeline: Pipeline | None = None,
        labels: Labels | None = None,
    ) -> None:
        self.model = model
        self.clock = Clock(model.reading.time, labels or model.labels, first_row=model.rows)
        self.clock.settle(sample_of(sample), model.settle(sample, pipeline))
        self._reserve([model.labels.label_time, model.labels.id])
        model.label_hold = self.clock.hold or model.label_hold
        self.trainer = Trainer(model.pipeline)
        self.metrics = Metrics(model.learner.task, immediate=self.clock.immediate)

    @property
    def positive(self) -> int | None:
        classes = self.model.learner.classes
        return classes.positive if len(classes) == 2 else None

    @property
    def batch_rows(self) -> int:
        """How many rows are predicted at once, which bounds memory when rows are wide."""
        return self.model.pipeline.batch_rows

    def champion(self, next_row: int | None = None) -> Model:
        """The model as it answers before that row, or the next. It shares its parts with ours."""
        next_row = self.clock.rows if next_row is None else next_row
        champion = self.model.with_pipeline(self.trainer.champion(next_row))
        champion.rows = next_row
        return champion

    def stamp(self, batch: pa.Table | ColumnView) -> Events:
        """The next rows of the stream, as events."""
        events = self.clock.stamp(batch, self.model.pipeline)
        self.model.rows = self.clock.rows
        return events

    def replace_model(self, model: Model) -> None:
        """Go on with another model of the same label. Pending rows must mean the same to it."""
        ours = self.model.pipeline
        theirs = model.pipeline
        assert ours.target is not None and theirs.target is not None
        known = ours.learner.classes
        met = theirs.learner.classes.encode([known.labels[index] for index in known.order])
        agreement = {
            "label": replace(ours.target, absurd=0) == replace(theirs.target, absurd=0),
            "task": ours.learner.task == theirs.learner.task,
            "order of classes": met.tolist() == known.order,
            "--time": (ours.encoder.time, ours.encoder.timezone)
            == (theirs.encoder.time, theirs.encoder.timezone),
            "--redact": self.model.redaction == model.redaction,
        }
        for part in (part for part, agrees in agreement.items() if not agrees):
            raise InputError(
                f"This model has another {part} than the one in the folder, so the events that "
                "wait there would be misread. Choose another --out."
            )
        model.reading = self.model.reading
        model.labels = self.model.labels
        self.clock.skip_to(model.rows)  # its encoder tells old rows from new by their numbers
        model.rows = self.clock.rows
        self.model = model
        self.trainer.replace_champion(theirs, self.clock.rows)
        self._reserve(ours.encoder.reserved)

    def take(self, batch: pa.Table | ColumnView, folder: Path) -> None:
        """Go through rows that hold their labels. Those that wait are kept in `folder`.

        No window asks when these labels were known, so each row is scored as it is predicted.
        """
        stamped = self.stamp(batch)
        step = self.batch_rows
        for start in range(0, stamped.size, step):
            for stage in self.trainer.run(stamped.slice(start, start + step), folder):
                targets = stage.events.targets[stage.predicted]
                self.metrics.add(stage.scores, targets, stage.baseline)

    def finish(self, folder: Path) -> None:
        """Learn the labels that still wait. The stream can't go on after this."""
        for _ in self.trainer.run(Events.none(), folder, END):
            pass
        self.warn_of_odd_labels()

    def warn_of_odd_labels(self) -> None:
        if self.clock.early:
            log.warning(f"Dated before the event: {counted(self.clock.early, 'label')}.")
        if self.clock.undated:
            log.warning(f"Not learned, for having no time: {counted(self.clock.undated, 'label')}.")

    def require_something_learned(self) -> None:
        totals = self.trainer.base_rate.totals
        learner = self.model.learner
        label = self.model.labels.label or "label"
        if not totals.any():
            raise InputError(f'No row has a value for the label "{label}", so nothing was learned.')
        if learner.task == "classify" and (totals > 0).sum() == 1:
            only = learner.classes.names()[totals.argmax()]
            raise InputError(
                f'The label "{label}" has only one class ({only}), so there is nothing to learn. '
                "Check --label, or give rows of another class too."
            )

    def _reserve(self, columns: Iterable[str | None]) -> None:
        """A model that settled on other rows mustn't take these up as new features."""
        encoder = self.model.pipeline.encoder
        encoder.reserved = tuple(dict.fromkeys([*encoder.reserved, *filter(None, columns)]))

    def _restore(self) -> None:
        self.trainer.pipeline = self.model.pipeline


def with_sample_first(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, with all that a model settles on in the first table."""
    rest = iter(tables)
    first = FirstRows()
    for table in rest:
        if first.add(table):
            break
    if first.table is not None:
        yield first.table
    del first
    yield from rest
