from collections import Counter

import numpy as np
import pytest

from eddyline.base.hashing import hash_values
from eddyline.sketches import SpaceSaving
from tests.laws import MergeLaws


def assert_within_bounds(sketch, values):
    truth, bound = Counter(map(str, values)), len(values) / sketch.capacity
    listed = sketch.top(sketch.capacity)
    for value, count, error in listed:
        assert count - error <= truth[value] <= count
        assert error <= bound
    assert {value for value in truth if truth[value] > bound} <= {item.value for item in listed}


class TestSpaceSaving(MergeLaws):
    growth = 1.2  # names vary in length

    def new(self):
        return SpaceSaving(capacity=50)

    def data(self, rng, rows):
        return rng.zipf(1.3, rows)

    def mismatched(self):
        return {"capacity": SpaceSaving(51), "seed": SpaceSaving(50, seed=1)}

    def assert_like_one_pass(self, merged, whole, data):
        assert_within_bounds(merged, data)
        merged.update(data)
        assert_within_bounds(merged, np.tile(data, 2))


@pytest.mark.parametrize("order", [np.asarray, np.sort])
@pytest.mark.parametrize("capacity", [1, 7, 200])
def test_counts_are_within_the_stated_bounds(order, capacity):
    values, sketch = order(np.random.default_rng(0).zipf(1.2, 50_000)), SpaceSaving(capacity)
    sketch.update(values)
    assert_within_bounds(sketch, values)


def test_below_capacity_merged_counts_are_exact():
    first, second = SpaceSaving(8), SpaceSaving(8)
    first.update(["a", "b", "a", None])
    second.update(["c", "a", "c"])
    first.merge(second)
    first.update(["d"] * 4)
    assert first.top() == [("d", 4, 0), ("a", 3, 0), ("c", 2, 0), ("b", 1, 0)]
    assert (first.estimate("a"), first.estimate("z")) == (3, 0)


def test_the_unbiased_form_recovers_the_total_of_rare_values_seen_early():
    values, sketch = np.arange(100_000), SpaceSaving(1000, unbiased=True)
    sketch.update(values)
    keys, counts = sketch.items()
    assert counts[np.isin(keys, hash_values(values[:30_000]))].sum() == pytest.approx(30_000, 0.12)
