"""The options, for editors and type checkers. Written by docs/write_keywords.py."""

from collections.abc import Iterable
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

#: As typed on the command line, or the Python value that it stands for.
Setting = str | float | timedelta | PathLike[str] | None
#: Such as "a,b" or ["a", "b"].
Listed = str | Iterable[str]


class _Reading(TypedDict, total=False):
    time: Setting
    """The column that holds each event's time. Without it, rows are taken in order."""
    timezone: str
    """Where days begin, and how times without an offset are read."""
    date_order: Literal["auto", "dmy", "mdy"]
    """Whether 01/02/2024 is day first or month first."""
    format: Literal["auto", "csv", "parquet", "jsonl", "libsvm", "text", "xlsx"]
    """The format, where the name and the content don't tell."""
    encoding: Setting
    """The text encoding, if it isn't UTF-8, UTF-16 or cp1252."""
    redact: Listed
    """Store and show keyed hashes in place of the values of these columns."""


class _Columns(TypedDict, total=False):
    features: Listed
    """Use only these columns, as a,b,c. The default is all of them."""
    ignore: Listed
    """Leave these columns out."""
    categorical: Listed
    """Take these columns as categories."""
    numeric: Listed
    """Take these columns as numbers."""
    text: Listed
    """Split these columns into words."""
    cross: Listed
    """Pairs of columns as a:b, beside those that auto finds; none for no automatic pairs."""


class _Label(TypedDict, total=False):
    label: Setting
    """What to predict: a column, or a comparison such as "arr_delay > 15"."""


class _LateLabels(TypedDict, total=False):
    label_delay: Setting
    """How long after an event its label is known: 6h or, without `time`, a count of rows."""
    label_time: Setting
    """The column that says when each label became known."""
    label_timeout: Setting
    """How long to wait for a label, such as 7d. After that, silence counts as a negative."""
    labels: Setting
    """A second source that holds the labels, such as a file or kafka://host:port/topic. They are
    matched to events by `id`."""
    wait: Setting
    """How long an event waits for its label from `labels`, and is then let go. Default: 7d on a
    live stream, a year in files."""


class _Labels(TypedDict, total=False):
    task: Literal["auto", "classify", "regress"]
    """Whether the label is a class or a quantity."""
    id: Setting
    """The column that events and `labels` share."""
    positive: Any
    """The class that a score or a probability stands for. Inferred, if not given."""
    weight: Setting
    """The column that says how much each row counts in learning."""


class _Model(TypedDict, total=False):
    model: Any
    """The kind of model. In Python, also a scikit-learn, River or Eddyline estimator."""


class _Seed(TypedDict, total=False):
    seed: int
    """Seeds hashing and sampling. The same rows and seed give the same result."""


class _Learning(TypedDict, total=False):
    budget: Setting
    """The most memory that the model may use, such as 64KB. auto defaults to 2MB."""
    history: Listed
    """Recent outcomes, counts and gaps as features: auto, none, or keys such as user,user:item."""
    set: Listed
    """A parameter of the model, as name=value. May be repeated."""
    device: Literal["cpu", "cuda"]
    """Where nearest neighbours are searched."""


class _Watching(TypedDict, total=False):
    window: Setting
    """How much is compared at a time: 1h, 1d, 1mo, 1q or, without `time`, rows. Chosen from the
    event rate."""
    reference: Setting
    """What windows are compared with: a length such as 28d, a good period as START..END, a data
    file, or a file made by `profile`."""
    sensitivity: Literal["low", "normal", "high"]
    """How readily a change raises an alarm."""
    segment: Setting
    """Also watch each common value of this column, such as a country, on its own."""
    rule: Listed
    """A condition that every row should meet, such as "age >= 0" or "country in US, DE". May be
    repeated."""
    metric: Literal[
        "loss_ratio",
        "log_loss",
        "auc",
        "average_precision",
        "brier",
        "error",
        "precision",
        "recall",
        "bias",
        "rmse",
        "mae",
    ]
    """What decides harm. `loss_ratio` is the model's loss as a share of the base rate's."""
    threshold: float | None
    """The score from which a row counts as positive, for error, precision and recall. Halfway, if
    not given."""
    detector: Literal["none", "adwin", "ddm", "page-hinkley", "cusum"]
    """A detector that must also see the loss rise, row by row, for an incident to be confirmed."""


class _Running(TypedDict, total=False):
    restart: bool
    """Start the folder afresh, instead of going on from its checkpoint."""
    checkpoint_every: Setting
    """The time between checkpoints, such as 30s. By default they take under 5% of the time."""
    retention: Setting
    """How much history and how many predictions to keep: 90d or, without `time`, rows."""
    lateness: Setting
    """How long a live stream's events wait for earlier ones that are still on their way."""
    silence: Setting
    """How long a live stream may bring nothing before that is an incident, such as 10m."""
    webhook: Setting
    """A URL to post each incident to, when it opens and when it changes."""
    webhook_format: Literal["json", "slack", "teams", "pagerduty", "alertmanager"]
    """The body that is posted. pagerduty takes its key from EDDYLINE_PAGERDUTY_KEY."""
    publish: Setting
    """Also send predictions to this topic: kafka://host:port/topic."""
    publish_incidents: Setting
    """Also send incidents to this topic."""
    group: Setting
    """The Kafka consumer group to join. By default each run folder has its own."""
    kafka_config: Setting
    """A file of Kafka client settings, such as those for SASL: one name=value a line."""


class SourceKeywords(_Reading):
    pass


class TableKeywords(_Reading, _Columns):
    pass


class ModelKeywords(TableKeywords, _Labels, _Learning, _Seed):
    pass


class LearnKeywords(ModelKeywords, _Label, _LateLabels, _Model):
    pass


class RehearseKeywords(LearnKeywords, _Watching):
    pass


class RunKeywords(RehearseKeywords, _Running):
    pass


class ProfileKeywords(TableKeywords, _Labels, _Label, _LateLabels, _Watching):
    pass


class MonitorKeywords(ProfileKeywords, _Running):
    pass


class DemoKeywords(MonitorKeywords, _Learning, _Model):
    pass


class ServeKeywords(_Watching, _Running):
    pass
