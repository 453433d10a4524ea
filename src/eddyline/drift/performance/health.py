"""How a model is now. It is never called healthy without evidence."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from eddyline.base.units import Span
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Harm, Incident
from eddyline.drift.performance import wording
from eddyline.models.full_metrics import Interval

State = Literal["healthy", "degraded", "changing", "unknown"]


class Health(NamedTuple):
    state: State
    reason: str


class Comparison(NamedTuple):
    """A second column of scores, against the one that is judged, on the same rows."""

    score: str
    against: str
    #: "log_loss" or "mae", and each column's.
    metric: str
    values: tuple[float, float]
    #: The first less the second.
    difference: Interval


@dataclass(frozen=True)
class Assessment:
    """What is known of the model, as plain values."""

    health: Health
    #: The metric that decides harm, and the level that it is held to.
    metric: str = "loss_ratio"
    level: float | None = None
    #: The start and end of the reference that gave the level. None if that was a file.
    reference: tuple[int, int] | None = None
    #: The metrics of the latest period whose labels are in, and that period's start and end.
    latest: dict[str, float] = field(default_factory=dict)
    latest_period: tuple[int, int] | None = None
    #: Estimates for the latest period of scores.
    estimated: dict[str, float] = field(default_factory=dict)
    estimated_period: tuple[int, int] | None = None
    #: Of two classes, the one that scores stand for, and the score from which a row counts as one.
    positive: str | None = None
    threshold: float | None = None
    #: If not, the scores only rank, and their log loss and Brier score are after calibration.
    are_probabilities: bool = True
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Observations:
    """What health is decided from."""

    calendar: Calendar
    incidents: list[Incident]
    has_scores: bool = False
    #: Why labels say nothing of the present. None if they do.
    no_evidence: str | None = None
    #: Such as "AUC is 0.91", over the latest labelled stretch; its length and age, in windows.
    standing: str = ""
    windows: int = 0
    age: int = 0
    beats_baseline: bool = True
    is_suspect: bool = False
    #: The metric's value over that stretch.
    value: float = 0.0

    def health(self) -> Health:
        unended = [incident for incident in self.incidents if incident.end is None]
        if harmful := [i for i in unended if i.harm and i.harm.is_open]:
            reason = f"{_harm_in_words(harmful[-1])} {self.no_evidence or ''}"
            return Health("degraded", reason.strip())
        changes = [i for i in unended if not i.accepted]
        change = ""
        if changes:
            change = f" Incident {changes[-1].number} is open: {changes[-1].signals[0].detail}."
        if any(incident.signals[0].statistic == "silence" for incident in changes):
            return Health("unknown", f"No events are coming.{change}")
        if not self.has_scores and changes:
            return Health("changing", change.strip())
        if not self.has_scores:
            return Health("unknown", "There are no scores to judge. No incident is open.")
        if self.no_evidence:
            return Health("unknown", self.no_evidence + change)
        lately = f"{self._lately()}, the model's {self.standing}."
        last = max((i for i in self.incidents if i.harm), key=_harm_end, default=None)
        course = last.harm.course if last and last.harm else None
        if not self.beats_baseline:
            known = (
                f", as accepted with incident {last.number}"
                if last and course == "accepted"
                else ""
            )
            return Health(
                "degraded", f"The model does no better than the base rate{known}. {lately}"
            )
        if self.is_suspect:
            return Health("changing", f"{lately} That may be harm: more labels will tell.{change}")
        if changes:
            return Health("changing", lately + change)
        if last and last.harm and course == "settled" and _is_still_lower(last.harm, self.value):
            what = "kept learning" if last.retrained_at is None else "was retrained"
            lately += f" It {what} after incident {last.number}, and has settled lower."
        elif last and course == "accepted":
            lately += f" That lower level was accepted with incident {last.number}."
        return Health("healthy", lately)

    def _lately(self) -> str:
        length, age = (
            Span(windows * self.calendar.window, self.calendar.timed)
            for windows in (self.windows, self.age)
        )
        return f"Over {length} up to {age} ago" if self.age else f"Over the last {length}"


def _is_still_lower(harm: Harm, value: float) -> bool:
    return (value - harm.before) * (harm.during - harm.before) > 0


def _harm_end(incident: Incident) -> int:
    return incident.harm.until if incident.harm else 0


def _harm_in_words(incident: Incident) -> str:
    assert incident.harm is not None
    kind = "is lasting harm" if incident.harm.course == "lasting" else "is harming the model"
    where = f", mostly where {main.name}" if (main := incident.main_segment) else ""
    return f"Incident {incident.number} {kind}: {wording.cost(incident.harm)}{where}."
