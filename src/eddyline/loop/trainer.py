"""The one schedule: before a row is predicted, every label due by then is learned, and no other."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.jit import jit
from eddyline.features.table_rows import TableRows
from eddyline.loop.events import END, Events, Moment, count_before
from eddyline.loop.labels.pending import PendingRows
from eddyline.loop.replay_buffer import ReplayBuffer
from eddyline.models.base_rate import BaseRate
from eddyline.models.learner import Learner, Schedule, Scores
from eddyline.models.pipeline import Pipeline


class Predictions(NamedTuple):
    scores: Scores
    #: What a running base rate predicts from the same labels.
    baseline: Scores
    #: The challenger's scores, or the champion's again if there is none.
    challenger: Scores


class Trainer:
    """Runs a fit's learner, and any challenger, over events whose labels come late.

    `begin` encodes a batch once. `advance` then goes through it in any number of stages, between
    which learners may be frozen, replaced, or copied after `pause`. `end` sets the unlearned rows
    aside. The fit is saved by its owner, who hands it back after loading.
    """

    challenger: Learner | None
    #: Whether labels are learned. The base rate follows them either way.
    learning: bool
    base_rate: BaseRate
    waiting: PendingRows
    spool: ReplayBuffer | None
    #: Which of each row's two memos is the champion's.
    _seat: int

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.challenger, self.spool, self.learning, self._seat = (
            pipeline,
            None,
            None,
            True,
            0,
        )
        self.base_rate, self.waiting = BaseRate(pipeline.learner.task), PendingRows()

    def begin(self, events: Events, folder: Path, until: Moment) -> None:
        """Take a batch, with the waiting labels that are due before `until`."""
        self._folder, self._until = folder, until
        matured, self._horizon = self.waiting.take(until, folder)
        blank = events.with_blank_memos(self.pipeline.learner.state_width)
        self._events = joined = Events.join([*matured, blank])
        self._rows = self.pipeline.rows(joined.table, joined.numbers)
        self._next, self._learned = joined.size - events.size, 0
        self._order, self._before = _plan(joined, self._next)
        self._due = joined.dues[self._order], joined.numbers[self._order]

    def advance(self, rows: int, until: Moment) -> Predictions:
        """Predict the next `rows` rows, and learn every label that is due before `until`."""
        stages = []
        while self._horizon < until:  # more labels are due than were brought back
            ahead = self._events.slice(self._next, self._next + rows)
            reachable = count_before(ahead.times, ahead.numbers, self._horizon)
            stages.append(self._step(reachable, self._horizon))
            rows -= reachable
            self.begin(self._set_aside(), self._folder, self._until)
        last = self._step(rows, until)
        return (
            Predictions(*map(np.concatenate, zip(*stages, last, strict=True))) if stages else last
        )

    def end(self) -> None:
        self._set_aside()
        del self._events, self._rows, self._order, self._due, self._before

    def run(self, events: Events, folder: Path) -> Predictions:
        """A whole batch at once. With no events, every waiting label is learned."""
        until = events.after(-1) if events.size else END
        self.begin(events, folder, until)
        predictions = self.advance(events.size, until)
        self.end()
        return predictions

    def pause(self) -> Learner:
        """The champion, fit to be read or copied."""
        for learner in filter(None, (self.pipeline.learner, self.challenger)):
            learner.finish(self._rows)
        return self.pipeline.learner

    def promote(self) -> Learner:
        """Put the challenger in the champion's place. Returns the champion that was."""
        assert self.challenger is not None
        replaced, self.pipeline.learner, self.challenger = self.pause(), self.challenger, None
        self._seat = 1 - self._seat
        return replaced

    def retrained(self, since: int, *, shuffled: bool) -> Learner:
        """A renewed champion that has replayed the spooled rows from a time on.

        In order, it meets their labels as late as they came, and so finds the rates that suit the
        stream. A model that will be frozen gets them `shuffled`, or it would be stuck with
        whatever the last few rows were like.
        """
        assert self.spool is not None
        spooled = self.spool.followed_by(self._matured())
        chosen = np.flatnonzero(spooled.times >= since)
        learner = self.pause().warm_clone()
        events = spooled.take(chosen[np.argsort(spooled.numbers[chosen])])
        events = events.with_blank_memos(learner.state_width)
        if shuffled:
            schedule = Schedule.learning(np.random.default_rng(0).permutation(events.size))
        else:
            schedule = Schedule(0, *_plan(events, 0))
        rows = self.pipeline.rows(events.table, events.numbers)
        learner.classes = self.pipeline.learner.classes
        learner.step(rows, events.supervision(0), schedule)
        learner.finish(rows)
        return learner

    def undated_rows(self, events: Events) -> tuple[TableRows, int]:
        """Rows that end with the batch that was begun, less their dates; and where it starts."""
        start = self._events.size - events.size
        if start >= 0 and self._events.numbers[start] == events.numbers[0]:
            return self._rows.without_dates(), start
        return self.pipeline.rows(events.table, events.numbers).without_dates(), 0

    def _step(self, rows: int, until: Moment) -> Predictions:
        start, due = self._next, max(count_before(*self._due, until), self._learned)
        learned = self._before[start : start + rows] - self._learned
        schedule = Schedule(start, self._order[self._learned : due], learned)
        self._next, self._learned = start + rows, due
        champion, supervision = self.pipeline.learner, self._events.supervision(self._seat)
        baseline = self.base_rate.step(supervision, schedule, champion.outputs)
        if not self.learning:
            schedule = Schedule.predicting(start, start + rows)
        scores = rival = champion.step(self._rows, supervision, schedule)
        if self.challenger:
            self.challenger.classes = champion.classes
            rival = self.challenger.step(
                self._rows, self._events.supervision(1 - self._seat), schedule
            )
        return Predictions(scores, baseline, rival)

    def _matured(self) -> Events:
        assert self.spool is not None
        first = max(self._learned - self.spool.capacity, 0)
        events, rows = self._events.without_memos(), self._order[first : self._learned]
        if len(rows) > events.size / 2 and (np.diff(rows) == 1).all():  # not worth a copy
            return events.slice(rows[0], rows[-1] + 1)
        return events.take(rows)

    def _set_aside(self) -> Events:
        """Put the predicted rows in the spool or in waiting. Returns those not yet predicted."""
        self.pause()
        if self.spool:
            self.spool.add(self._matured())
        unlearned = self._order[self._learned :]
        self.waiting.put(self._events.take(unlearned[unlearned < self._next]), self._folder)
        return self._events.slice(self._next)


def _plan(events: Events, start: int) -> tuple[Integers, Integers]:
    """The labelled rows in due order, and how many are due before each row from `start` on."""
    order, before = events.in_due_order(), np.zeros(events.size, np.int64)
    _count_due(order, events.dues, events.times, events.numbers, start, before)
    return order, before


@jit(_nrt=False)
def _count_due(
    order: Integers, dues: Integers, times: Integers, numbers: Integers, start: int, out: Integers
) -> None:
    due = 0
    for row in range(start, len(times)):
        now = times[row], numbers[row]
        while due < len(order) and (dues[order[due]], numbers[order[due]]) < now:
            due += 1
        out[row] = due
