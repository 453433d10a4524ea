"""The report's words: how the model is now, and what each incident cost."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from eddyline.base.columns import as_numbers
from eddyline.base.units import Span
from eddyline.drift.incidents.records import Incident
from eddyline.loop.record import Record
from eddyline.report.page import AMBER, BLUE, MUTED, RED, number
from eddyline.report.timeline import moment

#: The loss must be this much nearer to the base rate's than it was, for a model to be degraded.
_DEGRADED = 0.05


class Standing(NamedTuple):
    words: str
    tone: str
    colour: str


STANDINGS = {
    "confirmed": Standing("raised the loss", "bad", RED),
    "pending": Standing("awaiting labels", "warn", AMBER),
    "unconfirmed": Standing("no harm seen", "neutral", MUTED),
    "unlabelled": Standing("data changed", "info", BLUE),
}


class Vocabulary(NamedTuple):
    """What a task's loss and its baseline are called."""

    key: str
    loss: str
    loss_title: str
    rival: str

    @classmethod
    def of(cls, record: Record) -> Self:
        if record.task == "regress":
            return cls("rmse", "RMSE", "RMSE", "the mean")
        return cls("log_loss", "log loss", "Log loss", "the base rate")

    def shown(self, loss: Any) -> Any:
        """Records hold mean squared error, and readers get its root."""
        return loss**0.5 if self.key == "rmse" else loss


class Headline(NamedTuple):
    """How things stand at the end of the stream."""

    word: str
    tone: str
    reason: str


def health(record: Record) -> Headline:
    terms, incidents = Vocabulary.of(record), record.incidents
    lately, ratio, skill = _latest_skill(record)
    if ratio is not None and ratio >= 1:
        return Headline("Needs attention", "bad", f"{lately} the model didn't beat {terms.rival}.")
    if not record.window_counts()["compared"]:
        return Headline("Not watched yet", "info", "Give more data, or a shorter --reference.")
    if harmful := [incident for incident in incidents if incident.status == "confirmed"]:
        last = harmful[-1]
        if last.end is None and last.retrained_at is None:
            reason = f"Incident {last.number} raised the loss and is still open. {skill}"
            return Headline("Needs attention", "bad", reason)
        cost = record.cost(replace(last, end=None, retrained_at=None))
        before = _ratio(cost.loss_before, cost.baseline_loss_before, terms)
        since = _ratio(cost.loss, cost.baseline_loss, terms)
        if before and since and ratio and min(since, ratio) > before + _DEGRADED:
            reason = f"{skill} Before incident {last.number}, that was {1 - before:.0%}."
            return Headline("Weaker than it was", "warn", reason)
    if unjudged := [
        i for i in incidents if i.end is None and i.status in ("pending", "unlabelled")
    ]:
        reason = f"Incident {unjudged[-1].number} is open, and no labels say yet whether it harms."
        return Headline("Changing", "warn", f"{reason} {skill}")
    if ratio is None:
        return Headline("Steady", "good", "No change is under way.")
    return Headline("Healthy", "good", skill)


def action(record: Record, incident: Incident) -> str:
    """What was done about an incident, in a few words."""
    if incident.retrained_at is not None:
        return f"retrained {moment(incident.retrained_at, record.calendar)}"
    if trial := record.trial(incident):
        return "challenger on trial" if trial.outcome == "on trial" else "retraining didn't help"
    return "model kept" if record.model else "logged"


def cost_in_words(record: Record, incident: Incident) -> str:
    terms, cost = Vocabulary.of(record), record.cost(incident)
    if cost.loss is not None and cost.baseline_loss is not None:
        ours = _went(cost.loss_before, cost.loss, terms)
        theirs = _went(cost.baseline_loss_before, cost.baseline_loss, terms)
        return f"The model's {terms.loss} {ours}, while that of {terms.rival} {theirs}."
    if cost.expected_loss is not None:
        return (
            f"No labels are in. The log loss that the scores expect "
            f"{_went(cost.expected_loss_before, cost.expected_loss, terms)}. "
            "This is an estimate, and it can't see a change in the label's rule."
        )
    return "Unknown: that takes a model's scores, and labels."


def retraining_in_words(record: Record, incident: Incident) -> str | None:
    if record.model is None:
        return None
    trial = record.trial(incident)
    if trial is None:
        if incident.status != "confirmed":
            return "None. Only an incident that raises the loss starts a challenger."
        return f"No challenger was started. The policy is {record.policy}."
    began = f"A challenger was started {moment(trial.start, record.calendar)}."
    if trial.gain is not None:
        loss = "squared error" if record.task == "regress" else "log loss"
        lead = f"{abs(trial.gain):.1%} {'lower' if trial.gain > 0 else 'higher'}"
        lead = f"{lead} than" if abs(trial.gain) >= 0.0005 else "the same as"
        began += f" On later labels, its {loss} was {lead} the model's."
    if trial.end is None:
        return f"{began} It is still on trial."
    fate = "It took over" if trial.outcome == "promoted" else "It had no clear win, and was dropped"
    return f"{began} {fate} {moment(trial.end, record.calendar)}."


def _latest_skill(record: Record) -> tuple[str, float | None, str]:
    """The latest labelled stretch, its loss over the baseline's, and a sentence that says so."""
    calendar, terms = record.calendar, Vocabulary.of(record)
    labelled, loss, baseline = (
        as_numbers(record.windows[name]) for name in ("labelled", "loss", "baseline_loss")
    )
    known = np.flatnonzero(labelled)
    latest = known[known > known.max(initial=0) - max(calendar.full_windows // 4, 4)]
    ours, theirs = labelled[latest] @ loss[latest], labelled[latest] @ baseline[latest]
    if not theirs:
        return "", None, ""
    span = Span(int(latest[-1] - latest[0] + 1) * calendar.window, calendar.timed)
    lately, ratio = f"In the last {span}", float(terms.shown(ours / theirs))
    return lately, ratio, f"{lately} the model beat {terms.rival} by {1 - ratio:.0%}."


def _ratio(loss: float | None, baseline: float | None, terms: Vocabulary) -> float | None:
    return float(terms.shown(loss / baseline)) if loss and baseline else None


def _went(before: float | None, during: float, terms: Vocabulary) -> str:
    during = terms.shown(during)
    if not before:
        return f"was {number(during)}"
    before = terms.shown(before)
    return f"went from {number(before)} to {number(during)} ({during / before - 1:+z.0%})"
