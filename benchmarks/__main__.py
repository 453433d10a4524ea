"""Run the benchmarks, and rewrite docs/performance.md with what they print.

./dev python -m benchmarks            # all of them
./dev python -m benchmarks main_job   # some; the other sections stay as they are
"""

import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import ROOT

PAGE = ROOT / "docs" / "performance.md"
SECTIONS = {
    "main_job": "Learning and running",
    "libsvm": "Sparse rows",
    "monitoring": "Watching",
    "memory": "Memory",
    "start_up": "Start-up",
    "sketches": "Sketches",
    "detectors": "Error detectors",
    "table": "The elements table",
    "neighbors": "Nearest neighbours",
    "neural": "The neural network",
    "serving": "Serving",
    "kafka": "Kafka",
    "cluster": "Workers",
    "soak": "A long stream",
}
PEERS = (
    "numpy",
    "numba",
    "pyarrow",
    "river",
    "vowpalwabbit",
    "scikit-learn",
    "faiss-cpu",
    "datasketches",
)

PREAMBLE = """# Performance

`./dev python -m benchmarks` sets up the peers, runs each beside Eddyline on the same rows, and
rewrites this page. Name a section's benchmark to run only that one. They need the public data sets
in `../shared/data`, and Linux.

Times are CPU seconds over all threads, and medians of repeated runs, unless a section says
otherwise. Whole processes take turns, so that each meets the same load. On a shared machine the
times move by a third within minutes, so trust the ratios more.
[Budgets](budgets.md) and [alarms](alarms.md) have the figures on quality.

Measured on {machine}, with {versions}.
"""


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: {', '.join(SECTIONS)}.")
    uv, lock = Path(sys.executable).with_name("uv"), ROOT / "requirements.lock"
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", sys.executable]
    subprocess.run([*install, "--group", "bench", "--constraints", lock], check=True, cwd=ROOT)
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "src"], check=True)
    for name in names or SECTIONS:
        print(f"Running {name}", file=sys.stderr)
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT)
        print(printed.stdout)
        _rewrite(name, printed.stdout)


def _rewrite(name: str, printed: str) -> None:
    page = PAGE.read_text("utf-8") if PAGE.exists() else ""
    sections = {
        part.partition("\n")[0]: part for part in re.split(r"^## ", page, flags=re.MULTILINE)
    }
    body = re.sub(r"^#+ ", "### ", printed.strip(), flags=re.MULTILINE)
    sections[SECTIONS[name]] = f"{SECTIONS[name]}\n\nFrom `benchmarks/{name}.py`.\n\n{body}"
    versions = ", ".join(f"{peer} {version(peer)}" for peer in PEERS)
    head = PREAMBLE.format(
        machine=_machine(), versions=f"Python {platform.python_version()}, {versions}"
    )
    kept = (f"## {sections[title].strip()}\n" for title in SECTIONS.values() if title in sections)
    PAGE.write_text("\n".join([head, *kept]), "utf-8")


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "")
    processor = named[1] if named else platform.machine()
    return f"{os.cpu_count()} cores of {processor} under {platform.system()}"


if __name__ == "__main__":
    main(sys.argv[1:])
