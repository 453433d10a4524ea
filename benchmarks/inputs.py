"""Large inputs, made once: the flights year repeated in later years, and a simulated narrow log."""

import subprocess
import sys
from pathlib import Path

from benchmarks.measure import DATA, WORK

FEATURES = "carrier,origin,dest,tailnum,flight,hour,distance"
NARROW_FEATURES = "page,country,seconds"
#: Each copy starts 53 weeks after the last, so that weekdays stay as they were.
YEARS = 9
#: About ten million rows, so that start-up doesn't decide a race.
RACE_YEARS = 31
NARROW_ROWS = 10_000_000


def flights(years: int = YEARS, suffix: str = "csv") -> Path:
    """The rows with a label, which is `late`. `vw` is Vowpal Wabbit's text format."""
    return _made(f"flights-{years}.{suffix}")


def narrow_log(suffix: str = "csv") -> Path:
    """Two categories, a number and a label, which is `late` too, over about 100 days."""
    return _made(f"narrow-{NARROW_ROWS}.{suffix}")


def _made(name: str) -> Path:
    if not (WORK / name).exists():  # in another process, so that this one stays small
        subprocess.run([sys.executable, "-m", __name__, name], check=True)
    return WORK / name


def _write_narrow(rows: int, path: Path) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    rng = np.random.default_rng(0)
    page = rng.zipf(1.3, rows) % 1000
    country = rng.zipf(1.5, rows) % 50
    seconds = rng.lognormal(3, 1, rows).round(1)
    logit = rng.normal(size=1000)[page] + rng.normal(size=50)[country] / 2 + seconds / 100 - 1
    late = (rng.logistic(size=rows) < logit).astype(int)
    columns = {
        "page": pa.array([f"p{n}" for n in range(1000)]).take(page),
        "country": pa.array([f"c{n}" for n in range(50)]).take(country),
        "seconds": seconds,
        "late": late,
        "time": pa.array(1_735_689_600 + np.arange(rows) * 6 // 7, pa.timestamp("s")),
    }
    if path.suffix == ".vw":
        label, scaled = (
            pa.array(part).cast(pa.string()) for part in (2 * late - 1, (seconds / 100).round(3))
        )
        parts = (label, " | ", columns["page"], " ", columns["country"], " seconds:", scaled, "")
        columns = {"line": pc.binary_join_element_wise(*parts)}
    options = pyarrow.csv.WriteOptions(include_header=path.suffix == ".csv", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, options)


def _write_flights(years: int, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv
    import pyarrow.parquet as pq

    year = pq.read_table(DATA / "nycflights13" / "flights.parquet").filter(
        pc.field("arr_delay").is_valid()
    )
    late = pc.greater(year["arr_delay"], 15).cast(pa.int64())
    times = year["sched_dep"].cast(pa.timestamp("s"))
    year = year.select(FEATURES.split(",")).append_column("late", late)
    with path.open("wb") as file:
        if path.suffix == ".vw":
            file.write("".join(map(_vw_line, year.to_pylist())).encode() * years)
        for copy in range(years if path.suffix == ".csv" else 0):
            shifted = pc.add(times, pa.scalar(copy * 53 * 7 * 86_400, pa.duration("s")))
            options = pyarrow.csv.WriteOptions(include_header=not copy, quoting_style="none")
            pyarrow.csv.write_csv(year.append_column("time", shifted), file, options)


def _vw_line(row: dict) -> str:
    named = " ".join(f"{name}={row[name]}" for name in FEATURES.split(",")[:-1])
    return f"{2 * row['late'] - 1} | {named} distance:{row['distance'] / 1000}\n"


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    wanted = WORK / sys.argv[1]
    draft = wanted.with_stem("draft")
    kind, size = wanted.stem.split("-")
    {"flights": _write_flights, "narrow": _write_narrow}[kind](int(size), draft)
    draft.rename(wanted)
