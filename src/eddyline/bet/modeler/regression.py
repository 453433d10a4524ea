"""Least squares, and its penalised forms that have a closed solution."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.bet.double_double import DoubleDouble
from eddyline.bet.explorer.univariate import as_count
from eddyline.bet.modeler.problem import Features, Problem, announced, pose, require_within
from eddyline.bet.modeler.scatter import Scatter
from eddyline.bet.modeler.sweep import Sweep
from eddyline.bet.predictor import LeastSquares, Regression
from eddyline.bet.table import ElementsTable
from eddyline.bet.terms import TableTerm


@announced
@np.errstate(all="ignore")
def ols(
    table: ElementsTable,
    target: str,
    features: Features = None,
    *,
    intercept: bool = True,
    frequencies: bool = True,
) -> LeastSquares:
    """Ordinary least squares, on the rows that have the target and every feature.

    A category's commonest value is its reference, with coefficient 0.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The number to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    intercept
        False fits a line through the origin.
    frequencies
        Whether a row of weight 2 stands for two rows. With False it is one row of half the
        variance, as in weighted least squares. Only the tests differ.

    Examples
    --------
    >>> table = ElementsTable().learn({"x": [1, 2, 3, 4, None], "y": [3, 5, 7, 9, 0]})
    >>> fit = ols(table, "y")
    >>> fit.coefficients, fit.intercept, fit.rows, fit.predict({"x": [10]})
    (array([2.]), 1.0, 4, array([21.]))
    """
    problem, testable = _on_complete_cases(table, target, features)
    scatter = problem.scatter
    width = problem.width
    weight = scatter.count
    n = weight if frequencies or table.settings.half_life else problem.table.rows
    if not intercept:
        uncentred = scatter.products + scatter.means[:, None] * scatter.means * weight
        scatter = replace(scatter, products=uncentred)
    sweep = Sweep(scatter)
    references = problem.references()[0 if intercept else 1 :]
    notes = sweep.take_all(width, references)
    coefficients = sweep.coefficients(width)[:, 0]
    kept = np.flatnonzero(sweep.swept)
    total = scatter.products.high[width, width]
    residual = max(sweep.matrix.high[width, width], 0)
    freedom = n - len(kept) - intercept
    variance = residual / freedom if freedom > 0 and testable else np.float64(np.nan)
    errors = np.full(width, np.nan)
    errors[kept] = np.sqrt(variance * sweep.matrix.high[kept, kept])
    leverage = _quadratic(sweep.matrix[np.ix_(kept, kept)], scatter.means[kept]) + 1 / weight
    fitted = _fitted(problem, coefficients, notes)
    if not intercept:
        fitted |= {"intercept": 0.0, "centre": fitted["centre"] - fitted["intercept"]}
    explained = (scatter.products[width, width] - sweep.matrix[width, width]).high
    return LeastSquares(
        **fitted,
        r_squared=float(1 - residual / total),
        rows=as_count(n),
        has_intercept=intercept,
        references=tuple(scatter.terms[position] for position in references),
        standard_errors=errors,
        intercept_error=float(np.sqrt(variance * leverage)) if intercept else np.nan,
        residual_std=float(np.sqrt(variance)),
        degrees_of_freedom=freedom,
        adjusted_r_squared=float(1 - variance / total * (n - intercept)),
        f_statistic=float(explained / len(kept) / variance),
    )


def _on_complete_cases(
    table: ElementsTable, target: str, features: Features
) -> tuple[Problem, bool]:
    """The problem, and whether its tests are valid.

    Filling a gap with the mean makes the columns that correlate with it look significant. So that
    is done only where there are too few complete rows, or the table can't tell which they are.
    """
    filled = pose(table, target, features)
    columns = [*filled.design.columns, filled.scatter.terms[-1].column]
    complete = filled.table.complete_cases(columns) or table.complete_cases(columns)
    if complete is filled.table:
        return filled, True
    gaps = filled.table.ledger.counts(TableTerm("missing", name) for name in columns[:-1])
    if complete and complete.rows > len(columns):
        problem = pose(complete, target, features)
        left_out = filled.table.rows - complete.rows
        if left_out <= 0:
            return problem, True
        note = (
            f"Left out for a missing value: {left_out:,} of {filled.table.rows:,} rows. "
            f'"{columns[gaps.argmax()]}" has the most gaps.'
        )
        return replace(problem, notes=(note, *problem.notes)), True
    if not gaps.any():
        return filled, True
    worst = shlex.quote(columns[gaps.argmax()])
    why = "Too few rows are complete" if complete else "The table can't tell its complete rows"
    cure = f"Leave out the emptiest column with --ignore {worst}" if complete else "Learn the rows"
    note = f"{why}, so gaps were filled with means, and there are no tests. {cure} to get them."
    return replace(filled, notes=(note, *filled.notes)), False


@announced
def ridge(
    table: ElementsTable, target: str, features: Features = None, *, alpha: float | None = None
) -> Regression:
    """Least squares plus `alpha` times the squared coefficients, as in scikit-learn.

    Without `alpha`, the penalty is 1 on numbers scaled to unit variance, so units don't matter.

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

    Examples
    --------
    >>> table = ElementsTable().learn({"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]})
    >>> ridge(table, "y", alpha=5).coefficients
    array([1.])
    """
    require_within("alpha", alpha, 0)
    return solve_ridge(pose(table, target, features), alpha)


@announced
def svr(
    table: ElementsTable, target: str, features: Features = None, *, C: float | None = None
) -> Regression:
    """Proximal support vector regression, with a free intercept: `ridge` with alpha = 1 / C.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The number to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    C
        The cost of an error. The default is as for `ridge`.

    Examples
    --------
    >>> table = ElementsTable().learn({"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]})
    >>> svr(table, "y", C=0.2).coefficients
    array([1.])
    """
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
