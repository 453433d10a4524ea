"""`monitor`: the watch without our model."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.base.files import PathLike
from eddyline.base.options import (
    Columns,
    Labels,
    Reading,
    Running,
    Watching,
    changed_options,
    split_names,
)
from eddyline.base.options.keywords import MonitorKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.cluster.team import Cluster
from eddyline.commands.profile import shared_profiles
from eddyline.commands.references import load_profiles, load_reference, names_rows, saved_reference
from eddyline.commands.scored_data import ScoredData
from eddyline.commands.watching import (
    WatchResult,
    warn_of_gaps,
)
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles.series import Profiles
from eddyline.loop.record import Record
from eddyline.loop.validator import ProgressiveValidator
from eddyline.loop.window_log import WindowLog
from eddyline.models.model import Model
from eddyline.runtime.blueprint import Blueprint, announce
from eddyline.runtime.config import RunConfig, listed
from eddyline.runtime.following import Stream, open_run
from eddyline.runtime.results import write_results
from eddyline.runtime.runner import entered
from eddyline.sources.kafka.stored import as_stored


@with_options_shown
def monitor(
    source: Any,
    *,
    score: str | Iterable[str] = (),
    out: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[MonitorKeywords],
) -> WatchResult:
    """Watch rows, or the files that `profile` made of them.

    Parameters
    ----------
    source
        Files, a pipe, a Kafka topic or a frame; or files of profiles.
    score
        The column of another model's predictions, or one for each class. With labels too,
        incidents are confirmed by that model's loss.
    out
        The run folder. If it holds a run, that run goes on with the rows that it hasn't seen.
    seed
        Seeds hashing and sampling.
    workers
        Start so many processes, to profile the rows.
    scheduler
        Have the Dask cluster at this address do that instead.

    Examples
    --------
    >>> prices = {"price": [10.0, 12.0, 11.0] * 2000 + [20.0] * 1000}
    >>> monitor(prices).incidents[0].start
    6000
    """
    cluster = Cluster(workers, scheduler)
    config = RunConfig.of(
        options,
        *(Reading, Columns, Labels, Watching, Running),
        command="monitor",
        source=source,
        out=out,
        own={"score": split_names(score), "seed": seed},
    )
    given = listed(source)
    if all(isinstance(file, str | Path) and str(file).endswith(".eddy") for file in given):
        cluster.refuse("saved profiles", "they have no rows to share")
        return _report_once(config, _monitor_profiles(list(map(Path, given)), config))
    scoring = config.model_options | changed_options(config.watching)
    if cluster and not _needs_loop(config):
        scored = ScoredData(as_stored(source, config.running.kafka_config), score, seed, scoring)
        if scored.data.is_profiled_by(cluster):
            return _report_once(config, _monitor_parts(config, scored, cluster))
        cluster = Cluster()
    with open_run(config) as held:
        events = held.events(config.reading)
        rows = config.reference if names_rows(config.reference) else None
        scored = ScoredData(events, score, seed, scoring | {"labels": held.labels(events)}, rows)
        watching, reference = _reference(config, scored)
        blueprint = Blueprint(
            model=scored.model,
            watching=watching,
            policy=None,
            validate=partial(_validate, scored),
            prepare=scored.hold_to_reference,
            reference=reference,
            score=scored.score_name if scored.scores else None,
            join=scored.data.join,
            also=(*scored.scores, *scored.data.watched_columns(watching), *_label(config)),
        )
        stream = Stream(events, scored.batches("Watching"), scored.batches_of, cluster)
        outcome = held.follow(stream, blueprint)
    warn_of_gaps(outcome.record)
    return WatchResult(*outcome)


def _reference(config: RunConfig, scored: ScoredData) -> tuple[Watching, Profiles | None]:
    events = scored.data.source
    return load_reference(
        config.reference, scored.watching, scored.model, events=events, score=scored.scores
    )


def _validate(scored: ScoredData, model: Model, sample: pa.Table) -> ProgressiveValidator:
    scored.model = model
    return scored.course(sample)


def _label(config: RunConfig) -> list[str]:
    """A comparison with no scores to judge is watched as a column of that name."""
    return [config.labels.label] if config.labels.label else []


def _needs_loop(config: RunConfig) -> bool:
    """Whether merged profiles aren't enough: scores are judged, or a checkpoint is wanted."""
    return bool(config.own["score"] or config.running.retention or config.running.checkpoint_every)


def _report_once(config: RunConfig, record: Record) -> WatchResult:
    """Write the results of a command that keeps no checkpoint."""
    warn_of_gaps(record)
    with entered(config) as (folder, resumed, sinks):
        if resumed:
            raise InputError(f"{config.out} holds a run. Add --restart, or choose another --out.")
        folder.begin(None, config.recorded)
        write_results(folder, sinks, record, None, aloud=False)
        sinks.flush()
    return WatchResult(record, None, None, folder.path if folder.lasting else None, record.rows)


def _monitor_parts(config: RunConfig, scored: ScoredData, cluster: Cluster) -> Record:
    scored.watching, reference = _reference(config, scored)
    profiles = shared_profiles(scored, cluster)
    source = scored.data.source
    record = _watch(profiles, scored.watching, reference, source.name)
    strays = source.rows - profiles.rows
    return replace(record, rows=source.rows, skipped_rows=source.skipped_rows, stray_rows=strays)


def _monitor_profiles(files: list[Path], config: RunConfig) -> Record:
    for name in changed_options(config.columns, config.labels):
        raise InputError(
            f"--{name.replace('_', '-')} needs the rows, and profiles don't hold them."
        )
    profiles: Profiles = load_profiles(files[0])
    for file in files[1:]:
        profiles.merge(load_profiles(file))
    name = ", ".join(file.name for file in files[:3]) + (" and more" if files[3:] else "")
    profiles.redaction.require_done(config.reading.redact, name)
    return _watch(profiles, *saved_reference(config.watching, profiles.redaction), name)


def _watch(profiles: Profiles, watching: Watching, reference: Profiles | None, name: str) -> Record:
    watch = DriftMonitor.over(profiles, watching, reference)
    history = WindowLog()
    announce(watch)
    *whole, (last, unclosed) = profiles.windows()
    history.add(watch.close_profiles(whole))
    calendar = watch.calendar
    is_over = not calendar.timed and unclosed.rows >= calendar.window
    until = None if is_over else calendar.bounds(last)[0]
    history.add(watch.close_profiles([(last, unclosed)], until=until))
    return Record(
        name,
        profiles.rows,
        0,
        calendar,
        history.table(),
        watch.incidents,
        columns=watch.column_verdicts(),
        unwatched=watch.unwatched,
    )
