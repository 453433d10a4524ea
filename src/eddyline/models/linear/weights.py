"""A table of weights, with the names of the features in its slots."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.features.rows import Rows, SparseRows
from eddyline.models.learner import Schedule, Supervision, Task
from eddyline.models.linear.active_set import Table, first_slot
from eddyline.models.linear.descent import Found, Trace, descend, find_all
from eddyline.models.linear.policies import COUNT_MIN, SAMPLED, SKETCHED, Policy
from eddyline.models.linear.rule import Progress, Rule
from eddyline.models.linear.ways import WAYS, way_of

Keys = NDArray[np.uint32]

#: The most margins that one call of the kernel reports, which bounds its memory.
_MARGINS = 1 << 21


class Weights:
    table: Table
    #: None for the AWM-Sketch.
    policy: Policy | None
    progress: Progress
    #: The name and the class of the feature in each slot.
    names: list[str]
    owners: NDArray[np.int16]

    def __init__(self, table: Table, task: Task, policy: Policy | None = None) -> None:
        self.table, self.policy = table, policy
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
    def depth(self) -> int:
        return self.policy.depth if self.policy else 1

    @property
    def nbytes(self) -> int:
        """Four bytes for each key, weight, sum, count and random rank, in every kind."""
        ranking = self.policy.ranks.nbytes + self.policy.counts.nbytes if self.policy else 0
        return self.table.keys.nbytes + self.table.entries.nbytes + ranking

    @property
    def name_bytes(self) -> int:
        return len("".join(self.names).encode()) + self.owners.nbytes

    @property
    def biases(self) -> NDArray[np.float32]:
        """`[class, lane]`"""
        return self.table.entries[len(self.table.keys) + self.table.cells :, : self.table.lanes]

    def descend(
        self, rule: Rule, rows: Rows, supervision: Supervision, schedule: Schedule, outputs: int
    ) -> Iterator[tuple[Schedule, Trace]]:
        """Carry out the schedule a part at a time, and yield each part with its margins."""
        if outputs > len(self.biases):
            raise InputError(
                f"This budget has room for {len(self.biases):,} classes, and the label has more. "
                "Raise --budget or, if the label is a quantity, add --task regress."
            )
        shape, sparse = (outputs, self.table.lanes), rows.sparse
        found = Found.for_features(rows.longest * self.depth)
        for part in schedule.chunks(_MARGINS // (outputs * self.table.lanes) + 1):
            trace = Trace(
                np.empty((len(part.learned), *shape), np.float32),
                np.empty((len(part.learn), *shape), np.float32),
                self._unnamed,
                self.owners,
                np.empty(shape, np.float32),
            )
            descend(
                self.table,
                self.policy,
                rule,
                self.progress,
                sparse,
                supervision,
                part,
                trace,
                found,
            )
            yield part, trace

    def name(self, rows: Rows) -> None:
        """Name the features of `rows` that have been given a slot."""
        slots = np.flatnonzero(self._unnamed >= 0)
        if len(slots):
            for slot, name in zip(slots.tolist(), rows.names(self._unnamed[slots]), strict=True):
                self.names[slot] = name
            self._unnamed[slots] = -1

    def of(self, keys: Keys, head: int) -> NDArray[np.float64]:
        """`[feature, lane]`: the weights that predictions use, exact or estimated."""
        return self._entries(keys, head).mean(axis=1)[:, : self.table.lanes]

    def active(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
        """The filled slots, their weights as `[slot, lane]`, and their evidence: √Σ gradient²."""
        slots = np.flatnonzero(self.table.keys)
        if self.policy and self.policy.method == SKETCHED:  # the list's own copies are stale
            entries = self._recovered(self.table.keys[slots])
        else:
            entries = self._scaled(self.table.entries[slots])
        weights, sums = np.hsplit(entries, [self.table.lanes])
        return slots, weights, np.sqrt(sums.prod(axis=1))

    def find(self, keys: Keys, head: int) -> Found:
        """The `depth` entries of each feature, with its signs as the values."""
        found = Found.for_features(len(keys) * self.depth)
        row = SparseRows(np.array([0, len(keys)]), keys, np.ones(len(keys), np.float32))
        find_all(self.table, self.policy, row, head, found)
        return found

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

    def resize(self, slots: int) -> None:
        """Move to a table with more slots."""
        held, (keys, entries, *_) = np.flatnonzero(self.table.keys), self.table
        self._seat(slots, keys[held], entries[held], self._labels(held), entries[len(keys) :])

    def merge(self, other: Self) -> None:
        """Average with `other` by rows learned, and keep the strongest features of each set."""
        if not other.steps:
            return
        sides, lanes = (self, other), self.table.lanes
        both = np.concatenate([side.table.keys for side in sides])
        held = np.flatnonzero(both)
        keys, firsts = np.unique(both[held], return_index=True)
        labels = np.concatenate([side._labels(np.arange(len(side.names))) for side in sides])
        shares = np.array([self.steps, other.steps]) / (self.steps + other.steps)
        entries = np.tensordot(shares, [side._recovered(keys) for side in sides], 1)
        rest = np.tensordot(shares, [side._cells_and_biases() for side in sides], 1)
        claims = np.abs(entries[:, :lanes].sum(axis=1))
        ranks: np.ndarray = np.zeros(len(keys))
        if not self.policy or not other.policy:
            claims *= np.sqrt(entries[:, lanes:].prod(axis=1))
        elif self.policy.method == SAMPLED:
            ranks = np.maximum(self._ranks(keys), other._ranks(keys))
            claims *= ranks
        elif self.policy.method >= COUNT_MIN:
            claims = ranks = self._ranks(keys) + other._ranks(keys)
            self.policy.counts[:] += other.policy.counts
        order = np.argsort(-claims, kind="stable")
        labels = labels[held[firsts[order]]]
        slots, seated = self._seat(len(self.names), keys[order], entries[order], labels, rest)
        if self.policy and len(self.policy.ranks):
            self.policy.ranks[:] = 0
            self.policy.ranks[slots] = ranks[order][seated]
        self.progress.steps[0] += other.steps
        self.progress.heads[0] = max(self.heads, other.heads)
        self.progress.scale[0] = 1

    def _seat(
        self, size: int, keys: Keys, entries: np.ndarray, labels: np.ndarray, rest: np.ndarray
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Make a table of `size` slots, first come first served. Returns the slots, and who sat."""
        table = np.zeros(size, np.uint32)
        places = _take_seats(table, keys)
        seated = places >= 0
        slots = places[seated]
        filled = np.zeros((size + len(rest), rest.shape[1]), np.float32)
        filled[slots], filled[size:] = entries[seated], rest
        names, self.owners = np.full(size, "", object), np.zeros(size, np.int16)
        self._unnamed = np.full(size, -1, np.int64)
        names[slots], self.owners[slots], self._unnamed[slots] = labels[seated].T
        self.table, self.names = self.table._replace(keys=table, entries=filled), names.tolist()
        return slots, seated

    def _labels(self, slots: NDArray[np.int64]) -> np.ndarray:
        """All that goes with a feature when it changes its slot."""
        names = np.array(self.names, object)
        return np.column_stack([names[slots], self.owners[slots], self._unnamed[slots]])

    def _entries(self, keys: Keys, head: int) -> NDArray[np.float64]:
        """`[feature, depth, column]`, with the signs taken off."""
        found, lanes = self.find(keys, head), self.table.lanes
        entries = self._scaled(self.table.entries[found.entries])
        entries[:, :lanes] *= found.values[:, None]
        entries[:, lanes:] *= np.abs(found.values[:, None])
        return entries.reshape(len(keys), self.depth, entries.shape[1])

    def _recovered(self, keys: Keys) -> NDArray[np.float64]:
        return np.median(self._entries(keys, 0), axis=1)

    def _ranks(self, keys: Keys) -> NDArray[np.float32]:
        assert self.policy
        found = self.find(keys, 0)
        return self.policy.ranks.take(found.entries, mode="clip") * found.values

    def _cells_and_biases(self) -> NDArray[np.float64]:
        cells, biases = np.vsplit(self.table.entries[len(self.table.keys) :], [self.table.cells])
        return np.vstack([self._scaled(cells), biases])

    def _scaled(self, entries: NDArray[np.float32]) -> NDArray[np.float64]:
        scaled = entries.astype(np.float64)
        scaled[:, : self.table.lanes] *= self.progress.scale
        return scaled

    def _restore(self) -> None:
        keys, entries, cells, lanes = self.table
        require_sound(keys.shape == self.owners.shape == (len(self.names),))
        require_sound(entries.ndim == 2 and entries.shape[1] - lanes in (0, 1) and cells >= 0)
        require_sound(all(part.shape == (1,) for part in self.progress))
        require_sound(0 < self.heads <= len(self.biases) and len(keys) % WAYS == 0)
        if self.policy:
            self.policy.require_fit(self.table)
        else:
            require_sound(len(keys) and cells)
        self._unnamed = np.full(len(keys), -1, np.int64)


@jit
def _take_seats(table: Keys, keys: Keys) -> NDArray[np.int64]:
    """Put each key in the first free slot of its set. Returns the slots, -1 where none was free."""
    slots = np.full(len(keys), -1)
    for index, key in enumerate(keys):
        first = first_slot(table, key)
        way = way_of(table, first, 0)
        if way < WAYS:
            table[first + way], slots[index] = key, first + way
    return slots


def all_fit(keys: Keys, slots: int) -> bool:
    """Whether a table of so many slots has a seat for each of these distinct keys."""
    return bool((_take_seats(np.zeros(slots, np.uint32), keys) >= 0).all())
