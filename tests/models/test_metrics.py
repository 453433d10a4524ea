import numpy as np
import pytest
from sklearn import metrics as oracle

from eddyline.models.base_rate import BaseRate
from eddyline.models.learner import Schedule, Supervision
from eddyline.models.metrics import Metrics, losses


def measured(task, scores, targets):
    metrics = Metrics(task)
    for rows in np.array_split(np.arange(len(targets)), 7):
        loss = losses(scores[rows], targets[rows])
        metrics.update(scores[rows], targets[rows], loss, loss)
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
