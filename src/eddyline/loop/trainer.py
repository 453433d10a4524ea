"""The one schedule: before a row is predicted, every label due by then is learned, and no other."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from eddyline.base.jit import jit
from eddyline.features.encoder import Encoder
from eddyline.features.table_rows import TableRows
from eddyline.loop.events import Events, Integers, Moment, count_before
from eddyline.loop.waiting import Waiting
from eddyline.models.base_rate import BaseRate
from eddyline.models.learner import Learner, Schedule, Scores


class Predictions(NamedTuple):
    scores: Scores
    #: What a running base rate predicts from the same labels.
    baseline: Scores


class Trainer:
    """Runs a learner over events whose labels come late.

    `begin` encodes a batch once. `advance` then goes through it in any number of stages, between
    which the learner may be frozen, or copied after `pause`. `end` sets the unlearned rows aside.
    The learner is saved by its owner, who hands it back after loading.
    """

    #: Whether labels are learned. The base rate follows them either way.
    learning: bool
    base_rate: BaseRate
    waiting: Waiting

    def __init__(self, learner: Learner) -> None:
        self.learner, self.learning = learner, True
        self.base_rate, self.waiting = BaseRate(learner.task), Waiting()

    def begin(self, events: Events, encoder: Encoder, folder: Path, until: Moment) -> None:
        """Take a batch, with the waiting labels that are due before `until`."""
        self._encoder, self._folder, self._until = encoder, folder, until
        matured, self._horizon = self.waiting.take(until, folder)
        blank = np.full((events.size, self.learner.memo_width), np.nan, np.float32)
        self._events = joined = Events.join([*matured, events._replace(memos=blank)])
        self._rows = TableRows(encoder, joined.table, joined.numbers)
        self._next, self._learned = joined.size - events.size, 0
        self._order = joined.in_due_order()
        self._due = joined.dues[self._order], joined.numbers[self._order]
        self._before = np.zeros(joined.size, np.int64)
        _count_due(*self._due, joined.times, joined.numbers, self._next, self._before)

    def advance(self, rows: int, until: Moment) -> Predictions:
        """Predict the next `rows` rows, and learn every label that is due before `until`."""
        stages = []
        while self._horizon < until:  # more labels are due than were brought back
            ahead = self._events.slice(self._next, self._next + rows)
            reachable = count_before(ahead.times, ahead.numbers, self._horizon)
            stages.append(self._step(reachable, self._horizon))
            rows -= reachable
            self.begin(self._set_aside(), self._encoder, self._folder, self._until)
        last = self._step(rows, until)
        return (
            Predictions(*map(np.concatenate, zip(*stages, last, strict=True))) if stages else last
        )

    def pause(self) -> Learner:
        """The learner, fit to be read or copied."""
        self.learner.finish(self._rows)
        return self.learner

    def end(self) -> None:
        self._set_aside()
        del self._events, self._rows, self._order, self._due, self._before

    def run(self, events: Events, encoder: Encoder, folder: Path, until: Moment) -> Predictions:
        """A whole batch at once. With `END`, every waiting label is learned."""
        self.begin(events, encoder, folder, until)
        predictions = self.advance(events.size, until)
        self.end()
        return predictions

    def _step(self, rows: int, until: Moment) -> Predictions:
        start, due = self._next, max(count_before(*self._due, until), self._learned)
        learned = self._before[start : start + rows] - self._learned
        schedule = Schedule(start, self._order[self._learned : due], learned)
        self._next, self._learned = start + rows, due
        lesson = self._events.lesson
        own = schedule if self.learning else Schedule.predicting(start, start + rows)
        return Predictions(
            self.learner.step(self._rows, lesson, own),
            self.base_rate.step(lesson, schedule, self.learner.outputs),
        )

    def _set_aside(self) -> Events:
        """Put the predicted, unlearned rows in waiting. Returns those not yet predicted."""
        self.pause()
        unlearned = self._order[self._learned :]
        self.waiting.put(self._events.take(unlearned[unlearned < self._next]), self._folder)
        return self._events.slice(self._next)


def just_after(events: Events) -> Moment:
    """The moment that follows the prediction of the last row."""
    return int(events.times[-1]), int(events.numbers[-1]) + 1


@jit(_nrt=False)
def _count_due(
    dues: Integers, labels: Integers, times: Integers, numbers: Integers, start: int, out: Integers
) -> None:
    due = 0
    for row in range(start, len(times)):
        while due < len(dues) and (dues[due], labels[due]) < (times[row], numbers[row]):
            due += 1
        out[row] = due
