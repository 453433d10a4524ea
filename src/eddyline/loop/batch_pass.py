"""One batch's way through the loop, a window at a time."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.loop.events import UNWATCHED, Events, Moment, widened
from eddyline.models.learner import Scores
from eddyline.models.model import Model
from eddyline.models.versions import Outlook

if TYPE_CHECKING:
    from eddyline.loop.loop import Loop

#: Running ahead costs a copy of the model: as much as a few steps, and one for each so many bytes.
_FEWEST_STEPS_SAVED = 3
_BYTES_PER_STEP = 1 << 20


class Predicted(NamedTuple):
    events: Events
    scores: Scores
    #: The version of the model that predicted each row.
    versions: Integers


class BatchPass:
    """Predicts a window's rows, books the labels that fall due, and then closes the window."""

    def __init__(self, loop: "Loop", events: Events) -> None:
        self.loop = loop
        self.trainer = loop.trainer
        claimed = loop.clock.event_times(events.table, events.numbers[0])
        self.cuts = loop.windows.cut(loop.windows.place(events.times, claimed))
        scores = widened(events.scores, loop.model.learner.outputs)
        self.events = events._replace(windows=self.cuts.placement.windows, scores=scores)
        self.predicted = Predicted(events, scores.copy(), np.ones(events.size, np.int64))
        #: How many rows have been predicted, and the last window that was closed.
        self.done = 0
        self.closed: int | None = None
        #: Whether the watch has the rest of the batch, with the scores that it is to watch.
        self.is_shown = False

    def run(self, folder: Path) -> Predicted:
        loop = self.loop
        if loop.performance.model.has_scores or loop.performance.model.has_labels:
            self._follow(folder)
        elif len(self.cuts.windows):  # only the inputs are watched, so no window needs a stop
            loop.performance.close(int(self.cuts.windows[-1]))
        self._show()
        loop.history.add(loop.watch.conclude())
        return self.predicted

    @property
    def _next_row(self) -> int:
        """The stream's number for the next row to be predicted."""
        return int(self.events.numbers[0]) + self.done

    @cached_property
    def _outlook(self) -> Outlook:
        loop = self.loop
        calendar = loop.watch.calendar
        if not (loop.retraining and loop.retraining.policy == "online"):  # daily versions will end
            return Outlook(calendar.window, calendar.timed)
        return Outlook(calendar.window, calendar.timed, self.events.times, loop.versions.file_days)

    def _follow(self, folder: Path) -> None:
        loop = self.loop
        events = self.events
        cuts = self.cuts
        self.trainer.begin(events, folder, events.after(-1))
        ends = loop.watch.calendar.starts(cuts.windows + 1).tolist()
        for window, stop, end in zip(cuts.windows.tolist(), cuts.stops.tolist(), ends, strict=True):
            until = min((end, -1), events.moment(stop)) if stop < events.size else (end, -1)
            self._predict(window, stop, until)
            self._close(window, end)
        assert cuts.open is not None
        if self.done < events.size:
            self._predict(cuts.open, events.size, events.after(-1))
        loop.windows.open = cuts.open
        self._show()
        self.trainer.end()

    def _predict(self, window: int, stop: int, until: Moment) -> None:
        """Predict a window's rows, up to `stop`, and learn the labels that are due `until` then."""
        loop = self.loop
        loop.windows.open = window
        if loop.retraining and not loop.snapshot and window >= loop.watch.reference_start:
            loop.retraining.end_burn_in(self.trainer, self._next_row)
            self._take_snapshot()
        if stop > self.done and self.trainer.can_run_ahead:
            self._run_ahead(window)
        self.predicted.versions[self.done : stop] = loop.versions.current
        for stage in self.trainer.advance(stop - self.done, until):
            rows = slice(self.done, self.done + len(stage.scores))
            self.predicted.scores[rows] = stage.scores
            is_watched = self.events.windows[rows] != UNWATCHED
            if is_watched.any():
                loop.performance.predicted(window, stage.scores.compress(is_watched, axis=0))
            loop.book(stage)
            self.done = rows.stop

    def _run_ahead(self, window: int) -> None:
        """Go on as far as no window's close is expected to need the champion, if that is far."""
        loop = self.loop
        times = self.events.times
        until = int(times[-1]) + 1
        if loop.snapshot is None:
            until = min(until, loop.watch.calendar.bounds(loop.watch.reference_start)[0])
        if loop.retraining and loop.retraining.contest:
            until = min(until, loop.retraining.expiry(loop.clock.wait))
        if self.trainer.learning:
            until = loop.versions.next_copy(int(times[self.done]), self._outlook, until)
        stop = max(int(times.searchsorted(until)), self.done + 1)
        steps = self.cuts.placement.open[stop - 1] - window - _FEWEST_STEPS_SAVED
        if steps >= 0 and steps >= loop.model.learner.nbytes // _BYTES_PER_STEP:
            self.trainer.run_ahead(stop - self.done)

    def _close(self, window: int, now: int) -> None:
        loop = self.loop
        self._show()
        self.closed = loop.watch.advance(window)
        if retraining := loop.retraining:
            wobble = loop.performance.wobble
            if won := retraining.close(self.trainer, now, self._next_row, loop.clock.wait, wobble):
                loop.performance.retrained(loop.watch.incidents[won.incident - 1], now)
                self._take_snapshot()
                loop.watch.restart_scores()
                loop.versions.add(self._champion, now, "promoted")
        confirmed = loop.performance.close(window)
        if retraining:
            unmended = loop.performance.harmful if retraining.is_free(now) else None
            if incident := confirmed or unmended:
                retraining.challenge(self.trainer, incident, now, self._next_row)
            if self.trainer.learning or not loop.versions.kept:
                loop.versions.tick(self._champion, now, self._next_row, self._outlook)

    def _show(self) -> None:
        if not self.is_shown:
            self.cuts.show(self.loop.watch, self.events.view, self._watched_scores(), self.closed)
            self.is_shown = True

    def _watched_scores(self) -> Scores | None:
        """The snapshot's, or another model's as they were given."""
        loop = self.loop
        if loop.retraining is None:
            given = loop.performance.model.given
            return given.read(self.events.table) if given and given.columns else None
        if loop.snapshot is None:
            return None
        loop.snapshot.classes = loop.model.learner.classes
        return loop.snapshot.scores(*self.trainer.undated_rows(self.events, loop.snapshot_row))

    def _take_snapshot(self) -> None:
        self.loop.snapshot = self.trainer.pause().snapshot()
        self.loop.snapshot_row = self.trainer.reads_as_of(self._next_row)
        self.is_shown = False

    def _champion(self) -> Model:
        return self.loop.validator.champion(self._next_row)
