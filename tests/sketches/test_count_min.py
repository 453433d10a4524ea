import numpy as np

from eddyline.sketches import CountMin
from tests.laws import MergeLaws


class TestCountMin(MergeLaws):
    def new(self):
        return CountMin(width=100, depth=3)

    def data(self, rng, rows):
        return rng.zipf(1.2, rows)

    def answers(self, summary):
        return summary.describe(), summary.estimate(np.arange(50))

    def mismatched(self):
        return {"width": CountMin(99, 3), "depth": CountMin(100, 2), "seed": CountMin(100, 3, 1)}


def test_estimates_are_never_low_and_rarely_past_the_bound():
    values, sketch = np.random.default_rng(0).zipf(1.1, 200_000), CountMin()
    sketch.update(values)
    distinct, counts = np.unique(values, return_counts=True)
    excess = sketch.estimate(distinct) - counts
    assert excess.min() >= 0
    assert np.mean(excess > sketch.error) <= np.exp(-sketch.depth)


def test_spellings_of_a_number_agree_and_missing_values_are_not_counted():
    sketch = CountMin()
    for values in ([7, None], [7.0, np.nan], ["7", ""]):
        sketch.update(values)
    assert (sketch.count, sketch.estimate(7), sketch.estimate(None)) == (3, 3, 0)
