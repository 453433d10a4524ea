import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge

from eddyline import InputError, Model
from eddyline.features.rows import ArrayRows
from eddyline.models.learner import Schedule
from eddyline.models.tabular.learner import TableLearner
from eddyline.models.tabular.methods import CLASSIFIERS, REGRESSIONS
from tests.laws import ForgetLaws, MergeLaws


def sales(rng, rows):
    shop, price = rng.choice([*"abc"], rows), rng.gamma(4, size=rows)
    sold = 9 - price + 3 * (shop == "b") + rng.normal(size=rows)
    grade = np.array(["Low", "Fair", "Good"])[np.digitize(sold, [5, 7.5])]
    price[rng.random(rows) < 0.05] = np.nan
    return pa.table({"shop": shop, "price": price, "sold": sold, "grade": grade})


PROBE = sales(np.random.default_rng(9), 200)


def model(kind, **options):
    return Model("sold" if kind in REGRESSIONS else "grade", kind, features="shop,price", **options)


class ModelLaws(ForgetLaws):
    rows = 9_000

    def new(self):
        return model(self.kind)

    def data(self, rng, rows):
        return sales(rng, rows)

    def feed(self, summary, data):
        if len(data):
            summary.partial_fit(data)

    def answers(self, summary):
        predict = summary.predict if self.kind in REGRESSIONS else summary.predict_proba
        return predict(PROBE), [feature.weight for feature in summary.top_features()]

    def mismatched(self):
        return {"label|model": model("svm"), "set": model(self.kind, set="window=9")}


class TestLeastSquares(ModelLaws):
    kind = "ols"


class TestQuadratic(ModelLaws):
    kind = "qda"


class TestArrays(MergeLaws):
    def new(self):
        return TableLearner("lasso")

    def data(self, rng, rows):
        X = rng.normal(size=(rows, 3))
        return X, X[:, 0] + rng.normal(size=rows)

    def feed(self, summary, data):
        summary.partial_fit(*data)

    def answers(self, summary):
        return summary.predict(np.eye(3))

    def mismatched(self):
        return {
            "alpha": TableLearner("lasso", alpha=1),
            "features": self.new().partial_fit([[1]], [1]),
        }


@pytest.mark.parametrize("kind", [*REGRESSIONS, *CLASSIFIERS])
def test_every_kind_beats_the_average_and_survives_strange_rows(kind):
    learned = model(kind).partial_fit(sales(np.random.default_rng(0), 2000))
    strange = {"shop": ["new", None, "a"], "price": [np.inf, 1e300, 1e50]}
    if kind in REGRESSIONS:
        assert np.std(learned.predict(PROBE) - PROBE["sold"]) < 0.6 * np.std(PROBE["sold"])
        assert np.isfinite(learned.predict(strange)).all()
    else:
        assert np.mean(learned.predict(PROBE) == PROBE["grade"].to_numpy()) > 0.55
        assert_allclose(learned.predict_proba(strange).sum(axis=1), 1)


def test_ridge_on_bike_rentals_is_scikit_learns(real):
    frame = pd.read_parquet(real("bike_sharing/hour.parquet"))
    names = ["hr", "temp", "hum", "windspeed"]
    ours = Model("cnt", "ridge", features=names, set="alpha=1").partial_fit(frame).predict(frame)
    assert_allclose(ours, Ridge().fit(frame[names], frame.cnt).predict(frame[names]), atol=1e-8)


def test_qda_on_letters_is_scikit_learns(real):
    frame = pd.read_parquet(real("letter/letter.parquet"))
    X, y = frame.drop(columns="lettr"), frame.lettr.astype(str)
    ours = Model("lettr", "qda").partial_fit(frame[:16_000]).predict_proba(X[16_000:])
    theirs = QuadraticDiscriminantAnalysis().fit(X[:16_000], y[:16_000]).predict_proba(X[16_000:])
    assert_allclose(ours, theirs, atol=1e-8)


def test_progressive_predictions_do_not_depend_on_batches():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 2)), np.repeat([0, 1, 0, 1, 2, 0], 150)

    def scores(cuts):
        learner, found = TableLearner("lda"), []
        for rows in np.split(np.arange(900), cuts):
            order = np.arange(len(rows))
            step = learner.step(
                ArrayRows(X[rows]), learner.supervision(y[rows]), Schedule(0, order, order)
            )
            found.append(np.pad(step, ((0, 0), (0, 3 - step.shape[1]))))
        return np.vstack(found)

    assert_allclose(scores([7, 300, 301, 640]), scores([]), atol=1e-12)


def test_weights_windows_and_renewal():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(500, 2)), rng.normal(size=500), rng.random(500)
    weighted = TableLearner("ols").partial_fit(X, y, weights)
    assert_allclose(weighted.predict(X), LinearRegression().fit(X, y, weights).predict(X))
    latest = LinearRegression().fit(X[-100:], y[-100:]).predict(X)
    assert_allclose(TableLearner("ols", window=100).partial_fit(X, y).predict(X), latest)
    assert_allclose(weighted.warm_clone().partial_fit(X[-100:], y[-100:]).predict(X), latest)


def test_weighted_least_squares_is_that_of_statsmodels():
    rows = PROBE.to_pandas().assign(w=np.random.default_rng(0).uniform(100, 400, 200))
    facts = Model("sold", "ols", features="price", weight="w").partial_fit(rows).describe()
    known = rows.dropna()
    theirs = sm.WLS.from_formula("sold ~ price", known, weights=known.w).fit()
    assert_allclose([line["standard_error"] for line in facts["coefficients"]], theirs.bse)
    ours = [facts[key] for key in ("rows_used", "adjusted_r_squared", "f_statistic", "f_p_value")]
    assert_allclose(ours, [len(known), theirs.rsquared_adj, theirs.fvalue, theirs.f_pvalue])
    assert f"{200 - len(known)} of 200 rows" in facts["notes"][0]


def test_a_number_crossed_with_itself_is_its_square():
    rows = {"x": np.arange(9) / 2, "y": 1 + (np.arange(9) / 2) ** 2}
    assert_allclose(Model("y", "ols", cross="x:x").partial_fit(rows).predict({"x": [10]}), 101)


def test_explanations_name_what_moved_the_prediction():
    learned = model("ols").partial_fit(sales(np.random.default_rng(0), 2000))
    rows = learned.pipeline.rows(pa.table({"shop": ["b", "a"], "price": [4.0, 20.0]}))
    first, second = learned.learner.explain(rows, 1)
    assert first.startswith("shop=b (+") and second.startswith("price (-")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": "ridge", "task": "classify"}, "predicts a quantity"),
        ({"kind": "lda"}, "more than 128 classes"),
        ({"kind": "ols", "set": "alpha=1"}, 'no parameter "alpha"'),
        ({"kind": "ridge", "set": "alpha=big"}, "wrong type"),
        ({"kind": "ridge", "set": "alpha=-1"}, "at least 0"),
        ({"kind": "ridge", "cross": "shop:price"}, "two numbers or two categories"),
        ({"kind": "ridge", "features": "shop", "text": "shop"}, '`model="auto"`'),
    ],
)
def test_what_a_table_model_cannot_do_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        Model("sold", **options).partial_fit(PROBE).top_features()
