"""The report's main chart: how the model did over time, and what happened along the way."""

from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from eddyline.loop.record import Record
from eddyline.report.page import BLUE, FAINT, GREEN, VIOLET, WHITE, Spec, chart, clipped, rounded
from eddyline.report.timeline import Timeline, places
from eddyline.report.wording import STANDINGS, Vocabulary

_SMOOTH_POINTS = 200
_BACKDROP = {"hoverinfo": "skip", "showlegend": False}


class CourseChart(NamedTuple):
    title: str
    hint: str
    chart: Markup


def course_chart(record: Record, detailed: Timeline) -> CourseChart:
    """A long history is drawn as smoother lines, over a faint one with the detail."""
    timeline = Timeline(record.windows, record.calendar, _SMOOTH_POINTS)
    title, hint, lines = _lines(record, timeline)
    *rivals, ours = (_line(timeline, name, values) for name, values in lines.items())
    shown, faint = list(lines.values()), []
    if timeline.gathered:
        hint += f" Each point is the mean of {timeline.span}."
    if detailed.span < timeline.span:
        name, values = _lines(record, detailed)[2].popitem()
        style = {"line": {"color": BLUE, "width": 1}, "opacity": 0.25, "showlegend": False}
        shown.append(values)
        faint.append(_line(detailed, f"{name}, over {detailed.span}", values) | style)
    traces = [
        *_harm(record, timeline),
        *faint,
        *(rival | {"line": {"color": FAINT, "width": 1.5}} for rival in rivals),
        ours | {"line": {"color": BLUE, "width": 2}},
        *_changes(record),
        *_retrains(record),
        *_incidents(record, timeline),
    ]
    layout = {
        "xaxis": timeline.axis(),
        "yaxis": {"domain": [0, 0.88], "range": _range(np.concatenate(shown))},
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "yaxis3": {"domain": [0.88, 1], "range": [-1, 1], "visible": False, "fixedrange": True},
        "showlegend": True,
    }
    return CourseChart(title, hint, chart(traces, layout, height=340))


def _lines(record: Record, timeline: Timeline) -> tuple[str, str, dict[str, np.ndarray]]:
    """Loss if there are labels, else the loss that scores expect, else the event rate."""
    terms, windows = Vocabulary.of(record), record.windows
    if windows["loss"].null_count < len(windows):
        title = f"{terms.loss_title} over time"
        hint = "Lower is better. Each row is predicted before its label is known."
        lines = {
            terms.rival: terms.shown(timeline.mean("baseline_loss", "labelled")),
            "the model": terms.shown(timeline.mean("loss", "labelled")),
        }
    elif windows["expected_loss"].null_count < len(windows):
        title = "Expected log loss over time"
        hint = "An estimate from the scores alone. It can't see a change in the label's rule."
        lines = {"expected loss (estimate)": timeline.mean("expected_loss", "rows")}
    else:
        title, hint = "Rows in each window", "There is no loss to show without scores and labels."
        lines = {"rows": timeline.mean("rows")}
    return title, hint, lines


def _line(timeline: Timeline, name: str, values: np.ndarray) -> Spec:
    known = np.pad(~np.isnan(values), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # a line through one point draws nothing
    return {
        "name": name,
        "x": timeline.x,
        "y": rounded(values),
        "mode": "lines+markers" if alone.any() else "lines",
        "marker": {"size": 4 * alone, "line": {"width": 0}},
        "hovertemplate": "%{x}<br>%{fullData.name}: <b>%{y:,}</b><extra></extra>",
    }


def _range(values: np.ndarray) -> list[float] | None:
    """A new model's first losses can be wild, and mustn't flatten the rest."""
    known = values[np.isfinite(values)]
    if not known.size or known.min() == known.max():
        return None
    low, usual = known.min(), np.quantile(known, 0.95)
    high = min(known.max(), 3 * usual - 2 * low) if usual > low else known.max()
    return [low - 0.17 * (high - low), high + 0.04 * (high - low)]


def _harm(record: Record, timeline: Timeline) -> list[Spec]:
    """A band for each confirmed incident, until it ended or the model was retrained."""
    x: list[Any] = []
    for incident in record.incidents:
        if incident.status == "confirmed":
            end = incident.retrained_at or incident.end or timeline.edges[-1]
            x += [*places([incident.start, incident.start, end, end], record.calendar), None]
    bands = {"x": x, "y": [0, 1, 1, 0, None] * (len(x) // 5), "yaxis": "y2", "mode": "none"}
    return [bands | {"fill": "toself", "fillcolor": "rgba(194,65,58,.07)"} | _BACKDROP]


def _incidents(record: Record, timeline: Timeline) -> list[Spec]:
    traces: list[Spec] = []
    calendar, numbered = record.calendar, len(record.incidents) <= 30
    for status, standing in reversed(STANDINGS.items()):
        incidents = [incident for incident in record.incidents if incident.status == status]
        lengths = [
            place
            for incident in incidents
            for place in (
                *places([incident.start, incident.end or timeline.edges[-1]], calendar),
                None,
            )
        ]
        bars = {"x": lengths, "y": [0] * len(lengths), "yaxis": "y3", "mode": "lines"}
        line = {"line": {"color": standing.colour, "width": 4}, "opacity": 0.3}
        traces.insert(0, bars | line | _BACKDROP)
        traces.append(
            {
                "name": standing.words,
                "x": places([incident.start for incident in incidents], calendar),
                "y": [0] * len(incidents),
                "yaxis": "y3",
                "mode": "markers+text" if numbered else "markers",
                "marker": {"color": standing.colour, "size": 19 if numbered else 8},
                "text": [str(incident.number) for incident in incidents],
                "textfont": {"color": WHITE, "size": 11},
                "hovertext": [clipped(incident.signals[0].detail, 70) for incident in incidents],
                "hovertemplate": "<b>Incident %{text}</b>, %{x}<br>%{hovertext}<extra></extra>",
                "meta": "links",
                "customdata": [f"incident-{incident.number}" for incident in incidents],
            }
        )
    return traces


def _retrains(record: Record) -> list[Spec]:
    retrained = [incident for incident in record.incidents if incident.retrained_at is not None]
    x = places([incident.retrained_at or 0 for incident in retrained], record.calendar)
    return [
        _rules(x, GREEN),
        {
            "name": "retrained",
            "x": x,
            "y": [0] * len(x),
            "yaxis": "y3",
            "mode": "markers",
            "marker": {"color": GREEN, "size": 11, "symbol": "diamond"},
            "text": [str(incident.number) for incident in retrained],
            "hovertemplate": "<b>Retrained</b> for incident %{text}<br>%{x}<extra></extra>",
            "meta": "links",
            "customdata": [f"incident-{incident.number}" for incident in retrained],
        },
    ]


def _changes(record: Record) -> list[Spec]:
    changes, calendar = record.changes, record.calendar
    x = places([change["at"] for change in changes], calendar)
    return [
        _rules(x, VIOLET),
        {
            "name": "simulated change",
            "x": x,
            "y": [0.03 + 0.06 * (n % 2) for n in range(len(x))],
            "yaxis": "y2",
            "mode": "markers+text",
            "marker": {"color": VIOLET, "size": 9, "symbol": "triangle-up"},
            "text": [change["kind"] for change in changes],
            "textposition": "middle right",
            "textfont": {"color": VIOLET, "size": 11},
            "hovertext": ["harmful" if change["harmful"] else "harmless" for change in changes],
            "hovertemplate": "<b>%{text}</b>, %{x}<br>%{hovertext}<extra></extra>",
        },
    ]


def _rules(x: list[Any], colour: str) -> Spec:
    """A vertical line at each place."""
    return {
        "x": [part for place in x for part in (place, place, None)],
        "y": [0, 1, None] * len(x),
        "yaxis": "y2",
        "mode": "lines",
        "line": {"color": colour, "width": 1, "dash": "dot"},
    } | _BACKDROP
