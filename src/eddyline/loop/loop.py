"""The one loop: predict, profile, compare, judge, retrain. Its inputs are events and labels."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import column_or_nulls
from eddyline.base.errors import InputError
from eddyline.base.options import Policy, Watching
from eddyline.base.summary import Summary
from eddyline.base.units import SECOND, format_duration
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Signal, Verdict
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.performance.ledger import Matured
from eddyline.drift.performance.monitor import PerformanceMonitor
from eddyline.drift.profiles.series import Profiles
from eddyline.features.view import ColumnView
from eddyline.loop.batch_pass import BatchPass, Predicted
from eddyline.loop.clock import Clock
from eddyline.loop.copying import copied
from eddyline.loop.events import END, UNWATCHED, Events, Moment, matrix_of
from eddyline.loop.labels.matching import LabelMatcher, dated
from eddyline.loop.profiling import infer_profiler
from eddyline.loop.retraining import ChampionChallenger
from eddyline.loop.stream_time import Leap, StreamTime
from eddyline.loop.trainer import Stage, Trainer
from eddyline.loop.validator import ProgressiveValidator
from eddyline.loop.window_log import WindowLog
from eddyline.loop.windows import Windows
from eddyline.models.learner import Learner
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline
from eddyline.models.versions import Reason, Versions

#: Columns that a service adds to its events: a number for each, and the scores that it was told.
SERVED_ID = "\0served id"
SERVED_SCORES = "\0served scores"
#: A new model sees about this many labels before its first reference starts.
_BURN_IN_LABELS = 2000
#: Under this share of the usual rows, those after a leap more likely have a wrong clock.
_FEW_ROWS = 1 / 5


@dataclass
class _Rewind:
    """The watch as it was before the clock leapt, in case that leap proves false."""

    row: int
    windows: Windows
    watch: DriftMonitor
    history: WindowLog
    performance: PerformanceMonitor
    snapshot: Learner | None
    snapshot_row: int


class Loop(Summary):
    """A model and the watch over it. It can be saved between any two batches.

    Parameters
    ----------
    validator
        The model, with the schedule of its labels.
    sample
        The start of the stream, from which the windows and the watched columns are inferred.
    watching
        How the stream is watched.
    policy
        When the model learns, or None if the scores are another model's.
    reference
        Profiles to compare windows with, in place of the stream's first ones.
    score
        What the scores are called, or None if there are none.
    matcher
        For labels that may come apart from their events, or never.
    """

    kind = "loop"

    validator: ProgressiveValidator
    matcher: LabelMatcher | None
    windows: Windows
    watch: DriftMonitor
    history: WindowLog
    performance: PerformanceMonitor
    retraining: ChampionChallenger | None
    versions: Versions
    #: A frozen copy of the model gives the watched scores, so that learning doesn't read as drift.
    snapshot: Learner | None
    snapshot_row: int
    #: Whether the model came trained, and so needs no burn-in.
    trained: bool
    #: The number of the incident, while a live stream is silent.
    silence: int | None
    _rewind: _Rewind | None

    def __init__(
        self,
        validator: ProgressiveValidator,
        sample: pa.Table,
        watching: Watching,
        policy: Policy | None,
        *,
        reference: Profiles | None = None,
        score: str | None = "score",
        matcher: LabelMatcher | None = None,
    ) -> None:
        clock = validator.clock
        pipeline = validator.model.pipeline
        calendar, profiler = infer_profiler(validator, sample, watching, score, reference)
        clock.stream_time = StreamTime.on(calendar)
        self.validator = validator
        self.matcher = matcher
        self.trained = policy is None or validator.model.rows > 0
        burn_in = 0 if self.trained else _burn_in(calendar, clock.wait)
        self.windows = Windows(calendar)
        self.watch = DriftMonitor(
            profiler, calendar, watching, burn_in=burn_in, reference=reference
        )
        self.history = WindowLog()
        self.performance = PerformanceMonitor(
            self.watch, pipeline, watching, wait=clock.wait, learning=policy == "online"
        )
        self.retraining = ChampionChallenger(policy, calendar, self.trainer) if policy else None
        self.versions = Versions()
        self.snapshot = None
        self.snapshot_row = 0
        self.silence = None
        self._rewind = None
        if self.retraining and self.trained:
            self.retraining.end_burn_in(self.trainer, clock.rows)

    def _restore(self) -> None:
        for owner in self._watchers:
            owner.performance.attach(owner.watch, self.model.pipeline)

    @property
    def model(self) -> Model:
        return self.validator.model

    @property
    def clock(self) -> Clock:
        return self.validator.clock

    @property
    def trainer(self) -> Trainer:
        return self.validator.trainer

    @property
    def unlikely_leap(self) -> Leap | None:
        """A leap past a whole window, if far fewer rows than usual have followed it so far."""
        calendar = self.watch.calendar
        leap = self.clock.stream_time.leap
        if leap is None or leap.length <= calendar.window:
            return None
        usual = calendar.rows_per_window * max((self.clock.now - leap.after) / calendar.window, 1)
        return leap if self.clock.rows - leap.row < _FEW_ROWS * usual else None

    @property
    def _watchers(self) -> "list[Loop | _Rewind]":
        """The watch, and any that it may go back to."""
        return [self, self._rewind] if self._rewind else [self]

    @property
    def nbytes(self) -> int:
        learners = (self.model, self.snapshot, self.trainer.challenger)
        return self.watch.nbytes + sum(learner.nbytes for learner in learners if learner)

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe(top) | {
            "rows": self.clock.rows,
            "policy": self.retraining and self.retraining.policy,
            "calendar": self.watch.calendar.describe(),
            "incidents": len(self.watch.incidents),
            "waiting_labels": len(self.trainer.waiting),
        }

    def take(
        self, batch: pa.Table | ColumnView, folder: Path, labels: pa.Table | None = None
    ) -> list[Predicted]:
        """Go through the next events, and any labels that have come apart from theirs.

        `labels` has the columns that `eddyline.loop.labels.matching` names. Pending rows are kept
        in `folder`.
        """
        before = self.clock.now
        batch = ColumnView.of(batch)
        events = self._stamp(batch) if len(batch) else Events.none()
        if self.matcher:
            if labels is not None and len(labels):
                labels = dated(labels, np.append(before, events.times) + 1)
                self.matcher.hold(self.claim(labels, folder))
            if events.size:
                ids = column_or_nulls(batch.table, self.matcher.id or SERVED_ID)
                events = self.matcher.expect(events, ids, self.clock, self.model.pipeline)
            self.matcher.trim()
        predicted = [self._go_through(part, folder) for part in self._parts(events)]
        self.windows.strays -= self.clock.stream_time.vouched if events.size else 0
        if labels is not None:  # those that came after the last event
            self._mature((self.clock.now + 1, self.clock.rows), folder)
        if not events.size:  # no window will close to judge them. The next starts any challenger
            self.performance.review()
        self.performance.pack()
        return predicted

    def claim(self, labels: pa.Table, folder: Path) -> pa.Table:
        """Give labels to the pending rows that wait for them. Returns the labels that are left."""
        assert self.matcher is not None
        waiting = self.trainer.waiting
        return self.matcher.claim(labels, waiting, folder, self.clock, self.model.pipeline)

    def book(self, stage: Stage) -> None:
        """Book the losses of the rows whose labels have matured, each against its own window."""
        events = stage.events
        rows = stage.matured
        if not len(rows) or not events.scores.shape[1]:
            return
        self.validator.metrics.add(events.scores[rows], events.targets[rows], events.baseline[rows])
        if self.matcher:
            self.matcher.counts.timed_out += int(np.count_nonzero(events.keys[rows]))
        if self.retraining:
            self.retraining.score(events, rows)
        windows = events.windows[rows]
        arrays = (events.windows, events.scores, events.baseline, events.targets, events.weights)
        for owner in self._watchers:
            own = rows[(windows != UNWATCHED) & (windows <= (owner.windows.open or 0))]
            if len(own):
                owner.performance.matured(Matured(own, *arrays), events.table)

    def fall_silent(self, waited: int, limit: int, cause: str | None = None) -> None:
        """A live stream that stops is an incident, though no window can close to show it."""
        detail = f"the stream went silent: no events for {format_duration(limit)}"
        signal = Signal(
            (),
            "silence",
            waited / SECOND,
            limit / SECOND,
            f"{detail}. {cause}" if cause else detail,
        )
        now = self.clock.now
        alarm_at = now + waited * self.watch.calendar.timed
        self.silence = self.watch.open_incident(signal, now, alarm_at).number

    def configure(self, watching: Watching, policy: Policy | None) -> None:
        """Take the options that may change on the way."""
        for owner in self._watchers:
            owner.watch.configure(watching)
            owner.performance.configure(watching)
        if policy and self.retraining and policy != self.retraining.policy:
            self.retraining.end_trial(self.trainer, self.clock.now)
            self.retraining.adopt(policy, self.trainer, self.clock.rows)
            self.retraining.end_burn_in(self.trainer, self.clock.rows)

    def replace_model(self, model: Model, reason: Reason, restored_from: int | None = None) -> None:
        """Go on with another champion. Pending rows and the history stay."""
        if self.retraining is None:
            raise InputError("This folder watches another model's scores, and has no model.")
        now = self.clock.now
        replaced = self.validator.champion()
        self.validator.replace_model(model.copy())
        self.retraining.end_trial(self.trainer, now)
        self.versions.add_if_changed(lambda: replaced, now, "outgoing")
        self.versions.add(self.validator.champion, now, reason, restored_from)
        self.snapshot = None
        self.clock.stream_time.leap = self._rewind = None
        self.watch.restart_scores()
        self._restore()

    def forget(self, until: int) -> None:
        """Drop the history from before a time. Old incidents keep little but their numbers."""
        self.history.forget(until)
        self.performance.forget(until)
        for incident in self.watch.incidents:
            if incident.end is not None and incident.end <= until:
                incident.signals = incident.signals[:1]
                incident.evidence = []
                incident.markers = []

    def finish(self, folder: Path) -> None:
        """Take every label that is known, and judge the open window. Nothing can follow."""
        if self._rewind and (leap := self.unlikely_leap):
            self.clock.stream_time.now = leap.before
            self._go_back(self._rewind, self.clock.rows)
        now = self.clock.now
        self._mature((max(self.matcher.known_until, now) + 1, 0) if self.matcher else END, folder)
        self.validator.warn_of_odd_labels()
        if (window := self.windows.open) is None:
            return
        if self.watch.open_rows:
            self.history.close(self.watch.close(window, until=now))
        else:
            window -= 1
        self.performance.close(window, last=True)

    def window_table(self) -> pa.Table:
        """A row for each window. The last may still be open, and is then untested."""
        if self.windows.open is None or not self.watch.open_rows:
            return self.performance.annotate(self.history.table())
        start, end = self.watch.calendar.bounds(self.windows.open)
        unclosed = Verdict(start, end, self.watch.open_rows, "partial")
        return self.performance.annotate(self.history.followed_by(unclosed))

    def _stamp(self, batch: ColumnView) -> Events:
        if self.retraining and self.trained and not self.versions.kept:
            self.versions.add(self.validator.champion, self.clock.now, "start")
        table = batch.table
        served = SERVED_SCORES in table.schema.names
        events = self.validator.stamp(
            batch.without([SERVED_ID, SERVED_SCORES]) if served else batch
        )
        learner = self.model.learner
        self.watch.classes = learner.classes.names() if learner.task == "classify" else []
        if self.silence:
            incident = self.watch.incidents[self.silence - 1]
            incident.end = max(int(events.times[0]), incident.alarm_at)
            self.silence = None
        if self._rewind and self.clock.stream_time.rewound:
            self._go_back(self._rewind, int(events.numbers[0]))
        return events._replace(scores=matrix_of(table[SERVED_SCORES])) if served else events

    def _parts(self, events: Events) -> list[Events]:
        """Slices of a size that suits the model. A leap that is in doubt begins one."""
        starts = set(range(0, events.size, self.validator.batch_rows))
        leap = self.clock.stream_time.leap
        if not leap or not self._rewind or self._rewind.row != leap.row:
            self._rewind = None
        if leap and events.size and leap.row >= events.numbers[0]:
            starts.add(leap.row - int(events.numbers[0]))
        cuts = sorted(starts)
        return [events.slice(*cut) for cut in zip(cuts, [*cuts[1:], events.size], strict=False)]

    def _go_through(self, events: Events, folder: Path) -> Predicted:
        leap = self.clock.stream_time.leap
        if leap and leap.row == events.numbers[0]:
            self._mark_leap(leap.row)
        return BatchPass(self, events).run(folder)

    def _mark_leap(self, row: int) -> None:
        self.performance.pack()
        watched = self.windows, self.watch, self.history, self.performance
        copies = copied(watched, sharing=[pa.Table, Pipeline])  # a table never changes
        self._rewind = _Rewind(row, *copies, self.snapshot, self.snapshot_row)
        self._restore()

    def _go_back(self, rewind: _Rewind, row: int) -> None:
        """The rows since the leap stay predicted and learned, but count as unwatched."""
        self.windows = rewind.windows
        self.windows.strays += row - rewind.row
        self.watch = rewind.watch
        self.history = rewind.history
        self.performance = rewind.performance
        self.snapshot = rewind.snapshot
        self.snapshot_row = rewind.snapshot_row
        self._rewind = None
        if self.retraining:
            self.retraining.forget_trials_after(self.trainer, self.clock.now, self.watch.incidents)
            if self.snapshot is None and not self.trained:  # the leap had ended its burn-in
                self.trainer.thaw(row)

    def _mature(self, until: Moment, folder: Path) -> None:
        if self.trainer.waiting.has_due(until):
            for stage in self.trainer.run(Events.none(), folder, until):
                self.book(stage)


def _burn_in(calendar: Calendar, wait: int) -> int:
    """In windows: the wait for the first labels, and then a quarter to the whole of a reference."""
    learning = math.ceil(_BURN_IN_LABELS / calendar.rows_per_window)
    reference = calendar.reference_windows
    return round(wait / calendar.window) + min(max(learning, reference // 4), reference)
