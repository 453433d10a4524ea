"""What matured labels say of incidents: they confirm them, clear them, or open their own."""

import numpy as np

from eddyline.base.errors import log
from eddyline.base.options import Watching
from eddyline.drift.incidents.records import Incident, Signal
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.performance.delayed_losses import DelayedLosses, Period
from eddyline.drift.performance.loss_ratio import LossRatio, Rise

#: The standard errors by which the loss must rise: with an incident to explain it, and without.
_THRESHOLDS = {"low": (3.5, 4.6), "normal": (3.0, 4.0), "high": (2.5, 3.4)}


class Confirmation:
    watching: Watching
    #: The label's column, which names the signal when labels alone open an incident.
    label: str
    outcomes: DelayedLosses
    harm: LossRatio
    #: The loss ratio of the first reference. From 1 up, the model didn't beat the base rate.
    first_level: float | None
    #: The numbers of the incidents that labels may yet confirm, and how many have been met.
    _undecided: list[int]
    _met: int

    def __init__(self, watch: DriftMonitor, watching: Watching, label: str) -> None:
        self.watching, self.label, self.first_level = watching, label, None
        self.outcomes, self.harm = (
            DelayedLosses(watch.calendar),
            LossRatio(watch.calendar, watch.reference_start),
        )
        self._undecided, self._met = [], 0

    def judge(self, watch: DriftMonitor, now: int, labels_until: int) -> Incident | None:
        """Take the labels due before `labels_until`. Returns any incident that they confirm."""
        for incident in watch.incidents[self._met :]:
            incident.status = "pending"
            self._undecided.append(incident.number)
        confirmed = None
        for period in self.outcomes.matured(labels_until):
            self.harm.add(period)
            rises = self.harm.rises()
            if rises and (found := self._confirm(watch, max(rises, key=_surprise), now)):
                confirmed = found
                self.harm.rebuild(period.last + 1)
            else:
                self._clear(watch, period)
                self.harm.absorb(suspect=bool(rises))
        if self.first_level is None and self.harm.level is not None:
            self.first_level = self.harm.level
            if self.first_level >= 1:
                log.warning("The model doesn't beat the base rate in the reference period.")
        self._met = len(watch.incidents)
        return confirmed

    def _confirm(self, watch: DriftMonitor, rise: Rise, now: int) -> Incident | None:
        incident = self._explanation(watch, rise)
        threshold = _THRESHOLDS[self.watching.sensitivity][incident is None]
        if rise.surprise < threshold or not self.harm.seen_by(self.watching.detector, rise):
            return None
        detail = f"loss rose from {rise.level:.0%} to {rise.ratio:.0%} of the base rate's"
        signal = Signal((self.label,), "excess_loss", rise.surprise, threshold, detail)
        if incident:
            incident.signals.append(signal)
            self._undecided.remove(incident.number)
        else:
            incident = watch.open_incident(signal, watch.calendar.bounds(rise.first)[0], now)
        watch.resolve(incident, confirmed=True)
        return incident

    def _explanation(self, watch: DriftMonitor, rise: Rise) -> Incident | None:
        """The incident that began nearest to the rise, if one began near it."""
        calendar = watch.calendar
        start, reach = calendar.bounds(rise.first)[0], calendar.window * _patience(watch) / 2
        incidents = (watch.incidents[number - 1] for number in self._undecided)
        near = [i for i in incidents if abs(i.start - start) <= reach and (i.end or np.inf) > start]
        return min(near, key=lambda incident: abs(incident.start - start), default=None)

    def _clear(self, watch: DriftMonitor, period: Period) -> None:
        """Mark incidents whose labels have had time to show harm, and haven't."""
        calendar = watch.calendar
        judged = calendar.bounds(period.last)[1]
        for number in list(self._undecided):
            incident = watch.incidents[number - 1]
            waited = (judged - incident.start) / calendar.window
            over = incident.end is not None and judged >= incident.end
            ripe = over or (waited >= _patience(watch) and judged >= incident.alarm_at)
            if incident.status == "pending" and ripe and self.harm.level is not None:
                watch.resolve(incident, confirmed=False)
            if incident.status != "pending" and waited > calendar.full_windows:
                self._undecided.remove(number)


def _surprise(rise: Rise) -> float:
    return rise.surprise


def _patience(watch: DriftMonitor) -> int:
    """How many windows of labels an incident is given."""
    return max(watch.calendar.reference_windows // 4, 4)
