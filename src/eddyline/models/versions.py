"""A bounded series of a model's earlier states, any of which can be put back in use."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eddyline.base.files import SUMMARY_FILE, discard
from eddyline.base.units import DAY
from eddyline.models.model import Model

Reason = Literal["start", "time", "promoted", "replaced", "restored", "outgoing"]

#: How many versions are kept. The latest few always are, and older ones ever further apart.
MOST_VERSIONS = 12
_LATEST = 4
#: Large models keep fewer, so that the series stays near this size on disk.
_MOST_BYTES = 1 << 30
#: Most versions of a quick run are dropped before its next checkpoint, so they wait in memory.
_MOST_UNWRITTEN_BYTES = 32 << 20
#: Without times, this many windows stand for a day.
_WINDOWS_APART = 10
#: A version that marks an event is as hard to drop as a routine one that spans this much more.
_EVENT_WEIGHT = 4


@dataclass
class ModelVersion:
    """The model as it was at one moment. Times are on the stream's clock."""

    number: int
    reason: Reason
    #: When it was saved, and when the next one was.
    start: int
    end: int | None
    #: How many rows it had been through.
    rows: int
    nbytes: int
    #: The version that it is a copy of, if it was restored.
    restored_from: int | None = None


class Versions:
    """Which versions exist. The models themselves are files in `folder`.

    Only the stream decides when a version begins, so a run that was stopped and continued has the
    versions of one that wasn't.
    """

    kept: list[ModelVersion]

    def __init__(self) -> None:
        self.kept = []
        self._restore()

    def _restore(self) -> None:
        #: With None, versions are numbered but no model is copied.
        self.folder: Path | None = None
        self._unwritten: dict[int, Model] = {}
        #: The versions that the last checkpoint may know of.
        self._saved = self._numbers()

    @property
    def current(self) -> int:
        """The `model_version` of the predictions that are made now."""
        return self.kept[-1].number if self.kept else 1

    def add(
        self,
        model: Callable[[], Model],
        now: int,
        reason: Reason,
        restored_from: int | None = None,
    ) -> None:
        """Begin a new version with the model that is in use from `now` on."""
        self._keep(model(), now, reason, restored_from)

    def tick(self, model: Callable[[], Model], now: int, window: int, timed: bool) -> None:
        """At the end of a window: keep a version a day, for as long as the model learns."""
        if not self.kept:
            self.add(model, now, "start")
        elif now - self.kept[-1].start >= (DAY if timed else _WINDOWS_APART * window):
            self.add_if_changed(model, now, "time")

    def add_if_changed(self, model: Callable[[], Model], now: int, reason: Reason) -> None:
        """As `add`, unless the model has met no row since the latest version."""
        champion = model()
        if not self.kept or champion.rows != self.kept[-1].rows:
            self._keep(champion, now, reason, None)

    def write(self) -> None:
        """Put the versions on disk. A checkpoint that names them is to follow."""
        self.flush()
        self._saved = self._numbers()

    def flush(self) -> None:
        """Write the versions that wait in memory."""
        while self.folder and self._unwritten:
            number = min(self._unwritten)
            self._unwritten[number].save(version_path(self.folder, number))
            del self._unwritten[number]

    def sweep(self) -> None:
        """Delete the files of the versions that were dropped before the last checkpoint."""
        needed = self._saved | self._numbers()
        for path in version_files(self.folder) if self.folder else ():
            if int(path.stem) not in needed and SUMMARY_FILE.recognises(path):
                discard(path)

    def _keep(self, model: Model, now: int, reason: Reason, restored_from: int | None) -> None:
        number = self.current + 1 if self.kept else 1
        if self.kept:
            now = max(now, self.kept[-1].start)
            self.kept[-1].end = now
        version = ModelVersion(number, reason, now, None, model.rows, model.nbytes, restored_from)
        self.kept.append(version)
        while self._too_many():
            dropped = self.kept.pop(self._least_missed())
            self._unwritten.pop(dropped.number, None)
        if self.folder:
            self._unwritten[number] = model.copy()
            if sum(held.nbytes for held in self._unwritten.values()) > _MOST_UNWRITTEN_BYTES:
                self.flush()
                self.sweep()

    def _too_many(self) -> bool:
        too_large = sum(version.nbytes for version in self.kept) > _MOST_BYTES
        return len(self.kept) > (_LATEST + 1 if too_large else MOST_VERSIONS)

    def _least_missed(self) -> int:
        """The place of the version that leaves the smallest gap for its age. The first stays."""

        def loss(place: int) -> float:
            before, version, after = self.kept[place - 1 : place + 2]
            gap = after.number - before.number
            age = self.current - version.number
            routine = version.reason == "time"
            return gap / age * (1 if routine else _EVENT_WEIGHT)

        return min(range(1, len(self.kept) - _LATEST), key=loss)

    def _numbers(self) -> set[int]:
        return {version.number for version in self.kept}


def version_path(folder: Path, number: int) -> Path:
    return folder / f"{number:08}.eddy"


def version_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{'[0-9]' * 8}.eddy"))
