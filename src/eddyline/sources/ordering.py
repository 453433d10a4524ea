"""Rows in another order, in bounded memory: sorted by time, or shuffled."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers, Records
from eddyline.base.columns import concat
from eddyline.base.errors import InputError
from eddyline.base.units import DAY
from eddyline.sources.sizes import in_batches

#: This much is sorted in memory at a time.
RUN_BYTES = 4 << 20
#: Sorted runs are read back in pieces of this size, and a piece of each run may wait in memory.
PIECE_BYTES = 32 << 10
#: This many runs are merged at once. Of more, some are first merged into longer ones.
MOST_RUNS = 256
#: Each piece describes each column, so the pieces of a wide table are larger.
_PIECE_BYTES_A_COLUMN = 1 << 10
#: Rows are put in order this many bytes at a time, so that no run is held twice over.
_SLAB_BYTES = 2 << 20

#: The column that holds each row's place in the input, which breaks ties.
_ROW = "\0row"
#: The column that holds each row's random place in a shuffle.
_DRAW = "\0draw"
#: Sorted rows on disk: the key and the number of the first, their schema, and where they are.
_PIECE = np.dtype([(field, np.int64) for field in ("key", "row", "schema", "offset", "size")])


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
    run = _next_run(numbered)
    following = next(numbered, None)
    if following is None:
        if run:
            table = _joined(run)
            yield from in_batches(table.take(_order_of(table, key)).drop_columns(_ROW))
        return
    numbered = chain([following], numbered)
    try:
        with tempfile.TemporaryFile(prefix="eddyline-sort-") as file:
            runs = _Runs(file, key)
            while run:
                runs.add(_sorted(_joined(run), key))
                run = _next_run(numbered)
            for table in runs.merged():
                yield from in_batches(table.drop_columns(_ROW))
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


def _next_run(tables: Iterator[pa.Table]) -> list[pa.Table]:
    run = []
    size = 0
    for table in tables:
        run.append(table)
        size += table.nbytes
        if size >= RUN_BYTES:
            break
    return run


def _joined(tables: list[pa.Table]) -> pa.Table:
    """The rows in one piece. Empties `tables`, so that they aren't held twice."""
    table = concat(tables).combine_chunks()
    tables.clear()
    return table


def _order_of(table: pa.Table, key: str) -> Integers:
    keys = _integers(table, key)
    order = np.argsort(keys)  # several times quicker than a stable sort, and the same without ties
    return order if np.diff(keys[order]).all() else np.lexsort((_integers(table, _ROW), keys))


def _sorted(table: pa.Table, key: str) -> Iterator[pa.Table]:
    return _in_slabs(table, _order_of(table, key))


def _in_slabs(table: pa.Table, rows: Integers) -> Iterator[pa.Table]:
    step = max(1, _SLAB_BYTES * len(table) // table.nbytes)
    return (table.take(rows[start : start + step]) for start in range(0, len(rows), step))


class _Runs:
    """Sorted runs, in pieces in a file."""

    def __init__(self, file: IO[bytes], key: str) -> None:
        self._file = file
        self._key = key
        self._schemas: list[pa.Schema] = []
        self._runs: list[Records] = []

    def add(self, slabs: Iterable[pa.Table]) -> None:
        self._runs.append(np.concatenate([self._write(slab) for slab in slabs]))

    def merged(self) -> Iterator[pa.Table]:
        while (excess := len(self._runs) - MOST_RUNS) > 0:
            self.add(self._merge(min(excess + 1, MOST_RUNS)))
        return self._merge(len(self._runs))

    def _merge(self, count: int) -> Iterator[pa.Table]:
        """The rows of the first so many runs, in order. Those runs are then no more."""
        pieces = np.concatenate(self._runs[:count])
        del self._runs[:count]
        pieces.sort(order=["key", "row"])
        steps = np.flatnonzero(np.diff(pieces["size"].cumsum() // (RUN_BYTES // 2))) + 1
        waiting: list[pa.Table] = []
        for start, stop in pairwise([0, *steps, len(pieces)]):
            waiting += map(self._read, pieces[start:stop].tolist())
            table = _joined(waiting)
            final = np.ones(len(table), bool)
            if stop < len(pieces):
                following = pieces[stop]
                keys = _integers(table, self._key)
                tied = (keys == following["key"]) & (_integers(table, _ROW) < following["row"])
                final = (keys < following["key"]) | tied
            rows = np.flatnonzero(final)
            order = _order_of(table.select([self._key, _ROW]).take(rows), self._key)
            yield from _in_slabs(table, rows[order])
            waiting = [table.take(np.flatnonzero(~final))]
            del table  # or it would be held beside the next

    def _write(self, slab: pa.Table) -> Records:
        if self._schemas[-1:] != [slab.schema]:
            self._schemas.append(slab.schema)
        piece_bytes = max(PIECE_BYTES, slab.num_columns * _PIECE_BYTES_A_COLUMN)
        rows = max(1, piece_bytes * len(slab) // slab.nbytes)
        start = self._file.seek(0, os.SEEK_END)
        sizes = [self._file.write(piece.serialize()) for piece in slab.to_batches(rows)]
        pieces = np.empty(len(sizes), _PIECE)
        pieces["key"] = _integers(slab, self._key)[::rows]
        pieces["row"] = _integers(slab, _ROW)[::rows]
        pieces["schema"] = len(self._schemas) - 1
        pieces["offset"] = start + np.cumsum(sizes) - sizes
        pieces["size"] = sizes
        return pieces

    def _read(self, piece: tuple[int, ...]) -> pa.Table:
        *_, schema, offset, size = piece
        self._file.seek(offset)
        batch = pa.ipc.read_record_batch(self._file.read(size), self._schemas[schema])
        return pa.Table.from_batches([batch])


def _integers(table: pa.Table, column: str) -> Integers:
    return table[column].cast(pa.int64()).to_numpy()
