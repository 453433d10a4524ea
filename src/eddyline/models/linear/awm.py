"""The Active-Set Weight-Median Sketch (Tai, Sharan, Bailis and Valiant, 2018)."""

from dataclasses import replace

from eddyline.models.linear.active_set import new_table
from eddyline.models.linear.single_rate import SingleRate, Store


class AWMSketch(SingleRate):
    """A linear model in a fixed number of bytes, which holds its heaviest weights exactly.

    The other weights share the cells of a sketch. `SingleRate` describes the parameters.

    >>> X = [[1, 0, 1], [0, 1, 1]] * 50
    >>> model = AWMSketch(budget="8KB").partial_fit(X, ["spam", "ham"] * 50)
    >>> model.predict([[1, 0, 0]]).tolist(), model.nbytes
    (['spam'], 8192)
    >>> sorted((feature.name, round(feature.weight)) for feature in model.top_features(2))
    [('0', 2), ('1', -2)]
    """

    kind = "awm"
    abilities = replace(SingleRate.abilities, exports=True)

    def _new_store(self) -> Store:
        return new_table(self.budget, 1, self.adaptive, self.reserved), None
