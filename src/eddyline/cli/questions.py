"""`explain`, `compare` and `pmi`."""

import math
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import eddyline
from eddyline.base.options import Columns, Reading, changed_options
from eddyline.cli import parameters as p
from eddyline.cli.models import p_value, rows_read
from eddyline.cli.terminal import Facts, number, present, print_table, say

QUESTION = Group("Question", sort_key=1)


def _asks(help: str) -> Parameter:
    return Parameter(group=QUESTION, help=help)


Budget = Annotated[str, _asks("Memory for the sketch. A small one may miss findings.")]


def explain(
    sources: p.Sources,
    /,
    *,
    label: Annotated[str, _asks('The rows to explain: "delay > 120", "delay > p99", or a column.')],
    min_count: Annotated[
        int | None, _asks("The fewest rows behind a finding: 200, or fewer in a small source.")
    ] = None,
    budget: Budget = "256KB",
    columns: p.ColumnOptions = Columns(),
    reading: p.ReadOptions = Reading(),
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Find the values, and pairs of values, that mark some rows.

    Example: eddyline explain clicks.csv --label "seconds > p90"
    """
    options = changed_options(columns, reading)
    result = eddyline.explain(
        sources, label=label, top=top, min_count=min_count, budget=budget, **options
    )
    present(result, json, _print_markers)


def compare(
    a: Annotated[str, Parameter(name="A", help="A file, glob or folder, or - for standard input.")],
    b: Annotated[str | None, Parameter(name="B", help="The source to set against it.")] = None,
    /,
    *,
    by: Annotated[
        str | None, _asks('Split one source by a column with two values, or as in "month >= 7".')
    ] = None,
    min_count: Annotated[int, _asks("The fewest rows behind a finding.")] = 1,
    method: Annotated[Literal["awm", "count-min"], _asks("The sketch that finds items.")] = "awm",
    budget: Budget = "256KB",
    columns: p.ColumnOptions = Columns(),
    reading: p.ReadOptions = Reading(),
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Find the numbers and the items that differ most between two sources.

    Example: eddyline compare clicks.csv --by bought --features country,source,page
    """
    options = changed_options(columns, reading)
    result = eddyline.compare(
        a, b, by=by, top=top, min_count=min_count, budget=budget, method=method, **options
    )
    present(result, json, _print_differences)


def pmi(
    sources: p.Sources,
    /,
    *,
    span: Annotated[int, _asks("Pair each word with this many that follow it.")] = 1,
    basket: Annotated[
        str | None, _asks("Pair the items of rows that share this column, such as an order.")
    ] = None,
    min_count: Annotated[
        int | None, _asks("How often a pair must occur: 50 times, or fewer in a small source.")
    ] = None,
    budget: Budget = "2MB",
    seed: Annotated[int, _asks("Seeds the sampling of unrelated pairs.")] = 0,
    columns: p.ColumnOptions = Columns(),
    reading: p.ReadOptions = Reading(),
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Find the words, or the items in a basket, that occur together.

    Example: eddyline pmi orders.csv --basket order --features product
    """
    options = changed_options(columns, reading)
    result = eddyline.pmi(
        sources,
        span=span,
        basket=basket,
        top=top,
        min_count=min_count,
        budget=budget,
        seed=seed,
        **options,
    )
    present(result, json, _print_pairs)


def _print_markers(facts: Facts) -> None:
    share = facts["marked_rows"] / facts["labelled_rows"]
    say(f"{rows_read(facts)} {facts['label']} in {facts['marked_rows']:,} ({share:.2%}).", "bold")
    if not any(marker["beyond_chance"] for marker in facts["top_features"]):
        say(f"Nothing with {facts['min_count']:,} rows or more marks them beyond chance.")
    for title, key in (("raises the risk", "top_features"), ("lowers the risk", "protective")):
        if facts[key]:
            say()
            print_table(
                [title, "relative risk", "95% interval", "rows", "marked", "weight", ""],
                map(_marker_line, facts[key]),
            )


def _marker_line(marker: Facts) -> list[object]:
    """JSON has null for what is infinite."""
    risk, upper = (
        math.inf if marker[key] is None else marker[key] for key in ("relative_risk", "upper")
    )
    interval = f"{number(marker['lower'])} to {number(upper)}"
    caveat = "" if marker["beyond_chance"] else "may be chance"
    return [
        marker["name"],
        risk,
        interval,
        *map(marker.get, ("support", "marked", "weight")),
        caveat,
    ]


def _print_differences(facts: Facts) -> None:
    sides = (f"{key.upper()} is {facts[key]['name']} ({facts[key]['rows']:,} rows)" for key in "ab")
    say(f"{rows_read(facts)} {'; '.join(sides)}.", "bold")
    if not facts["top_features"] and not facts["numbers"]:
        say("No item's share, and no number, differs beyond chance.")
    if facts["numbers"]:
        keys = ("name", "ks", "mean_a", "mean_b", "median_a", "median_b", "standardised_difference")
        say()
        print_table(
            [
                "number",
                "largest gap",
                "mean in A",
                "in B",
                "median in A",
                "in B",
                "shift in σ",
                "p",
            ],
            ([*map(row.get, keys), p_value(row["p_value"])] for row in facts["numbers"]),
        )
    if facts["top_features"]:
        say()
        print_table(
            ["item, by size of weight", "in B", "rows in A", "rows in B", "weight"],
            (
                [row["name"], _change(row), row["count_a"], row["count_b"], row["weight"]]
                for row in facts["top_features"]
            ),
        )


def _change(row: Facts) -> str:
    if not (row["count_a"] and row["count_b"]):
        return "new" if row["count_b"] else "gone"
    times = max(row["ratio"], 1 / row["ratio"])
    return f"{times:,.{2 if times < 10 else 0}f}× {'commoner' if row['ratio'] > 1 else 'rarer'}"


def _print_pairs(facts: Facts) -> None:
    say(
        f"{rows_read(facts)} {facts['tokens']:,} tokens made {facts['pairs_seen']:,} pairs.", "bold"
    )
    if not facts["pairs"]:
        say(f"No pair was found {facts['min_count']:,} times or more. Try a lower --min-count.")
        return
    say()
    print_table(
        ["left", "right", "PMI", "weight", "count"], (pair.values() for pair in facts["pairs"])
    )
