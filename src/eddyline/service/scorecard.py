"""The served scores' losses in each window, which come in long after the window has closed."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.drift.calendar import MOST_WINDOWS

#: A window needn't wait for its last labels once it has this share, and a later one has closed.
MOST_LABELS = 0.9
#: How many windows the report shows. Labels are awaited for only the latest `MOST_WINDOWS`.
KEPT_WINDOWS = 10_000


class Scorecard:
    #: `[window, 3]`: its index, and the numbers of its first event and the next's.
    _windows: Integers
    #: `[window, 3]`: its labelled events, and the sums of the model's and the base rate's losses.
    _sums: Floats
    #: How many of the windows have been judged.
    _judged: int

    def __init__(self) -> None:
        self._windows, self._sums, self._judged = np.empty((0, 3), np.int64), np.empty((0, 3)), 0

    @property
    def closed(self) -> int:
        """How many events lie in windows that have closed."""
        return int(self._windows[-1, 2]) if len(self._windows) else 0

    @property
    def judged(self) -> int:
        """How many events lie in windows that have been judged."""
        waiting = self._windows[self._judged :]
        return int(waiting[0, 1]) if len(waiting) else self.closed

    def close(self, window: int, stop: int, losses: Iterable[Floats]) -> None:
        """A window has ended before event `stop`. `losses` are those known so far."""
        sums = sum((np.append(len(part), part.sum(axis=0)) for part in losses), np.zeros(3))
        dropped = min(max(len(self._windows) + 1 - KEPT_WINDOWS, 0), self._judged)
        self._windows = np.vstack([self._windows[dropped:], [window, self.closed, stop]])
        self._sums, self._judged = np.vstack([self._sums[dropped:], sums]), self._judged - dropped

    def add(self, numbers: Integers, model: Floats, baseline: Floats) -> None:
        """Labels have come for these events. Those of the open window count when it closes."""
        if len(self._windows):
            kept = (numbers >= self._windows[0, 1]) & (numbers < self.closed)
            places = np.searchsorted(self._windows[:, 2], numbers[kept], "right")
            sums = np.column_stack([np.ones(len(numbers)), model, baseline])
            np.add.at(self._sums, places, sums[kept])

    def ripe(self, expired: int) -> Iterator[tuple[int, int, int]]:
        """The index and the events of each window that can now be judged, in order.

        Its events have all waited their time, or it or a later window has most of its labels.
        """
        waiting, labelled = self._windows[self._judged :], self._sums[self._judged :, 0]
        events = waiting[:, 2] - waiting[:, 1]
        share = np.where(np.arange(len(waiting)) < len(waiting) - 1, MOST_LABELS, 1)
        ready = (waiting[:, 2] <= expired) | ((labelled >= share * events) & (events > 0))
        count = max(np.flatnonzero(ready).max(initial=-1) + 1, len(waiting) - MOST_WINDOWS)
        for window, first, stop in waiting[:count].tolist():
            self._judged += 1
            yield window, first, stop

    def filled_in(self, history: pa.Table) -> pa.Table:
        """A table of the latest windows, with what labels have since shown of them."""
        rows = min(len(history), len(self._sums))
        history, sums = history.slice(len(history) - rows), self._sums[len(self._sums) - rows :]
        means = sums[:, 1:] / np.maximum(sums[:, :1], 1)
        columns = {
            "labelled": pa.array(sums[:, 0].astype(np.int64)),
            "loss": pa.array(means[:, 0], mask=sums[:, 0] == 0),
            "baseline_loss": pa.array(means[:, 1], mask=sums[:, 0] == 0),
        }
        names = history.schema.names
        return pa.table([columns.get(name, history[name]) for name in names], history.schema)
