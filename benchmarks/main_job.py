"""`learn` and `run` on a large CSV, as whole processes, beside River and Vowpal Wabbit."""

from benchmarks import jobs
from benchmarks.inputs import YEARS, flights
from benchmarks.measure import in_turns, print_table, times
from benchmarks.peers import peer
from benchmarks.plots import print_bars

FLOOR, RIVER, WABBIT = "Reading the CSV (floor)", "River, one-hot by hand", "Vowpal Wabbit"


def main() -> None:
    path = flights()
    threaded = {
        FLOOR: jobs.read(path, "late"),
        WABBIT: (*peer("vw_learn"), flights(suffix="vw")),
        "`eddyline learn`": jobs.learn(path),
        "`eddyline run`": jobs.run(path),
    }
    in_turns(threaded, 1)  # compiles
    costs = in_turns({**threaded, RIVER: (*peer("river_learn"), path)})
    costs |= in_turns({"River, its own encoders": (*peer("river_pipeline"), path)}, 1)
    walls = in_turns(threaded, one_core=False)
    print(
        f"The flights of 2013, {YEARS} years over: {int(costs[FLOOR].output):,} rows of CSV. "
        "Vowpal Wabbit's file driver reads the same rows in its own format, made beforehand. River "
        "runs logistic regression: once behind its own encoders, and, for the ratios, on one-hot "
        "dicts made by hand, which is its quickest way. Labels are immediate, except in `run`, "
        "which waits 6 hours for them and so has a higher loss. It also watches, retrains, and "
        "writes predictions, checkpoints and a report.\n"
    )
    cpu = {name: cost.cpu_seconds for name, cost in costs.items()}
    header = ["CPU s", "Log loss", "Peak MB", "Speed, to River's", "To Vowpal Wabbit's", "Floors"]
    print_table(
        ["On one core", *header],
        (
            [
                name,
                f"{cpu[name]:.2f}",
                jobs.log_loss(name, cost),
                f"{cost.peak_megabytes:.0f}",
                times(cpu[RIVER], cpu[name]),
                times(cpu[WABBIT], cpu[name]),
                times(cpu[name], cpu[FLOOR]),
            ]
            for name, cost in costs.items()
        ),
    )
    print("Both Eddyline and Vowpal Wabbit read on a second thread.\n")
    print_table(
        ["On all cores", "Wall s", "CPU s", "Wall speed, to Vowpal Wabbit's"],
        (
            [name, f"{wall:.2f}", f"{taken:.2f}", times(walls[WABBIT].wall_seconds, wall)]
            for name, (taken, _, _, wall) in walls.items()
        ),
    )
    print_bars("learning", "CPU seconds to learn the CSV, on one core", cpu)


if __name__ == "__main__":
    main()
