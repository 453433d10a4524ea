"""Any score can be judged, and each window has the metrics that teams use."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics as oracle

from eddyline.base.errors import InputError
from tests.verdicts.streams import Stream, confirmed, monitor, sigmoid

S = Stream(34, change=30, rows=400)
BROKEN = S.random_where(S.late)
NAMES = np.where(S.y == 1, "fraud", "legit")
AUC = oracle.roc_auc_score(S.y, S.score)


@pytest.mark.parametrize(
    "score",
    [
        3 * S.z,
        100 * S.score,
        np.round(650 - 60 * S.z),
        np.where(S.z > 0, "yes", "no"),
        np.where(np.arange(S.size) % 9000 == 7, 1.0000001, S.score),
    ],
    ids=["log odds", "0 to 100", "points for the other class", "yes or no", "just over 1"],
)
def test_scores_of_any_kind_are_judged(score):
    result = monitor(S.table(score=score, y=BROKEN))
    assert (len(confirmed(result)), result.record.labelled_rows) == (1, S.size)
    assert result.record.assessment.level < 0.7


@pytest.mark.parametrize(
    ("name", "score", "options", "positive"),
    [
        ("p_fraud", S.score, {}, "fraud"),
        ("p_legit", 1 - S.score, {}, "legit"),
        ("risk", S.score, {}, "fraud"),
        ("risk", S.score, {"positive": "Fraud"}, "fraud"),
    ],
)
def test_the_positive_class_comes_from_the_name_the_data_or_the_user(
    name, score, options, positive
):
    result = monitor(S.table(score=None, y=NAMES, **{name: score})[:3000], score=name, **options)
    assert result.progressive["auc"] == pytest.approx(AUC, abs=0.02)
    assert result.record.assessment.positive == positive


def test_the_positive_class_is_settled_by_the_first_labels_however_late_they_begin():
    table = S.table(y=pa.array(NAMES, mask=S.day < 15))
    assert monitor(table).progressive["auc"] == pytest.approx(AUC, abs=0.02)
    with pytest.raises(InputError, match="no labels to tell"):
        monitor(table.set_column(2, "score", [100 * S.score]))


def test_a_quantity_that_is_mostly_0_is_not_best_predicted_by_0():
    s = Stream(40, change=32)
    claims = s.drawn(0.3 * s.score) * s.rng.lognormal(3, 0.5, s.size)
    result = monitor(s.table(y=claims, score=6.8 * s.score * ~s.late))
    assert result.record.assessment.level < 0.95
    assert result.health == "degraded"


def test_chances_of_a_yes_that_point_the_wrong_way_are_a_fault_and_not_turned_round(caplog):
    result = monitor(S.table(score=1 - S.score))
    assert (result.health, "--positive" in caplog.text) == ("degraded", True)
    assert monitor(S.table(score=1 - S.score), positive="0").health == "healthy"


@pytest.mark.parametrize("names", [("legit_prob", "fraud_prob"), ("out_0", "out_1"), ("b", "a")])
def test_a_column_for_each_class_is_matched_by_name_or_by_the_data(names):
    table = S.table(score=None, y=NAMES, **{names[0]: 1 - S.score, names[1]: S.score})[:3000]
    loss = monitor(table, score=names).progressive["log_loss"]
    assert loss == pytest.approx(oracle.log_loss(S.y[:3000], S.score[:3000]))


def test_columns_that_match_no_class_are_refused():
    noise = S.rng.random(S.size)
    with pytest.raises(InputError, match="Can't tell which of the classes"):
        monitor(S.table(a=noise, b=1 - noise, y=NAMES)[:3000], score="a,b")


def test_predicted_classes_of_many_are_judged():
    truth = np.array(["cat", "dog", "hen"])[np.digitize(S.z, [-0.5, 0.5])]
    guess = np.where(S.rng.random(S.size) < np.where(S.late, 0.6, 0.1), "dog", truth)
    result = monitor(S.table(score=guess, y=truth))
    assert result.progressive["error"] == pytest.approx(np.mean(guess != truth))
    assert (len(confirmed(result)), result.progressive["log_loss"]) == (1, None)
    assert result.record.assessment.level == pytest.approx(0.1, abs=0.02)


def test_two_models_scores_are_compared():
    old = sigmoid(3 * S.z + S.rng.normal(size=S.size))
    table = S.table(old=old)
    compared = monitor(table, score="score,old").to_dict()["comparison"]
    losses = [oracle.log_loss(S.y, chances) for chances in (S.score, old)]
    assert compared["values"] == pytest.approx(losses)
    assert (
        compared["difference"]["low"] < losses[0] - losses[1] < compared["difference"]["high"] < 0
    )
    with pytest.raises(InputError, match="two models"):
        monitor(table, score="score,old", label=None)


def test_each_windows_metrics_are_scikit_learns_and_its_estimates_are_near():
    row = monitor(S.table(), threshold=0.7).windows.to_pylist()[30]
    truth, chance = S.y[S.day == 30], S.score[S.day == 30]
    exact = {
        "log_loss": oracle.log_loss(truth, chance),
        "brier": oracle.brier_score_loss(truth, chance),
        "error": np.mean((chance >= 0.7) != truth),
        "precision": oracle.precision_score(truth, chance >= 0.7),
        "recall": oracle.recall_score(truth, chance >= 0.7),
        "bias": chance.mean() - truth.mean(),
    }
    ranking = {
        "auc": oracle.roc_auc_score(truth, chance),
        "average_precision": oracle.average_precision_score(truth, chance),
    }
    assert {name: row[name] for name in exact} == pytest.approx(exact)
    assert {name: row[name] for name in ranking} == pytest.approx(ranking, abs=0.003)
    for name in ("auc", "error", "precision", "recall", "brier"):
        assert row[f"estimated_{name}"] == pytest.approx(row[name], abs=0.06)


def test_a_quantitys_windows_have_its_errors():
    y = S.z + S.rng.normal(size=S.size)
    row = monitor(S.table(score=S.z + 0.1, y=y)).windows.to_pylist()[3]
    errors = (S.z + 0.1 - y)[S.day == 3]
    expected = (np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), errors.mean())
    assert (row["rmse"], row["mae"], row["bias"]) == pytest.approx(expected)


def test_the_metric_decides_what_is_harm():
    table = S.table(score=sigmoid(3 * S.z + 2 * S.late))  # the order of the rows is kept
    found = {metric: confirmed(monitor(table, metric=metric)) for metric in ("auc", "precision")}
    assert found["auc"] == []
    assert found["precision"][0].harm.during < 0.8 < found["precision"][0].harm.before
    with pytest.raises(InputError, match="doesn't suit two classes"):
        monitor(table, metric="rmse")


def test_a_sorted_file_is_set_beside_its_recent_labels():
    order = np.argsort(S.y, kind="stable")
    result = monitor(S.table(time=None).take(order[-9000:-5000]), time=None)
    assert result.progressive["recent_log_loss"] < 0.02
    assert "not a guess from the last few labels" in result.record.verdict()
