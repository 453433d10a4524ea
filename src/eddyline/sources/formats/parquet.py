"""Parquet files, read a page at a time however large their row groups are."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from eddyline.base.errors import InputError
from eddyline.sources.inputs import Input, Skips, Wanted, rows_a_batch
from eddyline.sources.parsing.plain_types import dotted_names, is_pandas_index


class Parquet(Input):
    def __init__(self, path: Path, groups: range | None = None) -> None:
        """`groups` are the row groups to read, if not all."""
        self.name = path.name + (f" (from row group {groups.start:,})" if groups else "")
        self._path, self._groups = path, groups
        with self._open() as file:
            fields = [field for field in file.schema_arrow if not is_pandas_index(field.name)]
        self._leaves = {field.name: list(dotted_names([field], self.name)) for field in fields}
        self.columns = [leaf for leaves in self._leaves.values() for leaf in leaves]

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        names = [name for name, leaves in self._leaves.items() if any(map(wanted, leaves))]
        names = names or list(self._leaves)[:1]
        with self._open() as file:
            # The sizes in the footer won't do as a sample: they count a repeated string once.
            sample = next(file.iter_batches(256, columns=names, use_threads=False), None)
            done, rows = 0, rows_a_batch(sample) if sample else 1
            for batch in file.iter_batches(rows, self._groups, names, use_threads=False):
                done += len(batch)
                self.share = done / max(file.metadata.num_rows, 1)
                yield pa.Table.from_batches([batch])

    def group_rows(self) -> list[int]:
        with self._open() as file:
            return [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]

    @contextlib.contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with self._path.open("rb") as stream:
                yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{self.name} is cut off, damaged or not Parquet ({str(error).strip()[:120]}). "
                "Copy or write it again."
            ) from error
