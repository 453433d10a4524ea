"""`incidents` and `versions`."""

from typing import Annotated

from cyclopts import Group, Parameter

import eddyline
from eddyline.base.units import counted
from eddyline.cli import parameters as p
from eddyline.cli.terminal import Facts, present, print_table, say
from eddyline.cli.watching import print_incidents

_DECISIONS = Group("Decisions", sort_key=0)
_REASONS = {
    "start": "the first model",
    "time": "routine",
    "promoted": "a challenger won",
    "replaced": "a newer model file",
    "outgoing": "kept before a change",
    "restored": "version {restored_from}, restored",
}

Folder = Annotated[str, Parameter(name="DIR", help="The --out of a run or a service.")]


def _decision(help: str) -> Parameter:
    return Parameter(group=_DECISIONS, help=help)


def incidents(
    folder: Folder,
    /,
    *,
    ack: Annotated[
        tuple[int, ...], _decision("Acknowledge an incident: it fails no job unless it gets worse.")
    ] = (),
    accept: Annotated[
        tuple[int, ...], _decision("Take an incident's change as the new normal, and end it.")
    ] = (),
    mute: Annotated[tuple[str, ...], _decision("Open no incidents for this column.")] = (),
    unmute: Annotated[tuple[str, ...], _decision("Watch a muted column again.")] = (),
    json: p.Json = False,
) -> None:
    """List, acknowledge or accept a folder's incidents, or mute a column.

    Example: eddyline incidents shop --mute country
    """
    result = eddyline.incidents(folder, ack=ack, accept=accept, mute=mute, unmute=unmute)
    present(result, json, _print_listing)


def versions(
    folder: Folder,
    /,
    *,
    restore: Annotated[int | None, _decision("Put this version back in use.")] = None,
    json: p.Json = False,
) -> None:
    """List the models that a folder keeps, or go back to one.

    Example: eddyline versions shop --restore 1
    """
    present(eddyline.versions(folder, restore=restore), json, _print_versions)


def _print_listing(facts: Facts) -> None:
    listed = facts["incidents"]
    unended = sum(incident["end"] is None for incident in listed)
    say(
        f"{counted(len(listed), 'incident')}, {unended} open." if listed else "No incidents.",
        "bold",
    )
    if listed:
        print_incidents(listed)
    if facts["muted"]:
        say(f"Muted: {', '.join(facts['muted'])}.")
    if waiting := facts["alerts_waiting"]:
        say(f"Not delivered yet: {counted(waiting, 'alert')}.", "yellow")


def _print_versions(facts: Facts) -> None:
    if not facts["versions"]:
        say("No versions yet. The first is kept when more events have come.")
        return
    say(f"Version {facts['model_version']} is in use.", "bold")
    rows = (
        [
            version["number"],
            _moment(version["start"]),
            _REASONS[version["reason"]].format(**version),
            *(version[name] for name in ("labelled_rows", "loss", "baseline_loss")),
        ]
        for version in facts["versions"]
    )
    print_table(["version", "from", "why", "labels", "loss", "baseline"], rows)
    say(
        "A version is the model as it was then. Its loss is that of the predictions that followed.",
        "dim",
    )


def _moment(start: str | int) -> str:
    return f"row {start:,}" if isinstance(start, int) else start[:16].replace("T", " ")
