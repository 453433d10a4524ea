"""Solving for a linear model's weights, where the rows are too few for descent to settle.

The fit is the textbook's: logistic or least squares with an L2 penalty, on scaled numbers and
indicators. Its weights go into the ordinary model, which can go on learning.
"""

from typing import NamedTuple, Self

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.features.rows import Rows
from eddyline.models.learner import Scores
from eddyline.models.linear.committee import Committee
from eddyline.models.linear.weights import Keys

#: A larger problem would take seconds, and is left to descent.
MOST_WEIGHTS = 4096
_MOST_ITERATIONS = 300


class LinearProblem(NamedTuple):
    #: `[row, feature]`, with a last column of ones.
    matrix: Floats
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
        matrix = np.zeros((len(rows), len(distinct) + 1))
        np.add.at(matrix, (offsets.searchsorted(used, "right") - 1, columns), values[used])
        matrix[:, -1] = 1
        origin = float(np.nanmean(targets)) if outputs == 1 else 0.0
        unit = float(np.nanstd(targets) or 1) if outputs == 1 else 1.0
        return cls(matrix, distinct, (targets - origin) / unit, weights, outputs, origin, unit)

    def solve(self, chosen: Integers, penalty: float) -> Floats:
        """`[feature, output]`: the minimum of the rows' summed loss plus `penalty` · ‖w‖² / 2."""
        from scipy.optimize import minimize

        matrix = self.matrix[chosen]
        targets = self.targets[chosen]
        weights = self.weights[chosen, None]
        penalties = np.append(np.full(len(self.keys), penalty), 0.0)[:, None]
        if self.outputs == 1:
            gram = matrix.T @ (weights * matrix) + np.diag(penalties[:, 0])
            return np.linalg.lstsq(gram, matrix.T @ (weights * targets[:, None]))[0]
        happened = np.eye(self.outputs)[targets.astype(np.int64)]
        # Of two classes, the first has no weights.
        free = np.arange(self.outputs) >= (self.outputs == 2)

        def loss(flat: Floats) -> tuple[float, Floats]:
            found = flat.reshape(-1, self.outputs)
            logs = _log_softmax(matrix @ found)
            slope = matrix.T @ (weights * (np.exp(logs) - happened)) + penalties * found
            total = (penalties * found**2).sum() / 2 - (weights * happened * logs).sum()
            return total, (slope * free).ravel()

        start = np.zeros(matrix.shape[1] * self.outputs)
        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-7}
        solution = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return solution.x.reshape(-1, self.outputs)

    def scores(self, solution: Floats, chosen: Integers) -> Scores:
        margins = self.matrix[chosen] @ solution
        if self.outputs > 1:
            return np.exp(_log_softmax(margins))
        never_negative = np.nanmin(self.targets) * self.unit + self.origin > -1e-9 * self.unit
        return np.maximum(self.origin + self.unit * margins, 0 if never_negative else -np.inf)

    def write(self, solution: Floats, learner: Committee) -> None:
        """Give the solution to a model that has learned these rows, and so has their features."""
        solution = solution * self.unit
        solution[-1] += self.origin - learner.offset
        solution /= learner.blend.sum() or 1
        weights = learner.weights
        for head in range(int(self.outputs == 2), self.outputs):
            found = weights.find(self.keys, head)
            signed = solution[:-1, head] * found.values
            weights.table.entries[found.entries, : weights.table.lanes] = signed[:, None]
            weights.biases[head] = solution[-1, head]


def _log_softmax(margins: Floats) -> Floats:
    shifted = margins - margins.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
