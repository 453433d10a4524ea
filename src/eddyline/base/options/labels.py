"""What is predicted, and when it becomes known."""

from dataclasses import dataclass
from typing import Literal

from eddyline.base.options.group import Options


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
    """A second source that holds the labels, such as a file or kafka://host:port/topic. They are
    matched to events by --id."""
    id: str | None = None
    """The column that events and --labels share."""
    label_timeout: str | None = None
    """How long to wait for a label, such as 7d. After that, silence counts as a negative."""
    wait: str | None = None
    """How long an event waits for its label from --labels, and is then let go. Default: 7d on a
    live stream, a year in files."""
    positive: str | None = None
    """The class that a score or a probability stands for. Inferred, if not given."""
    weight: str | None = None
    """The column that says how much each row counts in learning."""
