"""A copy of the model that answers requests while the model itself goes on learning."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from eddyline.features.rows import Rows
from eddyline.features.single import event_row
from eddyline.features.single_values import Event
from eddyline.models.fit import Fit
from eddyline.models.learner import BlockLearner, Learner, Lesson, Schedule, Scores
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.metrics import Floats
from eddyline.models.predictions import prediction_columns
from eddyline.service.intake import Intake, table_of


class Predictor:
    def __init__(self, fit: Fit, intake: Intake) -> None:
        learner = _copy(fit.learner)
        self._fit, self._intake = replace(fit, learner=learner), intake
        # Asking Arrow for each answer would cost more than the rest of a request, so the columns
        # are made once, for scores that are sure of each class in turn.
        sure = prediction_columns(learner, np.eye(learner.outputs))
        self._labels = sure.pop("prediction").to_pylist()
        self._outputs = {name: column.index(1).as_py() for name, column in sure.items()}
        self._order = learner.classes.order

    def answer(
        self, events: list[Event], times: list[int | None]
    ) -> tuple[list[dict[str, Any]], Floats]:
        """What each event is told; and its scores, followed by the learner's memo of it."""
        learner = self._fit.learner
        memos = np.full((len(events), learner.memo_width), np.nan, np.float32)
        nothing = Lesson(np.empty(0), np.empty(0), memos)
        scores: Scores = learner.step(
            self._rows(events, times), nothing, Schedule.predicting(0, len(events))
        )
        return list(map(self._told, scores.tolist())), np.hstack([scores, memos], dtype=np.float64)

    def _told(self, scores: list[float]) -> dict[str, Any]:
        if len(scores) == 1:
            return {"prediction": scores[0]}
        likeliest = self._labels[max(self._order, key=scores.__getitem__)]
        return {"prediction": likeliest, **{name: scores[i] for name, i in self._outputs.items()}}

    def _rows(self, events: list[Event], times: list[int | None]) -> Rows:
        encoder = self._fit.encoder
        if len(events) == 1 and isinstance(self._fit.learner, LinearLearner):
            # The key "" makes an event of a dict that holds only lists or a time.
            event = {**self._intake.with_time(events[0], times[0]), "": None}
            if row := event_row(encoder, event):
                return row
        return self._fit.rows(table_of(events, times, encoder.time))


def _copy(learner: Learner) -> Learner:
    if isinstance(
        learner, LinearLearner
    ):  # its names are slow to copy, and no prediction reads them
        return copy.deepcopy(learner, {id(learner.weights.names): learner.weights.names})
    return (learner.caught_up() if isinstance(learner, BlockLearner) else learner).copy()
