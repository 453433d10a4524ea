"""A copy of the model that answers requests while the model itself goes on learning."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from eddyline.features.rows import Rows
from eddyline.features.single import event_row
from eddyline.features.single_values import Event
from eddyline.models.learner import Scores
from eddyline.models.model import Model
from eddyline.models.predictions import MODEL_VERSION, prediction_columns
from eddyline.service.intake import Intake, table_of
from eddyline.service.settings import ServiceSettings


class Predictor:
    """Shares nothing that learning changes, and changes nothing itself.

    Parameters
    ----------
    model
        The model to copy.
    settings
        The service's.
    version
        The `model_version` of its answers.
    live
        Whether it is learning from this stream, so that what it knows of the last hours counts.
        Otherwise it answers as `predict` does.
    """

    def __init__(
        self, model: Model, settings: ServiceSettings, version: int, *, live: bool
    ) -> None:
        learner = model.learner.for_predicting()
        encoder = copy.deepcopy(model.pipeline.encoder)
        self.pipeline = replace(model.pipeline, learner=learner, encoder=encoder)
        self.intake = Intake(model.with_pipeline(self.pipeline), settings)
        self.version = version
        self._scores = learner.live_scores if live else learner.scores
        # Asking Arrow for each answer would cost more than the rest of a request, so the columns
        # are made once, for scores that are sure of each class in turn.
        sure = prediction_columns(learner, np.eye(learner.outputs))
        self._labels = sure.pop("prediction").to_pylist()
        self._outputs = {name: column.index(1).as_py() for name, column in sure.items()}
        self._order = learner.classes.order

    def answer(
        self, events: list[Event], times: list[int | None]
    ) -> tuple[list[dict[str, Any]], Scores]:
        """What each event is told, and its scores."""
        scores = np.ascontiguousarray(self._scores(self._rows(events, times)), np.float64)
        return [self._told(row) | {MODEL_VERSION: self.version} for row in scores.tolist()], scores

    def _told(self, scores: list[float]) -> dict[str, Any]:
        if len(scores) == 1:
            return {"prediction": scores[0]}
        likeliest = self._labels[max(self._order, key=scores.__getitem__)]
        return {"prediction": likeliest, **{name: scores[i] for name, i in self._outputs.items()}}

    def _rows(self, events: list[Event], times: list[int | None]) -> Rows:
        encoder = self.pipeline.encoder
        if len(events) == 1 and self.pipeline.learner.abilities.reads_single_events:
            # The key "" makes an event of a dict that holds only lists or a time.
            event = {**self.intake.with_time(events[0], times[0]), "": None}
            if row := event_row(encoder, event):
                return row
        return self.pipeline.rows(table_of(events, times, encoder.time))
