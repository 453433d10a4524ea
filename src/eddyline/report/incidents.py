"""A panel for each incident."""

from dataclasses import dataclass

from markupsafe import Markup

from eddyline.drift.incidents.records import Incident
from eddyline.drift.reference.targets import DEPENDENCE, EVENT_RATE
from eddyline.loop.record import Record
from eddyline.report.signal_charts import evidence_chart, strength_chart
from eddyline.report.timeline import Timeline
from eddyline.report.wording import STANDINGS, Standing, action, cost_in_words, retraining_in_words

#: These keep a page under 10 MB. Confirmed incidents come first, and then the latest.
MOST_PANELS, MOST_CHARTED = 400, 100


@dataclass(frozen=True)
class Panel:
    incident: Incident
    standing: Standing
    action: str
    cost: str
    retraining: str | None
    #: Its columns besides those of the first signal.
    also: list[str]
    #: By column.
    evidence: list[tuple[str, Markup]]
    strengths: Markup | None


def panels(record: Record) -> list[Panel]:
    ranked = sorted(record.incidents, key=lambda i: (i.status != "confirmed", -i.number))
    found = [
        Panel(
            incident,
            STANDINGS[incident.status],
            action(record, incident),
            cost_in_words(record, incident),
            retraining_in_words(record, incident),
            [name for name in _columns(incident) if name not in _columns(incident, 1)],
            [(e.column, evidence_chart(e)) for e in incident.evidence if rank < MOST_CHARTED],
            _strengths(record, incident) if rank < MOST_CHARTED else None,
        )
        for rank, incident in enumerate(ranked[:MOST_PANELS])
    ]
    return sorted(found, key=lambda panel: panel.incident.number)


def _columns(incident: Incident, signals: int | None = None) -> list[str]:
    tests = [signal for signal in incident.signals[:signals] if signal.statistic != "excess_loss"]
    return list(dict.fromkeys(name for s in tests for name in s.columns or [EVENT_RATE]))


def _strengths(record: Record, incident: Incident) -> Markup | None:
    starts = record.windows["start"].to_numpy()
    first, last = starts.searchsorted(
        [incident.start, incident.end or starts.max(initial=0)]
    ).tolist()
    margin = max((last - first) // 2, 10)
    around = Timeline(record.windows[max(first - margin, 0) : last + margin], record.calendar, 100)
    names = _columns(incident)
    if any(signal.statistic in ("dependence", "correlation") for signal in incident.signals):
        names.insert(1, DEPENDENCE)
    tested = [name for name in names if name in around.columns][:4]
    return strength_chart(around, tested, 200, legend=True) if tested else None
