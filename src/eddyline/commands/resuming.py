"""How a command joins the run in its folder: goes on with it, starts it afresh, or is refused."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eddyline.base.errors import InputError, log
from eddyline.base.files import PathLike
from eddyline.base.options import (
    Columns,
    Labels,
    Learning,
    Options,
    Reading,
    Running,
    Watching,
    changed_options,
    group_options,
)
from eddyline.base.redaction import NO_REDACTION
from eddyline.commands.driver import Driver, Job
from eddyline.commands.results import as_json
from eddyline.commands.watching import WatchResult, warn_of_gaps, write_record
from eddyline.loop.record import Record
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.deduplication import EventsMissing, LabelsChanged
from eddyline.runtime.run_folder import RunFolder, occupying
from eddyline.runtime.sinks.sinks import Sinks
from eddyline.sources import Source, open_source
from eddyline.sources.files import find_files
from eddyline.sources.kafka.client import Client, is_topic
from eddyline.sources.kafka.source import KafkaSource, Position

_GROUPS = (Reading, Columns, Labels, Learning, Watching, Running)
#: These say how to read or where to compute, so they may differ from one command to the next.
_FREE = {"format", "encoding", "date_order", "labels", "device", *asdict(Running())}
_SECRET = ("webhook", "kafka_config")


@dataclass(frozen=True)
class Command:
    name: str
    source: Any
    out: PathLike | None
    options: dict[str, Any]
    running: Running

    @property
    def settings(self) -> dict[str, str]:
        """The options that every command on one run must share."""
        given = {n: value for n, value in self._given().items() if n not in _FREE}
        typed = {n: ",".join(v) if isinstance(v, tuple) else str(v) for n, v in given.items()}
        if redaction := NO_REDACTION.including(given.get("redact", ())):
            typed["redact"] = str(redaction)
        return {"command": self.name, **typed}

    @property
    def recorded(self) -> dict[str, Any]:
        """For options.json."""
        given = self._given()
        options = given | {name: "(not recorded)" for name in _SECRET if name in given}
        sources = [_named(source) for source in _listed(self.source)[:1000]]
        about = {"command": self.name, "version": version("eddyline"), "source": sources}
        return {**about, "options": options}

    def _given(self) -> dict[str, Any]:
        """Without those that are at their defaults."""
        own = without(self.options, *_GROUPS)
        shared = {name: value for name, value in self.options.items() if name not in own}
        given = own | shared | {n: _named(self.options.get(n)) for n in ("from", "labels")}
        groups = group_options({name: given[name] for name in shared}, *_GROUPS)
        return changed_options(*groups) | {name: given[name] for name in own if given[name]}


class Inputs:
    """A command's sources, opened at the place that the checkpoint has reached."""

    def __init__(
        self, command: Command, state: Checkpoint, earlier: list[list[str]], held: ExitStack
    ) -> None:
        """`earlier` are files of events and of labels to read first."""
        self._running, self._state, self._held = command.running, state, held
        self._source = _after(earlier[0], command.source)
        self.labels = _after(earlier[1], command.options.get("labels"))

    def events(self, reading: Reading) -> Source:
        listed, state = _listed(self._source), self._state
        if not any(map(is_topic, listed)):
            return open_source(self._source, reading)
        if len(listed) > 1:
            raise InputError("A run reads one topic, and nothing else beside it.")
        client = Client(listed[0], self._running.kafka_config)
        group = self._running.group or client.settings.get("group.id") or state.name
        position = state.positions.setdefault(client.topic, Position())
        source = KafkaSource(client, group, position, reading)
        self._held.callback(source.subscription.close)
        return source


def follow(command: Command, plan: Callable[[Inputs], Job]) -> WatchResult:
    """Do the job that `plan` makes, in the run that the command's folder holds or in a new one."""
    with _entered(command) as (folder, resumed, sinks):
        if not (resumed and resumed.joined_files):
            return _attempt(command, plan, folder, resumed, sinks, [[], []])
        # Labels that are joined on may be for any earlier event, and any earlier label may count.
        events, labels = ([f for f in files if Path(f).exists()] for files in resumed.joined_files)
        earlier = [[], labels]
        while True:
            try:
                return _attempt(command, plan, folder, resumed, sinks, earlier)
            except EventsMissing:
                if earlier[0] or not events:
                    raise
                folder.undo()
                earlier, resumed = [events, labels], folder.checkpoint()
            except LabelsChanged:
                log.info("Labels have come for earlier events, so the run is made again with them.")
                folder.undo()
                resumed = None


def report_once(command: Command, record: Record) -> WatchResult:
    """Write the results of a command that keeps no checkpoint."""
    warn_of_gaps(record)
    with _entered(command) as (folder, resumed, sinks):
        if resumed:
            raise InputError(f"{command.out} holds a run. Add --restart, or choose another --out.")
        incidents = as_json([record.incident_facts(incident) for incident in record.incidents])
        if command.out is not None:
            folder.begin(None, command.recorded)
            folder.write_incidents(incidents)
            write_record(folder, record)
        sinks.tell(incidents, record.source, aloud=False)
        sinks.flush()
    return WatchResult(record, None, None, _path(command.out), record.rows)


def without(options: dict[str, Any], *groups: type[Options]) -> dict[str, Any]:
    declared = {field.name for group in groups for field in fields(group)}
    return {name: value for name, value in options.items() if name not in declared}


def _attempt(
    command: Command,
    plan: Callable[[Inputs], Job],
    folder: RunFolder,
    resumed: Checkpoint | None,
    sinks: Sinks,
    earlier: list[list[str]],
) -> WatchResult:
    state = resumed or Checkpoint(command.settings)
    with ExitStack() as held:
        job = plan(Inputs(command, state, earlier, held))
        _require_outside(job.data.source, folder)
        folder.begin(resumed, command.recorded)
        result = Driver(job, state, folder, sinks, command.running, _path(command.out)).run()
    folder.write_options(command.recorded)
    return result


@contextmanager
def _entered(command: Command) -> Iterator[tuple[RunFolder, Checkpoint | None, Sinks]]:
    with ExitStack() as held:
        out = command.out or held.enter_context(TemporaryDirectory(prefix="eddyline-"))
        folder = held.enter_context(occupying(out))
        if resumed := None if command.running.restart else folder.checkpoint():
            resumed.require_settings(command.settings, out)
            log.info(f"Going on with the run in {out}, which has taken {resumed.rows:,} rows.")
        sinks = Sinks(command.running, folder.read_incidents() if resumed else [])
        yield folder, resumed, held.enter_context(closing(sinks))


def _require_outside(source: Source, folder: RunFolder) -> None:
    for path in filter(folder.owns, source.paths):
        raise InputError(f"{path} is both an input and one of the results. Choose another --out.")


def _after(earlier: list[str], given: Any) -> Any:
    """A source, with those of the `earlier` files that it lacks put before it."""
    if not earlier or not all(isinstance(item, str | os.PathLike) for item in _listed(given)):
        return given
    paths = {str(file.path.resolve()) for file in find_files(_listed(given))}
    if not (lacking := [path for path in earlier if path not in paths]):
        return given
    names = ", ".join(Path(path).name for path in lacking[-3:])
    log.info(f"The join also takes the run's earlier files, such as {names}, unless you --restart.")
    return [*lacking, *_listed(given)]


def _listed(source: Any) -> list[Any]:
    several = isinstance(source, list | tuple) and source and not isinstance(source[0], dict)
    return list(source) if several else [source]


def _named(given: Any) -> str | None:
    """A path as it was typed, and anything else by its kind, since it may hold raw values."""
    if given is None or isinstance(given, str | os.PathLike):
        return None if given is None else str(given)
    return given.name if isinstance(given, Source) else f"a Python {type(given).__name__}"


def _path(out: PathLike | None) -> Path | None:
    return None if out is None else Path(out)
