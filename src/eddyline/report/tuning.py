"""The page for `tune`: score against k or another number, and every trial."""

from eddyline.base.files import PathLike
from eddyline.insights.tuning.search import SearchOutcome, SearchTrial
from eddyline.models.model import Model
from eddyline.report.page import PALETTE, Spec, write_page


def write_tuning(outcome: SearchOutcome, model: Model, path: PathLike) -> None:
    axis = _axis(outcome.trials)
    write_page(
        path,
        "tuning.html",
        outcome=outcome,
        model=model,
        axis=axis,
        curves=_curves(outcome.trials, axis) if axis else [],
    )


def _axis(trials: list[SearchTrial]) -> str | None:
    """The setting to plot against: k, or else the first that takes several positive numbers."""
    for name in sorted(trials[0].settings, key=lambda name: name != "k"):
        values = {trial.settings[name] for trial in trials if _plottable(trial.settings[name])}
        if len(values) > 1:
            return name
    return None


def _curves(trials: list[SearchTrial], axis: str) -> list[Spec]:
    """A line for each of the best choices of the other settings. The first has error bars."""
    lines: dict[str, list[SearchTrial]] = {}
    for trial in trials:
        if _plottable(trial.settings[axis]):
            others = [f"{name}={value}" for name, value in trial.settings.items() if name != axis]
            lines.setdefault(", ".join(others), []).append(trial)
    curves: list[Spec] = []
    for name, line in list(lines.items())[: len(PALETTE)]:
        line.sort(key=lambda trial: trial.settings[axis])
        errors = {"array": [trial.standard_error for trial in line], "visible": not curves}
        curves.append(
            {
                "name": name,
                "x": [trial.settings[axis] for trial in line],
                "y": [trial.score for trial in line],
                "error_y": errors | {"thickness": 1},
                "line": {"width": 1.2 if curves else 3},
            }
        )
    return curves


def _plottable(value: object) -> bool:
    return isinstance(value, int | float) and value > 0
