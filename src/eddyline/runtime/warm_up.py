"""The start of a stream, while there are too few rows to settle on.

Roles, scales and windows settle on the first 4,096 rows, which a slow stream takes long to bring
and a short file never does. Until then a draft of the loop stands in. The rows are kept, and go
through each new draft and at last through the settled loop, which so owes nothing to the drafts.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import log
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.events import Events
from eddyline.loop.loop import Loop
from eddyline.models.learner import Scores
from eddyline.runtime.checkpoint import Checkpoint

Taken = list[tuple[Events, Scores]]


class WarmUp:
    """Takes rows into a checkpoint's loop or, until it has one, into a draft."""

    def __init__(self, state: Checkpoint, start: Callable[[pa.Table], Loop], folder: Path) -> None:
        self._state, self._start, self._folder = state, start, folder
        #: The settled loop, or the latest draft if there is one.
        self.loop = state.loop
        self._drafted_on = 0

    def take(self, table: pa.Table) -> Taken:
        state = self._state
        state.rows += len(table)
        if state.loop is None:
            kept = [] if state.opening is None else [state.opening]
            state.opening = concat([*kept, table]).combine_chunks()
            if state.rows >= SETTLE_ROWS:
                taken = self.draft()
                state.loop, state.opening, state.silence.early = self.loop, None, []
                return taken
            if self.loop and state.rows >= 2 * self._drafted_on:
                with _unheard():
                    return self.draft()
        if self.loop is None:
            return []
        return self._advance(self.loop, table)

    def draft(self) -> Taken:
        """Make the loop anew from the rows so far, and take them through it."""
        rows, silence = self._state.opening, self._state.silence
        assert rows is not None
        self.loop, self._drafted_on = (loop := self._start(rows[:SETTLE_ROWS])), len(rows)
        taken, done, silence.incident = [], 0, None
        for before, waited, limit in silence.early:
            taken += self._advance(loop, rows[done:before])
            silence.begin(loop, waited, limit)
            done = before
        return taken + self._advance(loop, rows[done:])

    def fall_silent(self, waited: int, limit: int) -> None:
        state = self._state
        if self.loop and not state.silence.incident:
            state.silence.begin(self.loop, waited, limit)
            if state.loop is None:
                state.silence.early.append((state.rows, waited, limit))

    def _advance(self, loop: Loop, table: pa.Table) -> Taken:
        taken = loop.take(table, self._folder)
        if taken:
            self._state.silence.end(loop, int(taken[0][0].times[0]))
        return taken


@contextmanager
def _unheard() -> Iterator[None]:
    """Each draft would repeat the notes on columns and windows."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
