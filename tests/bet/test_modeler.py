import logging

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import discriminant_analysis, linear_model, naive_bayes
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer

from eddyline import InputError
from eddyline.bet import ElementsTable, modeler

AGREEMENT = 1e-8
WEATHER = ["hr", "temp", "atemp", "hum", "windspeed", "workingday"]


def agree(ours, theirs):
    assert_allclose(ours, theirs, rtol=AGREEMENT, atol=1e-12)


@pytest.fixture(scope="module", params=["simulated", "bikes", "flights"])
def quantities(request, real):
    """Features, with the target last."""
    if request.param == "bikes":
        return pd.read_parquet(real("bike_sharing/hour.parquet"), columns=[*WEATHER, "cnt"])
    if request.param == "flights":
        columns = ["dep_delay", "distance", "air_time", "hour", "arr_delay"]
        return pd.read_parquet(real("nycflights13/flights.parquet"), columns=columns).dropna()
    frame = pd.DataFrame(np.random.default_rng(0).normal(3, 2, (500, 5)), columns=[*"abcdy"])
    return frame.assign(y=frame.y + 2 * frame.a - frame.b)


@pytest.fixture(scope="module", params=["simulated", "letter"])
def labelled(request, real):
    if request.param == "letter":
        frame = pd.read_parquet(real("letter/letter.parquet"))
        return frame.drop(columns="lettr"), frame.lettr.astype(str).to_numpy(object)
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=600)
    counts = rng.poisson(rng.uniform(2, 9, (3, 4))[classes])
    return pd.DataFrame(counts, columns=[*"abcd"]), np.array([*"pqr"], object)[classes]


def split(frame):
    return ElementsTable().learn(frame), frame.iloc[:, :-1], frame.iloc[:, -1]


def shops(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"shop": rng.choice([*"abc"], rows), "x": rng.normal(size=rows)})
    return frame.assign(y=frame.x + 3 * (frame.shop == "b") + rng.normal(size=rows))


@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_agrees_with_statsmodels(quantities, intercept):
    table, X, y = split(quantities)
    ours = modeler.ols(table, y.name, intercept=intercept)
    theirs = sm.OLS(y, sm.add_constant(X) if intercept else X).fit()
    first = slice(0 if intercept else 1, None)
    agree([ours.intercept, *ours.coefficients][first], theirs.params)
    agree([ours.intercept_error, *ours.standard_errors][first], theirs.bse)
    agree([ours.intercept_p_value, *ours.p_values][first], theirs.pvalues)
    agree([ours.r_squared, ours.adjusted_r_squared], [theirs.rsquared, theirs.rsquared_adj])
    agree(ours.f_statistic, theirs.fvalue)
    assert_allclose(ours.predict(X), theirs.fittedvalues, atol=AGREEMENT)


@pytest.mark.parametrize(
    ("method", "parameters", "peer"),
    [
        (modeler.ridge, {"alpha": 30}, linear_model.Ridge(30)),
        (modeler.svr, {"C": 0.1}, linear_model.Ridge(10)),
        (modeler.lasso, {"alpha": 0.5}, linear_model.Lasso(0.5)),
        (
            modeler.elastic_net,
            {"alpha": 0.2, "l1_ratio": 0.7},
            linear_model.ElasticNet(0.2, l1_ratio=0.7),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_penalised_fits_agree_with_scikit_learn(quantities, method, parameters, peer):
    table, X, y = split(quantities)
    if hasattr(peer, "precompute"):
        peer.set_params(precompute=True, tol=1e-16, max_iter=20_000)
    ours, theirs = method(table, y.name, **parameters), peer.fit(X, y)
    agree([ours.intercept, *ours.coefficients], [theirs.intercept_, *theirs.coef_])
    agree(ours.r_squared, theirs.score(X, y))
    assert ((ours.coefficients == 0) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize("method", [modeler.ridge, modeler.lasso, modeler.elastic_net, modeler.svr])
def test_default_penalties_do_not_depend_on_units(method):
    frame = shops()
    tiny = frame.assign(x=frame.x * 1e-9, y=frame.y * 1e6)
    fits = [method(ElementsTable().learn(rows), "y") for rows in (frame, tiny)]
    agree(fits[0].predict(frame), fits[1].predict(tiny) / 1e6)
    assert fits[0].r_squared > 0.7 and not fits[0].notes


@pytest.mark.parametrize(
    ("method", "peer"),
    [
        (modeler.lda, discriminant_analysis.LinearDiscriminantAnalysis("lsqr")),
        (modeler.qda, discriminant_analysis.QuadraticDiscriminantAnalysis()),
        (modeler.gaussian_nb, naive_bayes.GaussianNB()),
        (modeler.multinomial_nb, naive_bayes.MultinomialNB()),
    ],
)
def test_classifiers_agree_with_scikit_learn(labelled, method, peer):
    X, y = labelled
    ours = method(ElementsTable(label="y").learn(X.assign(y=y)), "y")
    agree(ours.predict_proba(X), peer.fit(X, y).predict_proba(X))
    assert (ours.predict(X) == peer.predict(X)).all()


def test_the_proximal_svm_is_ridge_on_signs(labelled):
    X, y = labelled
    ours = modeler.svm(ElementsTable().learn(X.assign(y=y)), "y", C=0.5)
    theirs = linear_model.RidgeClassifier(2).fit(X.astype(float), y)
    agree(ours.decision_function(X), theirs.decision_function(X.astype(float)))
    assert (ours.predict_proba(X).argmax(axis=1) == ours.decision_function(X).argmax(axis=1)).all()


def test_naive_bayes_counts_categories():
    frame = shops().assign(y=lambda rows: np.where(rows.y > 1, "high", "low"))
    codes = frame.shop.map("abc".index).to_frame()
    theirs = naive_bayes.CategoricalNB().fit(codes, frame.y).predict_proba(codes)
    fit = modeler.gaussian_nb(ElementsTable().learn(frame), "y")
    agree(fit.predict_proba(frame[["shop"]]), theirs)


def test_components_agree_with_scikit_learn(quantities):
    ours, theirs = modeler.pca(split(quantities)[0], count=3), PCA(3, svd_solver="full")
    assert_allclose(ours.transform(quantities), theirs.fit_transform(quantities), atol=AGREEMENT)
    agree(ours.explained_variance, theirs.explained_variance_)
    agree(ours.explained_variance_ratio, theirs.explained_variance_ratio_)


def test_forward_selection_takes_the_best_next_feature(quantities):
    table, X, y = split(quantities.iloc[:5000])
    chosen = []
    for step in modeler.forward_selection(table, y.name, count=3):
        fits = {n: sm.OLS(y, sm.add_constant(X[[*chosen, n]])).fit() for n in X if n not in chosen}
        chosen.append(max(fits, key=lambda name: fits[name].rsquared))
        assert step.name == chosen[-1]
        agree(step.r_squared, fits[step.name].rsquared)
    assert len(chosen) == 3


def test_forward_selection_stops_before_noise():
    frame = shops().assign(noise=np.random.default_rng(1).normal(size=400))
    steps = modeler.forward_selection(ElementsTable().learn(frame), "y")
    assert [step.name for step in steps] == ["shop=b", "x"]


@pytest.mark.parametrize("method", [modeler.ridge, modeler.lasso])
def test_validation_equals_refitting_on_the_other_folds_rows(method):
    frame = shops(120)
    frame.loc[::7, "x"], frame.loc[::11, "y"], frame.loc[1, "shop"] = np.nan, np.nan, "rare"
    new = lambda: ElementsTable(label="y", folds=4)  # noqa: E731
    folds = np.array([next(iter(new().learn(frame[i : i + 1]).ledger.parts)) for i in range(120)])
    expected = []
    for fold in "0123":
        fit = method(ElementsTable().learn(frame[(folds != fold) & frame.y.notna()]), "y")
        expected.append(np.mean((fit.predict(frame[folds == fold]) - frame.y[folds == fold]) ** 2))
    agree(modeler.cross_validate(new().learn(frame), method, "y").errors, expected)


def agree_with_formula(ours, formula, frame):
    theirs = sm.OLS.from_formula(formula, frame).fit()
    columns = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()]
    agree([line[1:] for line in ours.estimates()], np.column_stack(columns))
    agree([ours.rows, ours.f_p_value], [theirs.nobs, theirs.f_pvalue])


def test_a_category_is_coded_against_its_commonest_value():
    frame = shops()
    frame.loc[:80, "shop"], frame.loc[0, "shop"] = "c", " typo"
    ours = modeler.ols(ElementsTable().learn(frame), "y")
    assert [term.name for term in ours.references] == ["shop=c"] and not ours.notes
    agree_with_formula(ours, "y ~ C(shop, Treatment('c')) + x", frame)
    agree(ours.predict({"shop": ["new"], "x": [None]}), [frame.y.mean()])


def with_gaps(columns, rows=2000):
    """y depends on b alone, and a goes with b."""
    rng = np.random.default_rng(1)
    frame = shops(rows).assign(b=rng.normal(size=rows))
    frame = frame.assign(a=frame.b + rng.normal(size=rows), y=frame.b + rng.normal(size=rows))
    for name in columns:
        frame.loc[rng.random(rows) < 0.3, name] = np.nan
    return frame


@pytest.mark.parametrize("settings", [{}, {"label": "y", "folds": 3}, {"label": "shop"}])
@pytest.mark.parametrize("features", ["a,b", "a", "shop,x,a,b"])
def test_least_squares_leaves_out_incomplete_rows_as_statsmodels_does(settings, features):
    frame = with_gaps(["b", "shop", "x", "y"])
    ours = modeler.ols(ElementsTable(**settings).learn(frame), "y", features)
    shop = "".join(f"C(shop, Treatment('{term.level}'))" for term in ours.references)
    agree_with_formula(ours, f"y ~ {features.replace(',', '+').replace('shop', shop)}", frame)


def test_complete_cases_survive_more_patterns_than_are_kept_apart():
    frame = with_gaps(["a", "b", "shop", "x", "y"])
    table = ElementsTable().learn(frame[:700])
    table.merge(ElementsTable().learn(frame[700:]))
    table.forget(frame[500:900])
    rest = frame.drop(range(500, 900)).dropna()
    agree(modeler.ols(table, "y").p_values, modeler.ols(ElementsTable().learn(rest), "y").p_values)


def test_rows_from_before_a_column_came_are_incomplete():
    frame = with_gaps(["x"])
    table = ElementsTable().learn(frame[:500].drop(columns="b")).learn(frame[500:])
    agree_with_formula(modeler.ols(table, "y", "a,b"), "y ~ a + b", frame[500:])
    agree_with_formula(modeler.ols(table.shrink("b"), "y", "a,x"), "y ~ a + x", frame)


@pytest.mark.parametrize(("known", "words"), [(False, "can't tell"), (True, "--ignore 'my z'")])
def test_filled_gaps_get_no_tests(known, words):
    frame = with_gaps(["b"]).assign(**{"my z": [1.0, 2.0] + [None] * 1998})
    fit = modeler.ols(ElementsTable(complete_cases=known).learn(frame), "y")
    assert np.isnan(fit.p_values).all() and words in fit.notes[0] and fit.r_squared > 0.3


def test_missing_features_are_filled_with_their_means_and_missing_targets_left_out():
    frame = shops().assign(z=lambda rows: rows.y + np.random.default_rng(1).normal(1e6, 1, 400))
    frame.loc[::5, "x"], frame.loc[::3, "z"], frame.loc[::7, "y"] = np.nan, np.nan, np.nan
    ours = modeler.ridge(ElementsTable(label="y").learn(frame), "y", "x,z", alpha=0)
    known = frame[frame.y.notna()]
    X = SimpleImputer().fit_transform(known[["x", "z"]])
    theirs = linear_model.LinearRegression().fit(X, known.y)
    agree(ours.coefficients, theirs.coef_)
    assert_allclose(ours.predict(known), theirs.predict(X), atol=AGREEMENT)


def test_a_target_with_gaps_that_was_not_the_label_is_fitted_approximately_and_says_so():
    frame = shops(20_000)
    frame.loc[::2, "y"] = np.nan
    ours = modeler.ols(ElementsTable(complete_cases=False).learn(frame), "y")
    exact = modeler.ols(ElementsTable().learn(frame.dropna()), "y")
    assert_allclose(ours.predict(frame), exact.predict(frame), atol=0.15)
    assert "approximate" in ours.notes[0] and ours.degrees_of_freedom == exact.degrees_of_freedom


def test_the_approximation_holds_where_features_go_missing_with_the_target(real):
    columns = ["dep_delay", "distance", "air_time", "arr_delay"]
    frame = pd.read_parquet(real("nycflights13/flights.parquet"), columns=columns)
    ours, exact = (
        modeler.ridge(ElementsTable().learn(f), "arr_delay") for f in (frame, frame.dropna())
    )
    assert_allclose(ours.coefficients, exact.coefficients, rtol=0.01)


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        (lambda rows: rows.assign(again=rows.x), r"again (with x)"),
        (lambda rows: pd.get_dummies(rows, dtype=float), "shop_c (with shop_a, shop_b)"),
        (lambda rows: rows.assign(scaled=rows.x * 0.1 + 0.3), "scaled (with x)"),
    ],
)
def test_collinear_columns_are_named_and_predictions_are_right(extra, named, caplog):
    frame = shops()
    with caplog.at_level(logging.WARNING, "eddyline"):
        fit = modeler.ols(ElementsTable().learn(extra(frame)), "y")
    agree(fit.predict(extra(frame)), modeler.ols(ElementsTable().learn(frame), "y").predict(frame))
    assert named in caplog.text


@pytest.mark.parametrize("method", [modeler.lda, modeler.qda, modeler.gaussian_nb, modeler.svm])
def test_a_feature_that_separates_the_classes_perfectly_is_used(method):
    frame = shops().assign(is_b=lambda rows: rows.shop == "b", same=1.0)
    frame["y"] = np.where(frame.is_b, "yes", "no")
    fit = method(ElementsTable(label="y").learn(frame), "y")
    assert (fit.predict(frame) == frame.y).all() and np.isfinite(fit.predict_proba(frame)).all()


@pytest.mark.parametrize(
    ("fit", "words"),
    [
        (lambda table: modeler.qda(table, "shop"), '`label="shop"`'),
        (lambda table: modeler.lda(table, "y"), '`categorical="y"`'),
        (lambda table: modeler.ols(table, "shop"), "classifier"),
        (lambda table: modeler.ols(table, "y", "x,y"), "is the target"),
        (lambda table: modeler.ols(table, "y", "shops"), "No attribute"),
        (lambda table: modeler.ridge(table, "y", alpha=-1), "at least 0"),
        (lambda table: modeler.multinomial_nb(table, "shop"), "takes counts"),
        (lambda table: modeler.cross_validate(table, modeler.ols, "y"), "no folds"),
        (lambda table: modeler.ols(table.forget(shops()), "y"), "no rows"),
    ],
)
def test_what_cannot_be_fitted_is_refused(fit, words):
    with pytest.raises(InputError, match=words):
        fit(ElementsTable().learn(shops()))
