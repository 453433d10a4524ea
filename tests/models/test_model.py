import logging

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression

import eddyline as ed
from tests.laws import Laws


def shop(rng, rows):
    page, seconds = rng.choice(["home", "cart", "blog"], rows), rng.lognormal(size=rows)
    chance = np.where(page == "cart", 0.9, 0.1)
    return {"page": page, "seconds": seconds, "bought": rng.random(rows) < chance}


@pytest.fixture
def visits():
    return shop(np.random.default_rng(0), 5000)


class TestLaws(Laws):
    rows = 6000

    def new(self):
        return ed.Model("bought", budget="8KB")

    def data(self, rng, rows):
        late = [None if row < 4500 else f"v{rng.integers(5)}" for row in range(rows)]
        user = rng.integers(10**9, size=rows // 2).repeat(2).astype(str)
        return pa.table({**shop(rng, rows), "user_id": user, "late": pa.array(late, pa.string())})

    def feed(self, model, table):
        if len(table):
            model.partial_fit(table)

    def answers(self, model):
        probe = self.data(np.random.default_rng(9), self.rows)[-50:]
        return model.predict_proba(probe), [feature.to_dict() for feature in model.top_features()]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda d: pa.table(d).to_pylist()])
def test_every_kind_of_frame_gives_the_same_model(visits, frame):
    expected = ed.Model("bought").partial_fit(pa.table(visits)).predict_proba(visits)
    np.testing.assert_array_equal(
        ed.Model("bought").partial_fit(frame(visits)).predict_proba(visits), expected
    )


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("row", [0, 4500])
def test_one_wild_value_does_not_stop_learning(bad, row):
    x = np.random.default_rng(0).normal(size=6000)
    rows = {"x": x.copy(), "y": 100 + 10 * x}
    rows["x"][row] = rows["y"][row + 1] = bad
    predicted = ed.Model("y").partial_fit(rows).predict({"x": [-1.0, 1.0, bad]})
    assert np.isfinite(predicted).all()
    np.testing.assert_allclose(predicted[:2], [90, 110], atol=1)


def test_a_column_a_category_and_a_class_that_come_late_are_learned(visits):
    model = ed.Model("bought").partial_fit(
        {**visits, "bought": np.where(visits["bought"], "yes", "no")}
    )
    late = [
        {"page": "sale", "seconds": 1, "coupon": "none", "bought": "yes"},
        {"page": "sale", "seconds": 1, "coupon": "gift", "bought": "returned"},
    ]
    model.partial_fit(late * 500)
    assert model.predict(late).tolist() == ["yes", "returned"]
    assert model.classes_.tolist() == ["no", "returned", "yes"]


def test_columns_are_matched_by_name_and_an_absent_one_is_missing(visits, caplog):
    model = ed.Model("bought").partial_fit(visits)
    reordered = {" SECONDS": visits["seconds"], "Page": visits["page"]}
    np.testing.assert_array_equal(model.predict_proba(reordered), model.predict_proba(visits))
    absent = model.predict_proba({"page": ["cart"]})
    assert "seconds" in caplog.text
    np.testing.assert_array_equal(
        absent, model.predict_proba({"page": ["cart"], "seconds": [None]})
    )


def test_100_000_distinct_tokens_stay_within_the_budget():
    rows = {"text": [f"a{n} b{n} c{n} d{n}" for n in range(25_000)], "y": np.arange(25_000) % 2}
    model = ed.Model("y", budget="16KB", text="text").partial_fit(rows)
    assert model.nbytes <= 16 * 1024
    beside = sum(model.describe()["bytes_beside"].values())
    assert beside < 48 * 1024 and len(model.to_bytes()) < 2 * 16 * 1024 + beside


def test_names_survive_saving(tmp_path):
    ed.Model("y").partial_fit([{"word": "foo", "y": 1}]).save(tmp_path / "m.eddy")
    model = ed.load(tmp_path / "m.eddy").partial_fit([{"word": "bar", "y": 0}])
    assert {feature.name: feature.weight > 0 for feature in model.top_features()} == {
        "word=foo": True,
        "word=bar": False,
    }


@pytest.mark.parametrize(
    ("no", "yes"), [("no", "yes"), (False, True), (-1, 1), ("ham", "spam"), (1, 2), ("0", "1")]
)
def test_rare_positives_come_back_in_the_users_labels(no, yes):
    rare = np.arange(20_000) % 200 == 199
    rows = {"kind": np.where(rare, "rare", "usual"), "y": np.where(rare, yes, no)}
    model = ed.Model("y").partial_fit(rows)
    probe = {"kind": ["usual", "rare"]}
    assert model.predict(probe).tolist() == model.classes_.tolist() == [no, yes]
    assert model.predict_proba(probe)[1, 1] > 0.5
    assert {f.name: f.weight for f in model.top_features()}["kind=rare"] > 0


def test_common_values_do_not_take_the_blame_for_a_rare_class():
    rng = np.random.default_rng(0)
    rows = {name: rng.choice(["a", "b"], 20_000) for name in "pqrs"}
    model = ed.Model("y").partial_fit({**rows, "y": rng.random(20_000) < 0.005})
    assert abs(np.mean([feature.weight for feature in model.top_features(8)])) < 0.4  # of -5.3


def test_spellings_of_a_label_are_one_class():
    model = ed.Model("y").partial_fit({"x": list("aabb"), "y": ["Yes", "yes ", "NO", "no"]})
    assert len(model.classes_) == 2


def test_a_row_with_no_label_is_not_learned(visits):
    model = ed.Model("bought").partial_fit(visits)
    before = model.predict_proba(visits)
    model.partial_fit({**visits, "bought": [None] * 5000})
    np.testing.assert_array_equal(model.predict_proba(visits), before)


def test_a_column_that_gives_the_label_away_is_named(visits, caplog):
    with caplog.at_level(logging.WARNING):
        ed.Model("bought").partial_fit({**visits, "paid": visits["bought"] * visits["seconds"]})
    assert [record.message.split()[0] for record in caplog.records] == ['"paid"']


def test_models_merge_only_from_one_ancestor(visits):
    rng, ancestor = np.random.default_rng(1), ed.Model("bought").partial_fit(visits)
    merged, other = (ancestor.copy().partial_fit(shop(rng, 15_000)) for _ in range(2))
    merged.merge(other)
    assert merged.predict_proba({"page": ["cart"], "seconds": [1]})[0, 1] == pytest.approx(
        0.9, abs=0.05
    )
    with pytest.raises(ed.InputError, match="ancestor"):
        merged.merge(ed.Model("bought").partial_fit(shop(rng, 5000)))
    with pytest.raises(ed.InputError, match="seed"):
        merged.merge(ed.Model("bought", seed=1))


def test_counts_are_a_quantity_or_get_a_note(caplog):
    counts = np.random.default_rng(0).poisson(0.4, 5000).clip(0, 3)
    assert ed.Model("n_claims").fit({"x": counts % 2, "n_claims": counts}).learner.task == "regress"
    assert "--task" not in caplog.text
    ed.Model("y").fit({"x": counts % 2, "y": counts})
    assert "--task regress" in caplog.text


def test_large_labels_are_learned_and_impossible_ones_are_counted(caplog):
    rng = np.random.default_rng(0)
    large = np.arange(5000) % 250 == 249
    rows = {"kind": np.where(large, "large", "usual"), "y": rng.normal(1, 0.1, 5000) + 5e6 * large}
    assert ed.Model("y", "ols").fit(rows).predict({"kind": "large"}) == pytest.approx([5e6], 0.01)
    assert "Not learned" not in caplog.text
    ed.Model("y", "ols").fit({**rows, "y": np.where(large, 1e35, rows["y"])})
    assert "20 labels" in caplog.text


def test_a_delay_that_is_recorded_with_the_label_gets_a_warning(real, caplog):
    flights = pq.read_table(real("nycflights13/flights.parquet"))[:5000]
    ed.Model("arr_delay > 15").partial_fit(flights)
    assert [message.split()[0] for message in caplog.messages] == ['"dep_delay"']


class TestAsScikitLearnUsersExpect:
    X, y = load_iris(return_X_y=True, as_frame=True)

    @pytest.mark.parametrize(
        "form", [lambda X: X, np.array, lambda X: X.values.tolist(), csr_array]
    )
    def test_fit_learns_a_sorted_set_of_rows_with_no_warning_of_a_leak(self, form, caplog):
        model = ed.Model(task="classify").fit(form(self.X), self.y)
        assert np.mean(model.predict(form(self.X)) == self.y) > 0.9
        assert not caplog.messages

    def test_fit_starts_afresh_and_keeps_no_rows(self):
        model = ed.Model().fit(self.X[::2], self.y[::2]).fit(self.X, self.y)
        assert model.settled and model.to_bytes() == ed.Model().fit(self.X, self.y).to_bytes()

    def test_a_row_or_a_matrix_is_predicted_as_its_frame_is(self):
        model = ed.Model().partial_fit(self.X, self.y)
        expected = model.predict_proba(self.X)
        np.testing.assert_array_equal(model.predict_proba(self.X.iloc[70]), expected[70:71])
        np.testing.assert_array_equal(model.predict_proba(self.X.to_numpy()), expected)

    @pytest.mark.parametrize("empty", [X[:0], X.to_numpy()[:0], [], {"a": []}, pl.DataFrame()])
    def test_no_rows_teach_nothing_and_get_no_answers(self, empty):
        model = ed.Model().partial_fit(self.X, self.y).partial_fit(empty, [])
        assert model.rows == 150
        assert (model.predict(empty).shape, model.predict_proba(empty).shape) == ((0,), (0, 3))

    def test_weights_count_as_they_do_in_least_squares(self):
        X, y = self.X.iloc[:, :3], self.X.iloc[:, 3]
        weights = np.arange(150) % 4
        model = ed.Model(kind="ols").partial_fit(X[:50], y[:50])
        model.partial_fit(X[50:], y[50:], sample_weight=weights[50:])
        twin = LinearRegression().fit(X, y, np.r_[np.ones(50), weights[50:]])
        np.testing.assert_allclose(model.predict(X), twin.predict(X), atol=1e-8)

    @pytest.mark.parametrize("form", [lambda X: X, np.array])
    def test_a_matrix_of_another_width_is_refused(self, form):
        model = ed.Model().partial_fit(form(self.X), self.y)
        with pytest.raises(ed.InputError, match="X has 5 columns, and the model learned 4"):
            model.predict(np.ones((2, 5)))

    def test_labels_of_another_length_are_refused(self):
        with pytest.raises(ed.InputError, match="X has 150 rows and y has 149"):
            ed.Model().fit(self.X, self.y[1:])


def test_large_rows_settle_before_there_are_many(monkeypatch):
    monkeypatch.setattr("eddyline.sources.sizes.SAMPLE_BYTES", 100_000)
    rows = pa.table({"text": ["some words " * 100] * 120, "y": [0, 1] * 60})
    model = ed.Model("y").partial_fit(rows[:80])
    assert not model.settled and model.partial_fit(rows[80:]).settled


@pytest.mark.parametrize("option", ["label_delay", "label_time", "label_timeout", "labels", "wait"])
def test_an_option_that_would_be_ignored_is_refused(option):
    with pytest.raises(ed.InputError, match=f"would ignore {option}"):
        ed.Model("y", **{option: "banana"})


def test_the_positive_class_may_be_named(visits):
    labels = np.where(visits["bought"], "bought", "left")
    model = ed.Model("bought", positive="Bought").partial_fit({**visits, "bought": labels})
    assert model.predict_proba({"page": "cart", "seconds": 1})[0, 1] > 0.8
    assert {feature.name: feature.weight for feature in model.top_features()}["page=cart"] > 0


def test_a_wide_encoding_is_made_a_few_rows_at_a_time():
    rows = {f"note{n}": ["so good", "so bad"] for n in range(20)} | {"y": [0, 1]}
    pipeline = ed.Model("y", "knn", text=[name for name in rows if name != "y"]).fit(rows).pipeline
    assert pipeline.batch_rows * pipeline.rows(pa.table(rows)).dense[0].nbytes <= 32 << 20
