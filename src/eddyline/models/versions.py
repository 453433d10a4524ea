"""A bounded series of a model's earlier states, any of which can be put back in use."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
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
#: Days that follow a longer break may be those of a wrong clock, and aren't counted on.
_LONGEST_BREAK = 31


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
        lifetime = _lifetime(self.number)
        lifetime = lifetime if self.reason == "time" else max(lifetime, _EVENT_LIFETIME)
        return self.number == 1 or current - self.number < lifetime


class Outlook:
    """The days on which rows are yet to come, which tell what versions needn't be copied.

    A version that later ones will push out is of no use, and on a year's file most are.

    Parameters
    ----------
    window, timed
        The length of the stream's windows, and whether that is in time or in rows.
    times
        The rising times of the next rows.
    file_days
        The days that have rows in the whole of the source, if those are known.
    """

    def __init__(
        self,
        window: int,
        timed: bool,
        times: Integers | None = None,
        file_days: Integers | None = None,
    ) -> None:
        self.day = DAY if timed else _WINDOWS_APART * window
        self._days: list[int] = []
        if times is None or window > self.day:
            return
        days = times // self.day
        self._days = [*days[:-1][days[1:] != days[:-1]].tolist(), int(days[-1])]
        if file_days is not None:
            later = file_days[file_days > days[-1]]
            is_near = np.diff(later, prepend=days[-1]) <= _LONGEST_BREAK
            self._days += later[np.logical_and.accumulate(is_near)].tolist()

    def least_versions(self, now: int) -> int:
        """How many versions must begin after this time. A window may straddle two days."""
        days = len(self._days) - bisect_right(self._days, now // self.day)
        return max(days // 2 - 1, 0)

    def ends_of_days(self, now: int) -> Iterator[int]:
        """When each day with rows ends, from that of `now` on."""
        for place in range(bisect_left(self._days, now // self.day), len(self._days)):
            yield (self._days[place] + 1) * self.day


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
        #: The days that have rows in the source that is being read, if those are known.
        self.file_days: Integers | None = None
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

    def tick(self, model: Callable[[], Model], now: int, rows: int, outlook: Outlook) -> None:
        """At the end of a window: keep a version a day, for as long as the model's `rows` grow."""
        if not self.kept:
            self.add(model, now, "start")
            return
        latest = self.kept[-1]
        least_rows = max((latest.nbytes - _FREE_BYTES) // _BYTES_PER_ROW, 0)
        if now // outlook.day > latest.start // outlook.day and rows - latest.rows > least_rows:
            self._begin(now, "time", rows, latest.nbytes)
            is_wanted = least_rows or _lifetime(self.current) > outlook.least_versions(now)
            if is_wanted and self.folder:
                self._copy(model())

    def next_copy(self, now: int, outlook: Outlook, until: int) -> int:
        """A time before which `tick` will hardly need the model. It is no later than `until`."""
        if not self.folder:
            return until
        if self.kept and self.kept[-1].start // outlook.day == now // outlook.day:
            for number, end in enumerate(outlook.ends_of_days(now), self.current + 1):
                if end >= until or _lifetime(number) > outlook.least_versions(end):
                    return min(end, until)
        return now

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
            self._unwritten[self.current] = model.as_version()
            if sum(held.nbytes for held in self._unwritten.values()) > _MOST_UNWRITTEN_BYTES:
                self.flush()
                self.sweep()

    def _too_many(self) -> bool:
        too_large = sum(version.nbytes for version in self.kept) > _MOST_BYTES
        return len(self.kept) > (_LATEST + 1 if too_large else MOST_VERSIONS)

    def _numbers(self) -> set[int]:
        return {version.number for version in self.kept}


def _lifetime(number: int) -> int:
    """How many later versions a routine one outlasts."""
    roundness = number & -number  # the largest power of two that divides it
    return max(_LIFETIME * roundness, _LATEST)


def version_path(folder: Path, number: int) -> Path:
    return folder / f"{number:08}.eddy"


def version_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{'[0-9]' * 8}.eddy"))
