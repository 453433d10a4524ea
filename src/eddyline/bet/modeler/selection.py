"""Choosing features and checking regressions, with no second pass over the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eddyline.base.errors import InputError, log
from eddyline.bet.modeler.problem import Features, pose, quiet
from eddyline.bet.modeler.regression import residual_squares
from eddyline.bet.modeler.scatter import scatter
from eddyline.bet.modeler.sweep import Sweep
from eddyline.bet.parts import UNLABELLED
from eddyline.bet.predictor import Regression
from eddyline.bet.sums import LEAST_COUNT
from eddyline.bet.table import ElementsTable
from eddyline.bet.terms import TableTerm


@dataclass(frozen=True)
class Step:
    name: str
    #: Of least squares on this attribute and those before it.
    r_squared: float


@dataclass(frozen=True)
class Validation:
    """For each fold, its rows and the mean squared error of a model that didn't see them."""

    counts: tuple[float, ...]
    errors: tuple[float, ...]

    @property
    def rmse(self) -> float:
        return math.sqrt(np.average(self.errors, weights=self.counts))


def forward_selection(
    table: ElementsTable, target: str, features: Features = None, *, count: int | None = None
) -> list[Step]:
    """Add the attribute that most lowers squared error: `count` times, or while BIC improves.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The number to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    count
        How many attributes to choose.

    Examples
    --------
    >>> rows = {"a": [1, 0, 1, 0, 1], "b": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 10]}
    >>> forward_selection(ElementsTable().learn(rows), "y")
    [Step(name='b', r_squared=1.0)]
    """
    problem = pose(table, target, features)
    for note in problem.notes:
        log.warning(note)
    sweep = Sweep(problem.scatter)
    n = problem.scatter.count
    matrix = sweep.matrix.high
    steps = list[Step]()
    while len(steps) != count and matrix[-1, -1] > sweep.floors[-1]:
        free = np.flatnonzero((~sweep.swept & (matrix.diagonal() > sweep.floors))[:-1])
        gains = matrix[free, -1] ** 2 / matrix[free, free]
        if not len(free) or (count is None and gains.max() < matrix[-1, -1] * (1 - n ** (-1 / n))):
            break
        best = int(free[gains.argmax()])
        sweep.take(best)
        steps.append(Step(sweep.names[best], float(1 - matrix[-1, -1] / sweep.sizes[-1])))
    return steps


def cross_validate(
    table: ElementsTable,
    method: Callable[..., Regression],
    target: str,
    features: Features = None,
    **parameters: Any,
) -> Validation:
    """Fit `method` to the table less each fold, and score it on that fold's own table.

    Parameters
    ----------
    table
        A table that was made with `folds`.
    method
        A regression of the modeler, such as `ridge`.
    target
        The number to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    **parameters
        Passed to `method`.

    Examples
    --------
    >>> from eddyline.bet.modeler import ols
    >>> table = ElementsTable(folds=3).learn({"x": range(30), "y": range(0, 60, 2)})
    >>> round(cross_validate(table, ols, "y").rmse, 9)
    0.0
    """
    folds = sorted(name for name, sums in table.ledger.parts.items() if sums.count > LEAST_COUNT)
    folds = [name for name in folds if name != UNLABELLED]
    if table.settings.folds < 2 or table.columns.get(table.settings.label or "") or len(folds) < 2:
        raise InputError("The table has no folds. Make it with folds=5, and no label of classes.")
    if pose(table, target, []).notes:
        raise InputError(f'Some rows lack "{target}". Make the table with that as its label.')
    if table.find(target) != table.settings.label and UNLABELLED in table.ledger.parts:
        folds.append(UNLABELLED)
    counts = []
    errors = []
    for fold in folds:
        rest = table.view(name for name in folds if name != fold)
        fit = quiet(method)(rest, target, features, **parameters)
        counts.append(table.ledger.parts[fold].count)
        errors.append(_squared_error(fit, table.view([fold]), table.find(target)))
    return Validation(tuple(counts), tuple(errors))


def _squared_error(fit: Regression, fold: ElementsTable, target: str) -> float:
    design = fit.design
    weights = dict(zip(fit.design.terms, fit.coefficients, strict=True))
    for column, positions in design.categories.items():  # as `Design` treats what it never saw
        at = list(positions.values())
        average = design.means[at] @ fit.coefficients[at]
        for term in fold.terms_of([column], missing=True):
            if term not in design.known:
                stand_in = TableTerm("other" if term.form == "level" else term.form, column)
                weights[term] = weights.get(stand_in, 0) if stand_in in design.known else average
    coefficients = np.array(list(weights.values()))
    fill = np.pad(design.means, (0, len(weights) + 1 - len(design.means)))
    held_out = scatter(fold, [*weights, TableTerm("value", target)], fill)
    moved = (held_out.means - fill).high
    bias = moved[-1] - fit.centre - moved[:-1] @ coefficients
    return float(residual_squares(held_out, coefficients) / held_out.count + bias**2)
