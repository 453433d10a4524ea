"""`explore` and `forget`."""

import math
from typing import Annotated, Literal

from cyclopts import Parameter

import eddyline
from eddyline.base.options import Columns, Reading, changed_options
from eddyline.base.units import format_bytes
from eddyline.cli import parameters as p
from eddyline.cli.models import p_value, rows_read
from eddyline.cli.terminal import Facts, number, present, print_table, say

#: The most columns listed in one table. `--json` and `--report` have them all.
_LISTED = 60
_BLOCKS = " ▁▂▃▄▅▆▇█"


def explore(
    sources: p.Sources,
    /,
    *,
    label: Annotated[
        str | None,
        Parameter(
            group=p.LABELS,
            help="Rank the columns by their association with this column or comparison.",
        ),
    ] = None,
    task: Annotated[
        Literal["auto", "classify", "regress"],
        Parameter(group=p.LABELS, help="Whether the label is a class or a quantity."),
    ] = "auto",
    columns: p.ColumnOptions = Columns(),
    max_categories: Annotated[
        int,
        Parameter(group=p.COLUMNS, help="Count a category's commonest so many values apart."),
    ] = 128,
    budget: Annotated[
        str, Parameter(group=p.COLUMNS, help="The most memory for the table.")
    ] = "1GB",
    reading: p.ReadOptions = Reading(),
    kafka_config: p.KafkaConfig = None,
    out: Annotated[str | None, p.out("Save the table as this .eddy file, for `learn`.")] = None,
    report: Annotated[str | None, p.out("Write this HTML page, with a heat map.")] = None,
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Describe every column and pair, and test them against a label.

    Example: eddyline explore clicks.csv --label bought --out table.eddy --report table.html
    """
    result = eddyline.explore(
        sources,
        label=label,
        task=task,
        max_categories=max_categories,
        budget=budget,
        out=out,
        report=report,
        top=top,
        workers=workers,
        scheduler=scheduler,
        kafka_config=kafka_config,
        **changed_options(columns, reading),
    )
    present(result, json, print_exploration)


def forget(
    file: Annotated[str, Parameter(name="FILE", help="A saved table, or a model that can forget.")],
    sources: p.Sources,
    /,
    *,
    reading: p.ReadOptions = Reading(),
    out: Annotated[str, p.out("Save what remains as this .eddy file.")],
    json: p.Json = False,
) -> None:
    """Take rows out of a table or a model, as if it had never learned them.

    Example: eddyline forget table.eddy clicks.csv --out rest.eddy
    """
    present(eddyline.forget(file, sources, out=out, **changed_options(reading)), json, _forgotten)


def print_exploration(facts: Facts) -> None:
    say(f"{rows_read(facts)} The table takes {format_bytes(facts['bytes'])}.", "bold")
    if facts["left_out"]:
        left_out = [f"{name} ({why})" for name, why in facts["left_out"].items()]
        say(f"Left out: {', '.join(left_out[:_LISTED])}.", "dim")
    columns = facts["columns"].items()
    moments = ("count", "missing", "mean", "std", "variation", "skewness", "kurtosis")
    _section(
        ["number", "count", "missing", "mean", "std", "std/mean", "skewness", "kurtosis"],
        [[name, *map(c.get, moments)] for name, c in columns if c["role"] == "number"],
    )
    quartiles = ("min", "q1", "median", "q3", "max")
    _section(
        ["number", "min", "25%", "median", "75%", "max", "histogram"],
        [
            [name, *map(c.get, quartiles), _bars(c["histogram"]["counts"])]
            for name, c in columns
            if "histogram" in c
        ],
    )
    _section(
        ["category", "count", "missing", "values", "most common"],
        [[name, *_category(c)] for name, c in columns if c["role"] == "category"],
    )
    _section(
        ["most correlated", "with", "rows", "covariance", "correlation", "p"],
        [[*list(pair.values())[:5], p_value(pair["p_value"])] for pair in facts["strongest_pairs"]],
    )
    ranked = [(each["column"], each["strength"], each["tests"]) for each in facts["associations"]]
    _section(
        [f"associated with {facts['label']}", "strength", "test", "statistic", "p"],
        [
            [name, strength, tests[0]["name"], tests[0]["statistic"], p_value(tests[0]["p_value"])]
            for name, strength, tests in ranked
        ],
    )
    if paired := [(name, tests[1:]) for name, _, tests in ranked if tests[1:]]:
        _section(
            ["between two groups", *(f"{test['name']} (p)" for test in paired[0][1])],
            [
                [
                    name,
                    *(
                        f"{number(test['statistic'])} ({p_value(test['p_value'])})"
                        for test in tests
                    ),
                ]
                for name, tests in paired
            ],
        )


def _section(header: list[str], rows: list[list[object]]) -> None:
    if rows:
        say()
        print_table(header, rows[:_LISTED])
    if len(rows) > _LISTED:
        say(f"  and {len(rows) - _LISTED:,} more: see --json.", "dim")


def _category(column: Facts) -> list[object]:
    common = list(column["top_values"].items())[:3]
    shares = [f"{value[:24]} {count / column['count']:.1%}" for value, count in common]
    if column["other"]:
        shares.append(f"past the cap {column['other'] / column['count']:.1%}")
    values = number(column["distinct"] or f"{column['counted_apart']:,}+")
    return [column["count"], column["missing"], values, ", ".join(shares)]


def _bars(counts: list[int]) -> str:
    """
    >>> _bars([1, 0, 50, 100])
    '▁ ▄█'
    """
    tallest = max(*counts, 1)
    return "".join(_BLOCKS[math.ceil(count / tallest * (len(_BLOCKS) - 1))] for count in counts)


def _forgotten(facts: Facts) -> None:
    say(
        f"Rows forgotten: {facts['rows']:,}. Rows that remain: {facts['remaining_rows']:,}.", "bold"
    )
