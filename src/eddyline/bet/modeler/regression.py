"""Least squares, and its penalised forms that have a closed solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.bet.double_double import DoubleDouble
from eddyline.bet.modeler.problem import Features, Problem, announced, pose, require_within
from eddyline.bet.modeler.scatter import Scatter
from eddyline.bet.modeler.sweep import Sweep
from eddyline.bet.predictor import LeastSquares, Regression
from eddyline.bet.table import ElementsTable


@announced
@np.errstate(all="ignore")
def ols(
    table: ElementsTable, target: str, features: Features = None, *, intercept: bool = True
) -> LeastSquares:
    """Ordinary least squares. A category's first value is its reference, with coefficient 0.

    >>> table = ElementsTable().learn({"x": [1, 2, 3, 4], "y": [3, 5, 7, 9]})
    >>> fit = ols(table, "y")
    >>> fit.coefficients, fit.intercept, fit.predict({"x": [10]})
    (array([2.]), 1.0, array([21.]))
    """
    problem = pose(table, target, features)
    scatter, width, n = problem.scatter, problem.width, problem.scatter.count
    if not intercept:
        uncentred = scatter.products + scatter.means[:, None] * scatter.means * n
        scatter = replace(scatter, products=uncentred)
    sweep = Sweep(scatter)
    notes = sweep.take_all(width, problem.references()[0 if intercept else 1 :])
    coefficients, kept = sweep.coefficients(width)[:, 0], np.flatnonzero(sweep.swept)
    total, residual = scatter.products.high[width, width], max(sweep.matrix.high[width, width], 0)
    freedom = n - len(kept) - intercept
    variance = residual / freedom if freedom > 0 else np.float64(np.nan)
    errors = np.full(width, np.nan)
    errors[kept] = np.sqrt(variance * sweep.matrix.high[kept, kept])
    leverage = _quadratic(sweep.matrix[np.ix_(kept, kept)], scatter.means[kept]) + 1 / n
    fitted = _fitted(problem, coefficients, notes)
    if not intercept:
        fitted |= {"intercept": 0.0, "centre": fitted["centre"] - fitted["intercept"]}
    explained = (scatter.products[width, width] - sweep.matrix[width, width]).high
    return LeastSquares(
        **fitted,
        r_squared=float(1 - residual / total),
        standard_errors=errors,
        intercept_error=float(np.sqrt(variance * leverage)) if intercept else np.nan,
        residual_std=float(np.sqrt(variance)),
        degrees_of_freedom=freedom,
        adjusted_r_squared=float(1 - variance / total * (n - intercept)),
        f_statistic=float(explained / len(kept) / variance),
    )


@announced
def ridge(
    table: ElementsTable, target: str, features: Features = None, *, alpha: float | None = None
) -> Regression:
    """Least squares plus `alpha` times the squared coefficients, as in scikit-learn.

    Without `alpha`, the penalty is 1 on numbers scaled to unit variance, so units don't matter.
    """
    require_within("alpha", alpha, 0)
    return solve_ridge(pose(table, target, features), alpha)


@announced
def svr(
    table: ElementsTable, target: str, features: Features = None, *, C: float | None = None
) -> Regression:
    """Proximal support vector regression, with a free intercept: `ridge` with alpha = 1 / C."""
    require_within("C", C, 1e-300)
    return solve_ridge(pose(table, target, features), C and 1 / C)


def solve_ridge(problem: Problem, alpha: float | None) -> Regression:
    coefficients, notes = penalised(problem, alpha)
    return regression(problem, coefficients[:, 0], notes)


def penalised(problem: Problem, alpha: float | None) -> tuple[DoubleDouble, tuple[str, ...]]:
    """Ridge coefficients for each target, and notes."""
    design = problem.design
    unit_free = np.where(design.numeric, design.deviations**2, 1.0)
    sweep = Sweep(problem.scatter, unit_free if alpha is None else np.full(problem.width, alpha))
    notes = sweep.take_all(problem.width, problem.references() if alpha == 0 else ())
    return sweep.coefficients(problem.width), notes


def regression(problem: Problem, coefficients: DoubleDouble, notes: tuple[str, ...]) -> Regression:
    total = problem.scatter.products.high[-1, -1]
    r_squared = 1 - residual_squares(problem.scatter, coefficients) / total if total else np.nan
    return Regression(**_fitted(problem, coefficients, notes), r_squared=float(r_squared))


def residual_squares(scatter: Scatter, coefficients: DoubleDouble | Floats) -> float:
    """The centred sum of squares of the last term, less a combination of the others."""
    weights = DoubleDouble.of(np.full(len(scatter.terms), -1.0))
    weights[:-1] = DoubleDouble.of(coefficients)
    return max(_quadratic(scatter.products, weights), 0.0)


def _quadratic(matrix: DoubleDouble, vector: DoubleDouble) -> float:
    return float(((matrix * vector[:, None]).sum() * vector).sum().high)


def _fitted(problem: Problem, coefficients: DoubleDouble, notes: tuple[str, ...]) -> dict[str, Any]:
    means = problem.scatter.means
    return {
        "design": problem.design,
        "notes": problem.notes + notes,
        "coefficients": coefficients.high,
        "intercept": float((means[-1] - (means[:-1] * coefficients).sum()).high),
        "centre": float(means.high[-1]),
    }
