"""Charts of the model itself."""

from typing import Any

import numpy as np
from markupsafe import Markup

from eddyline.models.metrics import Calibration
from eddyline.report.page import BLUE, FAINT, chart, rounded


def calibration_chart(calibration: Calibration, task: str | None) -> Markup:
    predicted = np.array(calibration.predicted)
    observed = np.array(calibration.observed)
    ends = [min(*predicted, *observed), max(*predicted, *observed)]
    form = ",.4~r" if task == "regress" else ".1~%"
    traces: list[dict[str, Any]] = [
        {
            "x": ends,
            "y": ends,
            "mode": "lines",
            "line": {"color": FAINT, "width": 1, "dash": "dash"},
            "hoverinfo": "skip",
        },
        {
            "x": rounded(predicted, 6),
            "y": rounded(observed, 6),
            "customdata": calibration.rows,
            "mode": "lines+markers",
            "line": {"color": BLUE, "width": 1.5},
            "hovertemplate": "predicted %{x}<br>observed <b>%{y}</b><br>%{customdata:,} rows"
            "<extra></extra>",
        },
    ]
    layout = {
        "xaxis": {"title": {"text": "predicted"}, "tickformat": form},
        "yaxis": {"title": {"text": "observed"}, "tickformat": form},
        "showlegend": False,
        "margin": {"t": 8},
    }
    pairs = (f"{p:.3g}: {o:.3g}" for p, o in zip(predicted, observed, strict=True))
    alt = f"What was observed, for each level of prediction. {'; '.join(pairs)}."
    return chart(traces, layout, alt=alt, height=330)
