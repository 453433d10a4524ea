"""The report of `rehearse`, drawn from the facts that `--json` prints."""

from itertools import cycle, groupby
from operator import itemgetter
from typing import Any

from markupsafe import Markup

from eddyline.base.files import PathLike
from eddyline.report.page import GREEN, INK, PALETTE, Spec, chart, render_page, write_page

Facts = dict[str, Any]

_SECONDS_IN_AN_HOUR = 3600


def render_rehearsal(facts: Facts) -> str:
    return render_page("rehearsal.html", **_context(facts))


def write_rehearsal(facts: Facts, path: PathLike) -> None:
    write_page(path, "rehearsal.html", **_context(facts))


def _context(facts: Facts) -> Facts:
    candidates = facts["candidates"]
    timed = facts["delay_unit"] == "seconds"
    scale = _SECONDS_IN_AN_HOUR if timed else 1
    delays = [c["median_delay"] and c["median_delay"] / scale for c in candidates]
    rate_axis = {"title": {"text": "changes found"}, "tickformat": ".0%", "range": [0, 1.08]}
    unit = "hours" if timed else "rows"
    delay_axis = {"title": {"text": f"median delay, in {unit}"}, "hoverformat": ",.1~f"}
    return facts | {
        "advised": next(candidate for candidate in candidates if candidate["recommended"]),
        "rates": _trade_off(facts, [c["detection_rate"] for c in candidates], rate_axis),
        "delays": _trade_off(facts, delays, delay_axis | {"rangemode": "tozero"}),
    }


def _trade_off(facts: Facts, values: list[float | None], axis: Spec) -> Markup:
    """A line for each window, through its sensitivities, against false alarms."""
    points = [c | {"y": value} for c, value in zip(facts["candidates"], values, strict=True)]
    windows = [list(group) for _, group in groupby(points, itemgetter("window"))]
    traces: list[Spec] = [
        _placed(group)
        | {
            "name": group[0]["window"],
            "mode": "lines+markers",
            "text": [point["sensitivity"] for point in group],
            "marker": {"size": [6, 9, 12]},
            "line": {"color": colour, "width": 1.5},
            "hovertemplate": "window %{fullData.name}, sensitivity %{text}<br><b>%{y}</b>, "
            "with false alarms at %{x:.1%}<extra></extra>",
        }
        for group, colour in zip(windows, cycle(PALETTE))
    ]
    ring = {"size": 22, "symbol": "circle-open", "color": INK}
    advised = _placed([point for point in points if point["recommended"]])
    traces.append(
        advised | {"name": "recommended", "mode": "markers", "marker": ring, "hoverinfo": "skip"}
    )
    quiet = {"type": "rect", "x0": 0, "x1": facts["quiet_enough"], "y0": 0, "y1": 1}
    tint = {"yref": "paper", "fillcolor": GREEN, "opacity": 0.07, "line": {"width": 0}}
    title = f"{facts['day']}s with a false alarm"
    layout = {
        "xaxis": {"title": {"text": title}, "tickformat": ".1~%"},
        "yaxis": axis,
        "shapes": [quiet | tint],
    }
    alt = f"{axis['title']['text']} against {title}, for each setting. The table has the figures."
    return chart(traces, layout, alt=alt, height=330)


def _placed(points: list[Facts]) -> Spec:
    return {
        "x": [point["shuffled"]["day_share"] for point in points],
        "y": [point["y"] for point in points],
    }
