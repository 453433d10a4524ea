"""Following a source in a run folder, until it ends or the command is told to stop."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import InputError, log
from eddyline.base.json_values import as_json
from eddyline.base.options import Reading
from eddyline.base.units import DAY, parse_stream_span
from eddyline.cluster.team import Cluster
from eddyline.features.view import ColumnView
from eddyline.loop.clock import microseconds
from eddyline.loop.findings import label_counts_of
from eddyline.loop.labels.join import LabelJoin
from eddyline.loop.labels.matching import MOST_HELD, LabelCounts, LabelMatcher
from eddyline.loop.record import Record
from eddyline.loop.stream_time import DAWN
from eddyline.models.model import Model
from eddyline.runtime.blueprint import Blueprint
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.config import RunConfig, listed
from eddyline.runtime.deduplication import Deduplicator
from eddyline.runtime.feeds import Feed, feed_type
from eddyline.runtime.label_feed import LabelFeed
from eddyline.runtime.run_folder import RunFolder
from eddyline.runtime.runner import NO_EVENTS, Runner, entered
from eddyline.runtime.sinks.sinks import Sinks
from eddyline.runtime.stopping import deferred_signals, obey
from eddyline.sources import Source, open_source
from eddyline.sources.files import find_files
from eddyline.sources.kafka.client import Client, is_topic
from eddyline.sources.kafka.position import Position
from eddyline.sources.kafka.source import KafkaSource
from eddyline.sources.kafka.stored import as_stored

#: How long an event waits for a label from `--labels`, on a live stream and in files.
_LIVE_WAIT = 7 * DAY
_FILE_WAIT = 366 * DAY
#: Stands for the size and time of a file of labels that must be read again.
_READ_AGAIN = (-1, -1)


class Outcome(NamedTuple):
    record: Record
    #: None if the scores were another model's.
    model: Model | None
    label_counts: LabelCounts | None
    out: Path | None
    new_rows: int


class Stream(NamedTuple):
    """A command's events."""

    source: Source
    batches: Iterator[pa.Table | ColumnView]
    #: Gives the same columns of a part or a copy of the source, with no labels joined.
    read: Callable[[Source], Iterator[pa.Table]]
    #: Workers who read the source ahead of the one learner.
    cluster: Cluster


class Run:
    """A command's hold on its folder. Open its `events` and `labels`, and then `follow` them."""

    def __init__(
        self, config: RunConfig, folder: RunFolder, resumed: Checkpoint | None, sinks: Sinks
    ) -> None:
        if resumed and (remade := _with_earlier_files(config, resumed)):
            log.info("This run is made again once, so that it keeps the events that await labels.")
            config = remade
            resumed = None
        if resumed:
            log.info(f"Going on with the run in {config.out}, which has {resumed.rows:,} rows.")
        self.config = config
        self.topics = ExitStack()
        self._folder = folder
        self._resumed = resumed
        self._sinks = sinks
        self._state = resumed or Checkpoint(config.settings)
        self._rows_before = self._state.rows

    def events(self, reading: Reading) -> Source:
        """The events, from the place that the checkpoint has reached."""
        sources = listed(self.config.source)
        if not any(map(is_topic, sources)):
            return open_source(self.config.source, reading)
        if len(sources) > 1:
            raise InputError("A run reads one topic, and nothing else beside it.")
        return self._topic(sources[0], reading)

    def labels(self, events: Source) -> Any:
        """`--labels`. Beside events that end, a topic is read as it stands."""
        given = self.config.label_source
        return as_stored(given, self.config.running.kafka_config) if events.repeatable else given

    def follow(self, stream: Stream, blueprint: Blueprint) -> Outcome:
        config = self.config
        state = self._state
        source = stream.source
        join = blueprint.join
        if config.running.lateness and not source.time:
            raise InputError("--lateness needs --time, the column that dates the events.")
        for path in filter(self._folder.owns, source.paths):
            raise InputError(f"{path} is both an input and a result. Choose another --out.")
        if join:
            join.open_ended = True
            self.topics.callback(join.close)
            blueprint = replace(blueprint, matcher=self._matcher(join))
        state.source = source.name
        state.changes = json.dumps(as_json(config.changes))
        state.joined_files = []
        self._folder.begin(self._resumed, config.recorded)
        runner = Runner(config, self._folder, state, blueprint, self._sinks, live=source.live)
        with deferred_signals() as stop, closing(runner):
            with stream.cluster.reading(source) as view_of:
                self._feed(runner, stream._replace(batches=map(view_of, stream.batches)), stop)
            if not state.rows or (stop and not source.live):
                if state.rows and self._folder.lasting:
                    runner.checkpoint()
                    log.warning(f"Stopped at row {state.rows:,}. The same command goes on.")
                raise obey(stop[0])
            record = runner.conclude(ended=not stop)
        self._folder.write_options(config.recorded)
        return self._outcome(runner, record)

    def _feed(self, runner: Runner, stream: Stream, stop: list[int]) -> None:
        state = self._state
        source = stream.source
        join = runner.blueprint.join
        lateness = self.config.stream_span("lateness", timed=True)
        feed = feed_type(source)(source, state.events, stop, lateness, runner.blueprint.in_use)
        runner.commits.append(feed.commit)
        label_feed = None
        if join and join.id and source.repeatable:
            self._stage_labels(runner, join)
        elif join and join.id:
            label_feed = LabelFeed(lambda: self._open_labels(source), join, state.labels, stop)
            runner.commits.append(label_feed.commit)
        try:
            for batch in self._saving_on_failure(self._new_batches(feed, stream, join), runner):
                runner.file_days = source.days
                labels = label_feed and _labels_by(batch.table, label_feed, runner, source)
                runner.take(batch, labels)
                feed.readings = runner.readings
                self._set_aside(source)
                runner.attend(feed.quiet, feed.trouble)
        finally:
            self._set_aside(source)
        if join and join.id and source.repeatable and not stop:
            self._hold_orphans(runner, join)
        elif label_feed and not stop:
            for labels in label_feed.until(np.iinfo(np.int64).max, 0):
                runner.take(NO_EVENTS, labels)

    def _saving_on_failure(
        self, batches: Iterator[ColumnView], runner: Runner
    ) -> Iterator[ColumnView]:
        """A live source's rows won't come again. Only if it is what failed is the state whole."""
        try:
            yield from batches
        except InputError:
            if runner.live and self._folder.lasting and self._state.rows > self._rows_before:
                runner.checkpoint()
            raise

    def _new_batches(
        self, feed: Feed, stream: Stream, join: LabelJoin | None
    ) -> Iterator[ColumnView]:
        source = feed.source
        seen = self._state.events.seen
        if not self._folder.lasting and not source.live:  # nothing was seen, and nothing is kept
            return feed.views(stream.batches)
        marks = source.marks()
        unchanged = seen.unchanged(marks)
        if marks and not source.leave_out(unchanged):
            return iter(())
        deduplicator = Deduplicator(
            seen,
            source.name,
            source.time,
            {address: mark for address, mark in marks.items() if address not in unchanged},
            join.added_columns if join and source.repeatable else [],
            strict=not source.live,
            since=self._doubted_leap(source),
        )
        if deduplicator.is_known and seen.stretches and not source.in_time_order:
            stored = stream.read(source.in_stored_order())
            source.pass_over(
                deduplicator.known_start(map(join.unjoined, stored) if join else stored)
            )
        return feed.views(stream.batches, deduplicator)

    def _doubted_leap(self, source: Source) -> int | None:
        """The time before a leap that the last file ended with, which the next may refute.

        Files are sorted, so that is where a wrong clock's rows are. Any other leap was real.
        """
        loop = self._state.loop
        stretches = self._state.events.seen.stretches
        if loop is None or source.live or (leap := loop.clock.stream_time.leap) is None:
            return None
        if stretches and 2 * (loop.clock.rows - leap.row) < stretches[-1].rows:
            return leap.before
        loop.clock.stream_time.leap = None
        return None

    def _matcher(self, join: LabelJoin) -> LabelMatcher:
        if join.timeout and self.config.labels.wait:
            raise InputError("Give --wait or --label-timeout: each says how long events wait.")
        asked = parse_stream_span("--wait", self.config.labels.wait or 0, timed=True)
        usual = _LIVE_WAIT if join.events.live else _FILE_WAIT
        return LabelMatcher(join.id, join.timeout or asked or usual, timeout=bool(join.timeout))

    def _stage_labels(self, runner: Runner, join: LabelJoin) -> None:
        """Earlier events get their labels first. The rest are joined to the new events."""
        known = self._state.label_files
        marks = join.source.marks()
        unchanged = {address for address, mark in marks.items() if known.get(address) == mark}
        new = not marks or join.source.leave_out(unchanged)
        join.stage(map(runner.claim, join.read_labels()) if new else ())

    def _hold_orphans(self, runner: Runner, join: LabelJoin) -> None:
        """Keep the labels whose events may yet come, unless their files will bring them again."""
        known = self._state.label_files
        marks = join.source.marks()
        changed = {address: mark for address, mark in marks.items() if known.get(address) != mark}
        again = bool(changed.keys() & known.keys())
        orphans = 0
        for labels in () if again else join.orphans():
            orphans += len(labels)
            runner.take(NO_EVENTS, labels)
        known |= dict.fromkeys(changed, _READ_AGAIN) if again or orphans > MOST_HELD else changed

    def _open_labels(self, events: Source) -> Source:
        given = self.config.label_source
        reading = replace(events.reading, time=None)
        if is_topic(given):
            return self._topic(given, reading, labels=True)
        return open_source(given, reading, events.redaction)

    def _topic(self, url: str, reading: Reading, *, labels: bool = False) -> Source:
        running = self.config.running
        state = self._state
        client = Client(url, running.kafka_config)
        group = running.group or client.settings.get("group.id") or state.name
        name = f"labels in {client.topic}" if labels else client.topic
        position = state.positions.setdefault(name, Position())
        group = f"{group}-labels" if labels else group
        source = KafkaSource(client, group, position, reading, wait=not labels)
        self.topics.callback(source.subscription.close)
        return source

    def _set_aside(self, source: Source) -> None:
        bad = source.set_aside
        if self._folder.lasting and bad:
            self._folder.set_aside([bad.popleft() for _ in range(len(bad))])

    def _outcome(self, runner: Runner, record: Record) -> Outcome:
        loop = runner.loop
        join = runner.blueprint.join
        assert loop is not None
        new_rows = self._state.rows - self._rows_before
        if counts := label_counts_of(loop, join.counts.repeated if join else 0):
            log.info(f"Labels. {str(counts) or 'None matched'}.")
        elif self._rows_before and not new_rows:
            log.info("There are no new rows, so the results are those of the earlier run.")
        out = self._folder.path if self._folder.lasting else None
        model = loop.validator.champion() if loop.retraining else None
        return Outcome(record, model, counts, out, new_rows)


@contextmanager
def open_run(config: RunConfig) -> Iterator[Run]:
    """Join the run that the command's folder holds, or begin one."""
    with entered(config) as (folder, resumed, sinks):
        run = Run(config, folder, resumed, sinks)
        with run.topics:
            yield run


def _labels_by(
    events: pa.Table, feed: LabelFeed, runner: Runner, source: Source
) -> pa.Table | None:
    """The labels that have come by the end of these events. A backlog is taken on the way."""
    loop = runner.loop
    now = loop.clock.now if loop else DAWN
    if len(events):
        now = max(now, int(microseconds(events[str(source.time)]).max()))
    found: list[pa.Table] = []
    for labels in feed.until(now, loop.matcher.held if loop and loop.matcher else 0):
        if sum(map(len, found)) >= MOST_HELD // 2:
            runner.take(NO_EVENTS, concat(found))
            found = []
        found.append(labels)
    return concat(found) if found else None


def _with_earlier_files(config: RunConfig, resumed: Checkpoint) -> RunConfig | None:
    """The command that makes a version 1 run again from its joined files, if they are all here."""
    given = [listed(config.source), listed(config.label_source or config.source)]
    are_paths = all(isinstance(item, str | os.PathLike) for items in given for item in items)
    if not resumed.joined_files or not are_paths or is_topic(config.label_source):
        return None
    events, labels = map(_after_earlier, resumed.joined_files, given)
    if events is None or labels is None:
        return None
    return replace(config, source=events, label_source=config.label_source and labels)


def _after_earlier(earlier: list[str], given: list[Any]) -> list[str] | None:
    """The given files, after the earlier ones that they lack; None if one of those is gone."""
    addresses = [file.address for file in find_files(given)]
    names = {Path(address).name for address in addresses}
    lacking = [path for path in earlier if Path(path).name not in names]
    return [*lacking, *addresses] if all(Path(path).exists() for path in lacking) else None
