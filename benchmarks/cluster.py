"""Several workers against one: what averaging costs, what travels, and the speed-up.

`python -m benchmarks.cluster quality sizes` prints the tables of docs/cluster.md. Speed, the
default, is wall time, so it needs two idle cores.
"""

import pickle
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

import eddyline
from benchmarks.inputs import FEATURES, flights
from benchmarks.measure import DATA, EDDYLINE, print_table, process_cost
from eddyline.base.units import format_bytes
from eddyline.loop.validator import ProgressiveValidator

FLIGHTS = DATA / "nycflights13/flights.parquet"
LATE = {"label": "arr_delay > 15", "features": FEATURES}
#: The file, whether to shuffle it, and the options.
STREAMS = {
    "flights, in time order": (FLIGHTS, False, {**LATE, "time": "sched_dep"}),
    "flights, shuffled": (FLIGHTS, True, LATE),
    "elec2, in time order": (DATA / "elec2/elec2.parquet", False, {"label": "label"}),
    "imdb, shuffled": (DATA / "imdb/imdb.parquet", True, {"label": "label", "features": "text"}),
}
#: The job that is timed reads nine years of flights this many times.
COPIES = 32


def quality():
    """The last tenth is held out. The rest is written as 32 row groups."""
    rows = []
    with TemporaryDirectory() as scratch:
        for name, (file, shuffled, options) in STREAMS.items():
            table, path = pq.read_table(file), Path(scratch, "rows.parquet")
            table = table.filter(pc.field("arr_delay").is_valid()) if file == FLIGHTS else table
            if shuffled:
                table = table.take(np.random.default_rng(0).permutation(len(table)))
            cut = len(table) * 9 // 10
            pq.write_table(table[:cut], path, row_group_size=cut // 32 + 1)
            one, two = (
                _losses(
                    eddyline.learn(path, workers=workers, in_order=True, **options), table[cut:]
                )
                for workers in (None, 2)
            )
            cells = [f"{a:.4f} | {b:.4f} ({b / a - 1:+.1%})" for a, b in zip(one, two, strict=True)]
            rows.append([name, f"{cut:,}", *cells])
    header = ["Progressive, one process", "Two workers", "Held out, one process", "Two workers"]
    print_table(["Log loss of `auto`", "Rows", *header], rows)


def sizes():
    """One message of each kind is measured, and the totals are calculated from it."""
    day = pq.read_table(FLIGHTS).filter((pc.field("month") == 1) & (pc.field("day") == 2))
    model = eddyline.learn(FLIGHTS, **LATE).model
    profiles = eddyline.profile(day, features=FEATURES, time="sched_dep", window="1d").profiles
    messages = {
        "`learn`, a round": ProgressiveValidator(model, day),
        "`explore`": eddyline.explore(FLIGHTS, features=FEATURES).table,
        "`profile`, a part with one window": profiles,
    }
    measured = {name: len(pickle.dumps(message)) for name, message in messages.items()}
    print_table(
        ["What", "One summary", "Out and back, 100 workers (calculated)", "1,000 (calculated)"],
        (
            [name, *(format_bytes(size * count) for count in (1, 200, 2000))]
            for name, size in measured.items()
        ),
    )


def speed():
    job = [EDDYLINE, "learn", "--label", "late", "--features", FEATURES]
    process_cost(*job, flights(), flights(), "--workers", 2, repeats=1)  # compiles
    seconds = {}
    for name, option in {"No cluster": (), "1": ("--workers", 1), "2": ("--workers", 2)}.items():
        started = time.perf_counter()
        process_cost(*job, *[flights()] * COPIES, *option, repeats=1)
        seconds[name] = time.perf_counter() - started
    print("A local Dask cluster, its start included. Each is run once.\n")
    print_table(
        [f"Workers for `learn`, on {COPIES} CSV files", "Wall seconds", "Speed, to one worker's"],
        ([name, f"{taken:.1f}", f"{seconds['1'] / taken:.2f}×"] for name, taken in seconds.items()),
    )


def _losses(result, held_out):
    pipeline = result.model.pipeline
    scores = pipeline.learner.scores(pipeline.rows(held_out))
    truths = scores[np.arange(len(scores)), pipeline.supervision(held_out).targets.astype(int)]
    return result.progressive["log_loss"], -np.log(truths.clip(1e-7)).mean()


def main(names):
    for table in (quality, sizes, speed):
        if table.__name__ in names:
            table()


if __name__ == "__main__":
    main(sys.argv[1:] or ["speed"])
