"""Watching a whole table, for the tests and the benchmark of alarms."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eddyline.base.columns import as_array
from eddyline.base.options import Columns, Watching
from eddyline.drift.calendar import Calendar
from eddyline.drift.records import Verdict
from eddyline.drift.watch import Watch
from eddyline.features.roles import infer_roles
from eddyline.insights.controls import Stream
from eddyline.loop.windows import Windows

FLIGHT_COLUMNS = ["carrier", "origin", "dest", "tailnum", "flight", "hour", "distance"]


class Watched(NamedTuple):
    watch: Watch
    verdicts: list[Verdict]

    @property
    def incidents(self):
        return self.watch.incidents

    @property
    def compared(self):
        return [v for v in self.verdicts if v.state in ("quiet", "warning", "alarm")]

    @property
    def alarms(self):
        return sum(verdict.state == "alarm" for verdict in self.verdicts)

    @property
    def details(self):
        return [signal.detail for incident in self.incidents for signal in incident.signals]


def read_stream(path, time, columns=None):
    table = pq.read_table(path)
    times = table[time].cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
    table = pa.table({name: as_array(table[name]) for name in table.schema.names})
    return Stream(table.select(columns) if columns else table.drop([time]), times)


def start(kind, table, times=None, *, timezone="UTC", saved=None, **options):
    """A `Watch` or `Profiles` for a stream, as a command would make it."""
    watching, sample, timed = Watching(**options), table[:4096], times is not None
    first = times[:4096] if timed else np.arange(len(sample))
    calendar = Calendar.settle(first, watching, timed=timed, timezone=timezone)
    extra = {"reference": saved} if saved else {}
    return kind(infer_roles(sample, Columns()), calendar, watching, sample, times=first, **extra)


def follow(watcher, windows, table, times, scores=None):
    """Feed one batch, and yield what each closed window gave."""
    rows = watcher.prepare(table)
    for window, first, stop, closes, stray in windows.cut(times):
        if not stray:
            watcher.update(rows, first, stop, None if scores is None else scores[first:stop])
        if closes:
            yield watcher.close(window)


def watch(table, times=None, *, scores=None, batch=65_536, after=None, **options):
    """`after(watch, verdict)` is called as each window closes."""
    watched = Watched(start(Watch, table, times, **options), [])
    windows = Windows(watched.watch.calendar)
    times = np.arange(len(table)) if times is None else times
    for first in range(0, len(table), batch):
        part = slice(first, first + batch)
        given = None if scores is None else scores[part]
        for verdict in follow(watched.watch, windows, table[part], times[part], given):
            watched.verdicts.append(verdict)
            if after:
                after(watched.watch, verdict)
    return watched
