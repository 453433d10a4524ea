"""`monitor` on a large CSV, as a whole process, beside NannyML and whylogs."""

import json

from benchmarks import jobs
from benchmarks.inputs import flights
from benchmarks.measure import Cost, in_turns, print_table, times
from benchmarks.peers import peer
from benchmarks.plots import print_bars

FLOOR, DAILY = "Reading the CSV (floor)", "`eddyline monitor`, daily"
NANNY, LOGS = "NannyML, daily", "whylogs, daily"


def main() -> None:
    path = flights()
    ours = {
        FLOOR: jobs.read(path, "time"),
        DAILY: jobs.monitor(path),
        "`eddyline monitor`, hourly": jobs.monitor(path, "1h"),
    }
    in_turns(ours, 1)  # compiles
    peers = {NANNY: (*peer("nannyml_monitor"), path), LOGS: (*peer("whylogs_monitor"), path)}
    costs = in_turns(ours) | in_turns(peers, 1)
    cpu = {name: cost.cpu_seconds for name, cost in costs.items()}
    print(
        "The CSV's seven columns, against its first 28 days. NannyML 0.13.1 and whylogs 1.6.4 "
        "use their default tests, and are run once. The flights really change through the year, so "
        "not every flag is false; [alarms](alarms.md) has the rates where nothing changes.\n"
    )
    header = ["Peak MB", "Speed, to NannyML's", "To whylogs'", "Cost, to daily"]
    print_table(
        ["On one core", "CPU s", "Windows flagged", *header],
        (
            [
                name,
                f"{cpu[name]:.2f}",
                "" if name == FLOOR else f"{_flagged(cost):.0%}",
                f"{cost.peak_megabytes:.0f}",
                times(cpu[NANNY], cpu[name]),
                times(cpu[LOGS], cpu[name]),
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
