"""The loop: predict, profile, compare, confirm, retrain."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.options import Policy, Watching
from eddyline.base.summary import Summary
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Verdict
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.performance.confirmation import Confirmation
from eddyline.drift.profiles.series import Profiles
from eddyline.loop.events import NEVER, Events, Moment
from eddyline.loop.retraining import ChampionChallenger
from eddyline.loop.validator import Losses, ProgressiveValidator
from eddyline.loop.window_log import WindowLog
from eddyline.loop.windows import Piece, Windows
from eddyline.models.learner import Learner, Scores
from eddyline.models.metrics import expected_log_loss, losses

#: A new model sees about this many labels before its first reference starts.
_BURN_IN_LABELS = 2000


class Loop(Summary):
    """The model and the watch over it. It can be saved between any two batches."""

    kind = "loop"

    course: ProgressiveValidator
    windows: Windows
    watch: DriftMonitor
    history: WindowLog
    #: None without labels.
    confirmation: Confirmation | None
    #: None if the scores are another model's.
    retraining: ChampionChallenger | None
    #: A frozen copy of the model gives the watched scores, so that learning doesn't read as drift.
    snapshot: Learner | None
    #: Whether the model came trained, and so needs no burn-in.
    trained: bool

    def __init__(
        self,
        course: ProgressiveValidator,
        sample: pa.Table,
        watching: Watching,
        policy: Policy | None,
        *,
        reference: Profiles | None = None,
        score: str | None = "score",
    ) -> None:
        """`sample` is the start of the stream, and `score` is what scores are called, if any."""
        encoder, target = course.model.pipeline.encoder, course.model.pipeline.target
        times = course.clock.event_times(sample, course.clock.rows)
        calendar = Calendar.settle(
            times, watching, timed=bool(encoder.time), timezone=encoder.timezone
        )
        self.course, self.trained = course, policy is None or course.model.rows > 0
        self.windows, self.history, self.snapshot = Windows(calendar), WindowLog(), None
        self.watch = DriftMonitor(
            encoder.roles,
            calendar,
            watching,
            sample,
            times=times,
            columns=encoder.columns,
            reserved=encoder.reserved,
            score=score,
            burn_in=0 if self.trained else _burn_in(calendar, course.clock.wait),
            seed=encoder.seed,
            reference=reference,
        )
        self.confirmation = Confirmation(self.watch, watching, target.column) if target else None
        self.retraining = (
            ChampionChallenger(policy, calendar, course.trainer, sample) if policy else None
        )

    @property
    def nbytes(self) -> int:
        learners = (self.course.model, self.snapshot, self.course.trainer.challenger)
        return self.watch.nbytes + sum(learner.nbytes for learner in learners if learner)

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe(top) | {
            "rows": self.course.clock.rows,
            "policy": self.retraining and self.retraining.policy,
            "calendar": self.watch.calendar.describe(),
            "incidents": len(self.watch.incidents),
            "waiting_labels": len(self.course.trainer.waiting),
        }

    def describe_model(self, top: int) -> dict[str, Any]:
        """What `Model.describe` gives, with the loop's temporary models counted beside it."""
        about = self.course.model.describe(top)
        others = {"snapshot": self.snapshot, "challenger": self.course.trainer.challenger}
        sizes = {name: learner.nbytes for name, learner in others.items() if learner}
        return about | {"bytes_beside": about["bytes_beside"] | sizes}

    def take(self, table: pa.Table, folder: Path) -> list[tuple[Events, Scores]]:
        """Go through the next rows, and return them with their scores.

        Rows that wait for labels are kept in `folder`.
        """
        taken = [(events, _Batch(self, events).run(folder)) for events in self.course.stamp(table)]
        self.history.pack()
        return taken

    def window_table(self) -> pa.Table:
        """The history, which ends with the open window, untested."""
        window, rows = self.windows.open, self.watch.open_rows
        if window is None or not rows:
            return self.history.table()
        start, end = self.watch.calendar.bounds(window)
        return self.history.followed_by(Verdict(start, end, rows, "partial"))

    def forget(self, until: int) -> None:
        """Drop the history from before a time. Old incidents keep little but their numbers."""
        self.history.forget(until)
        for incident in self.watch.incidents:
            if incident.end is not None and incident.end <= until:
                incident.signals, incident.evidence, incident.markers = incident.signals[:1], [], []

    def finish(self, folder: Path) -> None:
        """Take every waiting label. Nothing can follow."""
        self.course.finish(folder)
        window, calendar = self.windows.open, self.watch.calendar
        if self.confirmation and window is not None and self.course.metrics.count:
            self.confirmation.judge(self.watch, calendar.bounds(window)[0], NEVER)
        else:
            for incident in self.watch.incidents:
                incident.status = "unlabelled"


class _Batch:
    """One batch's way through the loop, a window at a time."""

    def __init__(self, loop: Loop, events: Events) -> None:
        self.loop, self.events, self.watch, self.trainer = (
            loop,
            events,
            loop.watch,
            loop.course.trainer,
        )
        self.times = loop.course.clock.event_times(events.table, events.numbers[0])
        self.observed = loop.watch.prepare(events.table, self.times)
        learner = loop.course.model.learner
        self.watch.classes = learner.classes.names() if learner.task == "classify" else []
        self.scores = np.empty((events.size, learner.outputs))
        self.losses = Losses(*np.empty((2, events.size)))
        #: The snapshot's scores for the whole batch, once they are needed.
        self.watched: Scores | None = None

    def run(self, folder: Path) -> Scores:
        loop, events, retraining = self.loop, self.events, self.loop.retraining
        self.trainer.begin(events, folder, events.after(-1))
        if retraining is None:  # nothing that a window shows can change these scores
            self._predict(Piece(0, 0, events.size), events.after(-1))
            self.watched = None if np.isnan(self.scores).all() else self.scores
        for piece in loop.windows.cut(self.times):
            if retraining:
                if loop.snapshot is None and piece.window >= self.watch.reference_start:
                    retraining.end_burn_in(self.trainer)
                    self._take_snapshot()
                self._predict(piece, self._moment_after(piece))
            if piece.stop > piece.start and not piece.stray:
                self._observe(slice(piece.start, piece.stop))
            if piece.closes:
                self._close(piece.window)
        self.trainer.end()
        return self.scores

    def _moment_after(self, piece: Piece) -> Moment:
        """How far labels are learned: to the piece's last row, or the end of a closing window."""
        if not piece.closes:
            return self.events.after(piece.stop - 1)
        end = (self.watch.calendar.bounds(piece.window)[1], -1)
        return min(end, self.events.moment(piece.stop)) if piece.stop < self.events.size else end

    def _predict(self, piece: Piece, until: Moment) -> None:
        rows, retraining = slice(piece.start, piece.stop), self.loop.retraining
        targets = self.events.targets[rows]
        predictions = self.trainer.advance(piece.stop - piece.start, until)
        self.scores[rows] = predictions.scores
        self.losses.model[rows], self.losses.baseline[rows] = self.loop.course.score(
            predictions, targets
        )
        if retraining and retraining.contest and not piece.stray:
            rival = losses(predictions.challenger, targets)
            retraining.contest.outcomes.add(rival, self.losses.model[rows], self.events.dues[rows])

    def _observe(self, rows: slice) -> None:
        loop = self.loop
        if loop.snapshot and self.watched is None:
            loop.snapshot.classes = loop.course.model.learner.classes
            self.watched = loop.snapshot.scores(*self.trainer.undated_rows(self.events))
        watched = None if self.watched is None else self.watched[rows]
        self.watch.update(self.observed, rows.start, rows.stop, watched)
        if self.scores.shape[1] > 1:
            loop.history.add_expected(expected_log_loss(self.scores[rows]))
        if loop.confirmation:
            model, baseline = self.losses.model[rows], self.losses.baseline[rows]
            loop.history.add_losses(model, baseline)
            loop.confirmation.outcomes.add(model, baseline, self.events.dues[rows])

    def _close(self, window: int) -> None:
        loop, verdict = self.loop, self.watch.close(window)
        confirmation, retraining, now = loop.confirmation, loop.retraining, verdict.end
        loop.history.close(verdict)
        if confirmation is None:
            return
        wait, wobble = loop.course.clock.wait, confirmation.harm.wobble
        if retraining and (won := retraining.close(self.trainer, window, now, wait, wobble)):
            self.watch.incidents[won.incident - 1].retrained_at = now
            self._take_snapshot()
            self.watch.restart_scores()
            confirmation.harm.rebuild(window + 1)
        confirmation.outcomes.close(window)
        confirmed = confirmation.judge(self.watch, now, now)
        if confirmed and retraining:
            retraining.challenge(self.trainer, confirmed, now)

    def _take_snapshot(self) -> None:
        self.loop.snapshot, self.watched = self.trainer.pause().copy(), None


def _burn_in(calendar: Calendar, wait: int) -> int:
    """In windows: the wait for the first labels, and then a quarter to the whole of a reference."""
    learning = math.ceil(_BURN_IN_LABELS / max(calendar.rows_per_window, 1e-9))
    reference = calendar.reference_windows
    return round(wait / calendar.window) + min(max(learning, reference // 4), reference)
