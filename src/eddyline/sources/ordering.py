"""Rows in time order: checking that they are, and sorting them when they aren't."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import InputError
from eddyline.sources.inputs import BATCH_BYTES, BATCH_ROWS

#: Up to this much is sorted in memory.
IN_MEMORY_BYTES = 32 << 20

_DISK_SORT_MEGABYTES = 128


def is_sorted(tables: Iterable[pa.Table], time: str) -> bool:
    latest = np.iinfo(np.int64).min
    for table in tables:
        clock = np.append(latest, table[time].cast(pa.int64()).to_numpy())
        if (clock[1:] < clock[:-1]).any():
            return False
        latest = clock[-1]
    return True


def sort_by_time(tables: Iterator[pa.Table], time: str) -> Iterator[pa.Table]:
    """The stable sort, in bounded memory."""
    held, size = [], 0
    for table in tables:
        held.append(table)
        size += table.nbytes
        if size > IN_MEMORY_BYTES:
            yield from _sort_on_disk(chain(_drain(held), tables), time)
            return
    if held:
        whole = concat(_drain(held)).sort_by(time).combine_chunks()
        rows = _rows_a_batch(len(whole), size)
        yield from (whole.slice(start, rows) for start in range(0, len(whole), rows))


def _sort_on_disk(tables: Iterator[pa.Table], time: str) -> Iterator[pa.Table]:
    import duckdb

    try:
        with tempfile.TemporaryDirectory(prefix="eddyline-sort-") as folder:
            spill = _Spill(Path(folder) / "rows.arrows", tables)
            settings: dict[str, str | bool | int | float | list[str]] = {
                "memory_limit": f"{_DISK_SORT_MEGABYTES + spill.bytes // spill.rows // 16}MB",
                "temp_directory": folder,
                "threads": 1,
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                database.register("events", spill.numbered())
                place = spill.schema.names.index(time)
                query = f"SELECT * EXCLUDE (number) FROM events ORDER BY c{place}, number"
                rows = _rows_a_batch(spill.rows, spill.bytes)
                for batch in database.sql(query).to_arrow_reader(rows):
                    columns = [
                        pa.nulls(len(batch)) if kind == pa.null() else column.cast(kind)
                        for column, kind in zip(batch.columns, spill.schema.types, strict=True)
                    ]
                    yield pa.table(columns, schema=spill.schema)
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise InputError(
            f"The rows aren't in time order, and sorting them in {tempfile.gettempdir()} failed "
            f"({str(error).splitlines()[0]}). Set TMPDIR to a disk with room, or sort them first."
        ) from error


class _Spill:
    """Batches set aside on disk, since the columns' types are known only once all are seen."""

    def __init__(self, path: Path, tables: Iterator[pa.Table]) -> None:
        self._path = path
        self._batches = self.rows = self.bytes = 0
        examples: list[pa.Table] = []
        with pa.OSFile(str(path), "wb") as file:
            for table in tables:
                with pa.ipc.new_stream(file, table.schema) as writer:
                    writer.write_table(table)
                examples = [concat([*examples, table.take([0])]).slice(0, 1)]
                self._batches += 1
                self.rows += len(table)
                self.bytes += table.nbytes
        self._example = examples[0]
        self.schema = self._example.schema

    def numbered(self) -> pa.RecordBatchReader:
        """The rows in one schema, with their row numbers, and with names that are safe in SQL."""
        fields = [(f"c{place}", kind) for place, kind in enumerate(self.schema.types)]
        schema = pa.schema([*fields, ("number", pa.int64())])

        def batches() -> Iterator[pa.RecordBatch]:
            done = 0
            with pa.OSFile(str(self._path)) as file:
                for _ in range(self._batches):
                    table = concat([self._example, pa.ipc.open_stream(file).read_all()]).slice(1)
                    numbers = pa.array(np.arange(done, done := done + len(table)))
                    yield from pa.table([*table.columns, numbers], schema=schema).to_batches()

        return pa.RecordBatchReader.from_batches(schema, batches())


def _rows_a_batch(rows: int, size: int) -> int:
    return max(1, min(BATCH_ROWS, BATCH_BYTES * rows // size))


def _drain(tables: list[pa.Table]) -> Iterator[pa.Table]:
    while tables:
        yield tables.pop(0)
