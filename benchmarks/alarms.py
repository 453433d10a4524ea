"""False alarms on streams that hold no change, and delays on streams with a known one.

Everything but the window is at its default. `tests/drift/test_alarms.py` is a quicker form.
"""

import numpy as np
import pyarrow as pa

from benchmarks.measure import DATA, print_table
from eddyline.base.units import DAY, HOUR
from eddyline.insights.rehearsal.controls import ControlStream, no_change, shuffled_days
from eddyline.sources.simulator import clickstream
from tests.watching import FIVE_CHANGES, FLIGHT_COLUMNS, injected, read_stream, watch

SEEDS = range(100, 110)


def simulated(rng, days, visits):
    table = pa.concat_tables(clickstream(days, visits, changes=(), seed=int(rng.integers(10**9))))
    times = table["time"].cast(pa.int64()).to_numpy()
    return ControlStream(table.drop(["visit", "time", "bought", "known_at"]), times)


def redrawn(stream, rng, rows):
    """Rows with no times, drawn at random from a stream's first four weeks."""
    pool = stream.row_at(stream.times[0] + 28 * DAY)
    return stream.table.take(rng.integers(pool, size=rows)), None


def false_alarms(flights, retail):
    invoices = {"cluster": "InvoiceNo"}
    controls = [
        ("flights, no change", "1d", 0.005, lambda rng: no_change(flights, rng)),
        ("flights, no change", "1h", 0.005, lambda rng: no_change(flights, rng, days=180)),
        ("flights, rows redrawn", "60", 0.005, lambda rng: redrawn(flights, rng, 60_000)),
        ("flights, rows redrawn", "20000", 0.005, lambda rng: redrawn(flights, rng, 600_000)),
        ("flights, rows redrawn", "500000", 0.005, lambda rng: redrawn(flights, rng, 4_000_000)),
        ("simulated, no change", "1h", 0.005, lambda rng: simulated(rng, 70, 1500)),
        ("simulated, no change", "1d", 0.005, lambda rng: simulated(rng, 147, 2000)),
        ("simulated, no change", "1d", 0.005, lambda rng: simulated(rng, 42, 50_000)),
        (
            "online_retail, whole invoices",
            "1d",
            0.01,
            lambda rng: no_change(retail, rng, **invoices),
        ),
        (
            "online_retail, whole invoices",
            "1h",
            0.01,
            lambda rng: no_change(retail, rng, days=180, **invoices),
        ),
        ("flights, days shuffled", "1d", 0.03, lambda rng: shuffled_days(flights, rng)),
    ]
    for name, window, target, make in controls:
        compared = [
            verdict
            for seed in SEEDS
            for verdict in watch(*make(np.random.default_rng(seed)), window=window).compared
        ]
        rows = np.median([verdict.rows for verdict in compared if verdict.rows])
        shares = (np.mean([v.state == state for v in compared]) for state in ("warning", "alarm"))
        counts = f"{rows:,.0f}", f"{len(compared):,}"
        yield name, window, *counts, *(f"{share:.2%}" for share in shares), f"{target:.1%}"


def detection(flights):
    for change, (column, _) in FIVE_CHANGES.items():
        for window, limit in (("1d", DAY), ("1h", 2 * DAY)):
            delays, errors, single = [], [], 0
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                stream, began = injected(
                    no_change(flights, rng, days=90), change, 35 + seed % 7, rng
                )
                incidents = watch(*stream, window=window).incidents
                single += len(incidents) == 1
                for incident in incidents:
                    if incident.alarm_at > began and column in incident.signals[0].columns:
                        delays.append(incident.alarm_at - began)
                        errors.append(abs(incident.start - began))
                        break
            hours = (f"{np.median(times) / HOUR:.0f}" for times in (delays, errors))
            yield change, window, sum(delay <= limit for delay in delays), single, *hours


def main():
    flights = read_stream(DATA / "nycflights13/flights.parquet", "sched_dep", FLIGHT_COLUMNS)
    retail = read_stream(DATA / "online_retail/online_retail.parquet", "InvoiceDate")
    header = "Control", "Window", "Median rows", "Windows", "Warnings", "Alarms", "Target"
    print_table(header, false_alarms(flights, retail))
    runs = f"of {len(SEEDS)}"
    header = "Change", "Window", f"In time, {runs}", f"One incident, {runs}"
    print_table((*header, "Median delay, h", "Median error of start, h"), detection(flights))
    years = ((window, len(watch(*flights, window=window).incidents)) for window in ("1d", "1h"))
    print_table(("Window", "Incidents in the real flights year"), years)


if __name__ == "__main__":
    main()
