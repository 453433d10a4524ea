"""`learn` and `run` on large CSVs, as whole processes, beside River and Vowpal Wabbit."""

from pathlib import Path

from benchmarks import jobs
from benchmarks.inputs import FEATURES, NARROW_FEATURES, RACE_YEARS, flights, narrow_log
from benchmarks.measure import in_turns, print_table, times
from benchmarks.peers import peer
from benchmarks.plots import print_bars

FLOOR = "Only reading the CSV (floor)"
RIVER = "River"
WABBIT = "Vowpal Wabbit"
PLAIN = "`learn --in-order --history none --cross none`"
DEFAULT = "`learn --in-order`"
DELAYED = "`learn --time time --label-delay 6h`"
RUN = "`run --time time --label-delay 6h`"


def main() -> None:
    print(
        "Each job predicts a row and then learns it, in the file's order. Vowpal Wabbit's file "
        "driver reads the same rows in its own format, made beforehand. River runs logistic "
        "regression on one-hot dicts made by hand, which is its quickest way, and is timed once. "
        "Labels are immediate, except with `--label-delay`, which makes the task harder. `run` "
        "also watches, retrains, and writes predictions, checkpoints and a report.\n"
    )
    real = flights(RACE_YEARS), flights(RACE_YEARS, "vw")
    cpu = _race(f"The flights of 2013, {RACE_YEARS} years over", *real, FEATURES, 1000)
    print_bars("learning", "CPU seconds to learn the flights, on one core", cpu)
    print()
    title = "A simulated log of two categories and a number"
    _race(title, narrow_log(), narrow_log("vw"), NARROW_FEATURES, 100)


def _race(title: str, csv: Path, vw: Path, features: str, unit: int) -> dict[str, float]:
    """The last of the `features` is a number, which the peers get in this `unit`."""
    racers = {
        FLOOR: jobs.read(csv, "late", features),
        WABBIT: (*peer("vw_learn"), vw),
        PLAIN: jobs.learn(csv, "--in-order", *jobs.PLAIN, features=features),
        DEFAULT: jobs.learn(csv, "--in-order", features=features),
        DELAYED: jobs.learn(csv, "--time", "time", "--label-delay", "6h", features=features),
        RUN: jobs.run(csv, features=features),
    }
    costs = in_turns(racers, 3)  # the median leaves out a first turn that compiles
    costs |= in_turns({RIVER: (*peer("river_learn"), csv, features.split(",")[-1], unit)}, 1)
    cpu = {name: cost.cpu_seconds for name, cost in costs.items()}
    print(f"### {title}: {int(costs[FLOOR].output):,} rows\n")
    header = ["CPU seconds", "Log loss", "Peak MB", "Speed, with River at 1", "With Wabbit at 1"]
    print_table(
        ["On one core", *header],
        (
            [
                name,
                f"{cpu[name]:.1f}",
                jobs.log_loss(name, cost),
                f"{cost.peak_megabytes:.0f}",
                times(cpu[RIVER], cpu[name]),
                times(cpu[WABBIT], cpu[name]),
            ]
            for name, cost in costs.items()
        ),
    )
    shared = in_turns({RUN: racers[RUN]}, 1, one_core=False)[RUN]
    print(
        f"`run` costs {times(cpu[RUN], cpu[DELAYED])} what `learn` does with the same options. On "
        f"all cores, its wall time is {shared.wall_seconds / shared.cpu_seconds:.2f} of its "
        "CPU time.\n"
    )
    return cpu


if __name__ == "__main__":
    main()
