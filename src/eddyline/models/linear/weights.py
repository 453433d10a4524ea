"""A table of weights, with the names of the features in its active set."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.features.rows import Rows
from eddyline.models.learner import Lesson, Schedule, Task
from eddyline.models.linear.active_set import WAYS, Table, look_up
from eddyline.models.linear.descent import Progress, Rule, Trace, descend

#: The most margins that one call of the kernel reports, which bounds its memory.
_MARGINS = 1 << 21


class Weights:
    table: Table
    progress: Progress
    #: The name and the class of the feature in each slot.
    names: list[str]
    owners: NDArray[np.int16]

    def __init__(self, table: Table, task: Task) -> None:
        self.table = table
        heads = 1 if task == "regress" else 2
        self.progress = Progress(np.zeros(1, np.int64), np.full(1, heads, np.int64), np.ones(1))
        self.names, self.owners = [""] * len(table.keys), np.zeros(len(table.keys), np.int16)
        self._restore()

    @property
    def steps(self) -> int:
        return int(self.progress.steps[0])

    @property
    def heads(self) -> int:
        return int(self.progress.heads[0])

    @property
    def nbytes(self) -> int:
        return self.table.keys.nbytes + self.table.entries.nbytes

    @property
    def name_bytes(self) -> int:
        return len("".join(self.names).encode()) + self.owners.nbytes

    @property
    def biases(self) -> NDArray[np.float32]:
        """`[class, lane]`"""
        return self.table.entries[len(self.table.keys) + self.table.cells :, : self.table.lanes]

    def descend(
        self, rule: Rule, rows: Rows, lesson: Lesson, schedule: Schedule, outputs: int
    ) -> Iterator[tuple[Schedule, Trace]]:
        """Carry out the schedule a part at a time, and yield each part with its margins."""
        if outputs > len(self.biases):
            raise InputError(
                f"This budget has room for {len(self.biases):,} classes, and the label has more. "
                "Raise --budget or, if the label is a quantity, add --task regress."
            )
        shape = (outputs, self.table.lanes)
        for part in schedule.chunks(_MARGINS // (outputs * self.table.lanes) + 1):
            trace = Trace(
                np.empty((len(part.learned), *shape), np.float32),
                np.empty((len(part.learn), *shape), np.float32),
                self._unnamed,
                self.owners,
                np.empty(shape, np.float32),
            )
            descend(self.table, rule, self.progress, rows.sparse, lesson, part, trace)
            yield part, trace

    def name(self, rows: Rows) -> None:
        """Name the features of `rows` that have entered the active set."""
        slots = np.flatnonzero(self._unnamed >= 0)
        if len(slots):
            for slot, name in zip(slots.tolist(), rows.names(self._unnamed[slots]), strict=True):
                self.names[slot] = name
            self._unnamed[slots] = -1

    def of(self, keys: NDArray[np.uint32], head: int) -> NDArray[np.float64]:
        """`[feature, lane]`: the weights of any features, exact or estimated."""
        return look_up(self.table, keys, head)[:, : self.table.lanes] * self.progress.scale

    def active(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weights in the slots as `[slot, lane]`, and the evidence for each: √Σ gradient²."""
        slots = self.table.entries[: len(self.table.keys)]
        sums = slots[:, -1] if slots.shape[1] > self.table.lanes else np.ones(len(slots))
        return slots[:, : self.table.lanes] * self.progress.scale, np.sqrt(sums, dtype=np.float64)

    def recombine(self, shares: NDArray[np.float64]) -> None:
        """Replace the lanes: `shares[old, new]` is how much of each old one a new one gets."""
        weights, sums = np.hsplit(self.table.entries, [self.table.lanes])
        entries = np.hstack([weights @ shares, sums]).astype(np.float32, order="C")
        self.table = self.table._replace(entries=entries, lanes=shares.shape[1])

    def restart(self) -> None:
        """Keep the weights, but let them move as fast as new ones."""
        self.progress.steps[0] = 0
        sums = self.table.entries[:, self.table.lanes :]
        np.minimum(sums, 1, out=sums)

    def merge(self, other: Self) -> None:
        """Average with `other` by rows learned, and keep the heaviest features of each set."""
        if not other.steps:
            return
        keys = _side_by_side(self.table.keys, other.table.keys)
        keys[:, WAYS:][(keys[:, WAYS:, None] == keys[:, None, :WAYS]).any(axis=2)] = 0
        slots, lanes = len(self.table.keys), self.table.lanes
        mean = np.zeros((keys.size + len(self.table.entries) - slots, self.table.entries.shape[1]))
        for side in (self, other):
            entries = np.vstack([look_up(side.table, keys.ravel(), 0), side.table.entries[slots:]])
            entries[: keys.size + self.table.cells, :lanes] *= side.progress.scale
            mean += entries * (side.steps / (self.steps + other.steps))
        mean[: keys.size][keys.ravel() == 0] = 0
        candidates = mean[: keys.size]
        heft = candidates[:, :lanes].sum(axis=1) ** 2 * candidates[:, lanes:].prod(axis=1)
        ranked = np.argsort(-heft.reshape(keys.shape), axis=1, kind="stable")[:, :WAYS]
        kept = (ranked + 2 * WAYS * np.arange(len(keys))[:, None]).ravel()
        self.table.keys[:] = keys.ravel()[kept]
        self.table.entries[:] = np.vstack([candidates[kept], mean[keys.size :]])
        names = _side_by_side(np.array(self.names, object), np.array(other.names, object))
        self.names = names.ravel()[kept].tolist()
        self.owners = _side_by_side(self.owners, other.owners).ravel()[kept]
        self.progress.steps[0] += other.steps
        self.progress.heads[0] = max(self.heads, other.heads)
        self.progress.scale[0] = 1

    def _restore(self) -> None:
        keys, entries, cells, lanes = self.table
        require_sound(keys.shape == self.owners.shape == (len(self.names),) and len(keys) >= WAYS)
        require_sound(entries.ndim == 2 and entries.shape[1] - lanes in (0, 1) and cells > 0)
        require_sound(all(part.shape == (1,) for part in self.progress))
        require_sound(0 < self.heads <= len(self.biases))
        self._unnamed = np.full(len(keys), -1, np.int64)


def _side_by_side(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """A row for each set: our slots, then theirs."""
    return np.hstack([ours.reshape(-1, WAYS), theirs.reshape(-1, WAYS)])
