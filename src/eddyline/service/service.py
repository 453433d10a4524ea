"""The service without its HTTP: predictions, labels, and the thread that follows them."""

import hashlib
import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.options import Running
from eddyline.drift.profiles.series import Profiles
from eddyline.features.single_values import Event
from eddyline.loop.record import Record
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline
from eddyline.runtime.run_folder import RunFolder
from eddyline.service.follower import Follower
from eddyline.service.journal import Served
from eddyline.service.settings import ServiceSettings
from eddyline.service.status import progress_of

#: Seconds between looks at the journal, and before a new try after a failure.
LOOK_EVERY = 0.5
RETRY_AFTER = 10.0
#: A reader waits this long for a snapshot that is newer than its request, and then takes the last.
PATIENCE = 5.0
#: Where learning shares a core with requests, they go first. It then gets a tenth of that core.
_NICENESS = 10


class _Snapshot(NamedTuple):
    """What the loop had found, once it had taken all that the journal held at some moment."""

    taken_at: float
    record: Record | None


class Service:
    """Keeps its state in `folder`, and goes on from what it finds there.

    Once it is made, the journal has been replayed, so that its first answer is up to date.

    Parameters
    ----------
    model
        The model to serve. It isn't changed.
    settings
        The service's options.
    folder
        Where its state is kept.
    reference
        Profiles to compare windows with.
    running
        Checkpoints, retention and alerts.
    digest
        The SHA-256 of the model's file, if it came from one.
    """

    def __init__(
        self,
        model: Model,
        settings: ServiceSettings,
        folder: Path,
        reference: Profiles | None = None,
        *,
        running: Running = Running(),
        digest: str | None = None,
    ) -> None:
        self.settings = settings
        #: Why nothing is being learned or watched, if that is so.
        self.trouble: str | None = None
        digest = digest or hashlib.sha256(model.to_bytes()).hexdigest()
        model = model.copy()
        model.settle(pa.table({}))
        model.redaction.require_key()
        _make_private(folder)
        config = settings.config(folder, running)
        self._follower = Follower(model, digest, settings, config, reference)
        self._journal = self._follower.journal
        self._snapshot = _Snapshot(monotonic(), self._follower.runner.record())
        self._published = threading.Condition()
        self._wanted = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._follow, name="eddyline-follower", daemon=True)

    @property
    def folder(self) -> RunFolder:
        return self._follower.folder

    @property
    def pipeline(self) -> Pipeline:
        return self._follower.predictor.pipeline

    def start(self) -> None:
        """Load the kernels, so that no request waits for that, and begin to follow the journal."""
        blank = dict.fromkeys(field.name for field in self.pipeline.encoder.used())
        self._follower.predictor.answer([blank, blank], [None, None])
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self._wanted.set()
        if self._thread.is_alive():
            self._thread.join()
        try:
            if self.trouble is None:
                self._follower.catch_up()
                self._follower.save()
        finally:
            self._follower.close()

    def predict(self, events: list[Event]) -> list[dict[str, Any]]:
        """Each event's id and prediction. If any event is refused, none is taken."""
        if not events:
            return []
        predictor = self._follower.predictor
        keys, times, values = zip(*map(predictor.intake.event, events), strict=True)
        ids = [predictor.intake.id(key) for key in keys]
        told, scores = predictor.answer(values, times)
        kept = zip(ids, times, map(json.dumps, values), map(bytes, scores), strict=True)
        self._journal.add([Served(*event) for event in kept])
        return [{self.settings.id: key, **said} for key, said in zip(keys, told, strict=True)]

    def label(self, labels: list[Event]) -> dict[str, int]:
        """How many labels were matched, repeated, late and unknown; and corrected, if any were."""
        ids, values = self._follower.predictor.intake.label_values(labels)
        return self._journal.label(ids, list(map(json.dumps, values)))

    def record(self) -> Record | None:
        """All that has been found so far, or None before the first event."""
        asked = monotonic()
        if self.trouble is None and self._thread.is_alive():
            with self._published:
                self._wanted.set()
                self._published.wait_for(
                    lambda: self._snapshot.taken_at > asked or self.trouble, PATIENCE
                )
        return self._snapshot.record

    def status(self) -> dict[str, Any]:
        task = self.pipeline.learner.task
        return {
            **progress_of(self.record(), self._journal, self.settings, task),
            "policy": self.settings.policy,
            "model_version": self._follower.predictor.version,
            "alerts_waiting": self._follower.runner.sinks.alerts_waiting,
            "trouble": self.trouble,
        }

    def _follow(self) -> None:
        if sys.platform == "linux":  # elsewhere a thread has no niceness of its own
            with suppress(OSError):
                os.nice(_NICENESS)
        while not self._stopping:
            self._wanted.wait(RETRY_AFTER if self.trouble else LOOK_EVERY)
            wanted = self._wanted.is_set()
            self._wanted.clear()
            try:
                self._look(publish=wanted)
            except Exception as error:  # predictions go on, and the journal keeps what is missed
                trouble = str(error) if isinstance(error, InputError) else repr(error)
                if trouble != self.trouble:
                    log.warning(f"Learning and watching are paused, for now: {trouble}")
                self.trouble = trouble
            with self._published:
                self._published.notify_all()

    def _look(self, *, publish: bool) -> None:
        follower = self._follower
        if self.trouble:
            follower.reload()
            follower.catch_up()
            follower.save()
        started = monotonic()
        # Requests may come faster than this goes, so it gives way after a while.
        changed = follower.catch_up(started + PATIENCE) or self.trouble
        follower.attend()
        if changed:
            follower.publish()
        if publish or self.trouble:
            self._snapshot = _Snapshot(started, follower.runner.record())
        self.trouble = None


def _make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it will hold users' events
    except OSError as error:
        raise InputError(f"Can't make the folder {folder}: {error.strerror}.") from error
