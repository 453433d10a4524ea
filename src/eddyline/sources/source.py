"""The one reader: anything that holds events, as typed Arrow batches."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from eddyline.base.columns import as_array, concat, find_column, match_column
from eddyline.base.errors import InputError
from eddyline.base.options import Reading
from eddyline.base.progress import report_progress

_DEFAULT = Reading()


class Source:
    """Rows of events, read in batches."""

    def __init__(self, what: Any, reading: Reading) -> None:
        self.reading = reading
        self.name = "the data"
        self.paths: list[Path] = []
        self.rows = self.skipped_rows = 0
        if isinstance(what, str | os.PathLike):
            what = [what]
        if isinstance(what, list | tuple) and what and isinstance(what[0], str | os.PathLike):
            self.paths = [Path(path) for path in what]
            self.name = self.paths[0].name
            what = concat(map(_read, self.paths))
        elif isinstance(what, dict):
            single = all(isinstance(v, str) or not hasattr(v, "__len__") for v in what.values())
            what = pa.table({k: as_array([v] if single else v) for k, v in what.items()})
        elif isinstance(what, list | tuple):
            names = dict.fromkeys(name for row in what for name in row)
            what = pa.table({n: as_array([row.get(n) for row in what]) for n in names})
        elif hasattr(what, "__arrow_c_stream__"):
            what = pa.table(what)
        first = what if isinstance(what, pa.Table) else next(what)
        self._tables = [what] if first is what else chain([first], what)
        self.columns: list[str] = first.schema.names
        self.time = reading.time and find_column(reading.time, self.columns, self.name)

    def batches(
        self,
        columns: Iterable[str] | None = None,
        *,
        ordered: bool = True,
        times: Iterable[str] = (),
        verbatim: Iterable[str] = (),
        activity: str = "Reading",
    ) -> Iterator[pa.Table]:
        self.rows = 0
        wanted = {match_column(name, self.columns) for name in columns or self.columns}
        clocks = {self.time, *(match_column(name, self.columns) for name in times)}
        for whole in self._tables:
            names = [n for n in whole.schema.names if n in wanted | clocks]
            table = pa.table({n: self._typed(as_array(whole[n]), n in clocks) for n in names})
            if ordered and self.time:
                table = table.filter(table[self.time].is_valid()).sort_by(self.time)
            for start in range(0, len(table), 32768):
                batch = table.slice(start, 32768).combine_chunks()
                self.rows += len(batch)
                report_progress(activity, self.rows, None)
                yield batch

    def _typed(self, array: pa.Array, is_time: bool) -> pa.Array:
        if is_time or pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            if not getattr(array.type, "tz", None):
                array = pc.assume_timezone(
                    array.cast(pa.timestamp("us"), safe=False),
                    self.reading.timezone,
                    ambiguous="earliest",
                    nonexistent="latest",
                )
            return array.cast(pa.timestamp("us", "UTC"), safe=False)
        if pa.types.is_integer(array.type):
            return array.cast(pa.int64())
        return array.cast(pa.float64()) if pa.types.is_floating(array.type) else array


def open_source(what: Any, reading: Reading = _DEFAULT) -> Source:
    return what if isinstance(what, Source) else Source(what, reading)


def _read(path: Path) -> pa.Table:
    if not path.is_file():
        raise InputError(f"No such file: {path}")
    if path.suffix == ".parquet":
        return pq.read_table(path)
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    return pyarrow.csv.read_csv(path, convert_options=options)
