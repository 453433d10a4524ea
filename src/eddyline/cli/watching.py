"""`demo`, `run`, `monitor` and `profile`."""

from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import eddyline
from eddyline.base.metric_names import METRIC_NAMES, SHARES
from eddyline.base.options import (
    Columns,
    Labels,
    Learning,
    Names,
    Policy,
    Reading,
    Running,
    Watching,
    changed_options,
)
from eddyline.cli import parameters as p
from eddyline.cli.compiling import compiling_on_two_cores
from eddyline.cli.models import print_features, print_scores, rows_read, size_of
from eddyline.cli.summaries import print_summary
from eddyline.cli.terminal import Facts, number, present, print_table, say

#: The summary lists the latest incidents only. The run folder has them all.
_LISTED = 25
#: The signals that say what an incident cost, the surer first.
_COSTS = ("excess_loss", "estimated_loss")
_HEALTH_STYLES = {"healthy": "green", "degraded": "red", "changing": "yellow", "unknown": "yellow"}
#: The metrics that are printed. The JSON has the rest.
_PRINTED = ("log_loss", "auc", "average_precision", "error", "precision", "recall", "rmse", "mae")

PolicyOption = Annotated[
    Policy,
    Parameter(
        group=p.MODEL,
        help="online learns every label; gated changes the model only after a confirmed incident; "
        "frozen never does.",
    ),
]
Score = Annotated[
    Names,
    Parameter(group=p.LABELS, help="The column of another model's scores, or one for each class."),
]
Seed = Annotated[int, Parameter(group=p.WATCHING, help="Seeds hashing and sampling.")]
Folder = Annotated[str | None, p.out("The folder for the report and the records.")]
RunOptions = Annotated[
    Running, Parameter(name="*", group=Group("Resuming and live streams", sort_key=7))
]
FailOn = Annotated[
    Literal["alarm", "confirmed"] | None,
    p.out(
        "Exit with status 3 if the rows that this command added show an incident, or a confirmed "
        "one, and 4 if nothing could be compared."
    ),
]


def demo(
    *,
    policy: PolicyOption = "online",
    seed: Annotated[int, Parameter(group=p.MODEL, help="Gives another simulated stream.")] = 0,
    out: Folder = "eddyline-demo",
    data: Annotated[str | None, p.out("Also save the simulated rows, as clicks.csv, say.")] = None,
    top: p.Top = 10,
    json: p.Json = False,
) -> None:
    """Run on a simulated shop's clickstream, which changes four times.

    Example: eddyline demo --data clicks.csv
    """
    with compiling_on_two_cores():
        result = eddyline.demo(out=out, seed=seed, data=data, policy=policy, top=top)
    present(result, json, print_watched)


def run(
    sources: p.Sources,
    /,
    *,
    labels: p.LabelOptions = Labels(),
    columns: p.ColumnOptions = Columns(),
    learning: p.ModelOptions = Learning(),
    from_: p.From = None,
    policy: PolicyOption = "online",
    watching: p.WatchOptions = Watching(),
    reading: p.ReadOptions = Reading(),
    running: RunOptions = Running(),
    out: Folder = None,
    keep: Annotated[Names, p.out("Columns to copy into the predictions, such as ids.")] = (),
    fail_on: FailOn = None,
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    top: p.Top = 10,
    json: p.Json = False,
) -> int:
    """Predict, watch for change, confirm it with labels, retrain, and report.

    Example: eddyline run clicks.csv --label bought --time time --label-time known_at --out shop
    """
    options = changed_options(labels, columns, learning, watching, reading, running)
    options |= {"workers": workers, "scheduler": scheduler}
    with compiling_on_two_cores():
        result = eddyline.run(
            sources, out=out, policy=policy, from_=from_, keep=keep, top=top, **options
        )
    present(result, json, print_watched)
    return result.exit_status(fail_on)


def monitor(
    sources: p.Sources,
    /,
    *,
    score: Score = (),
    labels: p.LabelOptions = Labels(),
    columns: p.ColumnOptions = Columns(),
    watching: p.WatchOptions = Watching(),
    seed: Seed = 0,
    reading: p.ReadOptions = Reading(),
    running: RunOptions = Running(),
    out: Folder = None,
    fail_on: FailOn = None,
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    json: p.Json = False,
) -> int:
    """Watch data, another model's scores, or saved profiles for change.

    Example: eddyline monitor clicks.csv --time time --out watch
    """
    options = changed_options(labels, columns, watching, reading, running)
    options |= {"workers": workers, "scheduler": scheduler}
    result = eddyline.monitor(sources, score=score, out=out, seed=seed, **options)
    present(result, json, print_watched)
    return result.exit_status(fail_on)


def profile(
    sources: p.Sources,
    /,
    *,
    score: Score = (),
    columns: p.ColumnOptions = Columns(),
    watching: p.WatchOptions = Watching(),
    seed: Seed = 0,
    reading: p.ReadOptions = Reading(),
    kafka_config: p.KafkaConfig = None,
    out: Annotated[str, p.out("Save the profiles as this .eddy file.")],
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    json: p.Json = False,
) -> None:
    """Summarise each window, for monitor to read or to use as its --reference.

    Example: eddyline profile clicks.csv --time time --out clicks.eddy
    """
    options = changed_options(columns, watching, reading)
    options |= {"workers": workers, "scheduler": scheduler, "kafka_config": kafka_config}
    result = eddyline.profile(sources, score=score, out=out, seed=seed, **options)
    present(result, json, print_summary)


def print_watched(facts: Facts) -> None:
    say(facts["verdict"], "bold")
    say(f"Health: {facts['health']}. {facts['health_reason']}", _HEALTH_STYLES[facts["health"]])
    model = facts.get("model")
    windows = facts["windows"]
    say(rows_read(facts) + (f" Model: {model['kind']}, {size_of(model)}." if model else ""))
    _print_performance(facts)
    say(
        f"Windows: {windows['total']:,}, of which {windows['compared']:,} were compared, "
        f"{windows['warning']:,} drew a warning and {windows['alarm']:,} an alarm."
    )
    if facts["has_reference_file"] and (columns := facts["columns"]):
        say()
        rows = ([c["column"], c["verdict"], c["psi"], c["reason"] or ""] for c in columns[:_LISTED])
        print_table(["column", "verdict", "PSI", "why"], rows)
        if len(columns) > _LISTED:
            say(f"  These are the first {_LISTED} of {len(columns):,}. --json has them all.", "dim")
    if changes := facts.get("changes"):
        say()
        print_table(
            ["simulated change", "at", "harmful"],
            ([change["kind"], _brief(change["at"]), change["harmful"]] for change in changes),
        )
    if incidents := facts["incidents"]:
        say()
        print_incidents(incidents)
    print_features(facts.get("top_features", []))
    say()
    say(
        f"Report: {facts['report']}" if facts["report"] else "For a report, add --out FOLDER.",
        "bold",
    )


def print_incidents(incidents: list[Facts]) -> None:
    """The latest incidents, from their facts."""
    header = ["#", "start", "end", "status", "what changed"]
    print_table(header, map(_incident_row, incidents[-_LISTED:]))
    if len(incidents) > _LISTED:
        say(f"  These are the last {_LISTED} of {len(incidents):,}.", "dim")


def _print_performance(facts: Facts) -> None:
    performance = facts.get("performance", {})
    overall = dict(facts.get("progressive", {}))
    if performance.get("threshold") is not None:
        overall.pop("error", None)  # which is that of the likeliest class
    if "model" in facts:
        print_scores(facts)
    elif scores := _figures(overall):
        say(f"Over all labelled rows: {scores}.")
    for name, title in (
        ("latest", "Latest labelled rows"),
        ("estimated", "Estimated, without labels"),
    ):
        period = performance.get(f"{name}_period")
        is_news = name == "latest" or period != performance.get("latest_period")
        if is_news and (figures := _figures(performance.get(name, {}))):
            say(f"{title} (from {_brief(period[0])}): {figures}.")
    if compared := facts.get("comparison"):
        mean, low, high = compared["difference"].values()
        better = compared["score"] if high < 0 else compared["against"] if low > 0 else "Neither"
        first, second = map(number, compared["values"])
        say(
            f"{better} is clearly better: {METRIC_NAMES[compared['metric']]} {first} for "
            f"{compared['score']} and {second} for {compared['against']}, a difference of "
            f"{number(mean)} (95% interval {number(low)} to {number(high)})."
        )


def _figures(metrics: Facts) -> str:
    known = {name: metrics[name] for name in _PRINTED if metrics.get(name) is not None}
    return ", ".join(
        f"{METRIC_NAMES[name]} {f'{value:.1%}' if name in SHARES else number(value)}"
        for name, value in known.items()
    )


def _incident_row(incident: Facts) -> list[Any]:
    states = [incident["status"], incident.get("harm")]
    states += ["retrained"] * (incident["retrained_at"] is not None)
    states += [name for name in ("acknowledged", "accepted") if incident.get(name)]
    status = ", ".join(dict.fromkeys(state for state in states if state and state != "new"))
    first, *rest = incident["signals"]
    others = dict.fromkeys(
        " & ".join(signal["columns"]) or "event rate"
        for signal in rest
        if signal["statistic"] not in _COSTS and signal["columns"] != first["columns"]
    )
    also = f" (also {', '.join(list(others)[:3])}{', …' * (len(others) > 3)})" if others else ""
    costs = {signal["statistic"]: signal["detail"] for signal in rest}
    parts = [first["detail"] + also, *[costs[name] for name in _COSTS if name in costs][:1]]
    worst = incident.get("segments", [])[:1]
    parts += [f"mostly where {segment['name']}" for segment in worst if segment["is_main"]]
    end = "open" if incident["end"] is None else _brief(incident["end"])
    return [incident["number"], _brief(incident["start"]), end, status, "; ".join(parts)]


def _brief(time: str | int) -> str:
    if isinstance(time, int):
        return f"row {time:,}"
    return time[:16].replace("T", " ").removesuffix(" 00:00")
