"""Posting one alert to a URL. That URL is often its only password, so no message holds it."""

import json
import os
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from eddyline.base.errors import InputError
from eddyline.runtime.sinks.alerts import Alert, bodies

AUTHORIZATION_VARIABLE = "EDDYLINE_WEBHOOK_AUTHORIZATION"
ROUTING_KEY_VARIABLE = "EDDYLINE_PAGERDUTY_KEY"
TIMEOUT_SECONDS = 10.0

#: Statuses that find fault with the body, and so say nothing of how another alert would fare.
_BAD_BODY = (400, 413, 422)
#: A receiver that asks for a longer pause than this is asked again after it.
_LONGEST_RETRY_AFTER = 3600.0


class Refusal(NamedTuple):
    """Why an alert wasn't accepted."""

    cause: str
    #: How many seconds the receiver asked to be left alone.
    retry_after: float = 0.0
    of_body: bool = False


class Webhook:
    def __init__(self, url: str, format: str = "json") -> None:
        if not _is_web_address(url):
            raise InputError("--webhook needs a URL such as https://example.org/hook.")
        self._url = url
        self._format = format
        self._authorization = _secret(AUTHORIZATION_VARIABLE)
        self._routing_key = _secret(ROUTING_KEY_VARIABLE) if format == "pagerduty" else None
        if format == "pagerduty" and not self._routing_key:
            raise InputError(
                "--webhook-format pagerduty needs the service's integration key. "
                f"Set {ROUTING_KEY_VARIABLE}."
            )

    def post(self, alert: Alert) -> Refusal | None:
        """Returns None if the receiver accepted it."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": alert.id}
        if self._authorization:
            headers["Authorization"] = self._authorization
        for body in bodies(alert, self._format, self._routing_key):
            if refusal := self._request(body, headers):
                return refusal
        return None

    def _request(self, body: Any, headers: dict[str, str]) -> Refusal | None:
        from http.client import HTTPException
        from urllib import request

        # With no handler of errors, every status comes back as it is, and no redirect is followed.
        opener = request.OpenerDirector()
        for handler in (request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler):
            opener.add_handler(handler())
        posting = request.Request(self._url, json.dumps(body, allow_nan=False).encode(), headers)
        try:
            with opener.open(posting, timeout=TIMEOUT_SECONDS) as answer:
                return _refusal(answer.status, answer.headers.get("Retry-After", ""))
        except (OSError, HTTPException, ValueError) as error:
            return Refusal(type(getattr(error, "reason", error)).__name__)


def _refusal(status: int, retry_after: str) -> Refusal | None:
    if 200 <= status < 300:
        return None
    hint = ", a redirect, so give the address that it leads to" if 300 <= status < 400 else ""
    return Refusal(f"status {status}{hint}", _seconds(retry_after), status in _BAD_BODY)


def _seconds(retry_after: str) -> float:
    """The header is a count of seconds, or a date."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\s*\d+(\.\d+)?\s*", retry_after):
            seconds = float(retry_after)
        else:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)


def _secret(variable: str) -> str | None:
    secret = os.environ.get(variable, "").strip()
    if not (secret.isascii() and secret.isprintable()):
        raise InputError(f"{variable} must be one line of ASCII text.")
    return secret or None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    sendable = re.fullmatch("[!-~]+", url) is not None
    return parts.scheme in ("http", "https") and reachable and sendable and not parts.username
