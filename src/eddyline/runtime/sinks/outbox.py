"""Alerts that haven't been accepted yet, on disk, and the thread that sends them.

An alert is written here before anything records it as told, and leaves only once its receiver has
accepted it. So it may come twice, but is never lost.
"""

import json
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import asdict

from eddyline.base.errors import InputError, log
from eddyline.base.units import counted
from eddyline.runtime.ownership import OUTBOX
from eddyline.runtime.run_folder import RunFolder
from eddyline.runtime.sinks.alerts import Alert
from eddyline.runtime.sinks.webhook import Refusal, Webhook

#: Seconds to wait after each failure in a row. The last is kept up for as long as it takes.
PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0)
#: A command that is ending leaves the rest to the next one after this many failures in a row,
#: or once this many seconds have gone by, or would have to, with no alert accepted.
LAST_TRIES = 4
PATIENCE_SECONDS = 15.0


class Outbox:
    """Safe to share between threads. Without a `webhook`, alerts only gather."""

    def __init__(self, folder: RunFolder, webhook: Webhook | None = None) -> None:
        self._folder = folder
        self._webhook = webhook
        found = folder.read_lines(OUTBOX, "Delete it to go on without the alerts that it held.")
        saved = found[0] if found else {}
        #: Whether alerts are wanted: there is a webhook, or an earlier command had one.
        self.in_use = bool(webhook or saved)
        #: Tells this run's incidents from those of others that post to the same receiver.
        self.sender: str = saved.get("sender") or _new_name()
        self._alerts = [Alert(**alert) for alert in saved.get("alerts", ())]
        #: By the wall clock, when the receiver said that it may be tried again.
        self._not_before: float = saved.get("not_before", 0.0)
        self._next_try = self._not_before
        self._failures = 0
        self._cause: str | None = None
        self._stopped = False
        self._changed = threading.Condition()
        if webhook:
            threading.Thread(target=self._send, name="eddyline-outbox", daemon=True).start()

    def __len__(self) -> int:
        return len(self._alerts)

    def rename_sender(self) -> None:
        """A new run numbers its incidents from 1 again, and they aren't the old run's."""
        self.sender = _new_name()

    def add(self, alerts: list[Alert]) -> None:
        with self._changed:
            waiting = {alert.id for alert in self._alerts}
            self._alerts += [alert for alert in alerts if alert.id not in waiting]
            self._changed.notify_all()
            self._save()

    def close(self) -> None:
        """Go on sending for as long as the receiver accepts, and say what is left."""
        with self._changed:
            try:
                if self._webhook and not self._stopped:
                    self._drain()
            finally:
                self._stopped = True
                self._changed.notify_all()
        if self._alerts:
            log.warning(self._left_behind())

    def _drain(self) -> None:
        self._failures = 0
        self._next_try = self._not_before
        self._changed.notify_all()
        while waiting := len(self._alerts):
            deadline = time.time() + PATIENCE_SECONDS
            while len(self._alerts) == waiting:
                if self._failures >= LAST_TRIES or max(time.time(), self._next_try) >= deadline:
                    return
                self._changed.wait(deadline - time.time())

    def _send(self) -> None:
        assert self._webhook is not None
        while alert := self._next_alert():
            refusal = self._webhook.post(alert)
            with self._changed:
                if self._stopped:  # the folder may be another process's by now
                    return
                if refusal:
                    self._postpone(alert, refusal)
                else:
                    self._alerts.remove(alert)
                    self._failures = 0
                    self._cause = None
                self._changed.notify_all()
                with suppress(InputError):  # on a full disk, the worst is an alert sent twice
                    self._save()

    def _next_alert(self) -> Alert | None:
        """Wait until one is due. None once the outbox is closed."""
        with self._changed:
            while not self._stopped:
                pause = self._next_try - time.time()
                if self._alerts and pause <= 0:
                    return self._alerts[0]
                self._changed.wait(pause if self._alerts else None)
        return None

    def _postpone(self, alert: Alert, refusal: Refusal) -> None:
        now = time.time()
        self._not_before = now + refusal.retry_after if refusal.retry_after else 0.0
        self._next_try = max(self._not_before, now + PAUSES[min(self._failures, len(PAUSES) - 1)])
        self._failures += 1
        if refusal.of_body:  # other incidents go first, and each one's alerts keep their order
            self._alerts.sort(key=lambda waiting: waiting.incident_key == alert.incident_key)
        if refusal.cause != self._cause:
            self._cause = refusal.cause
            log.warning(f"The webhook didn't take an alert ({self._cause}). It is tried again.")

    def _save(self) -> None:
        alerts = [asdict(alert) for alert in self._alerts]
        saved = {"sender": self.sender, "not_before": self._not_before, "alerts": alerts}
        self._folder.write(OUTBOX, json.dumps(saved, allow_nan=False) + "\n")

    def _left_behind(self) -> str:
        left = f"Not delivered yet: {counted(len(self._alerts), 'alert')}."
        if not self._folder.lasting:
            return f"{left} Give --out a folder, and a later command sends what is left."
        cure = "" if self._webhook else f" To post no more, delete {self._folder.path / OUTBOX}."
        return f"{left} The next command on this folder with --webhook sends them.{cure}"


def _new_name() -> str:
    return f"eddyline-{secrets.token_hex(6)}"
