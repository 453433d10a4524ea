"""A metric over time, and its level over a period: the parts that all charts of it share."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.metric_names import METRIC_NAMES, SHARES
from eddyline.drift.calendar import Calendar
from eddyline.drift.performance.cost import Period
from eddyline.drift.performance.wording import shown
from eddyline.report.page import Spec, rounded
from eddyline.report.timeline import Timeline, places


def title_of(metric: str, task: str | None) -> str:
    if metric == "loss_ratio":
        return f"Loss, as a share of {'the mean' if task == 'regress' else 'the base rate'}'s"
    return METRIC_NAMES[metric][0].upper() + METRIC_NAMES[metric][1:]


def metric_axis(metric: str) -> Spec:
    return {"tickformat": ".0%", "hoverformat": ".1%"} if metric in SHARES else {}


def line(timeline: Timeline, name: str, values: Floats, style: Spec) -> Spec:
    known = np.pad(~np.isnan(values), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # a line through one point draws nothing
    return {
        "name": name,
        "x": timeline.middles,
        "y": rounded(values),
        "mode": "lines+markers" if alone.any() else "lines",
        "line": style,
        "marker": {"size": 4 * alone, "line": {"width": 0}},
        "text": timeline.x,
        "hovertemplate": "%{text}<br>%{fullData.name}: <b>%{y}</b><extra></extra>",
    }


def levels(
    name: str, metric: str, spans: list[tuple[Period, float]], calendar: Calendar, colour: str
) -> Spec:
    """A bar at each value, as long as the period that it is the figure of."""
    return {
        "name": name,
        "x": [x for span, _ in spans for x in (*places(span, calendar), None)],
        "y": [y for _, value in spans for y in (value, value, None)],
        "text": [text for _, value in spans for text in (*[shown(metric, value)] * 2, None)],
        "mode": "lines",
        "line": {"color": colour, "width": 3},
        "hovertemplate": "%{fullData.name}: <b>%{text}</b><extra></extra>",
    }
