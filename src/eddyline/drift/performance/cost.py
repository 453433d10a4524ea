"""What an incident cost: one metric over one span, for every place that speaks of it."""

import copy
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


class WindowSpan:
    """Consecutive windows' figures. A slice shares the columns that have been read as numbers."""

    def __init__(self, windows: pa.Table) -> None:
        self._windows = windows
        self._numbers: dict[str, Floats] = {}
        self._rows = range(len(windows))
        self._starts = windows["start"].to_numpy()
        self._ends = windows["end"].to_numpy()
        self._is_of_classes = column_or_nulls(windows, "rmse").null_count == len(windows)

    def __getitem__(self, rows: slice) -> "WindowSpan":
        part = copy.copy(self)
        part._rows = self._rows[rows]
        return part

    def place_of(self, time: int | None) -> int:
        """That of the first window to begin at this time or later. None is the end."""
        starts = self._own(self._starts)
        return len(starts) if time is None else int(starts.searchsorted(time))

    def values(self, column: str) -> Floats:
        if column not in self._numbers:
            self._numbers[column] = as_numbers(column_or_nulls(self._windows, column))
        return self._own(self._numbers[column])

    def weights(self, column: str) -> Floats:
        """How much each window counts in the mean of a figure. NaN counts for nothing."""
        is_estimate = column.startswith(("estimated", "expected"))
        weights = self.values("rows" if is_estimate else "labelled")
        if column == "loss_ratio" and self._is_of_classes:  # a ratio of sums
            return weights * self.values("baseline_loss")
        return weights

    def mean(self, column: str) -> float | None:
        values = self.values(column)
        weights = self.weights(column)
        known = ~np.isnan(values) & (weights > 0)
        total = weights[known].sum()
        return float((values * weights)[known].sum() / total) if total else None

    def span(self, column: str) -> Period | None:
        """From the first of the windows that has a figure to the last."""
        known = self._rows.start + np.flatnonzero(~np.isnan(self.values(column)))
        return (int(self._starts[known[0]]), int(self._ends[known[-1]])) if len(known) else None

    def _own(self, column: np.ndarray) -> np.ndarray:
        return column[self._rows.start : self._rows.stop]


def cost_of(incident: Incident, windows: WindowSpan, metric: str, reference_windows: int) -> Cost:
    harm = incident.harm
    start, end = (harm.start, harm.until) if harm else (incident.start, incident.end)
    first = windows.place_of(start)
    before = windows[max(first - reference_windows, 0) : first]
    signals = [s for s in incident.signals if s.statistic == HARM] or incident.signals
    if dates := signals[0].before if signals else None:
        dated = windows[slice(*map(windows.place_of, dates))]
        has_figures = any(dated.mean(name) is not None for name in ("loss", "expected_loss"))
        before = dated if has_figures else before
    during = windows[first : windows.place_of(end)]
    names = ("loss", "baseline_loss", "expected_loss")
    losses = [part.mean(name) for name in names for part in (before, during)]
    if harm:
        return Cost(
            harm.metric, False, harm.before, harm.during, dates, (start, harm.until), *losses
        )
    is_estimate = during.mean(metric) is None
    if is_estimate:
        estimable = (name for name in (metric, "error") if during.span(f"estimated_{name}"))
        metric = next(estimable, metric)
    column = f"estimated_{metric}" if is_estimate else metric
    figures = (before.mean(column), during.mean(column))
    periods = (before.span(column), during.span(column))
    return Cost(metric, is_estimate and figures[1] is not None, *figures, *periods, *losses)
