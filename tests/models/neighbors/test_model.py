import numpy as np
import pyarrow as pa
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from eddyline import InputError, Model
from eddyline.features.rows import ArrayRows
from eddyline.models.learner import Schedule
from eddyline.models.neighbors.model import KNeighbors
from tests.laws import ForgetLaws, Laws

QUERIES = np.random.default_rng(9).normal(size=(40, 4))


class Bounded(Laws):
    growth = 16 / 15  # a full store drops a sixteenth of its points at a time

    def data(self, rng, rows):
        return rng.normal(size=(rows, 4)), rng.choice(["a", "b", "c"], rows)

    def feed(self, model, data):
        model.partial_fit(*data)

    def answers(self, model):
        return model.kneighbors(QUERIES), model.predict_proba(QUERIES), model.describe()


class TestWindow(Bounded):
    def new(self):
        return KNeighbors(budget="16KB")


class TestReservoir(Bounded):
    def new(self):
        return KNeighbors(metric="cosine", keep="reservoir", budget="16KB")


class TestWithinItsBudget(Bounded, ForgetLaws):
    growth = None

    def new(self):
        return KNeighbors(metric="manhattan", weights="distance")

    def mismatched(self):
        wider = self.new().partial_fit([[1, 2, 3, 4, 5]], ["a"])
        return {"metric": KNeighbors(), "task": KNeighbors(task="regress"), "width": wider}

    def test_forget_undoes_learn(self, rng):
        data, extra = self.data(rng, self.rows), self.data(rng, 500)
        model = self.fed(data).partial_fit(*extra)
        model.kneighbors(QUERIES)
        model.forget(*extra)
        np.testing.assert_array_equal(model.kneighbors(QUERIES), self.fed(data).kneighbors(QUERIES))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_votes_and_means_agree_with_scikit_learn(weights):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.integers(4, size=300)
    ours = KNeighbors(7, weights=weights).partial_fit(X, y).predict_proba(QUERIES)
    theirs = KNeighborsClassifier(7, weights=weights).fit(X, y).predict_proba(QUERIES)
    np.testing.assert_allclose(ours, theirs, atol=1e-12)
    ours = KNeighbors(7, weights=weights, task="regress").partial_fit(X, y).predict(QUERIES)
    np.testing.assert_allclose(
        ours, KNeighborsRegressor(7, weights=weights).fit(X, y).predict(QUERIES)
    )


@pytest.mark.parametrize("keep", ["window", "reservoir"])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_a_schedule_predicts_each_row_from_just_the_labels_due(keep, task):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.integers(2, size=300)
    settings = {"k": 3, "task": task, "smooth": True, "budget": "4KB", "keep": keep}
    due = np.maximum(np.arange(300) - 7, 0)
    model, plain, expected = KNeighbors(**settings), KNeighbors(**settings), []
    scores = model.step(ArrayRows(X), model.supervision(y), Schedule(0, np.arange(300), due))
    for row in range(300):
        if due[row]:
            plain.partial_fit(X[row - 8 : row - 7], y[row - 8 : row - 7])
        expected.append(plain.scores(ArrayRows(X[row : row + 1]))[0])
    np.testing.assert_allclose(scores, expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_timestamps_keep_their_small_differences(metric):
    rows = np.zeros((4, 16))
    rows[:, 0] = 1.7e9 + np.array([0, 3, 1, 0.9])
    distances, ids = KNeighbors(3, metric).partial_fit(rows[:3], [0, 1, 2]).kneighbors(rows[3:])
    assert ids.tolist() == [[2, 0, 1]]
    np.testing.assert_allclose(distances, [[0.1, 0.9, 2.1]], atol=1e-6)


def test_more_neighbours_than_points_gives_the_points_there_are():
    model = KNeighbors(k=10).partial_fit([[0], [1], [3]], ["a", "b", "b"])
    assert model.kneighbors([[0]])[1].tolist() == [[0, 1, 2]]
    np.testing.assert_allclose(model.predict_proba([[0]]), [[1 / 3, 2 / 3]])
    assert KNeighbors().kneighbors([[0]])[1].shape == (1, 0)


def test_a_zero_vector_is_at_cosine_distance_one_from_everything():
    model = KNeighbors(2, "cosine", "distance").partial_fit([[0, 0], [2, 0]], ["a", "b"])
    assert model.kneighbors([[0, 0], [1, 0]])[0].tolist() == [[1, 1], [0, 1]]
    assert model.predict([[0, 0], [1, 0]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_a_query_equal_to_a_point_takes_its_label_under_distance_weights(metric):
    model = KNeighbors(3, metric, "distance")
    model.partial_fit([[0.1, 0.7], [0.1, 0.71], [0.11, 0.7]], ["own", "other", "other"])
    assert model.predict_proba([[0.1, 0.7]]).tolist() == [[0, 1]]


@pytest.mark.parametrize("labels", ["abab", "baba", "zaaz", "azza"])
def test_a_tied_vote_goes_to_the_nearer_neighbour(labels):
    model = KNeighbors(4).partial_fit([[4], [3], [2], [1]], list(labels))
    assert model.predict([[0], [5]]).tolist() == [labels[-1], labels[0]]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_a_wild_row_spoils_nothing(metric):
    X = [[np.nan, np.inf], [1e308, -1e308], [1, 1], [1, 1.1]]
    model = KNeighbors(2, metric, "distance").partial_fit(X, ["a", "a", "b", "b"])
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.predict([[1, 1.05]]).tolist() == ["b"]


def test_a_full_window_keeps_the_latest_rows_and_says_so_once(caplog):
    model = KNeighbors(budget="4KB").partial_fit(np.arange(5_000.0)[:, None], np.zeros(5_000))
    _, ids = model.kneighbors([[5_000]], k=1_000)
    assert ids.tolist() == [list(range(4_999, 4_999 - len(model), -1))]
    assert len(model) > 90 and model.nbytes <= 4_096
    assert caplog.text.count("is full") == 1


def test_a_reservoir_is_uniform_even_after_a_merge():
    settings = {"budget": "80KB", "keep": "reservoir"}
    model = KNeighbors(**settings).partial_fit(np.zeros((30_000, 1)), np.zeros(30_000))
    model.merge(KNeighbors(**settings).partial_fit(np.zeros((10_000, 1)), np.zeros(10_000)))
    _, ids = model.kneighbors([[0]], k=10_000)
    np.testing.assert_allclose(np.bincount(ids[0] // 10_000) / ids.size, 0.25, atol=0.03)
    assert 1_800 < ids.size <= 2_048


def test_the_default_budget_holds_100_000_rows(caplog):
    assert len(KNeighbors().partial_fit(np.zeros((100_000, 8)), np.zeros(100_000))) == 100_000
    assert KNeighbors()._store.capacity(width=1_000) == 100_000
    assert not caplog.text


def test_forgetting_takes_one_point_for_each_row_and_reports_the_rest(caplog):
    model = KNeighbors().partial_fit([[1], [1], [1], [2]], ["a", "a", "b", "a"])
    model.forget([[1], [2]], ["a", "unknown"])
    assert model.kneighbors([[0]])[1].tolist() == [[0, 2, 3]]
    assert model.classes_.tolist() == ["a", "b"]
    assert "1 of the rows" in caplog.text


def test_an_explanation_lists_the_neighbours():
    model = KNeighbors().partial_fit([[0], [1], [5]], ["a", "b", "c"])
    assert model.explain(ArrayRows([[0.75]]), 2) == ["row 2 (b) at 0.25; row 1 (a) at 0.75"]


@pytest.mark.parametrize(
    "settings",
    [
        {"k": 0},
        {"k": "a"},
        {"smooth": "no"},
        {"k": 2.5},
        {"metric": "l7"},
        {"recall": 95},
        {"columns": [2]},
        {"budget": 10},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        KNeighbors(**settings).partial_fit([[1, 2]], [0])


def test_another_number_of_columns_is_refused():
    with pytest.raises(InputError, match="3 columns"):
        KNeighbors().partial_fit([[1, 2]], [0]).predict([[1, 2, 3]])


def test_smoothing_leaves_no_class_impossible_and_changes_no_prediction():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 4)), rng.choice(3, 500, p=[0.8, 0.15, 0.05])
    plain, smooth = (KNeighbors(2, smooth=on).partial_fit(X, y) for on in (False, True))
    np.testing.assert_array_equal(smooth.predict(QUERIES), plain.predict(QUERIES))
    np.testing.assert_allclose(smooth.predict_proba(QUERIES).sum(axis=1), 1)
    assert smooth.predict_proba(QUERIES).min() == pytest.approx((y == 2).mean() / 3)


def test_on_a_table_no_unit_dominates():
    rng = np.random.default_rng(0)
    rows = {"cents": rng.normal(0, 1e6, 2_000), "share": rng.normal(0, 1e-3, 2_000)}
    model = Model("high", "knn").partial_fit(rows | {"high": rows["share"] > 0})
    assert model.predict({"cents": [0, 0], "share": [-1e-3, 1e-3]}).tolist() == [False, True]
    assert model.predict_proba({"cents": [0], "share": [1e-3]}).min() > 0


def test_points_are_recoded_as_the_other_encoder_would_have_encoded_them():
    rng = np.random.default_rng(0)
    here = {"x": rng.normal(0, 2, 300), "c": rng.choice(["a", "b"], 300), "y": np.zeros(300)}
    there = {"x": rng.normal(3, 1, 300), "c": rng.choice(["b", "z", "q"], 300), "y": np.ones(300)}
    ours, theirs = (Model("y", "knn").partial_fit(rows).pipeline for rows in (here, there))
    recoded = theirs.learner.recoded(theirs.encoder, ours.encoder)
    distances, ids = recoded.kneighbors(ours.rows(pa.table(there)).dense, k=1)
    assert ids.ravel().tolist() == list(range(300)) and distances.max() < 1e-6


def test_table_models_learned_apart_merge_by_union():
    rng = np.random.default_rng(0)
    parts = [{"x": rng.normal(mean, 1, 4_100), "y": [f"near {mean}"] * 4_100} for mean in (0, 5)]
    ours, theirs = (Model("y", "knn").partial_fit(rows) for rows in parts)
    ours.merge(theirs)
    assert len(ours.learner) == 8_200
    assert ours.predict({"x": [0.5, 4.5]}).tolist() == ["near 0", "near 5"]
