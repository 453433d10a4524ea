import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eddyline as ed
from eddyline.cli.app import execute

IRIS = load_iris(as_frame=True).frame


@pytest.fixture
def large_is_small(monkeypatch):
    """Lets 6,000 rows stand for a file that is too large to hold."""
    monkeypatch.setattr("eddyline.commands.training.SMALL_ROWS", 1000)
    monkeypatch.setattr("eddyline.sources.sizes.BATCH_ROWS", 700)


def points(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "shop": rng.choice([*"abc"], rows)})
    return frame.assign(y=2 * frame.x + (frame.shop == "b") + rng.normal(size=rows) > 0.3)


def error(model, frame, label="y"):
    return np.mean(model.predict(frame) != frame[label])


@pytest.mark.parametrize("kind", ["auto", "lda", "knn", "mlp"])
def test_a_small_sorted_file_gets_a_good_model_and_its_true_score(kind):
    result = ed.learn(IRIS.reset_index(names="row"), label="target", model=kind)
    assert result.model.roles["row"] == "id"
    assert error(result.model, IRIS, "target") <= 0.06
    assert 0.01 < result.progressive["error"] < 0.09
    assert (result.held_out.rows, result.model.rows, result.labelled_rows) == (150, 150, 150)


def test_labels_that_are_noise_score_as_noise_however_many_passes():
    rows = points(300).assign(y=np.arange(300) % 2, key=np.arange(300).astype(str))
    result = ed.learn(rows, label="y", categorical="key", epochs=20)
    assert error(result.model, rows) < 0.2 < 0.4 < result.progressive["error"]


@pytest.mark.parametrize("by", [None, "y", "x", "shop"])
def test_a_large_file_is_shuffled_only_if_it_is_in_some_order(large_is_small, by):
    rows = points(6000).sort_values(by) if by else points(6000)
    result = ed.learn(rows.assign(row=range(6000)), label="y")
    true_error = error(result.model, points(4000, seed=1))
    assert result.shuffled == bool(by) and true_error < 0.17
    assert result.held_out.metrics["error"] == pytest.approx(true_error, abs=0.04)
    assert (result.held_out.rows, result.model.rows, result.labelled_rows) == (1200, 6000, 6000)


def test_rows_held_out_of_a_large_file_stay_out_of_every_pass(large_is_small):
    rows = points(3000).assign(y=np.random.default_rng(1).random(3000) < 0.5)
    rows["key"] = np.arange(3000).astype(str)
    result = ed.learn(rows, label="y", categorical="key", model="exact", epochs=4)
    assert error(result.model, rows[:2400]) < 0.3 < 0.45 < result.held_out.metrics["error"]


@pytest.mark.parametrize("rows", [500, 6000])
def test_neighbours_are_named_by_their_rows_in_the_file(large_is_small, rows):
    frame = points(rows).sort_values("y")
    model = ed.learn(frame, label="y", model="knn").model
    reasons = ed.predict(model, frame[40:42], explain=1).table.columns[-1].to_pylist()
    assert [reason.split(" (")[0] for reason in reasons] == ["row 41", "row 42"]


def test_in_order_keeps_the_order_and_a_shuffle_is_announced(tmp_path, capsys):
    IRIS.to_csv(path := tmp_path / "iris.csv", index=False)
    assert execute(["learn", str(path), "--label", "target"]) == 0
    assert "Shuffled the rows" in capsys.readouterr().out
    assert execute(["learn", str(path), "--label", "target", "--in-order"]) == 0
    assert "Labels come in runs" in capsys.readouterr().out
    kept = ed.learn(path, label="target", in_order=True, model="awm")
    streamed = ed.learn(iter([IRIS]), label="target", model="awm").model
    assert not kept.shuffled and kept.held_out is None
    assert_allclose(kept.model.predict_proba(IRIS), streamed.predict_proba(IRIS), atol=1e-6)


def test_least_squares_prints_every_term(tmp_path, capsys):
    rows = points(400).assign(y=lambda frame: frame.x * 2 + np.arange(400) % 3)
    rows.loc[::4, "x"] = np.nan
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    assert execute(["learn", str(path), "--label", "y", "--model", "ols", "--top", "1"]) == 0
    printed = capsys.readouterr().out
    reference = rows.dropna().shop.mode()[0]
    for words in ("(intercept)", "95% from", f"levels: shop={reference}", "Rows used: 300"):
        assert words in printed
    assert printed.count("shop=") == 3


@pytest.mark.parametrize("in_order", [False, True])
def test_a_table_model_finds_large_values_that_come_late(in_order):
    shop = np.append(np.arange(1500) % 298, [298, 299] * 500)
    rows = pd.DataFrame({"shop": [f"s{n}" for n in shop], "y": (shop == 299) * 10.5})
    model = ed.learn(
        rows, label="y", model="ridge", set="max_categories=9", in_order=in_order
    ).model
    assert_allclose(model.predict({"shop": ["s298", "s299"]}), [0, 10.5], atol=0.05)


@pytest.fixture(scope="module", params=["lda", "knn"])
def family(request):
    """b and c go on from a, and d from b. With the rows that each was given."""
    parts = {name: points(40 + 10 * seed, seed) for seed, name in enumerate("abcd")}
    models = {"a": ed.learn(parts["a"], label="y", model=request.param, in_order=True).model}
    for name, parent in ("ba", "ca", "db"):
        models[name] = ed.learn(parts[name], from_=models[parent], in_order=True).model
    return models, parts


@pytest.mark.parametrize("merged", ["ab", "ba", "bc", "abc", "bca", "bb", "dc", "cdb"])
def test_rows_that_models_inherited_count_once_in_a_merge(family, merged):
    models, parts = family
    added = sorted({*merged, *("b" * ("d" in merged))} - {"a"})
    whole = models["a"].copy().partial_fit(pd.concat(parts[name] for name in added))
    found = ed.merge([models[name] for name in merged]).summary
    assert_allclose(found.predict_proba(points(20, 9)), whole.predict_proba(points(20, 9)))
    assert found.rows == whole.rows


@pytest.mark.parametrize("options", [{"model": "lda"}, {"model": "knn"}, {"model": "mlp"}])
def test_a_column_that_first_has_values_late_is_used(options):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=7000), "late": rng.normal(size=7000)})
    rows["y"] = rows.late > 0
    rows.loc[:4500, "late"] = np.nan
    dense = {"set": ["input=dense", "hidden=8"]} if options["model"] == "mlp" else {}
    model = ed.learn(rows[:6800], label="y", in_order=True, **options, **dense).model
    assert error(model, rows[6800:]) < 0.15


@pytest.mark.parametrize("kind", ["lda", "knn"])
def test_a_column_of_vectors_is_used(kind):
    vectors = np.random.default_rng(0).normal(size=(900, 4))
    rows = pd.DataFrame({"embedding": vectors.tolist(), "y": vectors.sum(axis=1) > 0})
    assert error(ed.learn(rows[:700], label="y", model=kind).model, rows[700:]) < 0.1


@pytest.mark.parametrize("kind", ["ridge", "lasso", "svr", "knn", "mlp"])
def test_a_label_that_is_never_negative_gets_no_prediction_below_zero(kind):
    rows = pd.DataFrame({"x": np.arange(200) / 7, "y": np.maximum(np.arange(200) / 7 - 14, 0)})
    model = ed.learn(rows, label="y", model=kind, in_order=True).model
    assert model.predict(rows).min() >= 0
    assert model.partial_fit(pd.concat([rows.assign(y=rows.y - 9)] * 9)).predict(rows).min() < 0


@pytest.mark.parametrize("kind", ["ols", "qda", "knn"])
def test_forgetting_a_persons_only_row_takes_their_values_out_of_the_model(kind):
    rows = points(60).assign(y=np.arange(60) / 2 if kind == "ols" else ["p", "q"] * 30)
    person = {"x": 0.5, "shop": "Zebulon", "y": 7.5 if kind == "ols" else "Quixote"}
    model = ed.learn(pd.concat([pd.DataFrame([person]), rows]), label="y", model=kind).model
    assert b"Zebulon" in model.to_bytes()
    rest = ed.forget(model, [person]).summary
    assert b"zebulon" not in rest.to_bytes().lower() and b"quixote" not in rest.to_bytes().lower()
    assert len(rest.predict(rows)) == 60


@pytest.mark.parametrize("load", [load_wine, load_diabetes])
def test_few_rows_get_the_model_of_scikit_learns_scaled_linear_fit(load):
    rows = load(as_frame=True).frame
    train, test = rows[rows.index % 3 > 0], rows[rows.index % 3 == 0]
    peer = LogisticRegression() if load is load_wine else Ridge()
    peer = make_pipeline(StandardScaler(), peer).fit(train.iloc[:, :-1], train.target)
    model = ed.learn(train, label="target").model
    ours = ed.evaluate(model, test).metrics
    theirs = peer.score(test.iloc[:, :-1], test.target)
    assert ours.get("accuracy", ours.get("r2")) > theirs - 0.02
    if load is load_diabetes:
        bounds = ed.predict(model, test, interval=0.9).table.to_pandas().set_index(test.index)
        assert 0.82 < test.target.between(bounds.lower, bounds.upper).mean() < 0.97


def test_a_table_model_of_a_set_merges_with_one_of_a_stream():
    models = [ed.learn(points(50), label="y", model="lda", in_order=way).model for way in (0, 1)]
    assert ed.merge(models).summary.rows == 100


@pytest.mark.parametrize("source", ["small", "large", "table"])
def test_a_decimal_comma_is_remembered_by_every_way_of_learning(source, tmp_path, request):
    if source == "large":
        request.getfixturevalue("large_is_small")
    x = np.random.default_rng(0).uniform(1, 9, 1500).round(2)
    path = tmp_path / "rows.csv"
    pd.DataFrame({"x": x, "y": 2 * x}).to_csv(path, sep=";", decimal=",", index=False)
    if source == "table":
        ed.explore(path, label="y", out=(path := tmp_path / "table.eddy"))
    model = ed.learn(path, label="y", model="ols").model
    assert model.predict([{"x": "2,500"}]) == pytest.approx(5)
