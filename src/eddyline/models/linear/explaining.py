"""What a linear model's weights say: its strongest features, and its reasons for a prediction."""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.features.rows import Rows
from eddyline.models.classes import Classes
from eddyline.models.learner import Feature
from eddyline.models.linear.rule import Rule
from eddyline.models.linear.weights import Weights


class Explainer(NamedTuple):
    weights: Weights
    rule: Rule
    #: What each lane's weight counts for in a prediction.
    blend: Floats
    classes: Classes

    def ranked(self, count: int, *, by_evidence: bool, each: float = np.inf) -> list[Feature]:
        """The first `count` features. Many classes take turns, and have no more than `each`."""
        slots, lanes, evidence = self.weights.active(self.rule)
        weights = self._sign * lanes @ self.blend
        owners = self.weights.owners[slots]
        names = self.weights.names.array[slots]
        many = self.weights.heads > 2
        importance = (weights if many else np.abs(weights)) * (evidence if by_evidence else 1)
        order = np.lexsort((self.weights.table.keys[slots], -importance, owners))
        order = order[importance[order] > 0]
        turns = _turns(owners[order])
        order = order[np.lexsort((-importance[order], turns))][: min(count, (turns < each).sum())]
        labels = self.classes.names() if many else [None, None]
        shown = by_evidence and self.weights.table.entries.shape[1] > self.weights.table.lanes
        return [
            Feature(
                name=names[index],
                weight=float(weights[index]),
                label=labels[owners[index]],
                evidence=float(importance[index]) if shown else None,
            )
            for index in order.tolist()
        ]

    def reasons(self, features: Rows, predicted: Integers, count: int) -> list[str]:
        """For each row, the `count` features that added most to the `predicted` class's margin."""
        offsets, keys, values = features.sparse
        row_of = np.repeat(np.arange(len(features)), np.diff(offsets))
        heads = predicted[row_of]
        effects = values * np.float64(self._sign)
        for head in np.unique(heads).tolist():
            own = heads == head
            effects[own] *= self.weights.of(keys[own], head, self.rule) @ self.blend
        order = np.lexsort((-np.abs(effects), row_of))
        shown = order[(_turns(row_of) < count) & (effects[order] != 0)]
        pairs = zip(features.names(shown), effects[shown].tolist(), strict=True)
        reasons = [f"{name} ({effect:+.3g})" for name, effect in pairs]
        bounds = np.searchsorted(row_of[shown], np.arange(len(features) + 1)).tolist()
        return ["; ".join(reasons[bounds[row] : bounds[row + 1]]) for row in range(len(features))]

    @property
    def _sign(self) -> int:
        """With two classes the weights speak for index 1, which may be the negative one."""
        return -1 if self.weights.heads == 2 and self.classes.positive == 0 else 1


def _turns(groups: np.ndarray) -> Integers:
    """Each element's place within its run of the sorted `groups`."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
