"""How much each class counts in the loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.models.classes import Classes


class ClassWeights:
    """Given by label, or "balanced": in inverse proportion to each class's count so far."""

    _balanced: bool
    _by_label: dict[str, float]
    _counts: NDArray[np.int64]

    def __init__(self, choice: str | Mapping[Any, float] | None) -> None:
        given = choice if isinstance(choice, Mapping) else {}
        if choice not in (None, "balanced", given) or not all(w >= 0 for w in given.values()):
            raise InputError(
                'class_weight is "balanced", or a weight for each label such as {"fraud": 10}.'
            )
        self._balanced, self._counts = choice == "balanced", np.zeros(0, np.int64)
        self._by_label = {_spelling(label): float(weight) for label, weight in given.items()}

    def of(self, indexes: NDArray[np.int64], classes: Classes) -> NDArray[np.float64] | float:
        if self._by_label:
            weights = [self._by_label.get(_spelling(label), 1.0) for label in classes.labels]
            return np.array(weights)[indexes]
        if not self._balanced:
            return 1.0
        counts = np.bincount(indexes, minlength=len(self._counts))
        counts[: len(self._counts)] += self._counts
        self._counts = counts
        return counts.sum() / np.count_nonzero(counts) / counts[indexes]


def _spelling(label: Any) -> str:
    text = str(label).strip().casefold().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text, text)
