"""What a rehearsal plays its streams to: the watch alone, or the whole loop."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.options import Policy, Watching
from eddyline.drift.calendar import Calendar
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles.profiler import Profiler
from eddyline.features.roles import SETTLE_ROWS, Role
from eddyline.features.view import ColumnView
from eddyline.insights.rehearsal.controls import ControlStream
from eddyline.insights.rehearsal.injections import LOSS, NO_LABELS
from eddyline.loop.loop import Loop
from eddyline.loop.record import COMPARED
from eddyline.loop.stream_time import StreamTime
from eddyline.loop.validator import ProgressiveValidator
from eddyline.loop.windows import Windows
from eddyline.models.model import Model

_BATCH_ROWS = 32_768


class HeardAlarm(NamedTuple):
    time: int
    #: A column, "dependence", "event rate" or "loss".
    signal: str


class Player(Protocol):
    def play(self, stream: ControlStream) -> list[HeardAlarm]: ...


AnyPlayer = TypeVar("AnyPlayer", bound=Player)


class WatchPlayer:
    def __init__(
        self,
        roles: dict[str, Role],
        start: ControlStream,
        watching: Watching,
        timed: bool,
        seed: int,
    ) -> None:
        sample = start.table[:SETTLE_ROWS]
        times = start.times[:SETTLE_ROWS]
        calendar = Calendar.infer(times, watching, timed=timed)
        others = [name for name in sample.column_names if name not in roles]
        profiler = Profiler.infer(
            roles, calendar, sample, watching, times=times, reserved=others, seed=seed
        )
        self.watch = DriftMonitor(profiler, calendar, watching)
        self._windows = Windows(calendar)
        self._stream_time = StreamTime.on(calendar)
        #: The start of each window that was compared, and of each that alarmed.
        self.compared: list[int] = []
        self.alarmed: list[int] = []

    def play(self, stream: ControlStream) -> list[HeardAlarm]:
        return [alarm for batch in _batches(stream) for alarm in self._take(batch)]

    def _take(self, batch: ControlStream) -> Iterator[HeardAlarm]:
        placement = self._windows.place(self._stream_time.follow(batch.times).times, batch.times)
        self._windows.observe(self.watch, ColumnView(batch.table), placement, None)
        for verdict in chain.from_iterable(self.watch.conclude()):
            if verdict.state in COMPARED:
                self.compared.append(verdict.start)
                if verdict.state == "alarm":
                    self.alarmed.append(verdict.start)
                    past = (name for name, strength in verdict.strengths.items() if strength >= 1)
                    yield from (HeardAlarm(verdict.end, name) for name in past)


class LoopPlayer:
    """`model` has settled, and has learned nothing. Rows wait for their labels in `folder`."""

    def __init__(
        self, model: Model, watching: Watching, folder: Path, policy: Policy, start: ControlStream
    ) -> None:
        self.policy = policy
        self._time = model.reading.time
        self._label_time = model.labels.label_time
        self._folder = folder
        sample = self._dated(next(_batches(start)))[:SETTLE_ROWS]
        self.loop = Loop(ProgressiveValidator(model.copy(), sample), sample, watching, policy)

    @property
    def watch(self) -> DriftMonitor:
        return self.loop.watch

    def play(self, stream: ControlStream) -> list[HeardAlarm]:
        """An alarm at the stream's end for harm that was confirmed, and for labels that stopped."""
        before = self._findings()
        for batch in _batches(stream):
            self.loop.take(self._dated(batch), self._folder)
        return [HeardAlarm(int(stream.times[-1]), signal) for signal in self._findings() - before]

    def outcome(self) -> tuple[float, int]:
        """The progressive log loss or RMSE so far, and the number of retrains."""
        validator = self.loop.validator
        validator.require_something_learned()
        scores = validator.metrics.results(validator.positive)
        retrains = sum(incident.retrained_at is not None for incident in self.watch.incidents)
        return scores.get("log_loss") or scores.get("rmse") or 0.0, retrains

    def _findings(self) -> Counter[str]:
        incidents = self.watch.incidents
        confirmed = sum(incident.status == "confirmed" for incident in incidents)
        outages = sum(incident.signals[0].statistic == "missing_labels" for incident in incidents)
        return Counter({LOSS: confirmed, NO_LABELS: outages})

    def _dated(self, stream: ControlStream) -> pa.Table:
        """The rows with their new times. Each label takes as long to come as it did."""
        table = stream.table
        if self._time:
            moved = stream.times - table[self._time].cast(pa.int64()).to_numpy()
            by = pa.array(moved.astype(np.dtype("m8[us]")))
            for name in {self._time, self._label_time or self._time}:
                column = pc.add(table[name], by)
                table = table.set_column(table.column_names.index(name), name, column)
        return table


def bookmark(player: AnyPlayer) -> Callable[[], AnyPlayer]:
    """Makes copies of the player as it is now, several times faster than `deepcopy`."""
    saved = pickle.dumps(player, pickle.HIGHEST_PROTOCOL)
    return lambda: pickle.loads(saved)


def _batches(stream: ControlStream) -> Iterator[ControlStream]:
    for first in range(0, len(stream.times), _BATCH_ROWS):
        rows = slice(first, first + _BATCH_ROWS)
        yield ControlStream(stream.table[rows], stream.times[rows])
