"""A row for each window: what the watch made of it."""

from collections.abc import Iterable
from itertools import groupby, takewhile
from operator import attrgetter

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.drift.incidents.records import Verdict
from eddyline.drift.profiles.items import offsets_of
from eddyline.drift.verdicts import STATES, Verdicts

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
#: Tables of fewer windows than this are joined, when there are more than so many.
_SMALL = 1024
_MOST_SMALL = 64


class WindowLog:
    _batches: list[pa.Table]

    def __init__(self) -> None:
        self._batches = []

    def add(self, verdicts: Iterable[Verdicts]) -> None:
        batches = self._batches
        batches += [_table(list(alike)) for _, alike in groupby(verdicts, attrgetter("columns"))]
        small = len(list(takewhile(lambda table: len(table) < _SMALL, reversed(batches))))
        if small > _MOST_SMALL:
            batches[-small:] = [pa.concat_tables(batches[-small:]).combine_chunks()]

    def close(self, verdict: Verdict) -> None:
        self.add([Verdicts.of(verdict)])

    def table(self) -> pa.Table:
        return pa.concat_tables([SCHEMA.empty_table(), *self._batches]).combine_chunks()

    def followed_by(self, unclosed: Verdict) -> pa.Table:
        """The table, with a last row for the window that is still open."""
        last = _table([Verdicts.of(unclosed)])
        return pa.concat_tables([*self._batches, last]).combine_chunks()

    def forget(self, until: int) -> None:
        """Drop the windows that had ended by then."""
        if self._batches and self._batches[0]["end"][0].as_py() <= until:
            table = self.table()
            kept = np.flatnonzero(table["end"].to_numpy() > until)
            self._batches = [table.take(kept)] if len(kept) else []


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
