"""Posting incidents to a URL, from a thread of its own so that the stream never waits."""

import json
import queue
import threading
import time
from typing import Any
from urllib.parse import urlsplit

from eddyline.base.errors import InputError, log

TIMEOUT_SECONDS = 5.0
#: The pause before each try.
PAUSES = (0.0, 0.5, 2.0)
_MOST_WAITING = 1000


class Webhook:
    """A hook's URL is often its only password, so no message holds it."""

    def __init__(self, url: str) -> None:
        if not _is_web_address(url):
            raise InputError("--webhook needs a URL such as https://example.org/hook.")
        self._url = url
        self._waiting: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._deliver, name="eddyline-webhook", daemon=True)
        self._closed = False

    def send(self, incident: dict[str, Any]) -> None:
        if self._thread.ident is None:
            self._thread.start()
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put(incident)
        else:
            _give_up(incident, "too many are waiting")

    def close(self) -> None:
        """Wait a little for what hasn't been delivered."""
        if self._thread.is_alive():
            self._waiting.put(None)
            self._thread.join(TIMEOUT_SECONDS)
            self._closed = True
            if self._thread.is_alive():
                log.warning("The webhook isn't answering, so some incidents weren't posted.")

    def _deliver(self) -> None:
        while (incident := self._waiting.get()) and not self._closed:
            for pause in PAUSES:
                time.sleep(pause)
                if (failure := self._post(incident)) is None:
                    break
            else:
                _give_up(incident, failure)

    def _post(self, incident: dict[str, Any]) -> str | None:
        """Returns what went wrong, if anything did."""
        from http.client import HTTPException
        from urllib.request import HTTPError, Request, urlopen

        body = json.dumps(incident, allow_nan=False).encode()
        request = Request(self._url, body, {"Content-Type": "application/json"})
        try:
            urlopen(request, timeout=TIMEOUT_SECONDS).close()
        except HTTPError as error:
            return f"status {error.code}"
        except (OSError, HTTPException, ValueError) as error:
            return type(getattr(error, "reason", error)).__name__
        return None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not parts.username


def _give_up(incident: dict[str, Any], cause: str | None) -> None:
    log.warning(f"Incident {incident['number']} wasn't posted to the webhook: {cause}.")
