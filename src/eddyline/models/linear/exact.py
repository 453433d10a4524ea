"""The uncompressed model, which the budgeted ones are measured against."""

from dataclasses import replace

import numpy as np

from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.features.rows import Rows
from eddyline.models.classes import MAX_CLASSES
from eddyline.models.learner import Schedule, Scores, Supervision
from eddyline.models.linear.active_set import MIN_BUDGET, class_key
from eddyline.models.linear.policies import TRUNCATED, new_store
from eddyline.models.linear.single_rate import SingleRate, Store
from eddyline.models.linear.weights import Keys, Weights, all_fit

MAX_WEIGHTS = 10_000_000


class Uncompressed(SingleRate):
    """A weight for every feature and class, whatever the budget.

    It is truncation in a table that grows before it would have to drop a weight. `SingleRate`
    describes the parameters.

    >>> model = Uncompressed().partial_fit(np.eye(1000), [0, 1] * 500)
    >>> len(model.top_features(5000))
    1000
    """

    kind = "exact"
    abilities = replace(SingleRate.abilities, plans_work=False)

    @property
    def nbytes(self) -> int:
        """The keys and weights in use, counted as in the budgeted kinds."""
        keys, entries, *_ = self.weights.table
        held = int(np.count_nonzero(keys))
        return (
            held * keys.itemsize + (held + self.weights.heads) * entries[0].nbytes + self.reserved
        )

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        if len(schedule.learn):
            offsets, keys, _ = rows.sparse
            keys = _distinct(
                keys[offsets[schedule.learn.min()] : offsets[schedule.learn.max() + 1]]
            )
            heads = range(self.outputs) if self.outputs > 2 else [self.outputs - 1]
            _require_room(len(keys) * len(heads))
            self._make_room(np.concatenate([_class_keys(keys, head) for head in heads]))
        return super().step(rows, supervision, schedule)

    def _average(self, theirs: Weights) -> None:
        self._make_room(theirs.table.keys[theirs.table.keys > 0])
        super()._average(theirs)

    def _make_room(self, coming: Keys) -> None:
        new = coming[self.weights.find(coming, 0).values == 0]
        if not len(new):
            return
        held = self.weights.table.keys
        keys = np.concatenate([held[held > 0], _distinct(new)])
        slots = len(held)
        _require_room(len(keys))
        while not all_fit(keys, slots):
            slots *= 2
        if slots > len(held):
            self.weights.resize(slots)

    def _new_store(self) -> Store:
        table, policy = new_store(MIN_BUDGET, self.adaptive, TRUNCATED)
        entries = np.zeros((len(table.keys) + MAX_CLASSES, table.entries.shape[1]), np.float32)
        return table._replace(entries=entries), policy


def _distinct(keys: Keys) -> Keys:
    ordered = np.sort(keys)
    return ordered[np.diff(ordered, prepend=0) != 0]


@jit
def _class_keys(keys: Keys, head: int) -> Keys:
    salted = np.empty_like(keys)
    for index, key in enumerate(keys):
        salted[index] = class_key(key, head)
    return salted


def _require_room(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"The exact model would need more than {MAX_WEIGHTS:,} weights. Use --model awm."
        )
