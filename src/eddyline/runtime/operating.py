"""Looking at a folder and deciding about it from outside, whether it is idle or in use."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from eddyline.base.errors import InputError, log
from eddyline.base.files import PathLike
from eddyline.base.summary import load
from eddyline.models.versions import version_path
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.decisions import Action, Decision, carry_out, record
from eddyline.runtime.ownership import CHECKPOINT, INCIDENTS, VERSION_INDEX, VERSIONS
from eddyline.runtime.run_folder import FolderInUse, RunFolder, occupying
from eddyline.runtime.sinks.alerts import Facts, columns_of
from eddyline.runtime.sinks.outbox import Outbox
from eddyline.runtime.sinks.publishing import newest

#: How long to wait for the folder's process to carry a decision out, and then to show it.
PATIENCE_SECONDS = 30.0
_SHOWING_SECONDS = 3.0
_LOOK_EVERY = 0.05


def opened(path: PathLike) -> RunFolder:
    """A run's or a service's folder, without its lock, and with its results written."""
    if not Path(path).is_dir():
        raise InputError(f"There is no folder {path}. Give the --out of a run or a service.")
    folder = RunFolder(Path(path))
    if folder.command is None:
        raise InputError(f"{path} holds no run or service. Give the --out of one.")
    if not (folder.path / INCIDENTS).exists():  # it was killed, or is a service of format version 1
        with suppress(FolderInUse), occupying(path) as held:
            if held.command == "serve" or held.checkpoint():
                _refresh(held)
    return folder


def incident_listing(folder: RunFolder) -> Facts:
    state = _checkpoint(folder)
    return {
        "incidents": folder.read_incidents(),
        "muted": sorted(state.loop.watch.muted) if state and state.loop else [],
        "alerts_waiting": len(Outbox(folder)),
    }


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


def restoration(folder: RunFolder, number: int) -> Decision:
    _numbered("version", number, version_listing(folder)["versions"], folder)
    return Decision("restore", number)


def decide(folder: RunFolder, decisions: list[Decision]) -> bool:
    """Make all the decisions, or none. Returns whether they have taken effect yet."""
    if not decisions:
        return True
    _try_out(folder, decisions)
    record(folder.path, decisions)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (outcomes := _outcomes(folder, decisions)) is None:
        saved = _written_at(folder, CHECKPOINT)
        with suppress(FolderInUse), occupying(folder.path) as held:
            _refresh(held)
        if time.monotonic() > deadline:
            log.warning("That is recorded. The folder's process is busy, and will carry it out.")
            return False
        _wait_until_written(folder, [CHECKPOINT], saved + 1, 1.0)
    for refusal in filter(None, outcomes):
        raise InputError(refusal)
    shown = [INCIDENTS, *([] if folder.command == "monitor" else [VERSION_INDEX])]
    _wait_until_written(folder, shown, _written_at(folder, CHECKPOINT), _SHOWING_SECONDS)
    return True


def _try_out(folder: RunFolder, decisions: list[Decision]) -> None:
    """On a copy, so that bad input changes nothing."""
    state = _checkpoint(folder)
    if state is None:
        raise InputError(f"{folder.path} has no checkpoint, so there is no run to decide about.")
    for decision in decisions if state.loop else ():
        carry_out(decision, folder.path, state.loop)


def _outcomes(folder: RunFolder, decisions: list[Decision]) -> list[str | None] | None:
    state = _checkpoint(folder)
    if state is None or not all(map(state.decisions.knows, decisions)):
        return None
    return [state.decisions.outcomes.get(decision.id) for decision in decisions]


def _checkpoint(folder: RunFolder) -> Checkpoint | None:
    path = newest(folder.path / CHECKPOINT)
    return load(path) if path.exists() else None


def _refresh(folder: RunFolder) -> None:
    from eddyline.runtime.runner import refresh

    refresh(folder)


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
