"""A bounded series of a model's earlier states, any of which can be put back in use."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.attachments import SUFFIX
from eddyline.base.files import SUMMARY_FILE, discard
from eddyline.base.units import DAY
from eddyline.models.model import Model

Reason = Literal["start", "time", "promoted", "replaced", "restored", "outgoing"]

#: The most versions that are kept. The first and the latest few always are.
MOST_VERSIONS = 16
_LATEST = 4
#: Every version outlasts this many later ones; every second, twice as many; every fourth, four
#: times, and so on. So there is one near any age, in a series that grows as a logarithm.
_LIFETIME = 3
#: One that marks an event, such as a promotion, outlasts at least this many.
_EVENT_LIFETIME = 90
#: Large models keep fewer, so that the series stays near this size on disk.
_MOST_BYTES = 1 << 30
#: Most versions of a quick run are dropped before its next checkpoint, so they wait in memory.
_MOST_UNWRITTEN_BYTES = 32 << 20
#: Without times, this many windows stand for a day.
_WINDOWS_APART = 10
#: So that saving a large model never outweighs learning, its routine versions are a row apart for
#: each so many bytes by which it passes the free size, however many days that takes.
_BYTES_PER_ROW = 256
_FREE_BYTES = 8 << 20
#: How many days of a batch are looked at, to see which versions it will drop again.
_MOST_DAYS_AHEAD = 1000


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

    def is_kept_at(self, current: int) -> bool:
        """Whether it is still wanted once the version numbered `current` is in use."""
        roundness = self.number & -self.number  # the largest power of two that divides it
        least = _LATEST if self.reason == "time" else _EVENT_LIFETIME
        return self.number == 1 or current - self.number < max(_LIFETIME * roundness, least)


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
        champion = model()
        self._begin(now, reason, champion.rows, champion.nbytes, restored_from)
        self._copy(champion)

    def add_if_changed(self, model: Callable[[], Model], now: int, reason: Reason) -> None:
        """As `add`, unless the model has met no row since the latest version."""
        if not self.kept or model().rows != self.kept[-1].rows:
            self.add(model, now, reason)

    def tick(
        self,
        model: Callable[[], Model],
        now: int,
        window: int,
        timed: bool,
        ahead: Integers | None = None,
        rows: int | None = None,
    ) -> None:
        """At the end of a window: keep a version a day, for as long as rows come.

        `ahead` are the times of the batch's remaining rows. A version that they will push out
        before any checkpoint isn't copied, which on a year's file is most of them. `rows` is the
        model's count of rows, which spares making the model for such a version.
        """
        day = DAY if timed else _WINDOWS_APART * window
        if not self.kept:
            self.add(model, now, "start")
        elif now // day > self.kept[-1].start // day:
            rows = model().rows if rows is None else rows
            least_rows = max((self.kept[-1].nbytes - _FREE_BYTES) // _BYTES_PER_ROW, 0)
            if rows - self.kept[-1].rows <= least_rows:
                return
            self._begin(now, "time", rows, self.kept[-1].nbytes)
            daily = window <= day and not least_rows
            to_come = _least_versions(ahead, day) if ahead is not None and daily else 0
            if self.kept[-1].is_kept_at(self.current + to_come) and self.folder:
                self._copy(model())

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
                discard(Path(f"{path}{SUFFIX}"))
                discard(path)

    def _begin(
        self, now: int, reason: Reason, rows: int, nbytes: int, restored_from: int | None = None
    ) -> None:
        number = self.current + 1 if self.kept else 1
        if self.kept:
            now = max(now, self.kept[-1].start)
            self.kept[-1].end = now
        version = ModelVersion(number, reason, now, None, rows, nbytes, restored_from)
        self.kept = [earlier for earlier in self.kept if earlier.is_kept_at(number)] + [version]
        while self._too_many():
            del self.kept[1]
        for dropped in self._unwritten.keys() - self._numbers():
            del self._unwritten[dropped]

    def _copy(self, model: Model) -> None:
        if self.folder:
            self._unwritten[self.current] = model.copy()
            if sum(held.nbytes for held in self._unwritten.values()) > _MOST_UNWRITTEN_BYTES:
                self.flush()
                self.sweep()

    def _too_many(self) -> bool:
        too_large = sum(version.nbytes for version in self.kept) > _MOST_BYTES
        return len(self.kept) > (_LATEST + 1 if too_large else MOST_VERSIONS)

    def _numbers(self) -> set[int]:
        return {version.number for version in self.kept}


def _least_versions(times: Integers, day: int) -> int:
    """How many versions rows at these rising times must begin. A window may straddle two days."""
    if not len(times):
        return 0
    first = int(times[0]) // day
    days = np.arange(first, min(int(times[-1]) // day, first + _MOST_DAYS_AHEAD) + 1)
    days_with_rows = np.count_nonzero(np.diff(times.searchsorted(days * day)))
    return max(int(days_with_rows) // 2 - 1, 0)


def version_path(folder: Path, number: int) -> Path:
    return folder / f"{number:08}.eddy"


def version_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{'[0-9]' * 8}.eddy"))
