"""How a stream is watched."""

import math
from dataclasses import dataclass
from typing import Literal

from eddyline.base.errors import InputError
from eddyline.base.options.group import Options

Metric = Literal[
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


@dataclass(frozen=True, kw_only=True)
class Watching(Options):
    window: str | None = None
    """How much is compared at a time: 1h, 1d, 1mo, 1q or, without --time, rows. Chosen from the
    event rate."""
    reference: str | None = None
    """What windows are compared with: a length such as 28d, a good period as START..END, a data
    file, or a file made by `profile`."""
    sensitivity: Literal["low", "normal", "high"] = "normal"
    """How readily a change raises an alarm."""
    segment: str | None = None
    """Also watch each common value of this column, such as a country, on its own."""
    rule: tuple[str, ...] = ()
    """A condition that every row should meet, such as "age >= 0" or "country in US, DE". May be
    repeated."""
    metric: Metric = "loss_ratio"
    """What decides harm. `loss_ratio` is the model's loss as a share of the base rate's."""
    threshold: float | None = None
    """The score from which a row counts as positive, for error, precision and recall. Halfway, if
    not given."""
    detector: Literal["none", "adwin", "ddm", "page-hinkley", "cusum"] = "none"
    """A detector that must also see the loss rise, row by row, for an incident to be confirmed."""

    def __post_init__(self) -> None:
        rules = (self.rule,) if isinstance(self.rule, str) else tuple(self.rule or ())
        if isinstance(self.metric, str):
            object.__setattr__(self, "metric", self.metric.strip().lower().replace("-", "_"))
        super().__post_init__()
        object.__setattr__(self, "rule", rules)  # a rule's commas don't part it from another
        is_number = isinstance(self.threshold, int | float) and math.isfinite(self.threshold)
        if self.threshold is not None and not is_number:
            raise InputError(f"--threshold is a score, such as 0.5, not {self.threshold}.")
