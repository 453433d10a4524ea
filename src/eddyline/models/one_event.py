"""Predicting and learning one dict at a time, without making a table of each.

A learner plans its kernels' calls once, for a batch of one row whose arrays stay in place. Each
event is written to those arrays, and the calls are made again. So the kernels are the batch's own.
"""

import threading
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from eddyline.base.chains import chained
from eddyline.base.columns import match_column
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.features.familiarity import Finding
from eddyline.features.roles import wanted_columns
from eddyline.features.single import EventRows
from eddyline.features.single_reader import EventReader
from eddyline.features.single_values import Event, Unusual, flat_copy, pick, redacted
from eddyline.models.learner import Schedule, Scores, Supervision, Work
from eddyline.models.linear.losses import POISSON
from eddyline.models.one_label import PLAIN, plain, target_reader, weight_of
from eddyline.models.pipeline import Pipeline

if TYPE_CHECKING:
    from eddyline.models.linear.learner import LinearLearner

#: A call, and the array in which it leaves the scores.
_Prediction = tuple[Callable[[], object], Scores]

_ONLY_ROW = Schedule.learning(np.zeros(1, np.int64))
#: This many keys are remembered.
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
        self._encoder = pipeline.encoder
        self.learner = cast("LinearLearner", pipeline.learner)
        self._said = said
        self._redaction = redaction or None
        self._label = pipeline.target and pipeline.target.column
        self._weight_column = pipeline.weight
        #: Threads that predict share the row's arrays.
        self._lock = threading.Lock()
        #: The keys that are no new columns, and those of them whose values nothing reads.
        self._known_keys: set[str] = set()
        self._unread_keys: list[str] = []
        self._target_of = target_reader(pipeline, counts=self.learner.rule.loss == POISSON)
        state = np.empty((1, self.learner.state_width), np.float32)
        self._supervision = Supervision(np.empty(1), np.empty(1), state)
        # Python writes to a memory view in a third of the time that it takes for an array.
        self._target: Any = self._supervision.targets.data
        self._weight: Any = self._supervision.weights.data
        self._state = state.reshape(-1).data
        self._blank = np.full(state.size, np.nan, np.float32).data
        self._follow_encoder()

    def _follow_encoder(self) -> None:
        encoder = self._encoder
        self._terms = encoder.terms
        self._reader = EventReader(encoder, self._said)
        self._rows = EventRows(self._reader, self.learner.terms(encoder))
        self._roles_apply_from = max((field.since for field in encoder.fields), default=0)
        self._revision: int | None = None

    def scores(self, event: dict[Any, Any], live: bool) -> Scores:
        with self._lock:
            if self._revision != self.learner.revision or self._terms is not self._encoder.terms:
                self._forget_plans()
            reader = self._reader
            if self._redaction:
                event = redacted(pick(event, reader.columns), self._redaction)
            reader.read(event)
            predict, scores = self._predicting[live] or self._plan_prediction(live)
            predict()
            if reader.surprised or reader.clipped[0]:
                reader.require_no_surprise()
            return scores.copy()

    def learn(self, event: dict[Any, Any], label: Any, weight: Any, row: int) -> None:
        """Learn the stream's next row. The `label` and `weight` came beside it, or are None."""
        with self._lock:
            if self._revision != self.learner.revision or self._terms is not self._encoder.terms:
                self._forget_plans()
            nests = self._unread_keys and dict in map(type, map(event.get, self._unread_keys))
            if nests or not self._known_keys.issuperset(event):
                event = self._without_new_columns(event)
            label = event.get(self._label) if label is None else label
            if label is None and self._label not in event:
                raise Unusual
            label = label if type(label) in PLAIN else plain(label)
            if labelled := label is not None and label == label:
                self._target[0] = self._target_of(label)
            if self._weight_column:
                self._weight[0] = weight_of(event.get(self._weight_column), weight)
            else:
                self._weight[0] = 1.0 if weight is None else weight_of(1, weight)
            self._state[:] = self._blank
            reader = self._reader
            values = reader.read(event, True)
            if reader.untimed or self._redaction or row < self._roles_apply_from:
                raise Unusual
            reader.surprised = False
            kept = self._rows.kept
            if not kept:
                self._rows.begin_log(row)
            kept.append(values)
            if not labelled:
                self._rows.encoding(learned=True)()
            elif self._replays:
                self._replays -= 1
                self._learning()
            else:
                self._step()
            if len(kept) >= self._due:
                self._empty_log()

    def catch_up(self) -> None:
        """Do for the events that were learned all else that a batch of them gets."""
        with self._lock:
            self._empty_log()
            self._revision = None

    def _step(self) -> None:
        """Learn a label by a new plan or, if the learner decides something at it, by `step`."""
        learner = self.learner
        encode = self._rows.encoding(learned=True)
        arguments = self._rows, self._supervision, _ONLY_ROW
        if learner.abilities.plans_work and learner.plannable and learner.labels_to_review > 1:
            self._replays = learner.labels_to_review - 2
            self._learning = chained([encode, *learner.plan_step(*arguments).calls])
            self._learning()
        else:
            encode()
            learner.step(*arguments)

    def _plan_prediction(self, live: bool) -> _Prediction:
        learner = self.learner
        rows = self._rows
        encode = rows.encoding(learned=False)
        predict: Callable[[], object]
        if learner.abilities.plans_work:
            calls, scores = learner.plan_scores(rows, live=live)
            predict = chained([encode, *calls])
        else:
            scores = np.empty((1, learner.outputs))
            predict = Work([encode, lambda: np.copyto(scores, learner.scores(rows))], scores).run
        self._predicting[live] = predict, scores
        return predict, scores

    def _forget_plans(self) -> None:
        encoder = self._encoder
        if self.learner.terms(encoder) != self._rows.terms:
            self._empty_log()
        if self._terms is not encoder.terms:  # each change of an encoder makes them anew
            self._follow_encoder()
        elif self.learner.terms(encoder) != self._rows.terms:
            self._rows = EventRows(self._reader, self.learner.terms(encoder))
        self._revision = self.learner.revision
        #: For the lasting member and the live one.
        self._predicting: list[_Prediction | None] = [None, None]
        #: How many more labels the plan for learning is good for.
        self._replays = 0
        self._due = min(self._rows.room, encoder.quiet_rows)

    def _empty_log(self) -> None:
        if self._rows.kept:
            self.learner.finish(self._rows)
            self._rows.show_to_encoder()
            self._due = min(self._rows.room, self._encoder.quiet_rows)

    def _without_new_columns(self, given: dict[Any, Any]) -> Event:
        """The event with its nested keys opened up, unless it has a value for a new column."""
        event = flat_copy(given)
        encoder = self._encoder
        for key in event.keys() - self._known_keys:
            wanted = wanted_columns([key], encoder.columns, encoder.reserved)
            if wanted and match_column(key, encoder.roles) != key:
                if event[key] is not None:
                    raise Unusual
            elif len(self._known_keys) < _REMEMBERED:
                self._known_keys.add(key)
                if key != self._label and key not in self._reader.columns:
                    self._unread_keys.append(key)
        return event
