"""Workers against none: their cost in CPU, the speed-up that they allow, and what averaging loses.

`python -m benchmarks.cluster quality sizes` prints the tables of docs/cluster.md. The default is
speed.
"""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

import eddyline
from benchmarks import jobs
from benchmarks.inputs import FEATURES, RACE_YEARS, YEARS, flights
from benchmarks.measure import DATA, WORK, Command, Cost, in_turns, print_table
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
WORKERS = 2
CALCULATED_WORKERS = (4, 16, 64)
#: A file for each worker in each of `learn`'s rounds would be 32, which takes too long.
COPIES = 12
SHORT_BYTES = 8 << 20

TELLING_ITS_OWN_CPU = """
import time
from eddyline.cli import main
try:
    main()
finally:
    print(time.process_time(), flush=True)
"""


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
    log = flights(RACE_YEARS)
    late_labels = ("--time", "time", "--label-delay", "6h")
    program, command, file, *options = jobs.learn(flights(), "--in-order")
    averaged = (program, command, *[file] * COPIES, *options)
    print(
        f"{WORKERS} local workers against none, run once, at the same time on one core, so that "
        f"both meet the same load. The flights of 2013, {RACE_YEARS} years over.\n"
    )
    with TemporaryDirectory() as scratch:
        start = _start_seconds(log, Path(scratch))
    costs = {
        "`run`": _compared(jobs.run(log)),
        "`learn --label-delay 6h`": _compared(jobs.learn(log, *late_labels)),
        f"`learn` on {COPIES} files of {YEARS} years, averaged": _compared(averaged),
    }
    print_table(
        ["Job", "CPU seconds, no workers", "With workers", "Overhead", "Less the workers' start"],
        (
            [
                name,
                f"{cost.alone:.1f}",
                f"{cost.shared:.1f}",
                f"{cost.shared / cost.alone - 1:+.0%}",
                f"{(cost.shared - WORKERS * start) / cost.alone - 1:+.0%}",
            ]
            for name, cost in costs.items()
        ),
    )
    print(
        f"Each worker takes {start:.1f} CPU seconds to start. The serial share is the CPU time of "
        "the command's own process with workers, over that of the job without. **The speed-ups "
        "are calculated** from it by Amdahl's law, against one core. No such cluster was run.\n"
    )
    print_table(
        ["Job", "Serial share", *(f"{n} workers (calculated)" for n in CALCULATED_WORKERS)],
        (
            [
                name,
                f"{cost.serial / cost.alone:.0%}",
                *(f"{cost.speed_up(n):.2f}×" for n in CALCULATED_WORKERS),
            ]
            for name, cost in costs.items()
        ),
    )


class Comparison(NamedTuple):
    """CPU seconds: with no workers, with them, and in the command's own process with them."""

    alone: float
    shared: float
    serial: float

    def speed_up(self, workers: int) -> float:
        return self.alone / (self.serial + (self.shared - self.serial) / workers)


def _compared(job: Command) -> Comparison:
    """Both run at once. A shared machine's speed moves by more than the overhead in a minute."""

    def cost(more: Command) -> Cost:
        with TemporaryDirectory() as folder:
            own = [folder if word == WORK / "out" else word for word in job[1:]]
            command = (sys.executable, "-c", TELLING_ITS_OWN_CPU, *own, *more)
            return in_turns({"job": command}, repeats=1)["job"]

    with ThreadPoolExecutor(2) as both:
        alone, shared = both.map(cost, [(), ("--workers", WORKERS)])
    return Comparison(alone.cpu_seconds, shared.cpu_seconds, float(shared.output.split()[-1]))


def _start_seconds(log: Path, scratch: Path) -> float:
    """What a worker costs on a job that is just long enough to give it work."""
    with log.open("rb") as file:
        (short := scratch / "short.csv").write_bytes(b"".join(file.readlines(SHORT_BYTES)))
    _compared(jobs.run(short))  # compiles
    cost = _compared(jobs.run(short))
    return (cost.shared - cost.serial) / WORKERS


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
