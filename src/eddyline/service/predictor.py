"""A copy of the model that answers requests while the model itself goes on learning."""

from dataclasses import replace
from typing import Any

import numpy as np

from eddyline.features.rows import Rows
from eddyline.features.single import event_row
from eddyline.features.single_values import Event
from eddyline.models.fit import Fit
from eddyline.models.learner import BlockLearner, Lesson, Schedule, Scores
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.metrics import Floats
from eddyline.models.predictions import prediction_columns
from eddyline.service.intake import Intake, table_of


class Predictor:
    def __init__(self, fit: Fit, intake: Intake) -> None:
        learner = fit.learner.copy()
        learner = learner.caught_up() if isinstance(learner, BlockLearner) else learner
        self._fit, self._intake = replace(fit, learner=learner), intake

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
        columns = {n: made.to_pylist() for n, made in prediction_columns(learner, scores).items()}
        told = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return told, np.hstack([scores, memos], dtype=np.float64)

    def _rows(self, events: list[Event], times: list[int | None]) -> Rows:
        encoder = self._fit.encoder
        if len(events) == 1 and isinstance(self._fit.learner, LinearLearner):
            # The key "" makes an event of a dict that holds only lists or a time.
            event = {**self._intake.with_time(events[0], times[0]), "": None}
            if row := event_row(encoder, event):
                return row
        return self._fit.rows(table_of(events, times, encoder.time))
