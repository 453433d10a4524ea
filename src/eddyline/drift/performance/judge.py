"""What the charts' shifts mean for incidents: they open, confirm, clear and end them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from eddyline.base.units import DAY
from eddyline.drift.incidents.records import Course, Harm, Incident, Signal
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.performance import wording
from eddyline.drift.performance.control_chart import ControlChart, Excursion, Shift
from eddyline.drift.performance.judged_model import JudgedModel
from eddyline.drift.performance.standard import Standard

#: The standard errors by which a figure must move: when a change in the inputs began with it and
#: so explains it, and when none did.
_THRESHOLDS = {"low": (3.8, 4.6), "normal": (3.2, 4.0), "high": (2.6, 3.4)}

HARM = "excess_loss"
ESTIMATE = "estimated_loss"
LABEL_RATE = "label_rate"
MISSING_LABELS = "missing_labels"
_OWN_STATISTICS = (HARM, ESTIMATE, LABEL_RATE, MISSING_LABELS)


@dataclass(frozen=True)
class Judge:
    """Keeps each incident in step with the shifts that belong to it."""

    watch: DriftMonitor
    model: JudgedModel
    standard: Standard
    sensitivity: str
    #: The end of the window that has just closed.
    now: int

    def follow(
        self, chart: ControlChart, agrees: Callable[[Excursion], bool] | None = None
    ) -> Incident | None:
        """Take a chart's latest point. Returns the incident, if a new shift has begun."""
        for shift in chart.ended(proof=self.watch.calendar.full_windows // 14):
            retrained = self._incident(shift).retrained_at is not None
            self.end(chart, shift, "repaired" if retrained else "passed")
        incident = None
        if run := chart.departure():
            incident = self._begin(chart, run, agrees)
        for shift in chart.shifts:
            self.describe(chart, shift)
        return incident

    def end(self, chart: ControlChart, shift: Shift, course: Course) -> None:
        """`shift` has been taken off its chart."""
        self.describe(chart, shift)
        incident = self._incident(shift)
        if chart is self.standard.harm and incident.harm:
            incident.harm.course = course
        others = (other for each in self.standard.charts for other in each.shifts)
        if not any(other.incident == shift.incident for other in others):
            self.watch.release(incident, self._span(shift)[1])

    def is_outage(self, run: Excursion) -> bool:
        """Feeds of labels stall now and then. One is out after a day or, with no clock, a while.

        If most labels still come, it takes longer to be sure that the rest never will.
        """
        calendar = self.watch.calendar
        windows = self.standard.coverage.points.latest.last - run.first + 1
        if not calendar.timed:
            return windows >= self.standard.patience
        return windows * calendar.window >= (DAY if run.mean < run.level / 2 else 3 * DAY)

    def has_become_normal(self, chart: ControlChart) -> bool:
        """Whether a shift has held for a whole reference, and hides nothing by being let go."""
        if not chart.shifts or chart.shifts[-1].last - chart.shifts[-1].first < chart.horizon:
            return False
        if chart is self.standard.coverage:  # fewer labels will do, but not next to none
            return chart.points.latest.value >= chart.shifts[0].before / 10
        if chart is self.standard.estimates:  # only labels can say that it did no harm
            return self._incident(chart.shifts[-1]).status in ("confirmed", "unconfirmed")
        return not self.standard.is_stuck

    def clear(self, incidents: list[Incident], judged_until: int) -> None:
        """Mark the incidents whose labels have had time to show harm, and haven't."""
        ripe = judged_until - self.standard.patience * self.watch.calendar.window
        for incident in [each for each in incidents if each.status == "pending"]:
            is_over = incident.end is not None and judged_until >= incident.end
            has_waited = incident.start <= ripe and judged_until >= incident.alarm_at
            if is_over or has_waited:
                self.watch.resolve(incident, confirmed=False)

    def describe(self, chart: ControlChart, shift: Shift) -> None:
        """Bring the shift's signal up to date, and its incident's harm."""
        incident = self._incident(shift)
        span = self._span(shift)
        statistic, detail = self._words(chart, shift)
        for index, signal in enumerate(incident.signals):
            if signal.statistic == statistic:
                incident.signals[index] = replace(signal, detail=detail, during=span)
        if chart is self.standard.harm and (harm := incident.harm):
            harm.metric = self.standard.metric
            harm.before = shift.before
            harm.during = shift.mean
            harm.until = span[1]
            harm.course = (
                "lasting" if shift.last - shift.first + 1 >= self.standard.patience else "new"
            )
        elif chart.is_away(shift):
            incident.seen_until = max(incident.seen_until or self.now, self.now)

    def _begin(
        self, chart: ControlChart, run: Excursion, agrees: Callable[[Excursion], bool] | None
    ) -> Incident | None:
        explained, alone = _THRESHOLDS[self.sensitivity]
        if run.surprise < explained:
            return None
        if shift := chart.resume(run, within=self.standard.patience):
            self.watch.hold(self._incident(shift))
            return self._incident(shift)
        is_harm = chart is self.standard.harm
        start = self.watch.calendar.bounds(run.first)[0]
        incident = self._begun_with(chart, run)
        has_cause = incident and any(s.statistic not in _OWN_STATISTICS for s in incident.signals)
        threshold = explained if is_harm and has_cause else alone
        if run.surprise < threshold or (agrees and not agrees(run)):
            return None
        before = self._before(chart, run)
        shift = chart.begin(run, incident.number if incident else len(self.watch.incidents) + 1)
        statistic, detail = self._words(chart, shift)
        signal = Signal(
            (self.model.column,), statistic, run.surprise, threshold, detail, before=before
        )
        if incident:
            incident.signals.append(signal)
        else:
            incident = self.watch.open_incident(signal, start, self.now)
        self.watch.hold(incident)
        if is_harm:
            metric = self.standard.metric
            incident.harm = Harm(metric, run.level, run.mean, start, self.now, self.now)
            self.watch.resolve(incident, confirmed=True)
        return incident

    def _begun_with(self, chart: ControlChart, run: Excursion) -> Incident | None:
        """The incident that began nearest to a run, if any is near and was not over by then."""
        if chart is self.standard.coverage:
            return None
        calendar = self.watch.calendar
        start = calendar.bounds(run.first)[0]
        period = chart.points.since(run.first).oldest
        # A faint change takes long to show, and is then dated loosely.
        vagueness = max(self.standard.patience / 2, chart.points.latest.last - run.first)
        reach = (vagueness + period.last - period.first) * calendar.window
        taken = (self._statistic(chart), MISSING_LABELS)
        near = [
            incident
            for incident in self.watch.incidents
            if abs(incident.start - start) <= reach
            and (incident.end is None or incident.end > start)
            and not incident.accepted
            and not any(signal.statistic in taken for signal in incident.signals)
        ]
        return min(near, key=lambda incident: abs(incident.start - start), default=None)

    def _before(self, chart: ControlChart, run: Excursion) -> tuple[int, int] | None:
        """The period whose level a run has left. None if that is a reference file's."""
        calendar = self.watch.calendar
        if chart.shifts:
            return calendar.bounds(chart.shifts[-1].first)[0], calendar.bounds(run.first)[0]
        first = chart.reference.oldest.first
        last = chart.reference.latest.last
        if last < calendar.first_window:
            return None
        return calendar.bounds(first)[0], calendar.bounds(last)[1]

    def _statistic(self, chart: ControlChart) -> str:
        charts = zip(self.standard.charts, _OWN_STATISTICS, strict=True)
        return next(statistic for each, statistic in charts if each is chart)

    def _words(self, chart: ControlChart, shift: Shift) -> tuple[str, str]:
        standard = self.standard
        figures = (shift.before, shift.mean)
        if chart is standard.harm:
            detail = wording.change(standard.metric, *figures)
        elif chart is standard.estimates:
            detail = f"estimated {wording.change(standard.estimated_metric, *figures)}"
        elif chart is standard.coverage:
            detail = f"{self.model.column}: rows with a label {wording.movement('share', *figures)}"
        elif self.model.is_quantity:
            moved = wording.movement("mae", *figures)
            detail = f"{self.model.column}: the mean, outliers aside, {moved}"
        elif self.model.has_two_classes:
            share = f"the share of {self.model.positive_rows}"
            detail = f"{self.model.column}: {share} {wording.movement('share', *figures)}"
        else:
            moved = wording.shown("share", shift.mean)
            detail = f"{self.model.column}: the mix of classes changed, by {moved} of the rows"
        return self._statistic(chart), detail

    def _span(self, shift: Shift) -> tuple[int, int]:
        calendar = self.watch.calendar
        return calendar.bounds(shift.first)[0], calendar.bounds(shift.last)[1]

    def _incident(self, shift: Shift) -> Incident:
        return self.watch.incidents[shift.incident - 1]
