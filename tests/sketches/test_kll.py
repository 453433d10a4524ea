import subprocess
import sys

import numpy as np
import pytest

from eddyline import InputError
from eddyline.base.summary import from_bytes
from eddyline.sketches import KLL
from tests.laws import MergeLaws


def worst_rank_error(sketch, values):
    ordered = np.sort(values[~np.isnan(values)])
    probes = ordered[:: max(1, len(ordered) // 2000)]
    return np.abs(sketch.rank(probes) - ordered.searchsorted(probes, "right") / len(ordered)).max()


class TestKLL(MergeLaws):
    rows = 40_000  # enough for the sampler to start

    def new(self):
        return KLL(k=32)

    def data(self, rng, rows):
        return np.where(rng.random(rows) < 0.05, np.nan, rng.lognormal(size=rows))

    def mismatched(self):
        return {"k": KLL(k=64), "seed": KLL(k=32, seed=1)}

    def assert_like_one_pass(self, merged, whole, data):
        assert (merged.count, merged.min, merged.max) == (whole.count, whole.min, whole.max)
        assert worst_rank_error(merged, data) <= merged.error


@pytest.mark.parametrize("rows", [1_000, 33_000, 600_000])
@pytest.mark.parametrize("order", [np.asarray, np.sort, np.round])
def test_ranks_are_within_the_stated_error(rows, order):
    values = order(np.random.default_rng(0).normal(0, 5, rows))
    for seed in range(5):
        sketch = KLL(seed=seed)
        sketch.update(values)
        assert worst_rank_error(sketch, values) <= sketch.error <= 0.01


def test_many_merges_stay_within_the_error_and_the_size():
    values, merged = np.random.default_rng(0).normal(size=400_000), KLL()
    for part in np.split(values, 200):
        sketch = KLL()
        sketch.update(part)
        merged.merge(sketch)
    assert worst_rank_error(merged, values) <= merged.error
    assert merged.items()[0].nbytes <= merged.nbytes


def test_few_values_give_exact_quantiles():
    values, shares, sketch = np.arange(200.0) ** 2, np.linspace(0, 1, 17), KLL()
    sketch.update(values)
    expected = np.quantile(values, shares, method="inverted_cdf")
    np.testing.assert_array_equal(sketch.quantile(shares), expected)


def test_tiny_sketches_survive_saving_and_merging():
    merged = from_bytes(KLL().to_bytes())
    assert np.isnan(merged.quantile(0.5)) and np.isnan(merged.rank(1))
    for value in (1, 2):
        sketch = KLL()
        sketch.update([value])
        merged.merge(from_bytes(sketch.to_bytes()))
    merged = from_bytes(merged.to_bytes())
    assert (merged.count, merged.min, merged.max) == (2, 1, 2)


def test_two_processes_give_the_same_bytes():
    program = """
from eddyline.sketches import *
sketches = [KLL(), CountMin(), HyperLogLog(), SpaceSaving(), Moments()]
for sketch in sketches:
    sketch.update([str(i * i % 7919) for i in range(5000)])
saved = b"".join(sketch.to_bytes() for sketch in sketches)
"""
    here = {}
    exec(program, here)
    command = [sys.executable, "-c", program + "print(saved.hex())"]
    assert bytes.fromhex(subprocess.check_output(command, text=True)) == here["saved"]


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="k must be a whole number"):
        KLL(k=0)
    with pytest.raises(InputError, match="share from 0 to 1"):
        KLL().quantile(50)
