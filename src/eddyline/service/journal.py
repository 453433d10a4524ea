"""Served events and their labels, on disk, in the order in which the loop is to take them.

A request is answered only after its commit, so a killed process loses nothing that it
acknowledged. An event is in `log` until a checkpoint holds it. Its id is in `waiting` until it has
waited its time, and is handed on once: with its label when that is due, or at last with none.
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

from eddyline.base.errors import InputError
from eddyline.service.settings import ServiceSettings

#: The most rows that one call reads or deletes, since requests wait while it does.
AT_ONCE = 1024
#: The version of the tables, kept as SQLite's `user_version`. Version 1 left that at 0.
SCHEMA_VERSION = 2

#: A place in the order of labels: when one is due, and its event's number.
Turn = tuple[int, int]

_PRAGMAS = """
pragma locking_mode = exclusive;
pragma journal_mode = wal;
pragma synchronous = normal;
pragma wal_autocheckpoint = 10000;
"""
TABLES = f"""
create table log (
    number integer primary key, served integer, time integer, "values" text, scores blob
);
create table waiting (
    number integer primary key, id text unique, served integer, label text, due integer
);
create index dues on waiting (due);
create table if not exists counts (name text primary key, count integer) without rowid;
pragma user_version = {SCHEMA_VERSION};
"""
#: What may become of a label. An answer names the last only if it has befallen one.
OUTCOMES = ("matched", "repeated", "late", "unknown", "corrected")


class Served(NamedTuple):
    id: str
    #: The event's own time, if the model has a time column.
    time: int | None
    #: The columns that the model and the watch read, as JSON.
    values: str
    #: The scores that were given, as 64-bit floats.
    scores: bytes


class LoggedEvent(NamedTuple):
    number: int
    served: int
    time: int | None
    values: str
    scores: bytes


class DueLabel(NamedTuple):
    due: int
    number: int
    #: As JSON, or None if the event's wait is over and none came.
    label: str | None


class Entries(NamedTuple):
    """All that happened from one place in the journal up to `turn`."""

    events: list[LoggedEvent]
    labels: list[DueLabel]
    turn: Turn
    #: Whether that is all, for now.
    latest: bool


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0, check_same_thread=False)
    try:
        database.executescript(_PRAGMAS)
    except sqlite3.Error as error:
        database.close()
        raise InputError(f"Can't use {path}: {error}. Choose another --out.") from error
    return database


class Journal:
    """Events are numbered from 0 as they are served. Safe to share between threads.

    Times are the server's, in microseconds. No label due before `turn` may still be changed.
    """

    def __init__(self, path: Path, settings: ServiceSettings, turn: Turn) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._log = path.with_name(f"{path.name}-wal")
        self._db = connect(path)
        if not (version := self._first("pragma user_version")):
            self._db.executescript(f"begin; {TABLES} commit;")
        elif version > SCHEMA_VERSION:
            self._db.close()
            raise InputError(f"{path} was written by a later Eddyline. Upgrade Eddyline.")
        served = self._first("select served from waiting order by number desc limit 1")
        self._clock: int = max(turn[0], served or 0)
        self._handed_on = turn
        self._events = self._counts()["events"]

    def add(self, events: list[Served]) -> None:
        """An id that is here already marks a retry, which is counted and left out."""
        with self._transaction() as now:
            first = number = self._events
            for event in events:
                waiting = (number, event.id, now, now + self._settings.wait)
                query = "insert or ignore into waiting values (?, ?, ?, null, ?)"
                if self._db.execute(query, waiting).rowcount:
                    logged = (number, now, *event[1:])
                    self._db.execute("insert into log values (?, ?, ?, ?, ?)", logged)
                    number += 1
            self._count(events=number - first, repeated_events=len(events) - (number - first))
            self._db.commit()
            self._events = number

    def label(self, ids: list[str], labels: list[str]) -> dict[str, int]:
        """Returns how many labels were matched, repeated, late and unknown; and corrected."""
        found = Counter(dict.fromkeys(OUTCOMES[:-1], 0))
        with self._transaction() as now:
            for key, label in zip(ids, labels, strict=True):
                found[self._label(key, label, now)] += 1
            self._count(**found)
        return dict(found)

    def counts(self) -> Counter[str]:
        with self._transaction():
            return self._counts()

    def next_due(self) -> int | None:
        """When the first of the labels that are held falls due."""
        query = "select due from waiting where due > ? and label is not null order by due limit 1"
        with self._transaction() as now:
            return self._first(query, now)

    def read(self, first_event: int, turn: Turn) -> Entries:
        """The next events from a number on, and the labels that fell due among them."""
        events_query = "select * from log where number >= ? order by number limit ?"
        labels_query = """
            select due, number, label from waiting
            where due >= ? and due < ? and (due, number) > (?, ?) order by due, number limit ?
        """
        with self._transaction() as now:
            self._expire(now)
            events = self._db.execute(events_query, (first_event, AT_ONCE)).fetchall()
            events = list(map(LoggedEvent._make, events))
            until = events[-1].served if len(events) == AT_ONCE else now
            labels = self._db.execute(labels_query, (turn[0], until, *turn, AT_ONCE)).fetchall()
            labels = list(map(DueLabel._make, labels))
            reached = max(turn, (until, -1))
            if len(labels) == AT_ONCE:
                reached = labels[-1].due, labels[-1].number
                events = [event for event in events if event.served < reached[0]]
            self._handed_on = max(self._handed_on, reached)
        return Entries(events, labels, reached, latest=reached == (now, -1))

    def prune(self, events: int, turn: Turn) -> None:
        """Delete what is no longer needed, now that a checkpoint holds all up to here."""
        expired = self.counts()["expired"]
        with self._transaction():
            query = "select number from waiting where served >= ? order by number limit 1"
            needed = self._first(query, turn[0] - self._settings.wait)
        self._delete("log", events)
        self._delete("waiting", expired if needed is None else min(needed, expired))

    def flush(self) -> None:
        """Put what was committed on the disk. Left to SQLite, that would hold up some request."""
        with self._log.open("rb+") as log:
            os.fsync(log.fileno())

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _label(self, key: str, label: str, now: int) -> str:
        query = "select number, served, label, due from waiting where id = ?"
        if (waiting := self._db.execute(query, (key,)).fetchone()) is None:
            return "unknown"
        number, served, earlier, due = waiting
        if earlier is None and due < now:
            return "late"
        if earlier is None:
            due = max(now, served + self._settings.delay)
        elif earlier == label or (due, number) <= self._handed_on:
            return "repeated"
        change = "update waiting set label = ?, due = ? where number = ?"
        self._db.execute(change, (label, due, number))
        return "matched" if earlier is None else "corrected"

    def _expire(self, now: int) -> None:
        """Count the events that have waited their full time."""
        counts = self._counts()
        start = counts["expired"]
        query = "select number from waiting where number >= ? and served >= ? order by 1 limit 1"
        stop = self._first(query, start, now - self._settings.wait)
        stop = counts["events"] if stop is None else stop
        query = "select count(label) from waiting where number >= ? and number < ?"
        self._count(expired=stop - start, timed_out=stop - start - self._first(query, start, stop))

    def _delete(self, table: str, before: int) -> None:
        with self._transaction():
            oldest = self._first(f"select min(number) from {table}")
        for first in range(before if oldest is None else oldest, before, AT_ONCE):
            with self._transaction():
                stop = min(first + AT_ONCE, before)
                self._db.execute(f"delete from {table} where number < ?", (stop,))

    @contextmanager
    def _transaction(self) -> Iterator[int]:
        """Gives the time, which rises even if the system's clock is put back."""
        with self._lock, self._db:
            self._clock = max(self._clock + 1, time.time_ns() // 1000)
            yield self._clock

    def _first(self, query: str, *parameters: Any) -> Any:
        return (self._db.execute(query, parameters).fetchone() or [None])[0]

    def _counts(self) -> Counter[str]:
        return Counter(dict(self._db.execute("select name, count from counts")))

    def _count(self, **more: int) -> None:
        # SQLite before 3.35 needs the conflict's target.
        query = (
            "insert into counts values (?1, ?2) on conflict (name) do update set count = count + ?2"
        )
        self._db.executemany(query, [(name, count) for name, count in more.items() if count])
