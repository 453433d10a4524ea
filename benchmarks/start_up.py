"""Short commands, whose time goes on imports, on loading kernels or on compiling them."""

import os
import sys
from itertools import islice
from tempfile import TemporaryDirectory

from benchmarks import jobs
from benchmarks.inputs import flights
from benchmarks.measure import EDDYLINE, WORK, in_turns, print_table, process_cost, times

FLOOR = "Importing NumPy, Numba and PyArrow, and loading one kernel (floor)"
ONE_KERNEL = """
import numba, numpy, pyarrow

@numba.njit(cache=True)
def total(values):
    return values.sum()

total(numpy.ones(9))
"""


def main() -> None:
    small, script = WORK / "flights-1000-rows.csv", WORK / "one_kernel.py"
    with flights().open() as lines:
        small.write_text("".join(islice(lines, 1001)))
    script.write_text(ONE_KERNEL)
    warm = {
        FLOOR: (sys.executable, script),
        "`eddyline --help`": (EDDYLINE, "--help"),
        "`learn` on 1,000 rows": jobs.learn(small),
        "`run` on 1,000 rows": jobs.run(small),
        "`demo`": (EDDYLINE, "demo", "--out", WORK / "demo"),
    }
    in_turns(warm, 1)  # compiles
    costs = in_turns(warm, 9)
    with TemporaryDirectory() as empty:
        cold = ("env", f"EDDYLINE_CACHE={empty}", *warm["`demo`"])
        first = process_cost(*cold, repeats=1)
    print_table(
        ["On one core", "CPU seconds", "Time, with the floor at 1"],
        (
            [name, f"{cost.cpu_seconds:.2f}", times(cost.cpu_seconds, costs[FLOOR].cpu_seconds)]
            for name, cost in costs.items()
        ),
    )
    print(
        f"The first `demo` on a machine compiles its kernels. On {os.cpu_count()} cores it takes "
        f"{first.wall_seconds:.1f} s of wall time, and {first.cpu_seconds:.1f} s of CPU time.\n"
    )


if __name__ == "__main__":
    main()
