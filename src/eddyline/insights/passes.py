"""Reading a source several times, even if it is a pipe."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.options import Columns
from eddyline.insights.row_sets.order import with_counters_of
from eddyline.loop.validator import with_sample_first
from eddyline.models.first_rows import sample_of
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


def first_rows(tables: Iterable[pa.Table]) -> pa.Table:
    return sample_of(next(with_sample_first(tables)))


def even_sample(tables: Iterable[pa.Table], rows: int, size: int, columns: Columns) -> pa.Table:
    """Of so many `rows`, `size` drawn at random, so that a sorted file's bins cover all of it."""
    given = with_sample_first(tables)
    first = next(given)
    size = min(size, len(sample_of(first)))
    chosen = np.sort(np.random.default_rng(0).choice(rows, min(size, rows), replace=False))
    parts = []
    seen = 0
    for table in chain([first], given):
        here = chosen[chosen.searchsorted(seen) : chosen.searchsorted(seen + len(table))]
        parts.append(table.take(here - seen))
        seen += len(table)
    return with_counters_of(first, concat(parts), columns)
