import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.weightstats import ztest

from eddyline.bet import ElementsTable, explorer


def agree(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-8, atol=1e-300)


@pytest.fixture(scope="module", params=["simulated", "bikes", "flights", "letter"])
def frame(request, real):
    """Numbers x and y, and categories g and h."""
    if request.param == "simulated":
        rng = np.random.default_rng(0)
        x, g = rng.gamma(2, size=900) + 1e4, rng.choice([*"abc"], 900)
        rows = pd.DataFrame({"x": x, "y": x + rng.normal(size=900), "g": g, "h": np.roll(g, 1)})
        return rows.mask(rng.random(rows.shape) < 0.1)
    path, *columns = {
        "bikes": ("bike_sharing/hour.parquet", "hum", "cnt", "weathersit", "season"),
        "flights": ("nycflights13/flights.parquet", "arr_delay", "dep_time", "origin", "carrier"),
        "letter": ("letter/letter.parquet", "width", "high", "lettr", "x.box"),
    }[request.param]
    rows = pd.read_parquet(real(path), columns=columns).set_axis([*"xygh"], axis=1)
    return rows.astype({"x": float, "y": float, "g": str, "h": str})


@pytest.fixture(scope="module")
def table(frame):
    return ElementsTable().learn(frame)


def test_moments_agree_with_scipy(frame, table):
    ours, x = explorer.summarize(table, "x"), frame.x.dropna()
    assert (ours.count, ours.missing) == (len(x), len(frame) - len(x))
    agree([ours.mean, ours.variance, ours.std], [x.mean(), x.var(), x.std()])
    agree(ours.variation, stats.variation(x, ddof=1))
    agree(
        [ours.skewness, ours.kurtosis], [stats.skew(x, bias=False), stats.kurtosis(x, bias=False)]
    )
    assert explorer.count_values(table, "g").counts == frame.g.value_counts().to_dict()


def test_pairs_use_the_rows_where_both_are_present(frame, table):
    ours, both = explorer.correlations(table), frame[["x", "y"]].dropna()
    agree(ours.covariance, frame[["x", "y"]].cov())
    agree([ours.correlation[0, 1], ours.p_value[0, 1]], stats.pearsonr(both.x, both.y))
    x, y = both.x, both.y
    expected = [
        len(x),
        *map(np.sum, (x, y, x * x, y * y, x * y, x * x * y, x * y * y, (x * y) ** 2)),
    ]
    assert_allclose(list(vars(explorer.elements(table, "x", "y")).values()), expected, rtol=1e-12)


def test_two_sample_tests_agree_with_scipy_and_statsmodels(frame, table):
    groups = frame.g.value_counts().index[:2]
    a, b = (explorer.summarize(table, "x", where=f"g={group}") for group in groups)
    x, y = (frame.x[frame.g == group].dropna() for group in groups)
    f = stats.f(len(x) - 1, len(y) - 1)
    ratio = x.var() / y.var()
    for ours, theirs in [
        (explorer.t_test(a, b), stats.ttest_ind(x, y)),
        (explorer.t_test(a, b, pooled=False), stats.ttest_ind(x, y, equal_var=False)),
        (explorer.t_test(a, y.mean()), stats.ttest_1samp(x, y.mean())),
        (explorer.z_test(a, b), ztest(x, y, usevar="unequal")),
        (explorer.z_test(a, y.mean()), ztest(x, value=y.mean())),
        (explorer.f_test(a, b), (ratio, 2 * min(f.cdf(ratio), f.sf(ratio)))),
    ]:
        agree([ours.statistic, ours.p_value], theirs)


def test_anova_and_chi_square_agree_with_scipy(frame, table):
    anova, chi_square = explorer.anova(table, "x", "g"), explorer.chi_square(table, "g", "h")
    groups = [x.dropna() for _, x in frame.x.groupby(frame.g)]
    agree([anova.statistic, anova.p_value], stats.f_oneway(*groups))
    theirs = stats.chi2_contingency(pd.crosstab(frame.g, frame.h), correction=False)
    agree([chi_square.statistic, chi_square.p_value, *chi_square.degrees_of_freedom], theirs[:3])


def test_large_integers_keep_their_shape():
    found = explorer.summarize(ElementsTable().learn(np.array([1, 2, 3, 4, 9]) * 100_000), "x0")
    assert (round(found.skewness, 3), round(found.kurtosis, 3)) == (1.549, 2.675)


def test_a_t_test_of_three_against_three():
    table = ElementsTable().learn({"x": [1, 2, 3, 7, 8, 9], "side": [*"aaabbb"]})
    a, b = (explorer.summarize(table, "x", f"side={side}") for side in "ab")
    assert round(explorer.t_test(a, b).p_value, 6) == 0.001826


def test_a_constant_has_no_variance_and_no_correlation():
    rows = {"same": [0.1, 0.1, 0.1, 5], "x": [1, 2, 4, 8]}
    table = ElementsTable().learn(rows).forget({"same": [5], "x": [8]})
    assert explorer.summarize(table, "same").variance == 0
    assert np.isnan(explorer.correlations(table).correlation[0, 1])
    assert explorer.rank_columns(table, "x") == []


def test_ranking_is_not_fooled_by_a_category_with_many_values():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    rows = {"y": y, "many": rng.integers(100, size=400), "weak": y + rng.normal(0, 1.2, 400)}
    ranked = explorer.rank_columns(ElementsTable(categorical="y,many").learn(rows), "y")
    assert [found.column for found in ranked] == ["weak", "many"]
    assert [test.name for test in ranked[0].tests] == ["ANOVA F", "Z", "pooled t", "Welch t", "F"]
