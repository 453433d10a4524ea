"""A row for each window: what the watch made of it."""

from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.drift.incidents.records import Verdict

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
_NO_LABELS = (0, None, None, None)
_NO_EFFECT = (None, None, None)
#: Small tables are joined when there are more than this.
_MOST_BATCHES = 64


class WindowLog:
    _batches: list[pa.Table]

    def __init__(self) -> None:
        self._batches = []
        self._restore()

    def close(self, verdict: Verdict) -> None:
        strengths = verdict.strengths
        effects = verdict.effects
        columns = sorted(strengths, key=strengths.__getitem__, reverse=True)[:MOST_COLUMNS]
        signals = [(name, strengths[name], *effects.get(name, _NO_EFFECT)) for name in columns]
        window = (verdict.start, verdict.end, verdict.rows, verdict.state)
        self._closed.append((*window, *_NO_LABELS, signals, verdict.rebuilding[:MOST_COLUMNS]))

    def pack(self) -> None:
        """Put the windows closed since the last call where they are saved, and take little room."""
        if self._closed:
            columns = map(pa.array, zip(*self._closed, strict=True), SCHEMA.types)
            self._batches.append(pa.table(list(columns), SCHEMA))
            self._closed.clear()
        if len(self._batches) > _MOST_BATCHES:
            self._batches = [pa.concat_tables(self._batches).combine_chunks()]

    def table(self) -> pa.Table:
        self.pack()
        return pa.concat_tables([SCHEMA.empty_table(), *self._batches]).combine_chunks()

    def followed_by(self, unclosed: Verdict) -> pa.Table:
        """The table, with a last row for the window that is still open."""
        last = WindowLog()
        last.close(unclosed)
        return pa.concat_tables([self.table(), last.table()]).combine_chunks()

    def forget(self, until: int) -> None:
        """Drop the windows that had ended by then."""
        if self._batches and self._batches[0]["end"][0].as_py() <= until:
            table = self.table()
            kept = np.flatnonzero(table["end"].to_numpy() > until)
            self._batches = [table.take(kept)] if len(kept) else []

    def _restore(self) -> None:
        self._closed: list[tuple[Any, ...]] = []
