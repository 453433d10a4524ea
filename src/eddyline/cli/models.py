"""`learn` and `predict`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import eddyline
from eddyline.base.metric_names import METRIC_NAMES
from eddyline.base.options import Columns, Labels, Learning, Names, Reading, changed_options
from eddyline.base.units import counted, format_bytes
from eddyline.cli import parameters as p
from eddyline.cli.terminal import Facts, number, present, print_table, say

Epochs = Annotated[
    int | None,
    Parameter(group=p.MODEL, help="How many passes. By default a small file gets as many as help."),
]
InOrder = Annotated[
    bool,
    Parameter(
        group=p.MODEL,
        show_default=False,
        help="Keep a file's order although it has no --time. Otherwise it may be shuffled.",
    ),
]


def learn(
    sources: p.Sources,
    /,
    *,
    labels: p.LabelOptions = Labels(),
    columns: p.ColumnOptions = Columns(),
    learning: p.ModelOptions = Learning(),
    from_: p.From = None,
    epochs: Epochs = None,
    in_order: InOrder = False,
    reading: p.ReadOptions = Reading(),
    kafka_config: p.KafkaConfig = None,
    out: Annotated[str | None, p.out("Save the model as this .eddy file.")] = None,
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Learn a model, and score it on rows that it hadn't learned yet.

    Example: eddyline learn clicks.csv --label bought --time time --out shop.eddy
    """
    options = changed_options(labels, columns, learning, reading)
    options |= {"workers": workers, "scheduler": scheduler, "kafka_config": kafka_config}
    result = eddyline.learn(
        sources, out=out, from_=from_, epochs=epochs, in_order=in_order, top=top, **options
    )
    present(result, json, print_learned)


def predict(
    model: Annotated[str, Parameter(name="MODEL", help="A saved .eddy model.")],
    sources: p.Sources,
    /,
    *,
    reading: p.ReadOptions = Reading(),
    device: Annotated[
        Literal["cpu", "cuda"] | None, Parameter(group=p.MODEL, help="Where to search neighbours.")
    ] = None,
    out: Annotated[
        str | None, p.out("A .csv, .tsv, .jsonl or .parquet file, instead of standard output.")
    ] = None,
    keep: Annotated[Names, p.out("Columns to copy through, such as ids.")] = (),
    threshold: Annotated[
        float | None, p.out("The probability from which the positive class is predicted.")
    ] = None,
    interval: Annotated[
        float | None,
        p.out("Add columns lower and upper, which hold this share of true values, such as 0.9."),
    ] = None,
    explain: Annotated[int, p.out("Give this many reasons for each prediction.")] = 0,
    verbatim: Annotated[
        bool,
        Parameter(
            group=p.OUTPUT,
            show_default=False,
            help="Write text to CSV as it is, even if a spreadsheet would take it for a formula.",
        ),
    ] = False,
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    json: p.Json = False,
) -> None:
    """Predict each row, in the order given.

    Example: eddyline predict shop.eddy clicks.csv --keep visit --out scores.csv
    """
    result = eddyline.predict(
        model,
        sources,
        out=out if out or json else "-",
        keep=keep,
        threshold=threshold,
        interval=interval,
        explain=explain,
        verbatim=verbatim,
        device=device,
        workers=workers,
        scheduler=scheduler,
        **changed_options(reading),
    )
    present(result, json, lambda facts: None)


def print_learned(facts: Facts) -> None:
    model = facts["model"]
    read = rows_read(facts) if facts["progressive"] else f"From a table of {facts['rows']:,} rows."
    say(f"{read} Model: {model['kind']}, {size_of(model)}.", "bold")
    print_route(facts)
    print_scores(facts)
    if history := [entry["name"] for entry in model.get("history", ())]:
        say(f"History in use: {'; '.join(history)}.")
    if model.get("crosses"):
        say(f"Crosses in use: {'; '.join(model['crosses'])}.")
    if "coefficients" in model:
        print_regression(model)
        return
    if model.get("r_squared") is not None:
        say(f"On the rows that it learned, R² is {number(model['r_squared'])}.")
    print_features(facts["top_features"])


def rows_read(facts: Facts) -> str:
    notes = {"with a label": facts.get("labelled_rows"), "more skipped": facts["skipped_rows"]}
    listed = [
        f"{count:,} {what}" for what, count in notes.items() if count and count != facts["rows"]
    ]
    return f"Read {counted(facts['rows'], 'row')}" + (f" ({'; '.join(listed)})." if listed else ".")


def size_of(model: Facts) -> str:
    beside = [f"{what} {format_bytes(n)}" for what, n in model.get("bytes_beside", {}).items() if n]
    return format_bytes(model["bytes"]) + (f" (beside it: {', '.join(beside)})" if beside else "")


def print_route(facts: Facts) -> None:
    passes = f", and made {facts['passes']} passes" if facts["passes"] > 1 else ""
    if facts["shuffled"]:
        say(f"Shuffled the rows{passes}. --in-order keeps their order.", "dim")


def print_scores(facts: Facts) -> None:
    held_out = facts.get("held_out")
    scores = held_out["metrics"] if held_out else facts.get("progressive") or {}
    name = "rmse" if "rmse" in scores else "log_loss"
    if scores.get(name) is None:
        return
    if not held_out:
        say(f"Progressive {describe_scores(scores)}.")
    elif held_out["method"] == "cross-validation":
        say(f"Cross-validated {describe_scores(scores)}.")
    else:
        say(f"On {held_out['rows']:,} rows held out: {describe_scores(scores)}.")
    baseline = scores[f"baseline_{name}"]
    recent = scores.get(f"recent_{name}")
    in_runs = recent is not None and recent < _RUNS * baseline
    if facts.get("left_alone"):
        say(f"Left alone, as predict uses it: {describe_scores(facts['left_alone'])}.")
    if scores[name] >= baseline:
        say(f"The model doesn't beat {_RIVALS[name]}.", "yellow")
    if in_runs:
        say(
            f"Labels come in runs: just repeating the last few has {METRIC_NAMES[name]} "
            f"{number(recent)}. If the rows are merely sorted, this score won't hold for others. "
            "Learn them from a file, without --in-order.",
            "yellow",
        )
    if facts["immediate_labels"]:
        say("Labels were taken as known at once, which may flatter it. See --label-delay.", "dim")


def describe_scores(scores: Facts) -> str:
    """
    >>> describe_scores({"log_loss": 0.25, "baseline_log_loss": 0.5, "error": 0.1, "auc": None})
    'log loss 0.25 (the base rate: 0.5), error 10.00%'
    """
    parts = []
    for key in _PRINTED:
        if scores.get(key) is not None:
            figure = f"{scores[key]:.2%}" if key == "error" else number(scores[key])
            baseline = scores.get(f"baseline_{key}")
            beside = "" if baseline is None else f" ({_RIVALS[key]}: {number(baseline)})"
            parts.append(f"{METRIC_NAMES[key]} {figure}{beside}")
    return ", ".join(parts)


def p_value(value: float | None) -> str:
    return "-" if value is None else "<1e-300" if value < 1e-300 else f"{value:.2g}"


def print_regression(model: Facts) -> None:
    """The table of least squares."""
    say()
    print_table(
        ["term", "coefficient", "std error", "t", "p", "95% from", "to"],
        (
            [*list(line.values())[:4], p_value(line["p_value"]), line["lower"], line["upper"]]
            for line in model["coefficients"]
        ),
    )
    say()
    if references := [f"{column}={value}" for column, value in model["references"].items()]:
        say(f"Reference levels: {', '.join(references)}.")
    say(
        f"Rows used: {number(model['rows_used'])}. R² {number(model['r_squared'])}, adjusted "
        f"{number(model['adjusted_r_squared'])}. Residual std {number(model['residual_std'])} on "
        f"{number(model['degrees_of_freedom'])} degrees of freedom. "
        f"F {number(model['f_statistic'])}, p {p_value(model['f_p_value'])}."
    )


def print_features(features: list[Facts]) -> None:
    if features:
        keys = list(features[0])
        say()
        print_table(
            ["top features", *keys[1:]], ([row.get(key) for key in keys] for row in features)
        )


#: Labels come in runs if repeating the last few loses less than this share of the base rate's loss.
_RUNS = 0.75
_RIVALS = {"log_loss": "the base rate", "rmse": "the mean"}
_PRINTED = ("log_loss", "rmse", "error", "auc", "average_precision", "mae")
