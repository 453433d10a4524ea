"""Predicting and learning one dict at a time, without making a table of each.

A learner plans its kernels' calls once, for a batch of one row whose arrays stay in place. Each
event is written to those arrays, and the calls are made again. So the kernels are the batch's own.
"""

import threading
from collections.abc import Callable, Container
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from eddyline.base.columns import match_column
from eddyline.base.entry_points import direct
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.features.familiarity import Finding
from eddyline.features.roles import wanted_columns
from eddyline.features.single import EventRows
from eddyline.features.single_values import FLAT, Event, Unusual, flat_copy, pick, redacted
from eddyline.models.classes import Label
from eddyline.models.learner import HEAVIEST, LARGEST_TARGET, Schedule, Scores, Supervision, Work
from eddyline.models.linear.losses import POISSON
from eddyline.models.pipeline import Pipeline

if TYPE_CHECKING:
    from eddyline.models.linear.committee import Committee

_ONLY_ROW = Schedule.learning(np.zeros(1, np.int64))
_LABELS = frozenset({str, int, float, bool})
#: This many keys, and as many spellings of labels, are remembered.
_REMEMBERED = 10_000


class SingleEvents:
    """Does for an event that holds nothing unusual what a pipeline does for a batch of it.

    For any other event, `scores` and `learn` raise `Unusual`, and change nothing.
    After `learn`, call `catch_up` before the pipeline is used in any other way.

    Parameters
    ----------
    pipeline
        One whose learner `reads_single_events`.
    said
        What has been said of unfamiliar values. An event that shows more is declined, so that the
        batch path may say it. With None, no event is.
    redaction
        What to hash in the events to predict.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        said: Container[Finding] | None = None,
        redaction: Redaction = NO_REDACTION,
    ) -> None:
        self._pipeline = pipeline
        self._encoder = pipeline.encoder
        self.learner = cast("Committee", pipeline.learner)
        self._said = said
        self._redaction = redaction or None
        self._label = pipeline.target and pipeline.target.column
        #: Threads that predict share the row's arrays.
        self._lock = threading.Lock()
        self._known_keys: set[str] = set()
        self._target_of: Callable[[Any], float] = lru_cache(_REMEMBERED, True)(self._class_index)
        if self.learner.task == "regress" and pipeline.target and not pipeline.target.operator:
            self._target_of = self._quantity
            self._most = min(pipeline.target.absurd, LARGEST_TARGET)
            self._least = 0 if self.learner.rule.loss == POISSON else -self._most
        state = np.empty((1, self.learner.state_width), np.float32)
        self._supervision = Supervision(np.empty(1), np.empty(1), state)
        # Python writes to a memory view in a third of the time that it takes for an array.
        self._target = self._supervision.targets.data
        self._weight = self._supervision.weights.data
        self._state = state.reshape(-1).data
        self._blank = np.full(state.size, np.nan, np.float32).data
        self._follow_encoder()

    def scores(self, event: dict[Any, Any], live: bool) -> Scores:
        with self._lock:
            if self._revision != self.learner.revision or self._terms is not self._encoder.terms:
                self._forget_plans()
            rows = self._rows
            if self._redaction:
                event = redacted(pick(event, rows.columns), self._redaction)
            rows.read(event)
            if rows.surprised:
                rows.surprised = False
                raise Unusual
            return (self._scorers[live] or self._plan_scores(live))().copy()

    def learn(self, event: dict[Any, Any], label: Any, weight: Any, row: int) -> None:
        """Learn the stream's next row. The `label` and `weight` came beside it, or are None."""
        with self._lock:
            if self._revision != self.learner.revision or self._terms is not self._encoder.terms:
                self._forget_plans()
            if self._redaction or row < self._roles_apply_from:
                raise Unusual
            flat = FLAT.issuperset(map(type, event.values()))
            if not (flat and self._known_keys.issuperset(event)):
                event = self._without_new_columns(event)
            label = event.get(self._label) if label is None else label
            self._target[0] = self._target_of(label if type(label) in _LABELS else _plain(label))
            weighed = weight is not None or self._pipeline.weight
            self._weight[0] = self._weight_of(event, weight) if weighed else 1.0
            self._state[:] = self._blank
            rows = self._rows
            rows.read(event, row, again=row >= self._encoder.latest_row)
            rows.keep(row)
            if self._replays:
                self._replays -= 1
                self._replay()
            else:
                self._step()
            if len(rows.kept) >= self._due:
                self._empty_log()

    def catch_up(self) -> None:
        """Do for the events that were learned all else that a batch of them gets."""
        with self._lock:
            self._empty_log()
            self._revision = None

    def _step(self) -> None:
        """Learn a label by a new plan or, if the learner decides something at it, by `step`."""
        learner = self.learner
        arguments = self._rows, self._supervision, _ONLY_ROW
        planned = learner.abilities.plans_work and learner.plannable
        if planned and learner.labels_to_review > 1:
            self._replays = learner.labels_to_review - 2
            self._replay = _replayer(learner.plan_step(*arguments))
            self._replay()
        else:
            learner.step(*arguments)

    def _plan_scores(self, live: bool) -> Callable[[], Scores]:
        learner = self.learner
        if learner.abilities.plans_work:
            scorer = _replayer(learner.plan_scores(self._rows, live=live))
        else:
            scorer = partial(learner.live_scores if live else learner.scores, self._rows)
        self._scorers[live] = scorer
        return scorer

    def _forget_plans(self) -> None:
        terms = self.learner.terms(self._encoder)
        if terms != self._rows.terms:
            self._empty_log()
        if self._terms is not self._encoder.terms:  # each change of an encoder makes them anew
            self._follow_encoder()
        elif terms != self._rows.terms:
            self._rows.use(terms)
        self._revision: int | None = self.learner.revision
        #: For the lasting member and the live one.
        self._scorers: list[Callable[[], Scores] | None] = [None, None]
        #: How many more labels the plan for learning is good for.
        self._replays = 0
        self._due = min(self._rows.room, self._encoder.quiet_rows)

    def _follow_encoder(self) -> None:
        encoder = self._encoder
        self._terms = encoder.terms
        self._rows = EventRows(encoder, self.learner.terms(encoder), self._said)
        self._roles_apply_from = max((field.since for field in encoder.fields), default=0)
        self._revision = None

    def _empty_log(self) -> None:
        if self._rows.kept:
            self.learner.finish(self._rows)
            self._rows.show_to_encoder()
            self._due = min(self._rows.room, self._encoder.quiet_rows)

    def _without_new_columns(self, given: dict[Any, Any]) -> Event:
        """The event with its nested keys opened up, unless it has a value for a new column."""
        event = flat_copy(given)
        encoder = self._encoder
        if len(self._known_keys) > _REMEMBERED:
            self._known_keys.clear()
        for key in event.keys() - self._known_keys:
            wanted = wanted_columns([key], encoder.columns, encoder.reserved)
            if not wanted or match_column(key, encoder.roles) == key:
                self._known_keys.add(key)
            elif event[key] is not None:
                raise Unusual
        return event

    def _class_index(self, label: Label) -> float:
        target = self._pipeline.target
        if target is None or self.learner.task == "regress":
            raise Unusual
        index = self.learner.classes.index_of(target.outcome(label) if target.operator else label)
        if index is None:
            raise Unusual
        return float(index)

    def _quantity(self, label: Any) -> float:
        if type(label) not in (int, float) or not self._least <= label <= self._most:
            raise Unusual
        return float(label)

    def _weight_of(self, event: Event, given: Any) -> float:
        column = self._pipeline.weight
        own = _plain(event.get(column)) if column else 1
        beside = 1 if given is None else _plain(given)
        if str in (type(own), type(beside)) or not (0 <= own * beside <= HEAVIEST and own >= 0):
            raise Unusual
        return float(own * beside)


def _plain(value: Any) -> Any:
    """A label or a weight as one of Python's own types."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) not in _LABELS:
        raise Unusual
    return value


def _replayer(work: Work) -> Callable[[], Scores]:
    calls = list(map(direct, work.calls))
    scores = work.scores

    def replay() -> Scores:
        for call in calls:
            call()
        return scores

    return replay
