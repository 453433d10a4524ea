"""The page that `evaluate --report` writes."""

from typing import Any

from eddyline.base.files import PathLike
from eddyline.base.metric_names import METRIC_NAMES, SHARES
from eddyline.models.metrics import Calibration
from eddyline.report.model_charts import calibration_chart
from eddyline.report.page import BLUE, WHITE, Spec, render_page, told_apart, write_page

#: The confusion matrix shows this many classes: those with the most rows.
_MOST_CLASSES = 40
#: Up to this many, its cells hold their counts.
_MOST_WITH_COUNTS = 12
_LABEL_LENGTH = 16


def write_evaluation(path: PathLike, facts: dict[str, Any], calibration: Calibration) -> None:
    write_page(path, "evaluation.html", **_context(facts, calibration))


def render_evaluation(facts: dict[str, Any], calibration: Calibration) -> str:
    return render_page("evaluation.html", **_context(facts, calibration))


def _context(facts: dict[str, Any], calibration: Calibration) -> dict[str, Any]:
    task = "classify" if facts["classes"] else "regress"
    return {
        **facts,
        "titles": {
            key: name for key, name in METRIC_NAMES.items() if facts["metrics"].get(key) is not None
        },
        "differences": METRIC_NAMES,
        "shares": SHARES,
        "heat_map": _heat_map(facts) if facts["classes"] else None,
        "calibration_chart": calibration_chart(calibration, task),
    }


def _heat_map(facts: dict[str, Any]) -> Spec:
    """Each cell is shaded by its share of its true class."""
    sizes = [figures["rows"] for figures in facts["by_class"]]
    shown = sorted(sorted(range(len(sizes)), key=lambda index: -sizes[index])[:_MOST_CLASSES])
    names = told_apart([str(facts["classes"][index]) for index in shown], _LABEL_LENGTH)
    confusion = facts["confusion"]
    return {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": [[round(confusion[i][j] / (sizes[i] or 1), 4) for j in shown] for i in shown],
        "text": [[f"{confusion[i][j]:,}" for j in shown] for i in shown],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, WHITE], [1, BLUE]],
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "texttemplate": "%{text}" if len(shown) <= _MOST_WITH_COUNTS else "",
        "hovertemplate": "true %{y}, predicted %{x}<br>%{text} rows, %{z:.1%} of the class"
        "<extra></extra>",
    }
