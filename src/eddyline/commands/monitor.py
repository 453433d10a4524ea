"""`monitor`: the watch without our model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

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
    group_options,
    split_names,
)
from eddyline.cluster.team import Cluster
from eddyline.commands.driver import Job
from eddyline.commands.profile import shared_profiles
from eddyline.commands.profiling_ahead import profiling_ahead, require_ending
from eddyline.commands.resuming import Command, Inputs, follow, report_once, without
from eddyline.commands.scored_data import ScoredData
from eddyline.commands.watching import (
    WatchResult,
    announce,
    load_profiles,
    saved_reference,
)
from eddyline.drift.incidents.records import Verdict
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles.series import Profiles
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record
from eddyline.loop.window_log import WindowLog
from eddyline.sources.kafka.stored import as_stored


def monitor(
    source: Any,
    *,
    score: str | Iterable[str] = (),
    out: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> WatchResult:
    """Watch rows, or the files that `profile` made of them.

    `score` names the column of another model's predictions, or one for each class. With labels
    too, incidents are confirmed by that model's loss. `options` are the fields of `Reading`,
    `Columns`, `Labels`, `Watching` and `Running` in `eddyline.base.options`. `workers` starts a
    Dask cluster to profile the rows, and `scheduler` joins one.
    """
    reading, _, labels, _, running = group_options(
        options, Reading, Columns, Labels, Watching, Running
    )
    recorded = {"score": split_names(score), "seed": seed, **options}
    command, options = Command("monitor", source, out, recorded, running), without(options, Running)
    given = source if isinstance(source, list | tuple) else [source]
    cluster = Cluster(workers, scheduler)
    if given and all(isinstance(f, str | Path) and str(f).endswith(".eddy") for f in given):
        cluster.refuse("saved profiles", "they have no rows to share")
        return report_once(command, _monitor_profiles([Path(file) for file in given], options))
    if cluster and not _needs_loop(score, labels, running):
        scored = ScoredData(as_stored(source, running.kafka_config), score, seed, options)
        require_ending(cluster, scored.data)
        if scored.data.is_shared_by(cluster):
            return report_once(command, _monitor_parts(scored, cluster))
        cluster = Cluster()

    def plan(inputs: Inputs) -> Job:
        scored = ScoredData(
            inputs.events(reading), score, seed, options | {"labels": inputs.labels}
        )
        watching, reference = saved_reference(scored.watching, scored.model.redaction)
        unsettled = scored.model

        def start(sample: pa.Table) -> Loop:
            scored.model = unsettled.copy()
            course, name = scored.course(sample), scored.score_name if scored.scores else None
            return Loop(course, sample, watching, None, reference=reference, score=name)

        ahead = profiling_ahead(cluster, scored.data, scored.batches_of)
        return Job(scored.data, scored.batches("Watching"), start, profile_ahead=ahead)

    return follow(command, plan)


def _needs_loop(score: str | Iterable[str], labels: Labels, running: Running) -> bool:
    """Whether merged profiles aren't enough: each row's loss is wanted, or a checkpoint."""
    confirms = split_names(score) and labels.label
    return bool(confirms or running.retention or running.checkpoint_every)


def _monitor_parts(scored: ScoredData, cluster: Cluster) -> Record:
    scored.watching, reference = saved_reference(scored.watching, scored.model.redaction)
    profiles, source = shared_profiles(scored, cluster), scored.data.source
    record = _watch(profiles, scored.watching, reference, source.name)
    strays = source.rows - profiles.rows
    return replace(record, rows=source.rows, skipped_rows=source.skipped_rows, stray_rows=strays)


def _monitor_profiles(files: list[Path], options: dict[str, Any]) -> Record:
    reading, columns, labels, watching = group_options(options, Reading, Columns, Labels, Watching)
    for name in changed_options(columns, labels):
        raise InputError(
            f"--{name.replace('_', '-')} needs the rows, and profiles don't hold them."
        )
    profiles: Profiles = load_profiles(files[0])
    for file in files[1:]:
        profiles.merge(load_profiles(file))
    name = ", ".join(file.name for file in files[:3]) + (" and more" if files[3:] else "")
    profiles.redaction.require_done(reading.redact, name)
    return _watch(profiles, *saved_reference(watching, profiles.redaction), name)


def _watch(profiles: Profiles, watching: Watching, reference: Profiles | None, name: str) -> Record:
    watch, history = DriftMonitor.over(profiles, watching, reference), WindowLog()
    announce(watch)
    *whole, (last, partial) = profiles.windows()
    for window, profile in whole:
        history.close(watch.close_profile(window, profile))
    calendar = watch.calendar
    if not calendar.timed and partial.rows >= calendar.window:
        history.close(watch.close_profile(last, partial))
    else:
        history.close(Verdict(*calendar.bounds(last), partial.rows, "partial"))
    return Record(name, profiles.rows, 0, calendar, history.table(), watch.incidents)
