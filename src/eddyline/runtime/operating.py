"""Looking at a folder and deciding about it from outside, whether it is idle or in use."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from eddyline.base.attachments import SUFFIX, TRUST_VARIABLE
from eddyline.base.columns import find_column
from eddyline.base.errors import InputError, log
from eddyline.base.files import PathLike
from eddyline.base.summary import load
from eddyline.models.versions import version_path
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.decisions import Action, Decision, carry_out, record, recorded
from eddyline.runtime.ownership import CHECKPOINT, INCIDENTS, VERSION_INDEX, VERSIONS
from eddyline.runtime.results import refresh
from eddyline.runtime.run_folder import FolderInUse, RunFolder, occupying
from eddyline.runtime.sinks.alerts import Facts, columns_of
from eddyline.runtime.sinks.outbox import Outbox
from eddyline.runtime.sinks.publishing import newest

#: How long to wait for the folder's process to carry a decision out, and then to show it.
PATIENCE_SECONDS = 30.0
_SHOWING_SECONDS = 3.0
#: How often to see whether that process has ended, and whether it has written.
_RETRY_SECONDS = 1.0
_LOOK_EVERY = 0.05
#: What an incident that was listed in format version 1 lacks.
_UNDECIDED: Facts = {"severity": 0.0, "acknowledged": False, "accepted": False}


def opened(path: PathLike) -> RunFolder:
    """A run's or a service's folder, without its lock, and with its results written."""
    if not Path(path).is_dir():
        raise InputError(f"There is no folder {path}. Give the --out of a run or a service.")
    folder = RunFolder(Path(path))
    if folder.command is None:
        raise InputError(f"{path} holds no run or service. Give the --out of one.")
    if not (folder.path / INCIDENTS).exists():  # it was killed, or is a service of format version 1
        _refresh_if_idle(folder)
    if folder.command == "serve" and not newest(folder.path / CHECKPOINT).exists():
        raise InputError(
            f"Start the service on {path} once, so that it brings the folder up to date."
        )
    return folder


def incident_listing(folder: RunFolder) -> Facts:
    """The folder's incidents and muted columns, with the decisions that wait for a next command."""
    state = _checkpoint(folder)
    incidents = [facts | _UNDECIDED | facts for facts in folder.read_incidents()]
    muted = set(state.loop.watch.muted) if state and state.loop else set()
    done = state.decisions.outcomes if state else {}
    for decision in (made for made in recorded(folder.path) if made.id not in done):
        if decision.action == "mute":
            muted.add(str(decision.subject))
        elif decision.action == "unmute":
            muted.discard(str(decision.subject))
        for incident in (i for i in incidents if i["number"] == decision.subject):
            incident["accepted"] |= decision.action == "accept"
            no_worse = incident["severity"] <= decision.severity
            incident["acknowledged"] |= decision.action == "ack" and no_worse
    return {"incidents": incidents, "muted": sorted(muted), "alerts_waiting": len(Outbox(folder))}


def version_listing(folder: RunFolder) -> Facts:
    if folder.command == "monitor":
        raise InputError(f"{folder.path} is a monitor's folder, and so has no model.")
    listed = [
        facts | {"path": str(path)}
        for facts in folder.read_versions()
        if (path := version_path(folder.path / VERSIONS, facts["number"])).exists()
    ]
    return {"versions": listed, "model_version": listed[-1]["number"] if listed else None}


def about_incident(folder: RunFolder, action: Action, number: int) -> Decision:
    """An acknowledgement or an acceptance of an incident, as the folder lists it now."""
    listed = folder.read_incidents()
    incident = _numbered("incident", number, listed, folder)
    if action == "accept" and incident["end"] is not None and not incident.get("accepted"):
        raise InputError(f"Incident {number} has ended, so there is nothing to accept.")
    severity = incident.get("severity", 0.0)
    return Decision(action, number, severity, sorted(columns_of(incident)))


def about_column(folder: RunFolder, action: Action, column: str) -> Decision:
    """Muting or unmuting. A loop that has settled checks the name itself."""
    state = _checkpoint(folder)
    if state and state.rows and state.warm_up and state.warm_up.events is not None:
        column = find_column(column, state.warm_up.events.schema.names, str(folder.path))
    return Decision(action, column)


def restoration(folder: RunFolder, number: int) -> Decision:
    _numbered("version", number, version_listing(folder)["versions"], folder)
    load(version_path(folder.path / VERSIONS, number))
    return Decision("restore", number)


def decide(folder: RunFolder, decisions: list[Decision]) -> bool:
    """Make all the decisions, or none. Returns whether they have taken effect yet."""
    if not decisions:
        return True
    _try_out(folder, decisions)
    saved = _written_at(folder, CHECKPOINT)
    record(folder.path, decisions)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        idle = _refresh_if_idle(folder)
        if not idle:
            _wait_until_written(folder, [CHECKPOINT], saved + 1, _RETRY_SECONDS)
        saved = _written_at(folder, CHECKPOINT)
        if (outcomes := _outcomes(folder, decisions)) is not None:
            break
        if idle or time.monotonic() > deadline:
            who = "The next command on this folder" if idle else "The folder's process is busy, and"
            log.warning(f"That is recorded. {who} will carry it out.")
            return False
    for refusal in filter(None, outcomes):
        raise InputError(refusal)
    shown = [INCIDENTS, *([] if folder.command == "monitor" else [VERSION_INDEX])]
    _wait_until_written(folder, shown, saved, _SHOWING_SECONDS)
    return True


def _try_out(folder: RunFolder, decisions: list[Decision]) -> None:
    """On a copy, so that bad input changes nothing. The folder's process checks again."""
    state = _checkpoint(folder)
    if state is None or not (folder.path / INCIDENTS).exists():
        raise InputError(
            f"{folder.path} has no checkpoint of any events yet, so there is no run to change."
        )
    if loop := state.loop:
        for decision in decisions:
            carry_out(decision, folder.path, loop)


def _outcomes(folder: RunFolder, decisions: list[Decision]) -> list[str | None] | None:
    state = _checkpoint(folder)
    if state is None or not all(map(state.decisions.knows, decisions)):
        return None
    return [state.decisions.outcomes.get(decision.id) for decision in decisions]


def _checkpoint(folder: RunFolder) -> Checkpoint | None:
    path = newest(folder.path / CHECKPOINT)
    return load(path) if path.exists() else None


def _refresh_if_idle(folder: RunFolder) -> bool:
    with suppress(FolderInUse), occupying(folder.path) as held:
        # A user's own estimator that isn't trusted can't be loaded, and so mustn't be saved.
        trusted = os.environ.get(TRUST_VARIABLE) == "1"
        if trusted or not (held.path / (CHECKPOINT + SUFFIX)).exists():
            refresh(held)
        return True
    return False


def _wait_until_written(
    folder: RunFolder, names: Iterable[str], since: int, seconds: float
) -> None:
    deadline = time.monotonic() + seconds
    while any(_written_at(folder, name) < since for name in names) and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY)


def _written_at(folder: RunFolder, name: str) -> int:
    with suppress(OSError):
        return newest(folder.path / name).stat().st_mtime_ns
    return 0


def _numbered(what: str, number: int, listed: list[Facts], folder: RunFolder) -> Facts:
    for facts in listed:
        if facts["number"] == number and not isinstance(number, bool):
            return facts
    latest = ", ".join(str(facts["number"]) for facts in listed[-20:])
    cure = f"Choose from: {latest}." if listed else "It has none yet."
    raise InputError(f"{folder.path} has no {what} {number}. {cure}")
