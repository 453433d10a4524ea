"""The watch over served events, whose labels come whenever they come."""

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import column_or_nulls
from eddyline.base.errors import log
from eddyline.base.options import Watching
from eddyline.drift.calendar import Calendar
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.performance.confirmation import Confirmation
from eddyline.drift.profiles.series import Profiles
from eddyline.loop.events import NEVER
from eddyline.loop.window_log import WindowLog
from eddyline.loop.windows import Windows
from eddyline.models.learner import Learner, Scores
from eddyline.models.metrics import expected_log_loss
from eddyline.models.pipeline import Pipeline
from eddyline.service.journal import Journal, Turn
from eddyline.service.scorecard import KEPT_WINDOWS, Scorecard


class Watcher:
    windows: Windows
    watch: DriftMonitor
    history: WindowLog
    confirmation: Confirmation
    scorecard: Scorecard
    #: A frozen copy of the model gives the watched scores, so that learning doesn't read as drift.
    snapshot: Learner
    #: How many events have been watched.
    rows: int

    def __init__(
        self,
        pipeline: Pipeline,
        watching: Watching,
        sample: pa.Table,
        times: Integers,
        reference: Profiles | None,
    ) -> None:
        encoder = pipeline.encoder
        assert pipeline.target is not None
        calendar = Calendar.settle(
            times, watching, timed=bool(encoder.time), timezone=encoder.timezone
        )
        roles = {field.name: field.role for field in encoder.used()}
        # The first events may lack a column, and the watch must still know of it.
        sample = pa.table({name: column_or_nulls(sample, name) for name in roles})
        self.watch = DriftMonitor(
            roles,
            calendar,
            watching,
            sample,
            times=times,
            columns=encoder.columns,
            reserved=encoder.reserved,
            seed=encoder.seed,
            reference=reference,
        )
        self.watch.classes = (
            pipeline.learner.classes.names() if pipeline.learner.task == "classify" else []
        )
        self.confirmation = Confirmation(self.watch, watching, pipeline.target.column)
        self.windows, self.history, self.scorecard = Windows(calendar), WindowLog(), Scorecard()
        self.snapshot, self.rows = pipeline.learner.copy(), 0
        log.info(f"Watching {calendar.describe()}.")

    def take(
        self,
        pipeline: Pipeline,
        table: pa.Table,
        times: Integers,
        served: Scores,
        journal: Journal,
        learned: Turn,
    ) -> None:
        """Watch the next events. Labels have been learned up to the turn `learned`."""
        observed = self.watch.prepare(table)
        watched = self.snapshot.scores(pipeline.rows(table).without_dates())
        for window, start, stop, closes, stray in self.windows.cut(times):
            if stop > start and not stray:
                self.watch.update(observed, start, stop, watched[start:stop])
                if served.shape[1] > 1:
                    self.history.add_expected(expected_log_loss(served[start:stop]))
            if closes:
                self.history.close(self.watch.close(window))
                end = self.rows + stop
                known = journal.losses(self.scorecard.closed, end, learned)
                self.scorecard.close(window, end, known)
                self.judge(journal, learned, 0)
        self.history.pack()
        self.history.forget(self.watch.calendar.bounds(window - KEPT_WINDOWS)[1])
        self.rows += len(table)

    def judge(self, journal: Journal, learned: Turn, expired: int) -> None:
        """Let the windows whose labels are in confirm or clear the incidents."""
        outcomes = self.confirmation.outcomes
        for window, start, stop in self.scorecard.ripe(expired):
            for losses in journal.losses(start, stop, learned):
                outcomes.add(losses[:, 0], losses[:, 1], np.zeros(len(losses), np.int64))
            outcomes.close(window)
        if self.windows.open is not None:
            now = self.watch.calendar.bounds(self.windows.open)[0]
            self.confirmation.judge(self.watch, now, NEVER)
