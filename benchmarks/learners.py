"""The default model beside retrained trees and River's forest, and a saved model left alone.

./dev python -m benchmarks.learners                 # every table
./dev python -m benchmarks.learners forest trees    # some
"""

import logging
import sys
import time
from collections import deque

import numpy as np
import pyarrow.parquet as pq

import eddyline
from benchmarks.measure import DATA, print_table

TASKS = {
    "Flights": (
        "nycflights13/flights.parquet",
        {
            "label": "arr_delay > 15",
            "time": "sched_dep",
            "features": "carrier,origin,dest,tailnum,flight,hour,distance",
            "label_delay": "6h",
        },
    ),
    "Bikes": (
        "bike_sharing/hour.parquet",
        {
            "label": "cnt",
            "time": "ts",
            "ignore": "casual,registered,instant,dteday",
            "label_delay": "1h",
        },
    ),
    "Retail": (
        "online_retail/online_retail.parquet",
        {
            "label": "Quantity < 0",
            "time": "InvoiceDate",
            "features": "StockCode,Country,CustomerID,UnitPrice",
            "label_delay": "1d",
        },
    ),
    "elec2": ("elec2/elec2.parquet", {"label": "label"}),
}
#: The peers are slow, so they meet only the start of each stream.
TREE_ROWS = 50_000
FOREST_ROWS = 5000
FORTNIGHT = np.timedelta64(14, "D")


def read(task):
    return pq.read_table(DATA / TASKS[task][0])


def learned(task, rows, **options):
    return eddyline.learn(rows, in_order=True, **TASKS[task][1], **options)


def cell(job):
    started = time.process_time()
    loss = job()
    return f"{loss:.3g} ({time.process_time() - started:.1f} s)"


def ours(task, rows, **options):
    def job():
        scores = learned(task, rows, **options).progressive
        return scores.get("log_loss") or scores["rmse"]

    learned(task, rows[:200], **options)  # loads most of the kernels
    return cell(job)


def whole():
    variants = ({}, {"history": "none"}, {"history": "none", "cross": "none"})
    rows = [[task, *(ours(task, read(task), **each) for each in variants)] for task in TASKS]
    print_table(["Whole stream", "`auto`", "`--history none`", "and `--cross none`"], rows)


def trees():
    variants = ({}, {"model": "lightgbm"}, {"model": "lightgbm", "history": "none"})
    rows = [
        [task, *(ours(task, read(task)[:TREE_ROWS], **each) for each in variants)] for task in TASKS
    ]
    print_table([f"First {TREE_ROWS:,} rows", "`auto`", "LightGBM", "with no history"], rows)


def river_forest(task, rows):
    """River's adaptive random forest on the columns themselves, with labels as late as ours."""
    from river import forest, metrics

    from eddyline.base.units import parse_stream_span

    options = TASKS[task][1]
    pipeline = learned(task, rows).model.pipeline
    classifies = pipeline.learner.task == "classify"
    nominal = [name for name, role in pipeline.encoder.roles.items() if role == "category"]
    kind = forest.ARFClassifier if classifies else forest.ARFRegressor
    model = kind(nominal_attributes=nominal, seed=0)
    metric = metrics.LogLoss() if classifies else metrics.RMSE()
    encoded = pipeline.rows(rows)
    events = [{k: v for k, v in row.items() if v is not None} for row in encoded.table.to_pylist()]
    times = np.arange(len(rows)) if encoded.times is None else encoded.times
    delay = parse_stream_span("delay", options.get("label_delay", 0), timed="time" in options)
    targets = pipeline.supervision(rows).targets.tolist()
    waiting = deque()

    def job():
        for event, now, target in zip(events, times.tolist(), targets, strict=True):
            while waiting and waiting[0][0] <= now:
                model.learn_one(*waiting.popleft()[1:])
            if not np.isnan(target):
                if classifies:
                    chance = model.predict_proba_one(event).get(1.0, 0.0)
                    metric.update(bool(target), float(np.clip(chance, 0.01, 0.99)))
                else:
                    metric.update(target, model.predict_one(event))
                waiting.append((now + delay, event, target))
        return metric.get()

    return cell(job)


def forest():
    starts = {task: read(task)[:FOREST_ROWS] for task in TASKS}
    rows = [[task, ours(task, rows), river_forest(task, rows)] for task, rows in starts.items()]
    print_table([f"First {FOREST_ROWS:,} rows", "`auto`", "River's forest"], rows)


def left_alone():
    flights = read("Flights")
    flights = flights.filter(flights["arr_delay"].is_valid())
    losses = []
    for before, after in _fortnights(flights, "sched_dep", "2013-03", "2014-01"):
        model = learned("Flights", before).model
        losses.append(eddyline.evaluate(model, after).to_dict()["metrics"]["log_loss"])
    covered = []
    for before, after in _fortnights(read("Bikes"), "ts", "2011-07", "2013-01"):
        found = eddyline.predict(learned("Bikes", before).model, after, interval=0.9).table
        lower, upper, counts = map(np.array, (found["lower"], found["upper"], after["cnt"]))
        covered.append(np.mean((lower <= counts) & (counts <= upper)))
    print_table(
        ["Left alone for 14 days", "Mean", "Worst"],
        [
            ["Flights, log loss", f"{np.mean(losses):.3f}", f"{max(losses):.3f}"],
            ["Bikes, within 90% intervals", f"{np.mean(covered):.1%}", f"{min(covered):.1%}"],
        ],
    )


def _fortnights(table, time_column, first_month, stop_month):
    """For the first of each month, the rows before it and those of the next 14 days."""
    times = table[time_column].to_numpy()
    for month in np.arange(first_month, stop_month, dtype="datetime64[M]"):
        start = month.astype(times.dtype)
        first, stop = times.searchsorted([start, start + FORTNIGHT])
        yield table[:first], table[first:stop]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name in sys.argv[1:] or ("whole", "left_alone", "trees", "forest"):
        globals()[name]()
