"""Large inputs, made once from the flights year by repeating it in later years."""

import subprocess
import sys
from pathlib import Path

from benchmarks.measure import DATA, WORK

FEATURES = "carrier,origin,dest,tailnum,flight,hour,distance"
#: Each copy starts 53 weeks after the last, so that weekdays stay as they were.
YEARS = 9


def flights(years: int = YEARS, suffix: str = "csv") -> Path:
    """The rows with a label, which is `late`. `vw` is Vowpal Wabbit's text format."""
    path = WORK / f"flights-{years}.{suffix}"
    if not path.exists():  # in another process, so that this one stays small
        subprocess.run([sys.executable, "-m", __name__, str(years), path], check=True)
    return path


def _write(years: int, path: Path) -> None:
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
    WORK.mkdir(exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        if path.suffix == ".vw":
            file.write("".join(map(_vw_line, year.to_pylist())).encode() * years)
        for copy in range(years if path.suffix == ".csv" else 0):
            shifted = pc.add(times, pa.scalar(copy * 53 * 7 * 86_400, pa.duration("s")))
            options = pyarrow.csv.WriteOptions(include_header=not copy, quoting_style="none")
            pyarrow.csv.write_csv(year.append_column("time", shifted), file, options)
    draft.rename(path)


def _vw_line(row: dict) -> str:
    named = " ".join(f"{name}={row[name]}" for name in FEATURES.split(",")[:-1])
    return f"{2 * row['late'] - 1} | {named} distance:{row['distance'] / 1000}\n"


if __name__ == "__main__":
    _write(int(sys.argv[1]), Path(sys.argv[2]))
