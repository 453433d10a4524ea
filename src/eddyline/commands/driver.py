"""Driving a stream through the loop, with checkpoints, until it ends or is told to stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from time import monotonic
from typing import Any

import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.options import Running
from eddyline.base.units import SECOND, parse_span, parse_stream_span
from eddyline.commands.profiling_ahead import ProfileAhead
from eddyline.commands.results import as_json
from eddyline.commands.training_data import TrainingData
from eddyline.commands.watching import WatchResult, announce, record_of, warn_of_gaps, write_record
from eddyline.loop.labels.join import ARRIVAL
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record
from eddyline.loop.silence import usual_limit
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.feeds import Feed, TopicFeed
from eddyline.runtime.run_folder import PREDICTIONS, WAITING, RunFolder
from eddyline.runtime.sinks.prediction_files import PredictionFiles, prediction_table
from eddyline.runtime.sinks.sinks import Sinks
from eddyline.runtime.stopping import deferred_signals, obey
from eddyline.runtime.throttle import Throttle
from eddyline.runtime.warm_up import Taken, WarmUp
from eddyline.sources.kafka.source import KafkaSource

#: How many windows of a live stream's history are kept, unless `--retention` says otherwise.
LIVE_WINDOWS = 10_000
#: A live stream that hasn't brought the rows to settle on in this long gets a draft of the loop.
_DRAFT_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    """What a command asks of the driver."""

    data: TrainingData
    batches: Iterator[pa.Table]
    #: Makes a new loop from the start of the stream. It may be called several times.
    start: Callable[[pa.Table], Loop]
    #: The columns to copy into the predictions.
    keep: list[str] = field(default_factory=list)
    top: int = 10
    changes: list[dict[str, Any]] = field(default_factory=list)
    profile_ahead: ProfileAhead | None = None


class Driver:
    """One command's part in a run. Without `out`, the folder is scratch and gets no results."""

    def __init__(
        self,
        job: Job,
        state: Checkpoint,
        folder: RunFolder,
        sinks: Sinks,
        running: Running,
        out: Path | None,
    ) -> None:
        self.job, self.state, self.folder, self.sinks, self.out = job, state, folder, sinks, out
        source = job.data.source
        self.live, timed = source.live, source.time is not None
        if running.lateness and not timed:
            raise InputError("--lateness needs --time, the column that dates the events.")
        lateness = parse_stream_span("--lateness", running.lateness or 0, timed=True)
        self.retention = parse_stream_span("--retention", running.retention or 0, timed=timed)
        self.silence = _wall_time("--silence", running.silence)
        every = _wall_time("--checkpoint-every", running.checkpoint_every)
        feed = TopicFeed if isinstance(source, KafkaSource) else Feed
        self.feed = feed(source, state, lateness)
        self.opening = WarmUp(state, self._start, folder.path / WAITING)
        self.predictions = PredictionFiles(folder.path / PREDICTIONS, state.next_row)
        pace = (2.0, 0.05) if every is None else (every / SECOND, 1.0)
        self._chores = [Throttle(self._checkpoint, *pace)] if out else []
        if self.live and out:
            self._chores += [
                Throttle(self.predictions.write, 0.25, 0.1),
                Throttle(self._refresh, 10),
            ]
        self._rows_before, self._draft_at = state.rows, float("inf")
        self._profile_ahead = job.profile_ahead
        self._stages: list[tuple[Any, ...]] = []
        #: The files of waiting rows that the first checkpoint needs, and that the last one does.
        self._undo_files = self._saved_files = state.waiting_files

    def run(self) -> WatchResult:
        with deferred_signals() as stop:
            try:
                for table in self._tables(stop):
                    self._take(table)
            finally:
                self._set_aside()
            if not self.state.rows:
                raise obey(stop[0])
            if stop and not self.live:
                if self.out:
                    self._checkpoint()
                    log.warning(f"Stopped at row {self.state.rows:,}. The same command goes on.")
                raise obey(stop[0])
            return self._conclude(ended=not stop)

    def _tables(self, stop: list[int]) -> Iterator[pa.Table]:
        join = self.job.data.join
        joined = [str(join.labels.label), ARRIVAL] if join else []
        self.state.joined_files = join.files if join else []
        try:
            if self.out or self.live:
                yield from self.feed.tables(self.job.batches, joined, stop)
            else:  # nothing was seen before, and nothing is kept
                yield from takewhile(lambda _: not stop, self.job.batches)
                self.state.skipped_rows = self.job.data.source.skipped_rows
        except InputError:
            if self.live and self.out and self.state.rows > self._rows_before:
                self._checkpoint()
            raise

    def _start(self, sample: pa.Table) -> Loop:
        loop = self.job.start(sample)
        announce(loop.watch)
        return loop

    def _take(self, table: pa.Table) -> None:
        if len(table):
            self._emit(self.opening.take(table))
            self._expect_chores()
        if self._profile_ahead and self.state.loop:
            self._profile_ahead(self.state.loop, self._rows_before > 0)
            self._profile_ahead = None
        if self.live:
            self._attend_live()
        for chore in self._chores:
            chore.attend()

    def _attend_live(self) -> None:
        opening, waited = self.opening, self.feed.quiet
        if self.state.rows:
            self._draft_at = min(self._draft_at, monotonic() + _DRAFT_SECONDS)
        if opening.loop is None and monotonic() > self._draft_at:
            log.info("Until 4,096 rows have come, columns and windows are provisional.")
            self._emit(opening.draft())
        self._set_aside()
        if opening.loop is None:
            return
        limit = self.silence or usual_limit(opening.loop)
        if waited > limit:
            opening.fall_silent(waited, limit)
        stages = [(i.status, i.end, i.retrained_at) for i in opening.loop.watch.incidents]
        if stages != self._stages:
            self._stages = stages
            self._tell(self._record(opening.loop))
            self._expect_chores()

    def _emit(self, taken: Taken) -> None:
        """Send on the predictions that aren't out yet. A replay makes some a second time."""
        loop, state = self.opening.loop, self.state
        if loop is None:
            return
        waiting = loop.course.trainer.waiting
        waiting.sweep(self.folder.path / WAITING, self._undo_files | self._saved_files)
        wanted = loop.retraining and (self.out or self.sinks.takes_predictions)
        for events, scores in taken if wanted else ():
            table = prediction_table(loop.course.model.pipeline, events, scores, self.job.keep)
            table = table[max(state.next_row - int(events.numbers[0]), 0) :]
            self.sinks.send_predictions(table)
            if self.out:
                self.predictions.add(table)
            state.next_row = max(state.next_row, int(events.numbers[-1]) + 1)
        self._expect_chores()

    def _expect_chores(self) -> None:
        for chore in self._chores:
            chore.needed = True

    def _set_aside(self) -> None:
        bad = self.job.data.source.set_aside
        if self.out and bad:
            self.folder.set_aside([bad.popleft() for _ in range(len(bad))])
            self._expect_chores()

    def _checkpoint(self) -> None:
        self._save()
        if self.live:  # these rows won't come again, so no later fault may undo them
            self.folder.keep()
            self._undo_files = set()

    def _save(self) -> None:
        """What the checkpoint counts as out goes out before it, and offsets are committed after."""
        self._forget()
        self.predictions.write()
        self.sinks.flush()
        self.folder.save(self.state)
        self._saved_files = self.state.waiting_files
        self.feed.commit()

    def _forget(self) -> None:
        loop = self.opening.loop
        if loop and (until := self._kept_from(loop)) is not None:
            loop.forget(until)
            self.predictions.forget(until, loop.course.clock.time)

    def _kept_from(self, loop: Loop) -> int | None:
        calendar = loop.watch.calendar
        retention = self.retention or self.live * LIVE_WINDOWS * calendar.window
        if not retention or loop.windows.open is None:
            return None
        until = calendar.bounds(loop.windows.open)[0] - retention
        return until if until > calendar.origin else None

    def _record(self, loop: Loop) -> Record:
        state, job = self.state, self.job
        name, kept_from = job.data.source.name, self._kept_from(loop)
        record = record_of(loop, name, state.rows, state.skipped_rows, job.top, kept_from)
        return replace(record, changes=job.changes)

    def _tell(self, record: Record) -> None:
        incidents = as_json([record.incident_facts(incident) for incident in record.incidents])
        self.sinks.tell(incidents, record.source, aloud=self.live)
        if self.out:
            self.folder.write_incidents(incidents)

    def _refresh(self) -> None:
        if loop := self.opening.loop:
            self._write(loop, self._record(loop))

    def _write(self, loop: Loop, record: Record) -> None:
        self._tell(record)
        if self.out:
            if loop.retraining:
                self.folder.write_models(loop)
            write_record(self.folder, record)

    def _conclude(self, *, ended: bool) -> WatchResult:
        """Save the checkpoint, and only then give the loop the labels that still wait."""
        state, new_rows = self.state, self.state.rows - self._rows_before
        if self.out:
            self._save()
        if self._rows_before and not new_rows:
            log.info("There are no new rows, so the results are those of the earlier run.")
        if state.loop is None:
            self._emit(self.opening.draft())
            self.predictions.write()
        loop = self.opening.loop
        assert loop is not None
        self._forget()
        loop.finish(self.folder.path / WAITING)
        if not loop.trained and ended:
            try:
                loop.course.require_something_learned()
            except InputError:
                self.folder.abandon()
                raise
        self.folder.keep()
        loop.course.trainer.waiting.sweep(self.folder.path / WAITING, self._saved_files)
        warn_of_gaps(record := self._record(loop))
        self._write(loop, record)
        self.sinks.flush()
        model, join = loop.course.model if loop.retraining else None, self.job.data.join
        return WatchResult(record, model, join.counts if join else None, self.out, new_rows)


def _wall_time(option: str, given: str | None) -> int | None:
    if given is None:
        return None
    span = parse_span(given)
    if span.length and not span.timed:
        raise InputError(f"{option} is a duration, such as 30s or 10m, not {given}.")
    return span.length
