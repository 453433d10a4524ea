"""Rows in time order: checking that they are, and sorting them when they aren't."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.columns import concat
from eddyline.base.errors import InputError
from eddyline.sources.inputs import rows_a_batch

#: This much is sorted in memory at a time.
RUN_BYTES = 16 << 20
PIECE_BYTES = 64 << 10

#: The column that holds each row's place in the input, which breaks ties.
_ROW = "\0row"


class _Piece(NamedTuple):
    """Sorted rows on disk. Pieces compare by their first row."""

    time: int
    row: int
    offset: int
    size: int


def is_sorted(tables: Iterable[pa.Table], time: str) -> bool:
    latest = np.iinfo(np.int64).min
    for table in tables:
        clock = np.append(latest, _integers(table, time))
        if (clock[1:] < clock[:-1]).any():
            return False
        latest = clock[-1]
    return True


def sort_by_time(tables: Iterable[pa.Table], time: str) -> Iterator[pa.Table]:
    """The stable sort, by a merge with forecasting (Knuth, volume 3, section 5.4.6).

    Sorted runs go to disk in small pieces, which come back in the order of their first rows.
    What precedes the first row of the next piece is final, so at most a piece of each run waits.
    """
    try:
        with tempfile.TemporaryFile(prefix="eddyline-sort-") as file:
            runs = (_sorted(run, time) for run in _runs(_numbered(tables)))
            pieces = sorted(chain.from_iterable(_spill(run, time, file) for run in runs))
            for table in _merge(pieces, time, file):
                rows = rows_a_batch(table)
                yield from (table.slice(start, rows) for start in range(0, len(table), rows))
    except OSError as error:
        raise InputError(
            f"The rows aren't in time order, and sorting them in {tempfile.gettempdir()} failed: "
            f"{error.strerror}. Set TMPDIR to a disk with room for them, or sort them first."
        ) from error


def _numbered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    done = 0
    for table in tables:
        yield table.append_column(_ROW, pa.array(np.arange(done, done + len(table))))
        done += len(table)


def _runs(tables: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    run: list[pa.Table] = []
    size = 0
    for table in tables:
        run.append(table)
        size += table.nbytes
        if size >= RUN_BYTES:
            yield run
            run, size = [], 0
    if run:
        yield run


def _sorted(tables: list[pa.Table], time: str) -> pa.Table:
    """The rows as one sorted table. Empties `tables`, so that they aren't held twice."""
    table = concat(tables)
    tables.clear()
    return table.take(np.lexsort((_integers(table, _ROW), _integers(table, time))))


def _spill(run: pa.Table, time: str, file: IO[bytes]) -> Iterator[_Piece]:
    piece_bytes = max(PIECE_BYTES, run.num_columns << 10)  # each piece repeats the schema
    rows = max(1, piece_bytes * len(run) // run.nbytes)
    times, numbers = _integers(run, time), _integers(run, _ROW)
    for start in range(0, len(run), rows):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, run.schema) as writer:
            writer.write_table(run.slice(start, rows))
        yield _Piece(
            int(times[start]), int(numbers[start]), file.tell(), file.write(sink.getvalue())
        )


def _merge(pieces: list[_Piece], time: str, file: IO[bytes]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    loaded = 0
    for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
        file.seek(piece.offset)
        waiting.append(pa.ipc.open_stream(file.read(piece.size)).read_all())
        loaded += piece.size
        if following and loaded < RUN_BYTES // 2:
            continue
        table = _sorted(waiting, time)
        final = len(table)
        if following:
            times, numbers = _integers(table, time), _integers(table, _ROW)
            tied = (times == following.time) & (numbers < following.row)
            final = int(np.count_nonzero((times < following.time) | tied))
        yield table.slice(0, final).drop_columns(_ROW)
        waiting, loaded = [table.slice(final)], 0


def _integers(table: pa.Table, column: str) -> NDArray[np.int64]:
    return table[column].cast(pa.int64()).to_numpy()
