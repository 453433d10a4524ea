"""Taking a champion, and any challenger, through batches of events whose labels come late."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.features.table_rows import TableRows
from eddyline.loop.events import STATE_FIELDS, Events, Moment, count_before, widened
from eddyline.loop.labels.pending import PendingRows
from eddyline.loop.lead import Lead, Place
from eddyline.loop.replay_buffer import ReplayBuffer
from eddyline.loop.schedule import BatchSchedule
from eddyline.models.base_rate import BaseRate
from eddyline.models.learner import Learner, Schedule, Scores, Supervision
from eddyline.models.pipeline import Pipeline

#: Running ahead, the champion shows its scores after each so many rows.
_STRIDE = 8192


class Stage(NamedTuple):
    """Part of the way through a batch. Its positions are rows of `events`."""

    events: Events
    #: The rows that were predicted, with their scores and those of a running base rate.
    predicted: slice
    scores: Scores
    baseline: Scores
    #: The rows whose labels fell due, in that order.
    matured: Integers


class _Fallback(NamedTuple):
    """The champion's lead over the stream, and all that it changes, as that was before."""

    lead: Lead
    place: Place
    champion: Learner
    challenger: Learner | None
    base_rate: BaseRate
    scores: Scores


@dataclass
class _Batch:
    """Pending rows that are about to fall due, and after them new rows."""

    events: Events
    rows: TableRows
    folder: Path
    #: Pending rows due before `until` are wanted, and all those due before `horizon` are here.
    until: Moment
    horizon: Moment
    #: The first new row.
    first: int
    #: By row, the rows as the encoder of that time reads them.
    earlier_rows: dict[int, TableRows] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.schedule = BatchSchedule(self.events, self.first)
        #: Where the stream is, and where the learners are. Only with a fallback are they ahead.
        self.place = self.reached = Place(self.first, 0)
        self.fallback: _Fallback | None = None

    def last_matured(self, count: int) -> Events:
        events = self.events.without_predictions()
        rows = self.schedule.order[max(self.place.labels - count, 0) : self.place.labels]
        if len(rows) > events.size / 2 and (np.diff(rows) == 1).all():  # not worth a copy
            return events.slice(rows[0], rows[-1] + 1)
        return events.take(rows)

    def still_pending(self) -> Integers:
        """The rows that have been predicted, and have a label to come or to fall due, in order."""
        events = self.events
        labelled = self.schedule.order[self.place.labels :]
        labelled = labelled[labelled < self.place.row]
        if not events.keys.any():
            return labelled
        pending = np.zeros(events.size, np.bool_)
        new = slice(self.first, self.place.row)
        pending[new] = (events.keys[new] > 0) & np.isnan(events.targets[new])
        pending[new] &= events.dues[new] >= self.until[0]
        pending[labelled] = True
        return events.in_due_order(pending)


class Trainer:
    """Runs a pipeline's learner, and any challenger, over events whose labels come late.

    `begin` encodes a batch once. `advance` then goes through it in any number of steps, between
    which learners may be frozen, replaced, or copied after `pause`. `end` sets the unlearned rows
    aside. `run_ahead` makes many small steps cheap, and changes no result. The pipeline is saved by
    its owner, who hands it back after loading.
    """

    challenger: Learner | None
    #: Whether labels are learned. The base rate follows them either way.
    learning: bool
    #: Whether the champion has learned from this stream, so that its live part is of this stream.
    has_learned: bool
    base_rate: BaseRate
    waiting: PendingRows
    replay_buffer: ReplayBuffer | None
    #: Which of the two seats is the champion's, and the first row that each one's learner met.
    #: One that doesn't learn goes on reading rows as the encoder did then.
    _seat: int
    _seated_at: list[int]

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.challenger = None
        self.learning = True
        self.has_learned = False
        self.base_rate = BaseRate(pipeline.learner.task)
        self.waiting = PendingRows()
        self.replay_buffer = None
        self._seat = 0
        self._seated_at = [0, 0]
        self._restore()

    def _restore(self) -> None:
        self._batch: _Batch | None = None

    def begin(self, events: Events, folder: Path, until: Moment) -> None:
        """Take a batch, with the pending rows that are due before `until`.

        If the batch has room for `scores`, each row keeps what is predicted for it. Scores that
        are there already stand.
        """
        matured, horizon = self.waiting.take(until, folder)
        joined = self._with_room(Events.join([*matured, events]))
        rows = _encoded(self.pipeline, joined)
        first = joined.size - events.size
        self._batch = _Batch(joined, rows, folder, until, horizon, first)

    def advance(self, rows: int, until: Moment) -> Iterator[Stage]:
        """Predict the next `rows` rows, and learn every label that is due before `until`."""
        while (batch := self._begun).horizon < until:  # more are due than were brought back
            ahead = slice(batch.place.row, batch.place.row + rows)
            events = batch.events
            reachable = count_before(events.times[ahead], events.numbers[ahead], batch.horizon)
            yield self._step(reachable, batch.horizon)
            rows -= reachable
            self.end()
            self.begin(events.slice(batch.place.row), batch.folder, batch.until)
        yield self._step(rows, until)

    @property
    def can_run_ahead(self) -> bool:
        batch = self._begun
        return (
            batch.fallback is None
            and batch.horizon >= batch.until
            and (self.learning or self.challenger is None)  # a frozen one is often replaced
            and self.pipeline.learner.abilities.copies_cheaply
        )

    def run_ahead(self, rows: int) -> None:
        """Take the learners through the next rows on another thread, for `advance` to hand out.

        That is a bet that nobody will need them on the way. If `pause` is called, they start again
        from copies. The batch must have room for `scores`.
        """
        batch = self._begun
        start = batch.place
        stop = start.row + rows
        champion = self.pause().copy() if self.learning else self.pause()
        challenger = self.challenger and self.challenger.copy()
        scores = batch.events.scores[start.row : stop].copy()
        before = (start, champion, challenger, copy.deepcopy(self.base_rate), scores)
        ends = [*range(start.row + _STRIDE, stop, _STRIDE), stop]
        places = [batch.schedule.place_before(end) for end in ends]
        batch.fallback = _Fallback(Lead(self._go_to, places), *before)

    def end(self) -> None:
        """Put the rows that have been predicted in the replay buffer, or leave them pending."""
        batch = self._begun
        self.pause()
        if self.replay_buffer:
            self.replay_buffer.add(batch.last_matured(self.replay_buffer.capacity))
        if len(pending := batch.still_pending()):
            self.waiting.put(batch.events.take(pending), batch.folder)
        self._batch = None

    def run(self, events: Events, folder: Path, until: Moment | None = None) -> Iterator[Stage]:
        """A whole batch at once, and the labels due by its last row or else before `until`."""
        until = until or events.after(-1)
        self.begin(events, folder, until)
        yield from self.advance(events.size, until)
        self.end()

    def pause(self) -> Learner:
        """The champion, fit to be read or copied."""
        if batch := self._batch:
            if batch.fallback:
                self._fall_back()
            for learner in filter(None, (self.pipeline.learner, self.challenger)):
                learner.finish(batch.rows)
        return self.pipeline.learner

    def champion(self, next_row: int) -> Pipeline:
        """The champion, behind the encoder that it has before that row."""
        self.pause()
        return self.pipeline.as_of(self.reads_as_of(next_row))

    def reads_as_of(self, next_row: int) -> int:
        return next_row if self.learning else self._seated_at[self._seat]

    def freeze(self, next_row: int) -> None:
        """Stop learning. The champion then answers as its saved file would."""
        if self.learning:
            self.pipeline.learner = self.pause().for_predicting()
            self._seated_at[self._seat] = next_row
        self.learning = False

    def thaw(self, first_row: int) -> None:
        """Between batches, learn again. `first_row` is the number of the next row."""
        if not self.learning:
            self._seated_at[self._seat] = first_row
        self.learning = True

    def seat_challenger(self, challenger: Learner | None, first_row: int) -> None:
        """`first_row` is the number of the next row to be predicted."""
        self.pause()
        self.challenger = challenger
        self._seated_at[1 - self._seat] = first_row
        if self._batch:
            self._batch.events = self._with_room(self._batch.events)

    def promote(self, next_row: int) -> Pipeline:
        """Put the challenger in the champion's place. Returns the champion that was."""
        replaced = self.champion(next_row)
        assert self.challenger is not None
        replaced = replace(replaced, encoder=copy.deepcopy(replaced.encoder))
        replaced.encoder.restart_reviews()
        self.pipeline.learner = self.challenger
        self.challenger = None
        self._seat = 1 - self._seat
        return replaced

    def replace_champion(self, pipeline: Pipeline, first_row: int) -> None:
        """Between batches, go on with another champion. What was kept for retraining is dropped."""
        self.pipeline = pipeline
        self.has_learned = False
        self._seated_at[self._seat] = first_row
        if self.replay_buffer:
            self.replay_buffer.clear()

    def retrained(self, since: int, next_row: int) -> Learner:
        """A clone of the champion that has replayed the buffered rows from a time on.

        In order, it meets their labels as late as they came, and so finds the rates that suit the
        stream. One that will be frozen gets them shuffled, or it would be stuck with whatever the
        last few rows were like.
        """
        assert self.replay_buffer is not None
        latest = self._begun.last_matured(self.replay_buffer.capacity)
        buffered = self.replay_buffer.followed_by(latest)
        chosen = np.flatnonzero(buffered.times >= since)
        events = buffered.take(chosen[np.argsort(buffered.numbers[chosen])])
        if self.learning:
            schedule = BatchSchedule(events, 0).whole()
        else:
            schedule = Schedule.learning(np.random.default_rng(0).permutation(events.size))
        learner = self.pause().warm_clone()
        learner.classes = self.pipeline.learner.classes
        rows = self.pipeline.as_of(next_row).rows(events.view)  # all with the latest scales
        rows.times = events.times
        state = widened(events.first_state, learner.state_width)
        learner.step(rows, Supervision(events.targets, events.weights, state), schedule)
        learner.finish(rows)
        return learner if self.learning else learner.for_predicting()

    def undated_rows(self, events: Events, as_of: int) -> tuple[TableRows, int]:
        """Rows that end with the batch that was begun, less their dates; and where it starts."""
        batch = self._begun
        if batch.events.size - batch.first == events.size:
            return self._rows_as_of(as_of).without_dates(), batch.first
        return _encoded(self.pipeline.as_of(as_of), events).without_dates(), 0

    @property
    def _begun(self) -> _Batch:
        assert self._batch is not None
        return self._batch

    def _step(self, rows: int, until: Moment) -> Stage:
        batch = self._begun
        events = batch.events
        start = batch.place
        batch.place = stop = batch.schedule.place_after(start, rows, until)
        predicted = slice(start.row, stop.row)
        matured = batch.schedule.order[start.labels : stop.labels]
        self.has_learned |= self.learning and len(matured) > 0
        if not events.scores.shape[1]:
            return Stage(events, predicted, *self._go_to(stop), matured)
        if not (batch.fallback and batch.fallback.lead.gets_past(stop)):
            batch.fallback = None
            self._go_to(stop)
        scores = events.scores[predicted]
        return Stage(events, predicted, scores, events.baseline[predicted], matured)

    def _go_to(self, place: Place) -> tuple[Scores, Scores]:
        """Take the learners there. Returns the champion's scores, and the base rate's."""
        batch = self._begun
        events = batch.events
        champion = self.pipeline.learner
        schedule = batch.schedule.between(batch.reached, place)
        batch.reached = place
        predicted = slice(schedule.start, schedule.stop)
        baseline = self.base_rate.step(events.supervision(self._seat), schedule, champion.outputs)
        scores = self._scores(champion, self._seat, schedule)
        if self.challenger:
            self.challenger.classes = champion.classes
            rival = self._scores(self.challenger, 1 - self._seat, schedule)
            events.challenger_scores[predicted] = rival
        if len(scores) and events.scores.shape[1]:
            events.baseline[predicted] = baseline
            are_new = np.isnan(events.scores[predicted, :1])
            np.copyto(events.scores[predicted], scores, where=bool(are_new.all()) or are_new)
        return scores, baseline

    def _fall_back(self) -> None:
        batch = self._begun
        assert batch.fallback is not None
        batch.fallback.lead.call_off()
        _, batch.reached, champion, self.challenger, self.base_rate, scores = batch.fallback
        batch.fallback = None
        champion.classes = self.pipeline.learner.classes
        self.pipeline.learner = champion
        batch.events.scores[batch.reached.row :][: len(scores)] = scores
        self._go_to(batch.place)

    def _scores(self, learner: Learner, seat: int, schedule: Schedule) -> Scores:
        batch = self._begun
        if self.learning:
            return learner.step(batch.rows, batch.events.supervision(seat), schedule)
        if schedule.start == schedule.stop:
            return np.empty((0, learner.outputs))
        return learner.scores(
            self._rows_as_of(self._seated_at[seat]), schedule.start, schedule.stop
        )

    def _rows_as_of(self, row: int) -> TableRows:
        batch = self._begun
        if row not in batch.earlier_rows:
            pipeline = self.pipeline.as_of(row)
            rows = batch.rows if pipeline is self.pipeline else _encoded(pipeline, batch.events)
            batch.earlier_rows[row] = rows
        return batch.earlier_rows[row]

    def _with_room(self, events: Events) -> Events:
        """The events with room for each learner's state and scores, and no earlier one's."""
        outputs = self.pipeline.learner.outputs
        seated = {self._seat: self.pipeline.learner, 1 - self._seat: self.challenger}
        room: dict[str, Any] = {}
        for seat, learner in seated.items():
            width = learner.state_width if learner and self.learning else 0
            state = getattr(events, STATE_FIELDS[seat])
            state = np.ascontiguousarray(widened(state, width)[:, :width])
            if self._seated_at[seat]:
                state[events.numbers < self._seated_at[seat]] = np.nan
            room[STATE_FIELDS[seat]] = state
        if events.scores.shape[1]:
            room["scores"] = widened(events.scores, outputs)
            room["baseline"] = widened(events.baseline, outputs)
        width = outputs if self.challenger else 0
        room["challenger_scores"] = widened(events.challenger_scores, width)[:, :width]
        return events._replace(**room)


def _encoded(pipeline: Pipeline, events: Events) -> TableRows:
    rows = pipeline.rows(events.view, events.numbers)
    rows.times = events.times
    return rows
