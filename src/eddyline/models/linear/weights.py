"""A table of weights, with the names of the features in its slots."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.features.rows import Rows, SparseRows
from eddyline.models.learner import Call, Schedule, Supervision, Task, bound
from eddyline.models.linear.active_set import Table, first_slot
from eddyline.models.linear.descent import Trace, descend_many, descend_one
from eddyline.models.linear.lookup import find_all, read_first_lane
from eddyline.models.linear.losses import Margins
from eddyline.models.linear.mixing import Mixture
from eddyline.models.linear.names import SlotNames
from eddyline.models.linear.policies import COUNT_MIN, SAMPLED, SKETCHED, Policy
from eddyline.models.linear.rule import PRIOR, Found, Progress, Rule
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
    names: SlotNames
    owners: NDArray[np.int16]

    def __init__(self, table: Table, task: Task, policy: Policy | None = None) -> None:
        self.table = table
        self.policy = policy
        self.progress = Progress(
            steps=np.zeros(1, np.int64),
            heads=np.full(1, 1 if task == "regress" else 2, np.int64),
            scale=np.ones(1),
            dead_zone=np.zeros(1),
        )
        self.names = SlotNames(len(table.keys))
        self.owners = np.zeros(len(table.keys), np.int16)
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
        return self.names.nbytes + self.owners.nbytes

    @property
    def biases(self) -> NDArray[np.float32]:
        """`[class, lane]`"""
        return self.table.entries[len(self.table.keys) + self.table.cells :, : self.table.lanes]

    def parts(self, schedule: Schedule, outputs: int) -> Iterator[Schedule]:
        """The schedule, in parts that are small enough to plan."""
        return schedule.chunks(_MARGINS // (outputs * self.table.lanes) + 1)

    def plan_descent(
        self,
        rule: Rule,
        mixture: Mixture | None,
        rows: Rows,
        supervision: Supervision,
        schedule: Schedule,
        outputs: int,
    ) -> tuple[Call, Trace]:
        """The call that carries out the schedule, and where it leaves its margins."""
        heads = self._heads_for(outputs)
        lanes = self.table.lanes
        shape = heads, lanes + (mixture is not None)
        trace = Trace(
            predicted=np.empty((len(schedule.learned), *shape), np.float32),
            learned=np.empty((len(schedule.learn), *shape), np.float32),
            positions=self._unnamed,
            owners=self.owners,
            gradients=np.empty(shape, np.float32),
        )
        model = self.table, self.policy, mixture, rule, (0,) * lanes, self.progress
        found = Found.for_features(rows.longest * self.depth)
        kernel: Any = descend_one if heads == 1 else descend_many
        return bound(kernel, *model, rows.sparse, supervision, schedule, trace, found), trace

    def plan_reading(
        self, rule: Rule, rows: Rows, schedule: Schedule, outputs: int
    ) -> tuple[Call, Margins]:
        """The same for predictions from an AWM-Sketch's first lane alone."""
        margins = np.empty((len(schedule.learned), self._heads_for(outputs), 1), np.float32)
        model = self.table, rule, self.progress
        found = Found.for_features(rows.longest)
        return bound(read_first_lane, *model, rows.sparse, schedule.start, found, margins), margins

    def name(self, rows: Rows) -> None:
        """Name the features of `rows` that have been given a slot."""
        slots = np.flatnonzero(self._unnamed != 0)
        if len(slots):
            self.names.array[slots] = rows.names(self._unnamed[slots] - 1)
            self._unnamed[slots] = 0

    def of(self, keys: Keys, head: int, rule: Rule | None = None) -> Floats:
        """`[feature, lane]`: the weights that predictions use. Under L1, give the `rule`."""
        entries = self._beyond_dead_zone(self._entries(keys, head), rule)
        return entries.mean(axis=1)[:, : self.table.lanes]

    def active(self, rule: Rule) -> tuple[Integers, Floats, Floats]:
        """The filled slots, their weights as `[slot, lane]`, and their evidence: √Σ gradient²."""
        slots = np.flatnonzero(self.table.keys)
        if self.policy and self.policy.method == SKETCHED:  # the list's own copies are stale
            entries = self._recovered(self.table.keys[slots])
        else:
            entries = self._scaled(self.table.entries[slots])
        weights, sums = np.hsplit(self._beyond_dead_zone(entries, rule), [self.table.lanes])
        return slots, weights, np.sqrt(sums.prod(axis=1))

    def find(self, keys: Keys, head: int) -> Found:
        """The `depth` entries of each feature, with its signs as the values."""
        found = Found.for_features(len(keys) * self.depth)
        row = SparseRows(np.array([0, len(keys)]), keys, np.ones(len(keys), np.float32))
        find_all(self.table, self.policy, row, head, found)
        used = slice(len(keys) * self.depth)
        return found._replace(entries=found.entries[used], values=found.values[used])

    def recombine(self, shares: Floats) -> None:
        """Replace the lanes: `shares[old, new]` is how much of each old one a new one gets."""
        entries = np.zeros((len(self.table.entries), shares.shape[1] + 1), np.float32)
        _recombine(self.table.entries, np.ascontiguousarray(shares), entries)
        self.table = self.table._replace(entries=entries, lanes=shares.shape[1])

    def add_to_first_lane(self, shares: Floats) -> None:
        first_lane = shares + (np.arange(len(shares)) == 0)
        _recombine(self.table.entries, first_lane[:, None].copy(), self.table.entries)

    def rescale(self, factor: float, shift: float) -> None:
        """Make every margin `factor * margin + shift`."""
        self.table.entries[:, : self.table.lanes] *= factor
        self.biases[:] += shift

    def restart(self) -> None:
        """Keep the weights, but let them move as fast as new ones."""
        self.progress.steps[0] = 0
        sums = self.table.entries[:, self.table.lanes :]
        np.minimum(sums, 1, out=sums)

    def resize(self, slots: int) -> None:
        """Move to a table with more slots."""
        keys, entries, *_ = self.table
        self._reseat(slots, entries[len(keys) :])

    def grow(self, factor: int) -> None:
        """Make an AWM-Sketch so many times larger. No weight changes, since each cell is split."""
        keys, entries, cells, _ = self.table
        rest = np.zeros(((len(entries) - len(keys)) * factor, entries.shape[1]), np.float32)
        rest[: cells * factor].reshape(cells, factor, -1)[:] = entries[len(keys) :][:cells, None]
        rest[cells * factor :][: len(self.biases)] = entries[len(keys) + cells :]
        self._reseat(len(keys) * factor, rest)
        self.table = self.table._replace(cells=cells * factor)

    def merge(self, other: Self) -> None:
        """Average with `other` by rows learned, and keep the strongest features of each set."""
        if not other.steps:
            return
        sides = (self, other)
        lanes = self.table.lanes
        held = [np.flatnonzero(side.table.keys) for side in sides]
        both = np.concatenate([side.table.keys[own] for side, own in zip(sides, held, strict=True)])
        keys, firsts = np.unique(both, return_index=True)
        labels = np.concatenate([side._labels(own) for side, own in zip(sides, held, strict=True)])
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
        labels = labels[firsts[order]]
        slots, seated = self._seat(self.names.size, keys[order], entries[order], labels, rest)
        if self.policy and len(self.policy.ranks):
            self.policy.ranks[:] = 0
            self.policy.ranks[slots] = ranks[order][seated]
        self.progress.steps[0] += other.steps
        self.progress.heads[0] = max(self.heads, other.heads)
        self.progress.scale[0] = 1
        self.progress.dead_zone[0] = shares @ [side.progress.dead_zone[0] for side in sides]

    def _heads_for(self, outputs: int) -> int:
        """How many margins a row has in each lane."""
        if outputs > len(self.table.entries) - len(self.table.keys) - self.table.cells:
            raise InputError(
                f"This budget has room for {len(self.biases):,} classes, and the label has more. "
                "Raise --budget or, if the label is a quantity, add --task regress."
            )
        return outputs if outputs > 2 else 1

    def _reseat(self, size: int, rest: np.ndarray) -> None:
        keys, entries, *_ = self.table
        held = np.flatnonzero(keys)
        self._seat(size, keys[held], entries[held], self._labels(held), rest)

    def _seat(
        self, size: int, keys: Keys, entries: np.ndarray, labels: np.ndarray, rest: np.ndarray
    ) -> tuple[Integers, NDArray[np.bool_]]:
        """Make a table of `size` slots, first come first served. Returns the slots, and who sat."""
        table = np.zeros(size, np.uint32)
        places = _take_seats(table, keys)
        seated = places >= 0
        slots = places[seated]
        filled = np.zeros((size + len(rest), rest.shape[1]), np.float32)
        filled[slots] = entries[seated]
        filled[size:] = rest
        self.table = self.table._replace(keys=table, entries=filled)
        self.names = SlotNames(size)
        self.owners = np.zeros(size, np.int16)
        self._unnamed = np.zeros(size, np.int64)
        self.names.array[slots], self.owners[slots], self._unnamed[slots] = labels[seated].T
        return slots, seated

    def _labels(self, slots: Integers) -> np.ndarray:
        """All that goes with a feature when it changes its slot."""
        return np.column_stack([self.names.array[slots], self.owners[slots], self._unnamed[slots]])

    def _beyond_dead_zone(self, entries: Floats, rule: Rule | None) -> Floats:
        """What `rule.sparse_weight` does, for entries that have been scaled."""
        if rule and rule.l1:
            rates = rule.constant[0] + 2 * rule.adaptive[0] / np.sqrt(abs(entries[..., -1]) + PRIOR)
            zone = self.progress.dead_zone[0] * rates
            entries[..., 0] -= np.clip(entries[..., 0], -zone, zone)
        return entries

    def _entries(self, keys: Keys, head: int) -> Floats:
        """`[feature, depth, column]`, with the signs taken off."""
        found = self.find(keys, head)
        lanes = self.table.lanes
        entries = self._scaled(self.table.entries[found.entries])
        entries[:, :lanes] *= found.values[:, None]
        entries[:, lanes:] *= np.abs(found.values[:, None])
        return entries.reshape(len(keys), self.depth, entries.shape[1])

    def _recovered(self, keys: Keys) -> Floats:
        return np.median(self._entries(keys, 0), axis=1)

    def _ranks(self, keys: Keys) -> NDArray[np.float32]:
        assert self.policy
        found = self.find(keys, 0)
        return self.policy.ranks.take(found.entries, mode="clip") * found.values

    def _cells_and_biases(self) -> Floats:
        cells, biases = np.vsplit(self.table.entries[len(self.table.keys) :], [self.table.cells])
        return np.vstack([self._scaled(cells), biases])

    def _scaled(self, entries: NDArray[np.float32]) -> Floats:
        scaled = entries.astype(np.float64)
        scaled[:, : self.table.lanes] *= self.progress.scale
        return scaled

    def _restore(self) -> None:
        keys, entries, cells, lanes = self.table
        require_sound(keys.shape == self.owners.shape == (self.names.size,))
        require_sound(entries.ndim == 2 and entries.shape[1] - lanes in (0, 1) and cells >= 0)
        require_sound(all(part.shape == (1,) for part in self.progress))
        require_sound(0 < self.heads <= len(self.biases) and len(keys) % WAYS == 0)
        if self.policy:
            self.policy.require_fit(self.table)
        else:
            require_sound(len(keys) and cells)
        #: `Trace.positions`, since the names were last brought up to date.
        self._unnamed = np.zeros(len(keys), np.int64)


@jit(_nrt=False)
def _recombine(entries: NDArray[np.float32], shares: Floats, out: NDArray[np.float32]) -> None:
    """Write the first lanes of `out`, and Σ gradient², for each entry that isn't empty."""
    for entry in range(len(entries)):
        if entries[entry, -1] == 0 and entries[entry, 0] == 0:
            continue
        for new in range(shares.shape[1]):
            weight = 0.0
            for old in range(len(shares)):
                weight += entries[entry, old] * shares[old, new]
            out[entry, new] = weight
        out[entry, -1] = entries[entry, -1]


@jit
def _take_seats(table: Keys, keys: Keys) -> Integers:
    """Put each key in the first free slot of its set. Returns the slots, -1 where none was free."""
    slots = np.full(len(keys), -1)
    for index, key in enumerate(keys):
        first = first_slot(table, key)
        way = way_of(table, first, 0)
        if way < WAYS:
            table[first + way] = key
            slots[index] = first + way
    return slots


def all_fit(keys: Keys, slots: int) -> bool:
    """Whether a table of so many slots has a seat for each of these distinct keys."""
    return bool((_take_seats(np.zeros(slots, np.uint32), keys) >= 0).all())
