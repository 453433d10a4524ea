"""A row for each window: what the watch made of it, and how the model did on it."""

from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.jit import jit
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
        "labelled": pa.int64(),
        # Log loss or mean squared error; and the log loss that the scores expected of themselves.
        "loss": pa.float64(),
        "baseline_loss": pa.float64(),
        "expected_loss": pa.float64(),
        "signals": pa.list_(_SIGNAL),
        "rebuilding": pa.list_(pa.string()),
    }
)


class WindowLog:
    _batches: list[pa.Table]
    #: For the open window: labelled rows, their two losses, scored rows and their expected loss.
    _sums: Floats

    def __init__(self) -> None:
        self._batches, self._sums = [], np.zeros(5)
        self._restore()

    def add_losses(self, model: Floats, baseline: Floats) -> None:
        _add(self._sums[:3], (model, baseline))

    def add_expected(self, expected: Floats) -> None:
        _add(self._sums[3:], (expected,))

    def close(self, verdict: Verdict) -> None:
        labelled, loss, baseline, scored, expected = self._sums.tolist()
        self._sums[:] = 0
        strengths, effects = verdict.strengths, verdict.effects
        columns = sorted(strengths, key=strengths.__getitem__, reverse=True)[:MOST_COLUMNS]
        self._closed.append(
            (
                verdict.start,
                verdict.end,
                verdict.rows,
                verdict.state,
                int(labelled),
                loss / labelled if labelled else None,
                baseline / labelled if labelled else None,
                expected / scored if scored else None,
                [(name, strengths[name], *effects.get(name, (None,) * 3)) for name in columns],
                verdict.rebuilding[:MOST_COLUMNS],
            )
        )

    def pack(self) -> None:
        """Put the windows closed since the last call where they are saved, and take little room."""
        if self._closed:
            columns = map(pa.array, zip(*self._closed, strict=True), SCHEMA.types)
            self._batches.append(pa.table(list(columns), SCHEMA))
            self._closed.clear()
        if len(self._batches) > 64:
            self._batches = [pa.concat_tables(self._batches).combine_chunks()]

    def table(self) -> pa.Table:
        self.pack()
        return pa.concat_tables([SCHEMA.empty_table(), *self._batches]).combine_chunks()

    def followed_by(self, unclosed: Verdict) -> pa.Table:
        """The table, with a last row for the window that is still open."""
        last = WindowLog()
        last._sums = self._sums.copy()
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


@jit(_nrt=False)
def _add(sums: Floats, columns: tuple[Floats, ...]) -> None:
    """Count the rows where the first column has a value, and sum each column over them."""
    for row, first in enumerate(columns[0]):
        if not np.isnan(first):
            sums[0] += 1
            for index in range(len(columns)):
                sums[index + 1] += columns[index][row]
