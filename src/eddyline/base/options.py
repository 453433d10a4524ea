"""Every shared option, declared once for the command line and the library.

The command line reads its help from the docstrings here, so this module stays free of heavy
imports. In Python, a command takes the fields of its groups as keyword arguments.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from eddyline.base.errors import InputError, require_choice, suggest

Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. `Names` may be given as `"a,b"`, and choices are checked."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type == Names:
                object.__setattr__(self, field.name, split_names(value))
            elif get_origin(field.type) is Literal:
                require_choice(field.name.replace("_", " "), value, get_args(field.type))
            elif field.type == str | None and value is not None:
                object.__setattr__(self, field.name, _as_typed(value))


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    time: str | None = None
    """The column that holds each event's time. Without it, rows are taken in order."""
    timezone: str = "UTC"
    """Where days begin, and how times without an offset are read."""
    date_order: Literal["auto", "dmy", "mdy"] = "auto"
    """Whether 01/02/2024 is day first or month first."""
    format: Literal["auto", "csv", "parquet", "jsonl", "libsvm", "text", "xlsx"] = "auto"
    """The format, where the name and the content don't tell."""
    encoding: str | None = None
    """The text encoding, if it isn't UTF-8, UTF-16 or cp1252."""
    redact: Names = ()
    """Store and show keyed hashes in place of the values of these columns."""


@dataclass(frozen=True, kw_only=True)
class Columns(Options):
    features: Names = ()
    """Use only these columns, as a,b,c. The default is all of them."""
    ignore: Names = ()
    """Leave these columns out."""
    categorical: Names = ()
    """Take these columns as categories."""
    numeric: Names = ()
    """Take these columns as numbers."""
    text: Names = ()
    """Split these columns into words."""
    cross: Names = ()
    """Add pairs of columns, as a:b. A number may be crossed with itself."""


@dataclass(frozen=True, kw_only=True)
class Labels(Options):
    label: str | None = None
    """What to predict: a column, or a comparison such as "arr_delay > 15"."""
    task: Literal["auto", "classify", "regress"] = "auto"
    """Whether the label is a class or a quantity."""
    label_delay: str | None = None
    """How long after an event its label is known: 6h or, without --time, a count of rows."""
    label_time: str | None = None
    """The column that says when each label became known."""
    labels: str | None = None
    """A second source that holds the labels, matched to events by --id."""
    id: str | None = None
    """The column that events and --labels share."""
    label_timeout: str | None = None
    """How long to wait for a label, such as 7d. After that, silence counts as a negative."""
    weight: str | None = None
    """The column that says how much each row counts in learning."""


@dataclass(frozen=True, kw_only=True)
class Learning(Options):
    model: str = "auto"
    """The kind of model."""
    budget: str | None = None
    """The most memory that the model may use, such as 64KB. Linear models default to 256KB."""
    set: Names = ()
    """A parameter of the model, as name=value. May be repeated."""
    seed: int = 0
    """Seeds hashing and sampling. The same rows and seed give the same result."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where nearest neighbours are searched."""


@dataclass(frozen=True, kw_only=True)
class Watching(Options):
    window: str | None = None
    """How much is compared at a time: 1h or, without --time, rows. Chosen from the event rate."""
    reference: str | None = None
    """What windows are compared with: a length such as 28d, a good period as START..END,
    or a file made by `profile`."""
    sensitivity: Literal["low", "normal", "high"] = "normal"
    """How readily a change raises an alarm."""
    segment: str | None = None
    """Also watch each common value of this column, such as a country, on its own."""
    detector: Literal["adwin", "ddm", "page-hinkley", "cusum"] = "adwin"
    """What must see the loss rise, once labels mature, for an incident to be confirmed."""


@dataclass(frozen=True, kw_only=True, repr=False)  # some of these are secrets
class Running(Options):
    restart: bool = False
    """Start the folder afresh, instead of going on from its checkpoint."""
    checkpoint_every: str | None = None
    """The time between checkpoints, such as 30s. By default they take under 5% of the time."""
    retention: str | None = None
    """How much history and how many predictions to keep: 90d or, without --time, rows."""
    lateness: str | None = None
    """How long a live stream's events wait for earlier ones that are still on their way."""
    silence: str | None = None
    """How long a live stream may bring nothing before that is an incident, such as 10m."""
    webhook: str | None = None
    """A URL to post each incident to, as JSON, when it opens and when it changes."""
    publish: str | None = None
    """Also send predictions to this topic: kafka://host:port/topic."""
    publish_incidents: str | None = None
    """Also send incidents to this topic."""
    group: str | None = None
    """The Kafka consumer group to join. By default each run folder has its own."""
    kafka_config: str | None = None
    """A file of Kafka client settings, such as those for SASL: one name=value a line."""


Policy = Literal["online", "gated", "frozen"]


def split_names(names: str | Iterable[str] | dict[str, Any] | None) -> Names:
    """
    >>> split_names("a, b"), split_names(["a,b", "c"]), split_names({"k": 5})
    (('a', 'b'), ('a', 'b', 'c'), ('k=5',))
    """
    if isinstance(names, dict):
        names = [f"{name}={value}" for name, value in names.items()]
    listed = [names] if isinstance(names, str) else list(names or ())
    parts = (part for name in listed for part in ([name] if "=" in name else name.split(",")))
    return tuple(part.strip() for part in parts if part.strip())


def group_options(given: dict[str, Any], *groups: type[Options]) -> list[Any]:
    """Deal keyword arguments out to the groups that declare them."""
    names = [[field.name for field in fields(group)] for group in groups]
    known = [name for declared in names for name in declared]
    for name in given.keys() - known:
        raise InputError(f'No option "{name}". {suggest(name, known)}')
    return [
        group(**{name: given[name] for name in declared if name in given})
        for group, declared in zip(groups, names, strict=True)
    ]


def changed_options(*groups: Options) -> dict[str, Any]:
    """The inverse of `group_options`: the options that aren't at their defaults."""
    values = ((field, getattr(group, field.name)) for group in groups for field in fields(group))
    return {field.name: value for field, value in values if value != field.default}


def _as_typed(value: Any) -> str:
    """A Python value, such as 500 or a `timedelta`, as it would be typed on the command line."""
    return f"{value.total_seconds():f}s" if hasattr(value, "total_seconds") else str(value)
