"""What the linear kinds share: reading their weights."""

import copy
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.features.rows import Rows
from eddyline.models.learner import Feature, Learner
from eddyline.models.linear.weights import Weights


class LinearLearner(Learner):
    budget: int
    weights: Weights

    @property
    @abstractmethod
    def blend(self) -> NDArray[np.float64]:
        """What each lane's weight counts for in a prediction."""

    @property
    def bytes_beside(self) -> dict[str, int]:
        return {"names": self.weights.name_bytes}

    def finish(self, rows: Rows) -> None:
        self.weights.name(rows)

    def top_features(self, count: int = 10) -> list[Feature]:
        weights, evidence = self.weights.active()
        return self._ranked(np.abs(weights @ self.blend) * evidence, count)

    def heaviest_features(self, count: int = 10) -> list[Feature]:
        return self._ranked(np.abs(self.weights.active()[0] @ self.blend), count)

    def describe(self, top: int = 10) -> dict[str, Any]:
        features = [feature.to_dict() for feature in self.top_features(top)]
        return {**super().describe(top), "budget": self.budget, "top_features": features}

    @property
    def _sign(self) -> int:
        """With two classes the weights speak for index 1, which may be the negative one."""
        return -1 if self.weights.heads == 2 and self.classes.positive == 0 else 1

    def _ranked(self, importance: NDArray[np.float64], count: int) -> list[Feature]:
        slots = np.argsort(-importance, kind="stable")[: min(count, np.count_nonzero(importance))]
        weights = self._sign * self.weights.active()[0][slots] @ self.blend
        labels = self.classes.names() if self.weights.heads > 2 else [None, None]
        return [
            Feature(self.weights.names[slot], weight, labels[self.weights.owners[slot]])
            for slot, weight in zip(slots.tolist(), weights.tolist(), strict=True)
        ]

    def _share_classes(self, other: "LinearLearner") -> None:
        """The longer list of classes is taken, if the other begins it."""
        pairs = zip(self.classes.labels, other.classes.labels, strict=False)
        if any(ours != theirs and None not in (ours, theirs) for ours, theirs in pairs):
            raise InputError(
                f"Can't merge: they met different classes ({', '.join(self.classes.names())} and "
                f"{', '.join(other.classes.names())}). Start both --from a model that knows all."
            )
        if len(other.classes.order) > len(self.classes.order):
            self.classes = copy.deepcopy(other.classes)

    def _restore(self) -> None:
        require_sound(self.weights.table.lanes == len(self.blend))
        require_sound((self.task == "regress") == (self.weights.heads == 1))
        require_sound(self.weights.heads <= self.outputs)
