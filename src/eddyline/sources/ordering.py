"""Rows in another order, in bounded memory: sorted by time, or shuffled."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.columns import concat
from eddyline.base.errors import InputError
from eddyline.base.units import DAY
from eddyline.sources.sizes import in_batches

#: This much is sorted in memory at a time, until so much is on disk that longer runs save memory.
RUN_BYTES = 4 << 20
#: Sorted runs are read back in pieces of this size, and a piece of each run may wait in memory.
PIECE_BYTES = 32 << 10
#: Each piece repeats the schema, so the pieces of a wide table are larger.
_PIECE_BYTES_A_COLUMN = 1 << 10

#: The column that holds each row's place in the input, which breaks ties.
_ROW = "\0row"
#: The column that holds each row's random place in a shuffle.
_DRAW = "\0draw"
#: Sorted rows on disk: the key and the number of the first, and where they are in the file.
_PIECE = np.dtype([(field, np.int64) for field in ("key", "row", "offset", "size")])


def days_if_sorted(tables: Iterable[pa.Table], time: str) -> Integers | None:
    """The days since 1970 that have rows, or None as soon as a row is out of order."""
    days: set[int] = set()
    latest = np.iinfo(np.int64).min
    for table in filter(len, tables):
        clock = _integers(table, time)
        if clock[0] < latest or (clock[1:] < clock[:-1]).any():
            return None
        latest = clock[-1]
        dates = clock // DAY
        days.update(dates[:-1][dates[:-1] != dates[1:]].tolist(), dates[-1:].tolist())
    return np.array(sorted(days), np.int64)


def sort_by_time(tables: Iterable[pa.Table], time: str) -> Iterator[pa.Table]:
    """The stable sort of the rows by a column of times or integers, which has no nulls."""
    return _sort(tables, time, "Sorting")


def shuffle(tables: Iterable[pa.Table], seed: int) -> Iterator[pa.Table]:
    """The rows in a uniformly random order, which depends only on `seed` and their number.

    >>> rows = pa.table({"n": range(5)})
    >>> next(shuffle([rows], seed=1)) == next(shuffle([rows[:2], rows[2:]], seed=1))
    True
    """
    bits = np.random.PCG64(seed)
    drawn = (
        table.append_column(_DRAW, pa.array(bits.random_raw(len(table)).view(np.int64)))
        for table in tables
    )
    return (table.drop_columns(_DRAW) for table in _sort(drawn, _DRAW, "Shuffling"))


def _sort(tables: Iterable[pa.Table], key: str, activity: str) -> Iterator[pa.Table]:
    """A merge sort with forecasting (Knuth, volume 3, section 5.4.6).

    Sorted runs go to disk in small pieces, which come back in the order of their first rows.
    What precedes the first row of the next piece is final, so at most a piece of each run waits.
    Rows that make a single run never touch the disk.
    """
    numbered = _numbered(tables)
    run = _next_run(numbered, RUN_BYTES)
    following = next(numbered, None)
    if following is None:
        yield from in_batches(_sorted(run, key).drop_columns(_ROW)) if run else ()
        return
    numbered = chain([following], numbered)
    try:
        with tempfile.TemporaryFile(prefix="eddyline-sort-") as file:
            spilled = []
            while run:
                spilled.append(np.fromiter(_spill(_sorted(run, key), key, file), _PIECE))
                run = _next_run(numbered, _run_bytes(file.tell()))
            pieces = np.sort(np.concatenate(spilled), order=["key", "row"])
            for table in _merge(pieces, key, file):
                yield from in_batches(table)
    except OSError as error:
        raise InputError(
            f"{activity} the rows in {tempfile.gettempdir()} failed: {error.strerror}. "
            "Set TMPDIR to a disk with room for them."
        ) from error


def _numbered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    done = 0
    for table in filter(len, tables):
        yield table.append_column(_ROW, pa.array(np.arange(done, done + len(table))))
        done += len(table)


def _run_bytes(spilled_bytes: int) -> int:
    """A run is about as large as a piece of each run together, so memory grows as a square root."""
    return max(RUN_BYTES, math.isqrt(2 * spilled_bytes * PIECE_BYTES))


def _next_run(tables: Iterator[pa.Table], run_bytes: int) -> list[pa.Table]:
    run = []
    size = 0
    for table in tables:
        run.append(table)
        size += table.nbytes
        if size >= run_bytes:
            break
    return run


def _sorted(tables: list[pa.Table], key: str) -> pa.Table:
    """The rows as one sorted table. Empties `tables`, so that they aren't held twice."""
    table = concat(tables)
    tables.clear()
    keys = _integers(table, key)
    order = np.argsort(keys)  # several times quicker than a stable sort, and the same without ties
    if not np.diff(keys[order]).all():
        order = np.lexsort((_integers(table, _ROW), keys))
    return table.take(order)


def _spill(run: pa.Table, key: str, file: IO[bytes]) -> Iterator[tuple[int, int, int, int]]:
    piece_bytes = max(PIECE_BYTES, run.num_columns * _PIECE_BYTES_A_COLUMN)
    rows = max(1, piece_bytes * len(run) // run.nbytes)
    keys = _integers(run, key)
    numbers = _integers(run, _ROW)
    for start in range(0, len(run), rows):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, run.schema) as writer:
            writer.write_table(run.slice(start, rows))
        offset = file.tell()
        yield keys[start], numbers[start], offset, file.write(sink.getvalue())


def _merge(pieces: NDArray[np.void], key: str, file: IO[bytes]) -> Iterator[pa.Table]:
    step_bytes = _run_bytes(file.tell()) // 2
    waiting: list[pa.Table] = []
    loaded = 0
    for piece, following in zip_longest(pieces, pieces[1:]):
        file.seek(piece["offset"])
        waiting.append(pa.ipc.open_stream(file.read(piece["size"])).read_all())
        loaded += piece["size"]
        if following is not None and loaded < step_bytes:
            continue
        table = _sorted(waiting, key)
        final = len(table)
        if following is not None:
            keys = _integers(table, key)
            tied = (keys == following["key"]) & (_integers(table, _ROW) < following["row"])
            final = int(np.count_nonzero((keys < following["key"]) | tied))
        yield table.slice(0, final).drop_columns(_ROW)
        waiting = [table.slice(final)]
        loaded = 0


def _integers(table: pa.Table, column: str) -> Integers:
    return table[column].cast(pa.int64()).to_numpy()
