"""A panel for each incident. Its header, cost and chart all show the one `Cost`."""

from dataclasses import dataclass

from markupsafe import Markup

from eddyline.drift.incidents.records import Incident, Signal
from eddyline.drift.performance.cost import Cost
from eddyline.drift.performance.wording import shown
from eddyline.drift.reference.targets import DEPENDENCE, EVENT_RATE
from eddyline.loop.record import Record
from eddyline.report import wording
from eddyline.report.metric_lines import levels, line, metric_axis
from eddyline.report.page import BLUE, MUTED, RED, chart
from eddyline.report.signal_charts import evidence_chart, strength_chart
from eddyline.report.timeline import Timeline

#: These keep a page under 10 MB. Open and harmful incidents come first, and then the latest.
MOST_PANELS = 400
MOST_CHARTED = 100
#: A panel's charts have at most so many points, and at least so many windows on either side.
_POINTS = 100
_MARGIN = 10
_MOST_STRENGTHS = 4
_EFFECTS = {"psi": "PSI", "jensen_shannon": "Jensen-Shannon", "wasserstein": "Wasserstein"}


@dataclass(frozen=True)
class Panel:
    record: Record
    incident: Incident
    cost: Cost
    is_charted: bool

    @property
    def standing(self) -> wording.Standing:
        return wording.STANDINGS[self.incident.status]

    @property
    def input_signals(self) -> list[Signal]:
        return [s for s in self.incident.signals if s.statistic not in wording.OF_THE_MODEL]

    @property
    def also(self) -> list[str]:
        """Its columns besides those of the first signal."""
        first = _columns(self.incident.signals[:1])
        return [name for name in _columns(self.incident.signals) if name not in first]

    @property
    def effects(self) -> dict[str, str]:
        """The effect sizes that any of its signals has, with their headings."""
        signals = self.incident.signals
        known = (name for name in _EFFECTS if any(getattr(s, name) is not None for s in signals))
        return {name: _EFFECTS[name] for name in known}

    @property
    def cost_periods(self) -> str:
        cost = self.cost
        return wording.comparison_in_words(cost.before_period, cost.period, self.record.calendar)

    @property
    def input_periods(self) -> str | None:
        for signal in self.input_signals:
            if signal.during:
                calendar = self.record.calendar
                return wording.comparison_in_words(signal.before, signal.during, calendar)
        return None

    def evidence_charts(self) -> list[tuple[str, Markup]]:
        evidence = self.incident.evidence if self.is_charted else []
        return [(each.column, evidence_chart(each)) for each in evidence]

    def cost_chart(self) -> Markup | None:
        """The metric window by window, under bars at the two figures that the panel states."""
        cost = self.cost
        calendar = self.record.calendar
        if not self.is_charted or cost.during is None or cost.period is None:
            return None
        around = self._around(*cost.period)
        name = "estimate" if cost.is_estimate else "measured"
        traces = [line(around, name, around.mean(cost.column), {"color": BLUE, "width": 1.5})]
        if cost.before is not None:
            name = f"before: {shown(cost.metric, cost.before)}"
            throughout = [((around.edges[0], around.edges[-1]), cost.before)]
            traces.insert(0, levels(name, cost.metric, throughout, calendar, MUTED))
            traces[0]["line"] |= {"width": 1, "dash": "dash"}
        name = f"during: {shown(cost.metric, cost.during)}"
        colour = RED if self.incident.harm else MUTED
        traces.append(levels(name, cost.metric, [(cost.period, cost.during)], calendar, colour))
        layout = {"xaxis": around.axis(), "yaxis": metric_axis(cost.metric), "showlegend": True}
        alt = f"The model's {cost.in_words()}: {self.cost_periods}."
        return chart(traces, layout, alt=alt, height=200)

    def strength_chart(self) -> Markup | None:
        if not self.is_charted or not len(self.record.windows):
            return None
        incident = self.incident
        names = _columns(incident.signals)
        if any(signal.statistic in ("dependence", "correlation") for signal in incident.signals):
            names.insert(1, DEPENDENCE)
        around = self._around(incident.start, incident.end)
        tested = [name for name in names if name in around.columns][:_MOST_STRENGTHS]
        return strength_chart(around, tested, 200, legend=True) if tested else None

    def _around(self, start: int, end: int | None) -> Timeline:
        windows = self.record.windows
        starts = windows["start"].to_numpy()
        first = int(starts.searchsorted(start))
        last = len(starts) if end is None else int(starts.searchsorted(end))
        margin = max((last - first) // 2, _MARGIN)
        shown = windows[max(first - margin, 0) : last + margin]
        return Timeline(shown, self.record.calendar, _POINTS)


def panels(record: Record) -> list[Panel]:
    """In the order of their starts."""
    ranked = sorted(
        record.incidents, key=lambda i: (i.end is not None, i.status != "confirmed", -i.number)
    )
    ranks = {incident.number: rank for rank, incident in enumerate(ranked[:MOST_PANELS])}
    return [
        Panel(record, incident, record.cost(incident), ranks[incident.number] < MOST_CHARTED)
        for incident in record.incidents
        if incident.number in ranks
    ]


def _columns(signals: list[Signal]) -> list[str]:
    tests = [signal for signal in signals if signal.statistic not in wording.OF_THE_MODEL]
    return list(dict.fromkeys(name for s in tests for name in s.columns or [EVENT_RATE]))
