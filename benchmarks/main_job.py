"""`learn`, `run` and `monitor` on a large CSV, as whole processes, beside their peers."""

import json
import sys
from tempfile import TemporaryDirectory

from benchmarks.inputs import FEATURES, YEARS, flights
from benchmarks.measure import EDDYLINE, WORK, Cost, print_table, process_cost
from benchmarks.peers import peer

COLUMNS = ("--features", FEATURES, "--json")
LEARN = ("--label", "late", *COLUMNS)
RUN = (*LEARN, "--time", "time", "--label-delay", "6h")
MONITOR = (*COLUMNS, "--time", "time")

# Only to read and parse the columns, as any Arrow program must.
READ = """
import sys, pyarrow, pyarrow.csv as csv
names = sys.argv[2].split(",")
types = dict.fromkeys(names, pyarrow.string())
options = csv.ConvertOptions(include_columns=names, column_types=types)
print(sum(map(len, csv.open_csv(sys.argv[1], convert_options=options))))
"""
START = """
import sys
sys.meta_path.insert(0, __import__("eddyline.cli").cli._WithoutPandas())
import numpy, pyarrow.compute, pyarrow.csv, numba
from eddyline.base.hashing import hash_values
hash_values(["a"])
"""


def main() -> None:
    _learning()
    _monitoring()
    _memory()
    _starting()


def _learning() -> None:
    path = flights()
    floor = process_cost(sys.executable, "-c", READ, path, f"{FEATURES},late")
    river = process_cost(*peer("river_learn"), path, repeats=1)
    wabbit = process_cost(*peer("vw_learn"), flights(suffix="vw"))
    learn, run = _eddyline("learn", path, *LEARN), _eddyline("run", path, *RUN)
    print(
        f"The flights of 2013, repeated for {YEARS} years: {int(floor.output):,} rows of CSV. "
        "Vowpal Wabbit reads the same rows in its own format, made beforehand. River is run once. "
        "All take labels as immediate, except `run`, which waits 6 hours for them and so has a "
        "higher loss; it also watches, retrains, and writes predictions and a report.\n"
    )
    jobs = [
        ("Reading the CSV (floor)", floor, ""),
        ("River, logistic regression", river, f"{float(river.output):.3f}"),
        ("Vowpal Wabbit", wabbit, f"{float(wabbit.output):.3f}"),
        ("`eddyline learn`", learn, _log_loss(learn)),
        ("`eddyline run`", run, _log_loss(run)),
    ]
    print_table(
        ["Job", "CPU s", "Log loss", "Speed against River", "Against Vowpal Wabbit", "Floors"],
        (
            [
                name,
                f"{cost.cpu_seconds:.2f}",
                loss,
                _times(river, cost),
                _times(wabbit, cost),
                _times(cost, floor),
            ]
            for name, cost, loss in jobs
        ),
    )


def _monitoring() -> None:
    path = flights()
    daily, hourly = (_eddyline("monitor", path, *MONITOR, "--window", w) for w in ("1d", "1h"))
    nanny, logs = (
        process_cost(*peer(f"{n}_monitor"), path, repeats=1) for n in ("nannyml", "whylogs")
    )
    print(
        "Watching the same file's seven columns against its first 28 days. The peers are run once. "
        "The flights really change through the year, so not every flag is false.\n"
    )
    jobs = [
        ("NannyML, daily", nanny, float(nanny.output)),
        ("whylogs, daily", logs, float(logs.output)),
        ("`eddyline monitor`, daily", daily, _alarms(daily)),
        ("`eddyline monitor`, hourly", hourly, _alarms(hourly)),
    ]
    print_table(
        [
            "Job",
            "CPU s",
            "Windows flagged",
            "Speed against NannyML",
            "Against whylogs",
            "Cost over daily",
        ],
        (
            [
                name,
                f"{cost.cpu_seconds:.2f}",
                f"{share:.0%}",
                _times(nanny, cost),
                _times(logs, cost),
                _times(cost, daily),
            ]
            for name, cost, share in jobs
        ),
    )


def _memory() -> None:
    rows = []
    for command, options in (("learn", LEARN), ("run", RUN), ("monitor", MONITOR)):
        small, large = (
            _eddyline(command, flights(years), *options, repeats=1).peak_megabytes
            for years in (YEARS, 10 * YEARS)
        )
        rows.append([f"`{command}`", f"{small:.0f}", f"{large:.0f}", f"{large / small - 1:+.0%}"])
    print_table(["Peak memory", "MB", "MB at 10× the rows", "Growth"], rows)


def _starting() -> None:
    small = WORK / "flights-1000-rows.csv"
    with flights().open() as lines:
        small.write_text("".join(line for line, _ in zip(lines, range(1001), strict=False)))
    floor = process_cost(sys.executable, "-c", START, repeats=5)
    jobs = [
        ("Importing NumPy, Numba and PyArrow, and loading one kernel (floor)", floor),
        ("`eddyline --help`", process_cost(EDDYLINE, "--help", repeats=5)),
        ("`learn` on 1,000 rows", _eddyline("learn", small, *LEARN, repeats=5)),
        ("`run` on 1,000 rows", _eddyline("run", small, *RUN, repeats=5)),
        ("`demo`", _eddyline("demo")),
    ]
    with TemporaryDirectory() as empty:
        cold = ("env", f"EDDYLINE_CACHE={empty}", EDDYLINE, "demo", "--out", f"{empty}/demo")
        jobs.append(("The first `demo`, which compiles", process_cost(*cold, repeats=1)))
    print_table(
        ["Start-up", "CPU s", "Floors"],
        ([name, f"{cost.cpu_seconds:.2f}", _times(cost, floor)] for name, cost in jobs),
    )


def _eddyline(command: str, *options: object, repeats: int = 3) -> Cost:
    """The median run, after one that fills the kernel cache if this is a timing."""
    with TemporaryDirectory() as folder:
        out = () if command == "learn" else ("--out", folder, "--restart")
        if repeats > 1:
            process_cost(EDDYLINE, command, *options, *out, repeats=1)
        return process_cost(EDDYLINE, command, *options, *out, repeats=repeats)


def _times(slow: Cost, fast: Cost) -> str:
    return f"{slow.cpu_seconds / fast.cpu_seconds:.3g}×"


def _log_loss(cost: Cost) -> str:
    return f"{json.loads(cost.output)['progressive']['log_loss']:.3f}"


def _alarms(cost: Cost) -> float:
    windows = json.loads(cost.output)["windows"]
    return windows["alarm"] / windows["compared"]


if __name__ == "__main__":
    main()
