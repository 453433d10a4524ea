"""What a loop has found so far, as a record."""

import copy
from dataclasses import replace
from typing import Any

from eddyline.loop.labels.matching import LabelCounts
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record


def record_of(
    loop: Loop,
    source: str,
    rows: int,
    *,
    skipped_rows: int = 0,
    top: int = 10,
    kept_from: int | None = None,
) -> Record:
    """The record shares nothing that the loop will change, so another thread may read it."""
    retraining = loop.retraining
    metrics = loop.validator.metrics
    positive = loop.validator.positive
    incidents = [
        replace(incident, signals=[*incident.signals], harm=copy.copy(incident.harm))
        for incident in loop.watch.incidents
        if kept_from is None or incident.end is None or incident.end > kept_from
    ]
    kept = {incident.number for incident in incidents}
    trials = retraining.trials if retraining else []
    return Record(
        source=source,
        rows=rows,
        skipped_rows=skipped_rows,
        calendar=loop.watch.calendar,
        windows=loop.window_table(),
        incidents=incidents,
        late_rows=loop.windows.late,
        stray_rows=loop.windows.strays,
        label=loop.model.labels.label,
        task=loop.model.learner.task,
        labelled_rows=metrics.count,
        progressive=metrics.results(positive) if metrics.count or retraining else {},
        immediate_labels=loop.clock.immediate and not loop.matcher,
        calibration=metrics.calibration(positive) if metrics.count else None,
        policy=retraining.policy if retraining else None,
        model=_describe_model(loop, top) if retraining else None,
        trials=[replace(trial) for trial in trials if trial.incident in kept],
        kept_from=kept_from,
        assessment=loop.performance.assessment(),
        columns=loop.watch.column_verdicts(),
        unwatched=loop.watch.unwatched,
        muted=list(loop.watch.muted),
    )


def label_counts_of(loop: Loop, repeated: int = 0) -> LabelCounts | None:
    """What became of a finished loop's labels. `repeated` ones were left out before it."""
    if (matcher := loop.matcher) is None:
        return None
    return replace(
        matcher.counts,
        early=matcher.counts.early + loop.clock.early,
        repeated=matcher.counts.repeated + repeated,
        undecided=len(loop.trainer.waiting) if matcher.timeout else 0,
    )


def _describe_model(loop: Loop, top: int) -> dict[str, Any]:
    """What `Model.describe` gives, with the loop's temporary models counted beside it."""
    about = loop.validator.champion().describe(top)
    others = {"snapshot": loop.snapshot, "challenger": loop.trainer.challenger}
    sizes = {name: learner.nbytes for name, learner in others.items() if learner}
    return about | {"bytes_beside": about["bytes_beside"] | sizes}
