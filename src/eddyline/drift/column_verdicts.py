"""A verdict for each column, on the latest rows."""

from dataclasses import dataclass
from typing import Literal

from eddyline.drift.incidents.records import Incident, Verdict
from eddyline.drift.incidents.tracker import LEANING, IncidentTracker
from eddyline.drift.reference.targets import TestTargets

Outcome = Literal["changed", "same", "unknown", "muted", "not watched"]


@dataclass(frozen=True)
class ColumnVerdict:
    column: str
    verdict: Outcome
    #: How it changed, or why it wasn't compared. None if it is the same.
    reason: str | None = None
    #: In the latest window, as in `Effect`.
    psi: float | None = None
    jensen_shannon: float | None = None
    wasserstein: float | None = None


def column_verdicts(
    latest: Verdict | None, tracker: IncidentTracker, targets: TestTargets, muted: list[str]
) -> list[ColumnVerdict]:
    """For the watched columns and the scores: those that changed first, and by PSI."""
    strengths = latest.strengths if latest else {}
    effects = latest.effects if latest else {}
    changed: dict[str, Incident] = {}
    for target, flag in tracker.flags.items():
        is_current = latest and tracker.calendar.bounds(flag.last)[1] >= latest.end
        if is_current or strengths.get(targets.names[target], 0) >= LEANING:
            changed |= dict.fromkeys(targets.columns(target), tracker.incidents[flag.incident])

    scored = (channel.column for channel in targets.layout.channels if channel.scored)
    found = []
    for column in dict.fromkeys([*targets.layout.watched, *scored]):
        verdict: Outcome = "same"
        reason = None
        if column in muted:
            verdict = "muted"
        elif column in changed:
            verdict = "changed"
            reason = _how(column, changed[column])
        elif column not in strengths:
            verdict = "unknown"
            reason = "it has no reference yet"
        sizes = effects[column]._asdict() if column in effects else {}
        found.append(ColumnVerdict(column, verdict, reason, **sizes))
    return sorted(found, key=lambda held: (held.verdict != "changed", -(held.psi or 0)))


def _how(column: str, incident: Incident) -> str:
    own = (signal.detail for signal in incident.signals if column in signal.columns)
    return next(own, f"part of incident {incident.number}").removeprefix(f"{column}: ")
