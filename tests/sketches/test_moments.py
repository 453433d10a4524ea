import numpy as np
from pytest import approx
from scipy import stats

from eddyline.sketches import KLL, Moments
from tests.laws import MergeLaws


def moments_of(*batches):
    merged = Moments()
    for batch in batches:
        part = Moments()
        part.update(batch)
        merged.merge(part)
    return merged


class TestMoments(MergeLaws):
    def new(self):
        return Moments()

    def data(self, rng, rows):
        return np.where(rng.random(rows) < 0.05, np.nan, 1e9 + rng.lognormal(size=rows))

    def mismatched(self):
        return {"kind": KLL()}


def test_moments_agree_with_scipy_despite_a_large_offset():
    values = np.random.default_rng(0).poisson(3, 1000)
    moments = moments_of(*np.array_split(1e12 + values, 7))
    assert moments.variance == approx(values.var(ddof=1), rel=1e-12)
    assert moments.skewness == approx(stats.skew(values, bias=False), rel=1e-10)
    assert moments.kurtosis == approx(stats.kurtosis(values, bias=False), rel=1e-10)


def test_merging_only_missing_values_spoils_nothing():
    moments = moments_of([np.nan], [np.nan], [1, 3])
    assert (moments.count, moments.missing, moments.mean, moments.variance) == (2, 2, 2, 2)


def test_what_is_undefined_or_overflows_is_described_as_none():
    assert moments_of([5, 5, 5, 5]).describe()["skewness"] is None
    assert moments_of([]).describe()["mean"] is None
    assert moments_of([1e200], [1, 2, 3]).describe()["kurtosis"] is None
