import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier, SGDRegressor

from eddyline import InputError
from eddyline.features.rows import ArrayRows
from eddyline.models import AWMSketch, Committee, Uncompressed
from eddyline.models.linear.race import PULL, RACERS, Race
from tests.models.linear.streams import progressive, topics, words
from tests.models.linear.twin import Twin


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def weights_of(model, columns, head=1):
    return model.weights.of(np.arange(1, columns + 1, dtype=np.uint32), head, model.rule)


def twin_of(model, X, y, rates, longest, **penalties):
    twin = Twin(
        len(model.weights.table.keys), model.weights.table.cells, rates, longest, **penalties
    )
    for start, stop, label in zip(X.indptr, X.indptr[1:], y.tolist(), strict=False):
        twin.learn(
            dict(zip(X.indices[start:stop].tolist(), X.data[start:stop], strict=True)), label
        )
    return twin


def assert_agree(model, twin):
    assert model.weights.table.keys.tolist() == twin.keys
    assert all(twin.keys), "the stream should be long enough to evict"
    held = model.weights.table.entries[: len(twin.entries), : len(twin.rates)]
    expected = [entry.weights for entry in twin.entries]
    np.testing.assert_allclose(held * model.weights.progress.scale, expected, atol=1e-4)
    np.testing.assert_allclose(model.weights.biases[1], twin.bias.weights, atol=1e-4)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0, 1e-2), (1e-4, 1e-3)])
def test_the_kernel_agrees_with_its_plain_twin(rng, adaptive, l1, l2):
    X, y = words(rng, 300)
    model = AWMSketch("1KB", learning_rate=0.25, adaptive=adaptive, l1=l1, l2=l2).partial_fit(X, y)
    rates = [(0, 0.25) if adaptive else (0.25, 0)]
    assert_agree(model, twin_of(model, X, y, rates, 64, l1=l1, l2=l2))


@pytest.mark.parametrize("lasting", [False, True])
def test_racers_agree_with_the_twin(rng, monkeypatch, lasting):
    monkeypatch.setattr(Race, "review", lambda race, weights: None)  # the shares stay even
    X, y = words(rng, 300)
    model = Committee("1KB", lasting=lasting).partial_fit(X, y)
    assert_agree(model, twin_of(model, X, y, RACERS.tolist(), 1, pull=PULL * lasting))


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("kind", [AWMSketch, Committee])
def test_the_kernel_for_two_classes_gives_the_bits_of_the_one_for_many(rng, kind, delay):
    X, y = words(rng, 500)
    two, many = kind("4KB"), kind("4KB")
    two.classes.encode([0, 1])
    many.classes.encode([0, 1, 2])  # the third is known, and never learned
    scores = [progressive(model, X, y, delay) for model in (two, many)]
    np.testing.assert_array_equal(scores[0], scores[1][:, :2])
    assert two.weights.table.entries.tobytes() == many.weights.table.entries.tobytes()
    np.testing.assert_array_equal(*(model.scores(ArrayRows(X))[:, :2] for model in (two, many)))


def test_a_snapshot_gives_the_same_scores_from_less(rng):
    X, y = words(rng, 500)
    model = Committee("64KB").partial_fit(X, y)
    snapshot = model.snapshot()
    np.testing.assert_array_equal(snapshot.predict_proba(X), model.predict_proba(X))
    assert snapshot.bytes_beside["racers"] == 0 < model.bytes_beside["racers"]
    assert model.top_features(1)[0].name


@pytest.mark.parametrize(("ours", "theirs"), [("logistic", "log_loss"), ("hinge", "hinge")])
def test_the_exact_model_is_scikit_learns_sgd_with_row_and_class_weights(rng, ours, theirs):
    X, y = words(rng, 500, vocabulary=100)
    X, rows, classes = X.toarray(), rng.uniform(0, 2, len(y)), {0: 1, 1: 3}
    model = Uncompressed(loss=ours, l2=0, class_weight=classes).partial_fit(X, y, rows)
    peer = SGDClassifier(
        theirs,
        penalty=None,
        learning_rate="constant",
        eta0=0.1,
        shuffle=False,
        class_weight=classes,
    ).partial_fit(X, y, classes=[0, 1], sample_weight=rows)
    np.testing.assert_allclose(weights_of(model, 104)[:, 0], peer.coef_[0], atol=1e-4)


def test_squared_loss_is_scikit_learns_too(rng):
    X = rng.random((300, 4))
    y = X @ [1, -2, 3, 0] + 5
    peer = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.1, shuffle=False)
    model = Uncompressed(loss="squared", l2=0).partial_fit(X, y)
    np.testing.assert_allclose(model.predict(X), peer.partial_fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("l2", [0, 1e-3])
def test_l1_gives_exact_zeros_and_keeps_the_real_weights(rng, l2):
    X, y = words(rng, 3200, vocabulary=1000)
    weights = weights_of(Uncompressed(l1=2e-3, l2=l2).partial_fit(X, y), 1004)[:, 0]
    assert np.mean(weights[4:] == 0) > 0.7
    assert np.abs(weights[:4]).min() > 1.5


@pytest.mark.parametrize("rows", [1000, 20_011])
@pytest.mark.parametrize("settings", [{}, {"adaptive": True}, {"task": "regress"}])
def test_l1_keeps_the_two_of_fifty_normal_columns_that_matter(rng, rows, settings):
    X = rng.normal(size=(rows, 50))
    signal = 2 * X[:, 0] - 2 * X[:, 1]
    y = (
        signal + rng.normal(0, 0.3, rows)
        if "task" in settings
        else signal > rng.logistic(size=rows)
    )
    model = AWMSketch(l1=0.05, **settings).partial_fit(X, y)
    kept = [feature.name for feature in model.top_features(50)]
    assert set(kept[:2]) == {"0", "1"}
    assert len(kept) == np.count_nonzero(model.coefficients(50)[0]) <= 4


@pytest.mark.parametrize("kind", [AWMSketch, Committee])
@pytest.mark.parametrize("mean", [0.1, 3, 500])
def test_the_poisson_loss_finds_effects_that_multiply(rng, kind, mean):
    X = rng.integers(2, size=(30_000, 2))
    model = kind(loss="poisson", **({} if kind is Committee else {"learning_rate": 0.005}))
    model.partial_fit(X, rng.poisson(mean * 2.0 ** X[:, 0] / 3.0 ** X[:, 1]))
    expected = mean * np.array([1, 2, 2 / 3])
    np.testing.assert_allclose(model.predict([[0, 0], [1, 0], [1, 1]]), expected, rtol=0.2)
    with pytest.raises(InputError, match="below 0"):
        model.partial_fit(X[:1], [-1])


@pytest.mark.parametrize("kind", [AWMSketch, Committee])
def test_no_prediction_is_below_zero_until_a_label_is(rng, kind):
    X = rng.random((2000, 1))
    model = kind(task="regress").partial_fit(X, 10 * X[:, 0])
    assert model.predict([[-1]]) == 0
    assert model.intervals(np.zeros(1), 0.9)[0] == 0
    assert model.partial_fit([[0]], [-0.1]).predict([[-1]]) < -5


@pytest.mark.parametrize("kind", [AWMSketch, Committee])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_coefficients_give_the_margins_and_the_predictions(rng, kind, task):
    X = rng.normal(size=(500, 3))
    model = kind(task=task).partial_fit(X, np.sign(X @ [1, -2, 0]))
    weights, intercepts = model.coefficients(3)
    margins = X @ weights[-1] + intercepts[-1]
    np.testing.assert_allclose(model.margins(ArrayRows(X))[:, -1], margins, atol=1e-4)
    expected = margins if task == "regress" else 1 / (1 + np.exp(-margins))
    np.testing.assert_allclose(model.scores(ArrayRows(X))[:, -1], expected, atol=1e-4)


@pytest.mark.parametrize("kind", [AWMSketch, Committee])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_extreme_weights_and_labels_leave_later_answers_finite(rng, kind, task):
    X, y = words(rng, 300)
    model = kind("8KB", task=task).partial_fit(X, y)
    rows = ArrayRows(X[:3] * 1e30)
    labels = model.supervision([1, 0, 1] if task == "classify" else [1e30, -1e30, 1e-300])
    model.learn(rows, labels._replace(weights=np.array([1e40, np.inf, 1e-300])))
    assert np.isfinite(progressive(model, X, y)).all()


@pytest.mark.parametrize("factor", [2, 1e4, 1e-4])
def test_a_quantity_is_followed_when_its_unit_changes(rng, factor):
    X = rng.normal(size=(20_000, 2))
    y = (100 + 10 * X[:, 0] + rng.normal(size=len(X))) * np.where(
        np.arange(len(X)) < 3000, 1, factor
    )
    model = Committee("8KB", task="regress").partial_fit(X, y)
    expected = np.array([90, 110]) * factor
    np.testing.assert_allclose(model.predict([[-1, 0], [1, 0]]), expected, rtol=0.03, atol=1)


def test_strong_l2_outlasts_the_underflow_of_its_scale(rng):
    X, y = words(rng, 4000)
    model = AWMSketch(learning_rate=1, l2=0.999).partial_fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()
    assert {feature.name for feature in model.top_features(4)} == set("0123")


@pytest.mark.parametrize("settings", [{}, {"loss": "hinge"}, {"negatives": 3}])
def test_many_classes_are_learned_and_each_has_its_top_feature(rng, settings):
    X, y = topics(rng, 4000, 12)
    model = AWMSketch("16KB", learning_rate=0.3, **settings).partial_fit(X, y)
    assert np.mean(model.predict(X) == y) > 0.99
    assert sorted((f.label, f.name) for f in model.top_features(12)) == sorted(
        (str(label), str(label)) for label in range(12)
    )
    each = model.class_features(2)
    assert [each[str(c)][0].name for c in range(12)] == [str(c) for c in range(12)]
    assert {len(features) for features in each.values()} == {2}


def test_noise_contrastive_training_updates_only_the_sampled_classes(rng):
    X, y = topics(rng, 2000, 200)
    model = AWMSketch(negatives=4).partial_fit(X, y)
    before = model.weights.biases.copy()
    model.partial_fit(X[:1], y[:1])
    assert 2 <= np.count_nonzero(model.weights.biases != before) <= 5


def test_noise_contrastive_probabilities_tend_to_the_true_ones(rng):
    shares = np.array([0.4, 0.2, 0.1, 0.1, 0.1, 0.05, 0.05])
    y = rng.choice(7, size=20_000, p=shares)
    model = AWMSketch(negatives=2, learning_rate=0.005).partial_fit(np.ones((len(y), 1)), y)
    np.testing.assert_allclose(model.predict_proba([[1]])[0], shares, atol=0.03)


@pytest.mark.parametrize("kind", [AWMSketch, Committee])
def test_balanced_classes_move_a_rare_label_towards_even_odds(rng, kind):
    X, y = np.ones((5000, 1)), rng.random(5000) < 0.05
    assert progressive(kind(), X, y)[1000:, 1].mean() < 0.08
    assert progressive(kind(class_weight="balanced"), X, y)[1000:, 1].mean() > 0.35


@pytest.mark.parametrize("kind", [AWMSketch, Committee])
def test_heavy_rows_do_not_make_a_regression_diverge(rng, kind):
    X = rng.random((3000, 3))
    y = X @ [1, 2, 3]
    model = kind(task="regress").partial_fit(X, y, rng.uniform(100, 1e5, len(y)))
    assert np.abs(model.predict(X) - y).mean() < 0.2


def test_an_explanation_lists_what_moved_the_log_odds_most(rng):
    X, y = words(rng, 2000)
    model, row = AWMSketch().partial_fit(X, y), np.array([[0, 1, 0.5, 0.1], [0, 0, 0, 0]])
    effects = weights_of(model, 4)[:, 0] * row[0]
    assert model.explain(ArrayRows(row), 2) == [f"1 ({effects[1]:+.3g}); 2 ({effects[2]:+.3g})", ""]
    odds = np.log(model.predict_proba(row) @ [[0], [1]] / model.predict_proba(row)[:, :1])
    assert odds[0, 0] - odds[1, 0] == pytest.approx(effects.sum(), abs=1e-5)


def test_among_many_classes_the_predicted_one_is_explained(rng):
    X, y = topics(rng, 1000, 5)
    reasons = Committee().partial_fit(X, y).explain(ArrayRows(X[:20]), 1)
    assert [reason[:4] for reason in reasons] == [f"{label} (+" for label in y[:20]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"budget": 100}, "budget"),
        ({"budget": "60GB"}, "budget"),
        ({"loss": "hing"}, "hinge"),
        ({"loss": "hinge", "task": "regress"}, "task="),
        ({"loss": "hinge", "negatives": 5}, "logistic"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"class_weight": "even"}, "balanced"),
        ({"class_weight": "balanced", "task": "regress"}, "`weight`"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(InputError, match=words):
        AWMSketch(**settings)


def test_too_many_classes_for_the_budget_are_refused_with_the_cure():
    with pytest.raises(InputError, match="Raise `budget`"):
        AWMSketch("1KB").partial_fit(np.eye(50), np.arange(50))
