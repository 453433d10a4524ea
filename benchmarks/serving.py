"""One event in Python and over HTTP, on real flights.

In Python, each event is predicted and then learned, with `Model` at its defaults. River has the
same dicts, made one-hot by hand, its quickest way. The first 4,096 events are the warm-up, with
its drafts and its settling, and the next 51,200 are "settled".

Requests go to a server on 127.0.0.1 on a fixed schedule, and each is timed from the moment that it
was due, so that a stall counts against every request that it held up.
"""

import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import DATA, EDDYLINE, cpu_seconds, print_table
from eddyline import Model
from eddyline.features.roles import SETTLE_ROWS

Event = dict[str, Any]

FEATURES = ["carrier", "origin", "dest", "tailnum", "flight", "hour", "distance"]
TRAINED = 50_000
RATE = 200
SECONDS = 70
WARM_UP = 5000
#: In Python the racers take turns of this many events, so that all meet the same load.
TURN = 1024
SETTLED = 50 * TURN
REPEATS = 3
#: What River's numbers are divided by, in place of a scaler.
UNITS = {"hour": 24, "distance": 1000}
_RATIO = "Time, with River at 1"


class Task(NamedTuple):
    categories: list[str]
    numbers: list[str]
    time: str | None = None
    label: str = "late"
    peer: str = "LogisticRegression"


_WIDE = Task(FEATURES[:5], FEATURES[5:])
_NARROW = Task(["carrier", "dest"], ["distance"])
TASKS = {
    "Seven columns and a time": _WIDE._replace(time="sched_dep"),
    "Seven columns": _WIDE,
    "Two categories, a number and a time": _NARROW._replace(time="sched_dep"),
    "Two categories and a number": _NARROW,
    "Seven columns, for a quantity": _WIDE._replace(label="arr_delay", peer="LinearRegression"),
    "Two categories and a number, for three classes": _NARROW._replace(
        label="origin", peer="SoftmaxRegression"
    ),
}

# The least that any FastAPI service does, to show what the machine and the framework cost.
_BARE = """
import socket, sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/{path}")
async def answer(request: fastapi.Request):
    return fastapi.responses.JSONResponse(len(await request.body()))
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print("http://127.0.0.1:%d" % listener.getsockname()[1], file=sys.stderr)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
"""


def main() -> None:
    flights = pq.read_table(DATA / "nycflights13" / "flights.parquet").drop_null()
    _in_python(flights)
    _over_http(flights)


def _over_http(flights: pa.Table) -> None:
    model = Model("arr_delay > 15", features=FEATURES, time="sched_dep")
    model.partial_fit(flights[:TRAINED])
    later = flights.slice(TRAINED, WARM_UP + RATE * SECONDS)
    events = [
        {**event, "id": key, "sched_dep": event["sched_dep"].isoformat()}
        for key, event in enumerate(later.select([*FEATURES, "sched_dep"]).to_pylist())
    ]
    delays = enumerate(later["arr_delay"].to_pylist())
    labels = [{"id": key, "arr_delay": delay} for key, delay in delays]
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "flights.eddy"))
        servers = {
            "`eddyline serve`": [EDDYLINE, "serve", path, "--port", "0"],
            "FastAPI, doing nothing": [sys.executable, "-c", _BARE],
        }
        print_table(
            [
                f"{RATE} predictions a second, with their labels",
                "Median ms",
                "99th percentile",
                "Worst",
            ],
            ([name, *_latencies(command, events, labels)] for name, command in servers.items()),
        )


def _in_python(flights: pa.Table) -> None:
    rows = flights[: SETTLE_ROWS + SETTLED].to_pylist()
    for row in rows:
        row["sched_dep"] = row["sched_dep"].isoformat()
        row["late"] = row["arr_delay"] > 15
    print(
        "Both are given the same flights. River's time includes making each one-hot by hand, its "
        f"quickest way. During its first {SETTLE_ROWS:,} events, a `Model` fits itself anew each "
        "time that they double.\n"
    )
    print_table(
        [
            "Predict and learn one dict",
            "River, µs",
            "Eddyline, µs",
            _RATIO,
            "With `live=True`, µs",
            _RATIO,
            f"In the first {SETTLE_ROWS:,} events, µs",
            _RATIO,
        ],
        ([name, *_race(task, rows)] for name, task in TASKS.items()),
    )


def _race(task: Task, rows: list[Event]) -> list[str]:
    columns = [*task.categories, *task.numbers, *filter(None, [task.time]), task.label]
    events = [{name: row[name] for name in columns} for row in rows]
    _costs(task, events)  # which loads the kernels
    first, later = np.median([_costs(task, events) for _ in range(REPEATS)], axis=0)
    pairs = (later[1], later[0]), (later[2], later[0]), (first[1], first[0])
    figures = ([f"{ours:.1f}", f"{ours / river:.2f}×"] for ours, river in pairs)
    return [f"{later[0]:.1f}", *chain.from_iterable(figures)]


def _costs(task: Task, events: list[Event]) -> list[np.ndarray]:
    """An event's µs in the warm-up and after it: for River, for us, and for us when live."""
    racers = [_river(task), _ours(task, live=False), _ours(task, live=True)]
    turns = [events[start : start + TURN] for start in range(0, len(events), TURN)]
    seconds = [[cpu_seconds(partial(racer, turn), 1) for racer in racers] for turn in turns]
    parts = np.split(np.array(seconds), [SETTLE_ROWS // TURN])
    return [1e6 * part.mean(axis=0) / TURN for part in parts]


def _ours(task: Task, *, live: bool) -> Callable[[list[Event]], None]:
    model = Model(task.label, time=task.time)
    predict = model.predict if task.peer == "LinearRegression" else model.predict_proba

    def follow(events: list[Event]) -> None:
        for event in events:
            if model.rows:
                predict(event, live=live)
            model.partial_fit(event)

    return follow


def _river(task: Task) -> Callable[[list[Event]], None]:
    from river import linear_model

    model = getattr(linear_model, task.peer)()
    predict = model.predict_one if task.peer == "LinearRegression" else model.predict_proba_one

    def follow(events: list[Event]) -> None:
        for event in events:
            x = {f"{name}={event[name]}": 1.0 for name in task.categories}
            for name in task.numbers:
                x[name] = event[name] / UNITS[name]
            if task.time:
                moment = datetime.fromisoformat(event[task.time])
                x[f"at={moment.hour}"] = x[f"on={moment.weekday()}"] = 1.0
            predict(x)
            model.learn_one(x, event[task.label])

    return follow


def _latencies(command: list[Any], events: list[Any], labels: list[Any]) -> list[str]:
    """Labels come ten at a time, a second after their events."""
    with _connected(command) as connection:
        _post(connection, "/predict", events[:WARM_UP])
        _post(connection, "/labels", labels[: WARM_UP - RATE])
        connection.request("GET", "/status")  # returns once the watch has begun
        connection.getresponse().read()
        start, waits = time.perf_counter(), []
        for index in range(WARM_UP, len(events)):
            due = start + (index - WARM_UP) / RATE
            time.sleep(max(due - time.perf_counter(), 0))
            _post(connection, "/predict", events[index])
            waits.append(time.perf_counter() - due)
            if waits[-1] > 5:
                return ["fell 5 s behind"] * 3
            if index % 10 == 0:
                _post(connection, "/labels", labels[index - RATE : index - RATE + 10])
    return [f"{1000 * wait:.1f}" for wait in np.quantile(waits, [0.5, 0.99, 1])]


@contextmanager
def _connected(command: list[Any]) -> Iterator[http.client.HTTPConnection]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            port = int(next(filter(None, found))[1])
            yield http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        finally:
            server.terminate()


def _post(connection: http.client.HTTPConnection, path: str, body: Any) -> None:
    connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
    answer = connection.getresponse()
    text = answer.read()
    if answer.status != 200:
        raise RuntimeError(f"{path} answered {answer.status}: {text!r}")


if __name__ == "__main__":
    main()
