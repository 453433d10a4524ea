"""The Weight-Median Sketch (Tai, Sharan, Bailis and Valiant, 2018)."""

from dataclasses import replace
from typing import Any, Self

from eddyline.base.errors import InputError
from eddyline.models.linear.policies import SKETCHED, new_store
from eddyline.models.linear.single_rate import SingleRate, Store

MAX_DEPTH = 32


class WMSketch(SingleRate):
    """A linear model whose weights are all sketched, with a list of the heaviest.

    A feature has a signed cell in each of `depth` rows. Predictions use the mean of its cells, and
    its weight is read as their median. With enough depth and width, and L2, every weight is within
    ε‖w*‖₁ of the uncompressed model's w*. `SingleRate` describes the other parameters.

    Parameters
    ----------
    depth
        The rows of the sketch, from 1 to 32.

    Examples
    --------
    >>> X = [[1, 0, 1], [0, 1, 1]] * 50
    >>> model = WMSketch(budget="8KB", depth=5).partial_fit(X, ["spam", "ham"] * 50)
    >>> sorted((feature.name, round(feature.weight)) for feature in model.top_features(2))
    [('0', 2), ('1', -2)]
    """

    kind = "wm"
    abilities = replace(SingleRate.abilities, exports=True)

    depth: int

    def __init__(self, budget: str | int = "256KB", *, depth: int = 3, **settings: Any) -> None:
        if depth not in range(1, MAX_DEPTH + 1):
            raise InputError(f"depth is a whole number from 1 to {MAX_DEPTH}, not {depth}.")
        self.depth = int(depth)
        super().__init__(budget, **settings)

    def merge(self, other: Self) -> None:
        self._require_same(other, "depth")
        super().merge(other)

    def _new_store(self) -> Store:
        return new_store(self.budget, self.adaptive, SKETCHED, self.reserved, depth=self.depth)
