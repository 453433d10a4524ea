"""A row for each window: what the watch made of it."""

from itertools import groupby
from operator import attrgetter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.drift.incidents.records import Verdict
from eddyline.drift.profiles.items import offsets_of
from eddyline.drift.verdicts import STATES, Verdicts

Packed = NDArray[np.uint8]

#: A window keeps the figures of this many columns, strongest first.
MOST_COLUMNS = 50

_SIGNAL = pa.struct(
    {
        "column": pa.string(),
        **dict.fromkeys(("strength", "psi", "jensen_shannon", "wasserstein"), pa.float32()),
    }
)
SCHEMA = pa.schema(
    {
        "start": pa.int64(),
        "end": pa.int64(),
        "rows": pa.int64(),
        "state": pa.string(),
        # Labels come later. `PerformanceMonitor.annotate` fills in these four, and adds others.
        "labelled": pa.int64(),
        "loss": pa.float64(),
        "baseline_loss": pa.float64(),
        "expected_loss": pa.float64(),
        "signals": pa.list_(_SIGNAL),
        "rebuilding": pa.list_(pa.string()),
    }
)
_STATES = pa.array(STATES)
#: It has the memory that the batches' arrays gave back. Arrow's own pool would ask for more.
_POOL = pa.system_memory_pool()
#: Verdicts become a table when they have so many strengths, or have come in so many parts.
_MOST_STRENGTHS = 16_384
_MOST_PARTS = 128


class WindowLog:
    #: Tables, as compressed Arrow streams: a third of the size, and saved as they are.
    _batches: list[Packed]
    #: The latest windows. A table for every few would cost more than judging them.
    _verdicts: list[Verdicts]

    def __init__(self) -> None:
        self._batches = []
        self._verdicts = []
        self._restore()

    def add(self, verdicts: list[Verdicts]) -> None:
        if not verdicts:
            return
        self._verdicts += verdicts
        strengths = sum(part.strengths.size for part in self._verdicts)
        if strengths >= _MOST_STRENGTHS or len(self._verdicts) >= _MOST_PARTS:
            self._pack()

    def close(self, verdict: Verdict) -> None:
        self.add([Verdicts.of(verdict)])

    def table(self, *later: Verdicts) -> pa.Table:
        """In one chunk, so that the files made of it don't depend on the batches."""
        tables = [*map(_unpacked, self._batches), *_tables([*self._verdicts, *later])]
        return pa.concat_tables([SCHEMA.empty_table(), *tables]).combine_chunks(_POOL)

    def followed_by(self, unclosed: Verdict) -> pa.Table:
        """The table, with a last row for the window that is still open."""
        return self.table(Verdicts.of(unclosed))

    def forget(self, until: int) -> None:
        """Drop the windows that had ended by then."""
        if self._verdicts and self._verdicts[0].ends[0] <= until:
            self._pack()
        while self._batches and self._earliest_end <= until:
            table = _unpacked(self._batches[0])
            kept = np.flatnonzero(table["end"].to_numpy() > until)
            self._batches[:1] = [_packed(table.take(kept))] if len(kept) else []
            self._restore()

    def _pack(self) -> None:
        self._batches.append(_packed(pa.concat_tables(_tables(self._verdicts))))
        self._verdicts = []
        if len(self._batches) == 1:
            self._restore()

    def _restore(self) -> None:
        self._earliest_end = _unpacked(self._batches[0])["end"][0].as_py() if self._batches else 0


def _packed(table: pa.Table) -> Packed:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, SCHEMA, options=options) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8).copy()  # without the room that the sink had


def _unpacked(packed: Packed) -> pa.Table:
    table = pa.ipc.open_stream(pa.py_buffer(packed), memory_pool=_POOL).read_all()
    table.validate(full=True)
    return table


def _tables(verdicts: list[Verdicts]) -> list[pa.Table]:
    return [_table(list(alike)) for _, alike in groupby(verdicts, attrgetter("columns"))]


def _table(parts: list[Verdicts]) -> pa.Table:
    """The rows of verdicts on the same columns."""
    arrays = attrgetter("starts", "ends", "rows", "states", "strengths", "effects")
    *bounds, states, strengths, effects = map(np.concatenate, zip(*map(arrays, parts), strict=True))
    count = len(states)
    rebuilding = pa.array([part.rebuilding[:MOST_COLUMNS] for part in parts], pa.list_(pa.string()))
    columns = [
        *map(pa.array, bounds),
        _STATES.take(states),
        pa.array(np.zeros(count, np.int64)),
        *[pa.nulls(count, pa.float64())] * 3,
        _signals(parts[0].columns, strengths, effects),
        rebuilding.take(np.arange(len(parts)).repeat(list(map(len, parts)))),
    ]
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def _signals(columns: tuple[str, ...], strengths: Floats, effects: Floats) -> pa.ListArray:
    ranked = np.argsort(-strengths, kind="stable")[:, :MOST_COLUMNS]
    cells = ranked + np.arange(len(ranked))[:, None] * len(columns)
    is_tested = strengths.take(cells) >= 0
    cells = cells[is_tested]
    sizes = effects.reshape(-1, effects.shape[-1]).take(cells, axis=0)
    figures = np.array([strengths.take(cells), *sizes.T], np.float32)
    fields = [pa.array(columns, pa.string()).take(ranked[is_tested])]
    fields += [pa.array(figure, from_pandas=True) for figure in figures]
    offsets = offsets_of(is_tested.sum(axis=1)).astype(np.int32)
    return pa.ListArray.from_arrays(
        offsets, pa.StructArray.from_arrays(fields, fields=list(_SIGNAL))
    )
