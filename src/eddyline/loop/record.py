"""What a run or a watch has found, as plain records for the run folder, the report and JSON."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from eddyline.base.units import counted
from eddyline.drift.calendar import Calendar
from eddyline.drift.column_verdicts import ColumnVerdict
from eddyline.drift.incidents.records import Incident
from eddyline.drift.performance.cost import Cost, WindowSpan, cost_of
from eddyline.drift.performance.health import Assessment, Health, Observations
from eddyline.drift.performance.judge import MISSING_LABELS
from eddyline.loop.trial import Trial
from eddyline.models.metrics import Calibration

COMPARED = ("quiet", "warning", "alarm")


#: What `--fail-on` makes of the rows that a command added.
PASSED = 0
FAILED = 3
NOTHING_COMPARED = 4

#: Retraining led to a better model if that lost this much less than the old one and the base rate.
_BETTER_BY = 0.02
#: A few late rows don't make the window before a command's own into one of its own.
_STRAGGLERS = 0.05
#: Recent labels are worth naming as a baseline when they lose this much less than the base rate.
_RECENT_MATTERS = 0.1


@dataclass(frozen=True)
class Record:
    #: What was read, such as "flights.parquet".
    source: str
    rows: int
    skipped_rows: int
    calendar: Calendar
    #: A row for each window: what the watch made of it, and the model's metrics and estimates.
    windows: pa.Table
    #: In the order of their starts, which need not be that of their numbers.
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
    #: None where only profiles were watched.
    assessment: Assessment | None = None
    #: Each column of the latest rows against the reference.
    columns: list[ColumnVerdict] = field(default_factory=list)
    #: The columns that aren't watched, each with the reason, and those that a person has muted.
    unwatched: dict[str, str] = field(default_factory=dict)
    muted: list[str] = field(default_factory=list)
    #: Messages that a topic dropped before they were read.
    lost_messages: int = 0
    #: The kept models, as `versions` lists them, but with `start` on the stream's clock.
    versions: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        object.__setattr__(self, "incidents", sorted(self.incidents, key=attrgetter("start")))
        if self.assessment and not self.assessment.are_probabilities:
            ranking = {
                name: None if "log_loss" in name else value
                for name, value in self.progressive.items()
            }
            object.__setattr__(self, "progressive", ranking)

    @property
    def health(self) -> Health:
        if self.assessment:
            return self.assessment.health
        return Observations(self.calendar, self.incidents).health()

    @property
    def metric(self) -> str:
        """The metric that decides harm. It is a column of `windows`."""
        return self.assessment.metric if self.assessment else "loss_ratio"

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
        dated = pa.timestamp("us", self.calendar.timezone)
        schema = self.windows.schema
        return self.windows.cast(
            schema.set(0, pa.field("start", dated)).set(1, pa.field("end", dated))
        )

    def window_counts(self) -> dict[str, int]:
        counts = self.windows["state"].value_counts().to_pylist()
        states = Counter({each["values"]: each["counts"] for each in counts})
        return {
            "total": states.total(),
            "compared": sum(states[state] for state in COMPARED),
            "warning": states["warning"],
            "alarm": states["alarm"],
        }

    def cost(self, incident: Incident) -> Cost:
        return cost_of(incident, self._figures, self.metric, self.calendar.reference_windows)

    def trial(self, incident: Incident) -> Trial | None:
        """The challenger that was promoted for an incident or, if none was, the latest."""
        trials = [trial for trial in self.trials if trial.incident == incident.number]
        return max(reversed(trials), key=lambda trial: trial.outcome == "promoted", default=None)

    def led_to_better_model(self, incident: Incident) -> bool:
        trial = self.trial(incident)
        if trial is None or trial.outcome != "promoted" or (trial.gain or 0) < _BETTER_BY:
            return False
        if incident.harm and incident.harm.is_open:
            return False
        first = self._figures.place_of(trial.end or trial.start)
        ratio = self._figures[first : first + self.calendar.full_windows // 4].mean("loss_ratio")
        return ratio is None or ratio <= 1 - _BETTER_BY or self.task == "regress"

    def next_step(self, incident: Incident) -> str:
        """What a person should do about an incident."""
        harm = incident.harm
        trial = self.trial(incident)
        accept = f"accept it with `eddyline incidents FOLDER --accept {incident.number}`"
        if incident.end is not None:
            return "Nothing: it is over."
        if any(signal.statistic == MISSING_LABELS for signal in incident.signals):
            return "Check the feed of labels. Until they return, harm can't be seen."
        if harm and harm.is_open:
            if trial and trial.outcome == "on trial":
                return "A challenger is on trial. Meanwhile, look for a fault in the data."
            where = f" where {main.name}" if (main := incident.main_segment) else ""
            return f"Look for a fault in the data{where}. If there is none, retrain, or {accept}."
        if incident.status == "pending":
            return "Check whether the change is meant. Labels will show whether it harms."
        return f"If the change is meant, {accept}. If not, mend the data."

    def incident_facts(self, incident: Incident) -> dict[str, Any]:
        trial = self.trial(incident)
        times = ("start", "alarm_at", "end", "retrained_at")
        return {
            "number": incident.number,
            **{name: self.when(getattr(incident, name)) for name in times},
            "status": incident.status,
            "harm": incident.harm and incident.harm.course,
            "severity": incident.severity,
            "acknowledged": incident.acknowledged,
            "accepted": incident.accepted,
            "signals": [self._dated(asdict(signal)) for signal in incident.signals],
            "markers": incident.markers,
            "segments": [
                {"name": each.name, "is_main": each.is_main, **asdict(each)}
                for each in incident.segments
            ],
            "cost": self._dated(self.cost(incident)._asdict()),
            "challenger": trial and {"outcome": trial.outcome, "gain": trial.gain},
            "next_step": self.next_step(incident),
        }

    def assessment_facts(self) -> dict[str, Any]:
        """The health, and the model's latest metrics and estimates."""
        facts: dict[str, Any] = {"health": self.health.state, "health_reason": self.health.reason}
        if (found := self.assessment) is None or not (found.latest or found.estimated):
            return facts
        facts["performance"] = self._dated(
            {
                "metric": found.metric,
                "level": found.level,
                "reference_period": found.reference,
                "positive": found.positive,
                "threshold": found.threshold,
                "latest": found.latest,
                "latest_period": found.latest_period,
                "estimated": found.estimated,
                "estimated_period": found.estimated_period,
            }
        )
        if compared := found.comparison:
            facts["comparison"] = compared._asdict() | {"difference": compared.difference._asdict()}
        return facts

    def exit_status(self, fail_on: str | None, new_rows: int) -> int:
        """For `--fail-on`, which speaks of the last `new_rows` rows, and of harm that goes on."""
        if fail_on is None:
            return PASSED
        added = self.windows[self._first_window_of(new_rows) :]
        since = added["start"][0].as_py() if len(added) else None
        unheeded = [i for i in self.incidents if not (i.acknowledged or i.accepted)]
        if any(_fails(incident, fail_on, since) for incident in unheeded):
            return FAILED
        is_known = any(i.harm and (i.harm.is_open or i.accepted) for i in self.incidents)
        if self.health.state == "degraded" and not is_known:  # no better than the base rate
            return FAILED
        is_blind = fail_on == "confirmed" and self.label and self.health.state == "unknown"
        is_compared = set(added["state"].to_pylist()) & set(COMPARED)
        return PASSED if is_compared and not is_blind else NOTHING_COMPARED

    def verdict(self) -> str:
        """The state of things, in a sentence."""
        found = self._found()
        skill = self._skill()
        return f"The model {skill}; {found}." if skill else f"{found[0].upper()}{found[1:]}."

    @cached_property
    def _figures(self) -> WindowSpan:
        return WindowSpan(self.windows)

    def _found(self) -> str:
        compared = self.window_counts()["compared"]
        if not self.incidents and compared:
            return f"nothing changed in {counted(compared, 'compared window')}"
        if not self.incidents:
            return "no window was compared, since the data ends before its reference does"
        found = f"the watch opened {counted(len(self.incidents), 'incident')}"
        if self.progressive:
            confirmed = sum(incident.status == "confirmed" for incident in self.incidents)
            found += f", of which {confirmed or 'none'} harmed the model"
        if improved := sum(map(self.led_to_better_model, self.incidents)):
            found += f" and {improved} led to a better one"
        if unended := sum(incident.end is None for incident in self.incidents):
            found += f" ({unended} still open)"
        return found

    def _skill(self) -> str | None:
        """Over the whole stream. Another model's scores of classes are calibrated first."""
        name, rival = (
            ("rmse", "the mean") if self.task == "regress" else ("log_loss", "the base rate")
        )
        loss, baseline, recent = (
            self.progressive.get(f"{whose}{name}") for whose in ("", "baseline_", "recent_")
        )
        if baseline and self.policy is None and self.task == "classify":
            ratio = self._figures.mean("loss_ratio")
            loss = loss if ratio is None else ratio * baseline
        if loss is None or not baseline:
            return None
        if loss >= baseline:
            return f"doesn't beat {rival}"
        skill = f"beats {rival} by {1 - loss / baseline:.0%}"
        if recent is None or recent > (1 - _RECENT_MATTERS) * baseline:
            return skill
        if loss >= recent:
            return f"{skill}, but not a guess from the last few labels"
        return f"{skill}, and a guess from the last few labels by {1 - loss / recent:.0%}"

    def _first_window_of(self, new_rows: int) -> int:
        """The index of the first window after those that earlier commands filled."""
        if new_rows >= self.rows:
            return 0
        rows = self.windows["rows"].to_numpy()
        from_each = np.cumsum(rows[::-1])[::-1]
        are_old = (rows > 0) & (new_rows - (from_each - rows) <= _STRAGGLERS * rows)
        are_old[-1:] &= not new_rows
        return int(np.flatnonzero(are_old).max(initial=-1)) + 1

    def _dated(self, facts: dict[str, Any]) -> dict[str, Any]:
        """With each period, a pair of times, as those are shown."""
        periods = {
            name: [self.when(time) for time in value]
            for name, value in facts.items()
            if isinstance(value, tuple) and (name in ("before", "during") or "period" in name)
        }
        return facts | periods


def _fails(incident: Incident, fail_on: str, since: int | None) -> bool:
    """Whether an incident is of the kind asked for, and shows in the windows from `since` on."""
    harm = incident.harm
    if harm and harm.is_open:
        return True
    if since is None or (fail_on == "confirmed" and incident.status != "confirmed"):
        return False
    times = [max(harm.confirmed_at, harm.until)] if harm else [incident.alarm_at]
    if fail_on == "alarm":
        times += [incident.alarm_at, incident.seen_until or incident.alarm_at]
        # That a window was short of events is known only once the next one has begun.
        if incident.alarm_at == since and incident.signals[0].statistic == "event_rate":
            return True
    return max(times) > since
