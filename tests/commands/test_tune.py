import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from eddyline import InputError, load, tune
from eddyline.cli.app import execute
from eddyline.models.catalog import MODELS
from eddyline.models.neighbors.search import ExactIndex
from eddyline.sklearn import KNeighborsClassifier, KNeighborsRegressor, TableEncoder


def simulated(rows=400, noise=6):
    """Two columns decide `amount` and `high`. The others are noise."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(9, size=(rows, noise + 2))).add_prefix("c")
    amount = frame.c0 + frame.c1 + rng.normal(size=rows)
    return frame, amount, np.where(amount > 8, "yes", "no")


@pytest.mark.parametrize(
    ("ours", "theirs", "rank_by"),
    [("accuracy", "accuracy", "correlation"), ("auc", "roc_auc", "coefficient")],
)
def test_scores_are_those_of_grid_search_over_the_adapter(ours, theirs, rank_by):
    frame, _, high = simulated()
    grid = {"k": [1, 4, 9], "weights": ["uniform", "distance"], "features": [2, None]}
    grid["metric"] = ["manhattan", "cosine"]
    options = {"model": "knn", "grid": grid, "folds": 3, "scoring": ours, "rank_by": rank_by}
    trials = tune(frame.assign(y=high), label="y", in_order=True, **options).outcome.trials
    knn = KNeighborsClassifier(smooth=True, rank_by=rank_by)
    X = TableEncoder().fit_transform(frame)
    found = GridSearchCV(knn, grid, cv=3, scoring=theirs).fit(X, high).cv_results_
    for trial in trials:
        index = found["params"].index(trial.settings)
        assert trial.score == pytest.approx(found["mean_test_score"][index], abs=1e-12)


def test_one_search_a_fold_serves_every_k_and_both_weightings(monkeypatch):
    searches, search = [], ExactIndex.search
    monkeypatch.setattr(ExactIndex, "search", lambda *given: searches.append(search(*given)))
    frame, _, high = simulated()
    tune(frame.assign(y=high), label="y", model="knn", grid=["k=1,3,9", "weights=uniform,distance"])
    assert len(searches) == 5 + 1  # and one as the best model learns


def test_the_saved_model_has_the_best_settings_and_features(tmp_path):
    frame, amount, _ = simulated()
    options = {"model": "knn", "set": "metric=manhattan", "out": tmp_path / "best.eddy"}
    best = tune(frame.assign(y=amount), label="y", **options).outcome.trials[0].settings
    assert best["features"] == 0.25 and "metric" not in best
    twin = KNeighborsRegressor(metric="manhattan", **best)
    twin = Pipeline([("encode", TableEncoder()), ("knn", twin)]).fit(frame, amount)
    saved = load(tmp_path / "best.eddy")
    assert saved.learner.columns == (0, 1)
    np.testing.assert_allclose(saved.predict(frame + 0.3), twin.predict(frame + 0.3))


def test_features_are_ranked_inside_each_fold_so_noise_scores_as_chance():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 400))).add_prefix("c").assign(y=np.arange(100) % 2)
    assert tune(frame, label="y", model="knn", grid="features=20").outcome.trials[0].score < 0.62


def test_with_a_time_column_no_fold_learns_from_its_future():
    days = np.arange(1_200) // 10
    labels = np.random.default_rng(0).integers(2, size=120)[days]
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"day": days + 0.5, "y": labels, "at": times}).sample(
        frac=1, random_state=0
    )
    options = {"label": "y", "model": "knn", "grid": "k=1", "scoring": "accuracy"}
    assert tune(frame, **options).outcome.trials[0].score > 0.95
    outcome = tune(frame, time="at", **options).outcome
    assert outcome.scheme == "forward" and outcome.trials[0].score < 0.7


@pytest.mark.parametrize("model", ["auto", "awm", "mlp", "ridge", "lasso", "svm", "lda"])
def test_any_model_can_be_tuned_on_its_usual_grid(model):
    frame, amount, high = simulated(noise=1)
    y = amount if MODELS[model][1].get("method") in ("ridge", "lasso") else high
    epochs = 3 if model == "mlp" else None
    outcome = tune(frame.assign(y=y), label="y", model=model, folds=2, epochs=epochs).outcome
    assert outcome.trials[0].score < 0.8 * outcome.baseline


def test_a_sorted_file_is_tuned_as_the_shuffled_one():
    frame, _, high = simulated(noise=1)
    rows = frame.assign(y=high).sort_values(["y", "c0"])
    result = tune(rows, label="y", model="awm", grid="learning_rate=0.1", scoring="accuracy")
    assert result.shuffled and result.outcome.trials[0].score > 0.85
    assert np.mean(result.model.predict(rows) == rows.y) > 0.85


def test_a_long_file_is_searched_on_a_sample_and_learned_whole():
    frame, _, high = simulated(5_000)
    result = tune(frame.assign(y=high), label="y", model="knn", grid="k=5", sample=300)
    assert (result.outcome.searched_rows, len(result.model.learner)) == (300, 5_000)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grid": "k"}, "name=value"),
        ({"grid": "kk=1"}, 'no parameter "kk"'),
        ({"grid": "k=1,0"}, "whole number"),
        ({"grid": "features=some"}, "a share"),
        ({"grid": {"k": range(1, 20_000)}}, "Cut it"),
        ({"scoring": "rmse"}, "doesn't fit"),
        ({"folds": 1}, "`folds`"),
        ({"folds": 50}, "too few"),
    ],
)
def test_bad_options_are_refused(options, words):
    frame, _, high = simulated(30)
    with pytest.raises(InputError, match=words):
        tune(frame.assign(y=high), label="y", model="knn", **options)


def test_the_command_prints_a_table_and_a_plot_or_json(tmp_path, capsys):
    frame, _, high = simulated()
    frame.assign(y=high).to_csv(path := tmp_path / "rows.csv", index=False)
    command = ["tune", str(path), "--label", "y", "--model", "knn", "--grid", "k=1,5,25"]
    assert execute([*command, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["rows"], len(facts["trials"]), facts["best"]) == (400, 3, facts["trials"][0])
    assert execute(command) == 0
    printed = capsys.readouterr().out
    assert printed.count("●") == 3 and f"Best: k={facts['best']['settings']['k']}," in printed


def test_the_page_plots_score_against_k_and_keeps_users_text_as_text(tmp_path):
    frame, _, high = simulated()
    label, grid = "<script>x", ["weights=uniform,distance", "k=25,1,5"]
    tune(frame.assign(**{label: high}), label=label, model="knn", grid=grid, report=tmp_path / "p")
    page = (tmp_path / "p").read_text()
    assert page.count('"x":[1,5,25]') == 2
    assert "&lt;script&gt;x" in page and label not in page
