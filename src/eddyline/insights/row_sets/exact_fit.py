"""Solving for a linear model's weights, where the rows are too few for descent to settle.

The fit is the textbook's: logistic or least squares with an L2 penalty, on scaled numbers and
indicators. Its weights go into the ordinary model, which can go on learning.

The solver is Newton's method with conjugate gradients (Lin, Weng and Keerthi, 2008). SciPy's would
take longer to import than this takes to finish.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.features.rows import Rows
from eddyline.models.learner import Scores
from eddyline.models.linear.weights import Keys

#: A larger problem would take seconds, and is left to descent.
MOST_WEIGHTS = 4096
#: With fewer of its cells filled than this, a matrix multiplies faster as a list of those.
_SPARSE = 0.05
_MOST_NEWTON_STEPS = 50
_MOST_DIRECTIONS = 300
#: A Newton step is found when this share of the squared gradient is left.
_ROUGHLY = 0.01
#: The search ends with a step that promises to save less than this share of the loss.
_CONVERGED = 1e-8
_SHORTEST_STEP = 1e-6


@dataclass(frozen=True)
class _SparseMatrix:
    rows: Integers
    columns: Integers
    values: Floats
    shape: tuple[int, int]

    def transpose(self) -> "_SparseMatrix":
        return _SparseMatrix(self.columns, self.rows, self.values, self.shape[::-1])

    def __matmul__(self, dense: Floats) -> Floats:
        terms = (self.values * column.take(self.columns) for column in dense.T)
        return np.array([np.bincount(self.rows, term, self.shape[0]) for term in terms], float).T


class LinearProblem(NamedTuple):
    #: `[row, feature]`, with a last column of ones.
    matrix: Floats | _SparseMatrix
    keys: Keys
    #: Class indexes, or the quantity less `origin` and over `unit`.
    targets: Floats
    weights: Floats
    #: 1 for a quantity.
    outputs: int
    origin: float
    unit: float

    @classmethod
    def of(cls, rows: Rows, targets: Floats, weights: Floats, outputs: int) -> Self | None:
        """None if there would be too many weights."""
        offsets, keys, values = rows.sparse
        used = np.flatnonzero(values)
        distinct, columns = np.unique(keys[used], return_inverse=True)
        if len(distinct) * outputs > MOST_WEIGHTS or len(rows) * len(distinct) > MOST_WEIGHTS**2:
            return None
        cells = (
            np.append(offsets.searchsorted(used, "right") - 1, np.arange(len(rows))),
            np.append(columns, np.full(len(rows), len(distinct))),
        )
        filled: Floats = np.append(values[used], np.ones(len(rows)))
        shape = len(rows), len(distinct) + 1
        matrix: Floats | _SparseMatrix = _SparseMatrix(*cells, filled, shape)
        if len(filled) > _SPARSE * np.prod(shape):
            matrix = np.zeros(shape)
            np.add.at(matrix, cells, filled)
        origin = float(np.nanmean(targets)) if outputs == 1 else 0.0
        unit = float(np.nanstd(targets) or 1) if outputs == 1 else 1.0
        return cls(matrix, distinct, (targets - origin) / unit, weights, outputs, origin, unit)

    def solve(self, chosen: Integers, penalty: float, start: Floats | None = None) -> Floats:
        """`[feature, margin]`: the minimum of the rows' summed loss plus `penalty` · ‖w‖² / 2.

        Two classes have one margin, the second's. A `start` near the answer saves time.
        """
        matrix = self.matrix
        transposed = matrix.transpose()
        weights = np.zeros((len(self.weights), 1))
        weights[chosen, 0] = self.weights[chosen]
        penalties = np.append(np.full(len(self.keys), penalty), 0.0)[:, None]
        observed = np.nan_to_num(self.targets)[:, None]
        if self.outputs > 1:
            observed = observed == np.arange(self.outputs)

        def fit(solution: Floats) -> tuple[float, Floats]:
            """The loss, and what each margin stands for."""
            margins = matrix @ solution
            if self.outputs == 1:
                lost = (margins - observed) ** 2 / 2
                expected = margins
            else:
                logs = _log_softmax(margins)
                lost = -(observed * logs)
                expected = np.exp(logs[:, -margins.shape[1] :])
            return (weights * lost).sum() + (penalties * solution**2).sum() / 2, expected

        def curvature(direction: Floats) -> Floats:
            changes = matrix @ direction
            if self.outputs > 1:
                changes *= expected
                changes -= expected * changes.sum(axis=1, keepdims=True)
            return transposed @ (weights * changes) + penalties * direction

        width = self.outputs if self.outputs > 2 else 1
        solution = np.zeros((len(penalties), width)) if start is None else start
        loss, expected = fit(solution)
        for _ in range(_MOST_NEWTON_STEPS):
            slope = (
                transposed @ (weights * (expected - observed[:, -width:])) + penalties * solution
            )
            step = _conjugate_gradients(curvature, -slope)
            if -np.vdot(slope, step) <= _CONVERGED * loss:
                return solution + step
            length = 1.0
            while (tried := fit(solution + length * step))[0] > loss and length > _SHORTEST_STEP:
                length /= 2
            solution = solution + length * step
            loss, expected = tried
        return solution

    def scores(self, solution: Floats, chosen: Integers) -> Scores:
        margins = (self.matrix @ solution)[chosen]
        if self.outputs > 1:
            return np.exp(_log_softmax(margins))
        never_negative = np.nanmin(self.targets) * self.unit + self.origin > -1e-9 * self.unit
        return np.maximum(self.origin + self.unit * margins, 0 if never_negative else -np.inf)

    def coefficients(self, solution: Floats) -> tuple[Floats, Floats]:
        """In the label's own unit: the `[feature, margin]` weights, and the intercepts."""
        return solution[:-1] * self.unit, solution[-1] * self.unit + self.origin


def _conjugate_gradients(times: Callable[[Floats], Floats], wanted: Floats) -> Floats:
    """Roughly the x for which `times(x)` is `wanted`."""
    found = np.zeros_like(wanted)
    residual = direction = wanted
    left = np.vdot(residual, residual)
    enough = _ROUGHLY * left
    for _ in range(_MOST_DIRECTIONS):
        moved = times(direction)
        bend = np.vdot(direction, moved)
        if bend <= 0:
            break
        found += left / bend * direction
        residual = residual - left / bend * moved
        before = left
        left = np.vdot(residual, residual)
        if left <= enough:
            break
        direction = residual + left / before * direction
    return found


def _log_softmax(margins: Floats) -> Floats:
    if margins.shape[1] == 1:
        return -np.logaddexp(0, margins * [1, -1])
    shifted = margins - margins.max(axis=1, keepdims=True)
    return np.ascontiguousarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
