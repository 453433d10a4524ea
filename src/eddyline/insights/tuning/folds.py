"""Ways to part rows into those learned and those tested."""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError


class Fold(NamedTuple):
    train: Integers
    test: Integers


def stratified(targets: Floats, count: int, *, classes: bool) -> list[Fold]:
    """Folds with the same mix of labels. For classes, they are scikit-learn's `StratifiedKFold`.

    >>> [fold.test.tolist() for fold in stratified(np.array([0, 0, 0, 0, 1, 1]), 2, classes=True)]
    [[0, 1, 4], [2, 3, 5]]
    """
    if classes:
        _, firsts, groups = np.unique(targets, return_index=True, return_inverse=True)
        targets = firsts[groups].astype(np.float64)
    order = np.argsort(targets, kind="stable")
    turns = np.arange(len(targets)) % count
    if classes:  # a class is cut into runs, since rows that lie together are often near copies
        turns = turns[np.lexsort([turns, targets[order]])]
    homes = np.empty_like(turns)
    homes[order] = turns
    return [Fold(np.flatnonzero(homes != n), np.flatnonzero(homes == n)) for n in range(count)]


def forward(times: Integers, dues: Integers, count: int) -> list[Fold]:
    """Each stretch of time but the first is tested on the labels that were due before it began.

    >>> [fold.train.tolist() for fold in forward(np.arange(9), np.arange(9) + 1, 2)]
    [[0, 1], [0, 1, 2, 3, 4]]
    """
    stretches = np.array_split(np.arange(len(times)), count + 1)[1:]
    folds = [Fold(np.flatnonzero(dues < times[test[0]]), test) for test in stretches]
    if not len(folds[0].train):
        raise InputError(
            "No label is known before the first fold begins. "
            "Give a longer history, fewer --folds or a shorter --label-delay."
        )
    return folds
