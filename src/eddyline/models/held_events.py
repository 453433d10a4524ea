"""Dicts that a model takes before it settles, held so that one table is made of many."""

from operator import length_hint
from typing import Any
from zoneinfo import ZoneInfo

from eddyline.base.columns import find_column
from eddyline.base.options import Labels, Reading
from eddyline.features.single_values import Event, Unusual, flat_copy, time_of
from eddyline.models.pipeline import SAMPLE_WEIGHT
from eddyline.models.target import Target

#: No value, and no character or number within one, takes more of a sample.
_MOST_BYTES = 8


class HeldEvents:
    """Holds only what the batch path is sure to take, since an error would come too late."""

    def __init__(self) -> None:
        #: No less than the events' size as rows of a sample.
        self.most_bytes = 0
        self._events: list[Event] = []
        self._trusted_keys: set[str] = set()

    def trust(self, names: list[str], reading: Reading, labels: Labels) -> None:
        """The batch path has taken rows with these columns, and would take more."""
        self._trusted_keys.update(names)
        self._label = Target.parse(labels.label or "label", names).column
        others = filter(None, (labels.weight, reading.time))
        self._needed = {self._label, *(find_column(name, names) for name in others)}
        self._time = reading.time and find_column(reading.time, names)
        self._zone = ZoneInfo(reading.timezone)

    def row_of(self, given: dict[Any, Any], label: Any, weight: Any) -> Event:
        """A copy of the event, with what came beside it. Raises `Unusual`."""
        if not self._trusted_keys:
            raise Unusual
        event = flat_copy(given)
        if label is not None:
            event |= flat_copy({self._label: label})
        if weight is not None:
            event |= flat_copy({SAMPLE_WEIGHT: weight})
        if not self._needed <= event.keys() <= self._trusted_keys:
            raise Unusual
        return event

    def check(self, event: Event) -> None:
        """Raise `Unusual` if the batch path might leave the row out. A draft would notice that."""
        if self._time and time_of(event[self._time], self._zone) is None:
            raise Unusual

    def add(self, event: Event) -> None:
        self._events.append(event)
        self.most_bytes += _MOST_BYTES * sum(map(length_hint, event.values()), len(event))

    def release(self) -> list[Event]:
        events = self._events
        self._events = []
        self.most_bytes = 0
        return events
