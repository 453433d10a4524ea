"""What `run`, `demo` and `monitor` share: what comes of the loop."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from eddyline.base.errors import log
from eddyline.base.units import counted
from eddyline.commands.results import Result
from eddyline.drift.incidents.records import Incident
from eddyline.loop.labels.matching import LabelCounts
from eddyline.loop.record import Record
from eddyline.models.model import Model
from eddyline.runtime.ownership import REPORT


@dataclass(frozen=True)
class WatchResult(Result):
    record: Record
    #: None for `monitor`.
    model: Model | None
    label_counts: LabelCounts | None
    #: The run folder, if there is one.
    out: Path | None
    #: How many of the run's rows this command took. The rest were taken by earlier ones.
    new_rows: int = 0

    @property
    def incidents(self) -> list[Incident]:
        return self.record.incidents

    @property
    def windows(self) -> pa.Table:
        return self.record.dated_windows()

    @property
    def progressive(self) -> dict[str, float | None]:
        return self.record.progressive

    @property
    def health(self) -> str:
        """`healthy`, `degraded`, `changing` or `unknown`."""
        return self.record.health.state

    @property
    def health_reason(self) -> str:
        return self.record.health.reason

    def exit_status(self, fail_on: str | None) -> int:
        """What `--fail-on` would exit with: 0, 3 for an incident, or 4 if nothing was compared."""
        return self.record.exit_status(fail_on, self.new_rows)

    def html(self) -> str:
        """The report, as one page that needs no network."""
        from eddyline.report.run import render_run

        return render_run(self.record)

    def _facts(self) -> dict[str, Any]:
        record = self.record
        facts: dict[str, Any] = {
            "rows": record.rows,
            "new_rows": self.new_rows,
            "skipped_rows": record.skipped_rows,
            "late_rows": record.late_rows,
            "stray_rows": record.stray_rows,
            "verdict": record.verdict(),
            **record.assessment_facts(),
            "calendar": record.calendar.describe(),
            "windows": record.window_counts(),
            "incidents": [record.incident_facts(incident) for incident in record.incidents],
            "report": self.out and str(self.out / REPORT),
        }
        facts |= {
            "columns": [asdict(column) for column in record.columns],
            "has_reference_file": record.calendar.saved_rows is not None,
            "unwatched": record.unwatched,
            "muted": record.muted,
            "lost_messages": record.lost_messages,
        }
        if record.versions:
            facts["versions"] = [
                {**each, "start": record.when(each["start"])} for each in record.versions
            ]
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


def warn_of_gaps(record: Record) -> None:
    if record.stray_rows:
        log.warning(
            f"Not watched, for a date far from the rest: {counted(record.stray_rows, 'row')}."
        )
    if record.late_rows:
        log.warning(
            f"Not watched, for coming after the window closed: {counted(record.late_rows, 'row')}."
        )
    if not record.window_counts()["compared"]:
        log.warning(
            "The data ends before its reference does. Try a shorter --window or --reference."
        )
