import numpy as np
import pytest
from scipy import stats

from eddyline.drift.reference.histogram import ABSENT, CELLS, PRESENT, ROWS, SIZE, WIDTH, Kind
from eddyline.drift.reference.statistics import DISTANCE, NOISE, UNIT, Statistic, measure, rake
from eddyline.drift.reference.thresholds import squared_student, workspace


def measured(kind, ours, theirs, absent=(0, 0)):
    tallies = np.zeros((2, WIDTH))
    for tally, cells, lacking in zip(tallies, (ours, theirs), absent, strict=True):
        tally[: np.size(cells)] = np.ravel(cells)
        tally[[SIZE, PRESENT]] = np.sum(cells)
        tally[ABSENT], tally[ROWS] = lacking, np.sum(cells) + lacking
    ratio, (_, out, table) = tallies[1, ROWS] / tallies[0, ROWS], workspace(0)
    measure(int(kind), tallies[0], tallies[1] / ratio, ratio, out, table)
    return out


def g_test(table):
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


def test_divergence_and_missing_share_are_g_tests():
    ours, theirs = [30, 50, 0, 20], [200, 100, 40, 60]
    out = measured(Kind.CATEGORY, ours, theirs, absent=(9, 4))
    in_units = out[:, DISTANCE] / np.maximum(out[:, UNIT], 1e-300)
    assert in_units[Statistic.DIVERGENCE] == pytest.approx(g_test([ours, theirs]))
    assert in_units[Statistic.MISSING_SHARE] == pytest.approx(g_test([[9, 100], [4, 400]]))


def test_ks_agrees_with_scipy():
    rng = np.random.default_rng(0)
    first, second = rng.poisson(5, 300), rng.poisson(6, 900)
    out = measured(Kind.NUMBER, np.bincount(first), np.bincount(second))
    expected = stats.ks_2samp(first, second).statistic
    assert out[Statistic.KS, DISTANCE] ** 0.5 / 2 == pytest.approx(expected)


@pytest.mark.parametrize("rows", [60, 2000])
def test_noise_is_the_mean_distance_under_no_change_or_a_little_more(rows):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(CELLS))
    for kind, test in [
        (Kind.CATEGORY, Statistic.DIVERGENCE),
        (Kind.CATEGORY, Statistic.VALUE_SHARE),
        (Kind.NUMBER, Statistic.KS),
        (Kind.PAIR, Statistic.DEPENDENCE),
    ]:
        size = max(rows, 100 * (kind == Kind.PAIR))
        draws = [
            (rng.multinomial(size, shares), rng.multinomial(4 * size, shares)) for _ in range(200)
        ]
        mean = np.mean([measured(kind, *draw)[test] for draw in draws], axis=0)
        assert 0.65 < mean[DISTANCE] / mean[NOISE] < 1.1


def test_a_change_in_the_margins_alone_is_no_change_in_dependence():
    table = 50 + 400 * np.eye(8)
    tilted = table * np.linspace(0.5, 2, 8)[:, None] * np.linspace(1.5, 1, 8)
    out = measured(Kind.NUMBER_PAIR, tilted, table)
    assert out[[Statistic.DEPENDENCE, Statistic.CORRELATION], DISTANCE].max() < 1e-4
    raked, due = np.empty(CELLS), np.zeros(WIDTH)
    due[:CELLS], due[SIZE] = table.ravel(), table.sum()
    rake(tilted.ravel(), due, raked)
    np.testing.assert_allclose(raked, tilted.ravel(), rtol=0.01)


@pytest.mark.parametrize("degrees", [12, 21, 30])
def test_student_s_quantile_agrees_with_scipy_far_in_the_tail(degrees):
    exact = stats.t.isf(stats.norm.sf(4.8), degrees)
    assert squared_student(4.8, degrees) ** 0.5 == pytest.approx(exact, rel=0.04)
