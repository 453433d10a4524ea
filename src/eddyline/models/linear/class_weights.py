"""How much each class counts in the loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.models.classes import Classes

ClassWeight = str | Mapping[Any, float] | None


class ClassWeights:
    """Given by label, or "balanced": in inverse proportion to each class's count so far.

    >>> ClassWeights("balanced").of(np.array([0, 0, 0, 1]), Classes())
    array([1., 1., 1., 2.])
    """

    balanced: bool
    by_label: dict[str, float]
    counts: Integers

    def __init__(self, choice: ClassWeight) -> None:
        given = choice if isinstance(choice, Mapping) else {}
        if choice not in (None, "balanced", given) or not all(w >= 0 for w in given.values()):
            raise InputError(
                'class_weight is "balanced", or a weight for each label such as {"fraud": 10}.'
            )
        self.balanced = choice == "balanced"
        self.counts = np.zeros(0, np.int64)
        self.by_label = {_spelling(label): float(weight) for label, weight in given.items()}

    def __bool__(self) -> bool:
        return self.balanced or bool(self.by_label)

    def of(self, indexes: Integers, classes: Classes) -> Floats:
        """The weights of rows with these class indexes, which are about to be learned in order."""
        if not self.balanced:
            weights = [self.by_label.get(_spelling(label), 1.0) for label in classes.labels]
            return np.array(weights)[indexes]
        added = np.bincount(indexes, minlength=len(self.counts))
        before = np.pad(self.counts, (0, len(added) - len(self.counts)))
        self.counts = before + added
        turns = np.arange(1, len(indexes) + 1)
        own = np.empty_like(indexes)  # the count of each row's class, with that row
        own[np.argsort(indexes, kind="stable")] = turns - np.repeat(added.cumsum() - added, added)
        own += before[indexes]
        met = np.count_nonzero(before) + np.cumsum(own == 1)
        return (before.sum() + turns) / met / own


def _spelling(label: Any) -> str:
    text = str(label).strip().casefold().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text, text)
