"""A copy of the model that answers requests while the model itself goes on learning."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.features.rows import Rows
from eddyline.features.single import event_row
from eddyline.features.single_values import Event
from eddyline.models.learner import BlockLearner, Learner, Schedule, Scores, Supervision
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.pipeline import Pipeline
from eddyline.models.predictions import prediction_columns
from eddyline.service.intake import Intake, table_of


class Predictor:
    def __init__(self, pipeline: Pipeline, intake: Intake) -> None:
        learner = _copy(pipeline.learner)
        self._pipeline, self._intake = replace(pipeline, learner=learner), intake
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
        learner = self._pipeline.learner
        prediction_state = np.full((len(events), learner.state_width), np.nan, np.float32)
        nothing = Supervision(np.empty(0), np.empty(0), prediction_state)
        scores: Scores = learner.step(
            self._rows(events, times), nothing, Schedule.predicting(0, len(events))
        )
        return list(map(self._told, scores.tolist())), np.hstack(
            [scores, prediction_state], dtype=np.float64
        )

    def _told(self, scores: list[float]) -> dict[str, Any]:
        if len(scores) == 1:
            return {"prediction": scores[0]}
        likeliest = self._labels[max(self._order, key=scores.__getitem__)]
        return {"prediction": likeliest, **{name: scores[i] for name, i in self._outputs.items()}}

    def _rows(self, events: list[Event], times: list[int | None]) -> Rows:
        encoder = self._pipeline.encoder
        if len(events) == 1 and isinstance(self._pipeline.learner, LinearLearner):
            # The key "" makes an event of a dict that holds only lists or a time.
            event = {**self._intake.with_time(events[0], times[0]), "": None}
            if row := event_row(encoder, event):
                return row
        return self._pipeline.rows(table_of(events, times, encoder.time))


def _copy(learner: Learner) -> Learner:
    if isinstance(
        learner, LinearLearner
    ):  # its names are slow to copy, and no prediction reads them
        return copy.deepcopy(learner, {id(learner.weights.names): learner.weights.names})
    return (learner.caught_up() if isinstance(learner, BlockLearner) else learner).copy()
