"""One model's way through a stream: test, then train."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import concat
from eddyline.base.errors import InputError, log
from eddyline.base.units import counted
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.clock import Clock
from eddyline.loop.events import Events
from eddyline.loop.trainer import Predictions, Trainer
from eddyline.models.metrics import Metrics, losses
from eddyline.models.model import MOST_SCORES, Model
from eddyline.models.pipeline import Pipeline


class Losses(NamedTuple):
    """For each row; NaN where it has no label."""

    model: Floats
    baseline: Floats


class ProgressiveValidator:
    model: Model
    clock: Clock
    trainer: Trainer
    metrics: Metrics

    def __init__(self, model: Model, sample: pa.Table, pipeline: Pipeline | None = None) -> None:
        """`sample` is the start of the stream. The model settles on it, unless it has already."""
        self.model = model
        self.clock = Clock(model.reading.time, model.labels, first_row=model.rows)
        self.clock.settle(sample.slice(0, SETTLE_ROWS), model.settle(sample, pipeline))
        model.label_hold = self.clock.hold or model.label_hold
        self.trainer, self.metrics = Trainer(model.pipeline), Metrics(model.learner.task)

    @property
    def positive(self) -> int | None:
        classes = self.model.learner.classes
        return classes.positive if len(classes) == 2 else None

    def stamp(self, table: pa.Table) -> Iterator[Events]:
        """The next rows of the stream as events, in batches of a size that suits the model."""
        step = MOST_SCORES // self.model.learner.outputs
        for start in range(0, len(table), step):
            events = self.clock.stamp(table.slice(start, step), self.model.pipeline)
            self.model.rows = self.clock.rows
            yield events

    def take(self, table: pa.Table, folder: Path) -> None:
        for events in self.stamp(table):
            self.score(self.trainer.run(events, folder), events.targets)

    def score(self, predictions: Predictions, targets: Floats) -> Losses:
        found = Losses(losses(predictions.scores, targets), losses(predictions.baseline, targets))
        self.metrics.update(predictions.scores, targets, *found)
        return found

    def finish(self, folder: Path) -> None:
        """Learn the labels that still wait. The stream can't go on after this."""
        self.trainer.run(Events.none(), folder)
        if self.clock.early:
            log.warning(f"Dated before the event: {counted(self.clock.early, 'label')}.")
        if self.clock.undated:
            log.warning(f"Not learned, for having no time: {counted(self.clock.undated, 'label')}.")

    def require_something_learned(self) -> None:
        totals, learner = self.trainer.base_rate.totals, self.model.learner
        label = self.model.labels.label or "label"
        if not totals.any():
            raise InputError(f'No row has a value for the label "{label}", so nothing was learned.')
        if learner.task == "classify" and np.count_nonzero(totals) == 1:
            only = learner.classes.names()[totals.argmax()]
            raise InputError(
                f'The label "{label}" has only one class ({only}), so there is nothing to learn. '
                "Check --label, or give rows of another class too."
            )

    def _restore(self) -> None:
        self.trainer.pipeline = self.model.pipeline


def with_sample_first(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, with all that a model settles on in the first table."""
    rest, first = iter(tables), []
    for table in rest:
        first.append(table)
        if sum(map(len, first)) >= SETTLE_ROWS:
            break
    yield concat(first).combine_chunks()
    del first
    yield from rest
