"""Watching a whole table, for the tests and the benchmark of alarms."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eddyline.base.options import Columns, Watching
from eddyline.base.units import DAY, HOUR
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Verdict
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles.profiler import Profiler
from eddyline.features.roles import infer_roles
from eddyline.features.view import ColumnView
from eddyline.insights.rehearsal import controls
from eddyline.insights.rehearsal.controls import ControlStream
from eddyline.loop.windows import Windows

#: 1 January 2024.
MONDAY = 19_723 * DAY

FLIGHT_COLUMNS = ["carrier", "origin", "dest", "tailnum", "flight", "hour", "distance"]

#: The column of each change to flights, and what makes it of a table, a row, a generator and hours.
FIVE_CHANGES = {
    "distance × 1.1": ("distance", lambda t, row, rng, hours: controls.scale(t, row, "distance")),
    "10% of dest missing": ("dest", lambda t, row, rng, hours: controls.lose(t, row, "dest", rng)),
    "a carrier renamed": ("carrier", lambda t, row, rng, hours: controls.rename(t, row, "carrier")),
    "origin shuffled": ("origin", lambda t, row, *rest: controls.unlink(t, row, "origin", *rest)),
    "5% of tailnum new": ("tailnum", lambda t, row, rng, _: controls.crawl(t, row, "tailnum", rng)),
}


class Watched(NamedTuple):
    watch: DriftMonitor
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
    return ControlStream(table.select(columns) if columns else table.drop([time]), times)


def injected(stream, change, day, rng):
    """The stream with one of `FIVE_CHANGES` from the start of a day on, and that time."""
    began = (stream.times[0] // DAY + day) * DAY
    table = FIVE_CHANGES[change][1](stream.table, stream.row_at(began), rng, stream.times // HOUR)
    return ControlStream(table, stream.times), began


def days(count, rows):
    """The times of so many days of evenly spaced rows."""
    return MONDAY + np.arange(count * rows) * (DAY // rows)


def shop(rng, rows):
    """Simulated visits, in which the device goes with the country and the price with the device."""
    country = rng.choice(["US", "DE", "FR", "NZ"], rows, p=[0.6, 0.29, 0.08, 0.03])
    phone = rng.random(rows) < np.where(country == "US", 0.8, 0.2)
    price = rng.lognormal(3 - 0.6 * phone, 0.4)
    return pa.table(
        {"country": country, "device": np.where(phone, "phone", "desk"), "price": price}
    )


def start(kind, table, times=None, *, timezone="UTC", saved=None, **options):
    """A `DriftMonitor` or `Profiles` for a stream, as a command would make it."""
    watching, sample, timed = Watching(**options), table[:4096], times is not None
    first = times[:4096] if timed else np.arange(len(sample))
    calendar = Calendar.infer(times if timed else first, watching, timed=timed, timezone=timezone)
    roles = infer_roles(sample, Columns())
    profiler = Profiler.infer(roles, calendar, sample, watching, times=first, reference=saved)
    if kind is DriftMonitor:
        return DriftMonitor(profiler, calendar, watching, reference=saved)
    return kind(profiler, calendar)


def follow(watcher, windows, table, times, scores=None):
    """Show one batch, and return its `Cuts`."""
    cuts = windows.cut(windows.place(np.maximum.accumulate(times), times))
    cuts.show(watcher, ColumnView(table), scores)
    return cuts


def watch(table, times=None, *, scores=None, batch=65_536, after=None, **options):
    """`after(watch, end)` is called as each window closes."""
    watched = Watched(start(DriftMonitor, table, times, **options), [])
    watcher = watched.watch
    windows = Windows(watcher.calendar)
    times = np.arange(len(table)) if times is None else times
    for first in range(0, len(table), batch):
        part = slice(first, first + batch)
        given = None if scores is None else scores[part]
        cuts = follow(watcher, windows, table[part], times[part], given)
        for window in cuts.windows.tolist() if after else ():
            assert watcher.advance(window) == window
            after(watcher, watcher.calendar.bounds(window)[1])
        watched.verdicts.extend(chain.from_iterable(watcher.conclude()))
    return watched
