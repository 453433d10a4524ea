"""What is made of the journal: a model that learns its labels, and a watch over its events."""

import hashlib
import json
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.format.file import decode, encode
from eddyline.base.format.state import flatten, rebuild
from eddyline.base.format.trees import Arrays
from eddyline.drift.profiles.series import Profiles
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.record import Record
from eddyline.models.base_rate import BaseRate
from eddyline.models.learner import Schedule, Supervision
from eddyline.models.metrics import Metrics, losses
from eddyline.models.model import Model
from eddyline.service.intake import table_of
from eddyline.service.journal import AT_ONCE, Journal, Turn
from eddyline.service.settings import ServiceSettings
from eddyline.service.watcher import Watcher


class Follower:
    """Saved, this is the service's checkpoint. It holds how far it has read the journal."""

    model: Model
    settings: ServiceSettings
    #: Marks the model that the service began with.
    ancestor: str
    base_rate: BaseRate
    metrics: Metrics
    #: The turn of the last label that was taken.
    learned: Turn
    #: How many events have waited their time, and been learned if they ever will be.
    expired: int
    #: None until there are events enough to settle on.
    watcher: Watcher | None

    def __init__(self, model: Model, settings: ServiceSettings) -> None:
        self.ancestor = hashlib.sha256(model.to_bytes()).hexdigest()
        self.model, self.settings = model.copy(), settings
        task = self.model.settle(pa.table({})).learner.task
        self.base_rate, self.metrics = BaseRate(task), Metrics(task)
        self.learned, self.expired, self.watcher = (0, 0), 0, None

    @property
    def sample_size(self) -> int:
        """How many events the watch settles on. With times, it has their rate to find."""
        return SETTLE_ROWS if self.model.pipeline.encoder.time else 256

    @property
    def needed_from(self) -> int:
        """The first event that may yet be read."""
        return min(self.expired, self.watcher.scorecard.judged) if self.watcher else 0

    def advance(self, journal: Journal, reference: Profiles | None) -> bool:
        """Take some of what is new in the journal. Returns whether there may be more."""
        now, expired = journal.expire()
        labelled = journal.due(self.learned, now)
        if labelled:
            self._learn(labelled, journal)
        if len(labelled) < AT_ONCE:
            self.expired = expired
        if self.watcher is None and journal.counts()["events"] >= self.sample_size:
            starts = range(0, self.sample_size, AT_ONCE)
            sample = [event for start in starts for event in journal.events(start)]
            table, times, _ = self._batch(sample[: self.sample_size], 0)
            self.watcher = Watcher(
                self.model.pipeline, self.settings.watching, table, times, reference
            )
        events = journal.events(self.watcher.rows) if self.watcher else []
        if self.watcher and events:
            table, times, answers = self._batch(events, self.watcher.rows)
            scores = answers[:, : self.model.learner.outputs]
            self.watcher.take(self.model.pipeline, table, times, scores, journal, self.learned)
        if self.watcher:
            self.watcher.judge(journal, self.learned, self.expired)
        return AT_ONCE in (len(labelled), len(events))

    def progressive(self) -> dict[str, float | None]:
        return self.metrics.results(self._positive)

    def record(self) -> Record | None:
        """All that has been found so far, once the watch has begun."""
        if (watcher := self.watcher) is None:
            return None
        return Record(
            source="served events",
            rows=watcher.rows,
            skipped_rows=0,
            calendar=watcher.watch.calendar,
            windows=watcher.scorecard.filled_in(watcher.history.table()),
            incidents=[replace(i, signals=[*i.signals]) for i in watcher.watch.incidents],
            late_rows=watcher.windows.late,
            stray_rows=watcher.windows.strays,
            label=self.model.labels.label,
            task=self.model.learner.task,
            labelled_rows=self.metrics.count,
            progressive=self.progressive() if self.metrics.count else {},
            calibration=self.metrics.calibration(self._positive) if self.metrics.count else None,
            policy=self.settings.policy,
            model=self.model.describe(),
        )

    def pack(self) -> bytes:
        arrays: Arrays = {}
        return encode(flatten(self, arrays), arrays)

    @classmethod
    def unpack(cls, data: bytes, name: str) -> Self:
        return rebuild(cls, *decode(data, name))

    @property
    def _positive(self) -> int | None:
        return self.model.learner.classes.positive if self.model.learner.outputs == 2 else None

    def _learn(self, labelled: list[tuple[Any, ...]], journal: Journal) -> None:
        pipeline, (table, _, answers) = self.model.pipeline, self._batch(labelled, 0)
        targets, dues, numbers = list(zip(*labelled, strict=True))[3:]
        scores, prediction_state = np.hsplit(answers, [pipeline.learner.outputs])
        weights = np.ones(len(table))
        if pipeline.weight:
            weights = np.nan_to_num(
                as_numbers(column_or_nulls(table, pipeline.weight)), nan=1
            ).clip(0)
        supervision = Supervision(
            np.array(targets), weights, prediction_state.astype(np.float32, order="C")
        )
        scores, each = np.array(scores, order="C"), np.arange(len(table))
        baseline = self.base_rate.step(
            supervision, Schedule(0, each, each), pipeline.learner.outputs
        )
        found = losses(scores, supervision.targets), losses(baseline, supervision.targets)
        journal.record_losses(list(numbers), *found)
        self.metrics.update(scores, supervision.targets, *found)
        if self.watcher:
            self.watcher.scorecard.add(np.array(numbers), *found)
        if self.settings.policy == "online":
            pipeline.learner.learn(pipeline.rows(table), supervision)
            self.model.rows += len(table)
        self.learned = dues[-1], numbers[-1]

    def _batch(
        self, events: list[tuple[Any, ...]], first: int
    ) -> tuple[pa.Table, Integers, Floats]:
        """Rows of the journal as a table, their times on the watch's clock, and their answers."""
        times, values, answers = list(zip(*events, strict=True))[:3]
        time = self.model.pipeline.encoder.time
        return (
            table_of(json.loads(f"[{','.join(values)}]"), times, time),
            np.array(times) if time else first + np.arange(len(events)),
            np.frombuffer(b"".join(answers)).reshape(len(events), -1),
        )
