import numpy as np
import pytest
import scipy.sparse

from eddyline import InputError, learn
from eddyline.features.rows import ArrayRows
from eddyline.models.learner import Schedule
from eddyline.models.neural.mlp import MLP
from tests.laws import Laws


def xor(rows, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, 2))
    return X, X[:, 0] * X[:, 1] > 0


QUERIES, ANSWERS = xor(500, seed=9)


def accuracy(model):
    return (model.predict(QUERIES) == ANSWERS).mean()


def problems(model):
    return " ".join(model.describe()["problems"])


class TestDense(Laws):
    def new(self):
        return MLP((8, 8), dropout=0.2, batch_norm=True, class_weight="balanced", l2=1e-4)

    def data(self, rng, rows):
        return rng.normal(size=(rows, 2)), rng.choice(["a", "b", "c"], rows)

    def feed(self, model, data):
        model.partial_fit(*data)

    def answers(self, model):
        return model.predict_proba(QUERIES), model.describe()


class TestSparseRegression(TestDense):
    def new(self):
        return MLP(8, "tanh", optimizer="sgd", budget="16KB", task="regress")

    def data(self, rng, rows):
        places = np.arange(rows).repeat(3), rng.integers(10**6, size=3 * rows)
        X = scipy.sparse.csr_array((rng.random(3 * rows), places), (rows, 10**6))
        return X, rng.normal(size=rows)

    def answers(self, model):
        assert model.nbytes <= 16 * 1024
        return model.predict(QUERIES), model.describe()


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("extras", [{}, {"activation": "tanh"}, {"batch_norm": True}], ids=str)
def test_it_learns_xor_in_good_health(optimizer, extras):
    model = MLP((32, 16), optimizer=optimizer, **extras).partial_fit(*xor(30_000))
    assert accuracy(model) > 0.93
    assert not problems(model)


def test_it_learns_an_xor_stream_that_a_linear_model_needs_a_cross_for():
    a, b = np.random.default_rng(0).integers(2, size=(2, 10_000))
    stream = {"a": np.array(["off", "on"])[a], "b": np.array(["off", "on"])[b], "y": a ^ b}
    assert learn(stream, label="y", model="mlp").progressive["error"] < 0.05
    assert learn(stream, label="y", model="awm").progressive["error"] > 0.35
    assert learn(stream, label="y", model="awm", cross="a:b").progressive["error"] < 0.05


def test_a_sparse_row_touches_only_its_own_weights():
    X = scipy.sparse.csr_array(([1.0, 2.0], ([0, 1], [3, 700])), (2, 1_000))
    model = MLP(8, batch_size=1, l2=0.1).partial_fit(X[:1], [0])
    before = model._network.layers[0].weights.values.copy()
    model.partial_fit(X[1:], [1])
    changed = (model._network.layers[0].weights.values != before).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [701]


def test_dropout_acts_only_in_training():
    model = MLP(dropout=0.5).partial_fit(*xor(2_000))
    twins = model.predict_proba(np.ones((50, 2)))
    np.testing.assert_allclose(twins, twins[[0] * 50], atol=1e-6)
    assert not np.allclose(twins, MLP().partial_fit(*xor(2_000)).predict_proba(np.ones((50, 2))))


@pytest.mark.parametrize(("choice", "share"), [(None, 0.1), ("balanced", 0.5), ({"YES": 3}, 0.25)])
def test_class_weights_move_the_odds(choice, share):
    y = np.where(np.random.default_rng(0).random(20_000) < 0.1, "yes", "no")
    model = MLP(8, class_weight=choice).partial_fit(np.ones((20_000, 1)), y)
    assert model.predict_proba([[1]])[0, 1] == pytest.approx(share, abs=0.05)


def test_clipping_caps_a_step():
    model = MLP(8, optimizer="sgd", learning_rate=1, clip=1e-4, batch_size=8)
    before = model.partial_fit(*xor(8)).predict_proba(QUERIES)
    after = model.partial_fit(*xor(80)).predict_proba(QUERIES)
    assert 0 < np.abs(after - before).max() < 0.01
    assert model.describe()["clipped_share"] == 1


def test_units_of_inputs_and_targets_do_not_matter():
    X, _ = xor(2_000)
    small = MLP(task="regress").partial_fit(X * 10, X.prod(axis=1)).predict(QUERIES * 10)
    large = MLP(task="regress").partial_fit(X * 1e6, 1e9 + 1e5 * X.prod(axis=1))
    np.testing.assert_allclose((large.predict(QUERIES * 1e6) - 1e9) / 1e5, small, atol=1e-3)


@pytest.mark.parametrize("place", [0, 5_000])
def test_a_wild_row_does_not_stop_learning(place):
    X, _ = xor(20_000)
    y = X.prod(axis=1)
    X[place], X[place + 1], y[place + 2] = [np.nan, np.inf], [1e300, -1e300], 1e25
    errors = MLP(task="regress").partial_fit(X, y).predict(QUERIES) - QUERIES.prod(axis=1)
    assert np.sqrt((errors**2).mean()) < 0.1


def test_a_class_met_late_is_learned_and_never_foreseen():
    X, y = xor(20_000)
    y = np.where((np.arange(20_000) > 5_000) & (X[:, 0] > 0.5), 2, y)
    model, every = MLP(), np.arange(20_000)
    scores = model.step(ArrayRows(X), model.supervision(y), Schedule(0, every, every))
    assert not scores[:5_000, 2].any()
    assert model.predict([[0.9, 0.5]]).tolist() == [2]


def test_fewer_rows_than_a_minibatch_are_still_used():
    assert MLP().partial_fit(np.ones((9, 1)), [0] + [1] * 8).predict_proba([[1]])[0, 1] > 0.5


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("rate", [1e3, 1e30, 1e300])
def test_an_absurd_rate_gives_finite_output_or_names_divergence(optimizer, rate):
    try:
        model = MLP(optimizer=optimizer, learning_rate=rate, clip=None).partial_fit(*xor(3_000))
        assert np.isfinite(model.predict_proba(QUERIES)).all()
    except InputError as error:
        assert "diverged" in str(error)


def test_vanishing_gradients_are_named_with_a_remedy_that_works():
    deep = {"hidden": (16,) * 8, "activation": "sigmoid", "optimizer": "sgd"}
    assert "Vanishing" in problems(MLP(**deep).partial_fit(*xor(5_000)))
    assert not problems(MLP(**deep, batch_norm=True).partial_fit(*xor(5_000)))


def test_exploding_gradients_are_named():
    model = MLP((32,) * 4, "leaky-relu", learning_rate=1).partial_fit(*xor(3_000))
    assert "Exploding" in problems(model)


def test_dead_relus_are_counted():
    model = MLP((32, 32), learning_rate=1).partial_fit(*xor(10_000))
    assert model.describe()["layers"][1]["dead_share"] > 0.5
    assert "Dead ReLUs" in problems(model)


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_networks_from_one_ancestor_merge_and_others_refuse(task):
    ours = MLP(task=task).partial_fit(*xor(2_000))
    theirs = ours.copy().partial_fit(*xor(10_000, seed=1))
    untouched = theirs.to_bytes()
    ours.partial_fit(*xor(10_000, seed=2)).merge(theirs)
    assert ((ours.predict(QUERIES) > 0.5) == ANSWERS).mean() > 0.93
    assert theirs.to_bytes() == untouched
    with pytest.raises(InputError, match="ancestor"):
        ours.merge(MLP(task=task).partial_fit(*xor(2_000, seed=3)))


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": 0},
        {"batch_norm": "no"},
        {"dropout": 1},
        {"activation": "gelu"},
        {"class_weight": "x"},
        {"budget": 99},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        MLP(**settings).partial_fit(*xor(100))
