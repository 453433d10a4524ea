"""Served events and their labels, on disk, beside the checkpoint of what has been made of them.

All is in one SQLite file, and a request is answered only after its commit. So a killed process
loses nothing that it acknowledged, and a checkpoint never runs ahead of the events.
"""

import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.service.settings import ServiceSettings

#: The most rows that one call reads or deletes, since requests wait while it does.
AT_ONCE = 1024

#: A place in the order of learning: when a label is due, and its event's number.
Turn = tuple[int, int]

_SCHEMA = """
pragma locking_mode = exclusive;
pragma journal_mode = wal;
pragma synchronous = normal;
pragma wal_autocheckpoint = 10000;
create table if not exists events (
    number integer primary key, id text unique, served integer,
    time integer, "values" text, answer blob,
    target real, due integer, loss real, baseline_loss real
);
create index if not exists turns on events (due) where due is not null;
create table if not exists counts (name text primary key, count integer) without rowid;
create table if not exists checkpoint (clock integer, state blob);
"""


class Served(NamedTuple):
    id: str
    #: The event's own time, if the model has a time column.
    time: int | None
    #: The columns that the model and the watch read, as JSON.
    values: str
    #: The scores that were given, and then the learner's memo, as 64-bit floats.
    answer: bytes


class Journal:
    """Events are numbered from 0 as they are served. Safe to share between threads."""

    def __init__(self, path: Path, settings: ServiceSettings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._log = path.with_name(f"{path.name}-wal")
        self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._db.executescript(_SCHEMA)
            saved = self._first("select clock from checkpoint")
            served = self._first("select served from events order by number desc limit 1")
        except sqlite3.Error as error:
            self._db.close()
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(
                    f"Another service is using {path.parent}. Stop it, or choose another --out."
                ) from error
            raise InputError(f"Can't use {path}: {error}. Choose another --out.") from error
        self._clock: int = max(saved or 0, served or 0)

    def add(self, events: list[Served]) -> None:
        """An id that is here already marks a retry, which is counted and left out."""
        with self._transaction() as now:
            first = number = self._counts()["events"]
            due = None if self._settings.silence is None else now + self._settings.wait
            for event in events:
                number += self._db.execute(
                    'insert or ignore into events (id, time, "values", answer, number, served, due)'
                    " values (?, ?, ?, ?, ?, ?, ?)",
                    (*event, number, now, due),
                ).rowcount
            self._count(events=number - first, repeated_events=len(events) - (number - first))

    def label(self, ids: list[str], targets: list[float]) -> dict[str, int]:
        """Returns how many labels were matched, repeated, late and unknown."""
        found = dict.fromkeys(("matched", "repeated", "late", "unknown"), 0)
        with self._transaction() as now:
            for key, target in zip(ids, targets, strict=True):
                query = "select number, served, target from events where id = ?"
                number, served, earlier = self._db.execute(query, (key,)).fetchone() or [None] * 3
                if number is None or earlier is not None:
                    found["unknown" if number is None else "repeated"] += 1
                elif served + self._settings.wait < now:
                    found["late"] += 1
                else:
                    due = max(now, served + self._settings.delay)
                    change = "update events set target = ?, due = ? where number = ?"
                    self._db.execute(change, (target, due, number))
                    found["matched"] += 1
            self._count(**found)
        return found

    def counts(self) -> Counter[str]:
        with self._transaction():
            return self._counts()

    def expire(self) -> tuple[int, int]:
        """The time now, and how many events have waited their full time by then."""
        with self._transaction() as now:
            counts = self._counts()
            start = counts["expired"]
            query = "select number from events where number >= ? and served >= ? order by 1 limit 1"
            stop = self._first(query, start, now - self._settings.wait)
            stop = counts["events"] if stop is None else stop
            query = "select count(target) from events where number >= ? and number < ?"
            labelled = self._first(query, start, stop)
            self._count(expired=stop - start, timed_out=stop - start - labelled)
            return now, stop

    def events(self, start: int) -> list[tuple[Any, ...]]:
        """The time, values and answer of the next events from a number on."""
        query = (
            'select time, "values", answer from events where number >= ? order by number limit ?'
        )
        with self._transaction():
            return self._db.execute(query, (start, AT_ONCE)).fetchall()

    def due(self, after: Turn, now: int) -> list[tuple[Any, ...]]:
        """As `events`, then the target and the turn, for the next labels to be learned."""
        query = """
            select time, "values", answer, coalesce(target, ?), due, number from events
            where due >= ? and due < ? and (due, number) > (?, ?) order by due, number limit ?
        """
        with self._transaction():
            given = (self._settings.silence, after[0], now, *after, AT_ONCE)
            return self._db.execute(query, given).fetchall()

    def record_losses(self, numbers: list[int], model: Floats, baseline: Floats) -> None:
        with self._transaction():
            self._db.executemany(
                "update events set loss = ?, baseline_loss = ? where number = ?",
                zip(model.tolist(), baseline.tolist(), numbers, strict=True),
            )

    def losses(self, start: int, stop: int, until: Turn) -> Iterator[Floats]:
        """`[event, predictor]`, a part at a time, for those whose turn has come by `until`."""
        query = """
            select loss, baseline_loss from events
            where number >= ? and number < ? and loss is not null and (+due, number) <= (?, ?)
        """
        for first in range(start, stop, AT_ONCE):
            with self._transaction():
                found = self._db.execute(query, (first, min(first + AT_ONCE, stop), *until))
                part = np.array(found.fetchall()).reshape(-1, 2)
            yield part

    def checkpoint(self) -> bytes | None:
        with self._transaction():
            return self._first("select state from checkpoint")

    def save(self, state: bytes, needed_from: int) -> None:
        """Replace the checkpoint, and delete the events that it no longer needs."""
        with self._transaction() as now:
            self._db.execute("delete from checkpoint")
            self._db.execute("insert into checkpoint values (?, ?)", (now, state))
            oldest = self._first("select min(number) from events")
        for first in range(needed_from if oldest is None else oldest, needed_from, AT_ONCE):
            with self._transaction():
                stop = min(first + AT_ONCE, needed_from)
                self._db.execute("delete from events where number < ?", (stop,))

    def flush(self) -> None:
        """Put what was committed on the disk. Left to SQLite, that would hold up some request."""
        with self._log.open("rb+") as log:
            os.fsync(log.fileno())

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[int]:
        """Gives the time in microseconds, which rises even if the system's clock is put back."""
        with self._lock, self._db:
            self._clock = max(self._clock + 1, time.time_ns() // 1000)
            yield self._clock

    def _first(self, query: str, *parameters: Any) -> Any:
        return (self._db.execute(query, parameters).fetchone() or [None])[0]

    def _counts(self) -> Counter[str]:
        return Counter(dict(self._db.execute("select name, count from counts")))

    def _count(self, **more: int) -> None:
        self._db.executemany(
            "insert into counts values (?1, ?2) on conflict do update set count = count + ?2",
            [(name, count) for name, count in more.items() if count],
        )
