"""Where predictions and incidents go besides the run folder: topics and a webhook."""

from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.errors import log
from eddyline.base.options import Running
from eddyline.runtime.run_folder import RunFolder
from eddyline.runtime.sinks.alerts import Alert, Facts, columns_of
from eddyline.runtime.sinks.outbox import Outbox
from eddyline.runtime.sinks.webhook import Webhook
from eddyline.sources.kafka.client import Publisher
from eddyline.sources.zones import iso_text

_PROGRESS = {"unlabelled": 0, "pending": 0, "unconfirmed": 1, "confirmed": 2}


class _Stage(NamedTuple):
    """How far an incident has got. Each step forward is worth an alert."""

    judged: int
    retrained: bool
    ended: bool

    @classmethod
    def of(cls, incident: Facts) -> "_Stage":
        return cls(
            judged=_PROGRESS[incident["status"]],
            retrained=incident["retrained_at"] is not None,
            ended=incident["end"] is not None,
        )


class _Told(NamedTuple):
    """An incident as it was last seen, and the furthest that its receivers know it to have got."""

    incident: Facts
    stage: _Stage


class Sinks:
    def __init__(self, running: Running, folder: RunFolder) -> None:
        webhook = Webhook(running.webhook, running.webhook_format) if running.webhook else None
        self._predictions = _publisher(running.publish, running)
        self._incidents = _publisher(running.publish_incidents, running)
        self._folder = folder
        self._outbox = Outbox(folder, webhook)
        #: Read from the folder when it is first needed, by when a restart has cleared it.
        self._told: dict[int, _Told] | None = None

    @property
    def takes_predictions(self) -> bool:
        return self._predictions is not None

    @property
    def alerts_waiting(self) -> int:
        return len(self._outbox)

    def send_predictions(self, predictions: pa.Table) -> None:
        if self._predictions:
            plain = pa.table(list(map(_plain, predictions.columns)), predictions.schema.names)
            self._predictions.send(plain.to_pylist(), key="row")

    def tell(self, incidents: list[Facts], source: str, *, aloud: bool) -> None:
        """Pass on the incidents that are new, or have got further than they had.

        Call this before they are written to the folder, whose record counts as told.
        """
        if self._told is None:
            if self._folder.began_afresh:
                self._outbox.rename_sender()
            earlier = self._folder.read_incidents()
            self._told = {facts["number"]: _Told(facts, _Stage.of(facts)) for facts in earlier}
        told = dict(self._told)
        alerts = []
        for incident in incidents:
            before = _same_incident(told.get(incident["number"]), incident)
            stage = _Stage.of(incident)
            now = _Stage._make(map(max, stage, before.stage)) if before else stage
            worse = _got_worse(before.incident, incident) if before else False
            reopened = bool(before and _was_reopened(before.incident, incident))
            told[incident["number"]] = _Told(incident, stage if reopened else now)
            if before is None or now != before.stage or worse or reopened:
                alerts.append(self._alert(incident, source, first=before is None, worse=worse))
        if alerts:
            self._send(alerts, aloud)
        self._told = told

    def flush(self) -> None:
        for publisher in filter(None, (self._predictions, self._incidents)):
            publisher.flush()

    def close(self) -> None:
        self._outbox.close()

    def _alert(self, incident: Facts, source: str, *, first: bool, worse: bool) -> Alert:
        stage = _Stage.of(incident)
        states = {
            incident["status"]: stage.judged,
            "retrained": stage.retrained,
            "worse": worse,
            "ended": stage.ended,
        }
        shown = [state for state, holds in states.items() if holds] or ["open"]
        detail = incident["signals"][0]["detail"]
        key = f"{self._outbox.sender}-{incident['number']}"
        level = [f"{incident.get('severity', 0):.3g}"] * worse
        return Alert(
            id="-".join([key, str(incident["alarm_at"]), *shown, *level]),
            incident_key=key,
            raised_at=datetime.now(UTC).isoformat(timespec="seconds"),
            first=first,
            text=f"Incident {incident['number']} ({', '.join(shown)}): {detail}",
            source=source,
            incident=incident,
        )

    def _send(self, alerts: list[Alert], aloud: bool) -> None:
        if self._outbox.in_use:
            self._outbox.add(alerts)
        if self._incidents:
            messages = [{"text": a.text, "source": a.source, **a.incident} for a in alerts]
            self._incidents.send(messages, key="number")
            self._incidents.flush()
        for alert in alerts if aloud else ():
            log.warning(alert.text)


def _publisher(url: str | None, running: Running) -> Publisher | None:
    return Publisher(url, running.kafka_config) if url else None


def _same_incident(told: _Told | None, incident: Facts) -> _Told | None:
    """An incident of an unfinished window may come to nothing, and leave its number to another."""
    if told is None:
        return None
    same_alarm = told.incident["alarm_at"] == incident["alarm_at"]
    return told if same_alarm or columns_of(told.incident) & columns_of(incident) else None


def _got_worse(before: Facts, now: Facts) -> bool:
    """An acknowledgement lapses when its incident gets worse."""
    return bool(before.get("acknowledged")) and not now.get("acknowledged") and now["end"] is None


def _was_reopened(before: Facts, now: Facts) -> bool:
    """Late labels may show that an incident which had ended is doing harm."""
    return before["end"] is not None and now["end"] is None and now["status"] == "confirmed"


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As JSON can hold it."""
    if pa.types.is_timestamp(column.type):
        return iso_text(column)
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, None)
    return column
