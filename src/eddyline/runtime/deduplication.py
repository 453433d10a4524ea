"""Recognising rows that a run has already taken, whatever file or pipe they come in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.base.hashing import Hashes
from eddyline.features.view import ColumnView
from eddyline.loop.clock import microseconds
from eddyline.loop.stream_time import DAWN
from eddyline.runtime.row_hashes import digest, row_hashes

#: A stretch is known by this many of its first rows, and then checked against all of them.
_HEAD = 64
#: Rows that come back out of place are found among the latest ones and a sample of the rest.
_KEPT = 4096
#: Inputs older than the last so many are no longer recognised as a whole.
_INPUTS = 2000
#: Where two rows are alike more often than this, a copy can't be told from new rows.
_MOST_CHANCE = 0.5

#: The size and the time of change of files, by path.
Marks = dict[str, tuple[int, int]]


@dataclass
class Stretch:
    """Rows that came one after another, from the start of an input."""

    head: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    rows: int = 0
    skipped_rows: int = 0
    #: Of the rows in their order, and in any order.
    digest: int = 0
    total: int = 0

    def extend(self, hashes: Hashes) -> None:
        self.head = np.append(self.head, hashes[: _HEAD - len(self.head)])
        self.digest = digest(hashes, self.rows, self.digest)
        self.total = (self.total + int(hashes.sum())) % 2**64
        self.rows += len(hashes)


class Seen:
    """What a run has taken, in bounded space."""

    stretches: list[Stretch]
    #: The files of each input that was read to its end, and of one that wasn't.
    inputs: list[Marks]
    unfinished: Marks
    #: The times of the last rows, and the hashes of the latest rows and of a sample of all.
    times: Integers
    latest: Hashes
    sample: Hashes

    def __init__(self) -> None:
        self.stretches = []
        self.inputs = []
        self.unfinished = {}
        self.times = np.array([DAWN])
        self.latest = self.sample = np.empty(0, np.uint64)

    def unchanged(self, marks: Marks) -> set[str]:
        """The files that needn't be read again. Files taken together are left out together."""
        return {
            path
            for files in self.inputs
            if all(marks.get(path, mark) == mark for path, mark in files.items())
            for path in files
        }

    def finish(self, marks: Marks) -> None:
        apart = [files for files in self.inputs if not files.keys() & marks.keys()]
        self.inputs = [*apart, marks][-_INPUTS:] if marks else apart
        self.unfinished = {}

    def remember(self, hashes: Hashes, times: Integers) -> None:
        self.times = times[-_HEAD:].copy()
        self.latest = np.append(self.latest, hashes[-_KEPT:])[-_KEPT:]
        small = hashes[hashes < self.sample[-1]] if len(self.sample) == _KEPT else hashes
        merged = np.sort(np.append(self.sample, small))  # quicker than np.union1d
        self.sample = merged[np.append(True, merged[1:] != merged[:-1])][:_KEPT].copy()


@dataclass
class Deduplicator:
    """One pass over an input, which lets through only the rows that are new.

    An input may begin with any number of whole stretches. What follows them is new, and lengthens
    the last. An input that departs from a stretch, or mixes old rows with new, is refused.
    """

    seen: Seen
    name: str
    time: str | None
    marks: Marks
    #: The columns that a join added, which are no part of a row's identity.
    joined: list[str]
    #: Whether the input can be corrected and given again. A pipe's stray repeats are just dropped.
    strict: bool
    #: The time that the run had really reached, if its last rows may have had a wrong clock.
    since: int | None = None

    def __post_init__(self) -> None:
        #: The stretches met in this pass. New rows join the last.
        self.met: list[Stretch] = []
        self.new_rows = 0
        #: The stretches that the input is stored with first, and that are left out of this pass.
        self._passed: list[Stretch] = []
        # The median, since a sorted file ends with its stray dates.
        self._since = self.since or np.median(self.seen.times)
        self._last = self.seen.times.max()
        self._advanced = False
        self._repeating = False
        self._earlier = np.append(self.seen.latest, self.seen.sample)
        #: What has come again so far of the last stretch met.
        self._copy: Stretch | None = None
        self._unsure: list[ColumnView] = []

    @property
    def is_known(self) -> bool:
        """Whether one of the input's files has been read before."""
        earlier = (*self.seen.inputs, self.seen.unfinished)
        return any(address in files for files in earlier for address in self.marks)

    def known_start(self, stored: Iterable[pa.Table]) -> int:
        """How many of an unsorted input's first rows, as they are stored, are whole stretches.

        A late row that was appended to a log would be sorted in among those, and so look like an
        edit. The caller is to leave them out before it sorts.
        """
        stretches = self.seen.stretches
        lengths = np.array([stretch.rows for stretch in stretches])
        totals = np.array([stretch.total for stretch in stretches], np.uint64)
        known = read = 0
        carried = np.uint64(0)
        for table in stored:
            sums = np.cumsum(np.append(carried, self.hashes(ColumnView(table))))
            while True:
                ends = known + lengths - read
                inside = (ends > 0) & (ends < len(sums))
                if not len(whole := np.flatnonzero(inside & (sums[ends * inside] == totals))):
                    break
                self._passed.append(stretches[whole[0]])
                known += stretches[whole[0]].rows
                sums -= totals[whole[0]]
            read += len(table)
            carried = sums[-1]
            if read >= known + lengths.max():
                break
        return known

    def unseen(self, batches: Iterable[ColumnView]) -> Iterator[ColumnView]:
        """A batch, which may be empty, for each of `batches`. Its rows count as taken at once."""
        for batch in batches:
            if len(batch) and not self.new_rows:
                batch, self._unsure = self._after_known(ColumnView.join([*self._unsure, batch]))
            yield self._accept(batch) if len(batch) else batch

    def finish(self) -> None:
        """The input has ended."""
        if self._copy or self._unsure:
            raise self._refusal("ends before the rows already taken from it do")
        if self.strict and self.time and self.new_rows and not (self._advanced or self._passed):
            raise self._refusal("is all older than the rows already taken")
        self.seen.finish(self.marks)

    def count_skipped(self, skipped_rows: int) -> int:
        """Take the number that this pass has skipped, and return how many no earlier pass did."""
        met = [*self._passed, *self.met]
        more = max(skipped_rows - sum(stretch.skipped_rows for stretch in met), 0)
        if met:
            met[-1].skipped_rows += more
        return more if met else 0

    def _after_known(self, batch: ColumnView) -> tuple[ColumnView, list[ColumnView]]:
        """The rows after the known stretches; or else rows too few to tell if they begin one."""
        while len(batch):
            if self._copy is None:
                head = self.hashes(batch.slice(0, _HEAD))
                unmet = (s for s in self.seen.stretches if not any(s is m for m in self.met))
                alike = [s for s in unmet if np.array_equal(s.head[: len(head)], head[: s.rows])]
                if not alike:
                    break
                if all(len(stretch.head) > len(head) for stretch in alike):
                    return batch.slice(0, 0), [batch]
                self.met.append(next(s for s in alike if len(s.head) <= len(head)))
                self._copy = Stretch()
            known = self.met[-1]
            copy = self._copy
            again = batch.slice(0, known.rows - copy.rows)
            batch = batch.slice(len(again))
            copy.extend(self.hashes(again))
            if copy.rows == known.rows:
                if copy.digest != known.digest:
                    raise self._refusal("has been edited among the rows already taken from it")
                self._copy = None
        return batch, []

    def _accept(self, batch: ColumnView) -> ColumnView:
        if not self.met:
            self._begin(batch)
        hashes = self.hashes(batch)
        self.met[-1].extend(hashes)
        self.new_rows += len(batch)
        self.seen.unfinished = self.marks
        if self.time:
            times = microseconds(batch.column(self.time))
            self._advanced |= bool(times.max() >= self._since)
            batch = self._without_repeats(batch, hashes, times)
            self.seen.remember(hashes, times)
        return batch

    def _begin(self, batch: ColumnView) -> None:
        seen = self.seen
        times = microseconds(batch.column(self.time)) if self.time else None
        later = bool(self._passed or (times is not None and np.median(times) >= self._since))
        if not later and self.is_known:
            raise self._refusal("has been edited among the rows already taken from it")
        head = self.hashes(batch.slice(0, _HEAD))
        if self.strict and not later and any(_is_copy(head, old.head) for old in seen.stretches):
            raise self._refusal("is a corrected copy of rows already taken")
        self.met.append(Stretch())
        seen.stretches = [*seen.stretches, self.met[-1]][-_INPUTS:]

    def _without_repeats(self, batch: ColumnView, hashes: Hashes, times: Integers) -> ColumnView:
        if times.min() > self._last:
            return batch
        repeated = (times <= self._last) & np.isin(hashes, self._earlier)
        # Where times are coarse, the last one may well go on in the next input, with rows alike.
        self._repeating |= bool((repeated & (times < self._last)).any())
        if not self._repeating:
            return batch
        if self.strict:
            raise self._refusal("mixes rows already taken with others")
        return batch.take(np.flatnonzero(~repeated))

    def hashes(self, batch: ColumnView) -> Hashes:
        """Each row's identity. The view keeps it, so a thread that reads ahead may ask first."""
        return batch.ask(row_hashes, tuple(self.joined))

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"{self.name} {cause}, so the run in this folder can't go on with it. "
            "Add --restart to start the folder afresh, or choose another --out."
        )


def _is_copy(head: Hashes, known: Hashes) -> bool:
    """Whether two inputs begin alike, but for a few rows that were edited, added or removed.

    Distinct rows need only recur. Rows of few values are often alike by chance, so they must
    recur in their places, and far more often than chance would have it.
    """
    pairs, known_pairs = (rows[1:] * np.uint64(3) + rows[:-1] for rows in (head, known))
    if min(len(pairs), len(known_pairs)) < _HEAD // 4:
        return False
    aligned = min(len(head), len(known))
    same_place = np.mean(head[:aligned] == known[:aligned])
    chance = np.mean(head[:, None] == known)
    if chance > 2 / len(known):
        return bool(chance < _MOST_CHANCE and same_place > 1 - (1 - chance) / 4)
    return bool(max(np.isin(pairs, known_pairs).mean(), same_place) > 1 / 2)
