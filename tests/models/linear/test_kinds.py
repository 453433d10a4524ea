import numpy as np
import pytest

import eddyline
from eddyline import InputError, Model
from eddyline.base.options import Learning
from eddyline.base.summary import from_bytes
from eddyline.models import (
    AWMSketch,
    Committee,
    CountMinFrequent,
    FeatureHashing,
    ProbabilisticTruncation,
    SpaceSavingFrequent,
    Truncation,
    Uncompressed,
    WMSketch,
)
from eddyline.models.catalog import LINEAR, make_learner
from eddyline.models.linear.race import RACE
from tests.laws import MergeLaws
from tests.models.linear.streams import progressive, topics, words

BUDGETED = [name for name in LINEAR if name != "exact"]
NAMING = [name for name in LINEAR if name != "hashing"]
PROBE, PROBE_LABELS = words(np.random.default_rng(9), 500)


def new(name, budget="4KB", *settings, task="classify"):
    return make_learner(Learning(model=name, budget=budget, set=settings), task)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class LinearLaws(MergeLaws):
    rows = 1_500

    def new(self):
        return self.kind("4KB")

    def data(self, rng, rows):
        return words(rng, rows)

    def feed(self, model, data):
        model.partial_fit(*data)

    def answers(self, model):
        return model.describe(), model.predict_proba(PROBE)

    def mismatched(self):
        return {"budget": self.kind("8KB"), "seed": self.kind("4KB", seed=1)}

    def assert_like_one_pass(self, merged, whole, data):
        errors = [np.mean(model.predict(PROBE) != PROBE_LABELS) for model in (merged, whole)]
        assert errors[0] < errors[1] + 0.04
        names = [{feature.name for feature in model.top_features(4)} for model in (merged, whole)]
        assert names[0] == names[1]
        assert from_bytes(merged.to_bytes()).describe() == merged.describe()


class TestCommittee(LinearLaws):
    kind = Committee


class TestAWMSketch(LinearLaws):
    kind = AWMSketch


class TestWMSketch(LinearLaws):
    kind = WMSketch

    def mismatched(self):
        return {"depth": WMSketch("4KB", depth=2), "kind": AWMSketch("4KB")}


class TestFeatureHashing(LinearLaws):
    kind = FeatureHashing


class TestTruncation(LinearLaws):
    kind = Truncation


class TestProbabilisticTruncation(LinearLaws):
    kind = ProbabilisticTruncation


class TestCountMinFrequent(LinearLaws):
    kind = CountMinFrequent


class TestSpaceSavingFrequent(LinearLaws):
    kind = SpaceSavingFrequent


class TestUncompressed(LinearLaws):
    kind, growth = Uncompressed, None


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_delayed_labels_cut_across_the_end_of_the_race_give_the_same_scores(rng, task):
    X, y = words(rng, RACE + 600)
    whole, cut = Committee("8KB", task=task), Committee("8KB", task=task)
    cuts = [1, RACE // 2 - 3, RACE - 1, RACE, RACE + 1]
    np.testing.assert_array_equal(progressive(whole, X, y, 70), progressive(cut, X, y, 70, cuts))
    assert not whole.racing
    assert whole.describe() == cut.describe()
    assert whole.bytes_beside["racers"] == 0 < whole.warm_clone().bytes_beside["racers"]


@pytest.mark.parametrize("name", LINEAR)
def test_a_delayed_label_is_used_as_soon_as_it_is_due_and_no_sooner(rng, name):
    X, y = words(rng, 200)
    changed = np.where(np.arange(200) == 100, 1 - y, y)
    ours, theirs = (progressive(new(name), X, labels, 20, [50]) for labels in (y, changed))
    assert np.flatnonzero((ours != theirs).any(axis=1))[0] == 121


@pytest.mark.parametrize("settings", [("negatives=2",), ("class_weight=balanced",)])
def test_sampling_and_balancing_do_not_depend_on_batches(rng, settings):
    X, y = topics(rng, 600, 8)
    whole, cut = (progressive(new("awm", "4KB", *settings), X, y, 5, c) for c in ([], [1, 3, 77]))
    np.testing.assert_array_equal(whole, cut)


@pytest.mark.parametrize("name", BUDGETED)
@pytest.mark.parametrize("budget", [1024, 5000, 65536])
def test_the_budget_is_kept_and_used(rng, name, budget):
    for settings in [()] if name == "auto" else [(), ("adaptive=true",)]:
        model = new(name, budget, *settings).partial_fit(*words(rng, 500, 100_000, length=200))
        assert budget - 256 < model.nbytes <= budget


@pytest.mark.parametrize("name", NAMING)
def test_the_real_weights_are_found_among_many_more_features_than_fit(rng, name):
    deep = ["depth=7"] if name == "wm" else []  # a shallow median lets impostors through
    model = new(name, "2KB", *deep).partial_fit(*words(rng, 4000))
    found = {feature.name: np.sign(feature.weight) for feature in model.top_features(4)}
    assert found == {"0": 1, "1": -1, "2": 1, "3": -1}


@pytest.mark.parametrize("name", ["truncation", "prob-truncation", "count-min", "space-saving"])
@pytest.mark.parametrize("adaptive", ["adaptive=false", "adaptive=true"])
def test_with_room_for_all_a_baseline_is_the_exact_model(rng, name, adaptive):
    X, y = words(rng, 500, vocabulary=200)
    ours, exact = (progressive(new(kind, "64KB", adaptive), X, y) for kind in (name, "exact"))
    np.testing.assert_array_equal(ours, exact)


@pytest.mark.parametrize("name", ["count-min", "space-saving"])
def test_frequent_feature_baselines_keep_the_commonest_features(rng, name):
    columns = np.minimum(rng.zipf(1.3, size=8000), 3000) - 1
    X, y = np.eye(3000, dtype=np.uint8)[columns], rng.integers(2, size=8000)
    held = {feature.name for feature in new(name, "2KB").partial_fit(X, y).top_features(999)}
    assert held >= {str(column) for column in range(15)}


@pytest.mark.parametrize("depth", [1, 4, 7])
def test_a_wm_sketch_predicts_by_the_mean_and_recovers_by_the_median(rng, depth):
    model = WMSketch("2KB", depth=depth, l2=0).partial_fit(*words(rng, 1000))
    for feature in model.top_features(10):
        found = model.weights.find(np.array([int(feature.name) + 1], np.uint32), 1)
        cells = model.weights.table.entries[found.entries, 0] * found.values
        assert len(set(found.entries)) == depth
        assert feature.weight == pytest.approx(np.median(cells))
        chance = model.predict_proba(np.eye(1, 5004, int(feature.name)))[0, 1]
        margin = cells.mean() + model.weights.biases[1, 0]
        assert np.log(chance / (1 - chance)) == pytest.approx(margin, abs=1e-5)


@pytest.mark.parametrize("name", LINEAR)
def test_merging_averages_weights_by_rows_learned(name):
    ours, theirs = new(name, "64KB"), new(name, "64KB")
    ours.partial_fit([[1, 0, 0], [0, 1, 0]] * 30, [1, 0] * 30)
    theirs.partial_fit([[1, 0, 0], [0, 0, 1]] * 10, [0, 1] * 10)
    keys = np.array([1, 2, 3], np.uint32)
    expected = 0.75 * ours.weights.of(keys, 1) + 0.25 * theirs.weights.of(keys, 1)
    ours.merge(theirs)
    np.testing.assert_allclose(ours.weights.of(keys, 1), expected, rtol=1e-5)


def test_models_that_met_different_classes_refuse_to_merge():
    ours, theirs = (AWMSketch().partial_fit(np.eye(2), y) for y in (["a", "b"], ["a", "c"]))
    with pytest.raises(InputError, match="different classes"):
        ours.merge(theirs)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_one_wild_row_leaves_predictions_finite_and_learning_goes_on(rng, name, task):
    model = new(name, task=task)
    model.partial_fit([[np.nan, np.inf, 1e300, -1e30], [1, 0, 0, 0]], [1, 0])
    X, y = words(rng, 2000)
    assert np.isfinite(progressive(model.partial_fit(X[:0], []), X, y)).all()
    assert np.mean(np.abs(model.predict(PROBE) - PROBE_LABELS) > 0.5) < 0.3


@pytest.mark.parametrize("name", LINEAR)
def test_a_class_first_seen_late_is_learned(name):
    model = new(name).partial_fit(np.eye(3)[[0, 1] * 100], ["a", "b"] * 100)
    model.partial_fit(np.eye(3)[[0, 1, 2] * 100], ["a", "b", "c"] * 100)
    assert model.predict(np.eye(3)).tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("name", NAMING)
def test_names_survive_saving_and_unseen_values_change_nothing(name):
    def rows(word):
        return [{"word": word, "y": "yes"}, {"word": "plain", "y": "no"}] * 2100

    model = from_bytes(Model("y", name).partial_fit(rows("foo")).to_bytes())
    saved = model.partial_fit(rows("bar")).to_bytes()
    assert {feature.name for feature in model.top_features(3)} >= {"word=foo", "word=bar"}
    model.predict([{"word": "never seen"}])
    assert model.to_bytes() == saved


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 1)])
@pytest.mark.parametrize("kind", [AWMSketch, Committee])
def test_rare_positives_come_back_in_the_users_labels(kind, labels):
    rare = np.arange(20_000) % 200 == 0
    model = kind().partial_fit(np.eye(2)[rare * 1], [labels[flag] for flag in rare.tolist()])
    assert model.predict(np.eye(2)).tolist() == list(labels)


def test_a_row_with_no_label_is_not_learned():
    with_gaps = Committee().partial_fit([[1, 0], [1, 1], [0, 1]], [1, None, 0])
    assert with_gaps.to_bytes() == Committee().partial_fit([[1, 0], [0, 1]], [1, 0]).to_bytes()


def test_set_reaches_a_kinds_own_and_shared_parameters():
    model = new("wm", "4KB", "depth=5", "loss=hinge")
    assert (model.depth, model.loss) == (5, "hinge")
    with pytest.raises(InputError, match='no parameter "depth"'):
        new("awm", "4KB", "depth=5")


def test_a_libsvm_file_is_learned_and_its_features_are_named_by_index(real):
    result = eddyline.learn(real("rcv1_sample/train.libsvm.gz"))
    test = real("rcv1_sample/test.libsvm.gz")
    truth = eddyline.predict(result.model, test, keep="label").table.to_pydict()
    assert np.mean(np.array(truth["label"], int) == truth["prediction"]) > 0.85
    assert all(feature.name.isdigit() for feature in result.model.top_features(10))


@pytest.mark.parametrize("rows", [500, RACE // 2 + 500])
def test_ending_the_race_early_leaves_predictions_as_they_were(rng, rows):
    model = Committee("8KB").partial_fit(*words(rng, rows))
    before = model.predict_proba(PROBE)
    model.end_race()
    assert not model.racing
    np.testing.assert_allclose(from_bytes(model.to_bytes()).predict_proba(PROBE), before, atol=1e-5)


def test_a_large_table_races_small_and_grows_with_its_predictions_unchanged(rng, monkeypatch):
    monkeypatch.setattr("eddyline.models.linear.committee._RACE_BYTES", 4096)
    model = Committee("16KB").partial_fit(*words(rng, 1000))
    before = model.predict_proba(PROBE), model.top_features(5)
    assert model.nbytes + model.bytes_beside["racers"] < 16_384
    grown = model.copy()
    grown.end_race()
    assert 15_500 < grown.nbytes <= 16_384
    np.testing.assert_array_equal(from_bytes(grown.to_bytes()).predict_proba(PROBE), before[0])
    assert grown.top_features(5) == before[1]
    model.merge(grown)
    np.testing.assert_allclose(model.predict_proba(PROBE), before[0], atol=1e-5)
