"""What people decide about a run: acknowledge, accept, mute, unmute, restore.

A decision is a line added to the folder's log, which needs no lock. Whichever process holds the
folder carries it out between two batches. The checkpoint remembers which have been, so each takes
effect once, however the process ends.
"""

import json
import os
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from eddyline.base.errors import InputError, log
from eddyline.base.files import explaining_failure
from eddyline.base.summary import load
from eddyline.drift.incidents.records import Incident
from eddyline.models.versions import version_path
from eddyline.runtime.ownership import DECISIONS, VERSIONS
from eddyline.runtime.run_folder import RunFolder

if TYPE_CHECKING:
    from eddyline.loop.loop import Loop

Action = Literal["ack", "accept", "mute", "unmute", "restore"]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Decision:
    action: Action
    #: The number of an incident or a version, or the name of a column.
    subject: int | str
    #: The incident as the person saw it: how bad it was, and the columns of its signals.
    severity: float = 0.0
    columns: list[str] = field(default_factory=list)
    made_at: str = field(default_factory=_now)
    id: str = field(default_factory=lambda: secrets.token_hex(8))


def record(folder: Path, decisions: list[Decision]) -> None:
    """Add to the log, durably, and in one write so that several people may at once."""
    path = folder / DECISIONS
    lines = "".join(f"{json.dumps(asdict(decision))}\n" for decision in decisions).encode()
    with explaining_failure(path), path.open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            lines = lines if file.read() == b"\n" else b"\n" + lines
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())


def recorded(folder: Path) -> list[Decision]:
    """The log. A line that a full disk cut short was never reported as made, and is passed over."""
    found = []
    with suppress(FileNotFoundError):
        for line in (folder / DECISIONS).read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                found.append(Decision(**json.loads(line)))
    return found


class Decisions:
    """How far a run has got with its folder's log."""

    #: For the id of each decision that is dealt with, why it was refused, or None.
    outcomes: dict[str, str | None]
    #: The ids of those that wait: for the loop to settle, or for an incident that was found by
    #: judging an open window or labels that weren't due, which a checkpoint knows nothing of.
    deferred: list[str]

    def __init__(self) -> None:
        self.outcomes = {}
        self.deferred = []
        self._restore()

    def _restore(self) -> None:
        self._log_stamp: tuple[int, int] | None = None
        self._undone: list[Decision] = []
        self._previewed: set[str] = set()

    def knows(self, decision: Decision) -> bool:
        return decision.id in self.outcomes or decision.id in self.deferred

    def apply(self, folder: RunFolder, loop: "Loop") -> bool:
        """Carry out what is new. If there was any, the caller saves and writes the results."""
        before = len(self.outcomes), self.deferred
        self.deferred = []
        for decision in self._read(folder.path):
            if self._attempt(decision, folder, loop):
                self.outcomes.setdefault(decision.id, None)
            else:
                self.deferred.append(decision.id)
        return before != (len(self.outcomes), self.deferred)

    def prepare(self, folder: RunFolder, loop: "Loop") -> None:
        """For a loop that was just made from the stream's first rows, before it takes them."""
        self._previewed = set()
        for decision in self._read(folder.path):
            if decision.action in ("mute", "unmute"):
                self._preview(decision, folder, loop)

    def preview(self, folder: RunFolder, loop: "Loop") -> bool:
        """As `apply`, on a draft or a finished loop. It isn't saved, so nothing counts as done."""
        before = len(self._previewed), self.deferred
        undone = self._read(folder.path)
        self.deferred = [decision.id for decision in undone]
        for decision in undone:
            self._preview(decision, folder, loop)
        return before != (len(self._previewed), self.deferred)

    def _preview(self, decision: Decision, folder: RunFolder, loop: "Loop") -> None:
        if decision.id not in self._previewed and self._attempt(decision, folder, loop):
            self._previewed.add(decision.id)

    def _attempt(self, decision: Decision, folder: RunFolder, loop: "Loop") -> bool:
        """Returns False if it has to wait. One that is refused is refused for good."""
        try:
            return carry_out(decision, folder.path, loop)
        except InputError as error:
            log.warning(f"Couldn't {decision.action} {decision.subject}: {error}")
            self.outcomes[decision.id] = str(error)
            return True

    def _read(self, folder: Path) -> list[Decision]:
        """The decisions that aren't dealt with. The log is read again only once it has changed."""
        with suppress(FileNotFoundError):
            found = (folder / DECISIONS).stat()
            if self._log_stamp != (stamp := (found.st_mtime_ns, found.st_size)):
                self._log_stamp = stamp
                self._undone = recorded(folder)
        self._undone = [decision for decision in self._undone if decision.id not in self.outcomes]
        return self._undone


def carry_out(decision: Decision, folder: Path, loop: "Loop") -> bool:
    """Returns False if its incident isn't there yet."""
    match decision.action:
        case "mute":
            loop.watch.mute(str(decision.subject))
        case "unmute":
            loop.watch.unmute(str(decision.subject))
        case "restore":
            number = int(decision.subject)
            model = load(version_path(folder / VERSIONS, number))
            loop.replace_model(model, "restored", restored_from=number)
        case "ack" | "accept":
            incident = next((i for i in loop.watch.incidents if i.number == decision.subject), None)
            if incident is None:
                return False
            _require_as_seen(incident, decision)
            if decision.action == "ack":
                incident.acknowledge(decision.severity, decision.columns)
            else:
                (loop.performance or loop.watch).accept(incident)
    return True


def _require_as_seen(incident: Incident, decision: Decision) -> None:
    columns = {column for signal in incident.signals for column in signal.columns}
    if (columns or decision.columns) and columns.isdisjoint(decision.columns):
        raise InputError("That incident came to nothing, and another has its number now.")
