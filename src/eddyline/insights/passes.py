"""Reading a source several times, even if it is a pipe."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.features.roles import SETTLE_ROWS
from eddyline.sources import Source


class Passes(Protocol):
    def __call__(self, activity: str, only: list[str] | None = None) -> Iterator[pa.Table]:
        """The rows again. `only` is a hint that no other columns are needed this time."""


@contextmanager
def rereading(source: Source, columns: list[str] | None) -> Iterator[Passes]:
    def read(activity: str, only: list[str] | None = None) -> Iterator[pa.Table]:
        return source.batches(only or columns, ordered=False, activity=activity)

    if source.repeatable:
        yield read
    else:
        with spooled(read("Reading")) as passes:
            yield passes


@contextmanager
def spooled(tables: Iterable[pa.Table]) -> Iterator[Passes]:
    """Set the tables aside in a temporary file. Several passes over it may run at once."""
    with TemporaryDirectory(prefix="eddyline-") as folder:
        path = Path(folder) / "rows.arrows"
        with pa.OSFile(str(path), "wb") as file:
            for table in tables:
                with pa.ipc.new_stream(file, table.schema) as writer:
                    writer.write_table(table)

        def read(activity: str, only: list[str] | None = None) -> Iterator[pa.Table]:
            with pa.OSFile(str(path)) as file:
                while file.tell() < file.size():
                    yield pa.ipc.open_stream(file).read_all()

        yield read


def first_rows(tables: Iterable[pa.Table], count: int = SETTLE_ROWS) -> pa.Table:
    kept: list[pa.Table] = []
    for table in tables:
        kept.append(table)
        if sum(map(len, kept)) >= count:
            break
    return concat(kept).slice(0, count)
