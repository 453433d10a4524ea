"""Keeping a loop going in its folder: checkpoints, predictions, alerts and results."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from time import monotonic
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.allocator import give_back_freed_memory
from eddyline.base.arrays import Integers
from eddyline.base.columns import column_or_nulls
from eddyline.base.errors import InputError, log, quietly
from eddyline.base.units import MINUTE, SECOND
from eddyline.features.view import ColumnView, Question
from eddyline.loop.batch_pass import Predicted
from eddyline.loop.labels.matching import ID, keys_of
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record
from eddyline.runtime.blueprint import Blueprint
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.config import RunConfig
from eddyline.runtime.ownership import PREDICTIONS, VERSIONS, WAITING
from eddyline.runtime.results import full_record, tell, write_results
from eddyline.runtime.run_folder import RunFolder, occupying
from eddyline.runtime.sinks.prediction_files import PredictionFiles, prediction_table
from eddyline.runtime.sinks.sinks import Sinks
from eddyline.runtime.throttle import Throttle
from eddyline.runtime.warm_up import Silence

NO_EVENTS = pa.table({})
#: How many windows of a live stream's history are kept, unless `--retention` says otherwise.
LIVE_WINDOWS = 10_000
#: A live stream that hasn't brought the rows to settle on in this long gets a draft of the loop.
_DRAFT_SECONDS = 1.0
#: The least seconds between checkpoints, and between a live stream's predictions and results.
_CHECKPOINT_SECONDS = 2.0
_PREDICTION_SECONDS = 0.25
_RESULT_SECONDS = 10.0
#: The most of the time that checkpoints take. A file's rows can be read again, so it needs fewer.
_LIVE_CHECKPOINT_SHARE = 0.05
_FILE_CHECKPOINT_SHARE = 0.02
#: The default silence is a window within these bounds, or so many usual gaps if that is longer.
_SHORTEST_SILENCE = 5 * SECOND
_LONGEST_SILENCE = 5 * MINUTE
_SILENT_GAPS = 100


class Runner:
    """One command's part in a run or a service, between its feeds and its folder.

    Give it each batch with `take`, and call `attend` between batches and while there are none.

    Parameters
    ----------
    config
        The command.
    folder
        Its folder, which has been begun.
    state
        The checkpoint to go on from.
    blueprint
        What to make the loop from, if the checkpoint has none yet.
    sinks
        Where incidents and predictions go besides.
    live
        Whether events come in their own time, so that results can't wait for the end.
    """

    def __init__(
        self,
        config: RunConfig,
        folder: RunFolder,
        state: Checkpoint,
        blueprint: Blueprint,
        sinks: Sinks,
        *,
        live: bool,
    ) -> None:
        self.config = config
        self.folder = folder
        self.state = state
        self.blueprint = blueprint
        self.sinks = sinks
        self.live = live
        #: Each is called after a checkpoint, to let a source know what is safely taken.
        self.commits: list[Callable[[], None]] = []
        #: The settled loop, or the latest draft if there is one.
        self.loop: Loop | None = None
        #: The days that have rows in the source, if those are known.
        self.file_days: Integers | None = None
        #: What the loop asked of the last batch's columns.
        self.readings: list[Question] = []
        self._retention = config.stream_span("retention", timed=bool(blueprint.model.reading.time))
        self._silence = config.wall_span("silence")
        self._waiting = folder.path / WAITING
        self._predictions = None
        if config.command == "run" and folder.lasting:
            self._predictions = PredictionFiles(folder.path / PREDICTIONS, state.next_row)
        self._chores = self._plan_chores() if folder.lasting else []
        self._drafted_on = 0
        self._draft_at = float("inf")
        self._told: list[Any] | None = None
        #: The files of pending rows that the first checkpoint needs, and that the last one does.
        self._undo_files = self._saved_files = state.waiting_files
        if state.loop:
            self._adopt(state.loop)
            state.loop.configure(blueprint.watching, blueprint.policy)
            if state.loop.matcher and blueprint.matcher:
                state.loop.matcher.patience = blueprint.matcher.patience

    def take(self, events: pa.Table | ColumnView, labels: pa.Table | None = None) -> None:
        """The next events, and any labels that have come apart from theirs."""
        if not len(events) and (labels is None or not len(labels)):
            return
        events = ColumnView.of(events)
        state = self.state
        state.rows += len(events)
        self._expect_chores()
        if (warm_up := state.warm_up) is not None:
            warm_up.add(self.blueprint.in_use(events).table, labels)
            if self.blueprint.can_settle(warm_up):
                state.loop = self.draft()
                state.warm_up = None
                return
            if self.loop and state.rows >= 2 * self._drafted_on:
                with quietly():
                    self.draft()
                return
        if self.loop:
            self._advance(self.loop, events, labels)

    def claim(self, labels: pa.Table) -> pa.Table:
        """Take the labels that earlier events wait for, and return the rest."""
        if self.state.loop:
            return self.state.loop.claim(labels, self._waiting)
        warm_up = self.state.warm_up
        matcher = self.blueprint.matcher
        if not warm_up or not matcher or not matcher.id:
            return labels
        earlier = keys_of(column_or_nulls(warm_up.events, matcher.id))
        awaited = np.isin(keys_of(labels[ID]), earlier)
        self.take(NO_EVENTS, labels.filter(awaited))
        return labels.filter(~awaited)

    def draft(self) -> Loop:
        """Make the loop anew from the stream's start, and take all of that through it."""
        warm_up = self.state.warm_up
        assert warm_up is not None
        loop = self.blueprint.build(warm_up)
        self._adopt(loop)
        self.state.decisions.prepare(self.folder, loop)
        self._drafted_on = len(warm_up)
        for events, labels, silence, model in warm_up.replay():
            self._advance(loop, ColumnView(events), labels)
            if silence:
                loop.fall_silent(silence.waited, silence.limit)
            if model:
                loop.replace_model(model, "replaced")
        return loop

    def attend(self, quiet: int = 0, trouble: str | None = None) -> None:
        """Do what is due. The source has been `quiet` for so long, perhaps for some `trouble`."""
        state = self.state
        if self.live and self.loop is None and state.rows:
            self._draft_at = min(self._draft_at, monotonic() + _DRAFT_SECONDS)
            if monotonic() > self._draft_at:
                log.info("Until 4,096 rows have come, columns and windows are provisional.")
                self.draft()
        if self.loop and self.folder.lasting:
            self._heed_decisions(self.loop)
        if self.loop and self.live:
            self._heed_silence(self.loop, quiet, trouble)
            if not self._is_misled():
                self._tell_changes(self.loop)
        for chore in self._chores:
            chore.attend()

    def checkpoint(self) -> None:
        """What the checkpoint counts as out goes out before it, and sources are told after it."""
        self._forget()
        self._write_predictions()
        self.sinks.flush()
        if self.loop:
            self.loop.versions.write()
        self.folder.save(self.state)
        self._saved_files = self.state.waiting_files
        if self.live:  # these rows won't come again, so no later fault may undo them
            self.folder.keep()
            self._undo_files = set()
        for commit in self.commits:
            commit()

    def record(self) -> Record | None:
        """All that has been found so far, once there is a loop."""
        return full_record(self.state, self.loop, self.config.top) if self.loop else None

    def write_results(self) -> None:
        if self.loop and (record := self.record()):
            write_results(self.folder, self.sinks, record, self.loop, aloud=self.live)

    def conclude(self, *, ended: bool) -> Record:
        """Save the checkpoint, and only then give the loop the labels that aren't due.

        Unless the input has `ended`, it is no fault that nothing could be learned from it.
        """
        give_back_freed_memory()
        if self.folder.lasting:
            self.checkpoint()
        loop = self.state.loop or self.draft()
        self._write_predictions()
        self._forget()
        loop.finish(self._waiting)
        awaits_labels = loop.matcher and len(loop.trainer.waiting)
        if ended and not loop.trained and not awaits_labels:
            try:
                loop.validator.require_something_learned()
            except InputError:
                self.folder.abandon()
                raise
        self.folder.keep()
        loop.trainer.waiting.sweep(self._waiting, self._saved_files)
        self.state.decisions.preview(self.folder, loop)
        record = self.record()
        assert record is not None
        write_results(self.folder, self.sinks, record, loop, aloud=self.live)
        self.sinks.flush()
        return record

    def close(self) -> None:
        """Let no write outlast the command, however it ends."""
        if self._predictions:
            self._predictions.close()

    def _plan_chores(self) -> list[Throttle]:
        every = self.config.wall_span("checkpoint_every")
        if every is None:
            share = _LIVE_CHECKPOINT_SHARE if self.live else _FILE_CHECKPOINT_SHARE
            chores = [Throttle(self.checkpoint, _CHECKPOINT_SECONDS, share)]
        else:
            chores = [Throttle(self.checkpoint, every / SECOND, share=1.0)]
        if self.live:
            chores.append(Throttle(self._write_predictions, _PREDICTION_SECONDS, share=0.1))
            # A service's requests wait while it writes, and its readers have the routes.
            seconds = every / SECOND if every and self.state.served else _RESULT_SECONDS
            chores.append(Throttle(self._show, seconds))
        return chores

    def _show(self) -> None:
        if not self._is_misled():
            self.write_results()

    def _is_misled(self) -> bool:
        """Whether the latest findings may rest on a wrong clock, and should alert nobody yet."""
        return bool(self.loop and self.loop.unlikely_leap and not self.loop.silence)

    def _expect_chores(self) -> None:
        for chore in self._chores:
            chore.needed = True

    def _adopt(self, loop: Loop) -> None:
        self.loop = loop
        loop.versions.folder = self.folder.path / VERSIONS if self.folder.lasting else None

    def _advance(self, loop: Loop, events: ColumnView, labels: pa.Table | None) -> None:
        events = self.blueprint.in_use(events, loop.model)
        loop.versions.file_days = self.file_days
        predicted = loop.take(events, self._waiting, labels)
        self.readings = events.readings()
        loop.trainer.waiting.sweep(self._waiting, self._undo_files | self._saved_files)
        if loop.retraining and (self._predictions or self.sinks.takes_predictions):
            for part in predicted:
                self._emit(loop, part)

    def _emit(self, loop: Loop, predicted: Predicted) -> None:
        """Send on the predictions that aren't out yet. A replay makes some a second time."""
        events, scores, versions = predicted
        state = self.state
        keep = list(self.blueprint.keep)
        table = prediction_table(loop.model.pipeline, events, scores, keep, versions)
        table = table[max(state.next_row - int(events.numbers[0]), 0) :]
        self.sinks.send_predictions(table)
        if self._predictions:
            self._predictions.add(table)
        state.next_row = max(state.next_row, int(events.numbers[-1]) + 1)
        self._expect_chores()

    def _write_predictions(self) -> None:
        if self._predictions:
            self._predictions.write()

    def _heed_decisions(self, loop: Loop) -> None:
        decisions = self.state.decisions
        heed = decisions.apply if loop is self.state.loop else decisions.preview
        if heed(self.folder, loop):
            self.checkpoint()
            self.write_results()

    def _heed_silence(self, loop: Loop, quiet: int, trouble: str | None) -> None:
        if not loop.silence and quiet > (limit := self._silence or _usual_silence(loop)):
            loop.fall_silent(quiet, limit, trouble)
            if self.state.warm_up is not None:
                self.state.warm_up.interrupt(silence=Silence(quiet, limit))

    def _tell_changes(self, loop: Loop) -> None:
        stages = [(i.status, i.end, i.retrained_at, i.severity) for i in loop.watch.incidents]
        if (told := [loop.versions.current, *stages]) != self._told and (record := self.record()):
            self._told = told
            tell(self.folder, self.sinks, record, loop, aloud=True)
            self._expect_chores()

    def _forget(self) -> None:
        if self.loop and (until := self._kept_from(self.loop)) is not None:
            self.state.kept_from = until
            self.loop.forget(until)
            if self._predictions:
                self._predictions.forget(until, self.loop.clock.time)

    def _kept_from(self, loop: Loop) -> int | None:
        calendar = loop.watch.calendar
        retention = self._retention or self.live * LIVE_WINDOWS * calendar.window
        if not retention or loop.windows.open is None:
            return None
        leap = loop.clock.stream_time.leap  # which must cost no history while it is in doubt
        now = np.array([leap.before if leap else loop.clock.now])
        until = calendar.bounds(int(calendar.window_of(now)[0]))[0] - retention
        return until if until > calendar.origin else None


@contextmanager
def entered(config: RunConfig) -> Iterator[tuple[RunFolder, Checkpoint | None, Sinks]]:
    """The command's folder, the checkpoint in it that the command goes on from, and its sinks."""
    with occupying(config.out) as folder:
        resumed = None if config.running.restart else folder.checkpoint()
        if resumed:
            require_same_settings(config, resumed)
        with closing(Sinks(config.running, folder)) as sinks:
            yield folder, resumed, sinks


def require_same_settings(config: RunConfig, resumed: Checkpoint) -> None:
    for then, now in config.differences(resumed.settings):
        raise InputError(
            f"{config.out} holds a run with different settings: it has {then}, and this has {now}. "
            "Give the same ones to go on with it, add --restart to start the folder afresh, or "
            "choose another --out."
        )


def _usual_silence(loop: Loop) -> int:
    calendar = loop.watch.calendar
    if not calendar.timed:
        return _LONGEST_SILENCE
    gaps = round(_SILENT_GAPS * calendar.window / calendar.rows_per_window / SECOND) * SECOND
    return max(min(calendar.window, _LONGEST_SILENCE), _SHORTEST_SILENCE, gaps)
