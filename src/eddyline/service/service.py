"""The service without its HTTP: predictions, labels, and the thread that follows them."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eddyline.base.errors import InputError, log
from eddyline.drift.profiles.series import Profiles
from eddyline.features.single_values import Event
from eddyline.loop.record import Record
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline
from eddyline.service.follower import Follower
from eddyline.service.intake import Intake
from eddyline.service.journal import Journal, Served
from eddyline.service.predictor import Predictor
from eddyline.service.settings import ServiceSettings

JOURNAL, MODEL = "journal.sqlite", "model.eddy"
#: Seconds between looks at the journal, between checkpoints, and before a new try after a failure.
LOOK_EVERY, SAVE_EVERY, RETRY_AFTER = 0.5, 60, 10


class Service:
    """Keeps its state in `folder`, and goes on from what it finds there."""

    def __init__(
        self,
        model: Model,
        settings: ServiceSettings,
        folder: Path,
        reference: Profiles | None = None,
    ) -> None:
        self.settings, self.folder, self._reference = settings, folder, reference
        self._follower = fresh = Follower(model, settings)
        self.intake, self._journal = Intake(fresh.model, settings), _open(folder, settings)
        #: Why nothing is being learned or watched, if that is so.
        self.trouble: str | None = None
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="eddyline-follower", daemon=True)
        try:
            self._load()
            self._require_like(fresh)
            self._save()
        except BaseException:
            self._journal.close()
            raise

    @property
    def pipeline(self) -> Pipeline:
        return self._follower.model.pipeline

    def start(self) -> None:
        """Load the kernels, so that no request waits for that, and begin to follow the journal."""
        _, moment, values = self.intake.event(dict.fromkeys(self.intake.features))
        for count in (1, 2):
            self._predictor.answer([values] * count, [moment] * count)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        try:
            with self._lock:
                if self.trouble is None:
                    self._catch_up()
                    self._save()
        finally:
            self._journal.close()

    def predict(self, events: list[Event]) -> list[dict[str, Any]]:
        """Each event's id and prediction. If any event is refused, none is taken."""
        if not events:
            return []
        keys, times, values = map(list, zip(*map(self.intake.event, events), strict=True))
        ids = [self.intake.id(key) for key in keys]
        told, answers = self._predictor.answer(values, times)
        kept = zip(ids, times, map(json.dumps, values), map(bytes, answers), strict=True)
        self._journal.add([Served(*event) for event in kept])
        return [{self.settings.id: key, **said} for key, said in zip(keys, told, strict=True)]

    def label(self, labels: list[Event]) -> dict[str, int]:
        """How many labels were matched, repeated, late and unknown."""
        return self._journal.label(*self.intake.labels(labels))

    def status(self) -> dict[str, Any]:
        with self._current() as follower:
            counts, watcher = self._journal.counts(), follower.watcher
            incidents = watcher.watch.incidents if watcher else []
            return {
                "events": {
                    "served": counts["events"],
                    "repeated": counts["repeated_events"],
                    "waiting": counts["events"] - counts["matched"] - counts["timed_out"],
                    "timed_out": counts["timed_out"],
                    "scored": follower.metrics.count,
                    "watched": watcher.rows if watcher else 0,
                    "out_of_order": watcher.windows.late + watcher.windows.strays if watcher else 0,
                },
                "labels": {n: counts[n] for n in ("matched", "repeated", "late", "unknown")},
                "progressive": follower.progressive(),
                "calendar": watcher.watch.calendar.describe() if watcher else None,
                "watch_begins_at": follower.sample_size,
                "incidents": {
                    status: sum(incident.status == status for incident in incidents)
                    for status in ("pending", "confirmed", "unconfirmed")
                },
                "open_incidents": sum(incident.end is None for incident in incidents),
                "trouble": self.trouble,
            }

    def record(self) -> Record | None:
        """None until the watch has begun."""
        with self._current() as follower:
            return follower.record()

    @contextmanager
    def _current(self) -> Iterator[Follower]:
        """The follower, once it has read what the journal holds now."""
        with self._lock:
            if self.trouble is None:
                with self._noting_trouble():
                    self._catch_up()
            yield self._follower

    def _follow(self) -> None:
        saved = time.monotonic()
        while not self._stopping.wait(RETRY_AFTER if self.trouble else LOOK_EVERY):
            with self._lock, self._noting_trouble():
                if self.trouble:  # what failed may have been left half done
                    self._load()
                self._journal.flush()
                self._catch_up()
                if self.trouble or time.monotonic() - saved >= SAVE_EVERY:
                    self._save()
                    saved, self.trouble = time.monotonic(), None

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        """Predictions go on whatever befalls the follower, and the journal keeps what it misses."""
        try:
            yield
        except Exception as error:
            trouble = str(error) if isinstance(error, InputError) else repr(error)
            if trouble != self.trouble:
                log.warning(f"Learning and watching are paused, and will be tried again: {trouble}")
            self.trouble = trouble

    def _catch_up(self) -> None:
        follower, learned = self._follower, self._follower.model.rows
        # Requests may come faster than this goes, so it gives way after a while.
        deadline = time.monotonic() + SAVE_EVERY
        while follower.advance(self._journal, self._reference) and time.monotonic() < deadline:
            pass
        if follower.model.rows > learned:
            self._predictor = Predictor(follower.model.pipeline, self.intake)

    def _load(self) -> None:
        if saved := self._journal.checkpoint():
            self._follower = Follower.unpack(saved, str(self.folder / JOURNAL))
        self._predictor = Predictor(self.pipeline, self.intake)

    def _save(self) -> None:
        self._journal.save(self._follower.pack(), self._follower.needed_from)
        self._follower.model.save(self.folder / MODEL)

    def _require_like(self, fresh: Follower) -> None:
        if self._follower.ancestor != fresh.ancestor:
            raise InputError(
                f"{self.folder} holds the state of another model. Delete it to start afresh, "
                "or choose another --out."
            )
        if options := self._follower.settings.differences(fresh.settings):
            raise InputError(
                f"{self.folder} was begun with another {', '.join(options)}. Give the same "
                "options to go on, or choose another --out."
            )


def _open(folder: Path, settings: ServiceSettings) -> Journal:
    if (folder / MODEL).exists() and not (folder / JOURNAL).exists():
        raise InputError(f"{folder / MODEL} isn't from an earlier service. Choose another --out.")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it will hold users' events
    except OSError as error:
        raise InputError(f"Can't make the folder {folder}: {error.strerror}.") from error
    return Journal(folder / JOURNAL, settings)
