"""`tune`."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter

import eddyline
from eddyline.base.options import Columns, Labels, Learning, Names, Reading, changed_options
from eddyline.base.units import counted
from eddyline.cli import parameters as p
from eddyline.cli.models import Epochs, InOrder, print_route, rows_read
from eddyline.cli.terminal import Facts, number, present, print_table, say

SEARCH = Group("Search", sort_key=0)

_BAR = 40


def _search(help: str) -> Parameter:
    return Parameter(group=SEARCH, help=help)


def tune(
    sources: p.Sources,
    /,
    *,
    grid: Annotated[
        Names,
        _search("Values to try, as k=1,3,5. May be repeated. Replaces the model's usual grid."),
    ] = (),
    folds: Annotated[int, _search("How many. They go forward in time if --time is given.")] = 5,
    scoring: Annotated[
        Literal["auto", "accuracy", "auc", "log-loss", "rmse", "mae"], _search("What to optimise.")
    ] = "auto",
    rank_by: Annotated[
        Literal["correlation", "coefficient"], _search("How features are ranked, for neighbours.")
    ] = "correlation",
    sample: Annotated[
        int | None, _search("The most rows to search on: 200,000, or 20,000 for neighbours.")
    ] = None,
    labels: p.LabelOptions = Labels(),
    columns: p.ColumnOptions = Columns(),
    learning: p.ModelOptions = Learning(),
    epochs: Epochs = None,
    in_order: InOrder = False,
    reading: p.ReadOptions = Reading(),
    out: Annotated[str | None, p.out("Save the best model as this .eddy file.")] = None,
    report: Annotated[
        str | None, p.out("Write the charts and all scores to this .html file.")
    ] = None,
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Search for a model's best settings, by cross-validation.

    Example: eddyline tune clicks.csv --label bought --time time --model awm --out best.eddy
    """
    result = eddyline.tune(
        sources,
        grid=grid,
        folds=folds,
        scoring=scoring,
        rank_by=rank_by,
        sample=sample,
        epochs=epochs,
        in_order=in_order,
        out=out,
        report=report,
        **changed_options(labels, columns, learning, reading),
    )
    present(result, json, lambda facts: print_tuned(facts, top))


def print_tuned(facts: Facts, top: int) -> None:
    trials = facts["trials"]
    best = facts["best"]
    scoring = facts["scoring"]
    tried = f"{counted(len(trials), 'setting')} of {facts['model']['kind']}"
    say(f"{rows_read(facts)} Tried {tried} on {facts['folds']} {facts['scheme']} folds.", "bold")
    print_route(facts)
    say()
    print_table(
        [*best["settings"], scoring, "±"],
        (
            [
                *map(_typed, trial["settings"].values()),
                trial["score"],
                f"{trial['standard_error']:.2g}",
            ]
            for trial in trials[:top]
        ),
    )
    _plot_against_k(facts)
    chosen = ", ".join(f"{name}={_typed(value)}" for name, value in best["settings"].items())
    rival = "the mean" if facts["model"]["task"] == "regress" else "the base rate"
    say()
    say(
        f"Best: {chosen or 'the only one'}, with {scoring} {number(best['score'])} "
        f"({rival}: {number(facts['baseline'])}).",
        "bold",
    )
    if len(trials) > 1:
        say("The best of many scores is a little flattering. Check it on rows held back.", "dim")


def _plot_against_k(facts: Facts) -> None:
    """Each k, with the other settings at their best."""
    best = facts["best"]["settings"]
    curve = sorted(
        (trial["settings"]["k"], trial["score"])
        for trial in facts["trials"]
        if "k" in best and trial["settings"] | {"k": best["k"]} == best
    )
    if len(curve) < 2:
        return
    low, high = (extreme(score for _, score in curve) for extreme in (min, max))
    places = [round(_BAR * (score - low) / (high - low or 1)) for _, score in curve]
    say()
    print_table(
        ["k", facts["scoring"], f"{number(low):<{_BAR // 2}} {number(high):>{_BAR // 2}}"],
        ([*point, "·" * place + "●"] for point, place in zip(curve, places, strict=True)),
    )


def _typed(value: object) -> str:
    """A setting as `--set` would take it."""
    if isinstance(value, list):
        return ",".join(map(str, value))
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
