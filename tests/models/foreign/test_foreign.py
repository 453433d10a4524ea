"""Other libraries' learners in the loop, on simulated streams."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import eddyline as ed
from eddyline import InputError, Model
from eddyline.base.attachments import TRUST_VARIABLE
from eddyline.base.options import learning
from eddyline.models import AWMSketch, LightGBM
from tests.laws import Laws
from tests.models.history.test_history import drawn, followed, shops, stamps

pytest.importorskip("lightgbm")
river = pytest.importorskip("river.linear_model")

TIMED = {"label": "y", "time": "at"}
TREES = {"model": "lightgbm", "set": ["trees=20", "learning_rate=0.2"]}


@pytest.fixture(scope="module")
def table():
    return shops(2500)


@pytest.fixture
def new_process(monkeypatch):
    """Call it to forget the estimators that have been passed."""
    return lambda: monkeypatch.setattr(learning, "_ESTIMATORS", {})


class TestLightGBM(Laws):
    rows = 600

    def new(self):
        return LightGBM("64KB", trees=3)

    def data(self, rng, rows):
        X = rng.normal(size=(rows, 30))
        return X, X[:, 0] * X[:, 1] > 0

    def feed(self, model, data):
        model.partial_fit(*data)

    def answers(self, model):
        return model.describe(), model.predict_proba(np.eye(30))

    def test_size_is_bounded(self):
        model = self.new().partial_fit(*self.data(np.random.default_rng(0), 3000))
        assert 0.85 * 65_536 < model.nbytes <= 65_536


@pytest.mark.parametrize(
    "options",
    [
        TREES,
        {"model": make_pipeline(StandardScaler(), LogisticRegression(C=0.1))},
        {"model": SGDClassifier("log_loss", learning_rate="constant", eta0=0.02)},
        {"model": river.LogisticRegression()},
    ],
    ids=["lightgbm", "batch", "partial_fit", "river"],
)
def test_each_kind_learns_from_history_and_is_scored_as_it_goes(table, options):
    live, plain = (ed.learn(table, history=keys, **TIMED, **options) for keys in ("auto", "none"))
    assert live.progressive["auc"] > plain.progressive["auc"] + 0.02 > 0.6
    assert live.model.learner.left_alone()["log_loss"] < 0.8


def test_trees_find_what_a_line_cannot_and_are_saved_as_text(tmp_path):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, (2, 1500))
    rows = pa.table(
        {"x": x, "z": z, "y": np.array(["in", "out", "far"])[np.digitize(x**2 + z**2, [0.4, 0.9])]}
    )
    model = Model("y", **TREES).partial_fit(rows[:1200])
    assert np.mean(model.predict(rows[1200:]) == np.array(rows["y"][1200:])) > 0.88
    assert {feature.name for feature in model.top_features(2)} == {"x", "z"}
    model.settle(rows[:0])
    model.save(tmp_path / "m.eddy")
    assert [path.name for path in tmp_path.iterdir()] == ["m.eddy"]
    np.testing.assert_array_equal(
        ed.load(tmp_path / "m.eddy").predict_proba(rows), model.predict_proba(rows)
    )


def test_batches_do_not_matter_and_no_label_is_used_before_it_is_due(table):
    def scores(rows, cuts=()):
        model = Model("y", time="at", budget="128KB", **TREES)
        model.settle(table)
        return followed(model, rows, cuts=cuts)[0]

    whole = scores(table[:900])
    np.testing.assert_array_equal(whole, scores(table[:900], [1, 32, 33, 500]))
    flipped = np.array(table["y"][:900]) ^ (np.arange(900) >= 600)
    other = scores(table[:900].set_column(3, "y", pa.array(flipped)))
    assert np.flatnonzero((whole != other).any(axis=1))[0] >= 613


@pytest.mark.parametrize("estimator", [LinearSVC(), KNeighborsClassifier(40), AWMSketch("8KB")])
def test_an_estimator_may_lack_probabilities_need_many_rows_or_be_ours(estimator):
    table = shops(600, mood=0)
    model = ed.learn(table, label="y", features="x", model=estimator).model
    assert model.predict([{"x": 2.0}, {"x": -2.0}]).tolist() == [1, 0]
    assert not hasattr(estimator, "n_features_in_")


def test_a_regressor_gets_the_floor_and_intervals():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 1000)
    y = rng.poisson(x)
    model = ed.learn({"x": x, "y": y}, label="y", model=Ridge()).model
    found = ed.predict(model, {"x": [-2.0, 3.0]}, interval=0.9).table.to_pydict()
    assert found["prediction"] == pytest.approx([0, np.polyval(np.polyfit(x, y, 1), 3)], abs=0.01)
    assert found["lower"][1] < 1.5 < 5 < found["upper"][1]


def test_a_pickle_is_kept_apart_and_loaded_only_when_trusted(
    table, tmp_path, new_process, monkeypatch
):
    path = tmp_path / "m.eddy"
    model = ed.learn(table, model=DecisionTreeClassifier(max_depth=3), out=path, **TIMED).model
    expected = model.predict_proba(table[:50])
    assert b"sklearn" not in path.read_bytes()
    new_process()
    assert ed.load(path).describe()["estimator"] == "DecisionTreeClassifier"
    with pytest.raises(InputError, match="trust=True"):
        ed.predict(path, table[:50])
    np.testing.assert_array_equal(ed.load(path, trust=True).predict_proba(table[:50]), expected)
    monkeypatch.setenv(TRUST_VARIABLE, "1")
    assert ed.predict(path, table[:50]).table["probability"].to_pylist() == expected[:, 1].tolist()
    earlier = path.read_bytes()
    ed.load(path).partial_fit(table[:2000]).save(path)
    path.write_bytes(earlier)  # as if the save had been cut off between the two files
    np.testing.assert_array_equal(ed.load(path).predict_proba(table[:50]), expected)
    pickles = tmp_path / "m.eddy.estimators"
    pickles.write_bytes(pickles.read_bytes().replace(b"sklearn", b"sklearm"))
    with pytest.raises(InputError, match="trust=True"):
        ed.predict(path, table[:50])


def test_a_run_resumes_with_the_same_estimator_and_its_challenger_wins(tmp_path, new_process):
    rng = np.random.default_rng(0)
    x = rng.normal(size=12_000)
    y = drawn(rng, 3 * x * np.where(np.arange(len(x)) < 7000, 1, -1))
    table = pa.table({"at": stamps(np.arange(len(x)) * 12_000_000), "x": x, "y": y})
    options = {"window": "1h", "reference": "8h", "policy": "gated", "history": "none", **TIMED}
    ed.run(table[:5000], out=tmp_path, model=LogisticRegression(), **options)
    new_process()
    with pytest.raises(InputError, match="LogisticRegression"):
        ed.run(table, out=tmp_path, model=LogisticRegression(C=5), **options)
    result = ed.run(table, out=tmp_path, model=LogisticRegression(), **options)
    assert any(incident["retrained_at"] for incident in result.to_dict()["incidents"])
    assert result.model.predict([{"x": 2.0}]).tolist() == [0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": LogisticRegression}, "not its class"),
        ({"model": StandardScaler()}, "isn't a classifier"),
        ({"model": 3}, "not 3"),
        ({"model": "estimator"}, "the object itself"),
        ({"model": Ridge(), "task": "classify"}, "regress"),
        ({"model": KNeighborsClassifier(), "weight": "w"}, "can't weigh"),
        ({"model": "lightgbm", "budget": "8KB"}, "64 KB"),
    ],
)
def test_what_cannot_work_is_refused(table, options, words):
    with pytest.raises(InputError, match=words):
        ed.learn(table[:100].append_column("w", [np.full(100, 2.0)]), **TIMED, **options)
