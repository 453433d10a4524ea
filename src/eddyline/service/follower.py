"""The loop behind a service: a runner whose feed is the journal."""

import math
from contextlib import ExitStack
from time import monotonic

import pyarrow as pa

from eddyline.base.errors import InputError, log, quietly
from eddyline.base.files import discard
from eddyline.base.options import Labels
from eddyline.base.units import SECOND
from eddyline.drift.profiles.series import Profiles
from eddyline.loop.labels.matching import NOT_EVER, LabelMatcher
from eddyline.loop.loop import SERVED_ID
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.model import Model
from eddyline.runtime.blueprint import Blueprint
from eddyline.runtime.checkpoint import Checkpoint, ServedState
from eddyline.runtime.config import RunConfig
from eddyline.runtime.ownership import JOURNAL, MODEL, WAITING
from eddyline.runtime.runner import Runner, entered, require_same_settings
from eddyline.service import upgrade
from eddyline.service.entries import event_table, label_table, negative_label
from eddyline.service.journal import Journal
from eddyline.service.predictor import Predictor
from eddyline.service.settings import ServiceSettings


class Follower:
    """Holds the service's folder, and takes what the journal holds through the loop.

    Parameters
    ----------
    model
        The model that the service was started with.
    digest
        Tells that model from others. If the folder knew another, this one takes its place.
    settings
        The service's options.
    config
        The same, with the folder.
    reference
        Profiles to compare windows with.
    """

    def __init__(
        self,
        model: Model,
        digest: str,
        settings: ServiceSettings,
        config: RunConfig,
        reference: Profiles | None,
    ) -> None:
        self._settings = settings
        self._config = config
        self._blueprint = Blueprint(
            model=model,
            watching=settings.watching,
            policy=settings.policy,
            validate=_validate,
            reference=reference,
            matcher=LabelMatcher(SERVED_ID, NOT_EVER),
        )
        self._silence = negative_label(model.pipeline) if settings.timeout else None
        self._heard = monotonic()
        self.predictor = Predictor(model, settings)
        with ExitStack() as held:
            self.folder, resumed, self._sinks = held.enter_context(entered(config))
            self._begin(resumed, digest)
            held.callback(self.journal.close)
            self.catch_up()
            self._replace_model(digest)
            self.attend()
            self.save()
            self._held = held.pop_all()

    @property
    def served(self) -> ServedState:
        assert self.runner.state.served is not None
        return self.runner.state.served

    def publish(self) -> None:
        """Have requests answered by the model as it is now."""
        if loop := self.runner.loop:
            self.predictor = Predictor(
                loop.validator.champion(),
                self._settings,
                version=loop.versions.current,
                live=loop.trainer.learning and loop.trainer.has_learned,
                earlier=self.predictor,
            )

    def catch_up(self, deadline: float = math.inf) -> bool:
        """Take what the journal holds, until a `monotonic` time. Says whether there was any."""
        runner = self.runner
        taken = False
        while True:
            entries = self.journal.read(runner.state.rows, self.served.label_turn)
            if entries.events or entries.labels:
                self.journal.flush()  # so that no checkpoint runs ahead of the journal
                events = event_table(entries.events, self._blueprint.model.reading.time)
                runner.take(events, label_table(entries, self._silence))
                taken = True
            self.served.label_turn = entries.turn
            self._heard = monotonic() if entries.events else self._heard
            if entries.latest or monotonic() > deadline:
                break
        if runner.loop is None and runner.state.rows:
            with quietly():
                runner.draft()
        return taken

    def attend(self) -> None:
        self.runner.attend(round((monotonic() - self._heard) * SECOND))

    def save(self) -> None:
        self.runner.checkpoint()
        self.runner.write_results()
        if self.runner.loop is None:
            self.folder.write_summary(MODEL, self._blueprint.model)

    def reload(self) -> None:
        """Go back to the checkpoint, since what failed may have been left half done."""
        state = self.folder.checkpoint()
        assert state is not None
        self._run(state)

    def close(self) -> None:
        self._held.close()

    def _begin(self, resumed: Checkpoint | None, digest: str) -> None:
        config = self._config
        folder = self.folder
        path = folder.path / JOURNAL
        earlier = None if config.running.restart else upgrade.earlier_checkpoint(path)
        if earlier:
            require_same_settings(config, resumed := earlier)
        folder.begin(resumed, config.recorded)
        state = resumed or Checkpoint(config.settings)
        state.source = "served events"
        state.served = state.served or ServedState(digest)
        if earlier:
            wait = self._settings.wait
            upgrade.take_waiting_events(path, state, wait, folder.path / WAITING)
            folder.write_options(config.recorded)
            folder.save(state)
            folder.keep()
            upgrade.upgrade_tables(path, state, self._blueprint.model.pipeline, wait)
        elif not resumed:
            for file in (path, path.with_name(f"{JOURNAL}-wal")):
                discard(file)
        elif not path.exists():
            raise InputError(f"{path} is gone. Put it back, or add --restart to start afresh.")
        self.journal = Journal(path, self._settings, state.served.label_turn)
        warm_up = state.warm_up
        if warm_up is not None and not (warm_up.first_model and self.journal.counts()["events"]):
            warm_up.first_model = self._blueprint.model
            state.served.model_digest = digest
        self._run(state)

    def _run(self, state: Checkpoint) -> None:
        self.runner = Runner(
            self._config, self.folder, state, self._blueprint, self._sinks, live=True
        )
        self.runner.commits += [self.publish, self._prune]

    def _prune(self) -> None:
        self.journal.prune(self.runner.state.rows, self.served.label_turn)

    def _replace_model(self, digest: str) -> None:
        model = self._blueprint.model
        if self.served.model_digest != digest and (loop := self.runner.loop):
            loop.replace_model(model, "replaced")
            if (warm_up := self.runner.state.warm_up) is not None:
                warm_up.interrupt(model=model)
            log.info(f"This model takes over as version {loop.versions.current}.")
        self.served.model_digest = digest
        self.folder.write_options(self._config.recorded)


def _validate(model: Model, sample: pa.Table) -> ProgressiveValidator:
    """The journal holds labels until they are due, so the loop adds no delay of its own."""
    validator = ProgressiveValidator(model, sample, labels=Labels())
    validator.clock.offset = model.rows  # without times, the first event served is at 0
    return validator
