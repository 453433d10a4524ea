"""What is made of the journal: a model that learns its labels, and a watch over its events."""

import hashlib
import json
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.eddy_file import decode, encode
from eddyline.base.state import Arrays, flatten, rebuild
from eddyline.drift.calendar import Integers
from eddyline.drift.profiles import Profiles
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.record import Record
from eddyline.models.base_rate import BaseRate
from eddyline.models.learner import Lesson, Schedule
from eddyline.models.metrics import Floats, Metrics, losses
from eddyline.models.model import Model
from eddyline.service.intake import table_of
from eddyline.service.journal import AT_ONCE, Journal, Turn
from eddyline.service.settings import Settings
from eddyline.service.watcher import Watcher


class Follower:
    """Saved, this is the service's checkpoint. It holds how far it has read the journal."""

    model: Model
    settings: Settings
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

    def __init__(self, model: Model, settings: Settings) -> None:
        self.ancestor = hashlib.sha256(model.to_bytes()).hexdigest()
        self.model, self.settings = model.copy(), settings
        task = self.model.settle(pa.table({})).learner.task
        self.base_rate, self.metrics = BaseRate(task), Metrics(task)
        self.learned, self.expired, self.watcher = (0, 0), 0, None

    @property
    def sample_size(self) -> int:
        """How many events the watch settles on. With times, it has their rate to find."""
        return SETTLE_ROWS if self.model.fit.encoder.time else 256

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
            self.watcher = Watcher(self.model.fit, self.settings.watching, table, times, reference)
        events = journal.events(self.watcher.rows) if self.watcher else []
        if self.watcher and events:
            table, times, answers = self._batch(events, self.watcher.rows)
            scores = answers[:, : self.model.learner.outputs]
            self.watcher.take(self.model.fit, table, times, scores, journal, self.learned)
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
        fit, (table, _, answers) = self.model.fit, self._batch(labelled, 0)
        targets, dues, numbers = list(zip(*labelled, strict=True))[3:]
        scores, memos = np.hsplit(answers, [fit.learner.outputs])
        weights = np.ones(len(table))
        if fit.weight:
            weights = np.nan_to_num(as_numbers(column_or_nulls(table, fit.weight)), nan=1).clip(0)
        lesson = Lesson(np.array(targets), weights, memos.astype(np.float32, order="C"))
        scores, each = np.array(scores, order="C"), np.arange(len(table))
        baseline = self.base_rate.step(lesson, Schedule(0, each, each), fit.learner.outputs)
        found = losses(scores, lesson.targets), losses(baseline, lesson.targets)
        journal.record_losses(list(numbers), *found)
        self.metrics.update(scores, lesson.targets, *found)
        if self.watcher:
            self.watcher.scorecard.add(np.array(numbers), *found)
        if self.settings.policy == "online":
            fit.learner.learn(fit.rows(table), lesson)
            self.model.rows += len(table)
        self.learned = dues[-1], numbers[-1]

    def _batch(
        self, events: list[tuple[Any, ...]], first: int
    ) -> tuple[pa.Table, Integers, Floats]:
        """Rows of the journal as a table, their times on the watch's clock, and their answers."""
        times, values, answers = list(zip(*events, strict=True))[:3]
        time = self.model.fit.encoder.time
        return (
            table_of(json.loads(f"[{','.join(values)}]"), times, time),
            np.array(times) if time else first + np.arange(len(events)),
            np.frombuffer(b"".join(answers)).reshape(len(events), -1),
        )
