"""What every benchmark shares: where data lies, and how time and memory are measured."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
#: Generated inputs are kept here between runs.
WORK = ROOT / "benchmarks" / ".work"
EDDYLINE = str(Path(sys.executable).with_name("eddyline"))

Command = Sequence[object]


class Cost(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float
    output: str
    wall_seconds: float


def process_cost(*command: object, repeats: int = 3) -> Cost:
    """The median run of a whole process, by CPU time over all of its threads."""
    return sorted(_run(command) for _ in range(repeats))[repeats // 2]


def in_turns(
    jobs: dict[str, Command], repeats: int = 5, *, one_core: bool = True
) -> dict[str, Cost]:
    """Each job's medians. They take turns, so that all meet the same load on the machine."""
    with _on_one_core() if one_core else nullcontext():
        rounds = [[_run(command) for command in jobs.values()] for _ in range(repeats)]
    return {
        name: Cost(*map(statistics.median_low, zip(*runs, strict=True)))
        for name, runs in zip(jobs, zip(*rounds, strict=True), strict=True)
    }


def times(slow: float, fast: float) -> str:
    return f"{slow / fast:.3g}×"


def cpu_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The median CPU time of a call in this process. Warm it up first if it compiles."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        job()
        times.append(time.process_time() - started)
    return statistics.median(times)


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print Markdown, ready for `docs/performance.md`."""
    names = list(header)
    for row in (names, ["---"] * len(names), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


@contextmanager
def _on_one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _touch_inputs(parts: Command) -> None:
    """On a virtual machine, the first to read an idle file may pay a second of system time."""
    for path in {part for part in parts if isinstance(part, Path) and part.is_file()}:
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def _run(parts: Command) -> Cost:
    _touch_inputs(parts)
    command = list(map(str, parts))
    started = time.perf_counter()
    # Linux counts the parent's memory at the fork in a child's peak, so keep the parent small.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{errors.read()}")
        peak = usage.ru_maxrss / 1024
        return Cost(usage.ru_utime + usage.ru_stime, peak, output.read(), wall)
