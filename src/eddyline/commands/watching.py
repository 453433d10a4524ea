"""What `run`, `demo` and `monitor` share: driving the loop, and what comes of it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.files import PathLike
from eddyline.base.options import Watching
from eddyline.base.summary import load
from eddyline.base.units import Span
from eddyline.commands.results import Result
from eddyline.commands.training_data import TrainingData
from eddyline.drift.profiles import Profiles
from eddyline.drift.records import Incident
from eddyline.drift.watch import Watch
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.course import with_sample_first
from eddyline.loop.label_join import LabelCounts
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record
from eddyline.loop.run_folder import CHECKPOINT, REPORT, RunFolder, drafting
from eddyline.models.model import Model


@dataclass(frozen=True)
class WatchResult(Result):
    record: Record
    #: None for `monitor`.
    model: Model | None
    label_counts: LabelCounts | None
    #: The run folder, if there is one.
    out: Path | None

    @property
    def incidents(self) -> list[Incident]:
        return self.record.incidents

    @property
    def windows(self) -> pa.Table:
        return self.record.dated_windows()

    @property
    def progressive(self) -> dict[str, float | None]:
        return self.record.progressive

    def html(self) -> str:
        """The report, as one page that needs no network."""
        from eddyline.report.run import render_run

        return render_run(self.record)

    def _facts(self) -> dict[str, Any]:
        record = self.record
        facts: dict[str, Any] = {
            "rows": record.rows,
            "skipped_rows": record.skipped_rows,
            "late_rows": record.late_rows,
            "stray_rows": record.stray_rows,
            "verdict": record.verdict(),
            "calendar": record.calendar.describe(),
            "windows": record.window_counts(),
            "incidents": [record.incident_facts(incident) for incident in record.incidents],
            "report": self.out and str(self.out / REPORT),
        }
        if record.progressive:
            facts["labelled_rows"] = record.labelled_rows
            facts |= {
                "progressive": record.progressive,
                "immediate_labels": record.immediate_labels,
            }
        if self.label_counts:
            facts["labels"] = asdict(self.label_counts)
        if record.model:
            model = dict(record.model)
            facts |= {
                "top_features": model.pop("top_features", []),
                "model": model,
                "policy": record.policy,
            }
        if record.changes:
            facts["changes"] = [
                {**change, "at": record.when(change["at"])} for change in record.changes
            ]
        return facts


def saved_reference(watching: Watching) -> tuple[Watching, Profiles | None]:
    """The profiles that `--reference` names, if it names a file, and options that agree with them."""
    if not (watching.reference or "").endswith(".eddy"):
        return watching, None
    profiles = load_profiles(str(watching.reference))
    window = str(Span(profiles.calendar.window, profiles.calendar.timed))
    return replace(watching, reference=None, window=watching.window or window), profiles


def load_profiles(path: PathLike) -> Profiles:
    found = load(path)
    if not isinstance(found, Profiles):
        raise InputError(
            f"{path} holds a summary of kind {found.kind}. Make profiles with `profile`."
        )
    return found


def watch_stream(
    data: TrainingData,
    tables: Iterator[pa.Table],
    start: Callable[[pa.Table], Loop],
    *,
    out: PathLike | None,
    options: dict[str, Any],
    keep: list[str],
    top: int = 10,
    changes: list[dict[str, Any]] | None = None,
) -> WatchResult:
    """Take `tables` through the loop that `start` makes from their first rows."""
    with drafting(out) as folder:
        tables = with_sample_first(tables)
        loop = start((first := next(tables)).slice(0, SETTLE_ROWS))
        announce(loop.watch)
        for table in chain([first], tables):
            for events, scores in loop.take(table, folder.waiting):
                if out is not None and loop.retraining:
                    folder.write_predictions(loop.course.model.fit, events, scores, keep)
            loop.course.trainer.waiting.sweep(folder.waiting)
        if out is not None:
            loop.save(folder.path / CHECKPOINT)
        loop.finish(folder.waiting)
        if not loop.trained:
            loop.course.require_something_learned()
        record = replace(_record(loop, data, top), changes=changes or [])
        model = loop.course.model if loop.retraining else None
        if out is not None and model:
            folder.write_models(loop)
        return conclude(record, model, data.join and data.join.counts, folder, out, options)


def announce(watch: Watch) -> None:
    log.info(f"Watching {watch.calendar.describe()}.")
    if clockwork := watch.layout.clockwork:
        log.info(f"Not watched, since time alone decides it: {', '.join(clockwork)}.")


def conclude(
    record: Record,
    model: Model | None,
    label_counts: LabelCounts | None,
    folder: RunFolder,
    out: PathLike | None,
    options: dict[str, Any],
) -> WatchResult:
    if record.stray_rows:
        log.warning(f"Not watched, for a date far from the rest: {record.stray_rows:,} rows.")
    if record.late_rows:
        log.warning(
            f"Not watched, for coming after their window closed: {record.late_rows:,} rows."
        )
    if not record.window_counts()["compared"]:
        log.warning(
            "The data ends before its reference does. Try a shorter --window or --reference."
        )
    result = WatchResult(record, model, label_counts, None if out is None else Path(out))
    if out is not None:
        folder.write_record(record, options)
        (folder.path / REPORT).write_text(result.html(), "utf-8")
    return result


def _record(loop: Loop, data: TrainingData, top: int) -> Record:
    course, retraining = loop.course, loop.retraining
    scored = course.metrics.count > 0
    return Record(
        source=data.source.name,
        rows=data.source.rows,
        skipped_rows=data.source.skipped_rows,
        calendar=loop.watch.calendar,
        windows=loop.history.table(),
        incidents=loop.watch.incidents,
        late_rows=loop.windows.late,
        stray_rows=loop.windows.strays,
        label=course.model.labels.label,
        task=course.model.learner.task,
        labelled_rows=course.metrics.count,
        progressive=course.metrics.results(course.positive) if scored or retraining else {},
        immediate_labels=course.clock.immediate,
        calibration=course.metrics.calibration(course.positive) if scored else None,
        policy=retraining.policy if retraining else None,
        model=course.model.describe(top) if retraining else None,
        trials=retraining.trials if retraining else [],
    )
