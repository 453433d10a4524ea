"""The standard that a model is held to, and the charts that follow it from period to period."""

import math
from collections.abc import Iterator
from dataclasses import replace

from eddyline.base.arrays import Floats
from eddyline.base.units import WEEK
from eddyline.drift.calendar import Calendar
from eddyline.drift.performance import reference
from eddyline.drift.performance.control_chart import FEWEST_POINTS, ControlChart, Shift
from eddyline.drift.performance.figures import ESTIMATED, HIGHER_IS_BETTER, Yardstick
from eddyline.drift.performance.label_scale import LabelScale
from eddyline.drift.performance.ledger import Ledger, Period, Sum, Tally, decided
from eddyline.drift.performance.series import Series

#: A reference that hasn't seen a whole week needs a rise so many times as large.
_CAUTION = 2.5
#: With under this much of the usual share of labels, those that come say little of the model.
_FAR_FEWER = 0.6
#: Scores with a lower AUC are too near to chance to replace an earlier calibration.
_USELESS_AUC = 0.55


class Standard:
    """A reference of labelled periods is gathered, and then held to until it is given up."""

    metric: str
    #: The chosen metric; its estimate; the label's own level; and the share of rows with a label.
    harm: ControlChart
    estimates: ControlChart
    label_level: ControlChart
    coverage: ControlChart
    periods: list[Period]
    calibration: Floats | None
    #: The first window of the reference, while that is still growing.
    gathering_from: int | None
    #: The first and last windows of the recent periods of labels, and of scores.
    labelled: list[tuple[int, int]]
    scored: list[tuple[int, int]]
    #: Whether the latest period's labels all had one value. They are then no evidence of health.
    is_stuck: bool

    def __init__(self, metric: str, calendar: Calendar, first: int) -> None:
        horizon = max(calendar.full_windows, 2 * FEWEST_POINTS)
        self.metric = metric
        self.harm = ControlChart(_signs(metric), horizon)
        self.estimates = ControlChart(_signs(metric), horizon)
        self.label_level = ControlChart((1, -1), horizon)
        self.coverage = ControlChart((-1,), horizon)
        self.periods = []
        self.calibration = None
        self.gathering_from = first
        self.labelled = []
        self.scored = []
        self.is_stuck = False
        self._restore()

    @property
    def charts(self) -> tuple[ControlChart, ...]:
        return self.harm, self.estimates, self.label_level, self.coverage

    @property
    def patience(self) -> int:
        """In windows: how long harm takes to show, and after how long it is lasting."""
        return max(self.harm.horizon // 4, 2)

    @property
    def estimated_metric(self) -> str:
        """The chosen metric, or the nearest that can be estimated."""
        if self.usual is not None and self.usual.sums[Sum.MANY_CLASSES]:
            return "error"
        return self.metric if self.metric in ESTIMATED else "loss_ratio"

    def add_labels(self, period: Period, yardstick: Yardstick, scale: LabelScale) -> None:
        self.labelled.append((period.first, period.last))
        self.is_stuck = self.usual is not None and reference.is_stuck(
            period.tally,
            self.usual,
            is_quantity=yardstick.is_quantity,
            is_mostly_one_value=scale.is_squared,
        )
        if not (self.is_stuck and self.harm.shifts):  # to learn a constant is no recovery
            self.harm.add(reference.measured(self.metric, yardstick, period))
        if self.usual is not None and self.label_level.level is not None:
            is_quantity = yardstick.is_quantity
            self.label_level.add(reference.label_level(period, self.usual, is_quantity=is_quantity))

    def add_scores(self, period: Period, yardstick: Yardstick, *, is_charted: bool) -> None:
        self.scored.append((period.first, period.last))
        if is_charted and self.estimates.level is not None:
            self.estimates.add(reference.estimated(self.estimated_metric, yardstick, period))

    def add_coverage(self, period: Period, calendar: Calendar) -> None:
        chart = self.coverage
        chart.add(reference.coverage(period))
        if chart.level is None:
            windows = chart.points.latest.last - chart.points.oldest.first + 1
            if windows >= min(calendar.reference_windows, calendar.full_windows // 4):
                self._fit_coverage(chart.points)

    def lacks_labels(self) -> bool:
        """Whether the latest rows that should have labels have none, or far fewer than usual."""
        chart = self.coverage
        if not chart.points:
            return False
        if chart.level is None:
            return not chart.points.latest.value
        is_far_fewer = chart.points.latest.value < _FAR_FEWER * chart.level
        return is_far_fewer and (bool(chart.shifts) or chart.is_suspect())

    def filled_gaps(self, ledger: Ledger) -> list[Shift]:
        """If the latest period that lacked labels has got them since, they were late and not lost.

        Returns the shifts that this ends.
        """
        chart = self.coverage
        if chart.level is None or not chart.points:
            return []
        latest = chart.points.latest
        enough = chart.level - chart.least
        if latest.value >= enough:
            return []
        again = reference.coverage(ledger.period(latest.first, latest.last))
        if again.value < enough:
            return []
        ended = chart.shifts
        chart.shifts = []
        chart.points = Series.of([again])
        return ended

    def lately(self, ledger: Ledger, windows: int) -> Period:
        """The latest labelled periods together: about so many windows, since any harm ended."""
        first, last = self.labelled[-1]
        since = last - windows + 1
        since = since if self.harm.tested_from is None else max(since, self.harm.tested_from)
        return ledger.period(next((f for f, _ in self.labelled if f >= since), first), last)

    def gathered(self, ledger: Ledger, calendar: Calendar) -> list[Period]:
        """The periods of a reference, when there are enough for one, or for a better one."""
        if self.gathering_from is None or not self.labelled:
            return []
        spans = [span for span in self.labelled if span[0] >= self.gathering_from]
        windows = self.labelled[-1][1] - self.gathering_from + 1
        is_first = self.harm.level is None and (
            windows >= calendar.reference_windows or self.harm.tested_from is not None
        )
        has_doubled = self.harm.level is not None and len(spans) >= 2 * len(self.periods)
        is_whole = windows >= calendar.full_windows
        if len(spans) < FEWEST_POINTS or not (is_first or has_doubled or is_whole):
            return []
        if is_whole:
            self.gathering_from = None
        return [ledger.period(*span) for span in spans]

    def unlabelled_reference(self, ledger: Ledger, first: int, end: int) -> list[Period]:
        """Until labels come, estimates are held to the scores of the windows before `end`."""
        if self.periods or not self.scored or self.scored[-1][1] < end - 1:
            return []
        spans = [span for span in self.scored if span[0] >= first]
        return [ledger.period(*span) for span in spans] if len(spans) >= FEWEST_POINTS else []

    def fit(
        self,
        periods: list[Period],
        ledger: Ledger,
        calendar: Calendar,
        plain: Yardstick,
        *,
        calibrates: bool,
    ) -> None:
        """Take these periods as the reference, and measure the later ones against it."""
        is_new = periods is not self.periods
        self.periods = periods
        self._restore()
        assert self.usual is not None
        # A calibration fitted to a useless model would hide its recovery, and any harm after that.
        earlier = replace(plain, calibration=self.calibration)
        auc = plain.measure("auc", self.usual).value
        is_first = self.calibration is None or self.harm.tested_from is None
        if calibrates and (is_first or not auc < _USELESS_AUC):
            self.calibration, points = reference.calibrate(periods, self.metric, plain)
        else:
            points = [reference.measured(self.metric, earlier, period) for period in periods]
        yardstick = replace(plain, calibration=self.calibration)
        spread = reference.label_spread(self.usual, is_quantity=plain.is_quantity)
        length = (periods[-1].last - periods[0].first + 1) * calendar.window
        is_short = calendar.timed and length < WEEK <= calendar.full_windows * calendar.window
        caution = _CAUTION if is_short and self.gathering_from is not None else 1.0

        self.harm.signs = _signs(self.metric)
        later = [
            reference.measured(self.metric, yardstick, p)
            for p in self._since(self.labelled, ledger)
        ]
        reference.fit_metric(self.harm, self.metric, points, later, spread, caution)

        metric = self.estimated_metric
        self.estimates.signs = _signs(metric)
        points = [reference.estimated(metric, yardstick, period) for period in periods]
        later = [
            reference.estimated(metric, yardstick, p) for p in self._since(self.scored, ledger)
        ]
        reference.fit_metric(self.estimates, metric, points, later, spread, caution)

        if is_new and not self.label_level.shifts:
            is_quantity = plain.is_quantity
            points = [
                reference.label_level(p, self.usual, is_quantity=is_quantity) for p in periods
            ]
            reference.fit_label_level(
                self.label_level, points, caution * spread, is_quantity=is_quantity
            )

    def decide_again(self, threshold: float) -> None:
        if (
            self.usual is not None
            and self.usual.counts.size
            and not self.usual.sums[Sum.MANY_CLASSES]
        ):
            self.periods[:] = [p._replace(tally=decided(p.tally, threshold)) for p in self.periods]

    def start_again(self, first: int) -> None:
        """Give up the model's level, for the one that the periods from window `first` on show."""
        self.harm.clear()
        self.harm.tested_from = first
        self.gathering_from = first

    def take_as_normal(self, chart: ControlChart) -> None:
        """Move the level of a chart other than `harm` to where its latest shift has been."""
        first = chart.shifts[-1].first
        points = chart.points.since(first)
        chart.shifts = []
        if chart is self.coverage:
            self._fit_coverage(points)
        else:
            chart.fit(points, Series.of(), chart.least, chart.guess)

    def forget(self, before: int) -> None:
        self.labelled = [span for span in self.labelled if span[0] >= before]
        self.scored = [span for span in self.scored if span[0] >= before]

    def _fit_coverage(self, points: Series) -> None:
        """A feed of labels that has yet to begin, or is dead, is nothing to be held to."""
        with_labels = points[points.values > 0]
        if len(with_labels) >= FEWEST_POINTS:
            reference.fit_coverage(self.coverage, points.since(with_labels.oldest.first))
        else:
            self.coverage.fit(Series.of(), points, 0.0, 0.0)

    def _since(self, spans: list[tuple[int, int]], ledger: Ledger) -> Iterator[Period]:
        after = max(
            self.periods[-1].last,
            -math.inf if self.harm.tested_from is None else self.harm.tested_from - 1,
        )
        return (ledger.period(first, last) for first, last in spans if first > after)

    def _restore(self) -> None:
        #: The reference's periods together.
        self.usual: Tally | None = reference.pooled(self.periods) if self.periods else None
        #: Of two classes, the reference's share of the rarer. 0 until there is a reference.
        self.rare_share = 0.0
        if self.usual is not None:
            self.rare_share = reference.label_spread(self.usual, is_quantity=False)


def _signs(metric: str) -> tuple[int, ...]:
    """The directions in which a metric gets worse."""
    return (1, -1) if metric == "bias" else (-1,) if metric in HIGHER_IS_BETTER else (1,)
