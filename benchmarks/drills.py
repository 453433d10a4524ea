"""Verdicts on simulated streams whose true state is known each day, and on the real flights.

`python -m benchmarks.drills [RUNS]` crosses every pace, label and fault, with RUNS seeds each and
five times as many where nothing changes. `tests/verdicts/test_drills.py` is a quicker form.
"""

import logging
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import eddyline
from benchmarks.measure import DATA, print_table
from eddyline.base.units import HOUR
from eddyline.insights.rehearsal.drills import LABELS, PACES, Drill
from eddyline.insights.rehearsal.faults import FAULTS
from tests.verdicts.drilling import by_every_route, marked
from tests.watching import FLIGHT_COLUMNS

FIRST_SEED = 900_000
#: Each target's name, and what counts as a miss.
TARGETS = {
    "false health": "Days called healthy after a week of harm or of no labels",
    "one incident": "Runs without exactly one open incident for each lasting fault",
    "closed in a week": "Harm still open a week after recovery",
    "false confirmation": "Unchanging streams with a confirmed incident",
    "false blame": "Harmless shifts and dead labels with a confirmed incident",
    "segment named": "Harmed segments not named first",
}


def drilled(runs):
    """Marks for each pace and label."""
    marks = {kind: Counter() for kind in product(PACES, LABELS)}
    for index, ((pace, label), fault) in enumerate(product(marks, FAULTS)):
        for run in range(runs * (5 if fault == "none" else 1)):
            marks[pace, label] += marked(Drill(pace, label, fault, FIRST_SEED + 1000 * index + run))
    return marks


def missed(marks, target):
    return f"{marks[target, 'missed']} of {marks[target, 'of']:,}"


def routes():
    """A fault for each kind of label, with a command for each day."""
    faults = ("two in a row", "dead labels", "passing harm", "lasting harm")
    for seed, (label, fault) in enumerate(zip(LABELS, faults, strict=True), FIRST_SEED):
        with TemporaryDirectory() as folder:
            found = by_every_route(Drill("quiet", label, fault, seed), Path(folder))
        yield label, fault, found[0][0], len(found[0][1]), found.count(found[0]) == len(found)


def flights_in_five_orders():
    flights = pq.read_table(DATA / "nycflights13/flights.parquet")
    hours = flights["sched_dep"].cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() // HOUR
    flights = flights.set_column(
        flights.column_names.index("sched_dep"),
        "sched_dep",
        pa.array(hours * HOUR, pa.timestamp("us")),
    )
    task = {"label": "arr_delay > 15", "time": "sched_dep", "label_delay": "6h"}
    for seed in range(FIRST_SEED, FIRST_SEED + 5):
        order = np.lexsort((np.random.default_rng(seed).random(len(hours)), hours))
        incidents = eddyline.run(flights.take(order), features=FLIGHT_COLUMNS, **task).incidents
        yield seed, len(incidents), sum(incident.status == "confirmed" for incident in incidents)


def main(runs=3):
    logging.disable(logging.WARNING)
    marks = drilled(runs)
    rows = ((*kind, *(missed(each, target) for target in TARGETS)) for kind, each in marks.items())
    print_table(("Pace", "Label", *TARGETS), rows)
    total = sum(marks.values(), Counter())
    shares = {target: total[target, "missed"] / total[target, "of"] for target in TARGETS}
    rows = ((TARGETS[name], missed(total, name), f"{share:.1%}") for name, share in shares.items())
    print_table(("Miss", "Count", "Share"), rows)
    print_table(("Label", "Fault", "Health", "Incidents", "Same by every route"), routes())
    print_table(("Order of the flights", "Incidents", "Confirmed"), flights_in_five_orders())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
