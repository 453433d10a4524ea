import numpy as np
import pytest
from scipy import stats

from eddyline.drift.reference.histogram import CELLS, SUM_OF_HISTOGRAMS, TargetKind, as_matrix
from eddyline.drift.reference.spans import Workspace
from eddyline.drift.reference.statistics import Statistic, measure, rake
from eddyline.drift.reference.thresholds import squared_student


def histograms(*cells, absent=(0, 0)):
    made = np.zeros(len(cells), SUM_OF_HISTOGRAMS)
    for histogram, counts, lacking in zip(made, cells, absent, strict=True):
        histogram["cells"][: np.size(counts)] = np.ravel(counts)
        histogram["size"] = histogram["present"] = np.sum(counts)
        histogram["absent"] = lacking
        histogram["rows"] = np.sum(counts) + lacking
    return made


def measured(kind, ours, theirs, absent=(0, 0)):
    sides = histograms(ours, theirs, absent=absent)
    ratio = sides["rows"][1] / sides["rows"][0]
    as_matrix(sides)[1] /= ratio
    room = Workspace.of([1])
    measure(int(kind), *sides, ratio, room.measures, room.table)
    return room.measures


def g_test(table):
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


def test_divergence_and_missing_share_are_g_tests():
    ours, theirs = [30, 50, 0, 20], [200, 100, 40, 60]
    out = measured(TargetKind.CATEGORY, ours, theirs, absent=(9, 4))
    in_units = out["distance"] / np.maximum(out["unit"], 1e-300)
    assert in_units[Statistic.DIVERGENCE] == pytest.approx(g_test([ours, theirs]))
    assert in_units[Statistic.MISSING_SHARE] == pytest.approx(g_test([[9, 100], [4, 400]]))


def test_ks_agrees_with_scipy():
    rng = np.random.default_rng(0)
    first, second = rng.poisson(5, 300), rng.poisson(6, 900)
    out = measured(TargetKind.NUMBER, np.bincount(first), np.bincount(second))
    expected = stats.ks_2samp(first, second).statistic
    assert out["distance"][Statistic.KS] ** 0.5 / 2 == pytest.approx(expected)


@pytest.mark.parametrize("rows", [60, 2000])
def test_noise_is_the_mean_distance_under_no_change_or_a_little_more(rows):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(CELLS))
    for kind, test in [
        (TargetKind.CATEGORY, Statistic.DIVERGENCE),
        (TargetKind.CATEGORY, Statistic.VALUE_SHARE),
        (TargetKind.NUMBER, Statistic.KS),
        (TargetKind.PAIR, Statistic.DEPENDENCE),
    ]:
        size = max(rows, 100 * (kind == TargetKind.PAIR))
        draws = [
            (rng.multinomial(size, shares), rng.multinomial(4 * size, shares)) for _ in range(200)
        ]
        found = np.array([measured(kind, *draw)[test] for draw in draws])
        assert 0.65 < found["distance"].mean() / found["noise"].mean() < 1.1


def test_a_change_in_the_margins_alone_is_no_change_in_dependence():
    table = 50 + 400 * np.eye(8)
    tilted = table * np.linspace(0.5, 2, 8)[:, None] * np.linspace(1.5, 1, 8)
    out = measured(TargetKind.NUMBER_PAIR, tilted, table)
    assert out["distance"][[Statistic.DEPENDENCE, Statistic.CORRELATION]].max() < 1e-4
    raked = np.empty(CELLS)
    rake(*histograms(tilted, table), raked)
    np.testing.assert_allclose(raked, tilted.ravel(), rtol=0.01)


@pytest.mark.parametrize("degrees", [12, 21, 30])
def test_student_s_quantile_agrees_with_scipy_far_in_the_tail(degrees):
    exact = stats.t.isf(stats.norm.sf(4.8), degrees)
    assert squared_student(4.8, degrees) ** 0.5 == pytest.approx(exact, rel=0.04)
