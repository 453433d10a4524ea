"""A copy of the model that answers requests while the model itself goes on learning."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from eddyline.features.single_values import Event, Unusual, time_at
from eddyline.models.learner import Scores
from eddyline.models.model import Model
from eddyline.models.one_event import SingleEvents
from eddyline.models.pipeline import Pipeline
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
    earlier
        The predictor that this one follows. Its copy of the encoder is kept, if that still holds.
    """

    def __init__(
        self,
        model: Model,
        settings: ServiceSettings,
        *,
        version: int = 1,
        live: bool = False,
        earlier: "Predictor | None" = None,
    ) -> None:
        learner = model.learner.for_predicting()
        encoder = model.pipeline.encoder
        self._terms: object = encoder.terms  # each change of an encoder makes them anew
        unchanged = earlier and earlier._terms is self._terms and earlier.pipeline.encoder
        encoder = unchanged or copy.deepcopy(encoder)
        self.pipeline: Pipeline = replace(model.pipeline, learner=learner, encoder=encoder)
        self.intake = Intake(model.with_pipeline(self.pipeline), settings)
        self.version = version
        self._live = live
        single = learner.abilities.reads_single_events
        self._single = SingleEvents(self.pipeline) if single else None
        # Asking Arrow for each answer would cost more than the rest of a request, so the columns
        # are made once, for scores that are sure of each class in turn.
        sure = prediction_columns(learner, np.eye(learner.outputs))
        self._labels = sure.pop("prediction").to_pylist()
        self._outputs = {name: column.index(1).as_py() for name, column in sure.items()}
        self._order = learner.classes.order
        self._single_scores({}, None)  # so that no request waits while it plans

    def answer(
        self, events: Sequence[Event], times: Sequence[int | None]
    ) -> tuple[list[dict[str, Any]], Scores]:
        """What each event is told, and its scores."""
        scores = self._single_scores(events[0], times[0]) if len(events) == 1 else None
        if scores is None:
            learner = self.pipeline.learner
            rows = self.pipeline.rows(table_of(events, times, self.pipeline.encoder.time))
            scores = learner.live_scores(rows) if self._live else learner.scores(rows)
        scores = np.ascontiguousarray(scores, np.float64)
        return [self._told(row) | {MODEL_VERSION: self.version} for row in scores.tolist()], scores

    def _told(self, scores: list[float]) -> dict[str, Any]:
        if len(scores) == 1:
            return {"prediction": scores[0]}
        likeliest = self._labels[max(self._order, key=scores.__getitem__)]
        return {"prediction": likeliest, **{name: scores[i] for name, i in self._outputs.items()}}

    def _single_scores(self, values: Event, time: int | None) -> Scores | None:
        # With its time, or else the key "", a dict that holds only lists is still one event.
        event = values | {self.pipeline.encoder.time or "": None if time is None else time_at(time)}
        with suppress(Unusual):
            return self._single.scores(event, self._live) if self._single else None
        return None
