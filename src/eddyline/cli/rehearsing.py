"""`rehearse`."""

from typing import Annotated, Any

from cyclopts import Parameter

import eddyline
from eddyline.base.options import Columns, Labels, Learning, Reading, Watching, changed_options
from eddyline.cli import parameters as p
from eddyline.cli.terminal import Facts, present, print_table, say

Repeats = Annotated[
    int, Parameter(group=p.WATCHING, help="At how many different times each change is injected.")
]


def rehearse(
    sources: p.Sources,
    /,
    *,
    labels: p.LabelOptions = Labels(),
    columns: p.ColumnOptions = Columns(),
    learning: p.ModelOptions = Learning(),
    watching: p.WatchOptions = Watching(),
    repeats: Repeats = 3,
    reading: p.ReadOptions = Reading(),
    out: Annotated[str | None, p.out("The folder for the report.")] = None,
    json: p.Json = False,
) -> None:
    """Measure false alarms and detection delay on your own history, and recommend options.

    Example: eddyline rehearse clicks.csv --time time --out rehearsal
    """
    options = changed_options(labels, columns, learning, watching, reading)
    present(eddyline.rehearse(sources, out=out, repeats=repeats, **options), json, _print)


def _print(facts: Facts) -> None:
    say(facts["verdict"], "bold")
    say(facts["used"])
    say()
    say(
        f"Share of {facts['day']}s with a false alarm on each control, "
        f"and of injected changes found within {facts['horizon']}:"
    )
    header = ["", "window", "sensitivity", "no change", "shuffled", "found", "median delay"]
    print_table(header, map(_candidate_row, facts["candidates"]))
    advised = next(candidate for candidate in facts["candidates"] if candidate["recommended"])
    say()
    say("With the recommended options:")
    print_table(
        ["change", "column", "size", "found", "median delay"],
        (
            [c["kind"], c["column"], c["size"], f"{c['found']} of {c['attempts']}", c["delay"]]
            for c in advised["changes"] + facts["rule_changes"]
        ),
    )
    if policies := facts["policies"]:
        say()
        say(f"Progressive {facts['loss']} under each policy:")
        header = ["policy", "real history", "retrains", "rule changed halfway", "retrains"]
        print_table(header, (policy.values() for policy in policies))
    say()
    say(
        f"Report: {facts['report']}" if facts["report"] else "For charts, add --out FOLDER.", "bold"
    )


def _candidate_row(candidate: Facts) -> list[Any]:
    rate = candidate["detection_rate"]
    return [
        "*" if candidate["recommended"] else "",
        candidate["window"],
        candidate["sensitivity"],
        *(f"{candidate[control]['day_share']:.1%}" for control in ("no_change", "shuffled")),
        None if rate is None else f"{rate:.0%}",
        candidate["delay"],
    ]
