"""The report's words for an incident: how it stands, what it cost, and what was done."""

from typing import NamedTuple

from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Incident
from eddyline.drift.performance.cost import Cost, Period
from eddyline.drift.performance.health import State
from eddyline.drift.performance.judge import ESTIMATE, HARM, LABEL_RATE, MISSING_LABELS
from eddyline.drift.performance.wording import shown
from eddyline.loop.record import Record
from eddyline.models.segments import Segment
from eddyline.report.page import AMBER, BLUE, MUTED, RED, number
from eddyline.report.timeline import moment, period

#: The signals that come from labels and scores, and say nothing of any input column.
OF_THE_MODEL = (HARM, ESTIMATE, LABEL_RATE, MISSING_LABELS)

HEALTH_TONES: dict[State, str] = {
    "healthy": "good",
    "degraded": "bad",
    "changing": "warn",
    "unknown": "neutral",
}


class Standing(NamedTuple):
    words: str
    tone: str
    colour: str


#: By status, the most serious first.
STANDINGS = {
    "confirmed": Standing("harmed the model", "bad", RED),
    "pending": Standing("awaiting labels", "warn", AMBER),
    "unlabelled": Standing("data changed", "info", BLUE),
    "unconfirmed": Standing("harm not shown", "neutral", MUTED),
}

_COURSES = {
    "new": "It is too soon to tell whether this will last.",
    "lasting": "It has lasted.",
    "passed": "It passed without retraining.",
    "repaired": "Retraining repaired it.",
    "settled": "The model is sound, and has settled at a lower level.",
    "accepted": "The lower level was accepted.",
}


def needs_action(incident: Incident) -> bool:
    return incident.end is None and not (incident.acknowledged or incident.accepted)


def action(record: Record, incident: Incident) -> str:
    """What was done about an incident, or how it stands, in a few words."""
    trial = record.trial(incident)
    if incident.accepted:
        return "accepted"
    if incident.end is None:
        return "open, acknowledged" if incident.acknowledged else "still open"
    if incident.retrained_at is not None:
        return f"retrained {moment(incident.retrained_at, record.calendar)}"
    if incident.harm and incident.harm.course == "passed":
        return "recovered"
    return "retraining didn't help" if trial and trial.outcome == "dropped" else "over"


def cost_in_words(incident: Incident, cost: Cost) -> str | None:
    """What follows from the one measure. The panel gives its periods."""
    if (words := cost.in_words()) is None:
        return None
    if incident.harm:
        meaning = _COURSES[incident.harm.course]
    elif cost.is_estimate:
        meaning = "That is from the scores alone, and can't see a change in the label's rule."
    elif incident.status == "pending":
        meaning = "More labels will tell whether that is harm."
    else:
        meaning = "Labels don't show harm beyond the model's routine ups and downs."
    return f"The model's {words}. {meaning}"


def comparison_in_words(before: Period | None, during: Period | None, calendar: Calendar) -> str:
    """The two periods that a figure compares. A reference file has no dates."""
    reference = period(before, calendar) if before else "the reference"
    return f"{period(during, calendar) if during else 'the incident'}, against {reference}"


def inputs_held_still(incident: Incident) -> bool:
    return bool(incident.harm) and all(s.statistic in OF_THE_MODEL for s in incident.signals)


def segment_in_words(segment: Segment, record: Record) -> str:
    words = f"{segment.name} ({segment.share:.0%} of rows): "
    if segment.label is not None and segment.label_before is not None:
        form = "mean" if record.task == "regress" else "share"
        before, during = (shown(form, rate) for rate in (segment.label_before, segment.label))
        words += f"{record.label} went from {before} to {during}; "
    if segment.loss_before is None:
        return f"{words}loss {number(segment.loss)}, and {number(segment.loss_elsewhere)} elsewhere"
    return f"{words}loss went from {number(segment.loss_before)} to {number(segment.loss)}"


def retraining_in_words(record: Record, incident: Incident) -> str | None:
    trial = record.trial(incident)
    if trial is None:
        return None
    began = f"A challenger was started {moment(trial.start, record.calendar)}."
    if trial.gain is not None:
        loss = "squared error" if record.task == "regress" else "log loss"
        size = f"{abs(trial.gain):.1%}"
        direction = "lower" if trial.gain > 0 else "higher"
        lead = "the same as" if size == "0.0%" else f"{size} {direction} than"
        began += f" On later labels, its {loss} was {lead} the model's."
    if trial.end is None:
        return f"{began} It is still on trial."
    fate = "It took over" if trial.outcome == "promoted" else "It had no clear win, and was dropped"
    return f"{began} {fate} {moment(trial.end, record.calendar)}."
