"""What a run or a watch has found, as plain records for the run folder, the report and JSON."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_numbers
from eddyline.base.units import counted
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Incident
from eddyline.loop.trial import Trial
from eddyline.models.metrics import Calibration

COMPARED = ("quiet", "warning", "alarm")


class Cost(NamedTuple):
    """Mean losses in the reference period before an incident, and during it.

    Losses are log loss or mean squared error, and None where no label is known. Expected losses
    come from the scores alone: they are estimates, and blind to a change in the label's rule.
    """

    loss_before: float | None
    loss: float | None
    baseline_loss_before: float | None
    baseline_loss: float | None
    expected_loss_before: float | None
    expected_loss: float | None


@dataclass(frozen=True)
class Record:
    #: What was read, such as "flights.parquet".
    source: str
    rows: int
    skipped_rows: int
    calendar: Calendar
    #: A row for each window, as in `eddyline.loop.window_log.SCHEMA`.
    windows: pa.Table
    incidents: list[Incident]
    #: Rows that weren't watched: those of a window that had closed, and those with a wild date.
    late_rows: int = 0
    stray_rows: int = 0
    label: str | None = None
    task: str | None = None
    labelled_rows: int = 0
    #: Empty without labels and scores.
    progressive: dict[str, float | None] = field(default_factory=dict)
    immediate_labels: bool = False
    calibration: Calibration | None = None
    #: These are None or empty for `monitor`. `model` is what `Model.describe` gives.
    policy: str | None = None
    model: dict[str, Any] | None = None
    trials: list[Trial] = field(default_factory=list)
    #: For simulated data, the changes that were really made: `at`, `kind` and `harmful`.
    changes: list[dict[str, Any]] = field(default_factory=list)
    #: Windows and incidents that had ended by this time are past retention, and left out.
    kept_from: int | None = None

    def when(self, time: int | None) -> str | int | None:
        """ISO 8601 in the stream's time zone or, without a time column, the row number."""
        if time is None or not self.calendar.timed:
            return time
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)
        return moment.astimezone(ZoneInfo(self.calendar.timezone)).isoformat()

    def dated_windows(self) -> pa.Table:
        """`windows`, with timestamps for its bounds if the stream has times."""
        if not self.calendar.timed:
            return self.windows
        dated, schema = pa.timestamp("us", self.calendar.timezone), self.windows.schema
        return self.windows.cast(
            schema.set(0, pa.field("start", dated)).set(1, pa.field("end", dated))
        )

    def window_counts(self) -> dict[str, int]:
        states = self.windows["state"].to_pylist()
        return {
            "total": len(states),
            "compared": sum(states.count(state) for state in COMPARED),
            "warning": states.count("warning"),
            "alarm": states.count("alarm"),
        }

    def cost(self, incident: Incident) -> Cost:
        """During means until it ended, or the model was retrained for it."""
        starts = self.windows["start"].to_numpy()
        end = incident.retrained_at or incident.end
        first, last = starts.searchsorted(
            [incident.start, np.iinfo(np.int64).max if end is None else end]
        )
        before = self.windows[max(first - self.calendar.reference_windows, 0) : first]
        weights = {"loss": "labelled", "baseline_loss": "labelled", "expected_loss": "rows"}
        parts = (before, self.windows[first:last])
        return Cost(*(_mean(part, name, by) for name, by in weights.items() for part in parts))

    def trial(self, incident: Incident) -> Trial | None:
        return next((trial for trial in self.trials if trial.incident == incident.number), None)

    def incident_facts(self, incident: Incident) -> dict[str, Any]:
        trial = self.trial(incident)
        times = ("start", "alarm_at", "end", "retrained_at")
        return {
            "number": incident.number,
            **{name: self.when(getattr(incident, name)) for name in times},
            "status": incident.status,
            "signals": [asdict(signal) for signal in incident.signals],
            "markers": incident.markers,
            "cost": self.cost(incident)._asdict(),
            "challenger": trial and {"outcome": trial.outcome, "gain": trial.gain},
        }

    def verdict(self) -> str:
        """The state of things, in a sentence."""
        counts, incidents = self.window_counts(), self.incidents
        confirmed = sum(incident.status == "confirmed" for incident in incidents)
        if not counts["compared"]:
            watch = "no window was compared, since the data ends before its reference does"
        elif not incidents:
            watch = f"nothing changed in {counts['compared']:,} compared windows"
        else:
            watch = f"the watch opened {counted(len(incidents), 'incident')}"
            if self.progressive:
                watch += f", of which {confirmed or 'none'} raised the loss"
            if promoted := sum(trial.outcome == "promoted" for trial in self.trials):
                watch += f" and {promoted} led to a better model"
            if unended := sum(incident.end is None for incident in incidents):
                watch += f" ({unended} still open)"
        name, rival = (
            ("rmse", "the mean") if self.task == "regress" else ("log_loss", "the base rate")
        )
        loss, baseline = self.progressive.get(name), self.progressive.get(f"baseline_{name}")
        if loss is None or not baseline:
            return f"{watch[0].upper()}{watch[1:]}."
        skill = (
            f"beats {rival} by {1 - loss / baseline:.0%}"
            if loss < baseline
            else f"doesn't beat {rival}"
        )
        return f"The model {skill}; {watch}."


def _mean(windows: pa.Table, name: str, weight: str) -> float | None:
    values, weights = as_numbers(windows[name]), as_numbers(windows[weight])
    known = ~np.isnan(values) & (weights > 0)
    return float(np.average(values[known], weights=weights[known])) if known.any() else None
