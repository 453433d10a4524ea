"""Where predictions and incidents go besides the run folder: topics and a webhook."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.errors import log
from eddyline.base.options import Running
from eddyline.runtime.sinks.webhook import Webhook
from eddyline.sources.kafka.client import Publisher

Facts = dict[str, Any]

_PROGRESS = {"unlabelled": 0, "pending": 0, "unconfirmed": 1, "confirmed": 2}


class Sinks:
    def __init__(self, running: Running, told: list[Facts]) -> None:
        """`told` are the incidents as an earlier command on the same run left them."""
        self._webhook = Webhook(running.webhook) if running.webhook else None
        self._predictions, self._incidents = (
            Publisher(url, running.kafka_config) if url else None
            for url in (running.publish, running.publish_incidents)
        )
        self._told = {incident["number"]: _stage(incident) for incident in told}

    @property
    def takes_predictions(self) -> bool:
        return self._predictions is not None

    def send_predictions(self, predictions: pa.Table) -> None:
        if self._predictions:
            plain = pa.table(list(map(_plain, predictions.columns)), predictions.schema.names)
            self._predictions.send(plain.to_pylist(), key="row")

    def tell(self, incidents: list[Facts], source: str, *, aloud: bool) -> None:
        """Pass on the incidents that are new, or have got further than they had."""
        for incident in incidents:
            number, stage = incident["number"], _stage(incident)
            before = self._told.get(number)
            self._told[number] = tuple(map(max, stage, before or stage))
            if self._told[number] != before:
                text = f"{_headline(incident)}: {incident['signals'][0]['detail']}"
                message = {"text": text, "source": source, **incident}
                if aloud:
                    log.warning(text)
                if self._webhook:
                    self._webhook.send(message | {"text": _chat_safe(text)})
                if self._incidents:
                    self._incidents.send([message], key="number")
        if self._incidents:  # the folder's record, which counts as told, is written next
            self._incidents.flush()

    def flush(self) -> None:
        for publisher in filter(None, (self._predictions, self._incidents)):
            publisher.flush()

    def close(self) -> None:
        if self._webhook:
            self._webhook.close()


def _stage(incident: Facts) -> tuple[int, ...]:
    times = (incident[name] is not None for name in ("retrained_at", "end"))
    return _PROGRESS[incident["status"]], *times


def _headline(incident: Facts) -> str:
    judged, retrained, ended = _stage(incident)
    states = [incident["status"]] * bool(judged) + ["retrained"] * retrained + ["ended"] * ended
    return f"Incident {incident['number']} ({', '.join(states) or 'open'})"


def _chat_safe(text: str) -> str:
    """Chat services show `text`, and would take a value such as <!channel> as a command."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As JSON can hold it."""
    if pa.types.is_timestamp(column.type):
        return pc.strftime(column, "%Y-%m-%dT%H:%M:%SZ")
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, None)
    return column
