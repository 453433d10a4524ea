import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from eddyline.features.rows import ArrayRows
from eddyline.insights.row_sets.exact_fit import LinearProblem


@pytest.mark.parametrize("filled", [0.02, 1])
@pytest.mark.parametrize("outputs", [1, 2, 4])
def test_the_solution_is_scikit_learns(outputs, filled):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(400, 100)) * (rng.random((400, 100)) < filled)).astype(np.float32)
    margins = X @ rng.normal(size=(100, outputs)) + rng.gumbel(size=(400, outputs))
    y = margins[:, 0] if outputs == 1 else margins.argmax(axis=1) * 1.0
    weights = rng.uniform(0.5, 2, 400)
    problem = LinearProblem.of(ArrayRows(X), y, weights, outputs)
    train, test = np.arange(300), np.arange(300, 400)
    ours = problem.scores(problem.solve(train, 2.0), test)

    X = X.astype(float)
    peer = Ridge(2.0) if outputs == 1 else LogisticRegression(C=0.5, tol=1e-10, max_iter=1000)
    peer.fit(X[train], y[train], weights[train])
    theirs = peer.predict(X[test])[:, None] if outputs == 1 else peer.predict_proba(X[test])
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
