"""What an incident cost: one metric over one span, for every place that speaks of it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.drift.incidents.records import Incident
from eddyline.drift.performance import wording
from eddyline.drift.performance.judge import HARM

Period = tuple[int, int]


class Cost(NamedTuple):
    """For confirmed harm, these are the very figures that confirmed it. None is unknown."""

    #: One of the choices of `--metric`.
    metric: str
    #: Whether the figures come from the scores alone, and so are blind to the label's rule.
    is_estimate: bool
    before: float | None
    during: float | None
    #: The start and end of each. A reference file has no dates.
    before_period: Period | None
    period: Period | None
    #: Over the same span, and the period before: log loss or mean squared error, that of the
    #: base rate, and the estimate of the first.
    loss_before: float | None
    loss: float | None
    baseline_loss_before: float | None
    baseline_loss: float | None
    expected_loss_before: float | None
    expected_loss: float | None

    @property
    def column(self) -> str:
        """The column of the table of windows that holds this figure, window by window."""
        return f"estimated_{self.metric}" if self.is_estimate else self.metric

    def in_words(self) -> str | None:
        """Such as "AUC fell from 0.92 to 0.48"."""
        if self.during is None:
            return None
        prefix = "estimated " if self.is_estimate else ""
        if self.before is None:
            return prefix + wording.standing(self.metric, self.during)
        return prefix + wording.change(self.metric, self.before, self.during)


def cost_of(incident: Incident, windows: pa.Table, metric: str, reference_windows: int) -> Cost:
    harm = incident.harm
    start, end = (harm.start, harm.until) if harm else (incident.start, incident.end)
    starts = windows["start"].to_numpy()
    first = int(starts.searchsorted(start))
    before = windows[max(first - reference_windows, 0) : first]
    signals = [s for s in incident.signals if s.statistic == HARM] or incident.signals
    if dates := signals[0].before if signals else None:
        dated = windows[slice(*starts.searchsorted(dates).tolist())]
        has_figures = any(mean_of(dated, name) is not None for name in ("loss", "expected_loss"))
        before = dated if has_figures else before
    during = windows[first : len(starts) if end is None else int(starts.searchsorted(end))]
    names = ("loss", "baseline_loss", "expected_loss")
    losses = [mean_of(part, name) for name in names for part in (before, during)]
    if harm:
        return Cost(
            harm.metric, False, harm.before, harm.during, dates, (start, harm.until), *losses
        )
    is_estimate = mean_of(during, metric) is None
    if is_estimate:
        estimable = (name for name in (metric, "error") if _span(during, f"estimated_{name}"))
        metric = next(estimable, metric)
    column = f"estimated_{metric}" if is_estimate else metric
    figures = (mean_of(before, column), mean_of(during, column))
    periods = (_span(before, column), _span(during, column))
    return Cost(metric, is_estimate and figures[1] is not None, *figures, *periods, *losses)


def mean_of(windows: pa.Table, column: str) -> float | None:
    """The mean of a figure over some windows."""
    values = as_numbers(column_or_nulls(windows, column))
    weights = weights_of(windows, column)
    known = ~np.isnan(values) & (weights > 0)
    return float(np.average(values[known], weights=weights[known])) if known.any() else None


def weights_of(windows: pa.Table, column: str) -> Floats:
    """How much each window counts in the mean of a figure."""
    is_estimate = column.startswith(("estimated", "expected"))
    weights = as_numbers(column_or_nulls(windows, "rows" if is_estimate else "labelled"))
    is_of_classes = column_or_nulls(windows, "rmse").null_count == len(windows)
    if column == "loss_ratio" and is_of_classes:  # a ratio of sums
        weights = weights * as_numbers(column_or_nulls(windows, "baseline_loss"))
    return np.nan_to_num(weights)


def _span(windows: pa.Table, column: str) -> Period | None:
    """From the first of the windows that has a figure to the last."""
    known = np.flatnonzero(~np.isnan(as_numbers(column_or_nulls(windows, column))))
    if not len(known):
        return None
    return windows["start"][known[0]].as_py(), windows["end"][known[-1]].as_py()
