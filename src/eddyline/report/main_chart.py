"""The report's main chart: how the model did over time, and what happened along the way."""

from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from eddyline.base.arrays import Floats
from eddyline.base.units import counted
from eddyline.drift.performance.wording import shown
from eddyline.loop.record import Record
from eddyline.report.metric_lines import levels, line, metric_axis, title_of
from eddyline.report.page import BLUE, FAINT, GREEN, INK, RED, VIOLET, WHITE, Spec, chart, clipped
from eddyline.report.timeline import Timeline, period, places
from eddyline.report.wording import STANDINGS

_BACKDROP = {"hoverinfo": "skip", "showlegend": False}
_MEASURED = {"color": BLUE, "width": 1.5}
_ESTIMATED = {"color": VIOLET, "width": 1.25, "dash": "dot"}
_LOWER_IS_BETTER = ("loss_ratio", "log_loss", "brier", "error", "rmse", "mae")
#: With more incidents than this, their marks are too small for numbers.
_MOST_NUMBERED = 60
#: The axis reaches at most this many times as far as the 95th percentile.
_HEADROOM = 5


class MainChart(NamedTuple):
    title: str
    hint: str
    chart: Markup


def main_chart(record: Record, timeline: Timeline) -> MainChart:
    """The metric that decides harm and its estimate or, with neither, the rows in each window."""
    metric = record.metric
    measured = timeline.mean(metric)
    if np.isnan(measured).all() and np.isnan(timeline.mean(f"estimated_{metric}")).all():
        metric = "error"  # which can be estimated from more kinds of score
    estimated = timeline.mean(f"estimated_{metric}")
    values = np.concatenate([measured, estimated])
    if np.isnan(values).all():
        metric = "rows"
        values = timeline.mean_rows()
        title = "Rows in each window"
        hint = ""
        traces = [line(timeline, "rows", values, _MEASURED)]
    else:
        title = title_of(metric, record.task)
        hint = _hint(metric, has_estimates=not np.isnan(estimated).all())
        traces = _metric_traces(record, timeline, metric, measured, estimated)
    if timeline.gathered:
        hint += f" Each point is the mean of {timeline.span}."
    layout = {
        "xaxis": timeline.axis(),
        "yaxis": metric_axis(metric) | {"range": _range(values, record, timeline)},
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        # The band of marks, which charts.js lays out.
        "yaxis3": {"visible": False, "fixedrange": True},
        "showlegend": True,
    }
    marks = [*_changes(record), *_incidents(record), *_retrains(record)]
    alt = _in_words(title, metric, values, record, timeline)
    drawn = chart([_harm_bands(record, timeline), *traces, *marks], layout, alt=alt, height=360)
    return MainChart(title, hint, drawn)


def _hint(metric: str, *, has_estimates: bool) -> str:
    direction = "Lower is better." if metric in _LOWER_IS_BETTER else "Higher is better."
    hint = "Nearer to 0 is better." if metric == "bias" else direction
    if has_estimates:
        hint += " The estimate needs no labels, and can't see a change in the label's rule."
    return hint


def _metric_traces(
    record: Record, timeline: Timeline, metric: str, measured: Floats, estimated: Floats
) -> list[Spec]:
    lines = [("estimate", estimated, _ESTIMATED), ("measured", measured, _MEASURED)]
    traces = [line(timeline, *each) for each in lines if not np.isnan(each[1]).all()]
    found = record.assessment
    if found and found.level is not None and found.metric == metric:
        since = found.reference[0] if found.reference else timeline.edges[0]
        held_to = [((since, timeline.edges[-1]), found.level)]
        traces.insert(0, levels("its normal level", metric, held_to, record.calendar, FAINT))
    harms = [
        ((harm.start, harm.until), harm.during)
        for incident in record.incidents
        if (harm := incident.harm) and harm.metric == metric
    ]
    return [*traces, levels("during harm", metric, harms, record.calendar, RED)]


def _range(values: Floats, record: Record, timeline: Timeline) -> list[float] | None:
    """A new model's first losses, and a few wild ones, mustn't flatten the rest."""
    burnt_in = np.array(record.windows["state"].to_pylist()) != "burn-in"
    grown = np.isin(np.arange(timeline.size), timeline.points[burnt_in])
    known = values[np.isfinite(values) & np.resize(grown, len(values))]
    if not known.size or known.min() == known.max():
        return None
    harms = [incident.harm.during for incident in record.incidents if incident.harm]
    low = min([known.min(), *harms])
    usual = np.quantile(known, 0.95)
    high = min(known.max(), low + _HEADROOM * (usual - low)) if usual > low else known.max()
    high = max([high, *harms])
    return [low - 0.17 * (high - low), high + 0.04 * (high - low)]


def _in_words(title: str, metric: str, values: Floats, record: Record, timeline: Timeline) -> str:
    whole = period((timeline.edges[0], timeline.edges[-1]), record.calendar)
    low, high = (shown(metric, end(values)) for end in (np.nanmin, np.nanmax))
    marked = counted(len(record.incidents), "incident")
    return f"{title}, {whole}: between {low} and {high}, with {marked} marked and listed below."


def _harm_bands(record: Record, timeline: Timeline) -> Spec:
    x: list[Any] = []
    for incident in record.incidents:
        if harm := incident.harm:
            end = timeline.edges[-1] if harm.is_open else harm.until
            x += [*places([harm.start, harm.start, end, end], record.calendar), None]
    bands = {"x": x, "y": [0, 1, 1, 0, None] * (len(x) // 5), "yaxis": "y2", "mode": "none"}
    return bands | {"fill": "toself", "fillcolor": "rgba(194,65,58,.09)"} | _BACKDROP


def _incidents(record: Record) -> list[Spec]:
    """Open ones are squares with a border. They come first, and so are sure of a place."""
    numbered = len(record.incidents) <= _MOST_NUMBERED
    traces = []
    for is_open in (True, False):
        for status, standing in STANDINGS.items():
            alike = [i for i in record.incidents if (i.status, i.end is None) == (status, is_open)]
            marker = {"color": standing.colour, "size": 18 if numbered else 10}
            border = {"symbol": "square", "line": {"color": INK, "width": 2}} if is_open else {}
            traces.append(
                {
                    "name": f"{standing.words}, still open" if is_open else standing.words,
                    "x": places([incident.start for incident in alike], record.calendar),
                    "yaxis": "y3",
                    "mode": "markers+text" if numbered else "markers",
                    "marker": marker | border,
                    "text": [str(incident.number) for incident in alike],
                    "textfont": {"color": WHITE, "size": 11},
                    "hovertext": [clipped(incident.signals[0].detail, 70) for incident in alike],
                    "hovertemplate": "<b>Incident %{text}</b>, %{x}<br>%{hovertext}<extra></extra>",
                    "meta": "links",
                    "customdata": [f"incident-{incident.number}" for incident in alike],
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
    changes = record.changes
    calendar = record.calendar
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
