"""Reading the charts and the ledger for how the model is now. It changes nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.performance import figures, wording
from eddyline.drift.performance.figures import Fraction, Yardstick
from eddyline.drift.performance.health import Assessment, Health, Observations
from eddyline.drift.performance.judged_model import JudgedModel
from eddyline.drift.performance.ledger import Ledger, Sum, Tally
from eddyline.drift.performance.periods import LabelClock
from eddyline.drift.performance.standard import Standard

#: A model whose loss was this much below the base rate's should keep this share of that lead.
_PLAIN_LEAD = 0.15
_LEAD_LEFT = 0.25
#: Fewer rows without a score may be chance.
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Assessor:
    watch: DriftMonitor
    model: JudgedModel
    yardstick: Yardstick
    standard: Standard
    ledger: Ledger
    clock: LabelClock
    #: The window that closed last.
    latest: int

    def health(self) -> Health:
        standard = self.standard
        seen = Observations(self.watch.calendar, self.watch.incidents, self.model.has_scores)
        if not seen.has_scores:
            return seen.health()
        if why := self._no_evidence():
            return replace(seen, no_evidence=why).health()
        lately = standard.lately(self.ledger, standard.patience)
        longer = standard.lately(self.ledger, standard.harm.horizon)
        metric = standard.metric
        if not self.yardstick.measure(metric, lately.tally).weight:  # no row was flagged, say
            metric = "loss_ratio"
        value = float(self.yardstick.measure(metric, lately.tally).value)
        return replace(
            seen,
            standing=wording.standing(metric, value),
            value=value,
            windows=lately.last - lately.first + 1,
            age=self.latest - lately.last,
            beats_baseline=self.yardstick.beats_baseline(longer.tally),
            is_suspect=standard.harm.is_suspect() or self._has_lost_its_lead(),
        ).health()

    def assessment(self) -> Assessment:
        standard = self.standard
        yardstick = self.yardstick
        if not self.model.has_scores:
            return Assessment(self.health())
        reference = [(p.first, p.last) for p in standard.periods if standard.harm.level is not None]
        is_in_stream = bool(reference) and reference[0][0] >= self.watch.calendar.first_window
        names_positive = self.model.has_two_classes and self.model.has_labels
        return Assessment(
            self.health(),
            metric=standard.metric,
            level=standard.harm.level,
            reference=self._span(reference) if is_in_stream else None,
            latest=self._figures(standard.labelled, yardstick.measure, figures.METRICS),
            latest_period=self._span(standard.labelled[-1:]),
            estimated=self._figures(standard.scored, yardstick.estimate, figures.ESTIMATED),
            estimated_period=self._span(standard.scored[-1:]),
            positive=self.model.positive_name if names_positive else None,
            are_probabilities=yardstick.are_probabilities,
        )

    def _has_lost_its_lead(self) -> bool:
        """Whether the latest labels, however few, show little of the model's lead over the base
        rate. That proves no harm, but it is no evidence of health either."""
        standard = self.standard
        assert standard.usual is not None
        last = max(self.clock.waiting_from - 1, standard.labelled[-1][1])
        first = last - standard.patience + 1
        first = (
            first if standard.harm.tested_from is None else max(first, standard.harm.tested_from)
        )
        usual, now = (
            1 - self.yardstick.measure("loss_ratio", tally).value
            for tally in (standard.usual, self.ledger.period(first, last).tally)
        )
        return bool(usual >= _PLAIN_LEAD and now < _LEAD_LEFT * usual)

    def _no_evidence(self) -> str | None:
        """Why labels can't say how the model is now, if they can't."""
        standard = self.standard
        if not self.model.has_labels:
            return "Without labels, nothing shows whether the scores are right."
        if self._lacks_scores():
            return "Most of the latest rows have no score."
        if not standard.labelled:
            return "Too few labels have come to judge the model."
        if standard.lacks_labels():
            return "Labels have stopped coming, or are far fewer than usual."
        if standard.is_stuck:
            return "The latest labels all have one value, so their feed may be broken."
        if standard.harm.level is None:
            return "The labels that will show the model's level are still being gathered."
        first, last = standard.labelled[-1]
        expected = max(self.clock.waiting_from - 1, self.latest - self.clock.usual_wait)
        if expected - last >= max(standard.patience, 2 * (last - first + 1)):
            return "No rows with both a score and a label have come lately."
        return None

    def _lacks_scores(self) -> bool:
        """Whether under half as many of the latest rows have a score as in the reference."""
        usual = self.standard.usual
        latest = self.ledger.period(self.latest, self.latest).tally
        scored, unscored = latest.sums[[Sum.SCORED, Sum.UNSCORED]]
        if usual is None or unscored < _FEWEST_ROWS:
            return False
        usual_share = usual.sums[Sum.SCORED] / usual.sums[[Sum.SCORED, Sum.UNSCORED]].sum()
        return bool(scored / (scored + unscored) < usual_share / 2)

    def _figures(
        self,
        periods: list[tuple[int, int]],
        figure: Callable[[str, Tally], Fraction],
        metrics: Iterable[str],
    ) -> dict[str, float]:
        """Of the last of the periods."""
        if not periods:
            return {}
        tally = self.ledger.period(*periods[-1]).tally
        values = {metric: float(figure(metric, tally).value) for metric in metrics}
        return {metric: value for metric, value in values.items() if np.isfinite(value)}

    def _span(self, periods: list[tuple[int, int]]) -> tuple[int, int] | None:
        bounds = self.watch.calendar.bounds
        return (bounds(periods[0][0])[0], bounds(periods[-1][1])[1]) if periods else None
