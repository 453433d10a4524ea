"""Learning one dict at a time, without making a table of each."""

import operator
from datetime import datetime
from typing import Any

import numpy as np

from eddyline.base.columns import match_column
from eddyline.features.clock_parts import NO_TIME
from eddyline.features.roles import wanted_columns
from eddyline.features.single import EventRow, event_row
from eddyline.features.single_values import Event, flattened
from eddyline.models.learner import HEAVIEST, LARGEST_TARGET, Schedule, Supervision
from eddyline.models.pipeline import Pipeline

_ONLY_ROW = Schedule.learning(np.zeros(1, np.int64))
_SCALARS = (str, int, float, bool)
_FIXED = {*_SCALARS, datetime}
#: This many keys, and as many spellings of labels, are remembered.
_REMEMBERED = 10_000


class EventLearner:
    """Teaches a pipeline the events that hold nothing unusual, as `Pipeline.learn` would.

    The encoder must still `notice` them. It changes only at multiples of `renewal.BLOCK` rows, and
    for a column that it doesn't know, so the caller can have it notice many events at once.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._columns: list[str] = []
        #: The encoder's terms, the values and the row of the latest event.
        self._latest: tuple[object, list[Any], EventRow | None] = None, [], None
        self._known_keys: set[str] = set()
        self._class_indexes: dict[tuple[type, Any], int] = {}

    def read(self, given: dict[Any, Any], row_number: int) -> tuple[Event, EventRow] | None:
        """The event with its nested keys opened up, and its features; None if it needs a table."""
        encoder = self.pipeline.encoder
        event = dict(flattened(given)) if dict in map(type, given.values()) else given.copy()
        if not (event.keys() <= self._known_keys or self._get_to_know(event)):
            return None
        row = self.row_of(given) if encoder.latest_row <= row_number else None
        untimed = row is not None and row.times is not None and row.times[0] == NO_TIME
        return None if row is None or untimed else (event, row)

    def row_of(self, given: dict[Any, Any]) -> EventRow | None:
        """An event's features. One that is learned just after its prediction is encoded once."""
        encoder = self.pipeline.encoder
        terms, values, row = self._latest
        if terms is encoder.terms and all(map(operator.is_, values, map(given.get, self._columns))):
            return row
        row = event_row(encoder, given)
        if terms is not encoder.terms:
            self._columns = [field.name for field in encoder.used()]
            self._columns += [encoder.time] if encoder.time else []
        values = list(map(given.get, self._columns))
        # A value that can't be changed, under the column's own name, is all there is to compare.
        if row and _FIXED.issuperset(map(type, values)):
            self._latest = encoder.terms, values, row
        return row

    def learn(self, event: Event, row: EventRow) -> bool:
        """Returns False, and learns nothing, if the label or the weight is unusual."""
        pipeline = self.pipeline
        target = self._target(event)
        weight = event.get(pipeline.weight) if pipeline.weight else 1.0
        if target is None or type(weight) not in (int, float) or not 0 <= weight <= HEAVIEST:  # type: ignore[operator]
            return False
        learner = pipeline.learner
        blank = np.empty((1, learner.state_width), np.float32)
        blank.fill(np.nan)
        supervision = Supervision(np.array([target], float), np.array([weight], float), blank)
        learner.step(row, supervision, _ONLY_ROW)
        learner.finish(row)
        return True

    def _get_to_know(self, event: Event) -> bool:
        """Whether no key could be a new column."""
        encoder = self.pipeline.encoder
        if len(self._known_keys) > _REMEMBERED or not all(type(key) is str for key in event):
            return False
        wanted = wanted_columns(list(event), encoder.columns, encoder.reserved)
        if not all(match_column(name, encoder.roles) == name for name in wanted):
            return False
        self._known_keys.update(event)
        return True

    def _target(self, event: Event) -> float | None:
        target = self.pipeline.target
        if target is None:
            return None
        label: Any = event.get(target.column)
        if type(label) not in _SCALARS:
            return None
        if target.operator:
            label = target.outcome(label)
        learner = self.pipeline.learner
        if learner.task == "regress":
            usual = type(label) in (int, float) and abs(label) <= min(target.absurd, LARGEST_TARGET)
            return label if usual else None
        key = type(label), label
        if key not in self._class_indexes:
            index = learner.classes.index_of(label)
            if index is None or len(self._class_indexes) > _REMEMBERED:
                return index
            self._class_indexes[key] = index
        return self._class_indexes[key]
