"""The simpler ways to fit a budget, against which Tai and others (2018) measured their sketches.

`SingleRate` describes their parameters.

>>> X = [[1, 0, 1], [0, 1, 1]] * 50
>>> Truncation("2KB").partial_fit(X, ["spam", "ham"] * 50).predict([[1, 0, 0]]).tolist()
['spam']
"""

from dataclasses import replace

from eddyline.models.linear import policies
from eddyline.models.linear.policies import new_store
from eddyline.models.linear.single_rate import SingleRate, Store

#: Counts don't survive repeated averaging.
_COUNTING = replace(SingleRate.abilities, shares_work=False)


class FeatureHashing(SingleRate):
    """Every feature shares a signed cell (Weinberger and others, 2009). It can name none."""

    kind = "hashing"
    abilities = replace(SingleRate.abilities, exports=True)

    def _new_store(self) -> Store:
        return new_store(self.budget, self.adaptive, policies.SKETCHED, self.reserved, listed=False)


class Truncation(SingleRate):
    """Keeps the largest weights after each step, and drops the rest to 0."""

    kind = "truncation"

    def _new_store(self) -> Store:
        return new_store(self.budget, self.adaptive, policies.TRUNCATED, self.reserved)


class ProbabilisticTruncation(SingleRate):
    """Keeps the weights with the largest u^(1/|w|), for a uniform u drawn as a feature enters."""

    kind = "prob-truncation"

    def _new_store(self) -> Store:
        return new_store(self.budget, self.adaptive, policies.SAMPLED, self.reserved)


class CountMinFrequent(SingleRate):
    """Learns weights for the features that a count-min sketch finds most frequent."""

    kind = "count-min"
    abilities = _COUNTING

    def _new_store(self) -> Store:
        return new_store(self.budget, self.adaptive, policies.COUNT_MIN, self.reserved)


class SpaceSavingFrequent(SingleRate):
    """Learns weights for the features that Space-Saving finds most frequent.

    Only one new feature of each row, drawn at random, may evict another. Otherwise a long row
    would flush out features before they had learned anything.
    """

    kind = "space-saving"
    abilities = _COUNTING

    def _new_store(self) -> Store:
        return new_store(self.budget, self.adaptive, policies.SPACE_SAVING, self.reserved)
