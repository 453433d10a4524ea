import numpy as np
import pytest
from sklearn import metrics as oracle

from eddyline.models.base_rate import BaseRate
from eddyline.models.full_metrics import FullMetrics
from eddyline.models.learner import Schedule, Supervision
from eddyline.models.metrics import Metrics


def measured(task, scores, targets):
    metrics = Metrics(task)
    for rows in np.array_split(np.arange(len(targets)), 7):
        metrics.add(scores[rows], targets[rows], scores[rows])
    return metrics


@pytest.mark.parametrize("positive", [0, 1])
def test_class_metrics_agree_with_scikit_learn(positive):
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 5, 20_000)
    truth = rng.random(20_000) < chance
    scores = np.column_stack([1 - chance, chance] if positive else [chance, 1 - chance])
    metrics = measured("classify", scores, (truth == positive).astype(float))
    expected = {
        "log_loss": oracle.log_loss(truth, chance),
        "baseline_log_loss": oracle.log_loss(truth, chance),
        "error": 1 - oracle.accuracy_score(truth, chance > 0.5),
        "auc": oracle.roc_auc_score(truth, chance),
        "average_precision": oracle.average_precision_score(truth, chance),
    }
    assert metrics.results(positive) == pytest.approx(expected, abs=5e-4)
    calibration = metrics.calibration(positive)
    np.testing.assert_allclose(calibration.observed, calibration.predicted, atol=0.04)


def test_quantity_metrics_agree_with_scikit_learn_and_skip_missing_labels():
    predicted, truth = np.random.default_rng(0).normal(size=(2, 10_000))
    results = measured("regress", predicted[:, None], np.append(np.nan, truth[1:])).results(None)
    assert results["rmse"] == pytest.approx(
        oracle.root_mean_squared_error(truth[1:], predicted[1:])
    )
    assert results["mae"] == pytest.approx(oracle.mean_absolute_error(truth[1:], predicted[1:]))


def test_the_base_rate_knows_only_the_labels_learned_so_far():
    targets = np.array([1.0, 1, 2, 0])
    supervision, schedule = (
        Supervision(targets, targets, None),
        Schedule(0, np.arange(4), np.array([0, 0, 2, 3])),
    )
    shares = BaseRate("classify").step(supervision, schedule, 3)
    np.testing.assert_allclose(
        shares, [[0.5, 0.5, 0], [0.5, 0.5, 0], [1 / 6, 5 / 6, 0], [1 / 9, 5 / 9, 3 / 9]]
    )
    np.testing.assert_allclose(
        BaseRate("regress").step(supervision, schedule, 1)[:, 0], [0, 0, 1, 4 / 3]
    )


@pytest.mark.parametrize("positive", [0, 1])
def test_full_metrics_of_two_classes_equal_scikit_learns_after_a_merge(positive):
    rng = np.random.default_rng(1)
    chance = np.round(rng.uniform(0.45, 0.55, 3000), 5)  # close together, with ties
    truth = rng.random(3000) < 10 * chance - 4.5
    scores = np.column_stack([1 - chance, chance] if positive else [chance, 1 - chance])
    targets = (truth == positive).astype(float)
    whole, other = (FullMetrics("classify", positive, threshold=0.52) for _ in range(2))
    whole.add(scores[:1000], targets[:1000], scores[:1000])
    other.add(scores[1000:], targets[1000:], scores[1000:])
    whole.merge(other)
    flagged = chance >= 0.52
    assert whole.results() == pytest.approx(
        {
            "log_loss": oracle.log_loss(truth, chance),
            "baseline_log_loss": oracle.log_loss(truth, chance),
            "error": 1 - oracle.accuracy_score(truth, flagged),
            "auc": oracle.roc_auc_score(truth, chance),
            "average_precision": oracle.average_precision_score(truth, chance),
            "brier": oracle.brier_score_loss(truth, chance),
            "precision": oracle.precision_score(truth, flagged),
            "recall": oracle.recall_score(truth, flagged),
            "f1": oracle.f1_score(truth, flagged),
            "bias": chance.mean() - truth.mean(),
        },
        rel=1e-9,
    )


def test_full_metrics_of_many_classes_and_of_a_quantity_equal_scikit_learns():
    rng = np.random.default_rng(2)
    scores = rng.dirichlet(np.ones(4), 500)
    truth = (scores * rng.random((500, 4))).argmax(axis=1)
    classes = FullMetrics("classify", None)
    classes.add(scores, truth.astype(float), scores)
    chosen = scores.argmax(axis=1)
    assert classes.confusion().tolist() == oracle.confusion_matrix(truth, chosen).tolist()
    *figures, rows = oracle.precision_recall_fscore_support(truth, chosen)
    np.testing.assert_allclose(classes.by_class(), np.column_stack([rows, *figures]))
    assert classes.results()["brier"] == pytest.approx(oracle.brier_score_loss(truth, scores))
    quantity = FullMetrics("regress", None)
    quantity.add(scores[:, :1], scores[:, 1], scores[:, :1])
    assert quantity.results()["r2"] == pytest.approx(oracle.r2_score(scores[:, 1], scores[:, 0]))


def test_recent_labels_are_hard_to_beat_on_a_sorted_file_and_easy_on_a_shuffled_one():
    ordered = np.repeat([0.0, 1.0], 500)
    even = np.full((1000, 2), 0.5)
    found = []
    for targets in (ordered, np.random.default_rng(0).permutation(ordered)):
        metrics = Metrics("classify", immediate=True)
        metrics.add(even, targets, even)
        found.append(metrics.results(1)["recent_log_loss"])
    assert found[0] < 0.03 < np.log(2) < found[1]
