"""What `/status` says of a service's events, labels and findings."""

from typing import Any

from eddyline.base.units import counted, format_duration
from eddyline.features.roles import SETTLE_ROWS
from eddyline.features.single_values import time_at
from eddyline.loop.record import Record
from eddyline.models.learner import Task
from eddyline.models.metrics import Metrics
from eddyline.service.journal import OUTCOMES, Journal
from eddyline.service.settings import ServiceSettings

_NO_HEALTH = {"health": "unknown", "health_reason": "No event has been served yet."}


def progress_of(
    record: Record | None, journal: Journal, settings: ServiceSettings, task: Task
) -> dict[str, Any]:
    counts = journal.counts()
    incidents = record.incidents if record else []
    scored = record.labelled_rows if record else 0
    decided = counts["matched"] + counts["timed_out"] * settings.timeout
    held = max(decided - scored, 0)
    return {
        "events": {
            "served": counts["events"],
            "repeated": counts["repeated_events"],
            "waiting": counts["events"] - counts["matched"] - counts["timed_out"],
            "timed_out": counts["timed_out"],
            "scored": scored,
            "watched": record.rows if record else 0,
            "out_of_order": record.late_rows + record.stray_rows if record else 0,
        },
        "labels": {name: counts[name] for name in OUTCOMES} | {"held": held},
        "progressive": record.progressive if record else Metrics(task).results(None),
        "calendar": record.calendar.describe() if record else None,
        "watch_begins_at": SETTLE_ROWS,
        "incidents": {
            status: sum(incident.status == status for incident in incidents)
            for status in ("pending", "confirmed", "unconfirmed")
        },
        "open_incidents": sum(incident.end is None for incident in incidents),
        **(record.assessment_facts() if record else _NO_HEALTH),
        "waiting_for": [
            *_holding(held, journal, settings),
            *_waiting_for(record, counts["events"]),
        ],
    }


def _holding(held: int, journal: Journal, settings: ServiceSettings) -> list[str]:
    """Why labels that have come aren't scored yet, and until when."""
    if not (held and settings.delay):
        return []
    reason = (
        f"Held until {format_duration(settings.delay)} after their events were served, so "
        f"that the quicker class isn't learned first: {counted(held, 'label')}."
    )
    if due := journal.next_due():
        reason += f" The first is due at {time_at(due):%Y-%m-%d %H:%M} UTC."
    return [reason]


def _waiting_for(record: Record | None, events: int) -> list[str]:
    """Why the watch hasn't more to show yet, in sentences."""
    reasons = []
    if events < SETTLE_ROWS:
        reasons.append(
            f"The watch is provisional until {SETTLE_ROWS:,} events; {events:,} have come."
        )
    if record and not record.window_counts()["compared"]:
        calendar = record.calendar
        first = calendar.reference_from or calendar.first_whole_window
        end = calendar.bounds(first + calendar.reference_windows)[1]
        moment = (
            f"an event from {record.when(end)}"
            if calendar.timed
            else f"event {end - calendar.origin:,}"
        )
        reasons.append(
            f"The reference is being gathered. The first comparison comes with {moment}."
        )
    return reasons
