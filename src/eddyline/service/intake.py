"""What a request's events and labels mean. All that can be wrong with them is found here."""

import copy
import json
import math
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_array, as_numbers, concat
from eddyline.base.errors import InputError
from eddyline.features.fields import Field
from eddyline.features.single_values import (
    Event,
    Unusual,
    category_text,
    microseconds,
    number_of,
    pick,
    redacted,
    time_of,
)
from eddyline.features.vectors import as_vectors
from eddyline.models.classes import Label
from eddyline.models.learner import LARGEST_TARGET
from eddyline.models.model import Model
from eddyline.service.settings import ServiceSettings
from eddyline.sources import open_source
from eddyline.sources.inputs import excerpt
from eddyline.sources.parsing.cells import CellRules
from eddyline.sources.parsing.plain_types import column_of_objects
from eddyline.sources.parsing.spellings import CellRule
from eddyline.sources.parsing.times import TIMESTAMP

LONGEST_ID = 256
#: A message names this many columns or classes at most.
_NAMED = 20

_ANY_NUMBER = CellRule(numbers=True, mark=".")


class Intake:
    def __init__(self, model: Model, settings: ServiceSettings) -> None:
        pipeline = model.pipeline
        self._redaction = model.redaction
        self._redaction.require_key()
        self._reading = replace(model.reading, redact=())
        assert pipeline.target is not None
        self._target = pipeline.target
        self._key = settings.id
        self._time = pipeline.encoder.time
        self._zone = ZoneInfo(pipeline.encoder.timezone)
        self._hashed_id = self._redaction.hasher() if self._redaction.covers(self._key) else str
        fields = pipeline.encoder.used()
        self._clear = [field for field in fields if not self._redaction.covers(field.name)]
        self._classes = None if pipeline.learner.task == "regress" else pipeline.learner.classes
        #: The columns that a prediction reads, the time aside.
        self._features = [field.name for field in fields]
        self._kept = [*self._features, pipeline.weight] if pipeline.weight else self._features

    def event(self, given: Event) -> tuple[Any, int | None, Event]:
        """An event's id, its time and the columns that are kept. Makes up an id or a time."""
        values = pick(given, self._kept)
        if self._features and not values:
            raise InputError(
                f"An event has none of the model's columns ({', '.join(self._features[:_NAMED])})."
            )
        for field in self._clear:
            if values.get(field.name) is not None:
                values[field.name] = _read(values[field.name], field)
        key = pick(given, [self._key]).get(self._key)
        if key is None:  # those that begin with the time keep the journal's index compact
            key = f"{time.time_ns():x}{secrets.token_hex(4)}"
        return key, self._time_of(given) if self._time else None, self._redacted(values)

    def id(self, key: Any) -> str:
        """`7`, `7.0` and `"7"` are one id."""
        try:
            text = category_text(key)
        except Unusual:
            text = json.dumps(key) if isinstance(key, str | float) else ""
        if not 0 < len(text) <= LONGEST_ID:
            raise InputError(
                f'"{self._key}" must be a number, or text of up to {LONGEST_ID} characters.'
            )
        return self._hashed_id(text)

    def label_values(self, given: list[Event]) -> tuple[list[str], list[Label]]:
        """The ids, and the labels: a comparison's outcomes, quantities, or classes as sent."""
        ids, values = self._given_labels(given)
        if self._classes is None:
            largest = min(self._target.absurd, LARGEST_TARGET)
            values = [
                n if abs(n) <= largest else None for n in as_numbers(_column(values)).tolist()
            ]
        elif not self._target.operator:
            # A slip of the pen must not become a class beside yes and no, so a copy meets them.
            room = len(self._classes) if self._classes.are_yes_and_no else math.inf
            indexes = copy.deepcopy(self._classes).encode(_column(values)).tolist()
            values = [v if i < room else None for v, i in zip(values, indexes, strict=True)]
        for key, value in zip(ids, values, strict=True):
            if value is None or len(str(value)) > LONGEST_ID:
                raise InputError(f"The label for {excerpt(key)} must be {self._expected()}.")
        return ids, values

    def _given_labels(self, given: list[Event]) -> tuple[list[str], list[Any]]:
        column = self._target.column
        picked = [pick(label, [self._key, column, "label"]) for label in given]
        ids = [self.id(label.get(self._key)) for label in picked]
        values = [label.get(column, label.get("label")) for label in picked]
        if any(type(value) is list for value in values):
            raise InputError("A label is one value. For several, send a list of objects.")
        if self._classes is None or self._target.operator not in (None, "=", "==", "!="):
            values = [_ANY_NUMBER.number(v) if type(v) is str else v for v in values]
        if self._target.operator:
            outcomes = list(map(self._target.outcome, values))
            if None in outcomes:
                outcomes = self._target.values(pa.table({column: _column(values)})).to_pylist()
            values = [
                outcome if column in label else value if type(value) is bool else None
                for label, value, outcome in zip(picked, values, outcomes, strict=True)
            ]
        return ids, values

    def _redacted(self, values: Event) -> Event:
        try:
            return redacted(values, self._redaction) if self._redaction else values
        except Unusual:
            hidden = {name: value for name, value in values.items() if self._redaction.covers(name)}
            source = open_source([hidden], redaction=self._redaction)
            return values | next(source.batches()).to_pylist()[0]

    def _expected(self) -> str:
        if self._target.operator:
            return f'true or false under "label", or a value under "{self._target.column}"'
        if self._classes is None:
            return 'a number of the usual size, under "label"'
        names = ", ".join(self._classes.names()[:_NAMED])
        return f'one of the model\'s classes ({names}), under "label"'

    def _time_of(self, given: Event) -> int:
        name = str(self._time)
        value = pick(given, [name]).get(name)
        try:
            moment, _ = time_of(value, self._zone) or (None, None)
        except Unusual:
            source = open_source([{name: value}], self._reading)
            moment = next(source.batches(ordered=False))[name][0].as_py()
        return time.time_ns() // 1000 if moment is None else microseconds(moment)


def table_of(events: Sequence[Event], times: Sequence[int | None], time: str | None) -> pa.Table:
    """Events that `Intake.event` gave, as one batch."""
    table = pa.table({})
    if any(events):
        source = open_source(list(events))
        source.cell_rules = CellRules(dict.fromkeys(source.columns, CellRule(numbers=False)))
        table = concat(source.batches())
    columns = dict(zip(table.schema.names, table.columns, strict=True))
    return pa.table({**columns, time: pa.array(times, TIMESTAMP)} if time else columns)


def _read(value: Any, field: Field) -> Any:
    """A value with any number in it read now, so that other events can't change its meaning."""
    if field.vector and np.isnan(as_vectors(_column([value]), field.vector.width)).all():
        raise InputError(f'"{field.name}" takes a list of {field.vector.width:,} numbers.')
    if not field.scale:
        spelled = field.cells.numbers and type(value) is str
        number = field.cells.for_codes().number(value) if spelled else None
        return value if number is None else _finite(number)
    if type(value) is list:
        raise InputError(f'"{field.name}" takes one number. For several events, send a list.')
    try:
        number = number_of(value, field)
    except Unusual:
        number = None
    if number is None and str(value).strip().lower() not in field.placeholders:
        unit = f" in {field.cells.unit}" if field.cells.unit else ""
        raise InputError(f'"{field.name}" takes a number{unit}, not {excerpt(str(value))}.')
    return value if type(value) is int else _finite(number)


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _column(values: list[Any]) -> pa.Array:
    return as_array(column_of_objects(values, "the labels"))
