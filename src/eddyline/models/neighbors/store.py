"""The points that a neighbour model remembers, within a budget."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError, log
from eddyline.base.hashing import hash_values
from eddyline.base.summary import require_sound
from eddyline.base.units import format_bytes
from eddyline.models.neighbors.distance import Indices, Matrix

#: Without a budget, this many points are kept, if they fit in `DEFAULT_BYTES`.
DEFAULT_POINTS = 100_000
DEFAULT_BYTES = 1 << 30

#: A full store drops one point in this many, so that its index is rebuilt only now and then.
_DROPPED = 16


class Stored(NamedTuple):
    """Points in the order in which they came."""

    #: In single precision, for as long as that loses nothing.
    values: Matrix
    targets: Floats
    weights: Floats
    #: Each point's place among all the rows learned.
    ids: Indices
    #: The lowest are dropped first: the id in a window, a random number in a reservoir.
    priorities: Indices

    def take(self, rows: Indices | slice) -> "Stored":
        return Stored._make(array[rows] for array in self)


class PointStore:
    """A sliding window of the latest rows, or a reservoir: a uniform sample of all of them.

    Both keep the rows whose priority is above a bar, and raise the bar when they are full.
    """

    budget: int | None
    keep: str
    seed: int
    seen: int
    points: Stored
    _bar: int

    def __init__(self, budget: int | None, keep: str, seed: int) -> None:
        self.budget = budget
        self.keep = keep
        self.seed = seed
        self.seen = 0
        self._bar = -1
        floats = np.empty(0)
        integers = np.empty(0, np.int64)
        self._room = self.points = Stored(
            np.empty((0, 0), np.float32), floats, floats, integers, integers
        )

    def __len__(self) -> int:
        return len(self.points.ids)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_room": self.points}

    @property
    def width(self) -> int:
        return self.points.values.shape[1]

    def capacity(self, width: int) -> int:
        row = 8 * (width + len(Stored._fields) - 1)  # at worst, a double for each value and figure
        if self.budget is None:
            return min(DEFAULT_POINTS, DEFAULT_BYTES // row)
        if self.budget < row:
            raise InputError(
                f"One row of {width:,} columns takes {format_bytes(row)}, which is over the budget "
                f"of {format_bytes(self.budget)}. Raise --budget."
            )
        return self.budget // row

    def admissible(self, count: int, width: int) -> NDArray[np.bool_]:
        """Which of the next rows are above the bar, for as many of `count` as there is room."""
        free = self.capacity(width) - len(self)
        admitted = self._priorities(count) > self._bar
        return admitted[: np.searchsorted(admitted.cumsum(), free, "right")]

    def add(self, values: Matrix, targets: Floats, weights: Floats) -> None:
        """Offer rows that `admissible` has found room for."""
        ids = self.seen + np.arange(len(values))
        priorities = self._priorities(len(values))
        offered = Stored(values, targets, weights, ids, priorities)
        self._append(offered.take(np.flatnonzero(priorities > self._bar)))
        self.seen += len(values)

    def make_room(self) -> None:
        if self._bar < 0:
            kept = "the latest" if self.keep == "window" else "a uniform sample"
            log.warning(
                f"The neighbour model is full at {len(self):,} rows, so it keeps {kept} from here "
                "on. Raise --budget to keep more."
            )
        capacity = self.capacity(self.width)
        self._shrink(capacity - max(capacity // _DROPPED, 1))

    def remove(self, values: Matrix, targets: Floats) -> int:
        """Drop the latest point equal to each row in values and target. Returns how many went."""
        stored = np.column_stack([self.points.values, self.points.targets])
        rows = np.concatenate([stored, np.column_stack([values, targets])]) + 0.0  # -0 is 0
        _, groups = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)
        unwanted = np.bincount(groups[len(self) :], minlength=len(rows))
        groups = groups[: len(self)]
        order = np.argsort(groups, kind="stable")
        later_twins = (
            np.searchsorted(groups[order], groups[order], "right") - 1 - np.arange(len(self))
        )
        kept = np.sort(order[later_twins >= unwanted[groups[order]]])
        self._room = self.points = self.points.take(kept)
        return len(stored) - len(kept)

    def renumber(self, ranks: Indices) -> None:
        """Give the latest rows these ranks among themselves, and store them in that order."""
        ids = self.points.ids.copy()
        first = self.seen - len(ranks)
        latest = ids >= max(first, 0)
        ids[latest] = first + ranks[ids[latest] - first]
        ordered = self.points._replace(ids=ids).take(np.argsort(ids, kind="stable"))
        self._room = self.points = ordered._replace(priorities=self.points.priorities)

    def widen(self, extra: int) -> None:
        self.rewrite(np.pad(self.points.values, ((0, 0), (0, extra))))
        self._shrink(self.capacity(self.width))

    def drop_first(self, count: int) -> None:
        """Be as if the first so many rows had never been offered."""
        later = self.points.take(np.flatnonzero(self.points.ids >= count))
        shift = count if self.keep == "window" else 0
        self._room = self.points = later._replace(
            ids=later.ids - count, priorities=later.priorities - shift
        )
        self.seen -= count

    def rewrite(self, values: Matrix) -> None:
        self._room = self.points = self.points._replace(values=np.ascontiguousarray(values))

    def merge(self, other: "PointStore", targets: Floats) -> None:
        """Take in the points of `other`, as later rows, with their classes renumbered."""
        shift = self.seen if self.keep == "window" else 0
        theirs = other.points._replace(
            targets=targets,
            ids=other.points.ids + self.seen,
            priorities=other.points.priorities + shift,
        )
        self._append(theirs)
        self.seen += other.seen
        if self.keep == "reservoir":
            self._bar = max(self._bar, other._bar)
        if len(self) > self.capacity(self.width):
            log.warning(f"The merged neighbour model keeps {self.capacity(self.width):,} rows.")
        self._shrink(self.capacity(self.width))

    def _shrink(self, count: int) -> None:
        priorities = self.points.priorities
        if len(self) > count:
            self._bar = max(self._bar, int(np.sort(priorities)[-count - 1]))
        self._room = self.points = self.points.take(np.flatnonzero(priorities > self._bar))

    def _priorities(self, count: int) -> Indices:
        ids = self.seen + np.arange(count)
        return ids if self.keep == "window" else (hash_values(ids, self.seed) >> 1).view(np.int64)

    def _append(self, new: Stored) -> None:
        old = self.points
        count = len(self) + len(new.ids)
        with np.errstate(over="ignore"):
            narrow = new.values.dtype == np.float32 or (new.values.astype("f4") == new.values).all()
        precision = old.values.dtype if narrow else np.float64
        if count > len(self._room.ids) or precision != old.values.dtype:
            # Spare room makes a row at a time as cheap as a batch.
            width = new.values.shape[1]
            size = max(count, min(2 * count, self.capacity(width)))
            others = (np.empty(size, array.dtype) for array in old[1:])
            self._room = Stored._make([np.empty((size, width), precision), *others])
            self._write(0, old)
        self._write(len(old.ids), new)
        self.points = self._room.take(slice(count))

    def _write(self, start: int, points: Stored) -> None:
        if len(points.ids):
            for room, array in zip(self._room, points, strict=True):
                room[start : start + len(array)] = array

    def _restore(self) -> None:
        values, *others = self._room = self.points
        require_sound(values.ndim == 2 and values.dtype in (np.float32, np.float64))
        require_sound(all(array.shape == (len(values),) for array in others))
