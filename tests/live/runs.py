"""A simulated stream with one harmful change, and ways to run on it and read the results."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import eddyline

START = 1_735_689_600  # 2025-01-01
OPTIONS = {"label": "bought", "time": "at", "label_delay": "2h", "window": "1h", "reference": "8h"}
SMALL = OPTIONS | {"budget": "16KB"}


def visits(rows=12_000, seed=0, seconds=12):
    """Two thirds of the way through, other pages sell and prices rise."""
    rng, number = np.random.default_rng(seed), np.arange(rows)
    page, changed = rng.integers(4, size=rows), number > rows * 2 // 3
    keen = np.where(changed, page < 2, page >= 2)
    return pa.table(
        {
            "id": number,
            "at": START + seconds * number,
            "page": np.array(["home", "blog", "item", "cart"])[page],
            "price": np.round(rng.normal(50 + 10 * changed, 5), 2),
            "bought": (rng.random(rows) < np.where(keen, 0.85, 0.1)).astype(int),
        }
    )


def write(table, path):
    (pq.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv)(table, path)
    return path


def lines(table):
    return "".join(f"{json.dumps(row)}\n" for row in table.to_pylist()).encode()


def piped(data, out, **options):
    """Run on a table's rows, or on bytes, as they come through a pipe."""
    fifo = out.with_name(f"pipe{time.monotonic_ns()}")
    os.mkfifo(fifo)
    data = data if isinstance(data, bytes) else lines(data)
    threading.Thread(target=fifo.write_bytes, args=[data], daemon=True).start()
    return eddyline.run(fifo, out=out, **options)


def records(path):
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def predictions(out):
    """Given a path, Arrow opens it twice, and a live run may replace the last file in between."""
    paths = sorted(out.glob("predictions/[0-9]*.parquet"))
    files = [pa.BufferReader(path.read_bytes()) for path in paths]
    return pa.concat_tables(map(pq.read_table, files)) if files else pa.table({"row": []})


def results(out):
    """What must not depend on where a run was stopped."""
    windows = pq.read_table(out / "windows.parquet").select(["start", "rows", "state", "labelled"])
    incidents = [
        (i["start"], i["end"], i["status"], i["retrained_at"], [s["detail"] for s in i["signals"]])
        for i in records(out / "incidents.jsonl")
    ]
    model = (out / "model.eddy").read_bytes() if (out / "model.eddy").exists() else None
    return model, predictions(out), windows, incidents


def contents(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


@contextmanager
def running(command, source, out, limit=None, **options):
    """The program, reading from a pipe that stays open. It is killed if it outlives the block."""
    arguments = [sys.executable, "-m", "eddyline", command, source, f"--out={out}", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*arguments, *flags(options)], 0, preexec_fn=limit, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def stop(process, number):
    """Send a signal. Returns the facts that the program then prints, and its notes."""
    process.send_signal(number)
    process.wait(60)
    facts, notes = process.stdout.read(), process.stderr.read().decode()
    assert process.returncode == 0, notes
    return json.loads(facts), notes


def wait_until(condition, process=None, seconds=180):
    until = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, process.stderr.read().decode()
        assert time.monotonic() < until
        time.sleep(0.02)
