"""What a service is asked to do. A state folder is tied to one set of these."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, get_args

import numpy as np

from eddyline.base.columns import find_column, match_column
from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.options import Policy, Running, Watching
from eddyline.base.units import SECOND, format_duration, parse_span
from eddyline.drift.calendar import Calendar
from eddyline.features.roles import Role
from eddyline.models.model import Model
from eddyline.runtime.config import RunConfig

DEFAULT_WAIT = "7d"
#: After a kill, the journal is replayed from a checkpoint that is at most this old.
SAVE_EVERY = "60s"


@dataclass(frozen=True)
class ServiceSettings:
    #: The key under which events and labels carry their id.
    id: str
    policy: Policy
    #: On the server's clock: how long an event waits for its label, and the least time until that
    #: label is learned.
    wait: int
    delay: int
    #: Whether an event whose label never comes is a negative. Otherwise it isn't learned.
    timeout: bool
    watching: Watching

    @classmethod
    def of(
        cls,
        model: Model,
        watching: Watching = Watching(),
        *,
        id: str | None = None,
        policy: Policy = "online",
        wait: str | None = None,
        label_delay: str | None = None,
        label_timeout: str | None = None,
    ) -> Self:
        require_choice("policy", policy, get_args(Policy))
        _require_servable(model, watching)
        if wait and label_timeout:
            raise InputError("Give --wait or --label-timeout: each says how long events wait.")
        timeout = label_timeout or (None if wait else model.labels.label_timeout)
        longest = _duration(
            "--label-timeout" if timeout else "--wait", timeout or wait or DEFAULT_WAIT
        )
        delay = _duration("--label-delay", label_delay) if label_delay else 0
        if delay > longest:
            raise InputError(
                f"--label-delay {label_delay} is more than events wait "
                f"({format_duration(longest)}). Raise --wait or --label-timeout."
            )
        key = id or model.labels.id or "id"
        if not id and match_column(key, [field.name for field in model.pipeline.encoder.used()]):
            raise InputError(
                f'The model uses "{key}" as a feature. Name the key that tells events apart, '
                "such as --id event_id."
            )
        if timeout:  # positives come first, and alone they would bias the model
            _require_negative(model)
            return cls(key, policy, longest, longest, True, watching)
        if model.label_hold and not label_delay:  # for the same reason, as when it was learned
            delay = min(model.label_hold, longest)
            log.info(f"Labels are held for {format_duration(delay)}, so that no class comes first.")
        return cls(key, policy, longest, delay, False, watching)

    def config(self, folder: Path, running: Running) -> RunConfig:
        """The command, as a folder records it. The policy may change from one to the next."""
        waits = {"label_timeout" if self.timeout else "wait": self.wait, "label_delay": self.delay}
        own = {"id": self.id} | {name: f"{n / SECOND:.15g}s" for name, n in waits.items() if n}
        return RunConfig(
            command="serve",
            out=folder,
            own=own,
            policy=self.policy,
            watching=self.watching,
            running=replace(running, checkpoint_every=running.checkpoint_every or SAVE_EVERY),
        )


def _require_servable(model: Model, watching: Watching) -> None:
    encoder = model.pipeline.encoder
    learner = model.learner
    if not encoder.used() and not encoder.time:
        raise InputError("The model has no features. Learn it again, with --features.")
    if encoder.used(Role.SPARSE):
        raise InputError("This model reads libsvm rows, and the service takes named columns.")
    if learner.task == "classify" and len(learner.classes.order) < 2:
        raise InputError("This model has met fewer than two classes. Learn more rows first.")
    if watching.segment:
        find_column(watching.segment, [f.name for f in encoder.used()], "the model")
    # The calendar settles only once events have come, which is too late to learn of a slip.
    timed = encoder.time is not None
    trial = replace(watching, window=watching.window or ("1h" if timed else None))
    Calendar.infer(np.zeros(1, np.int64), trial, timed=timed, timezone=encoder.timezone)


def _duration(option: str, given: str) -> int:
    length, timed = parse_span(given)
    if not (length and timed):
        raise InputError(f"{option} is a time on the server's clock, such as 6h, not {given}.")
    return length


def _require_negative(model: Model) -> None:
    if (classes := model.learner.outputs) > 2:
        raise InputError(
            f"--label-timeout takes silence as a negative, and none of {classes} classes is that. "
            "Use --wait."
        )
