import numpy as np
from sklearn.feature_selection import f_classif, r_regression
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from eddyline.insights.tuning.ranking import rank_columns

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 8)) @ RNG.normal(size=(8, 8)) * 10.0 ** np.arange(8)
Y = scale(X) @ RNG.normal(size=8) + RNG.normal(size=400)


def test_correlation_ranks_as_pearsons_r_and_as_anova():
    ranked = rank_columns(X, Y, "correlation", classes=False)
    np.testing.assert_array_equal(ranked, np.argsort(-np.abs(r_regression(X, Y))))
    classes = np.digitize(Y, [-1, 0, 2])
    ranked = rank_columns(X, classes, "correlation", classes=True)
    np.testing.assert_array_equal(ranked, np.argsort(-f_classif(X, classes)[0]))


def test_coefficient_ranks_as_a_ridge_regression():
    weights = Ridge(alpha=40).fit(scale(X), Y).coef_
    ranked = rank_columns(X, Y, "coefficient", classes=False)
    np.testing.assert_array_equal(ranked, np.argsort(-np.abs(weights)))
