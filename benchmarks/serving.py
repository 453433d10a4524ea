"""One event in Python and over HTTP, on real flights.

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
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from benchmarks.measure import DATA, EDDYLINE, cpu_seconds, print_table
from eddyline import Model

FEATURES = ["carrier", "origin", "dest", "tailnum", "flight", "hour", "distance"]
TRAINED, RATE, SECONDS, WARM_UP = 50_000, 200, 70, 5000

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
    model = Model("arr_delay > 15", features=FEATURES, time="sched_dep")
    model.partial_fit(flights[:TRAINED])
    later = flights.slice(TRAINED, WARM_UP + RATE * SECONDS)
    events = [
        {**event, "id": key, "sched_dep": event["sched_dep"].isoformat()}
        for key, event in enumerate(later.select([*FEATURES, "sched_dep"]).to_pylist())
    ]
    delays = enumerate(later["arr_delay"].to_pylist())
    labels = [{"id": key, "arr_delay": delay} for key, delay in delays]
    _in_python(model, events[:WARM_UP], labels[:WARM_UP])
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "flights.eddy"))
        servers = {
            "`eddyline serve`": [EDDYLINE, "serve", path, "--port", "0"],
            "FastAPI, doing nothing": [sys.executable, "-c", _BARE],
        }
        print_table(
            [f"{RATE} predictions a second, with their labels", "p50 ms", "p99 ms", "worst ms"],
            ([name, *_latencies(command, events, labels)] for name, command in servers.items()),
        )


def _in_python(model: Model, events: list[dict[str, Any]], labels: list[dict[str, Any]]) -> None:
    from river import compose, linear_model, preprocessing

    peer = (compose.Select(*FEATURES[:5]) | preprocessing.OneHotEncoder(drop_zeros=True)) + (
        compose.Select(*FEATURES[5:]) | preprocessing.StandardScaler()
    )
    peer |= linear_model.LogisticRegression()
    for event, label in zip(events, labels, strict=True):
        peer.learn_one(event, label["arr_delay"] > 15)
    calls = {
        "`Model.predict_proba(event)`": model.predict_proba,
        "`Model.predict(event)`": model.predict,
        "River, `predict_proba_one`": peer.predict_proba_one,
    }
    rows = []
    for name, call in calls.items():
        call(events[0])
        seconds = cpu_seconds(lambda call=call: list(map(call, events)), repeats=5)
        rows.append([name, f"{seconds / len(events) * 1e6:.0f}"])
    print_table(["One event of 8 columns", "µs of CPU"], rows)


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
