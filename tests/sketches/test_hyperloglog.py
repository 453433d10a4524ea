import numpy as np
import pytest

from eddyline.sketches import HyperLogLog, Moments
from tests.laws import MergeLaws


class TestHyperLogLog(MergeLaws):
    def new(self):
        return HyperLogLog(precision=8)

    def data(self, rng, rows):
        return rng.integers(1 << 40, size=rows)

    def mismatched(self):
        return {"precision": HyperLogLog(9), "seed": HyperLogLog(8, seed=1), "kind": Moments()}


@pytest.mark.parametrize("distinct", [10, 1_000, 2_600, 50_000])
def test_the_error_is_as_stated_and_without_bias_in_every_range(distinct):
    errors = []
    for seed in range(60):
        sketch = HyperLogLog(precision=10, seed=seed)
        sketch.update(np.arange(2 * distinct) // 2)
        errors.append(sketch.estimate() / distinct - 1)
    assert np.sqrt(np.mean(np.square(errors))) < 1.25 * sketch.error
    assert abs(np.mean(errors)) < 0.4 * sketch.error


def test_missing_values_are_not_distinct_values():
    sketch = HyperLogLog()
    sketch.update([None, ""])
    assert sketch.estimate() == 0
