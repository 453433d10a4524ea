"""A row for each window: what the watch made of it."""

from collections.abc import Iterable
from itertools import takewhile

import numpy as np
import pyarrow as pa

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
        batches += map(_table, verdicts)
        small = len(list(takewhile(lambda table: len(table) < _SMALL, reversed(batches))))
        if small > _MOST_SMALL:
            batches[-small:] = [pa.concat_tables(batches[-small:]).combine_chunks()]

    def close(self, verdict: Verdict) -> None:
        self.add([Verdicts.of(verdict)])

    def pack(self) -> None:
        pass

    def table(self) -> pa.Table:
        return pa.concat_tables([SCHEMA.empty_table(), *self._batches]).combine_chunks()

    def followed_by(self, unclosed: Verdict) -> pa.Table:
        """The table, with a last row for the window that is still open."""
        last = _table(Verdicts.of(unclosed))
        return pa.concat_tables([*self._batches, last]).combine_chunks()

    def forget(self, until: int) -> None:
        """Drop the windows that had ended by then."""
        if self._batches and self._batches[0]["end"][0].as_py() <= until:
            table = self.table()
            kept = np.flatnonzero(table["end"].to_numpy() > until)
            self._batches = [table.take(kept)] if len(kept) else []


def _table(verdicts: Verdicts) -> pa.Table:
    count = len(verdicts)
    ranked = np.argsort(-verdicts.strengths, kind="stable")[:, :MOST_COLUMNS]
    cells = ranked + np.arange(count)[:, None] * len(verdicts.columns)
    is_tested = verdicts.strengths.take(cells) >= 0
    cells = cells[is_tested]
    effects = verdicts.effects.reshape(-1, verdicts.effects.shape[-1]).take(cells, axis=0)
    figures = np.array([verdicts.strengths.take(cells), *effects.T], np.float32)
    fields = [pa.array(verdicts.columns, pa.string()).take(ranked[is_tested])]
    fields += [pa.array(figure, from_pandas=True) for figure in figures]
    signals = pa.StructArray.from_arrays(fields, fields=list(_SIGNAL))
    rebuilding = pa.array([verdicts.rebuilding[:MOST_COLUMNS]], pa.list_(pa.string()))
    zeros = np.zeros(count, np.int64)
    columns = [
        *map(pa.array, (verdicts.starts, verdicts.ends, verdicts.rows)),
        _STATES.take(verdicts.states),
        pa.array(zeros),
        *[pa.nulls(count, pa.float64())] * 3,
        pa.ListArray.from_arrays(offsets_of(is_tested.sum(axis=1)).astype(np.int32), signals),
        rebuilding.take(zeros),
    ]
    return pa.Table.from_arrays(columns, schema=SCHEMA)
