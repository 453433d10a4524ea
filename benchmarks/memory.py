"""Peak memory on the flights CSV, and on one ten times as long."""

from benchmarks import jobs
from benchmarks.inputs import YEARS, flights
from benchmarks.measure import print_table, process_cost


def main() -> None:
    rows = []
    for job in (jobs.learn, jobs.run, jobs.monitor):
        small = process_cost(*job(flights()), repeats=1).peak_megabytes
        large = process_cost(*job(flights(10 * YEARS)), repeats=1).peak_megabytes
        rows.append(
            [f"`{job.__name__}`", f"{small:.0f}", f"{large:.0f}", f"{large / small - 1:+.0%}"]
        )
    print("Ten times the rows are also ten times the windows and incidents, all of them kept.\n")
    print_table(["Peak memory", "MB", "MB at 10× the rows", "Growth"], rows)


if __name__ == "__main__":
    main()
