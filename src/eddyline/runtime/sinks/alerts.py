"""What is said of an incident, and the body that each kind of receiver takes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

Facts = dict[str, Any]

#: PagerDuty's limit on a summary is the lowest of any receiver's.
_MOST_CHARACTERS = 1000
#: Alertmanager takes an alert as over once its end has passed, so an open one ends far ahead.
_OPEN_FOR = timedelta(days=365)


@dataclass(frozen=True)
class Alert:
    """One piece of news about an incident."""

    #: The same for every try, so that a receiver can tell a repeat.
    id: str
    #: The same for all alerts about one incident.
    incident_key: str
    #: By the wall clock, in ISO 8601.
    raised_at: str
    #: Whether it is the first about its incident.
    first: bool
    text: str
    source: str
    #: Its line in `incidents.jsonl`.
    incident: Facts

    @property
    def ended(self) -> bool:
        return self.incident["end"] is not None

    @property
    def severity(self) -> str:
        return "critical" if self.incident["status"] == "confirmed" else "warning"

    @property
    def summary(self) -> str:
        return _shortened(self.text)

    @property
    def context(self) -> str:
        return _shortened(f"Since {self.incident['start']}, in {self.source}")


def columns_of(incident: Facts) -> set[str]:
    return {column for signal in incident["signals"] for column in signal["columns"]}


def bodies(alert: Alert, format: str, routing_key: str | None = None) -> list[Any]:
    """What to post for an alert, in order. `routing_key` is PagerDuty's."""
    if format == "pagerduty":
        return [{"routing_key": routing_key, **event} for event in _pagerduty(alert)]
    return [_FORMATS[format](alert)]


def _json(alert: Alert) -> Facts:
    return {"text": _chat_safe(alert.text), "source": alert.source, **alert.incident}


def _slack(alert: Alert) -> Facts:
    def plain(text: str) -> Facts:
        return {"type": "plain_text", "text": text, "emoji": False}

    section = {"type": "section", "text": plain(alert.summary)}
    context = {"type": "context", "elements": [plain(alert.context)]}
    return {"text": _chat_safe(alert.summary), "blocks": [section, context]}


def _teams(alert: Alert) -> Facts:
    def plain(text: str, **style: Any) -> Facts:
        """A text run, unlike a text block, isn't read as Markdown."""
        return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}

    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [plain(alert.summary, weight="bolder"), plain(alert.context, isSubtle=True)],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}


def _pagerduty(alert: Alert) -> list[Facts]:
    """An incident that was over before anyone heard of it is raised, and then resolved."""
    payload = {
        "summary": alert.summary,
        "source": _shortened(alert.source),
        "severity": alert.severity,
        "timestamp": alert.raised_at,
        "custom_details": alert.incident,
    }
    event = {"dedup_key": alert.incident_key, "client": "Eddyline", "payload": payload}
    actions = ["trigger"] * (alert.first or not alert.ended) + ["resolve"] * alert.ended
    return [{"event_action": action, **event} for action in actions]


def _alertmanager(alert: Alert) -> list[Facts]:
    """Labels are an alert's identity there, so a change of severity ends one and starts another."""

    def posted(severity: str, firing: bool) -> Facts:
        end = datetime.fromisoformat(alert.raised_at) + firing * _OPEN_FOR
        return {
            "labels": {
                "alertname": "EddylineIncident",
                "incident": alert.incident_key,
                "severity": severity,
            },
            "annotations": {"summary": alert.summary, "description": alert.context},
            "startsAt": alert.raised_at,
            "endsAt": end.isoformat(),
        }

    other = "warning" if alert.severity == "critical" else "critical"
    superseded = [] if alert.first else [posted(other, firing=False)]
    return [posted(alert.severity, firing=not alert.ended), *superseded]


def _chat_safe(text: str) -> str:
    """Chat services show `text`, and would take a value such as <!channel> as a command."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"


_FORMATS: dict[str, Callable[[Alert], Any]] = {
    "json": _json,
    "slack": _slack,
    "teams": _teams,
    "alertmanager": _alertmanager,
}
