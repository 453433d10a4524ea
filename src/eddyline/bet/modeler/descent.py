"""The lasso and the elastic net, by covariance updates (Friedman, Hastie and Tibshirani, 2010)."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.jit import jit
from eddyline.bet.double_double import DoubleDouble
from eddyline.bet.modeler.problem import Features, Problem, announced, pose, require_within
from eddyline.bet.modeler.regression import regression, solve_ridge
from eddyline.bet.predictor import Regression
from eddyline.bet.table import ElementsTable

#: Rounds of so many passes of coordinate descent, each followed by a solve.
_ROUNDS = 500
_PASSES = 30
#: Descent has converged once no standardised weight moves by this much.
_TOLERANCE = 1e-13
_JITTER = 1e-11
_UNSETTLED = "The fit didn't converge, so its coefficients are rough. Raise alpha."


@announced
def lasso(
    table: ElementsTable, target: str, features: Features = None, *, alpha: float | None = None
) -> Regression:
    """`elastic_net` with the L1 penalty alone, which sets weak coefficients to exactly 0.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The number to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    alpha
        The size of the penalty. The default is as for `elastic_net`.

    Examples
    --------
    >>> rows = {"x": [1, 2, 3, 4], "noise": [1, -1, -1, 1], "y": [2, 4, 6, 8.1]}
    >>> lasso(ElementsTable().learn(rows), "y", alpha=0.1).coefficients
    array([1.95, 0.  ])
    """
    return _solve(pose(table, target, features), alpha, 1.0)


@announced
def elastic_net(
    table: ElementsTable,
    target: str,
    features: Features = None,
    *,
    alpha: float | None = None,
    l1_ratio: float = 0.5,
) -> Regression:
    """As in scikit-learn: MSE / 2 + alpha · (l1_ratio · ‖w‖₁ + (1 - l1_ratio) · ‖w‖² / 2).

    Without `alpha`, all is scaled to unit variance, and alpha is the universal threshold
    σ · √(2 log 2p / n), which columns of pure noise seldom pass. σ is what `ridge` leaves.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The number to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    alpha
        The size of the penalty.
    l1_ratio
        Its share that is L1, from 0 to 1.

    Examples
    --------
    >>> table = ElementsTable().learn({"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]})
    >>> elastic_net(table, "y", alpha=1, l1_ratio=0.75).coefficients.round(3)
    array([1.167])
    """
    require_within("l1_ratio", l1_ratio, 0, 1)
    return _solve(pose(table, target, features), alpha, l1_ratio)


def _solve(problem: Problem, alpha: float | None, l1_ratio: float) -> Regression:
    require_within("alpha", alpha, 0)
    products = problem.scatter.products.high
    n = problem.scatter.count
    width = problem.width
    scales = np.sqrt(products.diagonal() / n)
    scales[scales == 0] = 1
    correlations = products / n / scales / scales[:, None]
    deviations = scales[:width]
    if alpha is None:
        left = 1 - np.nan_to_num(solve_ridge(problem, None).r_squared) if n > 2 * width else 1
        l1 = l2 = np.full(width, np.sqrt(left * 2 * np.log(2 * max(width, 1)) / n))
    else:
        l1 = alpha / deviations / scales[-1]
        l2 = alpha / deviations**2
    gram = correlations[:width, :width] + np.diag(l2 * (1 - l1_ratio))
    weights, settled = _minimise(gram, correlations[:width, width].copy(), l1 * l1_ratio)
    coefficients = DoubleDouble.of(weights * scales[-1] / deviations)
    return regression(problem, coefficients, () if settled else (_UNSETTLED,))


def _minimise(gram: Floats, pull: Floats, l1: Floats) -> tuple[Floats, bool]:
    """Descent finds which weights are not 0, but crawls where columns are alike; then we solve."""
    weights = np.zeros(len(pull))
    for _ in range(_ROUNDS):
        if _descend(gram, pull - gram @ weights, l1, weights):
            return weights, True
        active = np.flatnonzero(weights)
        slope = (pull - gram @ weights - l1 * np.sign(weights))[active]
        # A whole category is singular. The jitter turns that into a long step to the next zero.
        step = np.linalg.solve(gram[np.ix_(active, active)] + _JITTER * np.eye(len(active)), slope)
        with np.errstate(all="ignore"):
            to_zero = -weights[active] / step
        weights[active] += step * to_zero[to_zero > 0].min(initial=1.0)
    return weights, False


@jit
def _descend(gram: Floats, slope: Floats, l1: Floats, weights: Floats) -> bool:
    """Some passes of coordinate descent. True if the last changed nothing that matters."""
    for _ in range(_PASSES):
        largest = 0.0
        for j in range(len(weights)):
            if gram[j, j] > 0:
                free = slope[j] + gram[j, j] * weights[j]
                shrunk = max(free - l1[j], 0.0) + min(free + l1[j], 0.0)
                change = shrunk / gram[j, j] - weights[j]
                if change:
                    weights[j] = shrunk / gram[j, j]
                    largest = max(largest, abs(change))
                    for i in range(len(weights)):
                        slope[i] -= gram[j, i] * change
        if largest < _TOLERANCE:
            return True
    return False
