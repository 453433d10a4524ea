"""`monitor` on a large CSV, as a whole process, beside NannyML."""

import json

from benchmarks import jobs
from benchmarks.inputs import RACE_YEARS, flights
from benchmarks.measure import Cost, in_turns, print_table, times
from benchmarks.peers import peer
from benchmarks.plots import print_bars

FLOOR = "Only reading the CSV (floor)"
DAILY = "`monitor`, daily"
NANNY = "NannyML, daily"


def main() -> None:
    path = flights(RACE_YEARS)
    ours = {
        FLOOR: jobs.read(path, "time"),
        DAILY: jobs.monitor(path),
        "`monitor`, hourly": jobs.monitor(path, "1h"),
    }
    peers = {NANNY: (*peer("nannyml_monitor"), path)}
    costs = in_turns(ours, 3) | in_turns(peers, 1)  # the median leaves out a turn that compiles
    cpu = {name: cost.cpu_seconds for name, cost in costs.items()}
    print(
        f"Seven columns of the flights, {RACE_YEARS} years over, against the first 28 days. "
        "NannyML 0.13.1 uses its default tests, and is run once. The flights really change through "
        "the year, so not every flag is false; [alarms](alarms.md) has the rates where nothing "
        "changes.\n"
    )
    header = ["Peak MB", "Speed, with NannyML at 1", "Cost, with daily at 1"]
    print_table(
        ["On one core", "CPU seconds", "Windows flagged", *header],
        (
            [
                name,
                f"{cpu[name]:.1f}",
                "" if name == FLOOR else f"{_flagged(cost):.0%}",
                f"{cost.peak_megabytes:.0f}",
                times(cpu[NANNY], cpu[name]),
                times(cpu[name], cpu[DAILY]),
            ]
            for name, cost in costs.items()
        ),
    )
    print_bars("watching", "CPU seconds to watch the CSV, on one core", cpu)


def _flagged(cost: Cost) -> float:
    found = json.loads(cost.output)
    if isinstance(found, dict):
        return found["windows"]["alarm"] / found["windows"]["compared"]
    return found


if __name__ == "__main__":
    main()
