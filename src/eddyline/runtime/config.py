"""All that a command on a run folder was asked to do, checked once and frozen."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from eddyline.base.errors import InputError
from eddyline.base.files import PathLike
from eddyline.base.options import (
    Columns,
    Labels,
    Learning,
    Options,
    Policy,
    Reading,
    Running,
    Watching,
    changed_options,
    group_options,
)
from eddyline.base.redaction import NO_REDACTION
from eddyline.base.units import parse_span, parse_stream_span
from eddyline.sources import Source
from eddyline.sources.addresses import without_secrets

#: These say how to read, where to compute or what to alert on, and give the state no meaning. So
#: they may differ from one command on a folder to the next.
FREE = frozenset(
    {"format", "encoding", "date_order", "labels", "wait", "device"}
    | {"sensitivity", "metric", "threshold", "rule", "detector"}
    | {option.name for option in fields(Running)}
)
_SECRET = ("webhook", "kafka_config")
#: `options.json` names no more sources than this.
_MOST_RECORDED = 1000


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The options of `run`, `monitor` or `serve`. Make one with `of`."""

    command: str
    source: Any = None
    out: PathLike | None = None
    #: The command's own options that give its state a meaning, such as `keep` or `score`.
    own: dict[str, Any] = field(default_factory=dict)
    policy: Policy | None = None
    #: `--labels` and `--reference` as they were given, which in Python may be frames.
    label_source: Any = None
    reference: Any = None
    reading: Reading = field(default_factory=Reading)
    columns: Columns = field(default_factory=Columns)
    labels: Labels = field(default_factory=Labels)
    learning: Learning = field(default_factory=Learning)
    watching: Watching = field(default_factory=Watching)
    running: Running = field(default_factory=Running)
    #: For the report: how many features it lists, and the known changes that it marks.
    top: int = 10
    changes: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, options: Mapping[str, Any], *groups: type[Options], **given: Any) -> Self:
        """Deal out a command's `**options`, which may be those of `groups`."""
        sources = {name: options.get(name) for name in ("labels", "reference")}
        named = dict(options) | {name: name_of(s) for name, s in sources.items() if _is_frame(s)}
        dealt = {type(group).__name__.lower(): group for group in group_options(named, *groups)}
        return cls(label_source=sources["labels"], reference=sources["reference"], **dealt, **given)

    @property
    def model_options(self) -> dict[str, Any]:
        return changed_options(self.reading, self.columns, self.labels, self.learning)

    @property
    def settings(self) -> dict[str, str]:
        """The options that every command on one folder must share, as they would be typed."""
        given = {name: value for name, value in self._given().items() if name not in FREE}
        given |= {name: value for name, value in self.own.items() if value}
        typed = {n: ",".join(v) if isinstance(v, tuple) else str(v) for n, v in given.items()}
        if redaction := NO_REDACTION.including(self.reading.redact):
            typed["redact"] = str(redaction)
        return {"command": self.command, **typed}

    @property
    def recorded(self) -> dict[str, Any]:
        """For `options.json`."""
        given = self._given() | ({"policy": self.policy} if self.policy else {})
        hidden = {name: "(not recorded)" for name in _SECRET if name in given}
        sources = [name_of(source) for source in listed(self.source)[:_MOST_RECORDED]]
        return {"command": self.command, "source": sources, "options": given | hidden}

    def differences(self, earlier: dict[str, str]) -> list[tuple[str, str]]:
        """Each setting that isn't as it was: what was typed then, and what is now."""
        settings = self.settings
        return [
            (_typed(name, earlier.get(name)), _typed(name, settings.get(name)))
            for name in {**earlier, **settings}
            if (name in settings or name not in FREE)
            and _plain(earlier.get(name)) != _plain(settings.get(name))
        ]

    def stream_span(self, option: str, *, timed: bool) -> int:
        """`lateness` or `retention`, on the stream's clock; 0 if it wasn't given."""
        return parse_stream_span(f"--{option}", getattr(self.running, option) or 0, timed=timed)

    def wall_span(self, option: str) -> int | None:
        """`silence` or `checkpoint_every`, in microseconds."""
        if (given := getattr(self.running, option)) is None:
            return None
        span = parse_span(given)
        if span.length and not span.timed:
            flag = f"--{option.replace('_', '-')}"
            raise InputError(f"{flag} is a duration, such as 30s or 10m, not {given}.")
        return span.length

    def _given(self) -> dict[str, Any]:
        """Without those that are at their defaults."""
        given = self.model_options | changed_options(self.watching, self.running)
        given |= {name: name_of(given[name]) for name in ("labels", "reference") if name in given}
        return given | {name: value for name, value in self.own.items() if value}


def listed(source: Any) -> list[Any]:
    several = isinstance(source, list | tuple) and source and not isinstance(source[0], dict)
    return list(source) if several else [source]


def name_of(given: Any) -> str | None:
    """A path as it was typed, and anything else by its kind, since it may hold raw values."""
    if given is None:
        return None
    if not _is_frame(given):
        return without_secrets(str(given))
    return given.name if isinstance(given, Source) else f"a Python {type(given).__name__}"


def _is_frame(given: Any) -> bool:
    plain = isinstance(given, str | os.PathLike | int | None)
    return not plain and not hasattr(given, "total_seconds")


def _plain(setting: str | None) -> str | None:
    return setting and "".join(setting.casefold().split())


def _typed(name: str, value: str | None) -> str:
    if name == "command":
        return f"the command {value}"
    option = f"--{name.strip('_').replace('_', '-')}"
    return f"no {option}" if value is None else f"{option} {value}"
