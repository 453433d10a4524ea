"""Whether a model is as good as it was, from its scores and from labels that come later."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import column_or_nulls
from eddyline.base.errors import log
from eddyline.base.options import Watching
from eddyline.drift.calendar import MOST_WINDOWS
from eddyline.drift.incidents.records import Incident
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.performance import row_sample
from eddyline.drift.performance.assessor import Assessor
from eddyline.drift.performance.control_chart import FEWEST_POINTS, ControlChart, Excursion
from eddyline.drift.performance.figures import Yardstick
from eddyline.drift.performance.health import Assessment, Health
from eddyline.drift.performance.judge import MISSING_LABELS, Judge
from eddyline.drift.performance.judged_model import JudgedModel
from eddyline.drift.performance.label_scale import LabelScale
from eddyline.drift.performance.ledger import Ledger, Matured, Period, Sum, Terms
from eddyline.drift.performance.periods import LabelClock, PeriodCutter, Pooling
from eddyline.drift.performance.reference_file import dealt
from eddyline.drift.performance.rivalry import Rivalry
from eddyline.drift.performance.row_sample import RowSample
from eddyline.drift.performance.standard import Standard
from eddyline.drift.performance.window_figures import WindowFigures
from eddyline.models.pipeline import Pipeline

#: Short windows are pooled, so that a whole reference has no more periods than this.
_MOST_PERIODS = 112
#: Windows leave the ledger so many at a time.
_RETIRED_TOGETHER = 64
#: A model that settles lower is sound if it keeps this share of its lead over the base rate.
_SOUND = 0.25


class PerformanceMonitor:
    """Books each label against its event's window, judges the model, and keeps its health.

    Parameters
    ----------
    watch
        The monitor of the inputs. It keeps the incidents, those that labels open too.
    pipeline
        The model whose scores are judged.
    watching
        The metric, threshold and sensitivity.
    wait
        The least time between an event and its label.
    learning
        Whether the model learns as it goes, and so is held to any better level that it reaches.

    Notes
    -----
    Rows go into the `Ledger`, a tally for each window. When a window's labels are in, it joins a
    period, which gives a point to each of the `Standard`'s control charts. The `Judge` turns a
    chart's shifts into incidents, and the `Assessor` reads the health off all of them.
    """

    watching: Watching
    learning: bool
    standard: Standard
    _ledger: Ledger
    _figures: WindowFigures
    _sample: RowSample
    _scale: LabelScale
    _clock: LabelClock
    #: None unless a second column of scores is compared.
    _rivalry: Rivalry | None
    #: Periods of scores, of labels, and of rows that should have labels by now.
    _scored: PeriodCutter
    _labelled: PeriodCutter
    _due: PeriodCutter
    #: The window after the last that closed.
    _next: int
    #: How many of the watch's incidents have been met.
    _met: int

    def __init__(
        self,
        watch: DriftMonitor,
        pipeline: Pipeline,
        watching: Watching,
        *,
        wait: int = 0,
        learning: bool = False,
    ) -> None:
        self.attach(watch, pipeline)
        calendar = watch.calendar
        first = watch.reference_start
        self.watching = watching
        self.learning = learning
        self.standard = Standard(watching.metric, calendar, first)
        self._ledger = Ledger(classes=pipeline.learner.task == "classify")
        self._figures = WindowFigures()
        self._sample = RowSample()
        self._scale = LabelScale()
        self._clock = LabelClock(math.ceil(wait / calendar.window), calendar.first_window)
        self._rivalry = Rivalry() if self.model.given and self.model.given.rival else None
        self._scored = PeriodCutter(first)
        self._labelled = PeriodCutter(first)
        self._due = PeriodCutter(first)
        self._next = calendar.first_window
        self._met = 0
        self.model.require_suitable(watching)

    def attach(self, watch: DriftMonitor, pipeline: Pipeline) -> None:
        """Neither is saved with this monitor, so its owner hands them back after loading."""
        self._watch = watch
        self.model = JudgedModel(pipeline)

    def configure(self, watching: Watching) -> None:
        """Go on with another metric, threshold, sensitivity or detector."""
        self.model.require_suitable(watching)
        earlier = self.watching
        self.watching = watching
        standard = self.standard
        if watching.threshold != earlier.threshold and not self.model.is_quantity:
            self._ledger.decide_again(self.model.threshold(self.watching))
            standard.decide_again(self.model.threshold(self.watching))
        elif watching.metric == earlier.metric:
            return
        standard.metric = watching.metric
        if standard.periods:
            self._refit()

    @property
    def nbytes(self) -> int:
        return self._ledger.sums.nbytes + self._ledger.counts.nbytes + self._sample.nbytes

    @property
    def wobble(self) -> float:
        """The routine variation of a period's loss, as a share of the usual loss."""
        chart = self.standard.harm
        if chart.level is None or self.standard.metric != "loss_ratio":
            return 0.0
        return chart.deviation / max(chart.level, 0.05)

    @property
    def harmful(self) -> Incident | None:
        """The latest incident whose harm goes on."""
        shifts = self.standard.harm.shifts
        return self._watch.incidents[shifts[-1].incident - 1] if shifts else None

    def predicted(self, window: int, scores: Floats) -> None:
        """Take the scores, as `[row, output]`, of some rows of the open window."""
        self._ledger.open(window)
        self._ledger.add_scores(np.ascontiguousarray(scores), self.model.positive)

    def matured(self, matured: Matured, table: pa.Table) -> None:
        """Take rows of `table` whose labels have come. Each counts once, unless its weight is 0."""
        rows = matured.rows
        self._book(self._ledger, matured, table)
        if self.model.is_quantity:
            self._scale.add(matured.targets[rows])
        if self._rivalry and (given := self.model.given):
            second = given.read_rival(column_or_nulls(table, given.columns[1]).take(rows))
            self._rivalry.add(matured.scores[rows], second, matured.targets[rows])

    def pack(self) -> None:
        """Call this at the end of each batch, so that the monitor can be saved."""
        self._sample.pack()

    def close(self, window: int, *, last: bool = False) -> Incident | None:
        """Judge what is new, once the watch has closed `window`. Returns any new harm's incident.

        If the window is the `last`, whatever labels there are get judged, and nothing may follow.
        """
        self._next = window + 1
        if not self.model.has_scores:
            self._ledger.drop(len(self._ledger.windows))
            return None
        self._ledger.open(window)
        self._scale.refresh()
        self._meet_incidents()
        confirmed = None
        # Short windows are judged several at a time.
        if last or (self._next - self._watch.reference_start) % self._shortest_period() == 0:
            confirmed = self._judge_up_to(window, last=last)
            self._meet_incidents()
        if last and not self.standard.labelled and not self._ledger.sums[:, Sum.LABELLED].any():
            for incident in self._watch.incidents:
                incident.status = "unlabelled" if incident.status == "pending" else incident.status
        self._tidy()
        return confirmed

    def review(self) -> Incident | None:
        """Judge the overdue windows whose labels have come since, though no window has closed.

        Labels that come as soon as usual leave nothing to do here. Returns any new harm's incident.
        """
        if not (self.model.has_scores and self.model.has_labels):
            return None
        self._meet_incidents()
        return self._judge_labels(self._clock.waiting_from - 1, last=False)

    def retrained(self, incident: Incident, now: int) -> None:
        """A challenger has taken over. Any harm stays open until its labels show it gone."""
        incident.retrained_at = now
        chart = self.standard.estimates
        shifts = chart.shifts
        chart.clear()
        for shift in shifts:
            self._judge().end(chart, shift, "repaired")

    def accept(self, incident: Incident) -> None:
        """End an incident, and take the inputs, labels and loss that it brought as normal."""
        standard = self.standard
        judge = self._judge()
        for chart in standard.charts:
            numbers = [shift.incident for shift in chart.shifts]
            if incident.number not in numbers:
                continue
            shifts = chart.shifts[: numbers.index(incident.number) + 1]
            if later := chart.shifts[len(shifts) :]:  # what came on top of it is not accepted
                chart.shifts = later
                chart.level = later[0].before
            elif chart is standard.harm:
                first = shifts[-1].first
                last = shifts[-1].last
                self._start_again(first + (last - first >= FEWEST_POINTS))  # the first is a mixture
            else:
                standard.take_as_normal(chart)
            for shift in shifts:
                judge.end(chart, shift, "accepted")
        incident.accepted = True
        if incident.end is None:
            self._watch.accept(incident)

    def take_reference(self, table: pa.Table, scores: Floats, targets: Floats) -> None:
        """Hold the model to its level on other rows, such as those that it was tested on.

        Where `targets` are all NaN, only the estimates are held to it.
        """
        first = self._watch.calendar.first_window
        matured = dealt(scores, targets, before=first)
        windows = np.unique(matured.windows).tolist()
        ledger = Ledger(classes=not self.model.is_quantity)
        for window in windows:
            ledger.open(window)
            rows = matured.rows[matured.windows[matured.rows] == window]
            ledger.add_scores(matured.scores[rows], self.model.positive)
        if self.model.is_quantity:
            self._scale.add(matured.targets[matured.rows])
            self._scale.refresh()
        self._book(ledger, matured, table)
        self._sample.pack()
        self._scored.next = first
        self._fit([ledger.period(window, window) for window in windows])
        if self.standard.harm.level is not None:
            self.standard.gathering_from = None
            self._labelled.next = first

    def health(self) -> Health:
        return self._assessor().health()

    def assessment(self) -> Assessment:
        found = replace(self._assessor().assessment(), threshold=self.watching.threshold)
        given = self.model.given
        if self._rivalry and given:
            return replace(found, comparison=self._rivalry.result(given))
        return found

    def annotate(self, windows: pa.Table) -> pa.Table:
        """A table of windows, with their metrics and estimates."""
        numbers = self._watch.calendar.window_of(windows["start"].to_numpy())
        return self._figures.annotate(windows, numbers, self._ledger, self._yardstick)

    def forget(self, until: int) -> None:
        """Drop the figures of windows from before a time."""
        self._figures.forget(int(self._watch.calendar.window_of(np.array([until]))[0]))

    def _book(self, ledger: Ledger, matured: Matured, table: pa.Table) -> None:
        terms = Terms(
            self.model.positive,
            self.model.threshold(self.watching),
            self._scale.centre,
            self._scale.cap,
            self._scale.is_squared,
            self._next,
            row_sample.ROWS / self._watch.calendar.full_windows,
        )
        sampled = ledger.add_labels(matured, terms)
        self._sample.add(table, self._watch.layout.roles, matured, sampled)

    def _periods(
        self, cutter: PeriodCutter, until: int, pooling: Pooling, last: bool
    ) -> Iterable[Period]:
        yield from cutter.cut(self._ledger, until, pooling)
        if last:
            yield from cutter.rest(self._ledger, until, pooling.rows)

    def _shortest_period(self) -> int:
        """Periods start short, so that a first reference has a dozen, and lengthen as it grows."""
        calendar = self._watch.calendar
        age = self._next - self._watch.reference_start
        early = max(calendar.reference_windows // 12, 2 * age // _MOST_PERIODS)
        return max(min(early, calendar.full_windows // _MOST_PERIODS), 1)

    def _pooling(self, rows: Sum) -> Pooling:
        counts_classes = rows is Sum.LABELLED and self.model.has_two_classes
        rare_share = self.standard.rare_share if counts_classes else None
        long = max(self._watch.calendar.full_windows // 4, 1)
        return Pooling(self._shortest_period(), long, rows, rare_share)

    def _judge_up_to(self, window: int, *, last: bool) -> Incident | None:
        ledger = self._ledger
        standard = self.standard
        if standard.periods and standard.harm.level is None and standard.gathering_from is None:
            self._refit()  # a reference from format version 1
        pooling = self._pooling(Sum.SCORED)
        if not self.model.is_quantity:
            for period in self._periods(self._scored, window, pooling, last):
                self._take_scores(period)
        if not self.model.has_labels:
            return None
        age = self._next - self._watch.calendar.first_window
        self._clock.advance(ledger, window, age, standard.coverage.level or 1.0)
        ripe = self._clock.waiting_from - 1
        for period in self._due.cut(ledger, ripe, pooling):
            self._take_coverage(period)
        return self._judge_labels(window if last else ripe, last=last)

    def _judge_labels(self, until: int, *, last: bool) -> Incident | None:
        for shift in self.standard.filled_gaps(self._ledger):
            self._judge().end(self.standard.coverage, shift, "passed")
        confirmed = None
        for period in self._periods(self._labelled, until, self._pooling(Sum.LABELLED), last):
            confirmed = self._take_labels(period) or confirmed
        return confirmed

    def _take_scores(self, period: Period) -> None:
        standard = self.standard
        watch = self._watch
        is_fixed = not self._is_changing  # if not, its doubt comes and goes, and labels judge it
        standard.add_scores(period, self._yardstick, is_charted=is_fixed)
        end = max(watch.reference_end, watch.reference_start + watch.calendar.reference_windows)
        if periods := standard.unlabelled_reference(self._ledger, watch.reference_start, end):
            self._fit(periods)
        elif is_fixed:
            self._follow(standard.estimates)

    def _take_coverage(self, period: Period) -> None:
        self.standard.add_coverage(period, self._watch.calendar)
        self._follow(self.standard.coverage)
        # Old delays count for less and less, so that a feed may speed up as well as slow down.
        self._ledger.delays *= 0.5 ** ((period.last - period.first + 1) / self.standard.patience)

    def _take_labels(self, period: Period) -> Incident | None:
        standard = self.standard
        judge = self._judge()
        chart = self.standard.harm
        standard.add_labels(period, self._yardstick, self._scale)
        confirmed = judge.follow(chart, self._detector_agrees)
        self._follow(standard.label_level)
        if standard.is_stuck:
            return confirmed
        if chart.shifts:
            self._find_segments()
            self._settle(judge)
        elif chart.is_suspect():
            return None
        elif periods := standard.gathered(self._ledger, self._watch.calendar):
            self._fit(periods)
        elif self._is_changing or any(incident.accepted for incident in self._watch.incidents):
            chart.hold_to_better()
        if chart.level is not None:
            judge.clear(self._watch.incidents, self._watch.calendar.bounds(period.last)[1])
        return confirmed

    def _follow(self, chart: ControlChart) -> None:
        """Take the latest point of a chart other than that of harm."""
        if chart.level is None:
            return
        judge = self._judge()
        judge.follow(chart, judge.is_outage if chart is self.standard.coverage else None)
        if judge.has_become_normal(chart):
            shifts = chart.shifts
            self.standard.take_as_normal(chart)
            for shift in shifts:
                judge.end(chart, shift, "settled")

    def _fit(self, periods: list[Period]) -> None:
        standard = self.standard
        is_first = standard.harm.level is None and standard.harm.tested_from is None
        plain = replace(self._yardstick, calibration=None)
        calibrates = self.model.given is not None and not self.model.is_quantity
        standard.fit(periods, self._ledger, self._watch.calendar, plain, calibrates=calibrates)
        assert standard.usual is not None
        if (
            is_first
            and standard.harm.level is not None
            and not self._yardstick.beats_baseline(standard.usual)
        ):
            is_inverse = (
                self.model.given and self._yardstick.measure("auc", standard.usual).value < 0.4
            )
            hint = " If its scores are for the other class, give --positive." if is_inverse else ""
            log.warning(f"The model doesn't beat the base rate in the reference period.{hint}")

    def _refit(self) -> None:
        """Measure the same reference again. If it can't give the metric, gather another."""
        standard = self.standard
        judge = self._judge()
        self._fit(standard.periods)
        if standard.harm.level is None and standard.harm.shifts:  # harm is never simply dropped
            standard.metric = "loss_ratio"
            self._fit(standard.periods)
        if standard.harm.level is None and standard.gathering_from is None:
            self._start_again(self._labelled.next)
        for chart in standard.charts:
            for shift in chart.shifts:
                self._watch.hold(self._watch.incidents[shift.incident - 1])
                if shift.weight:
                    judge.describe(chart, shift)

    def _start_again(self, first: int) -> None:
        standard = self.standard
        standard.start_again(max(first, self._labelled.next - standard.harm.horizon))
        if periods := standard.gathered(self._ledger, self._watch.calendar):
            self._fit(periods)

    def _settle(self, judge: Judge) -> None:
        """End the harm of a model that was retrained and is sound, though not what it was."""
        standard = self.standard
        chart = self.standard.harm
        incident = self.harmful
        assert incident is not None and standard.usual is not None
        shifts = chart.shifts
        if incident.retrained_at is not None:
            since = self._watch.calendar.window_of(np.array([incident.retrained_at]))[0]
            has_had_time = shifts[-1].last - since >= chart.horizon // 2
        else:
            has_had_time = self.learning and shifts[-1].last - shifts[-1].first >= chart.horizon
        if not has_had_time:
            return
        lately = standard.lately(self._ledger, standard.patience).tally
        now, then = (
            self._yardstick.measure("loss_ratio", t).value for t in (lately, standard.usual)
        )
        if 1 - now >= _SOUND * (1 - then) and self._yardstick.beats_baseline(lately):
            first = shifts[-1].last + 1 - chart.horizon // 2
            is_back = incident.retrained_at is not None and chart.is_near_level(first)
            self._start_again(first)
            for shift in shifts:
                judge.end(chart, shift, "repaired" if is_back else "settled")

    def _find_segments(self) -> None:
        """Seek them again each time that the latest harm has lasted twice as long."""
        chart = self.standard.harm
        incident = self.harmful
        assert incident is not None
        shift = chart.shifts[-1]
        periods = len(chart.points.since(shift.first))
        is_new = incident.harm and incident.harm.confirmed_at == self._now
        is_young = shift.last - shift.first < chart.horizon
        if is_new or (is_young and periods.bit_count() == 1):
            before = shift.first - chart.horizon
            before = max([before, *(earlier.first for earlier in chart.shifts[:-1])])
            span = range(shift.first, shift.last + 1)
            roles = self._watch.layout.roles
            losses = self._cell_losses
            incident.segments = self._sample.segments(roles, before, span, losses, self.model)

    def _detector_agrees(self, run: Excursion) -> bool:
        detector = self.watching.detector
        span = range(run.first, self._labelled.next)
        return detector == "none" or self._sample.shows_rise(detector, span, self._cell_losses)

    def _meet_incidents(self) -> None:
        incidents = self._watch.incidents
        for incident in incidents[self._met :]:
            can_tell = self.model.has_labels and incident.signals[0].statistic != MISSING_LABELS
            if can_tell and incident.status == "unlabelled":
                incident.status = "pending"
        self._met = len(incidents)

    def _tidy(self) -> None:
        """Let go of the windows and rows that will not be looked at again."""
        ledger = self._ledger
        standard = self.standard
        horizon = standard.harm.horizon
        judged = self._labelled.next if self.model.has_labels else self._scored.next
        if self._next % max(horizon // 2, 1) == 0:
            self._sample.forget(judged - 3 * horizon // 2)
        if len(ledger.windows) % _RETIRED_TOGETHER:
            return
        needed = min(judged, self._next) - horizon
        if not self.model.has_labels and self.model.is_quantity:
            needed = self._next
        if self.model.has_labels and standard.gathering_from is not None:
            needed = min(needed, standard.gathering_from)
        count = max(
            int(ledger.windows.searchsorted(needed)), len(ledger.windows) - 2 * MOST_WINDOWS
        )
        if count := count // _RETIRED_TOGETHER * _RETIRED_TOGETHER:
            standard.forget(int(ledger.windows[count - 1]) + 1)
            self._figures.retire(ledger, count, self._yardstick)

    def _judge(self) -> Judge:
        return Judge(self._watch, self.model, self.standard, self.watching.sensitivity, self._now)

    def _assessor(self) -> Assessor:
        parts = (self._yardstick, self.standard, self._ledger, self._clock)
        return Assessor(self._watch, self.model, *parts, self._next - 1)

    @property
    def _is_changing(self) -> bool:
        """Whether the model may be another than the one that its reference saw."""
        return self.learning or any(i.retrained_at is not None for i in self._watch.incidents)

    @property
    def _now(self) -> int:
        return self._watch.calendar.bounds(self._next)[0]

    @property
    def _yardstick(self) -> Yardstick:
        return self.model.yardstick(self.watching, self.standard.calibration)

    @property
    def _cell_losses(self) -> Floats | None:
        """For each cell of the histograms, the log loss of a row in it once calibrated."""
        chances = self.standard.calibration
        if chances is None or not self.model.has_two_classes:
            return None
        return -np.log(np.concatenate([1 - chances, chances]))
