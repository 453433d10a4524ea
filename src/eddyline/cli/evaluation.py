"""`evaluate`."""

from typing import Annotated

from cyclopts import Parameter

import eddyline
from eddyline.base.metric_names import METRIC_NAMES, SHARES
from eddyline.base.options import Reading, changed_options
from eddyline.cli import parameters as p
from eddyline.cli.models import p_value, rows_read
from eddyline.cli.terminal import Facts, number, present, print_table, say

#: The confusion matrix is printed for this many classes at most, and the figures for that many.
_MOST_IN_MATRIX = 12
_MOST_CLASSES = 40


def evaluate(
    model: Annotated[str, Parameter(name="MODEL", help="A saved .eddy model.")],
    sources: p.Sources,
    /,
    *,
    against: Annotated[
        str | None, Parameter(group=p.MODEL, help="Score this model too, and test the difference.")
    ] = None,
    label: Annotated[
        str | None,
        Parameter(group=p.LABELS, help="The column or comparison with the truth, if renamed."),
    ] = None,
    threshold: Annotated[
        float | None,
        Parameter(group=p.LABELS, help="The probability from which a row counts as positive."),
    ] = None,
    positive: Annotated[
        str | None, Parameter(group=p.LABELS, help="Which of two classes is the positive one.")
    ] = None,
    reading: p.ReadOptions = Reading(),
    report: Annotated[str | None, p.out("Write this HTML page.")] = None,
    top: Annotated[int, p.out("The most segments to name.")] = 5,
    json: p.Json = False,
) -> None:
    """Score a saved model on labelled rows, without learning.

    Example: eddyline evaluate shop.eddy clicks.csv --threshold 0.2 --report evaluation.html
    """
    result = eddyline.evaluate(
        model,
        sources,
        against=against,
        label=label,
        threshold=threshold,
        positive=positive,
        report=report,
        top=top,
        **changed_options(reading),
    )
    present(result, json, print_evaluation)


def print_evaluation(facts: Facts) -> None:
    positive = (
        "" if facts["positive"] is None else f", where {number(facts['positive'])} is positive"
    )
    cut = "" if facts["threshold"] is None else f" from probability {facts['threshold']:g}"
    say(f"{rows_read(facts)} Label: {facts['label']}{positive}{cut}.", "bold")
    _print_metrics(facts)
    if facts["against"]:
        _print_difference(facts["model"], facts["against"])
    if facts["classes"]:
        _print_classes(facts)
    _print_calibration(facts)
    _print_segments(facts)


def _print_metrics(facts: Facts) -> None:
    metrics = facts["metrics"]
    sides = {facts["model"]: metrics}
    if against := facts["against"]:
        sides[f"{against['model']} "] = against["metrics"]  # the two may have one name
    sides["a constant"] = {key: metrics.get(f"baseline_{key}") for key in metrics}
    say()
    print_table(
        ["", *sides],
        (
            [title, *(_figure(key, side[key]) for side in sides.values())]
            for key, title in METRIC_NAMES.items()
            if metrics.get(key) is not None
        ),
    )


def _figure(key: str, value: float | None) -> str:
    return "" if value is None else f"{value:.2%}" if key in SHARES else number(value)


def _print_difference(model: str, against: Facts) -> None:
    relation = "from" if against["verdict"].startswith("not") else "than"
    say()
    say(f"{model} is {against['verdict']} {relation} {against['model']}.", "bold")
    for key, found in against["difference"].items():
        if found:
            mean, low, high = (
                f"{100 * end:+.2f}" if key in SHARES else f"{end:+.3g}" for end in found.values()
            )
            unit = " points" if key in SHARES else ""
            say(f"  {METRIC_NAMES[key]} {mean}{unit} (95% interval: {low} to {high})")


def _print_classes(facts: Facts) -> None:
    names = [number(label) for label in facts["classes"]]
    in_matrix = len(names) <= _MOST_IN_MATRIX
    lines = [
        [name, *list(figures.values())[1:], *(counts if in_matrix else ())]
        for name, figures, counts in zip(names, facts["by_class"], facts["confusion"], strict=True)
    ]
    predicted = [f"→ {name}" for name in names] if in_matrix else []
    say()
    print_table(
        ["true class", "rows", "precision", "recall", "F1", *predicted], lines[:_MOST_CLASSES]
    )
    if not in_matrix:
        say("  --json and --report have the confusion matrix, and every class.", "dim")


def _print_calibration(facts: Facts) -> None:
    if len(facts["calibration"]) > 1:
        of_likeliest = facts["classes"] and facts["positive"] is None
        header = ["top probability", "right"] if of_likeliest else ["predicted", "observed"]
        say()
        print_table([*header, "rows"], (group.values() for group in facts["calibration"]))


def _print_segments(facts: Facts) -> None:
    say()
    if not facts["segments"]:
        say("No value or range of a column does clearly worse than the rest.")
        return
    loss = "log loss" if facts["classes"] else "MAE"
    print_table(
        ["worst segments", "share of rows", loss, "elsewhere", "p"],
        (
            [
                each["name"],
                f"{each['share']:.1%}",
                each["loss"],
                each["loss_elsewhere"],
                p_value(each["p_value"]),
            ]
            for each in facts["segments"]
        ),
    )
