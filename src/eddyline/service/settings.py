"""What a service is asked to do. A state folder is tied to one set of these."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from eddyline.base.columns import find_column, match_column
from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.options import Watching
from eddyline.base.units import format_duration, parse_span
from eddyline.drift.calendar import Calendar
from eddyline.features.roles import Role
from eddyline.models.model import Model

ServingPolicy = Literal["online", "frozen"]
DEFAULT_WAIT = "7d"


@dataclass(frozen=True)
class ServiceSettings:
    #: The key under which events and labels carry their id.
    id: str
    policy: ServingPolicy
    #: On the server's clock: how long an event waits for its label, and the least time until that
    #: label is learned.
    wait: int
    delay: int
    #: The target of an event whose label never comes. With None it isn't learned.
    silence: float | None
    watching: Watching

    @classmethod
    def of(
        cls,
        model: Model,
        watching: Watching = Watching(),
        *,
        id: str | None = None,
        policy: ServingPolicy = "online",
        wait: str | None = None,
        label_delay: str | None = None,
        label_timeout: str | None = None,
    ) -> Self:
        require_choice("policy", policy, ("online", "frozen"))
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
            return cls(key, policy, longest, longest, _negative(model), watching)
        if model.label_hold and not label_delay:  # for the same reason, as when it was learned
            delay = min(model.label_hold, longest)
            log.info(f"Labels are held for {format_duration(delay)}, so that no class comes first.")
        return cls(key, policy, longest, delay, None, watching)

    def differences(self, other: Self) -> list[str]:
        """The options that weren't the same."""
        ours, theirs = self._options(), other._options()
        return [f"--{name}" for name in ours if ours[name] != theirs[name]]

    def _options(self) -> dict[str, Any]:
        waits = {"label-timeout": self.silence, "wait": self.wait, "label-delay": self.delay}
        return {"id": self.id, "policy": self.policy, **waits, **asdict(self.watching)}


def _require_servable(model: Model, watching: Watching) -> None:
    encoder, learner = model.pipeline.encoder, model.learner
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
    Calendar.settle(np.zeros(1, np.int64), trial, timed=timed, timezone=encoder.timezone)


def _duration(option: str, given: str) -> int:
    length, timed = parse_span(given)
    if not (length and timed):
        raise InputError(f"{option} is a time on the server's clock, such as 6h, not {given}.")
    return length


def _negative(model: Model) -> float:
    learner = model.learner
    if learner.outputs > 2:
        raise InputError(
            f"--label-timeout takes silence as a negative, and none of {learner.outputs} classes "
            "is that. Use --wait."
        )
    return 0.0 if learner.task == "regress" else 1.0 - learner.classes.positive
