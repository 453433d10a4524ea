"""Which columns say most about the label."""

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.errors import require_choice

RANKINGS = ("correlation", "coefficient")

#: The ridge penalty for each row. Without it, columns that repeat each other rank by noise.
_RIDGE = 0.1


def rank_columns(
    matrix: NDArray[np.floating], targets: np.ndarray, by: str, *, classes: bool
) -> Integers:
    """Column indexes, best first. Classes count as one indicator each.

    "correlation" judges each column alone. "coefficient" judges its weight in a ridge regression
    on all of the standardised columns, so it marks down a column that others repeat.

    >>> X = np.array([[5, 1, 0], [5, 2, 1], [5, 3, 0], [5, 4, 1.0]])
    >>> rank_columns(X, np.arange(4), "correlation", classes=False).tolist()
    [1, 2, 0]
    """
    require_choice("ranking", by, RANKINGS)
    standard = matrix - matrix.mean(axis=0, dtype=np.float64)
    standard /= np.where(np.ptp(matrix, axis=0) > 0, standard.std(axis=0), np.inf)
    if classes:
        order = np.argsort(targets, kind="stable")
        _, starts, sizes = np.unique(targets[order], return_index=True, return_counts=True)
        covariances = np.add.reduceat(standard[order], starts).T / np.sqrt(sizes)
    else:
        covariances = standard.T @ (targets - targets.mean())[:, None]
    if by == "coefficient":
        gram = standard.T @ standard + _RIDGE * len(matrix) * np.eye(matrix.shape[1])
        covariances = np.linalg.solve(gram, covariances)
    return np.argsort(-np.linalg.norm(covariances, axis=1), kind="stable")


def best_columns(ranked: Integers, features: float) -> tuple[int, ...]:
    """The indexes of a count of columns or, below 1, of a share of them. All of them give ()."""
    if features >= len(ranked):
        return ()
    count = int(features) if features >= 1 else max(round(features * len(ranked)), 1)
    return tuple(sorted(ranked[:count].tolist()))
