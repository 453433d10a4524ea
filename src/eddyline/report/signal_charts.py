"""Charts of the watch's signals. A strength is a signal over its alarm threshold."""

from itertools import cycle

import numpy as np
from markupsafe import Markup

from eddyline.drift.incidents.records import Evidence
from eddyline.report.page import (
    BLUE,
    FAINT,
    PALETTE,
    RED,
    Spec,
    chart,
    clipped,
    rounded,
    told_apart,
)
from eddyline.report.timeline import Timeline, places

#: The heat map's colours by strength, with a step at the threshold.
_HEAT = {0: "#f1f5f9", 0.5: "#e0eaf4", 0.999: "#b7cde4", 1: "#f2c26b", 2: "#dd8146", 4: "#ad2f2b"}
_HOTTEST = max(_HEAT)


def heat_map(timeline: Timeline, columns: list[str]) -> Markup:
    strengths = timeline.peaks("strength", columns)
    rebuilding = timeline.rebuilding(columns) & np.isnan(strengths)
    cells = {
        "type": "heatmap",
        "x": places(timeline.edges, timeline.calendar),
        "y": columns,
        "ygap": 2,
        "showscale": False,
        "hoverongaps": False,
    }
    heat = {
        "z": strengths.round(2),
        "zmin": 0,
        "zmax": _HOTTEST,
        "colorscale": [[strength / _HOTTEST, colour] for strength, colour in _HEAT.items()],
        "hovertemplate": "%{y}, %{x}<br><b>%{z:.2f}</b> × its threshold<extra></extra>",
    }
    waiting = {
        "z": np.where(rebuilding, 1, np.nan),
        "colorscale": [[0, "#d9d4e6"], [1, "#d9d4e6"]],
        "hovertemplate": "%{y}, %{x}<br>building its reference<extra></extra>",
    }
    layout = {
        "xaxis": timeline.axis() | {"ticks": ""},
        "yaxis": _named_rows(columns, 20) | {"type": "category", "tickvals": columns},
        "margin": {"t": 6},
    }
    traces = [cells | heat, *([cells | waiting] if rebuilding.any() else [])]
    alarmed = [name for name, row in zip(columns, strengths >= 1, strict=True) if row.any()]
    alt = f"Each column's strongest signal over time. Past its threshold: {_listed(alarmed)}."
    return chart(traces, layout, alt=alt, height=60 + 22 * len(columns))


def strength_chart(
    timeline: Timeline, columns: list[str], height: int, legend: bool = False
) -> Markup:
    """Each column's strongest signal against its threshold, on a log scale."""
    strengths, psi = (timeline.peaks(figure, columns) for figure in ("strength", "psi"))
    top = float(np.log10(np.nanmax(strengths, initial=2.0, where=np.isfinite(strengths)))) + 0.15
    traces = [
        {
            "name": name,
            "x": timeline.x,
            "y": rounded(np.maximum(strengths[row], 0.01), 3),
            "customdata": rounded(psi[row], 2),
            "mode": "lines" if timeline.size > 40 else "lines+markers",
            "marker": {"size": 4},
            "line": {"color": colour, "width": 1.5},
            "hovertemplate": "%{fullData.name}, %{x}<br><b>%{y:.2f}</b> × its threshold"
            + ("<br>PSI %{customdata}" if np.isfinite(psi[row]).any() else "")
            + "<extra></extra>",
        }
        for row, (name, colour) in enumerate(zip(told_apart(columns, 24), cycle(PALETTE)))
    ]
    threshold = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1}
    layout = {
        "xaxis": timeline.axis() | {"title": None},
        "yaxis": {"type": "log", "range": [-1.3, top], "dtick": 1, "ticksuffix": "×"},
        "shapes": [threshold | {"line": {"color": RED, "width": 1, "dash": "dash"}}],
        "showlegend": legend,
        "margin": {"t": 6},
    }
    peaks = np.nanmax(strengths, axis=1, initial=0)
    reached = [f"{name} {peak:.1f}" for name, peak in zip(columns, peaks, strict=True)]
    alt = f"Signals over time. At their highest, as multiples of the threshold: {_listed(reached)}."
    return chart(traces, layout, alt=alt, height=height)


def evidence_chart(evidence: Evidence) -> Markup:
    """The share of rows with each value or in each range, before and during an incident."""
    rows = range(len(evidence.bins))
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": rounded(np.array(shares), 3),
            "y": rows,
            "hovertext": [clipped(text, 70) for text in evidence.bins],
            "marker": {"color": colour},
            "hovertemplate": f"%{{hovertext}}<br>{name}: <b>%{{x:.2~%}}</b><extra></extra>",
        }
        for name, shares, colour in (
            ("before", evidence.before, FAINT),
            ("during", evidence.after, BLUE),
        )
    ]
    layout = {
        "xaxis": {"tickformat": "~%", "nticks": 5, "fixedrange": True},
        "yaxis": _named_rows(list(evidence.bins), 26) | {"tickvals": rows},
        "bargap": 0.3,
        "showlegend": False,
        "margin": {"t": 4},
    }
    shares = zip(evidence.bins, evidence.before, evidence.after, strict=True)
    moves = [f"{name}: {before:.1%} to {after:.1%}" for name, before, after in shares]
    alt = f"Share of rows by {evidence.column}, before and during. {_listed(moves)}."
    return chart(traces, layout, alt=alt, height=40 + 22 * len(rows))


def _listed(items: list[str]) -> str:
    return "; ".join(clipped(item, 90) for item in items) or "none"


def _named_rows(names: list[str], longest: int) -> Spec:
    return {
        "ticktext": told_apart(names, longest),
        "autorange": "reversed",
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
        "ticklabelstandoff": 6,
        "ticks": "",
    }
