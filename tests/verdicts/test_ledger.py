import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from eddyline.drift.performance.calibration import calibrated
from eddyline.drift.performance.ledger import Ledger, Matured, Plane, Sum, Terms, bin_probabilities


def booked(matured, cuts, median=0.0, cap=1.0):
    ledger = Ledger(classes=matured.scores.shape[1] > 1)
    for window in range(3):
        ledger.open(window)
        ledger.add_scores(matured.scores[matured.windows == window], 1)
    terms = Terms(1, 0.5, median, cap, False, 2, quota=100)
    parts = np.array_split(np.arange(len(matured.targets)), cuts)
    sampled = [ledger.add_labels(matured._replace(rows=rows), terms) for rows in parts]
    return ledger, np.concatenate([part.weights for part in sampled])


def rows(outputs, count=6000):
    rng = np.random.default_rng(outputs)
    scores = rng.dirichlet(np.ones(max(outputs, 2)), count)[:, :outputs].copy()
    targets = (scores.cumsum(axis=1) < rng.random((count, 1))).sum(axis=1).astype(float)
    targets = rng.normal(size=count) if outputs == 1 else targets
    targets[::10] = np.nan
    baseline = np.full((count, outputs), 1 / outputs)
    windows = rng.integers(3, size=count)
    return Matured(np.arange(count), windows, scores, baseline, targets, np.ones(count))


@pytest.mark.parametrize("outputs", [1, 2, 4])
def test_labels_are_booked_against_their_own_windows_however_they_are_batched(outputs):
    matured = rows(outputs)
    (ledger, weights), (other, _) = booked(matured, 1), booked(matured, 7)
    assert ledger.sums.tobytes() == other.sums.tobytes()
    assert weights.sum() == pytest.approx(5400, rel=0.1)
    own = (matured.windows == 1) & ~np.isnan(matured.targets)
    scores, targets = matured.scores[own], matured.targets[own]
    if outputs == 1:
        errors = np.abs(scores[:, 0] - targets)
        twin = {Sum.LOSS: errors**2, Sum.ERROR: errors, Sum.BOUNDED_LOSS: np.minimum(errors, 1)}
    else:
        loss = -np.log(scores[np.arange(len(targets)), targets.astype(int)])
        twin = {
            Sum.LOSS: loss,
            Sum.ERROR: scores.argmax(axis=1) != targets,
            Sum.BOUNDED_LOSS: np.minimum(loss, np.log(100 * outputs)),
        }
    for name, values in twin.items():
        assert ledger.sums[1, name] == pytest.approx(values.sum())
    assert ledger.delays[1].sum() == ledger.sums[1, Sum.LABELLED] == own.sum()


def test_calibration_follows_isotonic_regression_and_keeps_away_from_0_and_1():
    rng = np.random.default_rng(0)
    scores = bin_probabilities()
    counts = np.zeros((len(Plane), len(scores)), np.int32)
    counts[Plane.POSITIVE] = rng.binomial(2000, scores**3)
    counts[Plane.NEGATIVE] = 2000 - counts[Plane.POSITIVE]
    chances = calibrated(counts)
    isotonic = IsotonicRegression().fit_transform(scores, counts[Plane.POSITIVE] / 2000)
    np.testing.assert_allclose(chances, isotonic, atol=0.03)
    assert 0 < chances[0] < chances[-1] < 1
    assert (np.diff(chances) >= 0).all()
