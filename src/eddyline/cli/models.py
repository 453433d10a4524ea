"""`learn` and `predict`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import eddyline
from eddyline.base.options import Columns, Labels, Learning, Names, Reading, changed_options
from eddyline.base.units import counted, format_bytes
from eddyline.cli import parameters as p
from eddyline.cli.terminal import Facts, number, present, print_table, say


def learn(
    sources: p.Sources,
    /,
    *,
    labels: p.LabelOptions = Labels(),
    columns: p.ColumnOptions = Columns(),
    learning: p.ModelOptions = Learning(),
    from_: p.From = None,
    epochs: Annotated[int, Parameter(group=p.MODEL, help="How many times to read a file.")] = 1,
    reading: p.ReadOptions = Reading(),
    kafka_config: p.KafkaConfig = None,
    out: Annotated[str | None, p.out("Save the model as this .eddy file.")] = None,
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Learn a model in one pass, scoring each row before its label is learned.

    Example: eddyline learn clicks.csv --label bought --time time --out shop.eddy
    """
    options = changed_options(labels, columns, learning, reading)
    options |= {"workers": workers, "scheduler": scheduler, "kafka_config": kafka_config}
    result = eddyline.learn(sources, out=out, from_=from_, epochs=epochs, top=top, **options)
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
    explain: Annotated[int, p.out("Give this many reasons for each prediction.")] = 0,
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
        explain=explain,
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
    print_scores(facts)
    if "coefficients" in model:
        print_regression(model)
        return
    if model.get("r_squared") is not None:
        say(f"On all the rows, R² is {number(model['r_squared'])}.")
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


def print_scores(facts: Facts) -> None:
    scores = facts.get("progressive") or {}
    name = "rmse" if "rmse" in scores else "log_loss"
    if scores.get(name) is None:
        return
    loss, baseline = scores[name], scores[f"baseline_{name}"]
    rival = "the mean" if name == "rmse" else "the base rate"
    parts = [f"{_TITLES[name]} {number(loss)} ({rival}: {number(baseline)})"]
    for key in ("error", "auc", "average_precision", "mae"):
        if scores.get(key) is not None:
            parts.append(
                f"{_TITLES[key]} {f'{scores[key]:.2%}' if key == 'error' else number(scores[key])}"
            )
    say(f"Progressive {', '.join(parts)}.")
    if loss >= baseline:
        say(f"The model doesn't beat {rival}.", "yellow")
    if facts["immediate_labels"]:
        say("Labels were taken as known at once, which may flatter it. See --label-delay.", "dim")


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


_TITLES = {
    "log_loss": "log loss",
    "rmse": "RMSE",
    "error": "error",
    "auc": "AUC",
    "average_precision": "average precision",
    "mae": "MAE",
}
